//! One connection per database file, which follows the file when it is deleted or replaced.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use kollect_engine::SinkError;
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::error::Failure;
use super::path::DatabasePath;

/// How long to wait for another process's write.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

/// The files that some sink has open. Their bindings take turns, instead of polling a lock.
#[derive(Default)]
pub(crate) struct Files(Mutex<HashMap<DatabasePath, Weak<tokio::sync::Mutex<File>>>>);

impl Files {
    pub(super) fn get(&self, path: DatabasePath) -> SharedFile {
        let mut files = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        files.retain(|_, file| file.strong_count() > 0);
        SharedFile(files.get(&path).and_then(Weak::upgrade).unwrap_or_else(|| {
            let file = Arc::new(File { path: path.clone(), open: None, incarnation: 0 }.into());
            files.insert(path, Arc::downgrade(&file));
            file
        }))
    }
}

pub(super) struct SharedFile(Arc<tokio::sync::Mutex<File>>);

impl SharedFile {
    /// Runs blocking work off the async threads. Work that was cancelled keeps its turn until it
    /// ends, so it cannot land on top of a later step.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut File) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, SinkError> {
        let mut file = Arc::clone(&self.0).lock_owned().await;
        let task = tokio::task::spawn_blocking(move || {
            let result = work(&mut file).and_then(|value| file.settle().map(|()| value));
            result.map_err(|failure| {
                file.close();
                failure.about(file.path.file())
            })
        });
        task.await.map_err(|error| SinkError::transient(format!("SQLite was stopped: {error}")))?
    }
}

pub(super) struct File {
    path: DatabasePath,
    open: Option<Open>,
    incarnation: u64,
}

struct Open {
    connection: Connection,
    inode: Option<Inode>,
    modified: Option<SystemTime>,
    sidecars: Vec<(PathBuf, Inode)>,
}

type Inode = (u64, u64);

impl File {
    pub fn path(&self) -> &DatabasePath {
        &self.path
    }

    /// Changes whenever another file is found under the path.
    pub fn incarnation(&self) -> u64 {
        self.incarnation
    }

    /// Opens what is under the path now, creating it if need be and allowed.
    pub fn connect(&mut self, create: bool) -> Result<&mut Connection, Failure> {
        let open = match self.take_current() {
            Some(open) => open,
            None if !create && !self.path.file().exists() => return Err(self.missing().into()),
            None => self.open_file()?,
        };
        Ok(&mut self.open.insert(open).connection)
    }

    pub fn connect_if_present(&mut self) -> Result<Option<&mut Connection>, Failure> {
        if !self.path.file().exists() {
            self.close();
            return Ok(None);
        }
        self.connect(false).map(Some)
    }

    pub fn missing(&self) -> SinkError {
        SinkError::terminal(format!(
            "{} does not exist, and provisioning.mode is existing; create it, or set the mode to \
             ensure",
            self.path.file().display()
        ))
    }

    /// A file that was overwritten in place would be read through a stale page cache.
    fn take_current(&mut self) -> Option<Open> {
        let file = self.path.file();
        let open = self.open.as_ref()?;
        if open.inode != inode(file) || open.modified != modified(file) {
            self.close();
        }
        self.open.take()
    }

    fn open_file(&self) -> Result<Open, Failure> {
        self.path.check_confined()?;
        self.path.create_folder()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let file = self.path.file();
        let connection = Connection::open_with_flags(file, flags)?;
        let inode = inode(file);
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(Open { connection, inode, modified: modified(file), sidecars: Vec::new() })
    }

    /// Moves the log into the file, so that a copy of the file alone is complete.
    fn settle(&mut self) -> Result<(), Failure> {
        let Some(open) = &mut self.open else { return Ok(()) };
        let file = self.path.file();
        if open.inode != inode(file) {
            let message = format!("{} was deleted or replaced during the write", file.display());
            return Err(SinkError::transient(message).into());
        }
        // What a reader still needs stays in the log until a later step.
        open.connection.busy_timeout(Duration::ZERO)?;
        open.connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        open.connection.busy_timeout(BUSY_TIMEOUT)?;
        open.modified = modified(file);
        let sidecars = self.path.sidecars().into_iter();
        open.sidecars = sidecars.filter_map(|path| inode(&path).map(|id| (path, id))).collect();
        Ok(())
    }

    fn close(&mut self) {
        let Some(Open { connection, inode: opened, sidecars, .. }) = self.open.take() else {
            return;
        };
        drop(connection);
        if opened != inode(self.path.file()) {
            self.incarnation += 1;
            // SQLite leaves the log of a file that is gone, and would apply it to the next one.
            for (path, _) in sidecars.iter().filter(|(path, ours)| inode(path) == Some(*ours)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Lets readers and a writer work at once.
pub(super) fn use_write_ahead_log(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.query_row("PRAGMA journal_mode = WAL", [], |_| Ok(())) {
            // Two processes that switch a new file at once are not made to wait, but refused.
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && started.elapsed() < BUSY_TIMEOUT =>
            {
                thread::sleep(Duration::from_millis(10));
            }
            result => return result,
        }
    }
}

fn inode(path: &Path) -> Option<Inode> {
    fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

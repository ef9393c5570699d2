//! Opens a database file. Writers share one connection, which follows the file when it is deleted
//! or replaced.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use kollect_engine::SinkError;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use url::Url;

use super::error;
use super::path::DatabasePath;
use crate::tables::store::Result;

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(20);

/// A file that sinks write to.
pub(super) struct File {
    path: DatabasePath,
    /// Counts how often another file was found under the path.
    generation: u64,
    /// Between two writes.
    connection: Option<Connection>,
    /// What the connection has open, as the last write left it.
    inode: Option<Inode>,
    modified: Option<SystemTime>,
    log_files: Vec<(PathBuf, Inode)>,
}

type Inode = (u64, u64);

impl File {
    pub fn new(path: DatabasePath) -> Self {
        let (connection, inode, modified, log_files) = Default::default();
        Self { path, generation: 0, connection, inode, modified, log_files }
    }

    /// Lends `work` a connection to what is under the path now, with its generation. It gets none
    /// if there is no file and none is to be created.
    pub fn write<T>(
        &mut self,
        create: bool,
        work: impl FnOnce(Option<Connection>, u64) -> Result<(T, Connection)>,
    ) -> Result<T, SinkError> {
        let outcome = self.connect(create).and_then(|connection| {
            let has_file = connection.is_some();
            let (value, connection) = work(connection, self.generation)?;
            if has_file {
                self.checkpoint(connection)?;
            }
            Ok(value)
        });
        outcome.map_err(|failure| {
            self.close();
            error::explain(failure, &self.path)
        })
    }

    fn connect(&mut self, create: bool) -> Result<Option<Connection>> {
        // A file that was overwritten in place would be read through a stale page cache.
        if self.inode != inode(self.path.file()) || self.modified != modified(self.path.file()) {
            self.close();
        }
        if self.connection.is_some() || !create && !self.path.file().exists() {
            return Ok(self.connection.take());
        }
        tracing::debug!(path = %self.path, "opening the SQLite file");
        self.path.check_confined()?;
        self.path.create_folder()?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE
            | OpenFlags::SQLITE_OPEN_CREATE
            | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(self.path.file(), flags)?;
        self.inode = inode(self.path.file());
        connection.busy_timeout(BUSY_TIMEOUT)?;
        connection.set_prepared_statement_cache_capacity(64);
        connection.pragma_update(None, "synchronous", "FULL")?;
        Ok(Some(connection))
    }

    /// Takes the connection back and moves the log into the file, so that a copy of the file alone
    /// is complete.
    fn checkpoint(&mut self, connection: Connection) -> Result<()> {
        if self.inode != inode(self.path.file()) {
            let message = format!("{} was deleted or replaced during the write", self.path);
            return Err(SinkError::transient(message).into());
        }
        if !connection.is_autocommit() {
            connection.execute_batch("ROLLBACK")?;
        }
        // What a reader still needs stays in the log until a later step.
        connection.busy_timeout(Duration::ZERO)?;
        connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |_| Ok(()))?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        self.connection = Some(connection);
        self.modified = modified(self.path.file());
        let log_files = self.path.log_files().into_iter();
        self.log_files = log_files.filter_map(|path| inode(&path).map(|id| (path, id))).collect();
        Ok(())
    }

    fn close(&mut self) {
        self.connection = None;
        let log_files = std::mem::take(&mut self.log_files);
        if self.inode.take().is_some_and(|opened| Some(opened) != inode(self.path.file())) {
            self.generation += 1;
            // SQLite leaves the log of a file that is gone, and would apply it to the next one.
            for (path, _) in log_files.iter().filter(|(path, ours)| inode(path) == Some(*ours)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

/// Lends `work` a connection that cannot write, or none if there is no file. The file and its
/// folder stay as they are.
pub(super) fn read<T>(
    path: &DatabasePath,
    work: impl FnOnce(Option<Connection>) -> Result<(T, Connection)>,
) -> Result<T, SinkError> {
    let reading = || -> Result<(T, Connection)> {
        path.check_confined()?;
        if !path.file().try_exists()? {
            return work(None);
        }
        let state = || fs::metadata(path.file()).and_then(|it| Ok((it.len(), it.modified()?)));
        let before = state()?;
        // Without a log nobody is writing. An ordinary reader would make one, and leave it behind.
        let is_at_rest = !path.log_files()[0].exists();
        let uri = Url::from_file_path(path.file()).map_err(|()| "its path is not absolute")?;
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection =
            Connection::open_with_flags(format!("{uri}?immutable={is_at_rest}"), flags)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        let outcome = work(Some(connection));
        if is_at_rest && state()? != before {
            let message = format!("{path} changed while it was read; try again");
            return Err(SinkError::transient(message).into());
        }
        outcome
    };
    reading().map(|(value, _)| value).map_err(|failure| error::explain_read(failure, path))
}

/// Switches to the write-ahead log, which lets readers and a writer work at once.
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

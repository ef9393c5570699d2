//! Where a database file may be.

use std::path::{Component, Path, PathBuf};
use std::{fmt, fs, io};

use kollect_engine::SinkError;

use crate::LocalFiles;
use crate::tables::store::Failure;

/// The absolute path of a database, which SQLite cannot take for a URI or for `:memory:`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct DatabasePath {
    file: PathBuf,
    /// The data directory, below which no symbolic link is followed.
    confined_to: Option<PathBuf>,
}

impl DatabasePath {
    pub fn new(path: &str, namespace: &str, local_files: &LocalFiles) -> Result<Self, SinkError> {
        let refuse = |cause: &str| SinkError::terminal(format!("spec.sqlite.path: {cause}"));
        let absolute = |path| std::path::absolute(path).map_err(|error| refuse(&error.to_string()));
        let text = path.trim();
        let path = Path::new(text);
        if path.file_name().is_none() || text.ends_with('/') || text.contains('\0') {
            return Err(refuse("give the name of a file, such as inventory.db"));
        }
        if LOG_SUFFIXES.iter().chain(&["-journal"]).any(|suffix| text.ends_with(suffix)) {
            return Err(refuse("SQLite keeps names that end like this for its own files"));
        }
        match local_files {
            LocalFiles::WorkingDirectory => Ok(Self { file: absolute(path)?, confined_to: None }),
            LocalFiles::DataDir(None) => Err(refuse(
                "there is no folder for the operator's files; name its persistent volume with --data-dir",
            )),
            LocalFiles::DataDir(Some(data_dir)) => {
                let namespace = Path::new(namespace);
                if !descends(path) || namespace.file_name() != Some(namespace.as_os_str()) {
                    return Err(refuse(
                        "must be relative and without `..`: the operator keeps the file under \
                         --data-dir, in a folder named after the sink's namespace",
                    ));
                }
                let data_dir = absolute(data_dir)?;
                Ok(Self { file: data_dir.join(namespace).join(path), confined_to: Some(data_dir) })
            }
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The write-ahead log and its index.
    pub fn log_files(&self) -> [PathBuf; 2] {
        // SQLite puts them beside the file that a link leads to.
        let file = fs::canonicalize(&self.file).unwrap_or_else(|_| self.file.clone());
        LOG_SUFFIXES.map(|suffix| {
            let mut name = file.clone().into_os_string();
            name.push(suffix);
            name.into()
        })
    }

    /// Refuses a link that could lead out of the namespace's folder.
    pub fn check_confined(&self) -> Result<(), SinkError> {
        let Some(data_dir) = &self.confined_to else { return Ok(()) };
        let mut below = self.file.ancestors().take_while(|path| path != data_dir);
        match below.find(|path| path.is_symlink()) {
            Some(link) => Err(SinkError::terminal(format!(
                "spec.sqlite.path: {} is a symbolic link, which the operator does not follow",
                link.display()
            ))),
            None => Ok(()),
        }
    }

    pub fn create_folder(&self) -> io::Result<()> {
        self.file.parent().map_or(Ok(()), fs::create_dir_all)
    }

    /// Tests that files can be made in the nearest folder that exists, leaving none.
    pub fn check_writable(&self) -> Result<(), Failure> {
        self.check_confined()?;
        if let Some(folder) = self.file.ancestors().skip(1).find(|folder| folder.exists()) {
            tempfile::tempfile_in(folder)?;
        }
        Ok(())
    }
}

impl fmt::Display for DatabasePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.file.display().fmt(f)
    }
}

const LOG_SUFFIXES: [&str; 2] = ["-wal", "-shm"];

fn descends(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

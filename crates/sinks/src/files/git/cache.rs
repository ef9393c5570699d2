//! A private bare repository, which lives no longer than the sinks that use it.
//!
//! Nothing is shared between logins or processes, so a cache that a crash left half-written is never
//! read. A lock tells the caches of live processes from those that the next one clears away.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use kollect_engine::SinkError;
use tempfile::TempDir;

use crate::files::Result;

const PREFIX: &str = "kollect-cache-";
const LOCK: &str = "kollect.lock";

/// The limits past which the cache's history is cut off. Every commit and fetch adds a pack.
const MOST_PACKS: usize = 50;
const SLACK_BYTES: u64 = 16 << 20;

pub(super) struct Cache {
    folder: TempDir,
    _lock: File,
    /// The size of the packs when they were last as small as can be.
    compact_bytes: Option<u64>,
}

impl Cache {
    /// Creates an empty folder, for `git init`.
    pub(super) fn create() -> Result<Self> {
        let mut failure = String::new();
        for root in roots() {
            match Self::create_in(&root) {
                Ok(cache) => return Ok(cache),
                Err(error) => failure = format!("{}: {error}", root.display()),
            }
        }
        Err(SinkError::transient(format!(
            "cannot keep a Git cache in {failure}; set KOLLECT_GIT_MIRROR_DIR to a writable folder"
        )))
    }

    fn create_in(root: &Path) -> io::Result<Self> {
        DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        if shared_root().is_some_and(|shared| shared == root)
            && fs::symlink_metadata(root)?.uid() != user()
        {
            return Err(io::Error::other("it belongs to another user"));
        }
        // Held until the new cache has its own lock, so that nobody takes it for abandoned.
        let root_lock = lock_file(root)?;
        tracing::debug!(folder = %root.display(), "waiting for the lock of the Git caches");
        root_lock.lock()?;
        delete_abandoned(root);
        let folder = tempfile::Builder::new()
            .prefix(PREFIX)
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(root)?;
        let lock = lock_file(folder.path())?;
        lock.lock()?;
        Ok(Self { folder, _lock: lock, compact_bytes: None })
    }

    /// The folder's absolute path.
    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Whether the packs have grown well past what the tip needs.
    pub(super) fn is_bloated(&mut self) -> bool {
        let files = fs::read_dir(self.path().join("objects/pack")).into_iter().flatten().flatten();
        let packs = files.filter(|file| file.path().extension().is_some_and(|end| end == "pack"));
        let sizes: Vec<u64> = packs.filter_map(|pack| Some(pack.metadata().ok()?.len())).collect();
        let bytes = sizes.iter().sum();
        let compact = *self.compact_bytes.get_or_insert(bytes);
        let is_bloated = sizes.len() > MOST_PACKS || bytes > 3 * compact + SLACK_BYTES;
        if is_bloated {
            self.compact_bytes = None;
        }
        is_bloated
    }
}

/// The folders to try, in order.
fn roots() -> Vec<PathBuf> {
    let folder = |name| std::path::absolute(env::var_os(name)?).ok();
    if let Some(chosen) = folder("KOLLECT_GIT_MIRROR_DIR") {
        return vec![chosen];
    }
    let user_cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")));
    let own = user_cache.map(|cache| cache.join("kollect/git-mirrors"));
    own.into_iter().chain(shared_root()).collect()
}

/// The root in the temporary folder, where another user could have created it first.
fn shared_root() -> Option<PathBuf> {
    std::path::absolute(env::temp_dir().join(format!("kollect-git-mirrors-{}", user()))).ok()
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

fn lock_file(folder: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(folder.join(LOCK))
}

/// Deletes the caches that no process holds.
fn delete_abandoned(root: &Path) {
    for entry in fs::read_dir(root).into_iter().flatten().flatten() {
        let is_cache = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|type_| type_.is_dir());
        let is_held = || match File::open(entry.path().join(LOCK)) {
            Ok(lock) => lock.try_lock().is_err(),
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        };
        if is_cache && !is_held() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

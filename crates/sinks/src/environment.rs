//! What the process allows its sinks.

use std::path::PathBuf;

use kollect_api::AddressPolicy;

use crate::net::proxy::Proxy;

/// The settings that hold for every sink of one process.
#[derive(Clone, Debug)]
pub struct SinkEnvironment {
    /// Where sinks may connect.
    pub addresses: AddressPolicy,
    /// Where sinks may keep files.
    pub local_files: LocalFiles,
    /// What sinks that speak HTTP go through.
    pub proxy: Option<Proxy>,
}

/// Which of this machine's files sinks may use.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LocalFiles {
    /// All that the process's user may use. Relative paths start at the working directory.
    WorkingDirectory,
    /// Only `<dir>/<sink namespace>/`, for SQLite's files. Without a directory they are refused.
    DataDir(Option<PathBuf>),
}

/// What sinks may do in the name of the process's user.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Permissions {
    /// Whether a sink without a Secret may use the process's credentials at any endpoint, and its
    /// Git, SSH and proxy configuration.
    pub ambient_config: bool,
    /// Whether a sink may name a Git repository by a relative path, create a missing one, and
    /// update a checkout.
    pub manage_local_repositories: bool,
}

impl SinkEnvironment {
    /// The environment of sinks that the process's own user wrote: they may use that user's files
    /// and logins.
    pub fn trusted() -> Self {
        let addresses = AddressPolicy { unrestricted: true, ..AddressPolicy::default() };
        Self { addresses, local_files: LocalFiles::WorkingDirectory, proxy: None }
    }

    /// The environment of sinks that tenants wrote: these addresses, and no file outside
    /// `data_dir`.
    pub fn confined(
        addresses: AddressPolicy,
        data_dir: Option<PathBuf>,
        proxy: Option<Proxy>,
    ) -> Self {
        Self { addresses, local_files: LocalFiles::DataDir(data_dir), proxy }
    }

    /// Works out the permissions: who may read the user's files may use the logins and repositories
    /// there.
    pub(crate) fn permissions(&self) -> Permissions {
        let has_users_files = self.local_files == LocalFiles::WorkingDirectory;
        Permissions { ambient_config: has_users_files, manage_local_repositories: has_users_files }
    }
}

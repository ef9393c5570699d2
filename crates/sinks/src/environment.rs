//! What the process allows its sinks.

use std::path::PathBuf;

use kollect_api::AddressPolicy;

use crate::Proxy;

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

/// How a sink's local paths are read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LocalFiles {
    /// The command line: relative paths start at the working directory, absolute ones work, and
    /// a missing local Git repository is created.
    WorkingDirectory,
    /// The operator, with its `--data-dir`: SQLite paths are confined to
    /// `<dir>/<sink namespace>/`. Without a directory they are refused.
    DataDir(Option<PathBuf>),
}

impl SinkEnvironment {
    /// For sinks that the process's own user wrote: they may use that user's files and logins.
    pub fn trusted() -> Self {
        let addresses = AddressPolicy { unrestricted: true, ..AddressPolicy::default() };
        Self { addresses, local_files: LocalFiles::WorkingDirectory, proxy: None }
    }

    /// For sinks that tenants wrote: they get these addresses, and no file outside `data_dir`.
    pub fn confined(
        addresses: AddressPolicy,
        data_dir: Option<PathBuf>,
        proxy: Option<Proxy>,
    ) -> Self {
        Self { addresses, local_files: LocalFiles::DataDir(data_dir), proxy }
    }
}

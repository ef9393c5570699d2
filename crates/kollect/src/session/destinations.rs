//! Where a session exports to: the configured sinks, or what flags put in their place.

use std::path::PathBuf;
use std::sync::Arc;

use kollect_api::{AddressPolicy, Folder, SinkSpec};
use kollect_sinks::{SinkEnvironment, Sinks};

use crate::print::PER_TARGET_PATH;

/// By default, the sinks of `--config`.
#[derive(Clone, Default)]
pub struct Exports {
    /// A folder in place of the configured sinks.
    pub folder: Option<PathBuf>,
    /// A SQLite file, with history and views, in place of the configured sinks.
    pub sqlite: Option<PathBuf>,
    /// Leaves the configured sinks out even so. Their Secrets are then not needed.
    pub without_configured: bool,
    /// May replace data that is from another source, or that the command line did not write.
    pub take_over: bool,
    /// Takes the files of `--from` for the whole source, and deletes the rows that they lack.
    pub prune: bool,
    /// The folder is only read, and may have either layout.
    pub only_reads: bool,
}

/// The command line runs with its user's own rights.
pub fn addresses() -> AddressPolicy {
    AddressPolicy { unrestricted: true, ..AddressPolicy::default() }
}

/// Under one path, each context would replace the file of the one before.
pub fn per_target_path(is_fleet: bool) -> String {
    format!("{}{PER_TARGET_PATH}", if is_fleet { "{cluster}/" } else { "" })
}

impl Exports {
    pub(super) fn replaces_sinks(&self) -> bool {
        self.without_configured || self.folder.is_some() || self.sqlite.is_some()
    }

    /// The sink that stands for `folder`.
    pub(super) fn folder_sink(&self, is_fleet: bool) -> Option<SinkSpec> {
        let subfolder_per_cluster = (!self.only_reads).then_some(is_fleet);
        let spec =
            SinkSpec::of_folder(Folder { path: self.folder.clone()?, subfolder_per_cluster });
        Some(SinkSpec { path_template: per_target_path(is_fleet), ..spec })
    }
}

pub fn backends() -> Arc<Sinks> {
    Arc::new(Sinks::new(SinkEnvironment::trusted()))
}

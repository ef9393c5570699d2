//! What a command is asked to collect, from where, and where the rows are to go.

use std::path::PathBuf;

use kollect_api::{AddressPolicy, Folder, LabelSelector, OperatorSettings, SinkSpec};
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_source::files::Input;

use super::presets::Preset;

/// The path of the export of a target that has no inventory.
pub const TARGET_PATH: &str = "inventory/{namespace}/{name}.yaml";

/// The input that a path names, where `-` is standard input.
pub fn input_at(path: PathBuf) -> Input {
    if path == *"-" { Input::Stdin } else { Input::Path(path) }
}

/// What to collect, and from where.
#[derive(Clone, Default)]
pub struct SourceOptions {
    /// Files and folders with resources.
    pub config: Vec<PathBuf>,
    /// Built-in resources.
    pub presets: Vec<Preset>,
    /// Files and folders with objects, or `-` for standard input. Without any, a cluster is read.
    pub from: Vec<PathBuf>,
    /// The kubeconfig, if it is not the usual one.
    pub kubeconfig: Option<PathBuf>,
    /// Names or patterns of contexts. Without any, the current one is meant.
    pub contexts: Vec<String>,
    /// The only namespace to look at.
    pub namespace: Option<String>,
    /// The labels that objects must have, besides those that a target asks for.
    pub selector: LabelSelector,
    /// The settings that shape rows, as far as the user gave them.
    pub settings: OperatorSettings,
    /// Is told how far a collection is, and the empty text when a part of it has ended.
    pub on_progress: Option<fn(&str)>,
}

impl SourceOptions {
    /// Whether files or presets say what to collect.
    pub fn has_config(&self) -> bool {
        !self.config.is_empty() || !self.presets.is_empty()
    }

    /// Fails if there is a selector, for a command that is about to read stored rows.
    pub fn refuse_selector_on_stored_rows(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.selector.is_empty(),
            "stored rows have no labels, so --selector narrows only a fresh collection with \
             --preset or --config; drop it, or narrow with --namespace"
        );
        Ok(())
    }

    /// Whether `contexts` may stand for several, however many they match today.
    pub(crate) fn names_a_fleet(&self) -> bool {
        self.contexts.iter().any(|name| name.contains(['*', '?']) || *name != self.contexts[0])
    }
}

/// Where rows go. By default, to the configured sinks.
#[derive(Clone, Default)]
pub struct ExportOptions {
    /// A folder in place of the configured sinks.
    pub folder: Option<PathBuf>,
    /// A SQLite file, with history and views, in place of the configured sinks.
    pub sqlite: Option<PathBuf>,
    /// Leaves the configured sinks out even so. Their Secrets are then not needed.
    pub without_configured: bool,
    /// May replace data that is from another source, or that the command line did not write.
    pub take_over: bool,
    /// Takes the files of `from` for the whole source, and deletes the rows that they lack.
    pub prune: bool,
    /// The folder is only read, so it may have a subfolder per cluster or not.
    pub only_reads: bool,
}

impl ExportOptions {
    /// Exports nothing.
    pub fn none() -> Self {
        Self { without_configured: true, ..Self::default() }
    }

    pub(super) fn replaces_sinks(&self) -> bool {
        self.without_configured || self.folder.is_some() || self.sqlite.is_some()
    }

    /// The sink that stands for `folder`.
    pub(super) fn folder_sink(&self, is_fleet: bool) -> Option<SinkSpec> {
        let subfolder_per_cluster = (!self.only_reads).then_some(is_fleet);
        let spec =
            SinkSpec::of_folder(Folder { path: self.folder.clone()?, subfolder_per_cluster });
        Some(SinkSpec { path_template: target_path(is_fleet), ..spec })
    }
}

/// The path template of a target's own export. In a fleet each cluster needs a path of its own.
pub(super) fn target_path(is_fleet: bool) -> String {
    format!("{}{TARGET_PATH}", if is_fleet { "{cluster}/" } else { "" })
}

/// What the user says of the operator, for commands that act on its resources.
#[derive(Clone, Default)]
pub struct OperatorOptions {
    /// Settings in place of those that it has published.
    pub settings: OperatorSettings,
    /// The only namespaces whose resources are read. Empty means all.
    pub watch_namespaces: Vec<String>,
    /// Where this machine has its SQLite files.
    pub data_dir: Option<PathBuf>,
}

impl OperatorOptions {
    /// Opens its sinks. Whoever wrote one gets no more of the user's files and logins than of the
    /// operator's.
    pub fn sinks(&self) -> Sinks {
        let addresses = AddressPolicy { unrestricted: true, ..AddressPolicy::default() };
        Sinks::new(SinkEnvironment::confined(addresses, self.data_dir.clone(), None))
    }
}

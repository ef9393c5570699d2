//! Loads configuration: from files and presets, or from the resources of a cluster.

mod documents;
#[cfg(feature = "cluster")]
mod input;
#[cfg(feature = "cluster")]
mod installed;
#[cfg(feature = "cluster")]
mod namespace_watch;
#[cfg(feature = "cluster")]
mod operators;
mod options;
mod presets;
mod published;
mod selector;
mod setup;

pub use documents::variable_name;
pub(crate) use documents::{Document, Documents};
#[cfg(feature = "cluster")]
pub use input::{Input, resource_query};
#[cfg(feature = "cluster")]
pub use installed::Installed;
#[cfg(feature = "cluster")]
pub use namespace_watch::NamespaceWatch;
#[cfg(feature = "cluster")]
pub(crate) use operators::Operated;
pub use options::{ExportOptions, OperatorOptions, SourceOptions, TARGET_PATH, input_at};
pub use presets::{OPERATOR_NAMESPACE, Preset};
pub use published::{overlay, published_in, publishes_settings};
pub(crate) use setup::configure;
pub use setup::{label_of, plan_of_files, with_users_limits};

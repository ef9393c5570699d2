//! Plans, rows, snapshots and the bindings that carry them to sinks.
//!
//! A driver fills a [`Config`], resolves it into a [`Plan`], and gives that to a [`Collector`] and
//! to the [`Bindings`]. A source feeds the collector; backends implement [`Sink`]. This crate
//! knows no Kubernetes client and no backend.
//!
//! The folders are layers, and each uses only those before it: `coverage`, `rows`, `sink`, `config`,
//! `select`, `plan`, `admission`, `collect`, `export`. The single files are below all of them.

mod admission;
mod allowed_scope;
mod backoff;
mod collect;
mod config;
mod coverage;
mod export;
mod group_kind;
mod key;
mod metadata;
mod namespace;
mod plan;
mod problem;
mod rows;
mod select;
mod sink;
mod task;

use std::time::Duration;

pub use admission::Lists;
pub use backoff::Backoff;
pub use collect::*;
pub use config::*;
pub use coverage::*;
pub use export::*;
pub use group_kind::GroupKind;
pub use key::Key;
pub use metadata::identity_fields;
pub use namespace::{Namespace, Namespaces};
pub use plan::*;
pub use problem::{Problem, reason, summarize};
pub use rows::*;
pub use select::ServedKind;
pub use sink::*;
pub use task::Task;

/// How long the rows of a target that does not exist are left in a sink: after the target is
/// deleted, and after a binding starts. Manifests are applied and deleted one by one, and their
/// order must not cost rows.
pub const TARGET_GRACE: Duration = Duration::from_secs(30);

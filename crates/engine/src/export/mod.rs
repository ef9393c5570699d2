//! Carries snapshots to sinks. Batching, retries and deadlines live here, once for all backends.

mod binding;
mod bindings;
mod exporter;
mod observer;
mod report;
mod schedule;
mod supervisor;

pub use bindings::Bindings;
pub use exporter::{export_coverage, export_once};
pub use observer::{ExportEvent, Observer};
pub use report::{BindingReport, BindingState, Delivery};

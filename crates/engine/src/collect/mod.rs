//! Turns objects into rows and keeps them, with a record of what has been listed.
//!
//! Everything here is synchronous and free of I/O. A source asks for the [`Demands`], lists and
//! watches what they name, and hands over each object as an [`ObservedObject`]. Extraction runs
//! outside the collector's lock, so a result may arrive after the configuration that asked for it
//! is gone. Each therefore carries its [`Part`](demand::Part), and those of a retired part are
//! ignored.
//!
//! For a target with wildcards, the source first tells which kinds it has in the [`GroupDemands`].

mod aliases;
mod collector;
mod coverage;
mod demand;
mod discovery;
mod explain;
mod helm_revisions;
mod kind_status;
mod listing;
mod observed;
mod refusals;
mod report;
mod rollup;
mod slow_tenants;
mod target;

pub use collector::Collector;
pub use demand::{Demand, Demands, GroupDemand, GroupDemands, KindId, MatchedKind, WatchScope};
pub use explain::{Evaluation, Explanation, Verdict};
pub use helm_revisions::HelmRevision;
pub use kind_status::Discovered;
pub use listing::Listing;
pub use observed::ObservedObject;
pub use report::TargetReport;

//! Runs the pipeline from the resources in a cluster and reports on them.
//!
//! One task owns all state. Watches send it what changed; it resolves a new plan, hands that to
//! the engine, and derives each resource's status from the plan and the engine's reports. Status
//! is only ever an output: nothing is exported or deleted because of what it says.

mod access;
mod admission;
mod connection_tests;
mod controller;
mod crd_age;
mod election;
mod fence;
mod health;
mod inputs;
mod lifecycle;
mod metrics;
mod probes;
pub mod read_api;
mod replica;
mod resources;
pub mod serve;
mod service_cidrs;
mod state;
mod status;
mod writer;

pub use admission::OwnCertificate;
pub use election::Election;
pub use replica::{Servers, run_replica};

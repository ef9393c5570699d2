//! Runs the pipeline from the resources in a cluster and reports on them.
//!
//! One task owns all state. Watches send it what changed; it resolves a new plan, hands that to
//! the engine, and derives each resource's status from the plan and the engine's reports. Status
//! is only ever an output: nothing is exported or deleted because of what it says.

pub mod access;
pub mod admission;
mod connection_tests;
mod controller;
mod crd_age;
mod election;
mod fence;
pub mod health;
mod inputs;
mod lifecycle;
mod metrics;
mod probes;
pub mod read_api;
mod resources;
pub mod serve;
mod service_cidrs;
mod state;
mod status;
mod writer;

pub use controller::{Options, run};
pub use election::Election;
pub use state::OperatorState;

//! Plans, rows, snapshots and the bindings that carry them to sinks.

mod rows;
mod sink;

pub use rows::*;
pub use sink::*;

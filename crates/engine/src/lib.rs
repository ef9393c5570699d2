//! Plans, rows, snapshots and the bindings that carry them to sinks.

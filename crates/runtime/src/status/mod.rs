//! The status of targets and inventories, derived from their health.
//!
//! The operator writes it to the resources, and `kollect serve` shows it. It is only ever an
//! output: nothing is exported or deleted because of what it says.

pub mod conditions;
mod inventory;
mod shards;
mod target;

pub use inventory::{ROWS_WORTH_A_WARNING, inventory_conditions, inventory_status};
pub use shards::Shards;
pub use target::target_status;

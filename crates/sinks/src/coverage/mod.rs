//! Coverage as sinks without a status table store it, and as their readers gather it.

mod inventory;
mod sources;

pub(crate) use inventory::{
    InventoryCoverage, has_only_failures, is_narrow, sample_after, without_targets,
};
pub(crate) use sources::Sources;

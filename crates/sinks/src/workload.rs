//! The workload of an object: its topmost owner, or the object itself.
//!
//! A row names only its own controller, so that it does not change with other objects. Readers
//! follow the chain: here for a snapshot, in `tables/sql/select.rs` for views, and in
//! `kollect_answers` for what a store gives.

use kollect_engine::{Column, ObjectId, Row, TargetRows};
use serde::Deserialize;

/// The attribute that names an object's controller, as `Kind/name`.
pub const OWNER: &str = "owner";

/// How the owner of a static Pod starts, which is no workload.
pub const NODE: &str = "Node/";

/// The most owners that are followed, which ends a cycle. Knative's chain has five.
pub const MAX_OWNERS: usize = 10;

/// Whether the rows of a target with these attributes are shown with their workload.
pub fn has_workloads(attributes: &[Column]) -> bool {
    attributes.iter().any(|it| it.name == OWNER && it.type_ == "string")
        && attributes.iter().any(|it| !it.fields.is_empty())
}

/// The workload of a row, as `Kind/name`. `target` has the rows of its target, from the same
/// cluster, inventory and time. An owner without a row there ends the chain, and is the workload.
pub fn workload(row: &Row, target: &TargetRows) -> String {
    let (namespace, mut next) = (row.object().namespace(), owner(row));
    let mut workload = format!("{}/{}", row.gvk().kind, row.object().name());
    for _ in 0..MAX_OWNERS {
        let Some(found) = next.filter(|it| !it.starts_with(NODE)) else { break };
        next = found.split_once('/').and_then(|(kind, name)| {
            let named =
                target.rows_after(Some(&ObjectId::new(namespace, name, ""))).take_while(|it| {
                    it.object().namespace() == namespace && it.object().name() == name
                });
            // A re-created object may have two rows for a while.
            named.filter(|it| it.gvk().kind == kind).filter_map(owner).min()
        });
        workload = found;
    }
    workload
}

fn owner(row: &Row) -> Option<String> {
    #[derive(Deserialize)]
    struct Owned {
        owner: String,
    }
    let Owned { owner } = serde_json::from_str(row.attributes_json()).ok()?;
    Some(owner).filter(|it| !it.is_empty())
}

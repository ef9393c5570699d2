//! What a database records about its targets.

use kollect_engine::{SinkError, reason};
use kollect_sinks::{Database, Relation};

use crate::database::select_rows;

/// Why the present rows may be missing or stale: a line per target that is not collecting.
pub async fn doubts(database: &dyn Database, cluster: Option<&str>) -> Vec<String> {
    let read = read(database, cluster).await;
    read.unwrap_or_else(|error| vec![format!("cannot tell whether a target failed: {error}")])
}

async fn read(database: &dyn Database, cluster: Option<&str>) -> Result<Vec<String>, SinkError> {
    // A long name is shortened, so the status table is known by its place and its columns.
    let is_status = |table: &Relation| {
        let has = |wanted: &str| table.columns.iter().any(|(name, _)| name == wanted);
        has("state") && has("row_count") && !has("payload")
    };
    let Some(status) = database.relations().await?.pop().filter(is_status) else {
        return Ok(Vec::new());
    };
    let sql = format!(
        "SELECT DISTINCT cluster, target_name, state FROM \"{}\" \
         WHERE target_name <> '' AND state NOT IN ('', '{}') ORDER BY 1, 2, 3",
        status.stored_name.replace('"', "\"\""),
        reason::COLLECTING
    );
    let mut doubts = Vec::new();
    for cells in select_rows(database, &sql, None, |cells| cells).await? {
        let [label, target, state] = [0, 1, 2].map(|at| cells[at].as_str().unwrap_or_default());
        if cluster.is_none_or(|only| only == label) {
            let of = if label.is_empty() { String::new() } else { format!(" of cluster {label}") };
            doubts.push(format!("target {target}{of} is {state}, so rows may be missing or stale"));
        }
    }
    Ok(doubts)
}

//! What the databases share: names, the plan of a step, status and views.
//! Nothing here does I/O.

#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod catalog;
#[cfg(any(feature = "bigquery", feature = "mongodb", feature = "postgres"))]
mod connections;
#[cfg(any(feature = "bigquery", feature = "mongodb", feature = "postgres"))]
mod json;
mod ledger;
mod names;
mod plan;
mod settings;
mod status;
#[cfg(any(feature = "bigquery", feature = "mongodb"))]
mod survey;
mod views;

#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) use catalog::{Catalog, CatalogEntry, MOST_VERSIONS, NO_HISTORY, row_version};
#[cfg(any(feature = "bigquery", feature = "mongodb", feature = "postgres"))]
pub(crate) use connections::PerSink;
#[cfg(any(feature = "bigquery", feature = "mongodb", feature = "postgres"))]
pub(crate) use json::same_json;
pub(crate) use ledger::{Ledger, Outcome, RowCounts};
pub(crate) use names::{Tables, quote};
pub(crate) use plan::{Plan, Planner, Stored, Write, resource_namespace};
pub(crate) use settings::TableSettings;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) use status::source_columns;
pub(crate) use status::status_rows;
#[cfg(any(feature = "bigquery", feature = "mongodb"))]
pub(crate) use survey::{StoredItem, Survey, is_part_of, refuse_part_name, without_part};
pub(crate) use views::{ValueType, View, ViewColumn, views_of};

/// The columns of the main table, in their stored order.
pub(crate) const COLUMNS: [&str; 8] = [
    "inventory_namespace",
    "inventory_name",
    "target_name",
    "source_uid",
    "cluster",
    "resource_namespace",
    "payload",
    "exported_at",
];

/// The key of the main table. It starts with what one binding's rows have in common.
pub(crate) const KEY: &str =
    "inventory_namespace, inventory_name, cluster, target_name, source_uid";

/// The columns that a version in the history takes from its row.
pub(crate) const VERSION_COLUMNS: &str = "inventory_namespace, inventory_name, target_name, \
     source_uid, cluster, resource_namespace, payload";

/// The condition that two tables' rows have the same key.
pub(crate) fn same_key(left: &str, right: &str) -> String {
    let tests: Vec<_> =
        KEY.split(", ").map(|column| format!("{left}.{column} = {right}.{column}")).collect();
    tests.join(" AND ")
}

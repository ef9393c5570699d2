//! The status of both inventory kinds.

use crate::{Condition, OperatorSettings};

objects! {
    /// What the inventory has exported.
    pub struct InventoryStatus {
        /// `Ready` is true once the inventory exports. `Synced` is true while every sink is up to
        /// date. `Degraded` appears when exporting is blocked or fails, and says why.
        conditions?: Vec<Condition>,
        /// The `metadata.generation` that this status describes.
        observed_generation?: Option<i64>,
        /// Number of rows.
        item_count?: Option<i64>,
        /// When an export to any sink last succeeded.
        #[schemars(extend("format" = "date-time"))]
        last_export_time?: String,
        /// The state of each sink.
        #[schemars(
            length(max = 20),
            extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
        )]
        sink_exports?: Vec<SinkExport>,
        /// The settings of the operator that acts on it. `kollect verify` and `explain` go by them.
        operator?: Option<OperatorSettings>,
    }

    /// What the cluster inventory has exported.
    pub struct ClusterInventoryStatus {
        /// `Ready` is true once the inventory exports. `Synced` is true while every sink is up to
        /// date. `Degraded` appears when exporting is blocked or fails, and says why.
        conditions?: Vec<Condition>,
        /// The `metadata.generation` that this status describes.
        observed_generation?: Option<i64>,
        /// Number of rows, after `dedupe`.
        item_count?: Option<i64>,
        /// Number of cluster targets that the rows come from.
        target_count?: Option<i64>,
        /// When an export to any sink last succeeded.
        #[schemars(extend("format" = "date-time"))]
        last_export_time?: String,
        /// The state of each sink.
        #[schemars(
            length(max = 20),
            extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"])
        )]
        sink_exports?: Vec<SinkExport>,
        /// Number of namespaces that have rows.
        namespace_shard_count?: Option<i64>,
        /// A summary of each namespace that has rows.
        #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["namespace"]))]
        namespace_shards?: Vec<NamespaceShard>,
        /// The settings of the operator that acts on it. `kollect verify` and `explain` go by them.
        operator?: Option<OperatorSettings>,
    }

    /// The state of one of the inventory's sinks.
    pub struct SinkExport {
        /// The sink's family and name, such as `snapshot/git` or `database/postgres`.
        name: String,
        /// The sink's namespace. Set only on a KollectClusterInventory.
        namespace?: String,
        /// When an export to this sink last succeeded.
        #[schemars(extend("format" = "date-time"))]
        last_export_time?: String,
        /// SHA-256 checksum of that export.
        last_checksum?: String,
        /// `Synced` says whether this sink is up to date, and if not, why.
        conditions?: Vec<Condition>,
    }

    /// The rows from one namespace.
    pub struct NamespaceShard {
        /// Name of the namespace.
        namespace: String,
        /// Number of rows from it.
        item_count?: Option<i64>,
        /// Number of cluster targets that those rows come from.
        target_count?: Option<i64>,
        /// SHA-256 checksum of those rows.
        checksum?: String,
    }
}

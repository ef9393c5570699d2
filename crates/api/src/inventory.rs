//! KollectInventory and KollectClusterInventory: which rows go to which sinks.

use std::time::Duration;

use crate::{DeletionPolicy, GoDuration, LabelSelector, ProfileRef, SinkFamily, SinkRef};

objects! {
    /// The targets whose rows to export, and the sinks to export them to: at most 20 in all.
    pub struct InventorySpec {
        /// Names of the KollectTargets in this namespace whose rows to export. With neither this
        /// nor `targetSelector`, all of them.
        target_refs?: Vec<String>,
        /// Selects those targets by their labels. Ignored when `targetRefs` is set.
        target_selector?: Option<LabelSelector>,
        /// The KollectSnapshotSinks in this namespace to export to.
        snapshot_sink_refs?: Vec<SinkRef>,
        /// The KollectDatabaseSinks in this namespace to export to.
        database_sink_refs?: Vec<SinkRef>,
        /// The KollectEventSinks in this namespace to export to.
        event_sink_refs?: Vec<SinkRef>,
        /// Names this cluster in rows, paths and messages, so that several clusters can share a
        /// sink. A sink's own `cluster` wins. Default: the operator's `--cluster-name`.
        cluster?: String,
        /// How often each sink is checked and repaired while nothing changes, from `0s` (never) to
        /// `24h`. It never delays a change. A sink or a sink reference may override it.
        #[serde(default = "default_interval")]
        export_min_interval: GoDuration = default_interval(),
        /// The largest export in bytes, as JSON; see `oversize`. The default and the maximum is the
        /// operator's `--max-export-bytes`.
        max_export_bytes?: Option<i64>,
        /// `Fail` refuses an export larger than `maxExportBytes`, or larger than 1 MiB to a sink
        /// that is not a bucket. `Allow` lifts both limits. Default: the operator's
        /// `--default-oversize`, which is `Fail` unless set.
        oversize?: Option<Oversize>,
        /// What happens to the exported data when this inventory is deleted. `Delete` (the default)
        /// removes it from the sinks; `Retain` leaves it.
        deletion_policy?: DeletionPolicy,
        /// Serves this inventory's rows over HTTP.
        http_endpoint?: Option<HttpEndpoint>,
        /// Stops exporting. What was exported stays.
        suspend?: bool,
    }

    /// The read API of one inventory.
    pub struct HttpEndpoint {
        /// Serves the rows on `port`, under the same authentication as the operator's read API.
        enabled?: bool,
        /// The port to listen on. Inventories may share one. Default: 8082.
        #[schemars(range(min = 1, max = 65535))]
        port?: Option<i32>,
    }

    /// The cluster targets whose rows to export, and the sinks to export them to: at most 20 in all.
    pub struct ClusterInventorySpec {
        /// Names of the KollectClusterTargets whose rows to export. With neither this nor
        /// `targetSelector`, all of them.
        target_refs?: Vec<String>,
        /// Selects those targets by their labels. Ignored when `targetRefs` is set.
        target_selector?: Option<LabelSelector>,
        /// Exports only rows from namespaces with these labels. It must be given, with at least one
        /// label or expression.
        namespace_selector?: Option<LabelSelector>,
        /// Narrows the selected namespaces to these.
        #[schemars(
            inner(length(max = 63), pattern("^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")),
            extend("x-kubernetes-list-type" = "set")
        )]
        namespaces?: Vec<String>,
        /// A KollectProfile whose attributes replace those of each target's own. The targets still
        /// choose the kinds and the objects.
        profile_ref?: Option<ProfileRef>,
        /// The KollectSnapshotSinks to export to.
        snapshot_sink_refs?: Vec<SinkRef>,
        /// The KollectDatabaseSinks to export to.
        database_sink_refs?: Vec<SinkRef>,
        /// The KollectEventSinks to export to.
        event_sink_refs?: Vec<SinkRef>,
        /// Namespace of the sinks whose references name none.
        #[serde(default = "default_sink_namespace")]
        sink_namespace: String = default_sink_namespace(),
        /// For an object that several targets collect, `keepAll` exports a row per target and
        /// `byResourceUID` exports that of the target whose name sorts last.
        #[serde(default)]
        dedupe: Dedupe,
        /// Names this cluster in rows, paths and messages, so that several clusters can share a
        /// sink. A sink's own `cluster` wins. Default: the operator's `--cluster-name`.
        cluster?: String,
        /// `Fail` refuses an export larger than the operator's `--max-export-bytes`, or larger than
        /// 1 MiB to a sink that is not a bucket. `Allow` lifts both limits. Default: the operator's
        /// `--default-oversize`, which is `Fail` unless set.
        oversize?: Option<Oversize>,
        /// What happens to the exported data when this inventory is deleted. `Delete` (the default)
        /// removes it from the sinks; `Retain` leaves it.
        deletion_policy?: DeletionPolicy,
        /// How often each sink is checked and repaired while nothing changes, from `0s` (never) to
        /// `24h`. It never delays a change. A sink or a sink reference may override it.
        #[serde(default = "default_interval")]
        export_min_interval: GoDuration = default_interval(),
        /// Stops exporting. What was exported stays.
        suspend?: bool,
    }
}

choices! {
    /// What to do with an export past the size limits.
    #[derive(Default)]
    pub enum Oversize {
        /// Refuse it, visibly.
        #[default]
        Fail = "Fail",
        /// Export it.
        Allow = "Allow",
    }

    /// How many rows an object has when several targets collect it.
    #[derive(Default)]
    pub enum Dedupe {
        /// One per target.
        #[default]
        KeepAll = "keepAll",
        /// One.
        ByResourceUid = "byResourceUID",
    }
}

impl InventorySpec {
    /// Every sink reference with its family, in the order that status lists them.
    pub fn sink_refs(&self) -> impl Iterator<Item = (SinkFamily, &SinkRef)> {
        let lists = [&self.snapshot_sink_refs, &self.database_sink_refs, &self.event_sink_refs];
        let families = SinkFamily::ALL.into_iter().zip(lists);
        families.flat_map(|(family, refs)| refs.iter().map(move |sink| (family, sink)))
    }
}

impl ClusterInventorySpec {
    /// The fields that both inventory kinds have. Each sink reference names its namespace.
    pub fn common(&self) -> InventorySpec {
        let home = self.effective_sink_namespace();
        let placed = |refs: &[SinkRef]| {
            let place = |sink: &SinkRef| match sink.namespace.as_str() {
                "" => SinkRef { namespace: home.clone(), ..sink.clone() },
                _ => sink.clone(),
            };
            refs.iter().map(place).collect()
        };
        InventorySpec {
            target_refs: self.target_refs.clone(),
            target_selector: self.target_selector.clone(),
            snapshot_sink_refs: placed(&self.snapshot_sink_refs),
            database_sink_refs: placed(&self.database_sink_refs),
            event_sink_refs: placed(&self.event_sink_refs),
            cluster: self.cluster.clone(),
            export_min_interval: self.export_min_interval,
            max_export_bytes: None,
            oversize: self.oversize,
            deletion_policy: self.deletion_policy,
            http_endpoint: None,
            suspend: self.suspend,
        }
    }

    /// `sinkNamespace`, or its default if it is blank.
    pub fn effective_sink_namespace(&self) -> String {
        match self.sink_namespace.as_str() {
            "" => default_sink_namespace(),
            namespace => namespace.to_owned(),
        }
    }
}

fn default_interval() -> GoDuration {
    Duration::from_secs(30).into()
}

fn default_sink_namespace() -> String {
    "kollect-system".to_owned()
}

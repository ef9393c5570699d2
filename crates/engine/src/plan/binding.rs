//! One inventory joined with one sink.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::{
    GoDuration, InventorySpec, ObjectMeta, SinkFamily, SinkRef, SinkSpec, SinkType, keys,
};

use super::{Members, Plan, SizeGates};
use crate::allowed_scope::AllowedScope;
use crate::{
    Config, Destination, Key, Problem, ResolvedSink, Seen, Snapshot, TARGET_GRACE, Writer, reason,
    summarize,
};

pub(crate) const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);
pub(crate) const SHORTEST_CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// How often a sink is compared in full, whatever its interval.
pub(crate) const COMPARISON_INTERVAL: Duration = Duration::from_secs(3600);

/// Names a binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BindingId {
    /// The inventory.
    pub inventory: Key,
    /// The sink's family.
    pub family: SinkFamily,
    /// The sink's name.
    pub sink: String,
}

impl fmt::Display for BindingId {
    /// The binding's name in `status.sinkExports`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.family.as_str(), self.sink)
    }
}

/// What a binding is to do at the moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    /// Keep the sink equal to the snapshot.
    Export,
    /// Leave the sink as it is.
    Pause(Problem),
    /// The inventory is being deleted: remove what it exported.
    Retract,
}

/// One inventory going to one sink.
#[derive(Debug, PartialEq)]
pub struct BindingPlan {
    /// Its name.
    pub id: BindingId,
    /// The sink's namespace.
    pub sink_namespace: String,
    pub(crate) intent: Intent,
    pub(crate) sink: Result<Arc<ResolvedSink>, Problem>,
    /// The sink, if it stores data and a scope forbids it. It gets nothing but the retraction.
    pub(crate) forbidden_store: Option<Arc<ResolvedSink>>,
    pub(crate) destination: Destination,
    pub(crate) members: Members,
    pub(crate) seen: Option<Seen>,
    /// Names in `spec.targetRefs` that no target has.
    pub(crate) missing_targets: Vec<String>,
    /// The inventory's `metadata.generation`.
    pub generation: i64,
    /// How often the sink is checked. Zero means never.
    pub(crate) interval: Duration,
    /// How often a single run is to be repeated, if a resource says so.
    pub(crate) declared_period: Option<Duration>,
    /// How long changes are gathered before they are exported.
    pub batch_window: Duration,
    pub(crate) requested_at: Option<String>,
    /// Whether a target that does not exist may be about to.
    pub(crate) targets_arrive_late: bool,
    pub(crate) gates: SizeGates,
    pub(crate) namespace_terminating: bool,
}

impl BindingPlan {
    /// Whether the sink takes payloads over the inline cap.
    pub fn takes_large_payloads(&self) -> bool {
        self.sink.as_ref().is_ok_and(|sink| sink.spec.type_.is_object_store())
    }

    /// Whether the sink can be used, and read back.
    pub fn can_be_read_back(&self) -> bool {
        self.sink.as_ref().is_ok_and(|sink| sink.spec.can_be_read_back())
    }

    /// Whether the sink cannot be read back, so that it cannot keep rows that are unknown.
    pub(crate) fn is_write_only(&self) -> bool {
        self.sink.as_ref().is_ok_and(|sink| !sink.spec.can_be_read_back())
    }

    /// How often a running binding tells its sink that the rows are still current. A change that
    /// waits out the batch window holds that up.
    pub(crate) fn confirmation_interval(&self) -> Duration {
        let interval = if self.interval.is_zero() { COMPARISON_INTERVAL } else { self.interval };
        interval.max(self.batch_window).max(SHORTEST_CHECK_INTERVAL)
    }

    /// Why a write-only sink is not sent this snapshot yet. Its receiver would take rows that are
    /// about to appear for deleted.
    pub(crate) fn reason_to_wait(&self, snapshot: &Snapshot) -> Option<Problem> {
        let listing = snapshot.targets.iter().filter(|(_, rows)| rows.awaits_list);
        let listing = Vec::from_iter(listing.map(|(name, _)| name));
        let awaited = if !listing.is_empty() {
            let kind = Key::target_kind(&self.id.inventory);
            format!("{kind} {} has been listed", summarize(listing, ", "))
        } else if snapshot.other_targets_unknown
            && (snapshot.targets.is_empty() || !self.missing_targets.is_empty())
        {
            format!("the inventory's targets exist, or for {} s", TARGET_GRACE.as_secs())
        } else {
            return None;
        };
        let message = format!("the sink takes whole snapshots only, so it waits until {awaited}");
        self.is_write_only().then(|| Problem::new(reason::WAITING_FOR_TARGET, message))
    }

    /// The cluster label of its rows, or empty.
    pub fn cluster(&self) -> &str {
        &self.destination.cluster
    }

    /// The sink's type, if it can be used.
    pub fn sink_type(&self) -> Option<SinkType> {
        self.sink.as_ref().ok().map(|sink| sink.spec.type_)
    }

    /// The sink with its Secrets, or why it cannot be used.
    pub fn sink(&self) -> Result<&Arc<ResolvedSink>, &Problem> {
        self.sink.as_ref()
    }

    /// Whose data the sink holds.
    pub fn destination(&self) -> &Destination {
        &self.destination
    }

    /// Why the sink cannot be used.
    pub fn sink_problem(&self) -> Option<&Problem> {
        self.sink.as_ref().err()
    }
}

/// Plans the bindings of one inventory.
pub(super) struct BindingPlanner<'a> {
    pub config: &'a Config,
    pub plan: &'a Plan,
    pub key: &'a Key,
    pub metadata: &'a ObjectMeta,
    pub spec: &'a InventorySpec,
    /// Whether the inventory's interval was written down, and is not the default.
    pub declares_interval: bool,
    pub allowed_scope: &'a AllowedScope,
    pub intent: &'a Intent,
}

impl BindingPlanner<'_> {
    pub fn bind(
        &self,
        family: SinkFamily,
        reference: &SinkRef,
        members: &Members,
        missing_targets: &[String],
        gates: &SizeGates,
    ) -> BindingPlan {
        let sink_key = Key::of_sink(reference, self.key);
        let sink = match self.refusal(family, &sink_key) {
            Some(refusal) if *self.intent != Intent::Retract => Err(refusal),
            _ => self.plan.sink(family, &sink_key),
        };
        let forbidden_store = (self.plan.sink(family, &sink_key).ok())
            .filter(|_| sink.is_err() && !self.may_not_retract(family, reference));
        let sink_spec = sink.as_ref().ok().or(forbidden_store.as_ref()).map(|sink| &sink.spec);
        let own = self.spec.export_min_interval;
        let declared = (reference.export_min_interval)
            .or(sink_spec.and_then(|sink| sink.export_min_interval))
            .or(self.declares_interval.then_some(own));
        let interval = declared.unwrap_or(own).get().max(self.allowed_scope.interval_floor());
        let settings = &self.config.settings;
        let sink_label = sink_spec.map_or("", |sink| &sink.cluster);
        let labels = [sink_label, &self.spec.cluster, &settings.cluster_name];
        let cluster = labels.into_iter().map(str::trim).find(|label| !label.is_empty());
        let bound_sinks = self.spec.snapshot_sink_refs.iter().map(|it| it.name.clone());
        let metadata = self.metadata;
        let take_over = metadata.annotations.get(keys::TAKE_OVER);
        BindingPlan {
            id: BindingId { inventory: self.key.clone(), family, sink: reference.name.clone() },
            sink_namespace: sink_key.namespace,
            intent: self.intent.clone(),
            destination: Destination {
                inventory_namespace: self.key.stored_namespace().to_owned(),
                inventory_name: self.key.name.clone(),
                is_cluster_inventory: self.key.namespace.is_empty(),
                cluster: cluster.unwrap_or_default().to_owned(),
                writer: settings
                    .policy
                    .writer
                    .clone()
                    .unwrap_or_else(|| Writer::Inventory(metadata.uid.clone())),
                source: self.config.source_id(),
                take_over: take_over.map_or("", |source| source.trim()).to_owned(),
                bound_sinks: bound_sinks.collect(),
                started: None,
                check_interval: if interval.is_zero() { DEFAULT_INTERVAL } else { interval },
                max_part_bytes: reference.max_export_bytes.map(i64::unsigned_abs),
            },
            members: members.clone(),
            seen: self.config.seen.clone(),
            missing_targets: missing_targets.to_vec(),
            generation: metadata.generation,
            interval,
            declared_period: declared.map(GoDuration::get).filter(|period| !period.is_zero()),
            batch_window: sink_spec.map_or(Duration::ZERO, |sink| {
                sink.batch_window.map_or_else(|| sink.default_batch_window(), GoDuration::get)
            }),
            requested_at: metadata.annotations.get(keys::REQUESTED_AT).cloned(),
            gates: gates.clone(),
            targets_arrive_late: settings.policy.resources_arrive_late,
            namespace_terminating: self.config.is_terminating(&self.key.namespace),
            forbidden_store,
            sink,
        }
    }

    /// Whether the sink retains its data, or deleting the inventory would send it a message that a
    /// scope forbids. Stores are retracted from all the same: that removes what was exported under
    /// a looser scope.
    pub fn may_not_retract(&self, family: SinkFamily, reference: &SinkRef) -> bool {
        let key = Key::of_sink(reference, self.key);
        let sends =
            |sink: Arc<ResolvedSink>| family == SinkFamily::Event || !sink.spec.can_be_read_back();
        let entry = self.config.sinks.get(&(family, key.clone()));
        entry.and_then(|entry| entry.value.as_ref()).is_some_and(SinkSpec::retains_data)
            || self.refusal(family, &key).is_some() && self.plan.sink(family, &key).is_ok_and(sends)
    }

    fn refusal(&self, family: SinkFamily, key: &Key) -> Option<Problem> {
        let namespace = self.allowed_scope.refuses_reference(key);
        namespace.map(|why| Problem::new(reason::SINK_NAMESPACE_DENIED, why)).or_else(|| {
            let name = self.allowed_scope.refuses_sink(family, key);
            name.map(|why| Problem::new(reason::SCOPE_SINK_DENIED, why))
        })
    }
}

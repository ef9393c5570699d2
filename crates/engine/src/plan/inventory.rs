//! An inventory joined with its targets and sinks.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use kollect_api::{
    DeletionPolicy, FieldError, InventorySpec, Oversize, SinkFamily, SinkRef, SinkSpec, SinkType,
    keys,
};

use super::{Plan, SizeGates};
use crate::config::Entry;
use crate::select::Ceiling;
use crate::{
    Config, Destination, Key, Problem, ResolvedSink, Snapshot, TARGET_GRACE, Writer, reason,
    summarize,
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(30);

/// What one inventory is to export.
#[derive(Clone, Debug)]
pub struct InventoryPlan {
    /// The targets whose rows it holds.
    pub targets: Arc<[Key]>,
    /// The names in `targetRefs` that no target has.
    pub missing_targets: Vec<String>,
    /// One per sink reference, in the order of the spec.
    pub bindings: Vec<Arc<BindingPlan>>,
    /// What all of its bindings do.
    pub duty: Duty,
    /// Its size limits.
    pub gates: SizeGates,
    /// Things that are accepted but may not be what was meant.
    pub warnings: Vec<String>,
}

/// What a binding is there for at the moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Duty {
    /// Keep the sink equal to the snapshot.
    Export,
    /// Leave the sink as it is.
    Pause(Problem),
    /// The inventory is being deleted: remove what it exported.
    Retract,
}

/// Names a binding.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BindingId {
    /// The inventory.
    pub inventory: Key,
    /// The sink's family.
    pub family: SinkFamily,
    /// The sink's name, in the inventory's namespace.
    pub sink: String,
}

impl fmt::Display for BindingId {
    /// The binding's name in `status.sinkExports`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.family.as_str(), self.sink)
    }
}

/// One inventory going to one sink.
#[derive(Debug, PartialEq)]
pub struct BindingPlan {
    /// Its name.
    pub id: BindingId,
    pub(crate) duty: Duty,
    pub(crate) sink: Result<Arc<ResolvedSink>, Problem>,
    pub(crate) destination: Destination,
    pub(crate) targets: Arc<[Key]>,
    /// Names in `spec.targetRefs` that no target has.
    pub(crate) missing_targets: Vec<String>,
    pub(crate) generation: i64,
    /// Zero means no checks.
    pub(crate) interval: Duration,
    pub(crate) batch_window: Duration,
    pub(crate) requested_at: Option<String>,
    pub(crate) gates: SizeGates,
    pub(crate) namespace_terminating: bool,
}

impl BindingPlan {
    /// Whether the sink takes payloads over the inline cap.
    pub fn spills(&self) -> bool {
        self.sink.as_ref().is_ok_and(|sink| sink.spec.type_.is_object_store())
    }

    /// Whether the sink cannot be read back, so that it cannot keep rows that are unknown.
    pub(crate) fn is_blind(&self) -> bool {
        self.sink.as_ref().is_ok_and(|sink| !sink.spec.can_be_read_back())
    }

    /// Why a blind sink is not sent this snapshot: it would take rows that are about to appear
    /// for deleted.
    pub(crate) fn reason_to_wait(&self, snapshot: &Snapshot) -> Option<Problem> {
        let listing = snapshot.targets.iter().filter(|(_, rows)| rows.awaits_list);
        let listing = Vec::from_iter(listing.map(|(name, _)| name));
        let awaited = if !listing.is_empty() {
            format!("KollectTarget {} has been listed", summarize(listing, ", "))
        } else if snapshot.other_targets_unknown
            && (snapshot.targets.is_empty() || !self.missing_targets.is_empty())
        {
            format!("the inventory's targets exist, or for {} s", TARGET_GRACE.as_secs())
        } else {
            return None;
        };
        let message = format!("the sink takes whole snapshots only, so it waits until {awaited}");
        self.is_blind().then(|| Problem::new(reason::WAITING_FOR_TARGET, message))
    }

    /// The cluster label of its rows, or empty.
    pub fn cluster(&self) -> &str {
        &self.destination.cluster
    }

    /// Why the sink cannot be used.
    pub fn sink_problem(&self) -> Option<&Problem> {
        self.sink.as_ref().err()
    }
}

pub(super) fn plan(
    config: &Config,
    plan: &Plan,
    key: &Key,
    entry: &Entry<InventorySpec>,
) -> InventoryPlan {
    let unreadable = InventorySpec::default();
    let spec = entry.value.as_ref().unwrap_or(&unreadable);
    let settings = &config.settings;
    let ceiling = super::ceiling(config, &key.namespace);
    let gated = settings.command_line.is_none()
        && spec.oversize.unwrap_or(settings.default_oversize) == Oversize::Fail;
    let max_bytes = spec.max_export_bytes.unwrap_or(settings.limits.max_export_bytes);
    let is_missing = |name: &&String| !config.targets.contains_key(&Key::new(&key.namespace, name));

    let mut inventory = InventoryPlan {
        targets: members(config, key, spec),
        missing_targets: spec.target_refs.iter().filter(is_missing).cloned().collect(),
        bindings: Vec::new(),
        duty: duty(entry, ceiling.as_ref().err(), is_terminating(config, key)),
        gates: SizeGates {
            max_rows: settings.max_inventory_rows,
            max_bytes: gated.then(|| max_bytes.unsigned_abs()),
            generation: entry.metadata.generation,
        },
        warnings: warnings(entry, spec),
    };
    let binder = Binder { config, plan, key, entry, spec, ceiling: &ceiling.unwrap_or_default() };
    for (family, reference) in spec.sink_refs() {
        let binding = binder.bind(&inventory, family, reference);
        // A repeated reference makes the inventory invalid, but it is still retracted.
        if inventory.bindings.iter().all(|earlier| earlier.id != binding.id) {
            inventory.bindings.push(Arc::new(binding));
        }
    }
    inventory
}

fn is_terminating(config: &Config, key: &Key) -> bool {
    config.namespaces.get(key.namespace.as_str()).is_some_and(|namespace| namespace.terminating)
}

fn duty(entry: &Entry<InventorySpec>, broken_scope: Option<&Problem>, terminating: bool) -> Duty {
    let pause = |reason, message: &str| Duty::Pause(Problem::new(reason, message));
    let deleting = entry.metadata.deletion_timestamp.is_some();
    let forced =
        entry.metadata.annotations.get(keys::FORCE_CLEANUP).is_some_and(|value| value == "true");
    match (&entry.value, entry.valid()) {
        _ if deleting && forced => {
            pause(reason::DELETED, "cleanup was forced; exported data stays")
        }
        (Some(spec), _) if deleting && spec.deletion_policy == DeletionPolicy::Retain => {
            pause(reason::DELETED, "spec.deletionPolicy is Retain; exported data stays")
        }
        (Some(_), _) if deleting => Duty::Retract,
        (_, Err(invalid)) => Duty::Pause(invalid),
        _ if terminating => pause(reason::SUSPENDED, "the inventory's namespace is being deleted"),
        (_, Ok(spec)) if spec.suspend => {
            pause(reason::SUSPENDED, "spec.suspend is true; unset it to export again")
        }
        _ => broken_scope.cloned().map_or(Duty::Export, Duty::Pause),
    }
}

fn members(config: &Config, key: &Key, spec: &InventorySpec) -> Arc<[Key]> {
    super::in_namespace(&config.targets, &key.namespace)
        .filter(|(target, entry)| match &spec.target_selector {
            _ if !spec.target_refs.is_empty() => spec.target_refs.contains(&target.name),
            Some(selector) => {
                selector.matches(|label| entry.metadata.labels.get(label).map(String::as_str))
            }
            None => true,
        })
        .map(|(target, _)| target.clone())
        .collect()
}

fn warnings(entry: &Entry<InventorySpec>, spec: &InventorySpec) -> Vec<String> {
    let mut warnings: Vec<String> =
        entry.findings.warnings.iter().map(FieldError::to_string).collect();
    if spec.http_endpoint.as_ref().is_some_and(|endpoint| endpoint.enabled) {
        warnings.push("spec.httpEndpoint: this version has no read API".to_owned());
    }
    warnings
}

struct Binder<'a> {
    config: &'a Config,
    plan: &'a Plan,
    key: &'a Key,
    entry: &'a Entry<InventorySpec>,
    spec: &'a InventorySpec,
    ceiling: &'a Ceiling,
}

impl Binder<'_> {
    fn bind(
        &self,
        inventory: &InventoryPlan,
        family: SinkFamily,
        reference: &SinkRef,
    ) -> BindingPlan {
        let sink = self.sink(family, &reference.name, &inventory.duty);
        let sink_spec = sink.as_ref().ok().map(|sink| &sink.spec);
        let interval = (reference.export_min_interval)
            .or(sink_spec.and_then(|sink| sink.export_min_interval))
            .unwrap_or(self.spec.export_min_interval)
            .get()
            .max(self.ceiling.interval_floor());
        let settings = &self.config.settings;
        let labels = [
            sink_spec.map_or("", |sink| &sink.cluster),
            &self.spec.cluster,
            &settings.cluster_name,
        ];
        let cluster = labels.into_iter().map(str::trim).find(|label| !label.is_empty());
        let metadata = &self.entry.metadata;
        BindingPlan {
            id: BindingId { inventory: self.key.clone(), family, sink: reference.name.clone() },
            duty: inventory.duty.clone(),
            destination: Destination {
                inventory_namespace: self.key.namespace.clone(),
                inventory_name: self.key.name.clone(),
                cluster: cluster.unwrap_or_default().to_owned(),
                writer: settings
                    .command_line
                    .clone()
                    .unwrap_or_else(|| Writer::Inventory(metadata.uid.clone())),
                check_interval: if interval.is_zero() { DEFAULT_INTERVAL } else { interval },
                max_part_bytes: reference.max_export_bytes.map(i64::unsigned_abs),
            },
            targets: Arc::clone(&inventory.targets),
            missing_targets: inventory.missing_targets.clone(),
            generation: metadata.generation,
            interval,
            batch_window: sink_spec.map(batch_window).unwrap_or_default(),
            requested_at: metadata.annotations.get(keys::REQUESTED_AT).cloned(),
            gates: inventory.gates.clone(),
            namespace_terminating: is_terminating(self.config, self.key),
            sink,
        }
    }

    fn sink(
        &self,
        family: SinkFamily,
        name: &str,
        duty: &Duty,
    ) -> Result<Arc<ResolvedSink>, Problem> {
        let key = Key::new(&self.key.namespace, name);
        let kind = family.kind().name();
        if *duty != Duty::Retract && !self.ceiling.permits_sink(family, name) {
            let message = format!(
                "a KollectScope does not allow {kind} {key}; add it to the scope, or remove the reference"
            );
            return Err(Problem::new(reason::SCOPE_SINK_DENIED, message));
        }
        match self.plan.sinks.get(&(family, key.clone())) {
            Some(Ok(sink)) => Ok(Arc::clone(sink)),
            Some(Err(problem)) => {
                Err(Problem::new(problem.reason, format!("{kind} {key}: {problem}")))
            }
            None => {
                let message =
                    format!("{kind} {key} does not exist; create it, or remove the reference");
                Err(Problem::new(reason::SINK_NOT_FOUND, message))
            }
        }
    }
}

/// Whole documents and billed queries are worth a wait; single rows are not.
fn batch_window(sink: &SinkSpec) -> Duration {
    sink.batch_window.map(|window| window.get()).unwrap_or(match sink.type_ {
        SinkType::Bigquery => Duration::from_secs(60),
        type_ if type_.family() == SinkFamily::Database => Duration::from_millis(20),
        _ => Duration::from_secs(2),
    })
}

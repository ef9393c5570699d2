//! An inventory joined with its targets and sinks.

use std::sync::Arc;

use kollect_api::{DeletionPolicy, FieldError, HttpEndpoint, InventorySpec, Oversize, keys};

use super::binding::BindingPlanner;
use super::{BindingPlan, Intent, Members, Plan, SizeGates, target};
use crate::config::{Entry, Inventory};
use crate::{Config, Key, Problem, reason};

/// What one inventory is to export.
#[derive(Clone, Debug)]
pub struct InventoryPlan {
    /// Which rows it holds.
    pub members: Members,
    /// The names in `targetRefs` that no target has.
    pub missing_targets: Vec<String>,
    /// One per sink reference, in the order of the spec.
    pub bindings: Vec<Arc<BindingPlan>>,
    /// What all of its bindings do.
    pub intent: Intent,
    /// Its size limits.
    pub gates: SizeGates,
    /// Why the profile that is to replace its targets' own cannot be used.
    pub profile_problem: Option<Problem>,
    /// Its own `spec.maxExportBytes`.
    pub max_export_bytes: Option<u64>,
    /// Set when it is to be served on a port of its own choice.
    pub http_endpoint: Option<HttpEndpoint>,
    /// Things that are accepted but may not be what was meant.
    pub warnings: Vec<String>,
}

pub(super) fn plan(
    config: &Config,
    plan: &Plan,
    key: &Key,
    entry: &Entry<Inventory>,
) -> InventoryPlan {
    let unreadable =
        Inventory { spec: InventorySpec::default(), rollup: None, declares_interval: false };
    let written = entry.value.as_ref().unwrap_or(&unreadable);
    let (spec, settings) = (&written.spec, &config.settings);
    let allowed_scope = config.allowed_for_inventory(key, entry.value.as_ref());
    let gated = settings.policy.gates_payload_size
        && spec.oversize.unwrap_or(settings.default_oversize) == Oversize::Fail;
    let max_bytes = spec.max_export_bytes.unwrap_or(settings.limits.max_export_bytes);
    let is_missing = |name: &&String| !config.targets.contains_key(&Key::new(&key.namespace, name));
    let intent = intent(config, key, entry, allowed_scope.as_ref().err());
    let allowed_scope = &allowed_scope.unwrap_or_default();

    let mut inventory = InventoryPlan {
        members: Members::of(config, key, written),
        missing_targets: spec.target_refs.iter().filter(is_missing).cloned().collect(),
        bindings: Vec::new(),
        intent,
        gates: SizeGates {
            max_rows: settings.max_inventory_rows,
            max_bytes: gated.then(|| max_bytes.unsigned_abs()),
            generation: entry.metadata.generation,
        },
        profile_problem: written.profile().and_then(|profile| {
            let refusal = allowed_scope.refuses_reference(&profile);
            let refusal = refusal.map(|why| Problem::new(reason::SINK_NAMESPACE_DENIED, why));
            refusal.or_else(|| target::usable_profile(config, &profile).err())
        }),
        max_export_bytes: spec.max_export_bytes.map(i64::unsigned_abs),
        http_endpoint: spec.http_endpoint.clone().filter(|endpoint| endpoint.enabled),
        warnings: entry.findings.warnings.iter().map(FieldError::to_string).collect(),
    };
    if entry.value.is_none() {
        // The default, every target, would show the read API's callers rows that are not theirs.
        inventory.members.targets = Arc::default();
    }
    let (metadata, intent) = (&entry.metadata, &inventory.intent);
    let (members, missing, gates) =
        (&inventory.members, &inventory.missing_targets, &inventory.gates);
    let declares_interval = written.declares_interval;
    let planner = BindingPlanner {
        config,
        plan,
        key,
        metadata,
        spec,
        declares_interval,
        allowed_scope,
        intent,
    };
    for (family, reference) in spec.sink_refs() {
        if *intent == Intent::Retract && planner.may_not_retract(family, reference) {
            continue;
        }
        let binding = planner.bind(family, reference, members, missing, gates);
        // A repeated reference makes the inventory invalid, but it is still retracted.
        if inventory.bindings.iter().all(|earlier| earlier.id != binding.id) {
            inventory.bindings.push(Arc::new(binding));
        }
    }
    inventory
}

fn intent(
    config: &Config,
    key: &Key,
    entry: &Entry<Inventory>,
    broken_scope: Option<&Problem>,
) -> Intent {
    let pause = |reason, message: &str| Intent::Pause(Problem::new(reason, message));
    let deleting = entry.metadata.deletion_timestamp.is_some();
    match (&entry.value, entry.valid()) {
        _ if entry.metadata.forces_cleanup() => {
            pause(reason::DELETED, "cleanup was forced; exported data stays")
        }
        _ if collides_with_cluster_inventory(config, key) => pause(
            if deleting { reason::DELETED } else { reason::DESTINATION_CONFLICT },
            "a KollectClusterInventory of this name is stored as namespace `cluster` too; \
             use another name",
        ),
        (Some(inventory), _) if deleting => match inventory.spec.deletion_policy {
            DeletionPolicy::Retain => {
                pause(reason::DELETED, "spec.deletionPolicy is Retain; exported data stays")
            }
            DeletionPolicy::Delete => Intent::Retract,
        },
        (None, Err(invalid)) if deleting => pause(
            reason::CLEANUP_TERMINAL,
            &format!(
                "cannot tell what to retract: {invalid}; correct that, or annotate the inventory \
                 with {}=true to leave the exported data",
                keys::FORCE_CLEANUP
            ),
        ),
        (_, Err(invalid)) => Intent::Pause(invalid),
        _ if config.is_terminating(&key.namespace) => {
            pause(reason::SUSPENDED, "the inventory's namespace is being deleted")
        }
        (_, Ok(inventory)) if inventory.spec.suspend => {
            pause(reason::SUSPENDED, "spec.suspend is true; unset it to export again")
        }
        _ => broken_scope.cloned().map_or(Intent::Export, Intent::Pause),
    }
}

/// Whether a cluster inventory is stored under this one's namespace and name. Sinks that record no
/// writer could not tell the two apart.
fn collides_with_cluster_inventory(config: &Config, key: &Key) -> bool {
    let cluster_kind = Key::new("", &key.name);
    key.namespace == cluster_kind.stored_namespace()
        && config.inventories.contains_key(&cluster_kind)
}

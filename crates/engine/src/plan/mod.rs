//! Configuration resolved into what to collect and where to export it.
//!
//! The operator and the command line both act on [`Plan::of`], so they cannot disagree.

mod binding;
mod connection_test;
mod gates;
mod inventory;
mod members;
mod sink;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kollect_api::{SinkFamily, SinkSpec, keys};

pub use binding::{BindingId, BindingPlan, Intent};
pub(crate) use binding::{COMPARISON_INTERVAL, DEFAULT_INTERVAL, SHORTEST_CHECK_INTERVAL};
pub use connection_test::TestPlan;
pub use gates::SizeGates;
pub use inventory::InventoryPlan;
pub use members::Members;
pub use target::TargetPlan;
pub(crate) use target::{Collection, SecretOptIn, named_namespaces};

use crate::{Config, Key, Namespaces, Problem, ResolvedSink, reason};

/// What to do, with a verdict for each resource.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Every target, also those that cannot collect. A cluster target has one more entry for each
    /// profile that an inventory puts in place of its own: see [`Key::resource`].
    pub targets: BTreeMap<Key, Arc<TargetPlan>>,
    /// Every inventory, also those that cannot export.
    pub inventories: BTreeMap<Key, InventoryPlan>,
    /// Every sink, with its Secrets or with what is wrong.
    pub sinks: BTreeMap<(SinkFamily, Key), Result<Arc<ResolvedSink>, Problem>>,
    /// The valid sinks that ask for `status.preview`.
    pub previews: BTreeMap<(SinkFamily, Key), SinkSpec>,
    /// Every KollectConnectionTest.
    pub tests: BTreeMap<Key, TestPlan>,
    pub(crate) namespaces: Namespaces,
    /// Whether the targets are in several namespaces, whose owners must not slow each other down.
    pub(crate) has_tenants: bool,
    pub(crate) budget: Option<RowBudget>,
}

/// How much all targets' rows may take, and who shares it.
#[derive(Clone, Debug)]
pub(crate) struct RowBudget {
    pub bytes: u64,
    own_namespace: String,
}

impl RowBudget {
    /// The namespace whose share a target uses. It is empty for the platform's targets: the cluster
    /// targets, and those in the operator's namespace.
    pub fn tenant_of<'a>(&self, target: &'a Key) -> &'a str {
        Some(target.resource_namespace()).filter(|it| *it != self.own_namespace).unwrap_or_default()
    }
}

impl Plan {
    /// Resolves all references. It does no I/O and compiles nothing.
    pub fn of(config: &Config) -> Self {
        let sinks = config
            .sinks
            .iter()
            .map(|(id, entry)| (id.clone(), sink::resolve(config, &id.1, entry)));
        let targets = config
            .targets
            .iter()
            .map(|(key, entry)| (key.clone(), Arc::new(target::plan(config, key, entry, None))));
        let previews = (config.sinks.iter())
            .filter(|(_, entry)| entry.metadata.asks_for(keys::PREVIEW))
            .filter_map(|(id, entry)| Some((id.clone(), entry.valid().ok()?.clone())));
        let mut homes = config.targets.keys().map(Key::resource_namespace);
        let mut plan = Self {
            targets: targets.collect(),
            inventories: BTreeMap::new(),
            sinks: sinks.collect(),
            has_tenants: config.settings.policy.isolates_tenants
                && homes.next().is_some_and(|first| homes.any(|home| home != first)),
            budget: config.settings.max_total_row_bytes.map(|bytes| RowBudget {
                bytes,
                own_namespace: config.settings.own_namespace.clone(),
            }),
            previews: previews.collect(),
            tests: BTreeMap::new(),
            namespaces: Arc::clone(&config.namespaces),
        };
        for (key, entry) in &config.inventories {
            let inventory = inventory::plan(config, &plan, key, entry);
            let profile = entry.value.as_ref().and_then(|inventory| inventory.profile());
            for member in inventory.members.targets.iter() {
                if let Some(target) = config.targets.get(&member.resource()) {
                    plan.targets.entry(member.clone()).or_insert_with(|| {
                        Arc::new(target::plan(config, member, target, profile.as_ref()))
                    });
                }
            }
            plan.inventories.insert(key.clone(), inventory);
        }
        for (key, entry) in &config.tests {
            plan.tests.insert(key.clone(), connection_test::plan(config, &plan, key, entry));
        }
        plan
    }

    /// The bindings of all inventories.
    pub fn bindings(&self) -> impl Iterator<Item = &Arc<BindingPlan>> {
        self.inventories.values().flat_map(|inventory| &inventory.bindings)
    }

    /// The keys of the target resources, without the entries for replaced profiles.
    pub fn own_targets(&self) -> impl Iterator<Item = &Key> {
        self.targets.keys().filter(|key| key.resource_namespace() == key.namespace)
    }

    /// A sink with its Secrets, or a problem that names it.
    pub fn sink(&self, family: SinkFamily, key: &Key) -> Result<Arc<ResolvedSink>, Problem> {
        let kind = family.kind();
        match self.sinks.get(&(family, key.clone())) {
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

    /// The kinds that targets name, and their patterns.
    pub fn kinds(&self) -> BTreeSet<kollect_api::Gvk> {
        let patterns = self.collections().flat_map(|it| &it.patterns).flat_map(|it| &it.gvks);
        self.targets.values().flat_map(|target| target.kinds()).chain(patterns).cloned().collect()
    }

    /// All that any target reads of any object.
    pub fn fields(&self) -> kollect_extract::Fields {
        let mut fields = crate::identity_fields();
        self.feeds().for_each(|feed| feed.add_fields(&mut fields));
        fields
    }

    /// The only namespaces that matter, if every target names its own. A user who may not list
    /// namespaces can still collect then.
    pub fn named_namespaces(&self) -> Option<BTreeSet<&str>> {
        named_namespaces(self.targets.values().map(|target| &**target))
    }

    /// Whether a namespace's labels or annotations decide more than the team of its objects.
    pub fn reads_namespace_labels(&self) -> bool {
        self.collections().any(|collection| collection.filter.reads_labels())
            || self.feeds().any(|feed| feed.reads_namespace_labels())
    }

    fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.targets.values().filter_map(|target| target.collection.as_ref().ok())
    }

    fn feeds(&self) -> impl Iterator<Item = &Arc<crate::select::Feed>> {
        self.collections().flat_map(Collection::feeds_and_template)
    }
}

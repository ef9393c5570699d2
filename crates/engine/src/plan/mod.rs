//! Configuration resolved into what to collect and where to export it.
//!
//! The operator and the command line both act on [`Plan::of`], so they cannot disagree.

mod gates;
mod inventory;
mod sink;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kollect_api::SinkFamily;

pub use gates::SizeGates;
pub use inventory::{BindingId, BindingPlan, Duty, InventoryPlan};
pub use target::TargetPlan;
pub(crate) use target::{Collection, SecretOptIn};

use crate::select::Ceiling;
use crate::{Config, Key, Namespaces, Problem, ResolvedSink, reason};

/// What to do, with a verdict for each resource.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Every target, also those that cannot collect.
    pub targets: BTreeMap<Key, Arc<TargetPlan>>,
    /// Every inventory, also those that cannot export.
    pub inventories: BTreeMap<Key, InventoryPlan>,
    /// Every sink, with its Secrets or with what is wrong.
    pub sinks: BTreeMap<(SinkFamily, Key), Result<Arc<ResolvedSink>, Problem>>,
    pub(crate) namespaces: Namespaces,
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
            .map(|(key, entry)| (key.clone(), Arc::new(target::plan(config, key, entry))));
        let mut plan = Self {
            targets: targets.collect(),
            inventories: BTreeMap::new(),
            sinks: sinks.collect(),
            namespaces: Arc::clone(&config.namespaces),
        };
        for (key, entry) in &config.inventories {
            let inventory = inventory::plan(config, &plan, key, entry);
            plan.inventories.insert(key.clone(), inventory);
        }
        plan
    }

    /// The kinds that targets collect.
    pub fn kinds(&self) -> BTreeSet<kollect_api::Gvk> {
        self.feeds().map(|feed| feed.origin.gvk().clone()).collect()
    }

    /// All that any target reads of any object.
    pub fn fields(&self) -> kollect_extract::Fields {
        let mut fields = crate::collect::identity_fields();
        self.feeds().for_each(|feed| feed.add_fields(&mut fields));
        fields
    }

    /// The only namespaces that matter, if every target names its own. A user who may not list
    /// namespaces can still collect then.
    pub fn named_namespaces(&self) -> Option<BTreeSet<&str>> {
        let lists = || self.collections().map(|collection| &collection.filter.included);
        lists()
            .all(|list| !list.is_empty())
            .then(|| lists().flatten().map(String::as_str).collect())
    }

    /// Whether a selector or expression looks at a namespace's labels or annotations.
    pub fn reads_namespace_labels(&self) -> bool {
        self.collections().any(|collection| collection.filter.reads_labels())
            || self.feeds().any(|feed| feed.reads_namespace_labels())
    }

    fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.targets.values().filter_map(|target| target.collection.as_ref().ok())
    }

    fn feeds(&self) -> impl Iterator<Item = &Arc<crate::select::Feed>> {
        self.collections().flat_map(|collection| &collection.feeds)
    }
}

/// A scope that cannot be read might forbid anything, so it stops its namespace.
fn ceiling(config: &Config, namespace: &str) -> Result<Arc<Ceiling>, Problem> {
    let scopes = in_namespace(&config.scopes, namespace).map(|(key, entry)| {
        entry.valid().cloned().map_err(|invalid| {
            let message = format!("KollectScope {key} is invalid; correct or delete it: {invalid}");
            Problem::new(reason::SCOPE_LOOKUP_FAILED, message)
        })
    });
    Ok(Arc::new(Ceiling { scopes: scopes.collect::<Result<_, _>>()? }))
}

fn in_namespace<'a, T>(
    entries: &'a BTreeMap<Key, T>,
    namespace: &'a str,
) -> impl Iterator<Item = (&'a Key, &'a T)> {
    entries.range(Key::new(namespace, "")..).take_while(move |(key, _)| key.namespace == namespace)
}

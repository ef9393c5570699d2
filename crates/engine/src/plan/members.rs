//! Which rows an inventory holds.

use std::sync::Arc;

use kollect_api::{ClusterInventorySpec, Dedupe, LabelSelector};

use crate::config::Inventory;
use crate::key::in_namespace;
use crate::rows::Rollup;
use crate::{Config, Key, NamespaceLimits};

/// What [`Collector::rows_of`](crate::Collector::rows_of) needs to know of an inventory.
#[derive(Clone, Debug, PartialEq)]
pub struct Members {
    pub(crate) inventory: Key,
    /// The targets whose rows it holds.
    pub targets: Arc<[Key]>,
    pub(crate) rollup: Option<Arc<Rollup>>,
}

impl Members {
    pub(crate) fn of(config: &Config, key: &Key, inventory: &Inventory) -> Self {
        let (spec, profile) = (&inventory.spec, inventory.profile());
        let targets = in_namespace(&config.targets, &key.namespace)
            .filter(|(target, entry)| match &spec.target_selector {
                _ if !spec.target_refs.is_empty() => spec.target_refs.contains(&target.name),
                Some(selector) => {
                    selector.matches(|label| entry.metadata.labels.get(label).map(String::as_str))
                }
                None => true,
            })
            .map(|(target, entry)| {
                let own = entry.value.as_ref().map(|target| &target.profile);
                match &profile {
                    Some(profile) if own != Some(profile) => target.with_profile(profile),
                    _ => target.clone(),
                }
            });
        Self {
            inventory: key.clone(),
            targets: targets.collect(),
            rollup: inventory.rollup.as_ref().map(|spec| Arc::new(rollup(config, spec))),
        }
    }

    /// Whether rows from this namespace are held. The empty name stands for cluster-scoped objects.
    pub fn takes_namespace(&self, namespace: &str) -> bool {
        self.rollup.as_ref().is_none_or(|rollup| rollup.namespaces.contains(namespace))
    }

    /// Whether it can hold only cluster-scoped objects.
    pub fn takes_no_namespace(&self) -> bool {
        self.rollup.as_ref().is_some_and(|rollup| rollup.namespaces.len() == 1)
    }

    /// Whether it holds the rows of this target resource, with whichever profile.
    pub fn holds(&self, target: &Key) -> bool {
        self.inventory.namespace == target.namespace
            && self.targets.iter().any(|member| member.name == target.name)
    }
}

fn rollup(config: &Config, spec: &ClusterInventorySpec) -> Rollup {
    let chosen = config.namespaces.iter().filter(|(name, namespace)| {
        (spec.namespaces.is_empty() || spec.namespaces.iter().any(|listed| **listed == ***name))
            && spec.namespace_selector.as_ref().is_none_or(|it| namespace.has_labels(it))
    });
    let selector = spec.namespace_selector.iter().filter(|selector| !selector.is_empty());
    Rollup {
        limits: NamespaceLimits {
            included_namespaces: (!spec.namespaces.is_empty())
                .then(|| spec.namespaces.iter().cloned().collect()),
            namespace_selectors: selector.map(LabelSelector::to_query).collect(),
            ..NamespaceLimits::default()
        },
        namespaces: chosen.map(|(name, _)| Arc::clone(name)).chain(["".into()]).collect(),
        one_row_per_object: spec.dedupe == Dedupe::ByResourceUid,
    }
}

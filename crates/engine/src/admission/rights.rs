//! What the writer of a resource must be allowed to read: all that it would have the operator read.

use std::collections::BTreeSet;

use kollect_api::{Gvk, Kind};

use crate::config::{Inventory, Target, secrets_of};
use crate::select::{NamespaceFilter, is_only_for_namespaced};
use crate::{Config, GroupKind, Key, Members, Problem};

/// All that one target would list, within its scopes.
#[derive(Debug)]
pub struct Lists {
    /// The target.
    pub target: Key,
    /// Its kinds and patterns, each with whether it is collected if it proves to be cluster-scoped.
    pub kinds: Vec<(Gvk, bool)>,
    /// Set when a profile that does not exist yet could name any kind in other namespaces.
    pub missing_profile: Option<Key>,
    /// The namespaces that it lists in, or `None` when nothing limits them by name.
    pub namespaces: Option<BTreeSet<String>>,
}

impl Config {
    /// The resources that must be loaded to tell which targets a resource affects. A key without a
    /// name stands for every resource of the kind in that namespace.
    pub fn rights_needs(kind: Kind, key: &Key) -> Vec<(Kind, Key)> {
        let within = |kinds: &[Kind], namespace: &str| {
            Vec::from_iter(kinds.iter().map(|kind| (*kind, Key::new(namespace, ""))))
        };
        let own = within(&[Kind::Scope, Kind::Target, Kind::Inventory], &key.namespace);
        let wide = within(&[Kind::ClusterScope, Kind::ClusterTarget, Kind::ClusterInventory], "");
        match kind {
            Kind::Inventory => within(&[Kind::Scope, Kind::Target], &key.namespace),
            Kind::ClusterInventory => within(&[Kind::ClusterScope, Kind::ClusterTarget], ""),
            Kind::Profile | Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
                [own, wide].concat()
            }
            _ => Vec::new(),
        }
    }

    /// The profiles that are still to be loaded for the targets that a resource affects.
    pub fn profiles_needed(&self, kind: Kind, key: &Key) -> BTreeSet<Key> {
        let profiles = self.affected_targets(kind, key).map(|(_, target)| &target.profile);
        profiles.filter(|profile| !self.profiles.contains_key(profile)).cloned().collect()
    }

    /// What each target that a resource affects would list. Fails if a scope over one is invalid.
    pub fn lists_behind(&self, kind: Kind, key: &Key) -> Result<Vec<Lists>, Problem> {
        self.affected_targets(kind, key).map(|(key, target)| self.lists(key, target)).collect()
    }

    /// The Secrets that a resource names, if it is a sink.
    pub fn secrets_named_by(&self, kind: Kind, key: &Key) -> BTreeSet<Key> {
        let sink = kind.sink_family().and_then(|family| self.sinks.get(&(family, key.clone())));
        let spec = sink.and_then(|entry| entry.value.as_ref());
        spec.into_iter().flat_map(|spec| secrets_of(key, spec)).collect()
    }

    /// The targets whose rows a resource shapes or sends on. Those that are suspended or invalid
    /// count too, since they keep their rows.
    fn affected_targets(&self, kind: Kind, key: &Key) -> impl Iterator<Item = (&Key, &Target)> {
        let is_affected = |own: &Key, inventory: &Inventory| match kind {
            Kind::Inventory | Kind::ClusterInventory => own == key,
            Kind::Profile => inventory.profile().as_ref() == Some(key),
            _ => (inventory.spec.sink_refs())
                .any(|(family, sink)| family.kind() == kind && Key::of_sink(sink, own) == *key),
        };
        let mut affected = BTreeSet::from_iter(kind.is_target().then(|| key.clone()));
        for (own, entry) in &self.inventories {
            if let Some(inventory) = entry.value.as_ref().filter(|it| is_affected(own, it)) {
                affected
                    .extend(Members::of(self, own, inventory).targets.iter().map(Key::resource));
            }
        }
        let profile = (kind == Kind::Profile).then(|| key.clone());
        let targets = self.targets.iter().filter_map(|(own, it)| Some((own, it.value.as_ref()?)));
        targets.filter(move |(own, target)| {
            affected.contains(*own) || profile.as_ref() == Some(&target.profile)
        })
    }

    fn lists(&self, key: &Key, target: &Target) -> Result<Lists, Problem> {
        let allowed = self.allowed_for_target(key)?;
        let filter = NamespaceFilter::new(&target.spec, &self.settings);
        let namespaces = filter.at_most(&allowed);
        let stays_in_own = (namespaces.as_ref()).is_some_and(|namespaces| {
            namespaces.iter().all(|name| name == key.resource_namespace())
        });
        let has_profile = self.profiles.get(&target.profile).is_some_and(|it| it.value.is_some());
        // Tenant mode makes no cluster-wide request, not even for Namespaces.
        let lists_cluster_wide = |named: &Gvk, kind: &GroupKind| {
            !self.settings.tenant_mode
                && allowed.permits_cluster_scoped(kind)
                && !is_only_for_namespaced(named, kind, &filter, &allowed)
        };
        let (mut kinds, namespace) = (Vec::new(), GroupKind::new("", "Namespace"));
        for named in
            self.kinds_of(key).into_iter().filter(|it| allowed.refuses_naming(it).is_none())
        {
            for gvk in allowed.narrow(named) {
                let is_cluster_wide = lists_cluster_wide(named, &GroupKind::of(gvk))
                    || namespace.is_matched_by(gvk) && lists_cluster_wide(named, &namespace);
                kinds.push((gvk.clone(), is_cluster_wide));
            }
        }
        Ok(Lists {
            target: key.clone(),
            kinds,
            missing_profile: (!has_profile && !stays_in_own).then(|| target.profile.clone()),
            namespaces,
        })
    }
}

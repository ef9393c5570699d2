//! Finds the scopes and flags that limit a resource.

use kollect_api::{ClusterScopeSpec, Kind};

use super::{Config, Inventory};
use crate::allowed_scope::{AllowedScope, Limit};
use crate::key::in_namespace;
use crate::{Key, Problem, reason};

impl Config {
    /// What the scopes of a namespace allow, or with the empty name the cluster scopes. It fails if
    /// one is invalid, since that one might forbid anything.
    pub(crate) fn allowed_in(&self, namespace: &str) -> Result<AllowedScope, Problem> {
        let kind = if namespace.is_empty() { Kind::ClusterScope } else { Kind::Scope };
        let mut allowed = AllowedScope::default();
        for (key, entry) in in_namespace(&self.scopes, namespace) {
            let spec = entry.valid().map_err(|invalid| {
                let message = format!("{kind} {key} is invalid; correct or delete it: {invalid}");
                Problem::new(reason::SCOPE_LOOKUP_FAILED, message)
            })?;
            allowed.limits.push(Limit { source: format!("{kind} {key}"), spec: spec.clone() });
        }
        Ok(allowed)
    }

    /// What a target's scopes and the operator's flags allow it.
    pub(crate) fn allowed_for_target(&self, target: &Key) -> Result<AllowedScope, Problem> {
        let (settings, own) = (&self.settings, target.resource_namespace());
        let mut allowed = self.allowed_in(own)?;
        let mut confine = |source: &str, allowed_namespaces: Vec<String>| {
            let spec = ClusterScopeSpec { allowed_namespaces, ..ClusterScopeSpec::default() };
            allowed.limits.push(Limit { source: source.to_owned(), spec });
        };
        if settings.confine_targets && !own.is_empty() && own != settings.own_namespace {
            confine("the operator's --confine-targets", vec![own.to_owned()]);
        }
        if settings.tenant_mode {
            confine("the operator's --tenant-mode", settings.watched_namespaces().to_vec());
        }
        Ok(allowed)
    }

    /// What an inventory's scopes allow it. A cluster inventory also keeps to the
    /// `minExportInterval` of its `sinkNamespace`.
    pub(crate) fn allowed_for_inventory(
        &self,
        key: &Key,
        inventory: Option<&Inventory>,
    ) -> Result<AllowedScope, Problem> {
        let mut allowed = self.allowed_in(&key.namespace)?;
        if let Some(rollup) = inventory.and_then(|inventory| inventory.rollup.as_ref()) {
            for limit in self.allowed_in(&rollup.effective_sink_namespace())?.limits {
                let min_export_interval = limit.spec.min_export_interval;
                let spec = ClusterScopeSpec { min_export_interval, ..ClusterScopeSpec::default() };
                allowed.limits.push(Limit { spec, ..limit });
            }
        }
        Ok(allowed)
    }
}

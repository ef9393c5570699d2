//! Decides which of a source's kinds a target collects by its wildcards.

use std::collections::BTreeSet;
use std::sync::Arc;

use kollect_api::{Gvk, keys};

use super::{Feed, NamespaceFilter};
use crate::GroupKind;
use crate::allowed_scope::AllowedScope;

/// A kind that a source can list and watch, at one version.
#[derive(Clone, Debug, PartialEq)]
pub struct ServedKind {
    /// The kind as the source spells it.
    pub gvk: Gvk,
    /// Its name in API paths. Files have none.
    pub plural: String,
    /// Whether its objects are in namespaces.
    pub namespaced: bool,
}

/// A target's kinds that have a wildcard, with all that limits what they match.
#[derive(Debug, PartialEq)]
pub(crate) struct Patterns {
    pub gvks: Vec<Gvk>,
    /// `spec.excludedKinds`.
    pub excluded: Vec<Gvk>,
    /// Each kind's feed is [made](Feed::for_kind) from this.
    pub template: Arc<Feed>,
    pub filter: NamespaceFilter,
    pub allowed_scope: Arc<AllowedScope>,
    /// Whether the profile exports copies, and lacks the opt-in for those of Secrets.
    pub would_copy_secrets: bool,
    pub tenant_mode: bool,
}

impl Patterns {
    /// The groups whose kinds must be known, with `*` for all.
    pub fn groups(&self) -> BTreeSet<String> {
        self.gvks.iter().map(Gvk::api_group).collect()
    }

    /// What the patterns could match in one group, or with `*` in any.
    pub fn within(&self, group: &str) -> Vec<Gvk> {
        let mut left = Vec::from_iter(
            self.gvks.iter().flat_map(|pattern| self.allowed_scope.narrow(pattern)).cloned(),
        );
        if group != Gvk::ANY {
            left.retain(|it| it.matches_kind(group, &it.kind));
            left.iter_mut().for_each(|it| group.clone_into(&mut it.group));
        }
        left.retain(|it| !self.excludes(it));
        left
    }

    pub fn excludes(&self, gvk: &Gvk) -> bool {
        self.excluded.iter().any(|excluded| excluded.matches_kind(&gvk.group, &gvk.kind))
    }

    /// The pattern by which the kind is collected at this version, or why it is not. One that
    /// names the kind comes before `kind: "*"`.
    pub fn judge(&self, ServedKind { gvk, namespaced, .. }: &ServedKind) -> Result<&Gvk, String> {
        let matching = self.gvks.iter().filter(|pattern| pattern.matches(gvk));
        let pattern = matching.min_by_key(|pattern| pattern.kind == Gvk::ANY);
        let pattern = pattern.ok_or_else(|| format!("it does not collect {gvk}"))?;
        let (kind, allowed) = (GroupKind::of(gvk), &self.allowed_scope);
        let refusal = if self.excludes(gvk) {
            Some(format!("{} is in spec.excludedKinds", gvk.kind))
        } else if gvk.is_secret() && self.would_copy_secrets {
            let key = keys::ALLOW_FULL_RESOURCE_EXPORT;
            Some(format!("a copy of a Secret needs the annotation {key}: \"true\" on the profile"))
        } else if *namespaced {
            None
        } else if self.tenant_mode {
            Some(format!("{gvk} is cluster-scoped, and the operator runs with --tenant-mode"))
        } else if is_only_for_namespaced(pattern, &kind, &self.filter, allowed) {
            Some(format!(
                "{gvk} is cluster-scoped, and the target is limited to some namespaces; name the kind in a rule"
            ))
        } else {
            allowed.refuses_cluster_scoped(gvk)
        };
        refusal.or_else(|| allowed.refuses_gvk(gvk)).map_or(Ok(pattern), Err)
    }
}

/// Whether a pattern leaves out a cluster-scoped kind because it means all that is in some
/// namespaces. Whoever may read just those can then use `kind: "*"`.
pub(crate) fn is_only_for_namespaced(
    pattern: &Gvk,
    kind: &GroupKind,
    filter: &NamespaceFilter,
    allowed: &AllowedScope,
) -> bool {
    pattern.kind == Gvk::ANY
        && (!filter.included.is_empty()
            || kind.is_namespace() && allowed.named_namespaces().is_some())
}

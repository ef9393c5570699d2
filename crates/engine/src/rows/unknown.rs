//! The part of a target about which nothing may be concluded.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::OrdSet;
use kollect_api::Gvk;

use super::StoredRow;
use crate::allowed_scope::AllowedScope;
use crate::{GroupKind, NamespaceLimits};

/// How a cluster inventory narrows the rows of its targets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Rollup {
    /// The namespaces whose rows it holds, and the empty name for cluster-scoped objects.
    pub namespaces: BTreeSet<Arc<str>>,
    /// The rules that chose them.
    pub limits: NamespaceLimits,
    pub one_row_per_object: bool,
}

/// How much of one kind has not been listed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum KindGap {
    Everywhere,
    /// The empty name stands for cluster-scoped objects.
    In(OrdSet<Arc<str>>),
}

/// Where a stored row may be live although the snapshot lacks it. No sink deletes in there.
///
/// The default is that everything is known.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Unknown {
    /// One entry per kind that the target collects.
    pub(crate) kinds: Vec<(GroupKind, KindGap)>,
    /// Whether kinds without an entry are unknown too. They are until the configured kinds have
    /// been listed, so that a mistyped kind deletes nothing.
    pub(crate) other_kinds: bool,
    /// The patterns whose kinds discovery has not told. A kind without an entry that one of them
    /// matches is unknown.
    pub(crate) undiscovered: Arc<[Gvk]>,
    /// UIDs of objects that exist but whose extraction fails.
    pub(crate) objects: OrdSet<Arc<str>>,
    /// Set when only one namespace was looked at.
    pub(crate) outside_namespace: Option<Arc<str>>,
    /// What the target's scopes allow. Other rows are never unknown, since they must not be stored.
    pub(crate) allowed_scope: Arc<AllowedScope>,
    /// Whether rows of Secrets must not be stored, because the opt-in that they needed is gone.
    pub(crate) secrets_forbidden: bool,
    /// Set in a cluster inventory, which must not store rows from other namespaces.
    pub(crate) rollup: Option<Arc<Rollup>>,
    /// The only namespaces whose Secrets may be stored. Set once no list is to come that could show
    /// another Secret to be shared by its own annotation.
    pub(crate) secrets_only_in: Option<Arc<BTreeSet<Arc<str>>>>,
}

impl Unknown {
    /// Nothing is known about the target.
    pub fn everything() -> Self {
        Self { other_kinds: true, ..Self::default() }
    }

    /// One kind has not been listed in these namespaces.
    pub fn namespaces(kind: GroupKind, namespaces: &[&str]) -> Self {
        let gap = KindGap::In(namespaces.iter().copied().map(Arc::<str>::from).collect());
        Self { kinds: vec![(kind, gap)], ..Self::default() }
    }

    /// The objects with these UIDs fail extraction.
    pub fn objects(uids: &[&str]) -> Self {
        Self { objects: uids.iter().copied().map(Arc::<str>::from).collect(), ..Self::default() }
    }

    /// Whether everything is known.
    pub fn is_empty(&self) -> bool {
        !self.has_unnamed_kinds()
            && self.objects.is_empty()
            && self.outside_namespace.is_none()
            && self.kinds.iter().all(|(_, gap)| matches!(gap, KindGap::In(set) if set.is_empty()))
    }

    /// Whether a stored row lies in the unknown, and so must not be deleted.
    pub(crate) fn covers(&self, row: &StoredRow<'_>) -> bool {
        if self.is_empty() {
            return false;
        }
        // A row that no longer says what it is about could lie anywhere in the unknown.
        if row.kind.is_empty() {
            return true;
        }
        let kind = GroupKind::new(row.group, row.kind);
        if !self.allowed_scope.permits_row(&kind, row.namespace, row.name)
            || self.secrets_forbidden && kind.is_secret()
            || self.rollup.as_ref().is_some_and(|rollup| !rollup.namespaces.contains(row.namespace))
        {
            return false;
        }
        if self.objects.contains(row.uid)
            || self.outside_namespace.as_deref().is_some_and(|only| only != row.namespace)
        {
            return true;
        }
        if kind.is_secret()
            && self.secrets_only_in.as_ref().is_some_and(|only| !only.contains(row.namespace))
        {
            return false;
        }
        match self.gap(&kind) {
            Some(KindGap::Everywhere) => true,
            Some(KindGap::In(namespaces)) => namespaces.contains(row.namespace),
            None => self.covers_uncollected(&kind),
        }
    }

    /// Whether a kind without an entry is unknown.
    pub(crate) fn covers_uncollected(&self, kind: &GroupKind) -> bool {
        self.other_kinds || self.undiscovered.iter().any(|pattern| kind.is_matched_by(pattern))
    }

    /// Whether any kind without an entry may be unknown.
    pub(super) fn has_unnamed_kinds(&self) -> bool {
        self.other_kinds || !self.undiscovered.is_empty()
    }

    /// Whether all that is unlisted lies in namespaces that `is_named` holds for. It gets the empty
    /// name for what may lie anywhere.
    pub(crate) fn lies_within(&self, is_named: impl Fn(&str) -> bool) -> bool {
        self.outside_namespace.is_none()
            && (!self.has_unnamed_kinds() || is_named(""))
            && self.kinds.iter().all(|(_, gap)| match gap {
                KindGap::Everywhere => is_named(""),
                KindGap::In(namespaces) => namespaces.iter().all(|name| is_named(name)),
            })
    }

    /// Whether two targets could have rows of the same kind.
    pub(crate) fn may_share_a_kind(&self, other: &Self) -> bool {
        self.has_unnamed_kinds()
            || other.has_unnamed_kinds()
            || self.kinds.iter().any(|(kind, _)| other.gap(kind).is_some())
    }

    /// Forgets the gaps in namespaces whose rows are not wanted anyway.
    pub(crate) fn narrow_to(&mut self, rollup: &Arc<Rollup>) {
        self.rollup = Some(Arc::clone(rollup));
        let wanted = &rollup.namespaces;
        for (_, gap) in &mut self.kinds {
            if let KindGap::In(unlisted) = gap {
                *unlisted =
                    unlisted.iter().filter(|name| wanted.contains(*name)).cloned().collect();
            }
        }
    }

    /// Whether something that `earlier` covered may be known now.
    pub(crate) fn shrank_since(&self, earlier: &Self) -> bool {
        let kind_shrank = |(kind, before): &(GroupKind, KindGap)| match (before, self.gap(kind)) {
            (_, Some(KindGap::Everywhere)) => false,
            (KindGap::In(before), Some(KindGap::In(now))) => lost_any(before, now),
            (KindGap::Everywhere, Some(KindGap::In(_))) => true,
            (_, None) => !self.covers_uncollected(kind),
        };
        let is_gained = |(kind, _): &(GroupKind, KindGap)| {
            earlier.covers_uncollected(kind) && earlier.gap(kind).is_none()
        };
        earlier.other_kinds && !self.other_kinds
            || self.kinds.iter().any(is_gained)
            || earlier.undiscovered.iter().any(|pattern| !self.undiscovered.contains(pattern))
            || lost_any(&earlier.objects, &self.objects)
            || earlier.outside_namespace != self.outside_namespace
            || earlier.allowed_scope != self.allowed_scope
            || earlier.secrets_forbidden != self.secrets_forbidden
            || earlier.rollup != self.rollup
            || self.secrets_only_in.is_some() && earlier.secrets_only_in != self.secrets_only_in
            || earlier.kinds.iter().any(kind_shrank)
    }

    fn gap(&self, kind: &GroupKind) -> Option<&KindGap> {
        self.kinds.iter().find(|(listed, _)| listed == kind).map(|(_, gap)| gap)
    }
}

fn lost_any(before: &OrdSet<Arc<str>>, now: &OrdSet<Arc<str>>) -> bool {
    before.diff(now).any(|item| matches!(item, imbl::ordset::DiffItem::Remove(_)))
}

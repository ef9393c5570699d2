//! What a snapshot does not know, in a form that a reader of the sink can apply.

use serde::{Deserialize, Serialize};

use super::{KindGap, Snapshot, StoredRow, Unknown};
use crate::GroupKind;

/// The values that one field of a row may have.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Values {
    /// Any of these.
    In(Vec<String>),
    /// Any but these.
    NotIn(Vec<String>),
}

/// Matches the rows that meet all of its conditions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RowPattern {
    /// On the item's `targetName`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target_name: Option<Values>,
    /// On `<kind>.<group>` in lower case.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group_kind: Option<Values>,
    /// On the item's `namespace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Values>,
    /// On the item's `uid`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<Values>,
}

impl RowPattern {
    /// Matches every row of one target.
    pub fn target(name: &str) -> Self {
        Self { target_name: Some(Values::In(vec![name.to_owned()])), ..Self::default() }
    }

    /// Whether the row meets every condition.
    pub fn matches(&self, row: &StoredRow<'_>) -> bool {
        let meets = |values: &Option<Values>, value: &str| match values {
            None => true,
            Some(Values::In(listed)) => listed.iter().any(|it| it == value),
            Some(Values::NotIn(listed)) => listed.iter().all(|it| it != value),
        };
        meets(&self.target_name, row.target_name)
            && meets(&self.namespace, row.namespace)
            && meets(&self.uid, row.uid)
            && meets(&self.group_kind, GroupKind::new(row.group, row.kind).as_str())
    }
}

impl Snapshot {
    /// Patterns that together match every row for which [`Snapshot::is_unknown`] holds. They do
    /// not tell what a scope forbids, what a rollup leaves out, or which group's kinds are
    /// undiscovered, so they may match more.
    pub fn unknown_patterns(&self) -> Vec<RowPattern> {
        if self.seen.is_some() {
            return vec![RowPattern::default()];
        }
        let others = self.other_targets_unknown.then(|| RowPattern {
            target_name: Some(Values::NotIn(self.targets.keys().cloned().collect())),
            ..RowPattern::default()
        });
        let own = self.targets.iter().flat_map(|(name, rows)| rows.unknown.patterns(name));
        own.chain(others).collect()
    }
}

impl Unknown {
    fn patterns(&self, target: &str) -> Vec<RowPattern> {
        let forbidden = self.secrets_forbidden.then(|| GroupKind::new("", "Secret"));
        let kinds_but = |kinds: &[(GroupKind, KindGap)]| {
            let kinds = kinds.iter().map(|(kind, _)| kind).chain(&forbidden);
            let names = Vec::from_iter(kinds.map(|kind| kind.as_str().to_owned()));
            let group_kind = (!names.is_empty()).then_some(Values::NotIn(names));
            RowPattern { group_kind, ..RowPattern::target(target) }
        };
        let mut patterns = Vec::new();
        for (kind, gap) in self.kinds.iter().filter(|(kind, _)| Some(kind) != forbidden.as_ref()) {
            let namespace = match gap {
                KindGap::Everywhere => None,
                KindGap::In(names) if names.is_empty() => continue,
                KindGap::In(names) => Some(any_of(names)),
            };
            let group_kind = Some(any_of([kind.as_str()]));
            patterns.push(RowPattern { group_kind, namespace, ..RowPattern::target(target) });
        }
        if self.has_unnamed_kinds() {
            patterns.push(kinds_but(&self.kinds));
        }
        if !self.objects.is_empty() {
            patterns.push(RowPattern { uid: Some(any_of(&self.objects)), ..kinds_but(&[]) });
        }
        if let Some(only) = &self.outside_namespace {
            let namespace = Some(Values::NotIn(vec![only.to_string()]));
            patterns.push(RowPattern { namespace, ..kinds_but(&[]) });
        }
        patterns
    }
}

fn any_of(values: impl IntoIterator<Item = impl ToString>) -> Values {
    Values::In(values.into_iter().map(|value| value.to_string()).collect())
}

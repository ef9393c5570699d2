//! Walks two sorted sides together, and matches their rows by kind, namespace and name.

use std::collections::BTreeSet;

use kollect_engine::Row;
use kollect_runtime::difference::{self, FieldChange};
use kollect_sinks::Fidelity;

use super::releases::{self, identity, release_of};
use super::side::Side;

/// A row that was added, removed or changed.
pub struct Difference {
    /// The cluster label, when a side has several.
    pub cluster: Option<String>,
    /// The later value, if there is one.
    pub row: Row,
    /// What changed in it.
    pub changes: Vec<FieldChange>,
    is_gone: bool,
}

impl Difference {
    /// The name of the Helm release, if the row stands for one.
    pub fn release(&self) -> Option<&str> {
        release_of(&self.row).map(|(name, _)| name)
    }

    /// `added`, `removed` or `changed`.
    pub fn kind(&self) -> &'static str {
        match (self.is_gone, self.changes.is_empty()) {
            (true, _) => "removed",
            (false, true) => "added",
            (false, false) => "changed",
        }
    }
}

type Kept = (Row, Fidelity);

/// How many rows were found to be what.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    /// Only on the later side.
    pub added: u64,
    /// Only on the earlier side.
    pub removed: u64,
    /// On both, with different values.
    pub changed: u64,
    /// The same on both.
    pub equal: u64,
}

/// Gives each difference to `report`, in the order of the objects.
pub fn compare(
    [before, after]: &mut [Side; 2],
    ignored_attributes: &[String],
    report: &mut dyn FnMut(Difference),
) -> anyhow::Result<Counts> {
    let labels = [&before.clusters, &after.clusters];
    let by_cluster = labels.iter().any(|labels| labels.len() > 1);
    // Only within one cluster does another UID mean that the object was made again.
    let is_named = !labels[0].contains("") || before.is_of_history && after.is_of_history;
    let is_one_cluster = by_cluster || labels[0] == labels[1] && is_named;
    let ignored = ["item.uid", "item.targetName", "item.targetNamespace"];
    let ignored = &ignored[usize::from(is_one_cluster)..];
    let asked = ignored_attributes.iter().map(String::as_str).filter(|path| !path.is_empty());
    let ignored = Vec::from_iter(ignored.iter().copied().chain(asked));
    let [old_targets, new_targets] = [&*before, &*after]
        .map(|side| BTreeSet::from_iter(side.coverage.sources.iter().map(|it| it.target.clone())));

    let mut counts = Counts::default();
    before.advance()?;
    after.advance()?;
    loop {
        let heads = [&before.head, &after.head].into_iter().flatten();
        let heads = heads.map(|(label, row, _)| (by_cluster.then_some(label), row));
        let Some((cluster, first)) = heads.min_by_key(|(label, row)| (*label, identity(row)))
        else {
            return Ok(counts);
        };
        let (cluster, first) = (cluster.cloned(), first.clone());
        let mut olds = before.take(cluster.as_deref(), identity(&first))?;
        let mut news = after.take(cluster.as_deref(), identity(&first))?;
        let mut add = |row, changes, is_gone| {
            report(Difference { cluster: cluster.clone(), row, changes, is_gone });
        };
        for ((old, old_kept), (new, new_kept)) in take_pairs(&mut olds, &mut news) {
            let item = |side: &Side, row: &Row| {
                let resource = side.resource_attributes.get(row.target_name());
                let mut item = old_kept.max(new_kept).item_of(row, resource.map(|it| &**it));
                if let Some(values) = item.get_mut("attributes").and_then(|it| it.as_object_mut()) {
                    values.retain(|name, _| !ignored_attributes.contains(name));
                }
                item
            };
            let changes = (old != new).then(|| {
                let items = [&item(before, &old), &item(after, &new)];
                if release_of(&new).is_none() {
                    return difference::between(items[0], items[1], &ignored);
                }
                let ignored = releases::ignored(&ignored, items, is_one_cluster);
                let ignored = Vec::from_iter(ignored.iter().map(String::as_str));
                difference::between(items[0], items[1], &ignored)
            });
            if let Some(changes) = changes.filter(|changes| !changes.is_empty()) {
                counts.changed += 1;
                add(new, changes, false);
            } else {
                counts.equal += 1;
            }
        }
        for (rows, own_targets, other, count, is_gone) in [
            (olds, &old_targets, &*after, &mut counts.removed, true),
            (news, &new_targets, &*before, &mut counts.added, false),
        ] {
            // The other side may collect the object under a name of its own.
            let may_stand_in = |target: &str| !own_targets.contains(target);
            for (row, _) in rows {
                let may_lack =
                    |row: &Row| other.coverage.may_lack(cluster.as_deref(), row, may_stand_in);
                if !may_lack(&row) && !releases::in_either_kind(&row).any(|it| may_lack(&it)) {
                    *count += 1;
                    add(row, Vec::new(), is_gone);
                }
            }
        }
    }
}

/// Pairs the rows that several targets have of one object, and leaves those that stand alone.
fn take_pairs(olds: &mut Vec<Kept>, news: &mut Vec<Kept>) -> Vec<(Kept, Kept)> {
    let is_only_pair = olds.len() == 1 && news.len() == 1;
    type Test<'a> = &'a dyn Fn(&Row, &Row) -> bool;
    let tests: [Test<'_>; 3] = [
        &|a, b| a == b,
        &|a, b| {
            a.target_name() == b.target_name()
                && a.target_namespace() == b.target_namespace()
                && a.gvk().kind == b.gvk().kind
        },
        &|a, b| a.target_name() == b.target_name() || is_only_pair,
    ];
    let mut pairs = Vec::new();
    for belong_together in tests {
        olds.retain(|old| {
            let partner = news.iter().position(|new| belong_together(&old.0, &new.0));
            pairs.extend(partner.map(|at| (old.clone(), news.remove(at))));
            partner.is_none()
        });
    }
    pairs
}

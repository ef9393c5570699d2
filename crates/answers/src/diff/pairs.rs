//! Matches the rows of two sides by kind, namespace and name.

use std::collections::BTreeMap;

use kollect_engine::Row;
use kollect_runtime::difference::{self, FieldChange};
use kollect_sinks::Fidelity;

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
    /// `added`, `removed` or `changed`.
    pub fn kind(&self) -> &'static str {
        match (self.is_gone, self.changes.is_empty()) {
            (true, _) => "removed",
            (false, true) => "added",
            (false, false) => "changed",
        }
    }
}

/// The cluster label, namespace, kind, name and group.
type Object<'a> = (Option<&'a str>, &'a str, &'a str, &'a str, &'a str);
type Kept<'a> = (&'a Row, Fidelity);

/// The differences, in the order of their objects, and the number of equal rows.
pub fn compare<'a>(
    before: &'a Side,
    after: &'a Side,
    ignored_attributes: &[String],
) -> (Vec<Difference>, usize) {
    let labels = [before, after].map(|side| &side.exported.clusters);
    let by_cluster = labels.iter().any(|labels| labels.len() > 1);
    // Only within one cluster does another UID mean that the object was made again.
    let is_named = !labels[0].contains("") || before.is_of_history && after.is_of_history;
    let ignored = ["item.uid", "item.targetName", "item.targetNamespace"];
    let ignored = &ignored[usize::from(by_cluster || labels[0] == labels[1] && is_named)..];
    let asked = ignored_attributes.iter().map(String::as_str).filter(|path| !path.is_empty());
    let ignored = Vec::from_iter(ignored.iter().copied().chain(asked));

    let mut objects: BTreeMap<Object<'a>, [Vec<Kept<'a>>; 2]> = BTreeMap::new();
    for (index, side) in [before, after].into_iter().enumerate() {
        for (label, row, fidelity) in &side.rows {
            let (id, gvk) = (row.object(), row.gvk());
            let cluster = by_cluster.then_some(&**label);
            let object = (cluster, id.namespace(), &*gvk.kind, id.name(), &*gvk.group);
            let rows = &mut objects.entry(object).or_default()[index];
            // A target may be in several inventories.
            if !rows.iter().any(|(known, _)| *known == row) {
                rows.push((row, *fidelity));
            }
        }
    }

    let changes_of = |(old, old_kept): Kept<'_>, (new, new_kept): Kept<'_>| {
        if old == new {
            return Vec::new();
        }
        let item = |side: &Side, row| {
            let mut item = old_kept.max(new_kept).item_of(row, side.resource_attribute(row));
            if let Some(attributes) = item.get_mut("attributes").and_then(|it| it.as_object_mut()) {
                attributes.retain(|name, _| !ignored_attributes.contains(name));
            }
            item
        };
        difference::between(&item(before, old), &item(after, new), &ignored)
    };
    let (mut differences, mut equal) = (Vec::new(), 0);
    for ((cluster, ..), [mut olds, mut news]) in objects {
        let mut add = |row: &Row, changes, is_gone| {
            let (cluster, row) = (cluster.map(str::to_owned), row.clone());
            differences.push(Difference { cluster, row, changes, is_gone });
        };
        for (old, new) in take_pairs(&mut olds, &mut news) {
            match changes_of(old, new) {
                changes if changes.is_empty() => equal += 1,
                changes => add(new.0, changes, false),
            }
        }
        for (rows, other, is_gone) in [(olds, after, true), (news, before, false)] {
            let alone = rows.into_iter().filter(|(row, _)| other.rules_out(row));
            alone.for_each(|(row, _)| add(row, Vec::new(), is_gone));
        }
    }
    (differences, equal)
}

/// Pairs the rows that several targets have of one object, and leaves those that stand alone.
fn take_pairs<'a>(olds: &mut Vec<Kept<'a>>, news: &mut Vec<Kept<'a>>) -> Vec<(Kept<'a>, Kept<'a>)> {
    let is_only_pair = olds.len() == 1 && news.len() == 1;
    type Test<'a> = &'a dyn Fn(&Row, &Row) -> bool;
    let tests: [Test<'_>; 3] = [
        &|a, b| a == b,
        &|a, b| a.target_name() == b.target_name() && a.target_namespace() == b.target_namespace(),
        &|a, b| a.target_name() == b.target_name() || is_only_pair,
    ];
    let mut pairs = Vec::new();
    for belong_together in tests {
        olds.retain(|old| {
            let partner = news.iter().position(|new| belong_together(old.0, new.0));
            pairs.extend(partner.map(|at| (*old, news.remove(at))));
            partner.is_none()
        });
    }
    pairs
}

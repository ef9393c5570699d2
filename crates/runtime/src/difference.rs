//! How two versions of a row differ, attribute by attribute.
//!
//! Rows are compared as they are stored, and shown scrubbed: an earlier release may have stored a
//! credential, whose redaction is a change like any other.

use std::collections::{BTreeMap, BTreeSet};

use kollect_engine::Row;
use kollect_extract::{redaction_marker, scrub_stored};
use serde::Serialize;
use serde_json::value::Index;
use serde_json::{Value, json};

/// The result of a comparison. Of two the greater holds, so a difference stands whatever else is
/// unknown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Nothing differs.
    Equal,
    /// Nothing that could be compared differs, but not all could be.
    Unknown,
    /// Something differs.
    Different,
}

impl Verdict {
    /// The verdict for what was found.
    pub fn of(has_differences: bool, has_doubts: bool) -> Self {
        match (has_differences, has_doubts) {
            (true, _) => Self::Different,
            (false, true) => Self::Unknown,
            (false, false) => Self::Equal,
        }
    }

    /// Its name in JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Equal => "equal",
            Self::Unknown => "unknown",
            Self::Different => "different",
        }
    }
}

/// One value that differs. `None` is a value that is not there.
#[derive(Debug, PartialEq, Serialize)]
pub struct FieldChange {
    /// An attribute, a place inside one, or `item.` and a field of the row's identity.
    pub path: String,
    /// The earlier value, scrubbed.
    pub before: Option<Value>,
    /// The later value, scrubbed.
    pub after: Option<Value>,
}

/// A place in an item: what is stored there, and what may be shown of it.
#[derive(Clone, Copy, Default)]
struct Node<'a> {
    stored: Option<&'a Value>,
    scrubbed: Option<&'a Value>,
}

impl<'a> Node<'a> {
    /// The elements by their names, if this is a list as CEL's `containers()` gives it.
    fn containers(self) -> Option<BTreeMap<&'a str, Self>> {
        let list = self.stored?.as_array()?;
        let named = |element: Self| {
            element.get("role").stored?;
            // The name becomes part of a path, which is shown.
            let Self { stored, scrubbed } = element.get("container");
            Some((stored.filter(|_| stored == scrubbed)?.as_str()?, element))
        };
        let elements = (0..list.len()).map(|index| self.get(index));
        let all = elements.map(named).collect::<Option<BTreeMap<_, _>>>()?;
        (all.len() == list.len()).then_some(all)
    }

    fn get(self, index: impl Index + Copy) -> Self {
        let [stored, scrubbed] = [self.stored, self.scrubbed].map(|value| value?.get(index));
        Self { stored, scrubbed }
    }

    fn is_redacted(self) -> bool {
        self.scrubbed.is_none_or(|value| *value == redaction_marker())
    }

    /// The value to show. An entry that scrubbing removes is shown as redacted.
    fn shown(self) -> Option<Value> {
        self.stored.map(|_| self.scrubbed.cloned().unwrap_or_else(redaction_marker))
    }
}

/// Compares two items, but for what is at or below the `ignored` paths.
pub fn between(before: &Value, after: &Value, ignored: &[&str]) -> Vec<FieldChange> {
    let [old, new] = [before, after].map(|item| scrubbed(item.clone()));
    let old = Node { stored: Some(before), scrubbed: Some(&old) };
    let new = Node { stored: Some(after), scrubbed: Some(&new) };
    let mut changes = Vec::new();
    for field in keys(before, after) {
        let path = if field == "attributes" { String::new() } else { format!("item.{field}") };
        descend(path, old.get(field), new.get(field), ignored, &mut changes);
    }
    changes
}

fn scrubbed(mut item: Value) -> Value {
    scrub_stored(&mut item);
    item
}

fn keys<'a>(before: &'a Value, after: &'a Value) -> BTreeSet<&'a str> {
    let maps = [before, after].into_iter().filter_map(Value::as_object);
    maps.flat_map(|map| map.keys().map(String::as_str)).collect()
}

fn descend(
    path: String,
    old: Node<'_>,
    new: Node<'_>,
    ignored: &[&str],
    to: &mut Vec<FieldChange>,
) {
    match (old.stored, new.stored) {
        (before, after) if before == after || ignored.contains(&path.as_str()) => {}
        (Some(before @ Value::Object(_)), Some(after @ Value::Object(_)))
            if !old.is_redacted() && !new.is_redacted() =>
        {
            for key in keys(before, after) {
                let inner = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
                descend(inner, old.get(key), new.get(key), ignored, to);
            }
        }
        // By name, so that a sidecar that is added hides no other change. The order is ignored.
        _ if let Some((olds, news)) = old.containers().zip(new.containers()) => {
            for name in BTreeSet::from_iter(olds.keys().chain(news.keys())) {
                let [old, new] = [&olds, &news].map(|it| it.get(name).copied().unwrap_or_default());
                // Its image stands for one that comes or goes.
                let is_in_both = old.stored.is_some() && new.stored.is_some();
                let has_image = [old, new].iter().any(|it| it.get("image").stored.is_some());
                let path = format!("{path}[{name}]");
                if is_in_both || !has_image || ignored.contains(&path.as_str()) {
                    descend(path, old, new, ignored, to);
                } else {
                    descend(path + ".image", old.get("image"), new.get("image"), ignored, to);
                }
            }
        }
        // A list of plain values reads best whole.
        (Some(Value::Array(before)), Some(Value::Array(after)))
            if before.len() == after.len() && before.iter().all(Value::is_object) =>
        {
            for index in 0..before.len() {
                descend(format!("{path}[{index}]"), old.get(index), new.get(index), ignored, to);
            }
        }
        _ => to.push(FieldChange { path, before: old.shown(), after: new.shown() }),
    }
}

impl FieldChange {
    /// The change as JSON, with the values under the `names` of the two sides.
    pub fn to_json(&self, names: [&str; 2]) -> Value {
        let mut change = json!({"path": self.path});
        for (name, value) in names.into_iter().zip([&self.before, &self.after]) {
            if let Some(value) = value {
                change[name] = value.clone();
            }
        }
        change
    }
}

/// The row's object and target, for people.
pub fn title(row: &Row) -> String {
    format!("{} {} (target {})", row.gvk().kind, row.object(), row.target_name())
}

/// The whole item, for scripts.
pub fn item(row: &Row) -> Value {
    scrubbed(serde_json::from_str(&row.json()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redacted_list_does_not_show_its_names_in_a_path() {
        let item = |name| json!({"attributes": {"env": {"password": [{"container": name, "role": "app"}]}}});
        let changes = between(&item("hunter1"), &item("hunter2"), &[]);
        assert!(changes.len() == 1 && !format!("{changes:?}").contains("hunter"), "{changes:?}");
    }
}

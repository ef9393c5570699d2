//! How two versions of a row differ, attribute by attribute.
//!
//! Rows are compared as they are stored, and shown scrubbed: an earlier release may have stored a
//! credential, whose redaction is a change like any other.

use std::collections::BTreeSet;
use std::io::{self, Write};

use kollect_engine::Row;
use kollect_extract::{redaction_marker, scrub_stored};
use serde_json::value::Index;
use serde_json::{Value, json};

use crate::print::printable;

/// One value that differs. `None` is a value that is not there.
pub struct FieldChange {
    /// An attribute, a place inside one, or `item.` and a field of the row's identity.
    path: String,
    before: Option<Value>,
    after: Option<Value>,
}

/// A place in an item: what is stored there, and what may be shown of it.
#[derive(Clone, Copy)]
struct Node<'a> {
    stored: Option<&'a Value>,
    scrubbed: Option<&'a Value>,
}

impl Node<'_> {
    fn get(self, index: impl Index + Copy) -> Self {
        let [stored, scrubbed] = [self.stored, self.scrubbed].map(|value| value?.get(index));
        Self { stored, scrubbed }
    }

    fn is_redacted(self) -> bool {
        self.scrubbed.is_none_or(|value| *value == redaction_marker())
    }

    /// An entry that scrubbing removes is shown as redacted.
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
    /// `names` are those of the two sides. One that lacks the value is left out.
    pub fn to_json(&self, names: [&str; 2]) -> Value {
        let mut change = json!({"path": self.path});
        for (name, value) in names.into_iter().zip([&self.before, &self.after]) {
            if let Some(value) = value {
                change[name] = value.clone();
            }
        }
        change
    }

    /// `line` joins the texts of the two values.
    pub fn write(&self, out: &mut dyn Write, line: fn(&str, &str) -> String) -> io::Result<()> {
        let text = |value: &Option<Value>| value.as_ref().map_or("(none)".into(), Value::to_string);
        let values = line(&text(&self.before), &text(&self.after));
        writeln!(out, "      {}", printable(&format!("{}: {values}", self.path)))
    }
}

/// The row's object and target, for people.
pub fn title(row: &Row) -> String {
    format!("{} {} (target {})", row.gvk().kind, row.object(), row.target_name())
}

/// The whole item, for scripts.
pub fn item(row: &Row) -> Value {
    scrubbed(serde_json::from_str(row.json()).unwrap_or_default())
}

//! Redacts credentials, by the words of their names and by their form.
//!
//! An object is scrubbed before any path sees it, so that a value is judged where it stands. In
//! that view a redacted value is still a string, which filters compare and CEL joins as before.
//! It becomes the marker when it is written to a row.

mod commands;
mod entries;
mod harmless;
mod names;
mod references;
mod text;
mod tokens;
mod values;
mod words;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use self::names::Redact;
use crate::Fields;

/// Stands for a credential inside a string.
const REDACTED: &str = "[redacted]";
/// Stands for a whole value in a view. It ends in a code point that Unicode keeps for such uses.
const HIDDEN: &str = "[redacted]\u{fdd0}";

/// A CRD's schema names fields such as `password` without holding their values.
pub(crate) const CRD_SCHEMA: &str = "openAPIV3Schema";

/// Entries, and those beside them that they are judged by.
const JUDGED_BY: [(&str, &str); 5] = [
    ("value", "name"),
    ("value", "key"),
    ("secretKey", "remoteRef"),
    ("secretKey", "secretName"),
    ("secretKey", "accessKey"),
];

/// How the names of maps end that are about a Secret, so that `password` in them is not its value.
const REFERENCES: [&str; 2] = ["ecretRef", "ecretVersion"];

/// How the keys of annotations end that hold a copy of their object or of a token.
const COPIES: [&str; 9] = [
    "/last-applied-configuration",
    "/last-applied",
    "/last-handled-configuration",
    "kubectl.kubernetes.io/original-configuration",
    "kapp.k14s.io/original",
    "kapp.k14s.io/original-diff",
    "kapp.k14s.io/original-diff-full",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];

/// Whether an annotation holds a copy of its object or of a token.
#[inline]
fn is_copy(key: &str) -> bool {
    let ends_with = |ending: &&str| {
        let start = key.len().checked_sub(ending.len());
        start.is_some_and(|start| key.as_bytes()[start..].eq_ignore_ascii_case(ending.as_bytes()))
    };
    key.len() > 20 && COPIES.iter().any(ends_with)
}

/// What a row holds in place of a whole value.
pub fn redaction_marker() -> Value {
    json!({"reason": "sensitive-key", "redacted": true})
}

/// Scrubs a stored item, which may hold what an earlier release let through. Where a value stood
/// in its object is no longer known, so the names of the attributes count.
pub fn scrub_stored(item: &mut Value) {
    let scrubber = Scrubber::new(&[], item);
    if let Some(attributes) = item.get_mut("attributes") {
        scrubber.scrub(attributes);
    }
}

/// Adds what is needed to judge the `fields`.
pub(crate) fn add_reads(fields: &mut Fields) {
    JUDGED_BY.into_iter().for_each(|(key, sibling)| fields.read_beside(key, sibling));
}

/// The keys that a profile or a flag asks to redact, as a [`Scrubber`] takes them.
pub(crate) fn normalize_keys(keys: &[String]) -> Vec<String> {
    keys.iter().map(|key| key.trim().to_lowercase()).filter(|key| !key.is_empty()).collect()
}

/// Scrubs the values of one object.
#[derive(Clone, Copy, Default)]
pub(crate) struct Scrubber<'a> {
    keys: &'a [String],
    pub(crate) is_crd: bool,
    is_in_reference: bool,
}

/// What replaces the nodes at some addresses. `None` removes one.
type Edits = BTreeMap<*const Value, Option<String>>;

impl<'a> Scrubber<'a> {
    pub(crate) fn new(keys: &'a [String], object: &Value) -> Self {
        let is_crd = object["kind"] == "CustomResourceDefinition";
        Self { keys, is_crd, is_in_reference: false }
    }

    /// `value` without the credentials among its `fields`. It is copied only if there are any.
    pub(crate) fn view<'v>(self, value: &'v Value, fields: &Fields) -> Cow<'v, Value> {
        let mut edits = Edits::new();
        self.find(value, fields, Redact::Never, &mut edits);
        if edits.is_empty() { Cow::Borrowed(value) } else { Cow::Owned(edited(value, &edits)) }
    }

    /// Scrubs a value that no view gave, and makes it fit for a row.
    pub(crate) fn scrub(self, value: &mut Value) {
        if let Cow::Owned(view) = self.view(value, &Fields::everything()) {
            *value = view;
        }
        self.mark(value);
    }

    /// Makes a value from a view fit for a row: puts in the markers, also under scrub keys.
    pub(crate) fn mark(self, value: &mut Value) {
        match value {
            Value::String(text) if text == HIDDEN => *value = redaction_marker(),
            Value::String(text) if !text.is_ascii() => *text = text.replace(HIDDEN, REDACTED),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mark(item)),
            Value::Object(map) => {
                let is_pair = self.is_asked_pair(map);
                for (key, item) in map.iter_mut().filter(|(key, _)| !self.spares(key)) {
                    if (self.is_asked(key) || is_pair && key == "value") && has_content(item) {
                        *item = redaction_marker();
                    } else {
                        self.mark(item);
                    }
                }
            }
            _ => {}
        }
    }

    fn find(self, value: &Value, fields: &Fields, redact: Redact, edits: &mut Edits) {
        let replacement = match value {
            Value::String(text) if redact.covers(text) => Some(HIDDEN.to_owned()),
            Value::String(text) => text::redact(text),
            Value::Number(number) if redact >= Redact::Always => {
                redact.covers(&number.to_string()).then(|| HIDDEN.to_owned())
            }
            Value::Array(items) => return self.find_in_list(items, fields, redact, edits),
            Value::Object(map) => return self.find_in_map(map, fields, redact, edits),
            _ => None,
        };
        if replacement.is_some() {
            edits.insert(value, replacement);
        }
    }

    fn find_in_list(self, items: &[Value], fields: &Fields, redact: Redact, edits: &mut Edits) {
        let (mut program, mut flag) = (None, "");
        for item in items {
            let text = item.as_str().unwrap_or_default();
            if !text.starts_with('-') && Redact::under(flag).covers(text) {
                edits.insert(item, Some(REDACTED.to_owned()));
            } else if let Some(text) = program.and_then(|it| text::redact_argument(it, flag, text))
            {
                edits.insert(item, Some(text));
            } else {
                self.find(item, fields, redact.in_list(), edits);
            }
            program = program.or_else(|| commands::program(text));
            let is_flag = text.starts_with('-') && text.bytes().all(tokens::is_in_word);
            flag = if is_flag { text } else { "" };
        }
    }

    fn find_in_map(self, map: &Map<String, Value>, fields: &Fields, of: Redact, edits: &mut Edits) {
        for (key, item) in map {
            let read = fields.child(key);
            if (read.is_some() || fields.keeps_all_keys(true)) && is_copy(key) {
                edits.insert(item, None);
                continue;
            }
            let Some(fields) = read.filter(|_| !self.spares(key)) else { continue };
            let is_encoded = |start: &str| item.as_str().is_some_and(|it| it.starts_with(start));
            let redact = match key.as_str() {
                _ if self.is_asked(key) || key == "value" && self.is_asked_pair(map) => {
                    hide_all(item, edits);
                    continue;
                }
                "value" => {
                    let names = ["name", "key"].into_iter().filter_map(|it| map.get(it)?.as_str());
                    let is_repeated =
                        |name| item.as_str().is_some_and(|it| names::repeats(name, it));
                    let redact =
                        |name| if is_repeated(name) { Redact::Never } else { Redact::under(name) };
                    names.map(redact).max().unwrap_or_else(|| of.in_map(key))
                }
                // An ExternalSecret says under which key a value goes.
                "secretKey" if map.contains_key("remoteRef") => Redact::Never,
                "secretKey" if map.contains_key("secretName") && !map.contains_key("accessKey") => {
                    Redact::UnlessWords
                }
                // `passwordSecret: {secretName: db, password: password}` names a key of that
                // Secret, and so do the entries of `secretKeys`.
                _ if of == Redact::UnlessName
                    && item.as_str().is_some_and(names::names_credential) =>
                {
                    Redact::Never
                }
                _ if item.is_object() && (key.ends_with("Keys") || key == "keys") => {
                    Redact::UnlessName
                }
                // Helm can keep a release, with all its Secrets, in a ConfigMap.
                "release" if is_encoded("H4sI") => Redact::Always,
                "tls" => {
                    if let Some((key, fields)) = item.get("key").zip(fields.child("key")) {
                        self.find(key, fields, Redact::UnlessNameOfSecret, edits);
                    }
                    Redact::Never
                }
                _ => match Redact::under(key) {
                    Redact::Never => of.in_map(key),
                    redact => redact,
                },
            };
            let redact =
                if self.is_in_reference { redact.min(Redact::UnlessWords) } else { redact };
            let is_in_reference = self.is_in_reference
                || item.is_object() && REFERENCES.iter().any(|it| key.ends_with(it));
            Self { is_in_reference, ..self }.find(item, fields, redact, edits);
        }
    }

    fn spares(self, key: &str) -> bool {
        self.is_crd && key == CRD_SCHEMA
    }

    /// Whether a key is a scrub key, or ends with one of three or more bytes.
    #[inline]
    fn is_asked(self, key: &str) -> bool {
        !self.keys.is_empty() && {
            let key = key.trim().to_lowercase();
            self.keys.iter().any(|it| key == *it || it.len() >= 3 && key.ends_with(it))
        }
    }

    fn is_asked_pair(self, map: &Map<String, Value>) -> bool {
        !self.keys.is_empty()
            && map.get("name").and_then(Value::as_str).is_some_and(|name| self.is_asked(name))
    }
}

/// `value` without the annotations that hold a copy, and otherwise as it is.
pub(crate) fn without_copies(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_copies).collect(),
        Value::Object(map) => {
            let kept = map.iter().filter(|(key, _)| !is_copy(key));
            kept.map(|(key, item)| (key.clone(), without_copies(item))).collect()
        }
        scalar => scalar.clone(),
    }
}

/// Keeps the maps and lists, so that a path into them still fits.
fn hide_all(value: &Value, edits: &mut Edits) {
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| hide_all(item, edits)),
        Value::Object(map) => map.values().for_each(|item| hide_all(item, edits)),
        _ => drop(edits.insert(value, Some(HIDDEN.to_owned()))),
    }
}

fn has_content(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Array(items) => items.iter().any(has_content),
        Value::Object(map) => map.values().any(has_content),
        _ => true,
    }
}

fn edited(value: &Value, edits: &Edits) -> Value {
    let edit = |node: &Value| edits.get(&std::ptr::from_ref(node));
    match (value, edit(value)) {
        (_, Some(text)) => text.as_deref().into(),
        (Value::Array(items), _) => items.iter().map(|item| edited(item, edits)).collect(),
        (Value::Object(map), _) => {
            let kept = map.iter().filter(|(_, item)| edit(item) != Some(&None));
            kept.map(|(key, item)| (key.clone(), edited(item, edits))).collect()
        }
        (scalar, _) => scalar.clone(),
    }
}

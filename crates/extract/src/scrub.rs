//! Redacts map entries whose keys look sensitive.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

const BUILT_IN: [&str; 12] = [
    "password",
    "passwd",
    "secret",
    "token",
    "apikey",
    "api_key",
    "privatekey",
    "private_key",
    "credential",
    "auth",
    "clientsecret",
    "connectionstring",
];

/// A CRD's schema names fields such as `password` without holding their values.
pub(crate) const CRD_SCHEMA: &str = "openAPIV3Schema";

/// The scrub keys of one profile, in lower case.
#[derive(Clone, Debug)]
pub(crate) struct ScrubKeys(Vec<String>);

impl ScrubKeys {
    pub(crate) fn new(extra: &[String]) -> Self {
        let keys = BUILT_IN.into_iter().chain(extra.iter().map(|key| key.trim()));
        Self(keys.filter(|key| !key.is_empty()).map(str::to_lowercase).collect())
    }

    fn matches(&self, key: &str) -> bool {
        let key = key.trim();
        let key = if key.is_ascii() { Cow::Borrowed(key) } else { Cow::Owned(key.to_lowercase()) };
        let key = key.as_bytes();
        self.0.iter().any(|wanted| match key.len().checked_sub(wanted.len()) {
            Some(start) if start == 0 || wanted.len() >= 3 => {
                key[start..].eq_ignore_ascii_case(wanted.as_bytes())
            }
            _ => false,
        })
    }
}

/// Scrubs the values of one object.
#[derive(Clone, Copy)]
pub(crate) struct Scrubber<'a> {
    keys: Option<&'a ScrubKeys>,
    is_crd: bool,
}

impl<'a> Scrubber<'a> {
    pub(crate) fn new(keys: &'a ScrubKeys, object: &Value) -> Self {
        Self { keys: Some(keys), is_crd: object["kind"] == "CustomResourceDefinition" }
    }

    /// For a path that leads into a CRD's schema, so that its value has no `openAPIV3Schema` key.
    pub(crate) fn inside_schema(self) -> Self {
        Self { keys: self.keys.filter(|_| !self.is_crd), ..self }
    }

    /// Copies `value` only if something in it must be redacted, which is rare.
    pub(crate) fn scrubbed(self, value: &Value) -> Cow<'_, Value> {
        if self.finds_any(value) { Cow::Owned(self.redact(value)) } else { Cow::Borrowed(value) }
    }

    fn redact(self, value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(|item| self.redact(item)).collect(),
            Value::Object(map) => {
                let sensitive_pair = self.is_sensitive_pair(map);
                let entry = |key: &str, item: &Value| {
                    if self.spares(key) {
                        item.clone()
                    } else if (sensitive_pair && key == "value") || self.is_sensitive(key, item) {
                        json!({"reason": "sensitive-key", "redacted": true})
                    } else {
                        self.redact(item)
                    }
                };
                map.iter().map(|(key, item)| (key.clone(), entry(key, item))).collect()
            }
            scalar => scalar.clone(),
        }
    }

    fn finds_any(self, value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.finds_any(item)),
            Value::Object(map) => {
                let mut entries = map.iter().filter(|(key, _)| !self.spares(key));
                self.is_sensitive_pair(map)
                    || entries
                        .any(|(key, item)| self.is_sensitive(key, item) || self.finds_any(item))
            }
            _ => false,
        }
    }

    fn spares(self, key: &str) -> bool {
        self.is_crd && key == CRD_SCHEMA
    }

    fn is_sensitive_pair(self, map: &Map<String, Value>) -> bool {
        let name = map.get("value").and_then(|_| map.get("name")?.as_str());
        self.keys.zip(name).is_some_and(|(keys, name)| keys.matches(name))
    }

    fn is_sensitive(self, key: &str, value: &Value) -> bool {
        self.keys.is_some_and(|keys| keys.matches(key) || refers_to_secret(key, value))
    }
}

fn refers_to_secret(key: &str, value: &Value) -> bool {
    let Value::Object(map) = value else { return false };
    let is = |name: &str| key.trim().eq_ignore_ascii_case(name);
    // Such maps have a few keys. Searching a huge one for other spellings is work that no limit counts.
    let holds = |name: &str| {
        map.contains_key(name) || map.keys().take(64).any(|key| key.eq_ignore_ascii_case(name))
    };
    is("secretKeyRef")
        || is("secretRef")
        || (is("valueFrom") && holds("secretKeyRef"))
        || (is("tls") && holds("key"))
}

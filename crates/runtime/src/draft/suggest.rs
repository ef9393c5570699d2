//! Attributes that an object suggests.

use std::collections::BTreeSet;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_api::Gvk;
use kollect_extract::{AttributeSpec, Extractor, ExtractorSpec, Path, SecretAccess, Subject};
use serde_json::{Value, json};

const MOST_SUGGESTIONS: usize = 40;
const MOST_PRESELECTED: usize = 5;
const DEEPEST: usize = 10;
/// Fields that inventories are usually for, the likeliest first.
const LIKELY: [&str; 14] = [
    "image",
    "replicas",
    "readyReplicas",
    "phase",
    "host",
    "version",
    "Ready",
    "Available",
    "schedule",
    "nodeName",
    "type",
    "port",
    "notAfter",
    "storageClassName",
];
/// Fields that may hold credentials, or change without meaning anything.
const NEVER: [&str; 12] = [
    "annotations",
    "args",
    "binaryData",
    "command",
    "env",
    "httpHeaders",
    "lastHeartbeatTime",
    "lastProbeTime",
    "managedFields",
    "observedGeneration",
    "openAPIV3Schema",
    "resourceVersion",
];
/// Names that the identity columns of views and CSV have.
const TAKEN: [&str; 7] = ["cluster", "group", "kind", "name", "namespace", "uid", "version"];

/// An attribute that a profile could have.
#[derive(Clone)]
pub struct Suggestion {
    /// Its name.
    pub name: String,
    /// Its expression.
    pub path: String,
    /// Its type, or empty.
    pub type_: &'static str,
    /// The sample's value, unless it is a Secret's.
    pub example: Option<Value>,
    /// Whether it is taken unless the user chooses.
    pub preselected: bool,
}

impl Suggestion {
    /// One that the user wrote.
    pub fn own(name: &str, path: &str) -> anyhow::Result<Self> {
        Path::compile(path).map_err(|error| anyhow!("attribute {name}: {error}"))?;
        Ok(Self::new(name, path, if path.contains("[*]") { "list" } else { "" }))
    }

    fn new(name: &str, path: &str, type_: &'static str) -> Self {
        let (name, path) = (name.to_owned(), path.to_owned());
        Self { name, path, type_, example: None, preselected: false }
    }

    /// Suggests what every object has, and then what the sample has.
    pub fn all(gvk: &Gvk, sample: Option<&Value>) -> Vec<Suggestion> {
        let basic = [
            ("namespace", "string"),
            ("name", "string"),
            ("creationTimestamp", "timestamp"),
            ("labels", "map"),
        ];
        let mut suggestions = Vec::from_iter(basic.map(|(name, type_)| Suggestion {
            // A row has its name and namespace anyway, and labels make a table wide.
            preselected: type_ == "timestamp",
            ..Suggestion::new(name, &format!("$.metadata.{name}"), type_)
        }));
        let Some(sample) = sample else { return suggestions };

        let mut leaves = Leaves::default();
        let visible = scrubbed(gvk, sample);
        for (key, value) in visible.as_object().into_iter().flatten() {
            match key.as_str() {
                "apiVersion" | "kind" => {}
                "metadata" => leaves.walk(&value["labels"], "$.metadata.labels", &["labels"]),
                _ => leaves.enter(key, value, "$", &[]),
            }
        }
        let Leaves { mut found, redacted } = leaves;
        found.retain(|leaf| !redacted.contains(&leaf.path));
        found.sort_by_key(|leaf| (leaf.rank(), leaf.keys.len()));
        let mut paths = BTreeSet::new();
        found.retain(|leaf| paths.insert(leaf.path.clone()));

        for (index, leaf) in found.iter().enumerate().take(MOST_SUGGESTIONS) {
            let Some(name) = free_name(&leaf.keys, &suggestions) else { continue };

            suggestions.push(Suggestion {
                example: (!gvk.is_secret()).then(|| leaf.value.clone()),
                preselected: index < MOST_PRESELECTED && leaf.rank() <= LIKELY.len(),
                ..Suggestion::new(&name, &leaf.path, leaf.type_())
            });
        }
        let secret_data = sample["data"].as_object().filter(|_| gvk.is_secret());
        for (key, _) in secret_data.into_iter().flatten() {
            let named = free_name(&["data", key], &suggestions).zip(step("$.data", key));
            suggestions.extend(named.map(|(name, path)| Suggestion::new(&name, &path, "string")));
        }
        suggestions.truncate(basic.len() + MOST_SUGGESTIONS);
        suggestions
    }
}

/// The object as a row could hold it.
fn scrubbed(gvk: &Gvk, object: &Value) -> Value {
    let (name, path) = ("all".into(), "cel:object".into());
    let whole = AttributeSpec { name, path, optional: false, as_list: false };
    let spec = ExtractorSpec { attributes: vec![whole], ..ExtractorSpec::default() };
    let access = if gvk.is_secret() { SecretAccess::Guarded } else { SecretAccess::NotSecret };
    let mut json = Vec::new();
    if let Ok(extractor) = Extractor::compile(&spec) {
        let _ = extractor.extract(&Subject::new(object, None, access), &mut json);
    }
    serde_json::from_slice::<Value>(&json).unwrap_or_default()["all"].clone()
}

/// The fewest last keys that give a name which is not in use.
fn free_name(keys: &[&str], others: &[Suggestion]) -> Option<String> {
    let words = Vec::from_iter(keys.iter().map(|key| {
        key.rsplit('/').next().unwrap_or(key).replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    }));
    let is_free = |name: &String| {
        let mut used = TAKEN.into_iter().chain(others.iter().map(|other| other.name.as_str()));
        !name.is_empty() && !used.any(|used| used.eq_ignore_ascii_case(name))
    };
    (0..words.len()).rev().map(|first| words[first..].join("_")).find(is_free)
}

/// Appends a key to a path. `None` for one that JSONPath has no way to write.
fn step(path: &str, key: &str) -> Option<String> {
    let is_made_of = |more: &str| {
        !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    if is_made_of("_") {
        return Some(format!("{path}.{key}"));
    }
    is_made_of("_-./").then(|| format!("{path}['{key}']"))
}

struct Leaf<'a> {
    path: String,
    keys: Vec<&'a str>,
    value: &'a Value,
}

impl Leaf<'_> {
    /// Lower is likelier: the fields of `LIKELY`, then what stands at the top, then the rest.
    fn rank(&self) -> usize {
        // These two words say little of the object when they stand deep inside it.
        let is_detail = match self.keys.last() {
            Some(&"type") => self.keys.len() > 2,
            Some(&"port") => self.keys.len() > 3,
            _ => false,
        };
        let likely = LIKELY.iter().position(|key| self.keys.last() == Some(key) && !is_detail);
        // A status that repeats the spec's `replicas` or `image` is second best.
        let repeats = self.keys.first() == Some(&"status") && likely.is_some_and(|rank| rank < 2);
        let is_top = self.keys.len() <= 2 && self.keys.first() != Some(&"labels");
        likely.filter(|_| !repeats).unwrap_or(LIKELY.len() + usize::from(!is_top || repeats))
    }

    fn type_(&self) -> &'static str {
        match self.value {
            _ if self.path.contains("[*]") => "list",
            Value::Array(_) => "list",
            Value::Bool(_) => "bool",
            Value::Number(number) if number.is_f64() => "float",
            Value::Number(_) => "int",
            Value::String(text) if text.parse::<Timestamp>().is_ok() => "timestamp",
            _ => "string",
        }
    }
}

#[derive(Default)]
struct Leaves<'a> {
    found: Vec<Leaf<'a>>,
    /// Paths that lead to a sensitive value in some element of a list.
    redacted: BTreeSet<String>,
}

impl<'a> Leaves<'a> {
    fn enter(&mut self, key: &'a str, value: &'a Value, path: &str, keys: &[&'a str]) {
        let is_wanted = !NEVER.contains(&key) && keys.len() < DEEPEST;
        if is_wanted && let Some(path) = step(path, key) {
            self.walk(value, &path, &[keys, &[key]].concat());
        }
    }

    fn walk(&mut self, value: &'a Value, path: &str, keys: &[&'a str]) {
        match value {
            Value::Null => {}
            Value::Object(map) if map.get("redacted") == Some(&json!(true)) => {
                self.redacted.insert(path.to_owned());
            }
            Value::Object(map) => {
                map.iter().for_each(|(key, value)| self.enter(key, value, path, keys))
            }
            Value::Array(conditions) if keys.last() == Some(&"conditions") => {
                for condition in conditions {
                    let type_ = condition["type"].as_str().filter(|it| step("", it).is_some());
                    let Some(type_) = type_ else { continue };
                    let path = format!("{path}[?(@.type==\"{type_}\")].status");
                    self.walk(&condition["status"], &path, &[keys, &[type_]].concat());
                }
            }
            Value::Array(list) if list.iter().any(Value::is_object) => {
                list.iter().for_each(|element| self.walk(element, &format!("{path}[*]"), keys));
            }
            _ => self.found.push(Leaf { path: path.to_owned(), keys: keys.to_vec(), value }),
        }
    }
}

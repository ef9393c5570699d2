//! Builds the copy of an object that resource export embeds.

use serde_json::{Map, Value};

use crate::error::Findings;
use crate::expr::Reads;
use crate::prune::PruneRules;
use crate::views::Views;
use crate::{EvalError, Include, ResourceExport};

const TYPE_KEYS: [&str; 2] = ["apiVersion", "kind"];
const GENERATION_STAMP: &str = "kollect.dev/collectedGeneration";

#[derive(Clone, Debug)]
pub(crate) struct Export {
    /// The top-level keys kept besides the type's, or `None` for all.
    sections: Option<&'static [&'static str]>,
    rules: PruneRules,
}

impl Export {
    pub(crate) fn compile(spec: &ResourceExport, findings: &mut Findings) -> Self {
        let sections: Option<&[&str]> = match spec.include {
            Include::All => None,
            Include::SpecAndStatus => Some(&["spec", "status"]),
            Include::MetadataOnly => Some(&["metadata"]),
            Include::SpecOnly => Some(&["spec"]),
            Include::StatusOnly => Some(&["status"]),
        };
        Self { sections, rules: PruneRules::compile(spec, findings) }
    }

    pub(crate) fn add_reads(&self, reads: &mut Reads) {
        let fields = &mut reads.fields;
        match self.sections {
            Some(sections) => sections.iter().chain(&TYPE_KEYS).for_each(|key| fields.add(&[key])),
            None => fields.add(&[]),
        }
        self.rules.add_reads(reads);
    }

    /// Whether the object has none of the sections that `include` asks for.
    pub(crate) fn keeps_nothing_of(&self, object: &Value) -> bool {
        self.sections.is_some_and(|sections| sections.iter().all(|key| object.get(key).is_none()))
    }

    pub(crate) fn copy(&self, views: &Views<'_>) -> Result<Value, EvalError> {
        let view = views.scrubbed();
        let object = view.object;
        let included =
            object.as_object().into_iter().flatten().filter(|(key, _)| self.includes(key));
        let mut copy = self.rules.copy(view, included)?;
        views.scrubber.mark(&mut copy);
        // The stamp comes last, so that no rule can remove or redact it.
        if self.includes("metadata") && object["metadata"].is_object() {
            let generation = views.subject.object()["metadata"]["generation"].as_i64().unwrap_or(0);
            let stamp =
                ["metadata", "annotations", GENERATION_STAMP].into_iter().fold(&mut copy, entry);
            *stamp = generation.to_string().into();
        }
        Ok(copy)
    }

    fn includes(&self, key: &str) -> bool {
        self.sections.is_none_or(|sections| sections.contains(&key) || TYPE_KEYS.contains(&key))
    }
}

/// The entry `key` of `parent`, which is made a map if it is not one.
fn entry<'a>(parent: &'a mut Value, key: &str) -> &'a mut Value {
    if !parent.is_object() {
        *parent = Value::Object(Map::new());
    }
    &mut parent[key]
}

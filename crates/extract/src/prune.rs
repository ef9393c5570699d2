//! Copies an object less what its prune rules name.
//!
//! Every rule looks at the same unpruned object, so their order does not matter.

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::{Map, Value};

use crate::error::Findings;
use crate::expr::{Bindings, Entry, Program, Reads, Variables};
use crate::jsonpath::JsonPath;
use crate::limits::{self, Budget};
use crate::{CompileError, EvalError, ResourceExport};

const IDENTITY: [&[&str]; 3] =
    [&["metadata", "name"], &["metadata", "namespace"], &["metadata", "uid"]];

const DEFAULTS: [&[&str]; 4] = [
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
    &["metadata", "generation"],
    &["metadata", "annotations", "argocd.argoproj.io/tracking-id"],
];

#[derive(Clone, Debug, Default)]
pub(crate) struct PruneRules {
    pointers: Vec<Vec<String>>,
    paths: Vec<JsonPath>,
    predicates: Vec<Program>,
}

impl PruneRules {
    pub(crate) fn compile(spec: &ResourceExport, findings: &mut Findings) -> Self {
        let mut rules = Self::default();
        let identity = IDENTITY.iter().filter(|_| spec.dedupe_identity);
        for keys in identity.chain(DEFAULTS.iter().filter(|_| spec.prune_defaults)) {
            rules.pointers.push(keys.iter().map(|&key| key.to_owned()).collect());
        }
        let field = |list: &str, index: usize| format!("spec.export.prune.{list}[{index}]");
        for (index, source) in spec.json_pointers.iter().enumerate() {
            match compile_pointer(source.trim()) {
                Ok(keys) if keys == [""] => {}
                Ok(keys) => rules.pointers.push(keys),
                Err(error) => findings.error(field("jsonPointers", index), error),
            }
        }
        for (index, source) in spec.json_paths.iter().enumerate() {
            match compile_path(source.trim()) {
                Ok(path) => rules.paths.push(path),
                Err(error) => findings.error(field("jsonPaths", index), error),
            }
        }
        for (index, source) in spec.cel.iter().enumerate() {
            let source = source.trim();
            let start = if source.starts_with("cel:") { "cel:".len() } else { 0 };
            match Program::compile(source, start, Variables::MapEntry) {
                Ok(program) if program.reads.entry => rules.predicates.push(program),
                Ok(_) => findings.warn(
                    field("cel", index),
                    "this names none of `path`, `key` and `value`, so it prunes nothing; \
                     test the entry, as in `key == 'caBundle'`",
                ),
                Err(error) => findings.error(field("cel", index), error),
            }
        }
        rules
    }

    /// Adds what the rules read besides the parts that are copied.
    pub(crate) fn add_reads(&self, reads: &mut Reads) {
        self.paths.iter().for_each(|path| path.add_location_reads(&mut reads.fields));
        self.predicates.iter().for_each(|program| reads.merge(&program.reads));
    }

    /// Copies the given top-level entries of the object.
    pub(crate) fn copy<'a>(
        &'a self,
        bindings: Bindings<'a>,
        sections: impl Iterator<Item = (&'a String, &'a Value)>,
    ) -> Result<Value, EvalError> {
        let object = bindings.object;
        let mut budget = Budget::new(limits::PRUNE_STEPS);
        let mut dropped = HashSet::new();
        dropped.extend(self.pointers.iter().filter_map(|keys| resolve(keys, object)).map(address));
        for path in &self.paths {
            dropped.extend(path.locate(object, &mut budget)?.into_iter().map(address));
        }
        let predicates = &self.predicates;
        Copier { dropped, predicates, bindings, pointer: String::new(), budget }.map(sections)
    }
}

/// Identifies a node within the borrowed object, which saves tracking each match's path.
fn address(node: &Value) -> *const Value {
    node
}

struct Copier<'a> {
    dropped: HashSet<*const Value>,
    predicates: &'a [Program],
    bindings: Bindings<'a>,
    /// The JSON pointer of the node being copied.
    pointer: String,
    budget: Budget,
}

impl<'a> Copier<'a> {
    fn value(&mut self, value: &'a Value) -> Result<Value, EvalError> {
        match value {
            Value::Object(map) => self.map(map.iter()),
            Value::Array(items) => self.list(items),
            scalar => Ok(scalar.clone()),
        }
    }

    fn list(&mut self, items: &'a [Value]) -> Result<Value, EvalError> {
        let parent = self.pointer.len();
        let mut copy = Vec::with_capacity(items.len());
        for (index, item) in items.iter().enumerate() {
            let _ = write!(self.pointer, "/{index}");
            // A null keeps the neighbours at their indexes.
            let is_dropped = self.dropped.contains(&address(item));
            copy.push(if is_dropped { Value::Null } else { self.value(item)? });
            self.pointer.truncate(parent);
        }
        Ok(Value::Array(copy))
    }

    fn map(
        &mut self,
        entries: impl Iterator<Item = (&'a String, &'a Value)>,
    ) -> Result<Value, EvalError> {
        let parent = self.pointer.len();
        let mut copy = Map::new();
        for (key, value) in entries {
            if !self.predicates.is_empty() {
                let _ = write!(self.pointer, "/{}", key.replace('~', "~0").replace('/', "~1"));
            }
            if !self.dropped.contains(&address(value)) && !self.predicate_drops(key, value)? {
                copy.insert(key.clone(), self.value(value)?);
            }
            self.pointer.truncate(parent);
        }
        Ok(Value::Object(copy))
    }

    fn predicate_drops(&mut self, key: &str, value: &Value) -> Result<bool, EvalError> {
        let entry = Some(Entry { path: &self.pointer, key, value });
        for predicate in self.predicates {
            // Entries are of every type, so `size(value) > 99` is bound to fail on some.
            match predicate.test(Bindings { entry, ..self.bindings }, &mut self.budget) {
                Ok(true) => return Ok(true),
                Err(error) if error.is_cost_limit() => return Err(error),
                Ok(false) | Err(_) => {}
            }
        }
        Ok(false)
    }
}

fn compile_pointer(source: &str) -> Result<Vec<String>, CompileError> {
    limits::check_source(source)?;
    let Some(keys) = source.strip_prefix('/') else {
        let message = "a JSON pointer must start with `/`, as in `/spec/replicas`";
        return Err(CompileError::at(source, 0, message));
    };
    let mut tildes = source.match_indices('~').map(|(offset, _)| offset);
    if let Some(offset) = tildes.find(|offset| !source[offset + 1..].starts_with(['0', '1'])) {
        let message = "unknown escape; write `~` as `~0` and `/` as `~1`";
        return Err(CompileError::at(source, offset, message));
    }
    Ok(keys.split('/').map(|key| key.replace("~1", "/").replace("~0", "~")).collect())
}

fn compile_path(source: &str) -> Result<JsonPath, CompileError> {
    limits::check_source(source)?;
    let path = JsonPath::compile(source)?;
    if !path.is_single_path() {
        let message = "this prints text and selects nothing; write one path per entry";
        return Err(CompileError::new(message));
    }
    path.warning().map_or(Ok(path), |never_matches| Err(CompileError::new(never_matches)))
}

fn resolve<'a>(keys: &[String], object: &'a Value) -> Option<&'a Value> {
    keys.iter().try_fold(object, |node, key| match node {
        Value::Array(items) => items.get(key.parse::<usize>().ok()?),
        _ => node.get(key),
    })
}

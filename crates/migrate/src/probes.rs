//! Finds the expressions of a profile that the Go operator read otherwise.
//!
//! Most differences show only on some objects. So a probe may ask for further values, which a twin
//! of the profile extracts, and judges each row by them.

use kollect_api::{Attribute, Export, ExportMode, KollectProfile, keys};
use kollect_extract::Path;

pub const CRD_SCHEMA: &str = "openAPIV3Schema";

/// Why an attribute's value may differ, with the names of the twin's attributes that tell.
pub enum Cause {
    /// The Go operator stored this text in place of a value.
    LiteralPath(String),
    Template,
    /// A quoted key has dots. The twin reads the path split at them.
    QuotedKey(String),
    /// A filter compares a key. The twin reads all elements, and those that have the key.
    Filter(String, String),
    /// The path passes through nested lists. The twin reads the inner ones.
    EmptyList(String),
    BuiltByCel,
    /// The type is `list`. The twin reads the bare value.
    Wrapped(String),
    /// The profile lacks the Secret opt-in. The twin has it.
    SecretGuard(String),
    /// Some prune rules take effect only now. The twin lacks them.
    Pruned(String),
    Stamped,
    NamedValue,
    CrdSchema,
    /// The path leads into the schema, so the value lacks the key that marks one.
    InsideCrdSchema,
    LargeInteger,
}

pub struct Probe {
    pub attribute: String,
    pub cause: Cause,
}

pub struct Probes {
    pub all: Vec<Probe>,
    /// Absent if no probe needs it.
    pub twin: Option<KollectProfile>,
}

impl Probes {
    pub fn of(profile: &KollectProfile) -> Self {
        let is_guarded = profile.spec.target_gvk.is_secret() && !profile.allows_secret_extraction();
        let mut twin = Twin(profile.clone());
        (twin.0.spec.attributes, twin.0.spec.metrics) = Default::default();
        twin.0.metadata.annotations.insert(keys::ALLOW_SECRET_EXTRACTION.into(), "true".into());

        let mut all = Vec::new();
        let mut add = |attribute: &str, causes: Vec<Cause>| {
            let of_any_value = [Cause::NamedValue, Cause::CrdSchema, Cause::LargeInteger];
            let probe = |cause| Probe { attribute: attribute.to_owned(), cause };
            all.extend(causes.into_iter().chain(of_any_value).map(probe));
        };
        for attribute in &profile.spec.attributes {
            add(&attribute.name, twin.causes(attribute, is_guarded));
        }
        let mut needs_copy = false;
        if let Some(export) = &mut twin.0.spec.export {
            if export.mode == ExportMode::Resource {
                let key = profile.extractor_spec(&[]).resource.map(|it| it.key).unwrap_or_default();
                export.as_ = COPY.to_owned();
                needs_copy = drop_newly_effective_pruning(export) || is_guarded;
                let cause = match is_guarded {
                    true => Cause::SecretGuard(COPY.to_owned()),
                    false => Cause::Pruned(COPY.to_owned()),
                };
                let causes = needs_copy.then_some(cause).into_iter().chain([Cause::Stamped]);
                add(&key, causes.collect());
            }
            if !needs_copy {
                export.mode = ExportMode::Attributes;
            }
        }
        let is_needed = needs_copy || !twin.0.spec.attributes.is_empty();
        Self { all, twin: is_needed.then_some(twin.0) }
    }
}

/// The twin's other attributes have numbers for names.
const COPY: &str = "copy";

struct Twin(KollectProfile);

impl Twin {
    fn causes(&mut self, attribute: &Attribute, is_guarded: bool) -> Vec<Cause> {
        let (path, type_) = (attribute.path.trim(), attribute.type_.as_str());
        let mut causes = Vec::new();
        if let Some(expression) = path.strip_prefix("cel:") {
            causes.extend(builds_a_collection(expression.trim()).then_some(Cause::BuiltByCel));
        } else if let Some(steps) = as_steps(path) {
            causes = self.causes_in_steps(&steps, type_);
        } else if path.contains('{') {
            return vec![Cause::Template];
        } else if !path.starts_with("helm:release.") {
            return vec![Cause::LiteralPath(path.to_owned())];
        }
        causes.extend(path.contains(CRD_SCHEMA).then_some(Cause::InsideCrdSchema));
        if type_ == "list" {
            causes.extend(self.read(path, "").map(Cause::Wrapped));
        }
        if is_guarded {
            causes.extend(self.read(path, type_).map(Cause::SecretGuard));
        }
        causes
    }

    fn causes_in_steps(&mut self, steps: &str, type_: &str) -> Vec<Cause> {
        let mut causes = Vec::new();
        if let Some(split) = split_quoted_keys(steps) {
            causes.extend(self.read(&split, type_).map(Cause::QuotedKey));
        }
        for (at, _) in steps.match_indices("[?(") {
            let (list, filter) = steps.split_at(at);
            let filter = filter.split(")]").next().unwrap_or_default();
            let Some((has_key, _)) = filter.split_once(['!', '<', '>', '=']) else { continue };
            let all = self.read(&format!("{list}[*]"), "");
            let having = self.read(&format!("{list}{})]", has_key.trim_end()), "");
            causes.extend(all.zip(having).map(|(all, having)| Cause::Filter(all, having)));
        }
        for (at, _) in steps.match_indices("[*]").skip(1) {
            causes.extend(self.read(&steps[..at], "").map(Cause::EmptyList));
        }
        causes
    }

    /// Adds an attribute, and gives its name.
    fn read(&mut self, path: &str, type_: &str) -> Option<String> {
        Path::compile(path).ok()?;
        let attributes = &mut self.0.spec.attributes;
        let name = attributes.len().to_string();
        let (path, type_) = (path.to_owned(), type_.to_owned());
        attributes.push(Attribute {
            name: name.clone(),
            path,
            type_,
            fields: Vec::new(),
            optional: true,
        });
        Some(name)
    }
}

/// The two spellings that the Go operator took for one path, both as `$.a.b`.
fn as_steps(path: &str) -> Option<String> {
    if path.starts_with("$.") {
        return Some(path.to_owned());
    }
    let inner = path.strip_prefix('{')?.strip_suffix('}').filter(|it| !it.contains('{'))?;
    Some(format!("${}", inner.trim().trim_start_matches('$')))
}

/// `['a.b']` as `.a.b`, if there is such a key.
fn split_quoted_keys(steps: &str) -> Option<String> {
    let mut pieces = steps.split("['");
    let mut split = pieces.next()?.to_owned();
    for piece in pieces {
        split += &match piece.split_once("']") {
            Some((key, rest)) if key.replace("\\.", "").contains('.') && !key.contains('\'') => {
                format!(".{key}{rest}")
            }
            _ => format!("['{piece}"),
        };
    }
    (split != steps).then_some(split)
}

fn builds_a_collection(expression: &str) -> bool {
    let loops = expression.contains(".map(") || expression.contains(".filter(");
    expression.starts_with(['[', '{']) || loops && expression.ends_with([')', ']'])
}

/// Drops the prune rules that the Go operator ignored, and says whether there were any.
fn drop_newly_effective_pruning(export: &mut Export) -> bool {
    let Some(prune) = &mut export.prune else { return false };
    let before = prune.json_paths.len() + prune.cel.len();
    prune.cel.clear();
    prune.json_paths.retain(|path| !path.contains(['*', '?', '{', '\\']) && !path.contains(".."));
    prune.json_paths.len() < before
}

//! A compiled profile: from an object to its attributes.

use std::cell::LazyCell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::error::Findings;
use crate::export::Export;
use crate::expr::Bindings;
use crate::jsonpath::Matches;
use crate::limits::{self, Budget};
use crate::path::Language;
use crate::scrub::{self, ScrubKeys, Scrubber};
use crate::{
    AttributeSpec, EvalError, ExtractError, ExtractorSpec, Fields, Finding, Path, Subject, helm,
    subject, write_canonical, write_canonical_str,
};

/// A profile's attributes and resource export, compiled once for any number of objects.
#[derive(Clone, Debug)]
pub struct Extractor {
    /// By name, which is the order of the output.
    outputs: BTreeMap<String, Output>,
    scrub_keys: ScrubKeys,
    fields: Fields,
    release_fields: Fields,
    reads_namespace: bool,
    reads_secret_data: bool,
    warnings: Vec<Finding>,
}

/// What one extraction noticed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extracted {
    /// `include` kept only `apiVersion` and `kind` of this object.
    pub embedded_nothing: bool,
}

#[derive(Clone, Debug)]
enum Output {
    Attribute(Attribute),
    Resource(Export),
}

#[derive(Clone, Debug)]
struct Attribute {
    language: Language,
    optional: bool,
    as_list: bool,
    names_crd_schema: bool,
}

impl Extractor {
    /// Compiles a profile, or gives every error in it.
    pub fn compile(spec: &ExtractorSpec) -> Result<Extractor, Vec<Finding>> {
        let mut findings = Findings::default();
        let mut outputs = BTreeMap::new();
        for (index, attribute) in spec.attributes.iter().enumerate() {
            let (name, field) = (&attribute.name, format!("spec.attributes[{index}].name"));
            if name.trim().is_empty() {
                findings.error(field, "the name is empty; give the attribute one");
            } else if spec.attributes[..index].iter().any(|earlier| earlier.name == *name) {
                findings
                    .error(field, format_args!("duplicate name \"{name}\"; rename one attribute"));
            }
            if let Some(attribute) = Attribute::compile(attribute, index, &mut findings) {
                outputs.insert(name.clone(), Output::Attribute(attribute));
            }
        }
        if let Some(resource) = &spec.resource {
            let (key, field) = (&resource.key, "spec.export.as".to_owned());
            if key.trim().is_empty() {
                findings.error(field, "the key is empty; name one, such as `resource`");
            } else if spec.attributes.iter().any(|attribute| attribute.name == *key) {
                findings.error(
                    field,
                    format_args!("\"{key}\" is also an attribute's name; rename one"),
                );
            }
            outputs.insert(key.clone(), Output::Resource(Export::compile(resource, &mut findings)));
        }
        if !findings.errors.is_empty() {
            return Err(findings.errors);
        }
        Ok(Self::new(outputs, ScrubKeys::new(&spec.scrub_keys), findings.warnings))
    }

    fn new(
        outputs: BTreeMap<String, Output>,
        scrub_keys: ScrubKeys,
        warnings: Vec<Finding>,
    ) -> Self {
        let (mut fields, mut release_fields) = (Fields::default(), Fields::default());
        let (mut reads_namespace, mut reads_helm_config) = (false, false);
        for output in outputs.values() {
            match output {
                Output::Resource(export) => {
                    export.add_reads(&mut fields);
                    reads_namespace |= export.reads_namespace();
                }
                Output::Attribute(attribute) => match &attribute.language {
                    Language::JsonPath(path) => path.add_reads(&mut fields),
                    Language::Cel(program) => {
                        fields.merge(program.fields());
                        reads_namespace |= program.reads_namespace();
                    }
                    Language::Helm(field) => {
                        field.add_to(&mut release_fields);
                        reads_helm_config |= field.is_config();
                    }
                },
            }
        }
        // Judged before `data.release` is added, which the guard lets Helm fields read.
        let reads_secret_data = reads_helm_config || subject::reaches_guarded(&fields);
        if release_fields != Fields::default() {
            fields.add(&["data", "release"]);
        }
        // Scrubbing depends on the kind.
        fields.add(&["kind"]);
        Self {
            outputs,
            scrub_keys,
            fields,
            release_fields,
            reads_namespace,
            reads_secret_data,
            warnings,
        }
    }

    /// What compiles but is unlikely to do what was meant.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// The fields of an object that extraction reads.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Whether some expression reads `namespaceObject`.
    pub fn reads_namespace(&self) -> bool {
        self.reads_namespace
    }

    /// Whether the output for a Secret may depend on the opt-in.
    pub fn reads_secret_data(&self) -> bool {
        self.reads_secret_data
    }

    /// Appends the scrubbed attributes as one canonical JSON object, or on failure nothing.
    pub fn extract(
        &self,
        subject: &Subject<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Extracted, ExtractError> {
        let scrubber = Scrubber::new(&self.scrub_keys, subject.object());
        let release = LazyCell::new(|| helm::decode_release(subject, &self.release_fields));
        let mut extracted = Extracted::default();
        let row_start = out.len();
        out.push(b'{');
        for (name, output) in &self.outputs {
            let entry_start = out.len();
            if entry_start > row_start + 1 {
                out.push(b',');
            }
            write_canonical_str(out, name);
            out.push(b':');
            let value_start = out.len();
            let mut writer = Writer { out, row_start, scrubber };
            let (written, optional) = match output {
                Output::Attribute(attribute) => {
                    let release = || release.as_ref().map_err(EvalError::clone);
                    (attribute.write(subject, release, &mut writer), attribute.optional)
                }
                Output::Resource(export) => {
                    extracted.embedded_nothing = export.keeps_nothing_of(subject.object());
                    (export.copy(subject, scrubber).and_then(|copy| writer.verbatim(&copy)), false)
                }
            };
            let written = written.and_then(|()| limits::check_depth(&out[value_start..]));
            // An evaluation that was cut off does not show that there is no value.
            let has_no_value = match &written {
                Ok(()) => out[value_start..] == *b"null",
                Err(cause) => !cause.is_cost_limit(),
            };
            if optional && has_no_value {
                out.truncate(entry_start);
            } else if let Err(cause) = written {
                out.truncate(row_start);
                return Err(ExtractError { attribute: name.clone(), cause });
            }
        }
        out.push(b'}');
        Ok(extracted)
    }
}

impl Attribute {
    fn compile(spec: &AttributeSpec, index: usize, findings: &mut Findings) -> Option<Self> {
        let field = || format!("spec.attributes[{index}].path");
        let path =
            Path::compile(&spec.path).map_err(|error| findings.error(field(), error)).ok()?;
        if let Some(warning) = path.warning {
            findings.warn(field(), warning);
        }
        Some(Self {
            language: path.language,
            optional: spec.optional,
            as_list: spec.as_list,
            names_crd_schema: spec.path.contains(scrub::CRD_SCHEMA),
        })
    }

    fn write<'r>(
        &self,
        subject: &Subject<'_>,
        release: impl FnOnce() -> Result<&'r Value, EvalError>,
        writer: &mut Writer<'_>,
    ) -> Result<(), EvalError> {
        if self.names_crd_schema {
            writer.scrubber = writer.scrubber.inside_schema();
        }
        let budget = &mut Budget::new(limits::STEPS);
        let nodes: &[&Value] = match &self.language {
            Language::JsonPath(path) => {
                match path.evaluate(subject.object(), writer.scrubber, budget)? {
                    Matches::Nodes(nodes) => return writer.nodes(&nodes, self.as_list),
                    Matches::Text(text) => return writer.nodes(&[&text.into()], self.as_list),
                }
            }
            Language::Cel(program) => &[&program.evaluate(Bindings::of(subject), budget)?],
            Language::Helm(field) if field.is_config() && subject.is_guarded() => &[],
            Language::Helm(field) => &[field.read(release()?)?],
        };
        writer.nodes(nodes, self.as_list)
    }
}

/// Writes values into a row, within the output limit.
struct Writer<'a> {
    out: &'a mut Vec<u8>,
    row_start: usize,
    scrubber: Scrubber<'a>,
}

impl Writer<'_> {
    /// No node gives null, one gives itself, and several give a list.
    fn nodes(&mut self, nodes: &[&Value], as_list: bool) -> Result<(), EvalError> {
        match nodes {
            [] | [Value::Null] => self.verbatim(&Value::Null),
            [node] if node.is_array() || !as_list => self.verbatim(&self.scrubber.scrubbed(node)),
            _ => {
                for (index, node) in nodes.iter().enumerate() {
                    self.out.push(if index == 0 { b'[' } else { b',' });
                    self.verbatim(&self.scrubber.scrubbed(node))?;
                }
                self.out.push(b']');
                Ok(())
            }
        }
    }

    fn verbatim(&mut self, value: &Value) -> Result<(), EvalError> {
        write_canonical(self.out, value);
        limits::check_output(self.out.len() - self.row_start)
    }
}

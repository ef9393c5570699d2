//! A compiled profile: from an object to its attributes.

use std::collections::BTreeMap;

use crate::attribute::{Attribute, Writer};
use crate::error::Findings;
use crate::export::Export;
use crate::expr::Reads;
use crate::path::Language;
use crate::views::Views;
use crate::{
    ExtractError, ExtractorSpec, Fields, Finding, Subject, limits, scrub, subject, team,
    write_canonical_str,
};

/// A profile's attributes and resource export, compiled once for any number of objects.
#[derive(Clone, Debug)]
pub struct Extractor {
    /// The attributes, sorted by name as the output is.
    outputs: BTreeMap<String, Output>,
    scrub_keys: Vec<String>,
    team_keys: Vec<String>,
    allows_secrets: bool,
    /// What expressions read, and so what is scrubbed.
    reads: Reads,
    /// What is decoded of a Helm release.
    release_fields: Fields,
    /// The fields to decode: those that are read, and those that scrubbing looks at.
    fields: Fields,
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
                findings.error(field, format!("duplicate name \"{name}\"; rename one attribute"));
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
                findings.error(field, format!("\"{key}\" is also an attribute's name; rename one"));
            }
            outputs.insert(key.clone(), Output::Resource(Export::compile(resource, &mut findings)));
        }
        if !findings.errors.is_empty() {
            return Err(findings.errors);
        }

        let (mut reads, mut release_fields) = (Reads::default(), Fields::default());
        let mut reads_release_secrets = false;
        for output in outputs.values() {
            match output {
                Output::Resource(export) => export.add_reads(&mut reads),
                Output::Attribute(Attribute { language: Language::Helm(field), .. }) => {
                    field.add_to(&mut release_fields);
                    reads_release_secrets |= field.reads_secret_data();
                }
                Output::Attribute(attribute) => attribute.language.add_reads(&mut reads),
            }
        }
        if reads.team {
            team::add_reads(&spec.team_keys, &mut reads.fields);
            team::add_reads(&spec.team_keys, &mut reads.namespace_fields);
        }
        let mut fields = reads.fields.clone();
        if release_fields != Fields::default() {
            fields.add(&["data", "release"]);
        }
        // Scrubbing depends on the kind.
        fields.add(&["kind"]);
        scrub::add_reads(&mut fields);
        scrub::add_reads(&mut release_fields);
        Ok(Self {
            outputs,
            scrub_keys: scrub::normalize_keys(&spec.scrub_keys),
            team_keys: spec.team_keys.clone(),
            allows_secrets: spec.allows_secrets,
            // `reads` lacks `data.release`, which Helm fields may read without the opt-in.
            reads_secret_data: reads_release_secrets || subject::reaches_guarded(&reads.fields),
            reads,
            release_fields,
            fields,
            warnings: findings.warnings,
        })
    }

    /// What compiles but is unlikely to do what was meant.
    pub fn warnings(&self) -> &[Finding] {
        &self.warnings
    }

    /// The fields of an object that extraction reads.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Whether some expression reads `namespaceObject` or `team`.
    pub fn reads_namespace(&self) -> bool {
        self.reads.namespace || self.reads.team
    }

    /// Whether more than the team depends on the Namespace.
    pub fn needs_namespace(&self) -> bool {
        self.reads.namespace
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
        let Self { reads, release_fields, scrub_keys, team_keys, allows_secrets, .. } = self;
        let views =
            Views::new(subject, reads, release_fields, scrub_keys, team_keys, *allows_secrets);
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
            let mut writer = Writer { out, row_start };
            let (written, optional) = match output {
                Output::Attribute(it) => (it.write(&views, &mut writer), it.optional),
                Output::Resource(export) => {
                    extracted.embedded_nothing = export.keeps_nothing_of(subject.object());
                    (export.copy(&views).and_then(|copy| writer.value(&copy)), false)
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

//! Checks manifests as the operator's admission would, without a cluster.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use kollect_api::{API_VERSION, FieldError, GROUP, Kind};
use kollect_engine::{Config, Findings, Settings};
use kollect_source::files::{Input, Outline, Place};
use serde_json::Value;

use crate::config::Document;

/// What to check.
pub struct Request {
    /// Files, folders, or standard input.
    pub inputs: Vec<Input>,
    /// The namespace of resources that name none.
    pub namespace: String,
    /// Whether an unknown field is an error.
    pub strict: bool,
    /// The operator's settings.
    pub settings: Settings,
}

/// What was found.
#[derive(Default)]
pub struct Report {
    /// The kind of each resource.
    pub kinds: Vec<Kind>,
    /// Each error, as `file:line: resource: field: message`.
    pub errors: Vec<String>,
    /// What is accepted but may not be meant, in the same form.
    pub warnings: Vec<String>,
    /// The lines of the fields in the file that the last finding was in.
    outline: Option<(Arc<str>, Outline)>,
}

/// Checks every Kollect resource in the inputs. It fails only if they cannot be read.
pub fn validate(request: &Request) -> anyhow::Result<Report> {
    let (mut report, mut resources) = (Report::default(), Vec::new());
    for input in &request.inputs {
        for mut document in Document::read_all(input, &request.namespace)? {
            let ((api_version, name), place) = (document.type_names(), &document.place);
            if let Some(kind) = document.kind {
                // The API server makes a name of this prefix before admission sees the object.
                if let Some(Value::Object(metadata)) = document.object.get_mut("metadata")
                    && let Some(prefix) = metadata.get("generateName").cloned()
                {
                    metadata.entry("name").or_insert(prefix);
                }
                resources.push((kind, document));
            } else if api_version.starts_with(GROUP) {
                let kinds = Kind::ALL.map(Kind::name).join(", ");
                let error = FieldError::new("kind", format!("must be one of {kinds}"));
                let error = report.locate(place, name, &error);
                report.errors.push(error);
            } else if (api_version, name) != ("v1", "Secret") {
                let warning = format!("{place}: {name} is skipped: it is not of {API_VERSION}");
                report.warnings.push(warning);
            }
        }
    }
    report.review(&resources, request);
    Ok(report)
}

impl Report {
    fn review(&mut self, resources: &[(Kind, Document)], request: &Request) {
        let (mut config, mut places) = (Config::new(request.settings.clone()), BTreeMap::new());
        for (kind, resource) in resources {
            let (key, place) = (resource.key(), &resource.place);
            let is_refused = !config.insert(*kind, &resource.object).errors.is_empty();
            // It would not be stored, and so would limit nothing.
            if is_refused && matches!(kind, Kind::Scope | Kind::ClusterScope) {
                config.remove(*kind, &key);
            }
            if let Some(earlier) = places.insert((*kind, key.clone()), place) {
                self.warnings.push(format!("{place}: {kind} {key} replaces the one at {earlier}"));
            }
            self.kinds.push(*kind);
        }
        // A folder with no inventory can only be meant for `collect`, which has no other source of
        // profiles. In a cluster the profile may exist already, or follow.
        let is_self_contained =
            request.inputs.iter().all(|it| matches!(it, Input::Path(path) if path.is_dir()))
                && !places.keys().any(|(kind, _)| kind.is_inventory());
        let has_profile = |name: &str| {
            places.keys().any(|(kind, key)| *kind == Kind::Profile && key.name == name)
        };
        for (kind, resource) in resources {
            let Findings { mut errors, mut warnings, unknown_fields } =
                config.review(*kind, &resource.object);
            let profile =
                resource.object["spec"]["profileRef"].as_str().filter(|_| *kind == Kind::Target);
            if let Some(name) = profile.filter(|name| errors.is_empty() && !has_profile(name)) {
                let message = format!(
                    "--config holds no KollectProfile {name:?}; add it, or correct the name"
                );
                let findings = if is_self_contained { &mut errors } else { &mut warnings };
                findings.push(FieldError::new("spec.profileRef", message));
            }
            if !errors.is_empty() {
                warnings.clear();
            }
            if request.strict { &mut errors } else { &mut warnings }.extend(unknown_fields);
            let subject = format!("{kind} {}", resource.key());
            let [errors, warnings] = [errors, warnings].map(|all| {
                Vec::from_iter(all.iter().map(|it| self.locate(&resource.place, &subject, it)))
            });
            self.errors.extend(errors);
            self.warnings.extend(warnings);
        }
    }

    /// Writes a finding with the file and line of its field.
    fn locate(&mut self, object: &Place, subject: &str, finding: &FieldError) -> String {
        let file = &object.file;
        self.outline.take_if(|(outlined, _)| outlined != file);
        let (_, outline) =
            self.outline.get_or_insert_with(|| (file.clone(), Outline::of(Path::new(&**file))));
        format!("{file}:{}: {subject}: {finding}", outline.line_of(object.line, &finding.field))
    }
}

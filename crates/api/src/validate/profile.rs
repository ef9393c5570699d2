//! Rules for KollectProfile.

use std::collections::BTreeSet;

use kollect_extract::{Extractor, ExtractorSpec, ResourceExport};

use super::{Limits, Verdict, indexed};
use crate::extraction::resource_export;
use crate::{Attribute, Export, ExportMode, KollectProfile, ProfileSpec, keys};

const ATTRIBUTE_TYPES: [&str; 7] = ["string", "int", "float", "bool", "timestamp", "list", "map"];
const MAX_METRIC_LABELS: usize = 5;

pub(crate) fn check(profile: &KollectProfile, _: &Limits, verdict: &mut Verdict) {
    let spec = &profile.spec;
    verdict.gvk("spec.targetGVK", &spec.target_gvk);
    compile(&profile.extractor_spec(&[]), verdict);
    for (field, attribute) in indexed("spec.attributes", &spec.attributes) {
        check_type(&field, &attribute.type_, verdict);
        check_fields(&field, attribute, verdict);
    }
    if let Some(export) = spec.export.as_ref().filter(|e| e.mode == ExportMode::Attributes) {
        check_export_without_copy(spec, export, verdict);
    }
    check_metrics(spec, verdict);
    check_secret_opt_ins(profile, verdict);
}

fn check_type(field: &str, type_: &str, verdict: &mut Verdict) {
    if !type_.is_empty() && !ATTRIBUTE_TYPES.contains(&type_) {
        let effect = format!("{type_:?} is ignored; use one of {}", ATTRIBUTE_TYPES.join(", "));
        verdict.warn(&format!("{field}.type"), effect);
    }
}

fn check_fields(field: &str, attribute: &Attribute, verdict: &mut Verdict) {
    let list = format!("{field}.fields");
    if !attribute.fields.is_empty() && attribute.type_ != "list" {
        verdict.error(&list, "only a list has fields; set the attribute's type to list");
    }
    let fields = || indexed(&list, &attribute.fields);
    verdict.unique(fields().map(|(field, it)| (format!("{field}.name"), &it.name)));
    for (field, it) in fields() {
        verdict.required(&format!("{field}.name"), &it.name);
        check_type(&field, &it.type_, verdict);
    }
}

fn compile(spec: &ExtractorSpec, verdict: &mut Verdict) {
    match Extractor::compile(spec) {
        Ok(extractor) => {
            extractor.warnings().iter().for_each(|w| verdict.warn(&w.field, &w.message))
        }
        Err(errors) => errors.iter().for_each(|error| verdict.error(&error.field, &error.message)),
    }
}

fn check_export_without_copy(spec: &ProfileSpec, export: &Export, verdict: &mut Verdict) {
    if spec.attributes.is_empty() {
        let remedy = "add one, or set export.mode to Resource";
        verdict.error("spec.attributes", format!("mode Attributes needs an attribute; {remedy}"));
    }
    let copy = resource_export(export);
    if !(copy.json_pointers.is_empty() && copy.json_paths.is_empty() && copy.cel.is_empty()) {
        verdict.warn("spec.export.prune", "only scrubKeys applies unless export.mode is Resource");
    }
    // A malformed pointer is refused in either mode.
    let pointers_only = ResourceExport { json_paths: Vec::new(), cel: Vec::new(), ..copy };
    compile(&ExtractorSpec { resource: Some(pointers_only), ..ExtractorSpec::default() }, verdict);
}

fn check_metrics(spec: &ProfileSpec, verdict: &mut Verdict) {
    let attributes: BTreeSet<_> = spec.attributes.iter().map(|attribute| &attribute.name).collect();
    let metrics = || indexed("spec.metrics", &spec.metrics);
    verdict.unique(metrics().map(|(field, metric)| (format!("{field}.name"), &metric.name)));
    for (field, metric) in metrics() {
        verdict.required(&format!("{field}.name"), &metric.name);
        let labels_field = format!("{field}.labels");
        if metric.labels.len() > MAX_METRIC_LABELS {
            verdict.error(&labels_field, format!("must have at most {MAX_METRIC_LABELS} entries"));
        }
        let labels = || indexed(&labels_field, &metric.labels);
        verdict.unique(labels());
        for (field, name) in [(format!("{field}.path"), &metric.path)].into_iter().chain(labels()) {
            if !attributes.contains(name) {
                verdict.error(&field, format!("{name:?} is not the name of an attribute"));
            }
        }
    }
}

fn check_secret_opt_ins(profile: &KollectProfile, verdict: &mut Verdict) {
    let needs = |what, key| format!("{what} needs the annotation {key}: \"true\" on this profile");
    for index in profile.attributes_lacking_opt_in() {
        let message = needs("reading a Secret's data", keys::ALLOW_SECRET_EXTRACTION);
        verdict.error(&format!("spec.attributes[{index}].path"), message);
    }
    let copies = profile.spec.export.as_ref().is_some_and(|e| e.mode == ExportMode::Resource);
    if copies && profile.spec.target_gvk.is_secret() && !profile.allows_full_resource_export() {
        let message = needs("exporting a copy of a Secret", keys::ALLOW_FULL_RESOURCE_EXPORT);
        verdict.error("spec.export.mode", message);
    }
}

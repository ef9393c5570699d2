//! Rules for a sink's path templates and file layout.

use super::Verdict;
use crate::path_template::{clean, unknown_placeholder};
use crate::{Format, Layout, LayoutContent, LayoutMode, PathValues, SinkSpec, render_path};

const ROW_PLACEHOLDERS: [&str; 12] = [
    "cluster",
    "namespace",
    "name",
    "targetNamespace",
    "targetName",
    "sourceNamespace",
    "sourceName",
    "group",
    "kind",
    "uid",
    "generation",
    "extension",
];

pub(super) fn check(spec: &SinkSpec, verdict: &mut Verdict) {
    check_template("spec.pathTemplate", &spec.path_template, spec, verdict);
    if let Some(naming) = spec.provisioning.as_ref().and_then(|block| block.naming.as_ref()) {
        check_template("spec.provisioning.naming.template", &naming.template, spec, verdict);
    }
    if let Some(layout) = &spec.layout {
        check_layout(layout, spec, verdict);
    }
    let format = spec.format();
    if spec.type_.is_git() && format != Format::Json && spec.path_template.ends_with(".json") {
        let remedy = "end it in {extension}, or set serialization.format to json";
        verdict.warn("spec.pathTemplate", format!("ends in .json but holds {format}; {remedy}"));
    }
}

fn check_template(field: &str, template: &str, spec: &SinkSpec, verdict: &mut Verdict) {
    if template.trim().is_empty() {
        return;
    }
    // The label is tried too, since one such as `.git` spoils a sound template.
    let values = PathValues {
        cluster: &spec.cluster,
        namespace: "namespace",
        name: "name",
        generation: 1,
        extension: spec.format().extension(),
    };
    if template.contains("..") {
        verdict.error(field, "must not contain `..`");
    } else if let Err(error) = render_path(template, &values) {
        verdict.error(field, error);
    } else if !(template.contains("{namespace}") && template.contains("{name}")) {
        verdict.error(field, "must contain {namespace} and {name}, so that inventories stay apart");
    }
}

fn check_layout(layout: &Layout, spec: &SinkSpec, verdict: &mut Verdict) {
    if let Some(problem) = row_template_problem(layout.path_template.trim()) {
        verdict.error("spec.layout.pathTemplate", problem);
    }
    if let Some(index) = &layout.index {
        check_template("spec.layout.index.pathTemplate", &index.path_template, spec, verdict);
    }
    if layout.content == LayoutContent::Manifest {
        verdict.warn("spec.layout.content", "manifest needs profiles with export.mode: Resource");
    }
    if layout.mode != LayoutMode::Document {
        let effect = "deletes a row's file when the row goes, whatever git.prune says";
        verdict.warn("spec.layout.mode", format!("{} {effect}", layout.mode));
    }
}

fn row_template_problem(template: &str) -> Option<String> {
    if template.is_empty() {
        return None;
    }
    if let Some(word) = unknown_placeholder(template, &ROW_PLACEHOLDERS) {
        Some(format!("unknown placeholder {{{word}}}; use {{{}}}", ROW_PLACEHOLDERS.join("}, {")))
    } else if template.contains("..") {
        Some("must not contain `..`".to_owned())
    } else if !["{sourceName}", "{name}", "{uid}"].iter().any(|word| template.contains(word)) {
        Some("must contain {sourceName}, {name} or {uid}".to_owned())
    } else {
        // Empty segments vanish from a row's path, the first one too.
        clean(template.trim_start_matches('/').to_owned()).err().map(|error| error.to_string())
    }
}

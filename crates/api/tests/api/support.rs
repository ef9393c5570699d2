//! Reads manifests of any kind.

use std::collections::BTreeMap;

use kollect_api::*;
use serde_json::{Value, json};

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// A manifest named `test` around a spec written in YAML.
pub fn manifest(kind: Kind, spec: &str) -> Value {
    json!({ "apiVersion": API_VERSION, "kind": kind, "metadata": { "name": "test" }, "spec": yaml(spec) })
}

#[track_caller]
pub fn resource<S: Spec>(spec: &str) -> Resource<S> {
    let decoded = decode(&manifest(S::KIND, spec)).unwrap();
    assert_eq!(decoded.unknown_fields, []);
    decoded.resource
}

/// All that comes of reading one manifest.
pub struct Review {
    pub unknown_fields: Vec<FieldError>,
    pub verdict: Verdict,
    pub written_back: Value,
}

pub fn review(manifest: &Value, limits: &Limits) -> Result<Review, FieldError> {
    let review = match Kind::from_name(manifest["kind"].as_str().unwrap()).unwrap() {
        Kind::Profile => review_as::<ProfileSpec>,
        Kind::Target => review_as::<TargetSpec>,
        Kind::Inventory => review_as::<InventorySpec>,
        Kind::SnapshotSink => review_as::<SnapshotSinkSpec>,
        Kind::DatabaseSink => review_as::<DatabaseSinkSpec>,
        Kind::EventSink => review_as::<EventSinkSpec>,
        Kind::ConnectionTest => review_as::<ConnectionTestSpec>,
        Kind::Scope => review_as::<ScopeSpec>,
        Kind::ClusterTarget => review_as::<ClusterTargetSpec>,
        Kind::ClusterInventory => review_as::<ClusterInventorySpec>,
        Kind::ClusterScope => review_as::<ClusterScopeSpec>,
    };
    review(manifest, limits)
}

fn review_as<S: Spec>(manifest: &Value, limits: &Limits) -> Result<Review, FieldError> {
    let Decoded { resource, unknown_fields } = decode::<S>(manifest)?;
    let written_back = serde_json::to_value(&resource).unwrap();
    Ok(Review { unknown_fields, verdict: resource.validate(limits), written_back })
}

#[track_caller]
pub fn verdict(kind: Kind, spec: &str) -> Verdict {
    let review = review(&manifest(kind, spec), &Limits::default()).unwrap();
    assert_eq!(review.unknown_fields, [], "{spec}");
    review.verdict
}

pub fn fields(findings: &[FieldError]) -> Vec<&str> {
    findings.iter().map(|finding| finding.field.as_str()).collect()
}

/// Each case is YAML fields to put after `base`, and the one field that is then refused, or `""`.
#[track_caller]
pub fn assert_refusals(kind: Kind, base: &str, cases: &[(&str, &str)]) {
    for (case, field) in cases {
        let errors = verdict(kind, &format!("{{{base} {case}}}")).errors;
        assert_eq!(fields(&errors).join(" "), *field, "{case}: {errors:?}");
    }
}

/// The Go operator's sample manifests by file, or `None` to skip the test.
pub fn samples() -> Option<BTreeMap<String, Vec<Value>>> {
    let root = kollect_testbed::compat_dir()?.join("samples");
    let entries = walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| entry.file_type().is_file()).map(|entry| {
        let name = entry.path().strip_prefix(&root).unwrap().display().to_string();
        let text = std::fs::read_to_string(entry.path()).unwrap();
        (name, serde_saphyr::from_multiple(&text).unwrap())
    });
    Some(files.collect())
}

/// The samples that no operator accepts as they stand.
pub const SAMPLE_WITHOUT_TYPE: &str = "team-operator/snapshot-sink.yaml";
pub const SAMPLE_WITH_UNKNOWN_FIELD: &str = "team-operator/kollectscope.yaml";

pub fn schema_of(crd: &Value) -> &Value {
    &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
}

//! Whole profiles: the row's shape, and what compiling reports.

use kollect_extract::{
    AttributeSpec, Extractor, ExtractorSpec, Finding, Include, Path, Predicate, SecretAccess,
    Subject,
};
use serde_json::json;

use crate::support::{attribute, deployment, export, profile, row};

fn of(attributes: Vec<AttributeSpec>) -> ExtractorSpec {
    ExtractorSpec { attributes, ..ExtractorSpec::default() }
}

fn fields(findings: &[Finding]) -> Vec<&str> {
    findings.iter().map(|finding| finding.field.as_str()).collect()
}

#[test]
fn attributes_are_appended_in_name_order_and_a_failure_appends_nothing() {
    let optional = |name, path| AttributeSpec { optional: true, ..attribute(name, path) };
    let spec = of(vec![
        attribute("z", "cel:object.spec.replicas"),
        optional("a", "$.absent"),
        attribute("note", "$.metadata.annotations.note"),
        optional("m", "cel:object.absent"),
        attribute("b", "$.absent"),
    ]);
    let extractor = Extractor::compile(&spec).unwrap();
    let mut out = b"row:".to_vec();
    extractor
        .extract(&Subject::new(&deployment(), None, SecretAccess::NotSecret), &mut out)
        .unwrap();
    extractor
        .extract(&Subject::new(&json!({}), None, SecretAccess::NotSecret), &mut out)
        .unwrap_err();
    assert_eq!(str::from_utf8(&out), Ok(r#"row:{"b":null,"note":"a\u003cb","z":3}"#));
    assert_eq!(row(&of(vec![]), &deployment(), SecretAccess::NotSecret), Ok(json!({})));
}

#[test]
fn type_list_wraps_only_a_lone_value_that_is_not_a_list() {
    for (path, expected) in [
        ("$.spec.containers[*].cpu", json!(["250m"])),
        ("$.spec.containers[*].name", json!(["api", "proxy"])),
        ("$.spec.containers[*].ports", json!([{"port": 80}, {"port": 443}])),
        ("cel:object.spec.replicas", json!([3])),
        ("$.absent", json!(null)),
    ] {
        let spec = of(vec![AttributeSpec { as_list: true, ..attribute("a", path) }]);
        assert_eq!(row(&spec, &deployment(), SecretAccess::NotSecret), Ok(json!({"a": expected})));
    }
}

#[test]
fn every_error_of_a_profile_is_reported_at_its_field() {
    let mut spec = of(vec![attribute("a", "$.x"), attribute("a", "cel:("), attribute(" ", "$.x")]);
    let export = spec.resource.insert(export(Include::All));
    export.json_pointers = vec!["/fine".into(), "spec".into(), "/a~2".into()];
    export.json_paths = vec!["$.a[".into(), "{.a}{.b}".into()];
    export.cel = vec!["kye == 'a'".into()];
    assert_eq!(
        fields(&Extractor::compile(&spec).unwrap_err()),
        [
            "spec.attributes[1].name",
            "spec.attributes[1].path",
            "spec.attributes[2].name",
            "spec.export.as",
            "spec.export.prune.jsonPointers[1]",
            "spec.export.prune.jsonPointers[2]",
            "spec.export.prune.jsonPaths[0]",
            "spec.export.prune.jsonPaths[1]",
            "spec.export.prune.cel[0]",
        ]
    );
}

#[test]
fn paths_that_cannot_do_what_was_meant_draw_a_warning() {
    let warns = |path| {
        fields(Extractor::compile(&profile(path)).unwrap().warnings())
            == ["spec.attributes[0].path"]
    };
    for path in [
        "{spec.replicas}",
        "$.a[?(@.type==Ready)]",
        "helm:chartName",
        "CEL:object.kind",
        "just text",
    ] {
        assert!(warns(path), "{path}");
    }
    assert!(!warns("$.a[?(@.type=='Ready')]"));
}

#[test]
fn a_profile_tells_whether_it_reads_the_namespace() {
    let reads = |path| Extractor::compile(&profile(path)).unwrap().reads_namespace();
    assert!(reads("cel:namespaceObject.metadata.name"));
    assert!(!reads("cel:object.metadata.namespace"));
}

const _: fn() = || {
    fn shared<T: Send + Sync + std::fmt::Debug>() {}
    shared::<(Extractor, Path, Predicate, Subject<'_>)>();
};

//! The embedded copy of an object.

use kollect_extract::{Extractor, Include, ResourceExport, SecretAccess, Subject};
use serde_json::{Value, json};

use crate::support::{attribute, deployment, export, exporting, row};

const STAMP: &str = "kollect.dev/collectedGeneration";

fn copy(export: ResourceExport, object: &Value) -> Value {
    row(&exporting(export), object, SecretAccess::NotSecret).unwrap()["a"].take()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.to_owned()).collect()
}

#[test]
fn include_chooses_the_sections() {
    for (include, sections) in [
        (Include::All, "apiVersion kind metadata spec status"),
        (Include::SpecAndStatus, "apiVersion kind spec status"),
        (Include::MetadataOnly, "apiVersion kind metadata"),
        (Include::SpecOnly, "apiVersion kind spec"),
        (Include::StatusOnly, "apiVersion kind status"),
    ] {
        let copy = copy(export(include), &deployment());
        assert!(copy.as_object().unwrap().keys().eq(sections.split(' ')), "{copy}");
    }
}

#[test]
fn the_defaults_drop_identity_and_bookkeeping_which_attributes_still_read() {
    let mut spec = exporting(ResourceExport {
        dedupe_identity: true,
        prune_defaults: true,
        ..export(Include::MetadataOnly)
    });
    spec.attributes.push(attribute("uid", "$.metadata.uid"));
    let row = row(&spec, &deployment(), SecretAccess::NotSecret).unwrap();
    let labels = &deployment()["metadata"]["labels"];
    assert_eq!(
        row["a"]["metadata"],
        json!({"labels": labels, "annotations": {"note": "a<b", STAMP: "7"}})
    );
    assert_eq!(row["uid"], "u-1");
}

#[test]
fn no_rule_removes_or_redacts_the_generation_stamp() {
    for pointer in [
        "/metadata",
        "/metadata/annotations",
        "/metadata/annotations/kollect.dev~1collectedGeneration",
    ] {
        let mut spec = exporting(ResourceExport {
            json_pointers: strings(&[pointer]),
            cel: strings(&["key.startsWith('kollect')"]),
            ..export(Include::All)
        });
        spec.scrub_keys = strings(&["generation", "annotations"]);
        let row = row(&spec, &deployment(), SecretAccess::NotSecret).unwrap();
        assert_eq!(row["a"]["metadata"]["annotations"][STAMP], "7", "{pointer}");
    }
}

#[test]
fn the_stamp_is_zero_without_a_generation_and_absent_without_metadata() {
    assert_eq!(
        copy(export(Include::All), &json!({"metadata": {}})),
        json!({"metadata": {"annotations": {STAMP: "0"}}})
    );
    assert_eq!(copy(export(Include::All), &json!({"spec": 1})), json!({"spec": 1}));
}

#[test]
fn pointers_drop_entries_and_leave_null_for_list_elements() {
    let object = json!({"spec": {"a/b": 1, "c~": 2, "list": [1, 2, 3], "map": {"x": 1}}});
    let json_pointers = strings(&[
        "/spec/a~1b",
        " /spec/c~0 ",
        "/spec/list/1",
        "/spec/list/9",
        "/spec/map/x",
        "/absent/x",
        "/",
    ]);
    let copy = copy(ResourceExport { json_pointers, ..export(Include::All) }, &object);
    assert_eq!(copy, json!({"spec": {"list": [1, null, 3], "map": {}}}));
}

#[test]
fn paths_drop_every_match_even_where_other_parts_do_not_fit() {
    let object = json!({"spec": {
        "a.b": 1,
        "items": [{"type": 5, "list": "text"}, {"type": "Old", "x": 1}, {"list": [1, 2], "deep": {"time": 1}}]
    }});
    let json_paths = strings(&[
        "spec['a.b','absent']",
        "$.spec.items[?(@.type=='Old')].x",
        "{.spec.items[*].list[1:9]}",
        "$..time",
    ]);
    assert_eq!(
        copy(ResourceExport { json_paths, ..export(Include::SpecOnly) }, &object),
        json!({"spec": {"items": [{"type": 5, "list": "text"}, {"type": "Old"}, {"list": [1, null], "deep": {}}]}})
    );
}

#[test]
fn predicates_drop_map_entries_by_path_key_value_and_object() {
    let object =
        json!({"mode": "x", "spec": {"a/b": [{"c": 1, "d": 2}], "long": "abcdef", "x": 3, "n": 4}});
    let cel = strings(&["path == '/spec/a~1b/0/c'", "size(value) > 5", "key == object.mode"]);
    let copy = copy(ResourceExport { cel, ..export(Include::SpecOnly) }, &object);
    assert_eq!(copy, json!({"spec": {"a/b": [{"d": 2}], "n": 4}}));
}

#[test]
fn a_predicate_that_ignores_the_entry_warns_and_drops_nothing() {
    let rules = ResourceExport { cel: strings(&["has(object.spec)"]), ..export(Include::SpecOnly) };
    let extractor = Extractor::compile(&exporting(rules.clone())).unwrap();
    assert_eq!(extractor.warnings()[0].field, "spec.export.prune.cel[0]");
    assert_eq!(copy(rules, &deployment())["spec"], deployment()["spec"]);
}

#[test]
fn a_copy_of_nothing_but_the_type_is_noticed() {
    let role = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": []});
    let is_empty = |include, object: &Value| {
        let extractor = Extractor::compile(&exporting(export(include))).unwrap();
        let subject = Subject::new(object, None, SecretAccess::NotSecret);
        extractor.extract(&subject, &mut Vec::new()).unwrap().embedded_nothing
    };
    assert!(is_empty(Include::SpecAndStatus, &role));
    assert!(!is_empty(Include::All, &role) && !is_empty(Include::SpecAndStatus, &deployment()));
}

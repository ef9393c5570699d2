use kollect_api::{Kind, crds};
use serde_json::Value;

use crate::support::schema_of;

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The schemas one level down, by the suffix of their path.
fn children(schema: &Value) -> Vec<(String, &Value)> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (format!(".{name}"), field));
    let items = schema.get("items").map(|items| ("[]".to_owned(), items));
    let values = schema.get("additionalProperties").map(|values| ("{}".to_owned(), values));
    fields.chain(items).chain(values).collect()
}

fn walk(path: &str, schema: &Value, visit: &mut impl FnMut(&str, &Value)) {
    visit(path, schema);
    for (suffix, child) in children(schema) {
        walk(&format!("{path}{suffix}"), child, visit);
    }
}

fn assert_superset(path: &str, ours: &Value, theirs: &Value) {
    let keywords = ours.as_object().unwrap().keys().chain(theirs.as_object().unwrap().keys());
    for keyword in keywords {
        let (our, their) = (&ours[keyword], &theirs[keyword]);
        let holds = match keyword.as_str() {
            "description" | "properties" | "items" | "additionalProperties" => true,
            "required" => list(our).iter().all(|name| list(their).contains(name)),
            "enum" => !their.is_null() && list(their).iter().all(|one| list(our).contains(one)),
            // A sink reference may also be a string.
            "type" | "x-kubernetes-preserve-unknown-fields" if path.ends_with("SinkRefs[]") => {
                ours["type"] == theirs["type"]
                    || ours["x-kubernetes-preserve-unknown-fields"] == true
            }
            "format" if their.is_null() => our == "int64",
            _ => our == their,
        };
        assert!(holds, "{path}: {keyword} is {our}, but was {their}");
    }
    let (our_children, their_children) = (children(ours), children(theirs));
    for (suffix, their) in &their_children {
        let path = format!("{path}{suffix}");
        let Some((_, our)) = our_children.iter().find(|(name, _)| name == suffix) else {
            panic!("{path} is missing");
        };
        assert_superset(&path, our, their);
    }
    for (suffix, new) in our_children {
        if their_children.iter().all(|(name, _)| *name != suffix) {
            // It would appear in stored objects, and count as an edit at their next update.
            assert_eq!(new.get("default"), None, "{path}{suffix} is new and has a default");
        }
    }
}

#[test]
fn the_crds_accept_all_that_the_go_operators_did_with_the_same_defaults() {
    let Some(compat) = kollect_testbed::compat_dir() else { return };
    assert_eq!(std::fs::read_dir(compat.join("schemas")).unwrap().count(), Kind::ALL.len());
    for (kind, ours) in Kind::ALL.into_iter().zip(crds()) {
        let file = compat.join(format!("schemas/{}.json", kind.plural()));
        let theirs: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        for same in [
            "/metadata/name",
            "/spec/group",
            "/spec/names",
            "/spec/scope",
            "/spec/versions/0/name",
            "/spec/versions/0/served",
            "/spec/versions/0/storage",
            "/spec/versions/0/subresources",
        ] {
            assert_eq!(ours.pointer(same), theirs.pointer(same), "{kind} {same}");
        }
        let columns =
            |crd: &Value| list(&crd["spec"]["versions"][0]["additionalPrinterColumns"]).to_vec();
        for column in columns(&theirs) {
            assert!(columns(&ours).contains(&column), "{kind} lost the column {column}");
        }
        assert_superset(kind.name(), schema_of(&ours), schema_of(&theirs));
    }
}

#[test]
fn every_field_is_described_in_plain_sentences() {
    let mut described = 0;
    for (kind, crd) in Kind::ALL.into_iter().zip(crds()) {
        walk(kind.name(), schema_of(&crd), &mut |path, schema| {
            if path.ends_with([']', '}']) || path == format!("{kind}.metadata") {
                return;
            }
            let text = schema["description"].as_str().unwrap_or_default();
            assert!(text.ends_with('.'), "{path}: {text:?}");
            assert!(!text.contains(['\n']) && !text.contains("[`"), "{path}: {text:?}");
            described += 1;
        });
    }
    assert!(described > 400, "{described}");
}

//! Redaction of sensitive keys.

use kollect_extract::{Include, SecretAccess};
use serde_json::{Value, json};

use crate::support::{export, exporting, profile, redacted, row, value};

fn is_redacted(key: &str, content: Value) -> bool {
    let mut spec = profile("$.spec");
    spec.scrub_keys = vec![" License ".into(), "id".into(), String::new(), "ÉTÉ".into()];
    let object = json!({"spec": [{"deep": {key: content}}]});
    row(&spec, &object, SecretAccess::NotSecret).unwrap()["a"][0]["deep"][key] == redacted()
}

#[test]
fn keys_match_by_their_ending_in_any_case() {
    for key in ["password", "dbPassword", "oauth", " API_KEY ", "myLicense", "ID", "l'été"] {
        assert!(is_redacted(key, json!([1])), "{key}");
    }
    for key in ["secretName", "credentials", "imagePullSecrets", "api-key", "tls.key", "uid", ""] {
        assert!(!is_redacted(key, json!("x")), "{key}");
    }
}

#[test]
fn references_to_secrets_are_redacted() {
    assert!(is_redacted("secretRef", json!({})) && is_redacted("SECRETKEYREF", json!({})));
    assert!(
        is_redacted("valueFrom", json!({"secretKeyRef": {}}))
            && is_redacted("tls", json!({"key": "x"}))
    );
    assert!(
        !is_redacted("valueFrom", json!({"fieldRef": {}}))
            && !is_redacted("secretRef", json!("name"))
    );
}

#[test]
fn a_value_beside_a_sensitive_name_is_redacted_in_every_kind_of_output() {
    let object = json!({"spec": {"env": [{"name": "DB_PASSWORD", "value": "hunter2"}, {"name": "REGION", "value": "eu"}]}});
    let expected =
        json!([{"name": "DB_PASSWORD", "value": redacted()}, {"name": "REGION", "value": "eu"}]);
    for path in [
        "$.spec.env",
        "$.spec.env[*]",
        "cel:object.spec.env.map(e, {'name': e.name, 'value': e.value})",
    ] {
        assert_eq!(value(path, &object), Ok(expected.clone()), "{path}");
    }
    assert_eq!(value("env={.spec.env}", &object), Ok(json!(format!("env={expected}"))));
    let exported = row(&exporting(export(Include::All)), &object, SecretAccess::NotSecret).unwrap();
    assert_eq!(exported["a"]["spec"]["env"], expected);
}

#[test]
fn a_path_that_ends_at_the_value_exports_it() {
    assert_eq!(value("$.password", &json!({"password": "x"})), Ok(json!("x")));
}

#[test]
fn only_a_crds_schema_is_left_alone() {
    let properties = json!({"password": {"type": "string"}});
    let mut object = json!({"kind": "CustomResourceDefinition", "spec": {"token": 1, "openAPIV3Schema": {"properties": properties}}});
    assert_eq!(
        value("$.spec", &object),
        Ok(json!({"token": redacted(), "openAPIV3Schema": {"properties": properties}}))
    );
    assert_eq!(value("$.spec.openAPIV3Schema.properties", &object), Ok(properties));
    object["kind"] = json!("Other");
    assert_eq!(
        value("$.spec.openAPIV3Schema.properties", &object),
        Ok(json!({"password": redacted()}))
    );
}

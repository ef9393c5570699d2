//! Scrubbing, as paths, copies, scrub keys and the opt-in meet it.

use kollect_extract::{
    Extractor, ExtractorSpec, Include, ResourceExport, SecretAccess, Subject, scrub_stored,
};
use serde_json::{Value, json};

use crate::support::{export, exporting, profile, redacted, row, value};

fn pod() -> Value {
    json!({"kind": "Pod", "spec": {
        "password": "hunter2",
        "url": "https://app:hunter2@db/x",
        "args": ["--api-token", "hunter2"],
        "env": [{"name": "DB_PASS", "value": "hunter2"}, {"name": "REGION", "value": "eu"}]
    }})
}

fn opted_in(path: &str, object: &Value, access: SecretAccess) -> Value {
    let spec =
        ExtractorSpec { allows_secrets: true, scrub_keys: vec!["pin".into()], ..profile(path) };
    row(&spec, object, access).unwrap()["a"].take()
}

#[test]
fn a_value_is_judged_where_it_stands_whatever_the_path() {
    let env = json!([{"name": "DB_PASS", "value": redacted()}, {"name": "REGION", "value": "eu"}]);
    for (path, expected) in [
        ("$.spec.env", env.clone()),
        ("cel:object.spec.env.map(e, {'name': e.name, 'value': e.value})", env),
        ("$.spec.password", redacted()),
        ("$..password", redacted()),
        ("cel:object.spec.password", redacted()),
        ("$.spec.env[*].value", json!([redacted(), "eu"])),
        ("cel:object.spec.env.map(e, e.value)", json!([redacted(), "eu"])),
        ("$.spec.env[?(@.value=='eu')].name", json!("REGION")),
        ("$.spec.args[1]", json!("[redacted]")),
        ("{range .spec.env[*]}{.value},{end}", json!("[redacted],eu,")),
        ("cel:object.spec.env.map(e, e.value + '!')", json!(["[redacted]!", "eu!"])),
        ("cel:object.spec.url.split('@')[0]", json!("https://app:[redacted]")),
        ("cel:url(object.spec.url).getHost()", json!("db")),
        ("cel:string(base64.decode('cHdkPWh1bnRlcjI='))", json!("pwd=[redacted]")),
    ] {
        assert_eq!(value(path, &pod()), Ok(expected), "{path}");
    }
    let as_text = value("cel:'%s'.format([object])", &pod()).unwrap().to_string();
    assert!(!as_text.contains("hunter2") && as_text.is_ascii(), "{as_text}");
}

#[test]
fn pruning_a_name_does_not_uncover_its_value() {
    let json_paths = vec!["$.spec.env[*].name".into(), "$.spec.args[0]".into()];
    let spec = exporting(ResourceExport { json_paths, ..export(Include::All) });
    let copy = &row(&spec, &pod(), SecretAccess::NotSecret).unwrap()["a"]["spec"];
    assert_eq!(copy["env"], json!([{"value": redacted()}, {"value": "eu"}]));
    assert_eq!(copy["args"], json!([null, "[redacted]"]));
}

#[test]
fn the_namespace_is_scrubbed_too() {
    let namespace =
        json!({"metadata": {"annotations": {"a/token": "hunter2", "kapp.k14s.io/original": "x"}}});
    let path = "cel:namespaceObject.metadata.annotations.transformList(k, v, v)";
    let (object, mut out) = (pod(), Vec::new());
    let subject = Subject::new(&object, Some(&namespace), SecretAccess::NotSecret);
    Extractor::compile(&profile(path)).unwrap().extract(&subject, &mut out).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&out).unwrap(), json!({"a": [redacted()]}));
}

#[test]
fn annotations_that_hold_a_copy_reach_no_row_even_with_the_opt_in() {
    for key in [
        "kubectl.kubernetes.io/last-applied-configuration",
        "kapp.k14s.io/original",
        "objectset.rio.cattle.io/applied",
        "openshift.io/token-secret.value",
    ] {
        let metadata = json!({"annotations": {key: "copy", "owner": "shop"}});
        let object = json!({"metadata": metadata, "spec": {"template": {"metadata": metadata}}});
        let direct = format!("$.metadata.annotations['{key}']");
        let specs = ["$.metadata.annotations", "$.spec", &direct, "cel:object"].map(profile);
        for spec in specs.into_iter().chain([exporting(export(Include::All))]) {
            for (access, allows_secrets) in [
                (SecretAccess::NotSecret, false),
                (SecretAccess::NotSecret, true),
                (SecretAccess::Guarded, false),
                (SecretAccess::Allowed, true),
            ] {
                let spec = ExtractorSpec { allows_secrets, ..spec.clone() };
                let row = row(&spec, &object, access).unwrap().to_string();
                assert!(!row.contains("copy") && !row.contains(key), "{spec:?}: {row}");
            }
        }
    }
}

#[test]
fn the_opt_in_exports_the_one_value_that_a_path_ends_at_and_nothing_around_it() {
    let read = |path| opted_in(path, &pod(), SecretAccess::NotSecret);
    for path in [
        "$.spec.password",
        "$.spec.args[1]",
        "$.spec.env[?(@.name=='DB_PASS')].value",
        "cel:object.spec.?password.orValue('')",
        "cel:object.spec.env.filter(e, e.name == 'DB_PASS')[0].value",
    ] {
        assert_eq!(read(path), "hunter2", "{path}");
    }
    for path in
        ["$.spec", "$.spec.args", "$.spec.env[*].value", "$..password", "cel:'%s'.format([object])"]
    {
        assert!(!read(path).to_string().contains("hunter2"), "{path}");
    }
}

#[test]
fn the_opt_in_exports_a_secrets_data_but_for_the_scrub_keys() {
    let secret = json!({"kind": "Secret", "data": {"password": "aHVudGVyMg==", "pin": "MTIz"}});
    let read = |path| opted_in(path, &secret, SecretAccess::Allowed);
    assert_eq!(read("$.data"), json!({"password": "aHVudGVyMg==", "pin": redacted()}));
    assert_eq!(read("cel:string(base64.decode(object.data.password))"), "hunter2");
    let copy = row(&exporting(export(Include::All)), &secret, SecretAccess::Allowed).unwrap();
    assert_eq!(copy["a"]["data"]["password"], redacted());
}

#[test]
fn scrub_keys_match_by_their_ending_in_any_case_and_take_values_of_any_type() {
    let read = |path: &str, key: &str| {
        let mut spec = profile(path);
        spec.scrub_keys = vec![" License ".into(), "id".into(), String::new(), "ÉTÉ".into()];
        let object = json!({"spec": {key: {"deep": [true]}}});
        row(&spec, &object, SecretAccess::NotSecret).unwrap()["a"].take()
    };
    for key in ["myLicense", "ID", "l'été"] {
        assert_eq!(read("$.spec", key)[key], redacted(), "{key}");
    }
    assert_eq!(read("cel:object.spec.license.deep[0]", "license"), redacted());
    for key in ["uid", "licenses", ""] {
        assert_eq!(read("$.spec", key)[key], json!({"deep": [true]}), "{key}");
    }
}

#[test]
fn a_stored_row_is_scrubbed_by_its_attributes_names_too() {
    let mut item = json!({"name": "token", "attributes": pod()["spec"]});
    scrub_stored(&mut item);
    assert_eq!(item, json!({"name": "token", "attributes": value("$.spec", &pod()).unwrap()}));
}

#[test]
fn only_a_crds_schema_is_left_alone() {
    let properties = json!({"password": {"example": "hunter2"}});
    let mut object = json!({"kind": "CustomResourceDefinition", "spec": {"token": "x", "openAPIV3Schema": {"properties": properties}}});
    assert_eq!(
        value("$.spec", &object),
        Ok(json!({"token": redacted(), "openAPIV3Schema": {"properties": properties}}))
    );
    for path in ["$.spec.openAPIV3Schema.properties", "cel:object.spec.openAPIV3Schema.properties"]
    {
        assert_eq!(value(path, &object), Ok(properties.clone()));
    }
    object["kind"] = json!("Other");
    assert_eq!(
        value("$.spec.openAPIV3Schema.properties", &object),
        Ok(json!({"password": {"example": redacted()}}))
    );
}

//! The recorded cases that tie our results to the Go operator's.

use kollect_extract::{Extractor, SecretAccess};
use serde_json::{Value, json};

use crate::support::{profile, row};

#[test]
fn every_recorded_case_gives_its_recorded_outcome() {
    let Some(directory) = kollect_testbed::compat_dir() else { return };
    let file = std::fs::read(directory.join("extraction-cases.json")).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let cases = file["cases"].as_array().unwrap();
    assert!(cases.len() > 100);
    for case in cases {
        let mut spec = profile(case["path"].as_str().unwrap());
        spec.attributes[0].optional = case["optional"] == true;
        let object = &file["objects"][case["object"].as_str().unwrap()];
        let access = if object["kind"] == "Secret" {
            SecretAccess::Allowed
        } else {
            SecretAccess::NotSecret
        };
        let outcome = match Extractor::compile(&spec) {
            Ok(_) => row(&spec, object, access).map_err(|_| "eval"),
            Err(_) => Err("compile"),
        };
        let expected = match case["error"].as_str() {
            Some(stage) => Err(stage),
            None if case["optional"] == true && case["expect"].is_null() => Ok(json!({})),
            None => Ok(json!({"a": case["expect"]})),
        };
        assert_eq!(outcome, expected, "{case}");
    }
}

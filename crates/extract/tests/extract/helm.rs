//! Fields of stored Helm releases.

use std::io::Write;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use kollect_extract::{Extractor, Path, SecretAccess};
use serde_json::{Value, json};

use crate::support::{profile, redacted, row};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn stored(release: &[u8]) -> Value {
    json!({"kind": "Secret", "data": {"release": BASE64_STANDARD.encode(BASE64_STANDARD.encode(release))}})
}

pub fn release() -> Vec<u8> {
    let release = json!({
        "name": "ledger", "version": 7, "manifest": "kind: Secret",
        "chart": {"metadata": {"name": "sql", "appVersion": "12"}},
        "info": {"status": "deployed", "notes": "Log in with hunter2"},
        "config": {"replicas": 2, "password": "hunter2"}
    });
    release.to_string().into_bytes()
}

fn field(name: &str, object: &Value, access: SecretAccess) -> Result<Value, String> {
    row(&profile(&format!("helm:release.{name}")), object, access).map(|mut row| row["a"].take())
}

#[test]
fn a_release_is_read_with_or_without_gzip_and_the_secrets_base64() {
    let config_map = json!({"data": {"release": BASE64_STANDARD.encode(gzip(&release()))}});
    for object in [stored(&gzip(&release())), stored(&release()), config_map] {
        assert_eq!(field("appVersion", &object, SecretAccess::Guarded), Ok(json!("12")));
    }
}

#[test]
fn the_users_values_need_the_opt_in_and_are_scrubbed() {
    let object = stored(&gzip(&release()));
    assert_eq!(field("config", &object, SecretAccess::Guarded), Ok(json!(null)));
    assert_eq!(field("config.password", &object, SecretAccess::Guarded), Ok(json!(null)));
    assert_eq!(
        field("config", &object, SecretAccess::Allowed),
        Ok(json!({"replicas": 2, "password": redacted()}))
    );
    assert_eq!(field("config.password", &object, SecretAccess::Allowed), Ok(json!("hunter2")));
    let depends = |path| Extractor::compile(&profile(path)).unwrap().reads_secret_data();
    assert!(depends("helm:release.config.replicas") && !depends("helm:release.revision"));
}

#[test]
fn the_notes_need_the_opt_in_also_as_a_part_of_info() {
    let object = stored(&gzip(&release()));
    for access in [SecretAccess::Guarded, SecretAccess::NotSecret] {
        assert_eq!(field("info.notes", &object, access), Ok(json!(null)));
        assert_eq!(field("info", &object, access), Ok(json!({"status": "deployed"})));
    }
    assert_eq!(
        field("info.notes", &object, SecretAccess::Allowed),
        Ok(json!("Log in with hunter2"))
    );
    let names_data = |path| Path::compile(path).unwrap().names_secret_data();
    assert!(names_data("helm:release.info.notes") && !names_data("helm:release.info"));
    assert!(Extractor::compile(&profile("helm:release.info")).unwrap().reads_secret_data());
}

#[test]
fn manifests_and_chart_contents_are_refused_with_their_parents_and_children() {
    for name in [
        "",
        "manifest",
        "Manifest",
        "hooks.0",
        "chart",
        "chart.",
        "chart.files",
        "chart.raw.x",
        "chart.templates",
    ] {
        assert!(Path::compile(&format!("helm:release.{name}")).is_err(), "{name}");
    }
}

#[test]
fn a_damaged_release_is_an_error_that_does_not_quote_it() {
    let compressed = gzip(&release());
    for object in [
        json!({"data": {"release": "hunter2!"}}),
        stored(&compressed[..compressed.len() / 2]),
        stored(&gzip(b"\"hunter2\"")),
    ] {
        let error = field("status", &object, SecretAccess::Guarded).unwrap_err();
        assert!(error.contains("Helm release") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_release_that_expands_without_bound_is_refused() {
    // Gzip members can be concatenated: this is a gibibyte.
    let bomb = stored(&gzip(&vec![b' '; 1 << 20]).repeat(1024));
    assert!(field("status", &bomb, SecretAccess::Guarded).unwrap_err().contains("32 MiB"));
    let many = stored(format!(r#"{{"info":[{}0]}}"#, "0,".repeat(1_000_000)).as_bytes());
    assert!(field("info", &many, SecretAccess::Guarded).unwrap_err().contains("too many values"));
}

//! The coverage of files that have no record.

use std::fs;
use std::io::Write;

use kollect_sinks::read_path;
use serde_json::{Value, json};

use crate::suite::*;

fn envelope(further: Value) -> Value {
    let items = [item(&row("api", "api:1"))];
    let mut envelope =
        json!({ "schemaVersion": "v", "itemCount": 1, "cluster": "east", "items": items });
    envelope.as_object_mut().unwrap().extend(further.as_object().unwrap().clone());
    envelope
}

/// A line for each row, each source and each doubt of one file.
fn read(name: &str, content: impl AsRef<[u8]>) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, content).unwrap();
    let mut lines = Vec::new();
    let take = &mut |cluster: &str, row: kollect_engine::Row, _| {
        lines.push(format!("{cluster}: {}", row.object()));
    };
    let exported = read_path(&path, take).unwrap();
    for it in exported.coverage {
        lines.push(format!("{}|{}|{} {}", it.cluster, it.inventory, it.target, it.coverage.state));
    }
    [lines, exported.doubts].concat()
}

#[test]
fn an_old_envelope_is_unrecorded_but_for_its_incomplete_targets() {
    let old = envelope(json!({ "incomplete": ["jobs"] })).to_string();
    assert_eq!(
        read("inventory/shop/all.part-0001-of-0002.json", old),
        ["east: shop/api", "east|shop/all|apps unrecorded", "east|shop/all|jobs partial"]
    );
    let empty = envelope(json!({ "items": [] })).to_string();
    assert_eq!(read("copy.json", empty), ["east|| unrecorded"]);
}

#[test]
fn an_envelope_is_a_sample_in_any_wrapping_and_order() {
    let coverage = json!({ "apps": { "state": "current", "intervalSeconds": 30 } });
    let envelope = envelope(json!({ "coverage": coverage }));
    let expected = ["east: shop/api", "east|shop/apps|apps sampled"];

    let record =
        format!(r#"{{"targetNamespace":"shop","targetName":"apps","envelope":{envelope}}}"#);
    let yaml = serde_saphyr::to_string(&serde_json::from_str::<Value>(&record).unwrap()).unwrap();
    for text in [format!("{record}\n"), format!("[\n{record}\n]"), format!("---\n{yaml}")] {
        assert_eq!(read("printed", text), expected);
    }

    let label_last = format!(
        r#"{{"items":{},"itemCount":1,"schemaVersion":"v","coverage":{coverage},"cluster":"east"}}"#,
        envelope["items"]
    );
    assert_eq!(read("inventory/shop/apps.json", &label_last), expected);
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    archive.write_all(label_last.as_bytes()).unwrap();
    assert_eq!(read("inventory/shop/apps.json.gz", archive.finish().unwrap()), expected);
}

#[test]
fn rows_arrive_before_the_end_of_their_file_and_damage_is_a_doubt() {
    let whole = envelope(json!({})).to_string();
    let lines = read("cut.json", &whole[..whole.find(']').unwrap()]);
    assert_eq!(lines[..2], ["east: shop/api", "east||apps unrecorded"]);
    assert!(lines[2].starts_with("cut.json cannot be read"), "{lines:?}");
}

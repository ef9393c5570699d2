//! Reads objects as their users do, going by their names.

use std::fs;
use std::io::Read;
use std::path::Path;
use std::process::Command;

use super::*;

pub fn items(path: &str, content: Vec<u8>) -> Vec<Value> {
    let unpacked = |stem, reader: &mut dyn Read| {
        let mut plain = Vec::new();
        reader.read_to_end(&mut plain).unwrap();
        items(stem, plain)
    };
    let lines = || serde_json::Deserializer::from_slice(&content).into_iter().map(Result::unwrap);
    match path.rsplit_once('.').unwrap() {
        (stem, "gz") => unpacked(stem, &mut flate2::read::GzDecoder::new(&content[..])),
        (stem, "zst") => unpacked(stem, &mut zstd::Decoder::new(&content[..]).unwrap()),
        (stem, "sz") => unpacked(stem, &mut snap::read::FrameDecoder::new(&content[..])),
        (_, "ndjson") => lines().collect(),
        (_, "json") => {
            lines().flat_map(|it: Value| it["items"].as_array().unwrap().clone()).collect()
        }
        (_, "csv") => {
            let mut sheet = csv::Reader::from_reader(&content[..]);
            let names = sheet.headers().unwrap().clone();
            let record = |cells: csv::StringRecord| -> Value {
                names
                    .iter()
                    .zip(cells.iter().map(|it| it.strip_prefix('\'').unwrap_or(it)))
                    .collect()
            };
            sheet.records().map(|cells| item_of(&record(cells.unwrap()))).collect()
        }
        _ => {
            let folder = tempfile::tempdir().unwrap();
            fs::write(folder.path().join("rows.parquet"), &content).unwrap();
            let query = "SELECT * EXCLUDE (exported_at) REPLACE (decode(attributes) AS attributes) \
                         FROM 'rows.parquet'";
            duckdb(folder.path(), query).iter().map(item_of).collect()
        }
    }
}

fn item_of(record: &Value) -> Value {
    json!({
        "targetNamespace": record["target_namespace"],
        "targetName": record["target_name"],
        "namespace": record["namespace"],
        "name": record["name"],
        "group": record["group"],
        "version": record["api_version"],
        "kind": record["kind"],
        "uid": record["uid"],
        "attributes": serde_json::from_str::<Value>(record["attributes"].as_str().unwrap()).unwrap(),
    })
}

/// Runs a statement on the files in a folder.
pub fn duckdb(folder: &Path, sql: &str) -> Vec<Value> {
    let settings = "SET autoinstall_known_extensions = false; SET threads = 1;";
    let mut duckdb = Command::new(program("duckdb").unwrap());
    duckdb.current_dir(folder).env("HOME", folder).args(["-jsonlines", "-c", settings, "-c", sql]);
    let output = duckdb.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // That is how it prints a result without rows.
    if output.stdout.trim_ascii() == b"{" {
        return Vec::new();
    }
    serde_json::Deserializer::from_slice(&output.stdout).into_iter().map(Result::unwrap).collect()
}

/// A copy of everything under the prefix.
pub fn download(bucket: &Bucket) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for path in bucket.marks().keys() {
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bucket.get(path)).unwrap();
    }
    folder
}

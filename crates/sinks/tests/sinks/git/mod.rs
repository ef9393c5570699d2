//! The Git sink, read back with `git` itself.

mod common;

use kollect_engine::{Backends, Destination, ResolvedSink};
use kollect_testbed::GitRepo;
use serde_json::{Value, json};

use crate::suite::*;

/// A sink for an endpoint, with further fields of its spec.
fn sink_at(endpoint: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("git");
    spec["endpoint"] = json!(endpoint);
    resolved(spec)
}

fn open(repo: &GitRepo, spec: &Value, destination: &Destination) -> Driver {
    let sink = sink_at(&repo.url(), spec.clone());
    Driver::new(local_sinks().open(&sink, destination.clone()).unwrap())
}

/// The files on `main`, without the ownership records.
fn data_files(repo: &GitRepo) -> Vec<String> {
    repo.files().into_iter().filter(|path| !path.starts_with(".kollect/")).collect()
}

fn yaml(text: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).unwrap()
}

//! The Git sink, read back with `git` itself.

mod commits;
mod common;
mod coverage;
mod documents;
#[cfg(feature = "http")]
mod github_app;
pub mod isolation;
pub mod over_http;
mod ownership;
mod pace;
mod queue;
mod repositories;
pub mod servers;
pub mod signing;
mod trees;
mod yaml_text;

use kollect_api::AddressPolicy;
use kollect_engine::ErrorClass::{Conflict, Terminal, Transient};
use kollect_engine::{
    Backends, Check, Destination, Export, ObjectId, ResolvedSink, Snapshot, Step, Writer,
};
use kollect_sinks::{LocalFiles, SinkEnvironment, Sinks};
use kollect_testbed::GitRepo;
use serde_json::{Value, json};

use crate::suite::coverage::listing;
use crate::suite::*;

/// Where the default settings put [`home`]'s document and its record.
const DOCUMENT: &str = "inventory/shop/all.yaml";
const RECORD: &str = ".kollect/east/shop/all/sink.ndjson";

/// The operator's backends, with `--allow-loopback-sinks`.
fn operator() -> Sinks {
    let addresses = AddressPolicy { allow_loopback: true, ..AddressPolicy::default() };
    Sinks::new(SinkEnvironment { addresses, local_files: LocalFiles::DataDir(None), proxy: None })
}

/// A sink for an endpoint, with further fields of its spec.
fn sink_at(endpoint: &str, mut spec: Value) -> ResolvedSink {
    spec["type"] = json!("git");
    spec["endpoint"] = json!(endpoint);
    resolved(spec)
}

fn open(repo: &GitRepo, spec: &Value, destination: &Destination) -> Driver {
    let sink = sink_at(&repo.url(), spec.clone());
    Driver::new(operator().open(&sink, destination.clone()).unwrap())
}

/// The files on `main`, without the ownership records.
fn data_files(repo: &GitRepo) -> Vec<String> {
    repo.files().into_iter().filter(|path| !path.starts_with(".kollect/")).collect()
}

fn yaml(text: &str) -> Value {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).unwrap()
}

/// The paths that the newest commit touches.
fn touched(repo: &GitRepo) -> Vec<String> {
    let paths = repo.git(&["show", "--format=", "--name-only", "--no-renames", "main"]);
    paths.lines().map(str::to_owned).collect()
}

//! The stores, coverage, and the questions, through the library's interface.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed test panics")]

mod changes;
mod containers;
mod coverage;
mod diff;
mod diff_history;
mod fleet;
mod query;
mod store;

use std::fs;
use std::path::PathBuf;

use kollect_runtime::config::{Preset, SourceOptions};
use serde_json::json;
use tempfile::TempDir;

/// Writes a file with Services of these names and types.
fn services(folder: &TempDir, file: &str, services: &[(&str, &str)]) -> PathBuf {
    let items = Vec::from_iter(services.iter().map(|(name, type_)| {
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"type": type_}})
    }));
    let path = folder.path().join(file);
    fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .unwrap();
    path
}

/// Options that collect Services from these files.
fn source(from: Vec<PathBuf>) -> SourceOptions {
    let presets = Preset::ALL.iter().copied().filter(|it| it.name == "services").collect();
    SourceOptions { presets, from, ..SourceOptions::default() }
}

//! Reading objects from files, as `--from` does.

mod folders;
mod formats;
mod kubectl;
mod manifests;
mod refusals;

use std::fs;
use std::path::{Path, PathBuf};

use kollect_extract::Fields;
use kollect_source::files::{Document, FileError, Input, Summary, read_documents};
use serde_json::{Value, json};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn read(&self) -> Result<(Vec<Document>, Summary), FileError> {
        read_path(self.0.path())
    }
}

fn read_path(path: &Path) -> Result<(Vec<Document>, Summary), FileError> {
    let mut documents = Vec::new();
    let summary = read_documents(&Input::Path(path.into()), &Fields::everything(), &mut |it| {
        documents.push(it);
        Ok(())
    })?;
    assert_eq!(summary.documents, documents.len() as u64);
    Ok((documents, summary))
}

/// Reads a file whose name says nothing about its format.
fn read(content: impl AsRef<[u8]>) -> Result<Vec<Document>, FileError> {
    Ok(read_path(&Folder::new().write("input", content))?.0)
}

fn values(content: impl AsRef<[u8]>) -> Vec<Value> {
    read(content).unwrap().into_iter().map(|document| document.value).collect()
}

fn names(documents: &[Document]) -> Vec<&str> {
    documents.iter().map(|it| it.value["metadata"]["name"].as_str().unwrap()).collect()
}

fn pod(name: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}})
}

/// Four lines.
fn pod_yaml(name: &str) -> String {
    format!("apiVersion: v1\nkind: Pod\nmetadata:\n  name: {name}\n")
}

/// Prints as kubectl's does, with `kind` after `items`.
fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "items": Value::from_iter(items), "kind": "List"})
}

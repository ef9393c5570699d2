//! What a kustomization refers to, and whether it does more than list resources.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::settings_in;
use crate::files::walk::KUSTOMIZATION_NAMES;

const RESOURCE_FIELDS: [&str; 2] = ["resources", "bases"];
/// The other fields that can name a folder.
const FOLDER_FIELDS: [&str; 4] = ["components", "generators", "transformers", "validators"];
const FIELDS_WITHOUT_EFFECT: [&str; 4] = ["apiVersion", "kind", "metadata", "sortOptions"];

pub(super) struct Kustomization {
    /// Its file, as the user would write it.
    pub(super) file: PathBuf,
    /// The canonical paths of the files and folders that it names.
    pub(super) references: Vec<PathBuf>,
    /// Whether it does nothing but list resources that exist.
    pub(super) only_lists: bool,
}

impl Kustomization {
    pub(super) fn in_folder(folder: &Path) -> Option<Self> {
        KUSTOMIZATION_NAMES.iter().find_map(|name| Self::at(&folder.join(name)))
    }

    pub(super) fn at(file: &Path) -> Option<Self> {
        if !KUSTOMIZATION_NAMES.iter().any(|name| file.ends_with(name))
            || file.symlink_metadata().is_err()
        {
            return None;
        }
        let settings = settings_in(file);
        // Flux's Kustomization is an ordinary object, and often has this file name.
        if settings["apiVersion"].as_str().is_some_and(|it| !it.starts_with("kustomize.config."))
            && settings["metadata"]["name"].is_string()
        {
            return None;
        }
        let only_lists = settings.is_object() && settings["kind"] != "Component";
        let mut this = Self { file: file.to_owned(), references: Vec::new(), only_lists };
        for (field, value) in settings.as_object().into_iter().flatten() {
            let field = field.as_str();
            if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
                continue;
            }
            if RESOURCE_FIELDS.contains(&field) {
                this.only_lists &= this.refer_to(value, true) && value.is_array();
            } else if !FIELDS_WITHOUT_EFFECT.contains(&field) {
                this.refer_to(value, FOLDER_FIELDS.contains(&field));
                this.only_lists = false;
            }
        }
        Some(this)
    }

    /// Notes each string in `value` that is the path of something, and says whether all are.
    fn refer_to(&mut self, value: &Value, may_be_folder: bool) -> bool {
        let mut all = |values: &mut dyn Iterator<Item = &Value>| {
            values.fold(true, |all, value| self.refer_to(value, may_be_folder) & all)
        };
        match value {
            Value::Array(elements) => all(&mut elements.iter()),
            Value::Object(members) => all(&mut members.values()),
            Value::String(text) => {
                // A generator's file can be given as `key=path`.
                let after_key = text.split_once('=').map(|(_, path)| path);
                let mut paths = [text.as_str()].into_iter().chain(after_key);
                let folder = self.file.parent().unwrap_or(Path::new(""));
                let path = paths.find_map(|path| fs::canonicalize(folder.join(path)).ok());
                let path = path.filter(|path| may_be_folder || path.is_file());
                path.map(|path| self.references.push(path)).is_some()
            }
            _ => false,
        }
    }
}

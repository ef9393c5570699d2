//! The documents of `--config` and `--preset`.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{anyhow, bail};
use kollect_api::{API_VERSION, GROUP, Kind};
use kollect_engine::{Key, SecretState};
use kollect_extract::Fields;
use kollect_source::files::{Input, Place, read_documents};
use serde_json::Value;

use super::options::SourceOptions;

/// One resource, and where it stands.
#[derive(Clone)]
pub struct Document {
    /// `None` for a Secret, and for what is not Kollect's.
    pub kind: Option<Kind>,
    pub object: Value,
    pub place: Place,
    in_subfolder: bool,
}

impl Document {
    /// Reads every document of an input. One that names no namespace is put in `namespace`, unless
    /// its kind has none.
    pub fn read_all(input: &Input, namespace: &str) -> anyhow::Result<Vec<Self>> {
        let mut documents = Vec::new();
        let summary = read_documents(input, &Fields::everything(), &mut |document| {
            let mut document = Self::new(document.value, document.place, namespace);
            if let Input::Path(root) = input {
                let inner = Path::new(&*document.place.file).strip_prefix(root);
                document.in_subfolder = inner.is_ok_and(|inner| inner.components().count() > 1);
            }
            documents.push(document);
            Ok(())
        })?;
        summary.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(documents)
    }

    fn new(mut object: Value, place: Place, namespace: &str) -> Self {
        let kind = object["kind"].as_str().and_then(Kind::from_name);
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            let own = metadata.remove("namespace").filter(|own| !own.is_null() && *own != "");
            if kind.is_none_or(Kind::is_namespaced) {
                metadata.insert("namespace".to_owned(), own.unwrap_or_else(|| namespace.into()));
            }
        }
        Self { kind, object, place, in_subfolder: false }
    }

    /// The `apiVersion` and `kind`, as they are written.
    pub fn type_names(&self) -> (&str, &str) {
        let text = |field| self.object[field].as_str().unwrap_or_default();
        (text("apiVersion"), text("kind"))
    }

    pub fn key(&self) -> Key {
        Key::of(&self.object)
    }

    /// The start of a message about it.
    pub fn describe(&self) -> String {
        format!("{}: {} {}", self.place, self.kind.map_or("Secret", Kind::name), self.key())
    }

    /// The same resource in another namespace.
    pub fn moved_to(&self, namespace: &str) -> Self {
        let mut moved = self.clone();
        moved.object["metadata"]["namespace"] = namespace.into();
        moved
    }

    /// Reads a Secret, taking each value that is wholly `${env:NAME}` from the environment.
    pub fn secret(&self) -> anyhow::Result<SecretState> {
        let mut state = SecretState::of(&self.object);
        let SecretState::Found { data, .. } = &mut state else { return Ok(state) };
        for (key, value) in &mut data.values {
            let Some(variable) = std::str::from_utf8(value).ok().and_then(variable_name) else {
                continue;
            };
            let text = std::env::var(variable).ok().filter(|text| !text.is_empty()).ok_or_else(|| {
                anyhow!("{}: key {key}: the environment variable {variable} is unset or empty; set it", self.describe())
            })?;
            *value = text.into_bytes();
        }
        Ok(state)
    }
}

/// The name in a value that is wholly `${env:NAME}`.
pub fn variable_name(value: &str) -> Option<&str> {
    let name = value.trim().strip_prefix("${env:")?.strip_suffix('}')?;
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    (is_word && name.starts_with(|c: char| !c.is_ascii_digit())).then_some(name)
}

/// The Kollect resources and Secrets that configure a run.
pub struct Documents(pub Vec<Document>);

impl Documents {
    pub fn read(options: &SourceOptions) -> anyhow::Result<Self> {
        if !options.has_config() {
            bail!(
                "say what to collect, with --preset NAME or --config DIR; `kollect presets` lists the names"
            );
        }
        let mut documents = Self(Vec::new());
        for path in &options.config {
            for document in Document::read_all(&Input::Path(path.clone()), "default")? {
                documents.add(document)?;
            }
        }
        documents.leave_out_subfolders();
        // Beside other inventories a preset needs its own; without any, it takes the sinks there are.
        let with_inventories = documents.has_inventories();
        for preset in BTreeSet::from_iter(&options.presets) {
            let place = Place { file: format!("--preset {}", preset.name).into(), line: 1 };
            for object in preset.resources()? {
                if with_inventories || object["kind"] != Kind::Inventory.name() {
                    documents.add(Document::new(object, place.clone(), "default"))?;
                }
            }
        }
        for (index, document) in documents.0.iter().enumerate() {
            let is_same =
                |other: &&Document| other.kind == document.kind && other.key() == document.key();
            if let Some(first) = documents.0[..index].iter().find(is_same) {
                let (second, place) = (document.describe(), &first.place);
                bail!("{second} is also defined at {place}; remove or rename one");
            }
        }
        Ok(documents)
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Document> {
        self.0.iter().filter(move |document| document.kind == Some(kind))
    }

    /// Those of both kinds.
    pub fn targets(&self) -> impl Iterator<Item = &Document> {
        self.0.iter().filter(|document| document.kind.is_some_and(Kind::is_target))
    }

    pub fn has_inventories(&self) -> bool {
        self.0.iter().any(|document| document.kind.is_some_and(Kind::is_inventory))
    }

    /// The resource with this key, or else the only one with this name.
    pub fn find(&self, kind: Option<Kind>, key: &Key) -> Option<&Document> {
        let named: Vec<&Document> =
            self.0.iter().filter(|it| it.kind == kind && it.key().name == key.name).collect();
        match named.as_slice() {
            [only] => Some(only),
            _ => named.into_iter().find(|document| document.key() == *key),
        }
    }

    fn add(&mut self, mut document: Document) -> anyhow::Result<()> {
        let ((api_version, name), place) = (document.type_names(), &document.place);
        match document.kind {
            None if api_version == "v1" && name == "Secret" => {}
            // A mistyped target that was passed over would lose its rows.
            None if api_version.starts_with(GROUP) => {
                let kinds = Kind::ALL.map(Kind::name).join(", ");
                bail!("{place}: there is no kind {name:?}; use one of {kinds}")
            }
            None => return Ok(()),
            Some(_) if api_version != API_VERSION => {
                bail!("{place}: the apiVersion of {name} must be {API_VERSION}")
            }
            Some(Kind::ConnectionTest) => {
                tracing::warn!(
                    "{place}: {name} is passed over: the command line does not act on it"
                );
                return Ok(());
            }
            Some(_) => {}
        }
        if document.key().name.is_empty() {
            bail!("{place}: {name} has no metadata.name; give it one");
        }
        // A manifest saved from a cluster in mid-deletion must not make a run retract anything.
        document.object["metadata"]["deletionTimestamp"] = Value::Null;
        self.0.push(document);
        Ok(())
    }

    /// Drops the subfolders of a folder that has its targets at the top, and no inventory. Such
    /// folders may keep spare manifests there, which the Go programs never read.
    fn leave_out_subfolders(&mut self) {
        let is_tree = self.has_inventories() || self.targets().all(|target| target.in_subfolder);
        if is_tree {
            return;
        }
        for skipped in self.0.extract_if(.., |document| document.in_subfolder) {
            let skipped = skipped.describe();
            tracing::warn!("{skipped} is passed over; name its folder in another --config");
        }
    }
}

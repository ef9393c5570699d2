//! One binding's table. Its names are checked here, since they go into SQL and URLs.

use std::sync::Arc;

use kollect_engine::{Destination, ResolvedSink, SinkError};
use serde_json::{Value, json};

use crate::tables::settings::TableSettings;

const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Settings {
    pub project: String,
    pub dataset: String,
    pub location: Option<String>,
    pub table: Arc<TableSettings>,
}

impl Settings {
    pub fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self, SinkError> {
        let block = sink.spec.bigquery.clone().unwrap_or_default();
        let schema = format!("{}.{}", block.project.trim(), block.dataset.trim());
        let table = Arc::new(TableSettings::new(&sink.spec, &schema, &block.table, destination)?);
        table.refuse_options("remove it")?;
        let ascii = |character: char| character.is_ascii_alphanumeric();
        // BigQuery also takes marks, dashes and spaces. Nothing beyond ASCII can end a quoted name.
        let letter = |it: char| it.is_alphanumeric() || !it.is_ascii() && !it.is_control();
        name("table", &table.tables.items, letter, "_- ")?;
        let location = Some(block.location.trim()).filter(|location| !location.is_empty());
        Ok(Self {
            // An old project's ID starts with a domain and a colon.
            project: name("project", block.project.trim(), ascii, "-.:")?,
            dataset: name("dataset", block.dataset.trim(), ascii, "_")?,
            location: location.map(|text| name("location", text, ascii, "-")).transpose()?,
            table,
        })
    }

    /// The name of the table with the rows.
    pub fn items(&self) -> &str {
        &self.table.tables.items
    }

    /// A table of the dataset, for SQL. No name holds a backtick or a backslash.
    pub fn quoted(&self, table: &str) -> String {
        format!("`{}`", self.table.full_name(table))
    }

    pub fn quoted_items(&self) -> String {
        self.quoted(self.items())
    }

    /// A table of the dataset, for the API.
    pub fn reference(&self, table: &str) -> Value {
        json!({ "projectId": self.project, "datasetId": self.dataset, "tableId": table })
    }
}

fn name(
    field: &str,
    text: &str,
    is_plain: fn(char) -> bool,
    others: &str,
) -> Result<String, SinkError> {
    let fits = (1..=MAX_NAME_BYTES).contains(&text.len()) && !text.starts_with('.');
    if fits && text.chars().all(|character| is_plain(character) || others.contains(character)) {
        return Ok(text.to_owned());
    }
    Err(SinkError::terminal(format!(
        "spec.bigquery.{field}: {text:?} is not usable; give up to {MAX_NAME_BYTES} bytes of \
         letters, digits and {others:?}"
    )))
}

//! One binding's table. Its names are checked here, since they go into SQL and URLs.

use kollect_api::Bigquery;
use kollect_engine::{Destination, ResolvedSink, SinkError};
use serde_json::{Value, json};

use crate::tables::sql::{TableSettings, refuse_part_name};

const MAX_NAME_BYTES: usize = 1024;

pub(super) struct Settings {
    pub project: String,
    pub dataset: String,
    pub location: Option<String>,
    pub table: TableSettings,
}

impl Settings {
    pub fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self, SinkError> {
        let block = block(sink)?;
        refuse_part_name(&destination)?;
        Self::with(block, TableSettings::new(&sink.spec, &block.table, destination)?)
    }

    /// See [`TableSettings::for_probe`].
    pub fn for_probe(sink: &ResolvedSink) -> Result<(Self, bool), SinkError> {
        let block = block(sink)?;
        let (table, names_table) = TableSettings::for_probe(&sink.spec, &block.table)?;
        Ok((Self::with(block, table)?, names_table))
    }

    /// The name of the table with the rows.
    pub fn items(&self) -> &str {
        &self.table.tables.items
    }

    /// A table of the dataset, for people.
    pub fn full_name(&self, table: &str) -> String {
        format!("{}.{}.{table}", self.project, self.dataset)
    }

    /// The same for SQL. No name holds a backtick or a backslash.
    pub fn quoted(&self, table: &str) -> String {
        format!("`{}`", self.full_name(table))
    }

    /// The same for the API.
    pub fn reference(&self, table: &str) -> Value {
        json!({ "projectId": self.project, "datasetId": self.dataset, "tableId": table })
    }

    fn with(block: &Bigquery, table: TableSettings) -> Result<Self, SinkError> {
        table.refuse_options("remove this one")?;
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

fn block(sink: &ResolvedSink) -> Result<&Bigquery, SinkError> {
    sink.spec.bigquery.as_ref().ok_or_else(|| {
        SinkError::terminal("spec.bigquery: is required, with project, dataset and table")
    })
}

//! Rows as cells of text, and back.

use std::borrow::Cow;
use std::io;

use jiff::Timestamp;
use kollect_engine::{Envelope, Row};
use serde_json::{Map, Value};

use super::columns::{Column, Source, hot_text};
use crate::files::protocol::invalid;
use crate::parts;

/// The columns of one inventory's objects. With an empty `cluster`, it reads those of any inventory.
#[derive(Debug, Default)]
pub(super) struct Table {
    pub(super) columns: Vec<Column>,
    pub(super) cluster: String,
    pub(super) namespace: String,
    pub(super) name: String,
}

impl Table {
    pub(super) fn page(&self, envelope: &Envelope<'_>) -> Page<'_> {
        Page {
            table: self,
            name: format!("{}{}", self.name, parts::suffix(envelope.part)),
            exported_at: envelope.exported_at,
            exported_at_text: format!("{:.6}", envelope.exported_at),
        }
    }

    /// Prepares to read an object that has these columns.
    pub(super) fn reading(&self, names: &[&str]) -> io::Result<Reading<'_>> {
        let position = |column: &Column| names.iter().position(|name| *name == column.name);
        let found: Vec<_> =
            self.columns.iter().filter_map(|it| Some((&it.source, position(it)?))).collect();
        let is_lacking = |column: &&Column| {
            matches!(column.source, Source::Field(..) | Source::Attributes)
                && position(column).is_none()
        };
        if let Some(column) = self.columns.iter().find(is_lacking) {
            return Err(invalid(format!("it has no column {}", column.name)));
        }
        let is_alike = found.len() == self.columns.len() && found.len() == names.len();
        Ok(Reading { table: self, found, is_alike })
    }
}

/// One object that is being written.
pub(super) struct Page<'a> {
    table: &'a Table,
    /// The inventory's name, with the part's suffix.
    name: String,
    pub(super) exported_at: Timestamp,
    exported_at_text: String,
}

impl Page<'_> {
    pub(super) fn columns(&self) -> &[Column] {
        &self.table.columns
    }

    pub(super) fn cell<'a>(&'a self, column: &Column, row: &'a Row) -> Cow<'a, str> {
        Cow::Borrowed(match &column.source {
            Source::Cluster => &self.table.cluster,
            Source::InventoryNamespace => &self.table.namespace,
            Source::InventoryName => &self.name,
            Source::Field(_, get) => get(row),
            Source::Hot(name) => return hot_text(row.attributes_json(), name).into(),
            Source::Attributes => row.attributes_json(),
            Source::ExportedAt => &self.exported_at_text,
        })
    }
}

/// One object that is being read.
pub(super) struct Reading<'a> {
    table: &'a Table,
    /// Our columns, each with its position in the object.
    found: Vec<(&'a Source, usize)>,
    /// Whether, so far, the object has just our columns, with the values that we would give them.
    pub(super) is_alike: bool,
}

impl Reading<'_> {
    /// The item in a record whose nulls are given as empty text.
    pub(super) fn item(&mut self, cells: &[impl AsRef<str>]) -> io::Result<Value> {
        let cell = |at: usize| cells.get(at).map_or("", AsRef::as_ref);
        let attributes = self.found.iter().find(|(source, _)| matches!(source, Source::Attributes));
        let attributes = attributes.map_or("", |(_, at)| cell(*at));
        let mut item = Map::new();
        for (source, at) in &self.found {
            let cell = cell(*at);
            match source {
                Source::Cluster if self.table.cluster.is_empty() => {
                    item.insert("cluster".to_owned(), cell.into());
                }
                Source::Cluster => self.is_alike &= cell == self.table.cluster,
                Source::InventoryNamespace => self.is_alike &= cell == self.table.namespace,
                Source::InventoryName => self.is_alike &= cell.starts_with(&self.table.name),
                Source::Hot(name) => self.is_alike &= cell == hot_text(attributes, name),
                Source::Field("group", _) if cell.is_empty() => {}
                Source::Field(field, _) => item.extend([((*field).to_owned(), cell.into())]),
                Source::Attributes => {
                    let value = serde_json::from_str(cell)
                        .map_err(|_| invalid("a row's attributes are not JSON".to_owned()))?;
                    item.insert("attributes".to_owned(), value);
                }
                Source::ExportedAt => {}
            }
        }
        Ok(Value::Object(item))
    }
}

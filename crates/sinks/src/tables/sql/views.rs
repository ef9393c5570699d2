//! Which views exist and which columns they have.
//!
//! A view carries a description of its attribute columns in a comment. That lets any writer add a
//! column without knowing the profiles from which the others came.

use kollect_engine::{Snapshot, TargetRows};
use serde::{Deserialize, Serialize};

use crate::tables::names::{fit, quote, with_hash, word};
use crate::tables::settings::TableSettings;

const MARKER: &str = "Kept by Kollect: ";

/// The names that the fixed columns of either view take.
const RESERVED: [&str; 11] = [
    "cluster",
    "inventory_namespace",
    "inventory_name",
    "api_group",
    "kind",
    "namespace",
    "name",
    "uid",
    "exported_at",
    "valid_from",
    "valid_to",
];

/// The type of an attribute's column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueType {
    String,
    Int,
    Float,
    Bool,
    Timestamp,
    List,
    Map,
    /// The profile names no type that we know.
    Any,
}

impl ValueType {
    fn of(profile_type: &str) -> Self {
        let name = profile_type.trim().to_ascii_lowercase();
        serde_json::from_value(name.into()).unwrap_or(Self::Any)
    }
}

/// A column that shows one attribute as one type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ViewColumn {
    pub name: String,
    pub attribute: String,
    #[serde(rename = "type")]
    pub value_type: ValueType,
}

/// What a view's comment says.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub target: String,
    pub columns: Vec<ViewColumn>,
}

impl Description {
    /// Finds the description in text that holds a view's comment.
    pub fn find(text: &str) -> Option<Self> {
        let (_, json) = text.split_once(MARKER)?;
        Self::deserialize(&mut serde_json::Deserializer::from_str(json)).ok()
    }
}

/// The name of a target's view of a table.
pub(super) fn view_name(table: &str, target_name: &str) -> String {
    fit(format!("{table}_v_{}", word(target_name)))
}

/// A view that a snapshot asks for.
pub(crate) struct View<'a> {
    pub name: String,
    /// The table that it reads.
    pub table: &'a str,
    /// The time columns of that table.
    times: &'static str,
    target_name: &'a str,
    target: &'a TargetRows,
}

/// A view per target, and with history a second one over that.
pub(crate) fn views_of<'a>(snapshot: &'a Snapshot, settings: &'a TableSettings) -> Vec<View<'a>> {
    let TableSettings { tables, history, .. } = settings;
    let mut sources = vec![(tables.items.as_str(), "exported_at")];
    sources.extend(history.then_some((tables.history.as_str(), "valid_from, valid_to")));
    let mut views = Vec::new();
    for (target_name, target) in &snapshot.targets {
        for &(table, times) in &sources {
            let name = view_name(table, target_name);
            views.push(View { name, table, times, target_name, target });
        }
    }
    views
}

impl View<'_> {
    /// The columns to define the view with, or `None` if it has all that it needs.
    ///
    /// `existing` is text that holds the comment of whatever has the view's name.
    pub fn wanted_columns(
        &self,
        existing: Option<&str>,
    ) -> Result<Option<Vec<ViewColumn>>, String> {
        let mut columns = match existing {
            None => Vec::new(),
            Some(text) => self
                .described_in(text)
                .ok_or_else(|| self.note("something else has its name; rename or drop that"))?,
        };
        let before = columns.len();
        for (attribute, value_type) in self.attributes() {
            if !columns.iter().any(|c| c.attribute == attribute && c.value_type == value_type) {
                let name = column_name(attribute, value_type, &columns);
                columns.push(ViewColumn { name, attribute: attribute.to_owned(), value_type });
            }
        }
        Ok((existing.is_none() || columns.len() > before).then_some(columns))
    }

    /// The `SELECT` that defines the view over `table`. The backend says how to read a `field` of
    /// the payload and an `attribute`, and how to write a `literal`.
    pub fn select(
        &self,
        table: &str,
        columns: &[ViewColumn],
        field: fn(&str) -> String,
        attribute: fn(&ViewColumn) -> String,
        literal: fn(&str) -> String,
    ) -> String {
        let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(field);
        let attributes =
            columns.iter().map(|it| format!(",\n  {} AS {}", attribute(it), quote(&it.name)));
        format!(
            "SELECT cluster, inventory_namespace, inventory_name,
  coalesce({group}, '') AS api_group, {kind} AS kind,
  {namespace} AS namespace, {name} AS name,
  source_uid AS uid, {times}{attributes}
FROM {table} WHERE target_name = {target}",
            times = self.times,
            attributes = String::from_iter(attributes),
            target = literal(self.target_name),
        )
    }

    /// The comment for a view with these columns. It cannot end a `/* */` comment.
    pub fn comment(&self, columns: &[ViewColumn]) -> String {
        let description =
            Description { target: self.target_name.to_owned(), columns: columns.to_vec() };
        let json = serde_json::to_string(&description).unwrap_or_default();
        format!("{MARKER}{}", json.replace('*', "\\u002a"))
    }

    /// Tells a person why the view is missing or lacks a column.
    pub fn note(&self, cause: &str) -> String {
        format!("view {} is not up to date: {cause}", self.name)
    }

    fn described_in(&self, text: &str) -> Option<Vec<ViewColumn>> {
        let description = Description::find(text)?;
        (description.target == self.target_name).then_some(description.columns)
    }

    fn attributes(&self) -> impl Iterator<Item = (&str, ValueType)> {
        let declared = self.target.columns.iter();
        declared
            .map(|column| (column.name.as_str(), ValueType::of(&column.type_)))
            .chain(self.target.resource_attribute.as_deref().map(|name| (name, ValueType::Map)))
    }
}

fn column_name(attribute: &str, value_type: ValueType, columns: &[ViewColumn]) -> String {
    let mut plain = attribute.replace('\0', "\u{fffd}");
    // SQLite ignores case in names.
    if plain.is_empty() || RESERVED.iter().any(|name| name.eq_ignore_ascii_case(&plain)) {
        plain.insert_str(0, "attr_");
    }
    let type_name = format!("{value_type:?}").to_ascii_lowercase();
    let typed = format!("{plain}_{type_name}");
    let hashed = with_hash(&plain, &format!("{attribute}\0{type_name}"));
    [fit(plain), fit(typed)]
        .into_iter()
        .find(|name| !columns.iter().any(|column| column.name.eq_ignore_ascii_case(name)))
        .unwrap_or(hashed)
}

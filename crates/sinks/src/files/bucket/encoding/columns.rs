//! The columns of Parquet and CSV objects, which are the Go operator's.

use std::collections::{BTreeMap, HashSet};

use kollect_engine::{Row, SinkError};
use serde_json::value::RawValue;

use crate::files::Result;

const DEFAULT_HOT: [&str; 2] = ["image", "version"];

/// Where a column's value comes from.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Cluster,
    InventoryNamespace,
    InventoryName,
    /// The item's field of this name, and how to get it from a row.
    Field(&'static str, fn(&Row) -> &str),
    /// The attribute of this name.
    Hot(String),
    Attributes,
    ExportedAt,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub(super) name: String,
    pub(super) source: Source,
}

impl Column {
    /// Whether an empty value is stored as null.
    pub(super) fn is_optional(&self) -> bool {
        matches!(self.source, Source::Field("group", _) | Source::Hot(_))
    }
}

/// All columns, in the order in which people read them.
pub(super) fn with_hot(hot_attributes: &[String]) -> Result<Vec<Column>> {
    let column = |(name, source): (&str, Source)| Column { name: name.to_owned(), source };
    let identity = [
        ("cluster", Source::Cluster),
        ("inventory_namespace", Source::InventoryNamespace),
        ("inventory_name", Source::InventoryName),
        ("target_namespace", Source::Field("targetNamespace", Row::target_namespace)),
        ("target_name", Source::Field("targetName", Row::target_name)),
        ("namespace", Source::Field("namespace", |row| row.object().namespace())),
        ("name", Source::Field("name", |row| row.object().name())),
        ("group", Source::Field("group", |row| &row.gvk().group)),
        ("api_version", Source::Field("version", |row| &row.gvk().version)),
        ("kind", Source::Field("kind", |row| &row.gvk().kind)),
        ("uid", Source::Field("uid", |row| row.object().uid())),
    ];
    let mut columns = Vec::from(identity.map(column));
    let mut hot: Vec<_> = hot_attributes.iter().map(|name| name.trim()).collect();
    let mut seen = HashSet::new();
    hot.retain(|name| !name.is_empty() && seen.insert(name.to_lowercase()));
    for attribute in if hot.is_empty() { &DEFAULT_HOT[..] } else { &hot } {
        let name = hot_column(attribute);
        if columns.iter().any(|column| column.name == name) {
            return Err(SinkError::terminal(format!(
                "spec.objectStore.hotAttributes: {attribute:?} and an earlier entry would both be \
                 the column {name}; remove one"
            )));
        }
        columns.push(Column { name, source: Source::Hot((*attribute).to_owned()) });
    }
    columns.extend(
        [("exported_at", Source::ExportedAt), ("attributes", Source::Attributes)].map(column),
    );
    Ok(columns)
}

fn hot_column(attribute: &str) -> String {
    let mut name = attribute.to_lowercase().replace(['-', '.'], "_");
    name.retain(|c| c.is_ascii_alphanumeric() || c == '_');
    format!("attr_{}", if name.is_empty() { "unknown" } else { &name })
}

/// The text of one attribute, given the JSON of all. It is empty for a missing one or null.
pub(super) fn hot_text(attributes: &str, name: &str) -> String {
    let attributes: BTreeMap<String, &RawValue> =
        serde_json::from_str(attributes).unwrap_or_default();
    let json = attributes.get(name).map_or("null", |value| value.get());
    match json.as_bytes().first() {
        Some(b'n') => String::new(),
        Some(b'"') => serde_json::from_str(json).unwrap_or_default(),
        Some(b'-' | b'0'..=b'9') => number_text(json).unwrap_or_else(|| json.to_owned()),
        _ => json.to_owned(),
    }
}

/// The form with an exponent, for a number that takes one. Integers keep all their digits.
fn number_text(json: &str) -> Option<String> {
    let scientific = match json.parse::<i128>() {
        Ok(integer) => format!("{integer:e}"),
        Err(_) => format!("{:e}", json.parse::<f64>().ok()?),
    };
    let (digits, exponent) = scientific.split_once('e')?;
    let exponent: i32 = exponent.parse().ok()?;
    (!(-4..6).contains(&exponent)).then(|| format!("{digits}e{exponent:+03}"))
}

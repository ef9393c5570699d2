//! Reading back what a sink holds. A reader creates and changes nothing.

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Holder, Key, Row, RowKey, SinkError, Snapshot, SourceCoverage};
use serde_json::{Value, json};

/// The attribute under which a manifest is read back: its file does not say the profile's.
pub(crate) const MANIFEST: &str = "resource";

/// One inventory's data in one backend, under one cluster label.
#[async_trait]
pub trait Reader: Send {
    /// Gives each stored row to `visit`. A table, file or stream that does not exist holds none.
    /// `expected` only tells which layout to look for where no record does.
    async fn read(&mut self, expected: &Snapshot, visit: Visitor) -> Result<Reading, SinkError>;

    /// Who wrote the data. It reads no row where a record tells.
    async fn holder(&mut self) -> Result<Holder, SinkError>;

    /// The inventories that have data here under the cluster label, as they are stored.
    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError>;

    /// The present coverage of every cluster and inventory that shares the sink with this one.
    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>, SinkError>;
}

/// Takes each stored row. It is owned, since some backends read on a thread of their own.
pub type Visitor = Box<dyn FnMut(Held) + Send>;

/// Something that a sink holds in the place of a row.
#[derive(Debug)]
pub enum Held {
    /// A row, as much of it as the sink keeps.
    Row(Row, Fidelity),
    /// The key or path of something that cannot be read as a row.
    Damaged(String),
}

/// What a reader found besides the rows.
#[derive(Debug, Default)]
pub struct Reading {
    /// Where it looked, for people.
    pub location: String,
    /// Whether something here, if only a record, is marked as this cluster label's and inventory's.
    pub is_labelled: bool,
    /// When the writer last exported or checked, where that is recorded.
    pub writer_seen: Option<Timestamp>,
    /// Things that a person should know.
    pub notes: Vec<String>,
}

/// Who holds an inventory's rows in a database or stream, and when that writer last exported or checked.
pub(crate) type LastWriter = (Holder, Option<Timestamp>);

impl Reading {
    pub(crate) fn of((holder, writer_seen): LastWriter, location: String) -> Self {
        Self { location, is_labelled: holder != Holder::Nobody, writer_seen, notes: Vec::new() }
    }
}

/// How much of a row survives being stored, from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fidelity {
    /// All of it.
    Exact,
    /// A database's own JSON type, which has neither U+0000 nor a negative zero.
    Json,
    /// Only the embedded object.
    Manifest,
}

impl Fidelity {
    /// The item that a row comes back as. `resource_attribute` holds its embedded object.
    pub fn item_of(self, row: &Row, resource_attribute: Option<&str>) -> Value {
        let mut item: Value = serde_json::from_str(&row.json()).unwrap_or_default();
        let Some(attributes) = item.get_mut("attributes") else { return row.json().into() };
        if attributes.is_null() {
            *attributes = json!({});
        }
        if self == Self::Manifest {
            *attributes = json!({ MANIFEST: attributes[resource_attribute.unwrap_or(MANIFEST)] });
        }
        if self == Self::Json { normalised(item) } else { item }
    }
}

fn normalised(value: Value) -> Value {
    let text = |text: String| text.replace('\0', "\u{fffd}");
    match value {
        Value::String(value) => text(value).into(),
        Value::Number(number) if number.as_f64() == Some(0.0) => 0.into(),
        Value::Array(items) => items.into_iter().map(normalised).collect(),
        Value::Object(map) => map.into_iter().map(|(k, v)| (text(k), normalised(v))).collect(),
        other => other,
    }
}

impl Held {
    /// Decodes a row that is stored under a key. It is damaged if it is about another object.
    pub(crate) fn keyed(key: RowKey<&str>, payload: &str, fidelity: Fidelity) -> Self {
        let row = Row::from_json(payload);
        match row.filter(|row| RowKey::of(row) == key) {
            Some(row) => Self::Row(row, fidelity),
            None => Self::Damaged(key.to_string()),
        }
    }
}

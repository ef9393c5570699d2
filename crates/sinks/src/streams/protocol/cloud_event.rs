//! The CloudEvents of one cluster and inventory: their keys, and their JSON in both directions.

use std::borrow::Cow;

use jiff::Timestamp;
use kollect_engine::{Destination, Owner, Row, RowPattern, StoredRow};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Record, quoted};

pub(super) const CONTENT_TYPE: &str = "application/cloudevents+json";
pub(super) const UPSERTED: &str = "dev.kollect.row.upserted";
pub(super) const DELETED: &str = "dev.kollect.row.deleted";
pub(super) const SYNCED: &str = "dev.kollect.inventory.synced";

const URI_START: &str = "urn:kollect:";
const ESCAPED_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// The CloudEvents `source` of one inventory, which tells its events from others in the stream.
pub(super) struct EventSource {
    /// What every key starts with.
    prefix: String,
    uri: String,
}

/// An event, with the attributes that vary.
#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    pub id: Cow<'a, str>,
    #[serde(borrow)]
    source: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    pub type_: Cow<'a, str>,
    #[serde(borrow)]
    pub subject: Cow<'a, str>,
    #[serde(borrow)]
    pub time: Cow<'a, str>,
    #[serde(borrow)]
    pub epoch: Cow<'a, str>,
    #[serde(borrow, default)]
    pub writer: Cow<'a, str>,
    /// The owner's source. The name `source` is taken by CloudEvents.
    #[serde(borrow, default)]
    origin: Cow<'a, str>,
    #[serde(borrow, default)]
    process: Cow<'a, str>,
    pub data: &'a RawValue,
}

impl Event<'_> {
    /// The cluster label and the inventory that its source names.
    pub fn cluster_and_inventory(&self) -> Option<(String, String)> {
        let (cluster, inventory) = self.source.strip_prefix(URI_START)?.split_once('/')?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decoded(cluster), decoded(inventory)))
    }

    pub fn owner(&self) -> Owner {
        let [writer, source, process] =
            [&self.writer, &self.origin, &self.process].map(|it| it.to_string());
        Owner { writer, source, process }
    }
}

/// A record of this source.
#[allow(clippy::large_enum_variant, reason = "one exists at a time, and most are events")]
pub(super) enum Entry<'a> {
    Event(Event<'a>),
    /// A message without a value, with its key.
    Tombstone(&'a str),
}

/// The `data` of a `synced` event.
#[derive(Deserialize, Serialize)]
pub(super) struct Synced {
    pub count: usize,
    pub partition: usize,
    pub partitions: usize,
    /// The offset of the epoch's first event in the partition, unless this is that event.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<u64>,
    pub unknown: Vec<RowPattern>,
    /// The coverage of each target. A retraction has none.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub coverage: Value,
}

/// Encodes the attributes that all events of one step share, for [`EventSource::encode`].
pub(super) fn shared_attributes(epoch: &str, owner: &Owner, time: Timestamp) -> String {
    let [epoch, writer, origin, process] =
        [epoch, &owner.writer, &owner.source, &owner.process].map(quoted);
    format!(
        r#""time":"{time:.6}","datacontenttype":"application/json","epoch":{epoch},"writer":{writer},"origin":{origin},"process":{process}"#
    )
}

impl EventSource {
    pub fn of(destination: &Destination) -> Self {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = destination;
        let parts = [cluster, inventory_namespace, inventory_name];
        let escaped = parts.map(|part| utf8_percent_encode(part, ESCAPED_IN_URI).to_string());
        Self {
            prefix: parts.map(|part| segment(part)).join("/") + "/",
            uri: format!("{URI_START}{}", escaped.join("/")),
        }
    }

    pub fn key(&self, row: &StoredRow<'_>) -> String {
        format!("{}{}/{}", self.prefix, segment(row.target_name), segment(row.uid))
    }

    /// A key for a `synced` event. No row has it.
    pub fn synced_key(&self, number: usize) -> String {
        format!("{}synced-{number}", self.prefix)
    }

    pub fn encode(&self, id: &str, type_: &str, key: &str, shared: &str, data: &str) -> String {
        let (uri, key) = (&self.uri, quoted(key));
        format!(
            r#"{{"specversion":"1.0","id":"{id}","source":"{uri}","type":"{type_}","subject":{key},{shared},"data":{data}}}"#
        )
    }

    /// Reads a record, or gives `None` if it is another source's.
    pub fn decode<'a>(&self, record: &Record<'a>) -> Option<Entry<'a>> {
        if record.key.is_some_and(|key| !key.starts_with(self.prefix.as_bytes())) {
            return None;
        }
        let Some(value) = record.value else {
            return std::str::from_utf8(record.key?).ok().map(Entry::Tombstone);
        };
        let event: Event = serde_json::from_slice(value).ok()?;
        (event.source == self.uri).then_some(Entry::Event(event))
    }
}

/// Escapes `/` in a part of a key, since objects read from files may have any UID.
/// `percent_encoding` would escape what is not ASCII too, and so change existing keys.
fn segment(text: &str) -> Cow<'_, str> {
    if text.contains(['/', '%']) {
        text.replace('%', "%25").replace('/', "%2F").into()
    } else {
        text.into()
    }
}

/// An item that a stream holds.
#[derive(Clone)]
pub(super) enum Item {
    /// Shared with a snapshot, so it costs no memory.
    Row(Row),
    Text(Box<(Identity, Box<str>)>),
}

/// An item without its attributes.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Identity {
    target_namespace: String,
    target_name: String,
    namespace: String,
    name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    group: String,
    version: String,
    kind: String,
    uid: String,
    #[serde(skip_deserializing)]
    attributes: (),
}

impl Item {
    pub fn parse(json: &str) -> Option<Self> {
        Some(Self::Text(Box::new((serde_json::from_str(json).ok()?, json.into()))))
    }

    /// Keeps only what the item is about.
    pub fn parse_identity(json: &str) -> Option<Self> {
        Some(Self::Text(Box::new((serde_json::from_str(json).ok()?, Box::default()))))
    }

    pub fn json(&self) -> String {
        match self {
            Self::Row(row) => row.json(),
            Self::Text(text) => text.1.to_string(),
        }
    }

    /// The item with null for its attributes.
    pub fn bare_json(&self) -> String {
        let identity = serde_json::from_str::<Identity>(&self.json());
        identity.and_then(|it| serde_json::to_string(&it)).unwrap_or_else(|_| "null".to_owned())
    }

    pub fn stored(&self) -> StoredRow<'_> {
        match self {
            Self::Row(row) => row.into(),
            Self::Text(text) => {
                let Identity { target_name, uid, group, kind, namespace, name, .. } = &text.0;
                StoredRow { target_name, uid, group, kind, namespace, name }
            }
        }
    }
}

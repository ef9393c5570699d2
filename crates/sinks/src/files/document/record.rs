//! The ownership record: which files one inventory of one cluster wrote through one sink.
//!
//! It is NDJSON: a header, then a line per file. Every later version keeps `version` in the header
//! and `path` in the other lines, so that an older writer can still keep clear of a newer one.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use kollect_engine::{Destination, Owner, Row, SinkError};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::paths::{is_safe, tidy};
use super::shape::Shape;
use super::store::Store;

/// The folder of all records.
pub(crate) const RECORDS: &str = ".kollect";
pub(super) const VERSION: u64 = 1;

/// The first line of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub(super) version: u64,
    pub(super) cluster: String,
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) sink: String,
    #[serde(flatten)]
    pub(super) owner: Owner,
    pub(super) shape: Shape,
    /// Equal for two sinks that would write the same files.
    pub(super) template: String,
}

/// What an owned file holds.
#[derive(Clone, Debug)]
pub(super) enum Holds {
    /// The inventory's rows, or a part of them.
    Document,
    /// A document of an earlier generation, which is kept but not read.
    Archive,
    /// An index or a set manifest.
    Listing,
    /// This very row.
    Row(Row),
    /// A row with this identity and a value that has not been read.
    UnreadRow(Row),
    /// A row that an adopted index lists, but whose file does not say which.
    SomeRow,
}

impl Holds {
    pub(super) fn row(&self) -> Option<&Row> {
        match self {
            Self::Row(row) | Self::UnreadRow(row) => Some(row),
            _ => None,
        }
    }

    /// The stored name, and the item's JSON fields without its attributes.
    fn fields(&self) -> (&'static str, &str) {
        match self {
            Self::Document => ("document", ""),
            Self::Archive => ("archive", ""),
            Self::Listing => ("listing", ""),
            Self::SomeRow => ("row", ""),
            Self::Row(row) | Self::UnreadRow(row) => {
                let tail = r#","attributes":}"#.len() + row.attributes_json().len();
                ("row", &row.json()[1..row.json().len() - tail])
            }
        }
    }
}

pub(super) type Files = BTreeMap<String, Holds>;

#[derive(Debug)]
pub(super) struct Record {
    pub(super) header: Header,
    pub(super) files: Files,
    /// Carried rows, kept here while the parts that hold them are being replaced.
    pub(super) in_transit: Vec<Row>,
}

impl Record {
    pub(super) fn new(header: Header, files: Files) -> Self {
        Self { header, files, in_transit: Vec::new() }
    }

    /// Reads a record. One that was damaged by hand counts as absent, and is written anew.
    pub(super) fn load(store: &mut dyn Store, path: &str) -> Result<Option<Self>, SinkError> {
        match store.parse(path, Self::parse)? {
            Some(Err(version)) => Err(SinkError::terminal(format!(
                "{path} has version {version}, and this Kollect reads version {VERSION}; upgrade it"
            ))),
            Some(Ok(record)) => Ok(record),
            None => Ok(None),
        }
    }

    /// Fails with the version of a record that is too new.
    fn parse(input: &mut dyn BufRead) -> Result<Option<Self>, u64> {
        let mut lines = json_lines(input);
        let header = lines.next().unwrap_or_default();
        if let Some(version) = header["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(version);
        }
        let Ok(header) = serde_json::from_value(header) else { return Ok(None) };
        let mut record = Self::new(header, Files::new());
        for line in lines {
            record.in_transit.extend(Row::from_item(&line["inTransit"]));
            record.files.extend(parse_file(line));
        }
        Ok(Some(record))
    }

    pub(super) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        serde_json::to_writer(&mut *out, &self.header)?;
        for (path, holds) in &self.files {
            out.write_all(b"\n{\"path\":")?;
            serde_json::to_writer(&mut *out, path)?;
            match holds.fields() {
                (name, "") => write!(out, r#","holds":"{name}"}}"#)?,
                (name, identity) => write!(out, r#","holds":"{name}",{identity}}}"#)?,
            }
        }
        for row in &self.in_transit {
            write!(out, "\n{{\"inTransit\":{}}}", row.json())?;
        }
        out.write_all(b"\n")
    }

    /// Whether both would be stored alike.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let ours = self.files.iter().map(|(path, holds)| (path, holds.fields()));
        let theirs = other.files.iter().map(|(path, holds)| (path, holds.fields()));
        self.header == other.header && ours.eq(theirs) && self.in_transit == other.in_transit
    }
}

/// The lines that are JSON objects.
pub(super) fn json_lines(input: &mut dyn BufRead) -> impl Iterator<Item = Value> {
    let lines = input.split(b'\n').map_while(Result::ok);
    lines.filter_map(|line| serde_json::from_slice(&line).ok().filter(Value::is_object))
}

fn parse_file(mut line: Value) -> Option<(String, Holds)> {
    let path = line["path"].as_str().filter(|path| is_safe(path))?.to_owned();
    let holds = match line["holds"].as_str()? {
        "document" => Holds::Document,
        "archive" => Holds::Archive,
        "listing" => Holds::Listing,
        "row" => {
            line["attributes"] = Value::Null;
            Row::from_item(&line).map_or(Holds::SomeRow, Holds::UnreadRow)
        }
        _ => return None,
    };
    Some((path, holds))
}

/// Names are percent-encoded, so that no two bindings share a path.
pub(super) fn path_of(
    cluster: &str,
    destination: &Destination,
    sink: &str,
    extension: &str,
) -> String {
    let Destination { inventory_namespace: namespace, inventory_name: name, .. } = destination;
    let names = [cluster, namespace, name, sink].map(encode).join("/");
    tidy(&format!("{RECORDS}/{names}{extension}"), extension)
}

fn encode(name: &str) -> String {
    let encode_byte = |(index, byte): (usize, u8)| {
        if byte.is_ascii_alphanumeric() || b"-_".contains(&byte) || byte == b'.' && index > 0 {
            char::from(byte).to_string()
        } else {
            format!("%{byte:02X}")
        }
    };
    match name {
        "" => "%".to_owned(),
        name => name.bytes().enumerate().map(encode_byte).collect(),
    }
}

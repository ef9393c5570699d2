//! The ownership record: which files one inventory of one cluster wrote through one sink, and
//! their coverage.
//!
//! It is NDJSON: a header, then a line per file. Every later version keeps `version` in the header
//! and `path` in the other lines, so that an older writer can still keep clear of a newer one.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};

use kollect_engine::{Owner, Row, SinkError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::file_view::FileView;
use super::paths::{RECORDS, expand, is_safe, tidy};
use super::shape::Shape;
use crate::coverage::InventoryCoverage;
use crate::files::{Result, or};

pub(crate) const VERSION: u64 = 1;
/// What is percent-encoded in the path of a record.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// The first line of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Header {
    pub(crate) version: u64,
    pub(crate) cluster: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) sink: String,
    #[serde(flatten)]
    pub(crate) owner: Owner,
    pub(crate) shape: Shape,
    /// The path template of the files. It is equal for two sinks that would write the same files.
    pub(crate) template: String,
}

impl Header {
    /// `namespace/name`.
    pub(crate) fn inventory(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    /// The cluster label and the inventory.
    pub(super) fn names(&self) -> (String, String) {
        (self.cluster.clone(), self.inventory())
    }

    /// The path template, with the cluster and the inventory filled in.
    pub(crate) fn path_pattern(&self) -> String {
        expand(&self.template, |word| match word {
            "cluster" => Some(or(&self.cluster, "default").to_owned()),
            "namespace" => Some(self.namespace.clone()),
            "name" => Some(self.name.clone()),
            _ => None,
        })
    }
}

/// The header as it is written.
#[derive(Serialize)]
struct FirstLine<'a> {
    #[serde(flatten)]
    header: &'a Header,
    coverage: &'a InventoryCoverage,
}

/// What an owned file holds.
#[derive(Clone, Debug)]
pub(crate) enum Holds {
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
    pub(crate) fn row(&self) -> Option<&Row> {
        match self {
            Self::Row(row) | Self::UnreadRow(row) => Some(row),
            _ => None,
        }
    }

    /// The stored name, and the item's JSON fields without its attributes.
    fn fields(&self) -> (&'static str, Option<String>) {
        match self {
            Self::Document => ("document", None),
            Self::Archive => ("archive", None),
            Self::Listing => ("listing", None),
            Self::SomeRow => ("row", None),
            Self::Row(row) | Self::UnreadRow(row) => ("row", Some(row.identity_json())),
        }
    }
}

/// Owned files, by path.
pub(crate) type Files = BTreeMap<String, Holds>;

#[derive(Debug)]
pub(crate) struct Record {
    pub(crate) header: Header,
    pub(crate) coverage: InventoryCoverage,
    pub(crate) files: Files,
    /// Carried rows, kept here while the parts that hold them are being replaced.
    pub(crate) in_transit: Vec<Row>,
    /// Whether a line could not be read, so that a file may be missing from `files`.
    pub(super) is_damaged: bool,
}

impl Record {
    pub(crate) fn new(header: Header, files: Files) -> Self {
        let (coverage, in_transit, is_damaged) = Default::default();
        Self { header, coverage, files, in_transit, is_damaged }
    }

    /// Reads a record. One whose header is damaged counts as absent, and is written anew.
    pub(crate) fn load(store: &mut dyn FileView, path: &str) -> Result<Option<Self>> {
        store.parse(path, |input| Self::parse(path, input))?.unwrap_or(Ok(None))
    }

    fn parse(path: &str, input: &mut dyn BufRead) -> Result<Option<Self>> {
        let mut lines = json_lines(input);
        let header = lines.find(Value::is_object).unwrap_or_default();
        if let Some(version) = header["version"].as_u64().filter(|version| *version > VERSION) {
            return Err(SinkError::terminal(format!(
                "{path} has version {version}, and this Kollect reads version {VERSION}; upgrade it"
            )));
        }
        let coverage = InventoryCoverage::parse(&header["coverage"]);
        let Ok(header) = serde_json::from_value(header) else { return Ok(None) };
        let mut record = Self { coverage, ..Self::new(header, Files::new()) };
        for line in lines {
            let (row, file) = (Row::from_item(&line["inTransit"]), parse_file(line));
            record.is_damaged |= row.is_none() && file.is_none();
            record.in_transit.extend(row);
            record.files.extend(file);
        }
        Ok(Some(record))
    }

    pub(crate) fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let first = FirstLine { header: &self.header, coverage: &self.coverage };
        serde_json::to_writer(&mut *out, &first)?;
        for (path, holds) in &self.files {
            out.write_all(b"\n{\"path\":")?;
            serde_json::to_writer(&mut *out, path)?;
            match holds.fields() {
                (name, None) => write!(out, r#","holds":"{name}"}}"#)?,
                (name, Some(identity)) => write!(out, r#","holds":"{name}",{identity}}}"#)?,
            }
        }
        for row in &self.in_transit {
            write!(out, "\n{{\"inTransit\":{}}}", row.json())?;
        }
        out.write_all(b"\n")
    }

    /// Whether both would be stored alike, but for the times and wording of their coverage.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        let ours = self.files.iter().map(|(path, holds)| (path, holds.fields()));
        let theirs = other.files.iter().map(|(path, holds)| (path, holds.fields()));
        self.header == other.header
            && self.coverage.has_the_state_of(&other.coverage)
            && ours.eq(theirs)
            && self.in_transit == other.in_transit
            && self.is_damaged == other.is_damaged
    }

    /// The files that should hold rows and are gone.
    pub(super) fn missing_files(&self, store: &mut dyn FileView) -> Result<Vec<&String>> {
        let mut missing = Vec::new();
        for (path, holds) in &self.files {
            if !matches!(holds, Holds::Archive | Holds::Listing) && !store.has_file(path)? {
                missing.push(path);
            }
        }
        Ok(missing)
    }
}

/// The lines that are not blank. One that is not JSON is null.
fn json_lines(input: &mut dyn BufRead) -> impl Iterator<Item = Value> {
    let lines = input.split(b'\n').map_while(Result::ok);
    let lines = lines.filter(|line| !line.trim_ascii().is_empty());
    lines.map(|line| serde_json::from_slice(&line).unwrap_or_default())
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

/// The path of a binding's record, from its cluster label, namespace, inventory and sink. These are
/// percent-encoded, so that no two bindings share a path.
pub(super) fn path_of(names: [&str; 4], extension: &str) -> String {
    tidy(&format!("{RECORDS}/{}{extension}", names.map(encode).join("/")), extension)
}

/// The cluster label and the inventory in a path, if a record could have that path. A cluster
/// without a label is `default` there.
pub(crate) fn names_in(path: &str) -> Option<(String, String)> {
    let names = Vec::from_iter(path.split('/'));
    let [RECORDS, cluster, namespace, name, sink] = names[..] else { return None };
    let [cluster, namespace, name] =
        [cluster, namespace, name].map(|name| percent_decode_str(name).decode_utf8_lossy());
    (!sink.starts_with('.')).then(|| (cluster.into_owned(), format!("{namespace}/{name}")))
}

fn encode(name: &str) -> String {
    match name.strip_prefix('.') {
        _ if name.is_empty() => "%".to_owned(),
        Some(rest) => format!("%2E{}", utf8_percent_encode(rest, ESCAPED)),
        None => utf8_percent_encode(name, ESCAPED).to_string(),
    }
}

/// Gives `visit` each file that a record other than `ours` claims, after that record's path.
pub(super) fn foreign_claims(
    store: &mut dyn FileView,
    ours: &[&str],
    mut visit: impl FnMut(&str, &str),
) -> Result<()> {
    for record in store.records()?.iter().filter(|path| !ours.contains(&path.as_str())) {
        store.read(record, &mut |input| {
            for line in json_lines(input) {
                line["path"].as_str().inspect(|file| visit(record, file));
            }
        })?;
    }
    Ok(())
}

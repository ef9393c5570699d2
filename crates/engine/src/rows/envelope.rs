//! The JSON document around a list of rows.

use std::collections::BTreeMap;
use std::io::{self, Write};

use jiff::Timestamp;
use kollect_api::API_VERSION;
use kollect_extract::{write_canonical, write_canonical_str};
use sha2::{Digest, Sha256};

use super::Row;
use crate::Coverage;

/// A document's place in an export that was split.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    /// Counted from 1.
    pub index: usize,
    /// The number of parts.
    pub total: usize,
}

/// The envelope's fields that do not follow from its rows.
#[derive(Clone, Copy, Debug)]
pub struct Envelope<'a> {
    /// The inventory's generation; left out when 0.
    pub generation: i64,
    /// Left out for an export in one piece.
    pub part: Option<Part>,
    /// The time of the export.
    pub exported_at: Timestamp,
    /// The cluster label; left out when empty.
    pub cluster: &'a str,
    /// The targets whose rows may be missing; left out when there is none.
    pub incomplete: &'a [String],
    /// The coverage of each target. Only the first part has it, and it is left out when empty.
    pub coverage: Option<&'a BTreeMap<String, Coverage>>,
}

impl Envelope<'_> {
    /// The targets whose coverage is not whole.
    pub fn incomplete_of(coverage: &BTreeMap<String, Coverage>) -> Vec<String> {
        let targets = coverage.iter().filter(|(name, it)| !name.is_empty() && !it.state.is_whole());
        targets.map(|(name, _)| name.clone()).collect()
    }

    /// Writes the document for rows in export order, without a final newline.
    pub fn write<'r>(
        &self,
        rows: impl Iterator<Item = &'r Row> + Clone,
        out: &mut impl Write,
    ) -> io::Result<()> {
        let mut count = 0;
        let checksum = checksum(rows.clone().inspect(|_| count += 1));
        out.write_all(&self.head(&checksum, count, self.exported_at))?;
        each_piece(rows, |piece| out.write_all(piece))?;
        out.write_all(b"}")
    }

    /// The document's length for an `items` array of `items_bytes`.
    ///
    /// The time counts at its longest, so that one snapshot always has one size.
    pub fn size(&self, item_count: usize, items_bytes: u64) -> u64 {
        let head = self.head(&"0".repeat(64), item_count, Timestamp::constant(0, 1));
        head.len() as u64 + items_bytes + 1
    }

    fn head(&self, checksum: &str, item_count: usize, exported_at: Timestamp) -> Vec<u8> {
        let mut head = format!(r#"{{"schemaVersion":"{API_VERSION}","checksum":"{checksum}""#);
        if self.generation != 0 {
            head += &format!(r#","generation":{}"#, self.generation);
        }
        if let Some(Part { index, total }) = self.part {
            head += &format!(r#","partIndex":{index},"partTotal":{total}"#);
        }
        head += &format!(r#","itemCount":{item_count},"exportedAt":"{exported_at}""#);
        let mut head = head.into_bytes();
        if !self.cluster.is_empty() {
            head.extend_from_slice(br#","cluster":"#);
            write_canonical_str(&mut head, self.cluster);
        }
        for (index, target) in self.incomplete.iter().enumerate() {
            head.extend_from_slice(if index == 0 { br#","incomplete":["# } else { b"," });
            write_canonical_str(&mut head, target);
        }
        if !self.incomplete.is_empty() {
            head.push(b']');
        }
        let is_first = self.part.is_none_or(|part| part.index == 1);
        if let Some(coverage) = self.coverage.filter(|it| is_first && !it.is_empty()) {
            head.extend_from_slice(br#","coverage":"#);
            write_canonical(&mut head, &serde_json::json!(coverage));
        }
        head.extend_from_slice(br#","items":"#);
        head
    }
}

/// The hex SHA-256 of the `items` array of rows in export order.
pub fn checksum<'r>(rows: impl Iterator<Item = &'r Row>) -> String {
    let mut hasher = Sha256::new();
    let Ok(()) = each_piece(rows, |piece| {
        hasher.update(piece);
        Ok::<(), std::convert::Infallible>(())
    });
    hex::encode(hasher.finalize())
}

/// RFC 3339 in UTC and whole seconds, as Kubernetes writes times.
pub fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

fn each_piece<'r, E>(
    rows: impl Iterator<Item = &'r Row>,
    mut take: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), E> {
    let mut json = Vec::new();
    take(b"[")?;
    for (index, row) in rows.enumerate() {
        json.clear();
        json.extend((index > 0).then_some(b','));
        row.write_json(&mut json);
        take(&json)?;
    }
    take(b"]")
}

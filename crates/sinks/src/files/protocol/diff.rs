//! Compares stored rows with a snapshot.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::io::{self, BufRead};

use kollect_api::API_VERSION;
use kollect_engine::{
    Change, Comparison, Envelope, Row, RowKey, RowStatus, SinkError, Snapshot, Step, StoredRow,
    checksum,
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use super::format::{Codec, DocumentInfo};
use super::{Tally, parse};
use crate::coverage::InventoryCoverage;

/// Compares stored rows with a snapshot, one by one.
pub(crate) struct RowDiff<'a> {
    snapshot: &'a Snapshot,
    comparison: Comparison<'a>,
    live: OnceCell<HashSet<RowKey<&'a str>>>,
    /// The rows that the step removes. They are gone even where the snapshot knows nothing else.
    removed: HashSet<RowKey<&'a str>>,
    carried: BTreeMap<RowKey, Row>,
    last_carried: Option<Row>,
    /// The rows that are in the tally. One may be in several files, if a writer left stale parts.
    counted: HashSet<RowKey>,
    tally: Tally,
}

/// A document that was read to its end.
#[derive(Debug)]
pub(crate) struct StoredDocument {
    info: DocumentInfo,
    digest: Vec<u8>,
    has_foreign_fields: bool,
}

impl<'a> RowDiff<'a> {
    pub(crate) fn new(snapshot: &'a Snapshot, step: Step<'a>) -> Self {
        let changes = if let Step::Changes(changes) = step { changes } else { &[] };
        let removed = changes.iter().filter_map(|change| match change {
            Change::Removed(row) => Some(RowKey::of(row)),
            _ => None,
        });
        Self {
            snapshot,
            comparison: Comparison::new(snapshot),
            live: OnceCell::new(),
            removed: removed.collect(),
            carried: BTreeMap::new(),
            last_carried: None,
            counted: HashSet::new(),
            tally: Tally::default(),
        }
    }

    /// Whether a stored row must be left alone. Asking does not mark it as found.
    pub(super) fn is_unknown(&self, row: &Row) -> bool {
        self.snapshot.is_unknown(&StoredRow::from(row))
            && !self.removed.contains(&RowKey::of(row))
            && !self
                .live
                .get_or_init(|| self.snapshot.rows().map(RowKey::of).collect())
                .contains(&RowKey::of(row))
    }

    /// Marks a stored row as found, and says what the snapshot knows of it.
    pub(super) fn status(&mut self, row: &Row) -> RowStatus<'a> {
        match self.comparison.meet(&StoredRow::from(row)) {
            RowStatus::Unknown if self.removed.contains(&RowKey::of(row)) => RowStatus::Gone,
            status => status,
        }
    }

    /// Compares every row of a document. A file that is not a document gives `InvalidData`.
    pub(crate) fn read(
        &mut self,
        codec: &dyn Codec,
        input: &mut dyn BufRead,
    ) -> io::Result<StoredDocument> {
        let mut hasher = Sha256::new();
        let (mut has_foreign_fields, mut has_other_items) = (false, false);
        let info = codec.read(input, &mut |item| match Row::from_item(&item) {
            Some(row) => {
                let fields = 8 + usize::from(!row.gvk().group.is_empty());
                has_foreign_fields |= item.as_object().is_some_and(|item| item.len() != fields);
                hasher.update(row.json());
                self.add(row);
            }
            None => has_other_items = true,
        })?;
        if has_other_items {
            return Err(parse::invalid("it holds an item that is not a row".to_owned()));
        }
        Ok(StoredDocument { info, digest: hasher.finalize().to_vec(), has_foreign_fields })
    }

    /// Carries a row that was kept outside the documents, if it is unknown.
    pub(super) fn carry_if_unknown(&mut self, row: &Row) {
        if self.is_unknown(row) {
            self.add(row.clone());
        }
    }

    fn add(&mut self, stored: Row) {
        let owned_key = || RowKey::of(&stored).into_owned();
        match self.status(&stored) {
            RowStatus::Live(row) if *row != stored && self.counted.insert(owned_key()) => {
                self.tally.changed(Some(&stored), row);
            }
            RowStatus::Gone if self.counted.insert(owned_key()) => self.tally.removed(&stored),
            RowStatus::Unknown => {
                let key = owned_key();
                let row = self.last_carried.iter().fold(stored, Row::sharing_with);
                self.last_carried = Some(self.carried.entry(key).or_insert(row).clone());
            }
            RowStatus::Live(_) | RowStatus::Gone => {}
        }
    }

    /// Gives the stored rows that the snapshot does not know, and what differs among the others.
    pub(crate) fn finish(mut self) -> (Vec<Row>, Tally) {
        self.comparison.missing().for_each(|row| self.tally.added(row));
        (self.carried.into_values().collect(), self.tally)
    }
}

impl StoredDocument {
    /// The envelope's cluster label, or empty.
    pub(crate) fn cluster(&self) -> &str {
        let cluster = self.info.head.as_ref().and_then(|head| head.get("cluster"));
        cluster.and_then(Value::as_str).unwrap_or_default()
    }

    /// The envelope's coverage.
    pub(crate) fn coverage(&self) -> InventoryCoverage {
        let coverage = self.info.head.as_ref().and_then(|head| head.get("coverage"));
        coverage.map(InventoryCoverage::parse).unwrap_or_default()
    }

    /// Whether writing these rows would change nothing but the time. A missing cluster label
    /// does not count, since the Go operator wrote none.
    pub(crate) fn holds(&self, envelope: &Envelope<'_>, rows: &[Row]) -> bool {
        let mut hasher = Sha256::new();
        rows.iter().for_each(|row| hasher.update(row.json()));
        self.info.is_alike
            && !self.has_foreign_fields
            && self.digest[..] == hasher.finalize()[..]
            && self.info.head.as_ref().is_none_or(|head| self.has_head(head, envelope, rows))
    }

    fn has_head(&self, head: &Map<String, Value>, envelope: &Envelope<'_>, rows: &[Row]) -> bool {
        let wanted = [
            ("schemaVersion", json!(API_VERSION)),
            ("checksum", json!(checksum(rows.iter()))),
            ("generation", json!(Some(envelope.generation).filter(|number| *number != 0))),
            ("partIndex", json!(envelope.part.map(|part| part.index))),
            ("partTotal", json!(envelope.part.map(|part| part.total))),
            ("itemCount", json!(rows.len())),
            ("incomplete", json!(Some(envelope.incomplete).filter(|names| !names.is_empty()))),
        ];
        wanted.iter().all(|(field, value)| head.get(*field).unwrap_or(&Value::Null) == value)
            && head.contains_key("exportedAt")
            && ["", envelope.cluster].contains(&self.cluster())
    }
}

/// The snapshot's rows and the carried ones, in export order.
pub(crate) fn merge(snapshot: &Snapshot, carried: &[Row]) -> Vec<Row> {
    let mut rows: Vec<Row> = snapshot.rows().chain(carried).cloned().collect();
    if !carried.is_empty() {
        rows.sort_by(|a, b| a.export_order().cmp(&b.export_order()));
    }
    rows
}

/// The error for a damaged document that is not replaced, since it may hold unknown rows.
pub(crate) fn may_hold_unknown_rows(path: &str, cause: &io::Error) -> SinkError {
    SinkError::transient(format!(
        "{path} cannot be read back ({cause}), and it may hold rows that cannot be collected now; \
         restore or delete the file, or get every target collecting again"
    ))
}

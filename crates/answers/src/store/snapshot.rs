//! Rows in memory as a store. It has no past.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Change, Period, Row, RowVersion, SinkError, Snapshot, SourceCoverage};
use kollect_sinks::{
    CONTAINERS, ContainerQuery, ContainerRow, ContainerVisitor, Fidelity, OWNER, POD, When, Window,
};
use serde_json::Value;

use super::{Cursor, Entry, EntryVisitor, Field, Filter, Held, Order, Page, Store, StoredCoverage};

/// Snapshots of any number of clusters and inventories.
pub struct SnapshotStore(pub Vec<Part>);

/// The rows of one inventory in one cluster.
pub struct Part {
    /// The cluster label, or empty.
    pub cluster: String,
    /// `namespace/name`, as the inventory would be stored.
    pub inventory: String,
    /// The rows, and the coverage of each target.
    pub snapshot: Snapshot,
}

impl Part {
    pub(super) fn sources(&self) -> impl Iterator<Item = SourceCoverage> {
        self.snapshot.targets.iter().map(|(target, rows)| SourceCoverage {
            cluster: self.cluster.clone(),
            inventory: self.inventory.clone(),
            target: target.clone(),
            coverage: rows.coverage.clone(),
        })
    }

    /// The text of each of [`Field::IDENTITY`].
    fn identity<'a>(&'a self, row: &'a Row) -> [&'a str; 8] {
        let (id, gvk, target) = (row.object(), row.gvk(), row.target_name());
        let Self { cluster, inventory, .. } = self;
        [cluster, id.namespace(), &gvk.kind, id.name(), &gvk.group, target, inventory, id.uid()]
    }

    /// A field's text, and whether it is a number.
    fn text(&self, row: &Row, field: &Field) -> (String, bool) {
        let Field::Attribute(name) = field else {
            let mut texts = Field::IDENTITY.into_iter().zip(self.identity(row));
            return (texts.find(|(it, _)| it == field).map_or("", |it| it.1).to_owned(), false);
        };
        let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
        match &attributes[name] {
            Value::String(text) => (text.clone(), false),
            value @ (Value::Number(_) | Value::Bool(_)) => (value.to_string(), value.is_number()),
            _ => (String::new(), false),
        }
    }
}

/// What a row is sorted by.
#[derive(PartialEq, PartialOrd)]
struct SortKey<'a> {
    number: f64,
    text: String,
    identity: [&'a str; 8],
}

impl<'a> SortKey<'a> {
    fn of(part: &'a Part, row: &'a Row, by: Option<&Field>) -> Self {
        let (text, is_number) = by.map(|field| part.text(row, field)).unwrap_or_default();
        let number = if is_number { &text } else { Order::NO_NUMBER }.parse().unwrap_or_default();
        Self { number, text, identity: part.identity(row) }
    }

    fn at(Cursor(values): &'a Cursor) -> Option<Self> {
        let [number, text, identity @ ..] = <&[String; 10]>::try_from(&values[..]).ok()?;
        let identity = identity.each_ref().map(String::as_str);
        Some(Self { number: number.parse().ok()?, text: text.clone(), identity })
    }

    fn cursor(&self) -> Cursor {
        let leading = [format!("{:e}", self.number), self.text.clone()];
        Cursor(leading.into_iter().chain(self.identity.map(str::to_owned)).collect())
    }
}

impl SnapshotStore {
    fn admitted<'a>(
        &'a self,
        filter: &Filter,
        at: Option<Timestamp>,
    ) -> Result<impl Iterator<Item = (&'a Part, &'a Row)>, SinkError> {
        let rows = self.present(at)?.iter();
        let rows = rows.flat_map(|part| part.snapshot.rows().map(move |row| (part, row)));
        Ok(rows.filter(|(part, row)| filter.admits_row(&|field| part.text(row, field).0)))
    }

    fn present(&self, at: Option<Timestamp>) -> Result<&[Part], SinkError> {
        at.map_or(Ok(&self.0), |_| Err(has_no_past()))
    }
}

#[async_trait]
impl Store for SnapshotStore {
    async fn coverage(&self, at: Option<Timestamp>) -> Result<StoredCoverage, SinkError> {
        let sources = self.present(at)?.iter().flat_map(Part::sources).collect();
        Ok(StoredCoverage { sources, ..StoredCoverage::default() })
    }

    async fn rows(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        order: &Order,
        page: &Page,
        mut visit: EntryVisitor<Held>,
    ) -> Result<Option<Cursor>, SinkError> {
        let compare = |a: &SortKey<'_>, b: &SortKey<'_>| {
            let ordering = a.partial_cmp(b).unwrap_or(Ordering::Equal);
            if order.is_descending { ordering.reverse() } else { ordering }
        };
        let after = page.after.as_ref().map(|it| SortKey::at(it).ok_or_else(Cursor::invalid));
        let (after, mut rows) = (after.transpose()?, Vec::new());
        for (part, row) in self.admitted(filter, at)? {
            let key = SortKey::of(part, row, order.by.as_ref());
            if after.as_ref().is_none_or(|after| compare(&key, after).is_gt()) {
                rows.push((key, part, row));
            }
        }
        let limit = page.limit.map(usize::from).filter(|limit| *limit < rows.len());
        if let Some(limit) = limit {
            rows.select_nth_unstable_by(limit, |a, b| compare(&a.0, &b.0));
            rows.truncate(limit);
        }
        rows.sort_unstable_by(|a, b| compare(&a.0, &b.0));
        for (_, Part { cluster, inventory, .. }, row) in &rows {
            let value = Held::Row(Row::clone(row), Fidelity::Exact);
            visit(Entry { cluster: cluster.clone(), inventory: inventory.clone(), value });
        }
        Ok(limit.and(rows.last()).map(|(key, ..)| key.cursor()))
    }

    async fn count_by(
        &self,
        filter: &Filter,
        at: Option<Timestamp>,
        field: &Field,
    ) -> Result<BTreeMap<String, u64>, SinkError> {
        let mut counts = BTreeMap::new();
        for (part, row) in self.admitted(filter, at)? {
            *counts.entry(part.text(row, field).0).or_default() += 1;
        }
        Ok(counts)
    }

    async fn versions(
        &self,
        _: &Filter,
        _: &Page,
    ) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>), SinkError> {
        Err(has_no_past())
    }

    async fn changes(
        &self,
        _: &Filter,
        _: Window,
        _: EntryVisitor<(Timestamp, Change)>,
    ) -> Result<u64, SinkError> {
        Err(has_no_past())
    }

    async fn periods(&self, _: Window) -> Result<Vec<Entry<(String, Period)>>, SinkError> {
        Err(has_no_past())
    }

    async fn containers(
        &self,
        ContainerQuery { filter, when, .. }: ContainerQuery,
        mut visit: ContainerVisitor,
    ) -> Result<(), SinkError> {
        let at = match when {
            When::Now => None,
            When::At(time) => Some(time),
            When::Until(_) => return Ok(()),
        };
        for (part, row) in self.admitted(&filter.with(Field::Target, [CONTAINERS]), at)? {
            let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
            let text = |name| attributes[name].as_str().unwrap_or_default();
            let json = |name| attributes.get(name).map(Value::to_string).unwrap_or_default();
            visit(ContainerRow {
                cluster: &part.cluster,
                inventory: &part.inventory,
                namespace: row.object().namespace(),
                kind: &row.gvk().kind,
                name: row.object().name(),
                owner: text(OWNER),
                team: text("team"),
                labels: &json("labels"),
                containers: &json(CONTAINERS),
                valid: None,
            });
        }
        Ok(())
    }

    async fn clusters_with_pods(
        &self,
        at: Option<Timestamp>,
    ) -> Result<BTreeSet<String>, SinkError> {
        let pods = Filter::default().with(Field::Target, [CONTAINERS]).with(Field::Kind, [POD]);
        Ok(self.count_by(&pods, at, &Field::Cluster).await?.into_keys().collect())
    }
}

fn has_no_past() -> SinkError {
    SinkError::terminal(
        "a fresh collection has no past; name a database that keeps history, with --sqlite FILE, \
         --postgres DSN or --sink NAME",
    )
}

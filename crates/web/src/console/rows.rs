//! The rows of one target in any store: a page, the counts of a field's values, or a file.
//!
//! They are judged here, by the read API's filters, so that these mean the same for every store.
//! Clusters are read one by one, so that a page without an order of its own reads only the first few.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::ensure;
use axum::body::{Body, Bytes};
use axum::response::Response;
use futures::{StreamExt, TryStreamExt, stream};
use kollect_answers::AnswerCoverage;
use kollect_answers::query::stand_ins;
use kollect_answers::store::{
    Cursor, Entry, Field as Stored, Filter, Gathering, Held, Order, Page,
};
use kollect_engine::{Column, Row};
use kollect_extract::scrub_stored;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;

use super::request::{MOST_ROWS, Request};
use crate::cache::{Lane, apart};
use crate::counts::Counts;
use crate::error::Result;
use crate::field::{Comparable, Field, column_json, compare_keys};
use crate::sheet::{Line, Sheet};
use crate::spreadsheet;

/// The field that no row has in itself.
const CLUSTER: &str = "cluster";
/// How many rows a download holds at a time.
const BATCH: usize = 5000;
const DAMAGED: &str =
    "a stored row is damaged; `kollect verify` names it, and an export repairs it";

/// A row with its cluster, and what it is sorted by.
type Kept = (Option<Comparable>, String, Row);

/// Reads the rows that a request selects.
struct Scan<'a> {
    request: &'a Request,
    covered: AnswerCoverage,
    /// The order in which a store gives each cluster's rows.
    order: Order,
}

/// What the rows that a store gives add up to.
#[derive(Default)]
struct Tally<T> {
    value: T,
    /// The last row, which another inventory or a target of the same name may have too.
    last: Option<Row>,
    is_damaged: bool,
}

impl<'a> Scan<'a> {
    async fn new(request: &'a Request) -> anyhow::Result<Self> {
        Ok(Self { request, covered: request.covered().await?, order: Order::default() })
    }

    fn clusters(&self) -> Vec<String> {
        let reporting = self.covered.sources.iter().filter(|it| !it.inventory.is_empty());
        BTreeSet::from_iter(reporting.map(|it| it.cluster.clone())).into_iter().collect()
    }

    /// Whether each row of the store is one of the answer, so that the store can count and cut.
    fn takes_all(&self) -> bool {
        let mut sources = self.covered.sources.chunk_by(|a, b| a.cluster == b.cluster);
        self.request.selection.filters.is_empty() && sources.all(|it| it.len() == 1)
    }

    /// The filter for a cluster. Every index starts with the inventory, so it names those.
    fn filter(&self, cluster: &str) -> Filter {
        let own = self.covered.sources.iter().filter(|it| it.cluster == cluster);
        let filter = self.request.question.filter().with(Stored::Cluster, [cluster]);
        let words = self.request.selection.filters.iter().filter_map(|it| it.word());
        words.fold(filter.with(Stored::Inventory, own.map(|it| &it.inventory)), Filter::hinting)
    }

    /// Gives `visit` each row that passes, among a page of a cluster's.
    async fn read<T: Default + Send + 'static>(
        &mut self,
        cluster: &str,
        page: &Page,
        value: &mut T,
        visit: impl Fn(&mut T, String, Row) + Send + 'static,
    ) -> anyhow::Result<Option<Cursor>> {
        let Request { question, opened, selection, .. } = self.request;
        let (selection, is_stored) = (selection.clone(), !opened.is_live || question.at.is_some());
        let tally = Gathering::new(Tally { value: std::mem::take(value), ..Tally::default() });
        let shared = tally.clone();
        let take = move |Entry { cluster, value, .. }| {
            shared.with(|tally| {
                let Held::Row(row, _) = value else { return tally.is_damaged = true };
                let is_same = |it: &Row| {
                    it.object() == row.object() && it.attributes_json() == row.attributes_json()
                };
                if tally.last.replace(row.clone()).is_some_and(|it| is_same(&it)) {
                    return;
                }
                // Before the filters, or they would tell what is hidden.
                let row = if is_stored { scrubbed(row) } else { row };
                if selection.takes(&row) {
                    visit(&mut tally.value, cluster, row);
                }
            });
        };
        let (store, filter) = (opened.stores.at(question.at), self.filter(cluster));
        let next = store.rows(&filter, question.at, &self.order, page, Box::new(take)).await?;
        let tally = tally.take();
        if tally.is_damaged {
            self.covered.add_damage(cluster, DAMAGED);
        }
        *value = tally.value;
        Ok(next)
    }

    /// The target's attributes: those of its profile or preset, and then these others.
    fn columns(&self, seen: BTreeSet<String>) -> anyhow::Result<Vec<Column>> {
        let (target, known) =
            (self.request.question.targets.concat(), &self.request.opened.columns);
        let mut columns = match known.get(&target).filter(|_| !self.clusters().is_empty()) {
            Some(columns) => columns.clone(),
            None => stand_ins::named(|name| name == target)?.remove(&target).unwrap_or_default(),
        };
        let others =
            Vec::from_iter(seen.iter().filter(|name| columns.iter().all(|it| it.name != **name)));
        columns.extend(others.into_iter().map(|name| Column::new(name, "")));
        Ok(columns)
    }
}

/// The field of this name, if a store can sort and count by it.
fn stored_field(name: &str) -> Option<Stored> {
    match name {
        CLUSTER => Some(Stored::Cluster),
        "namespace" => Some(Stored::Namespace),
        "kind" => Some(Stored::Kind),
        "name" => Some(Stored::Name),
        _ => None,
    }
}

/// An earlier release may have stored a credential.
fn scrubbed(row: Row) -> Row {
    let mut item: Value = serde_json::from_str(&row.json()).unwrap_or_default();
    scrub_stored(&mut item);
    Row::from_item(&item).unwrap_or(row)
}

fn attribute_names(row: &Row) -> impl Iterator<Item = String> + use<> {
    let attributes = serde_json::from_str::<BTreeMap<String, &RawValue>>(row.attributes_json());
    Vec::from_iter(attributes.unwrap_or_default().into_keys()).into_iter()
}

pub(super) async fn page(request: &Request) -> anyhow::Result<Sheet> {
    let (mut scan, mut kept) = (Scan::new(request).await?, Vec::<Kept>::new());
    let ((offset, limit), selection) = (request.paging, Arc::new(request.selection.clone()));
    // One more tells whether there is a next page.
    let (wanted, is_sorted) = (offset + limit + 1, selection.sort.is_some());
    // What a store can sort by, it also cuts. Those fields are in the order of their bytes.
    let own =
        selection.sort.as_ref().and_then(|it| Some((stored_field(it.field.identity_name()?)?, it)));
    let own_field = own.as_ref().map(|(_, sort)| sort.field.clone());
    if let Some((by, sort)) = own {
        scan.order = Order { by: Some(by), is_descending: sort.descending };
    }
    let is_in_order = !is_sorted || own_field.is_some();
    let sort_key = {
        let selection = Arc::clone(&selection);
        move |row: &Row| match &own_field {
            Some(field) => Some(Comparable::Text(field.texts(row).concat().into_bytes())),
            None => selection.sort_key(row),
        }
    };
    let is_descending = selection.sort.as_ref().is_some_and(|it| it.descending);
    let cut = move |kept: &mut Vec<Kept>| {
        // It is stable, so rows with equal keys stay as the store gave them.
        kept.sort_by(|a, b| compare_keys(&a.0, &b.0, is_descending));
        kept.truncate(wanted);
    };
    for cluster in scan.clusters() {
        let (needed, mut own) = (if is_sorted { wanted } else { wanted - kept.len() }, Vec::new());
        // A damaged row takes a place in the store's page, and none in this one.
        let mut next = Some(None);
        while let Some(after) = next.filter(|_| own.len() < needed) {
            let limit =
                NonZeroUsize::new(needed - own.len()).filter(|_| is_in_order && scan.takes_all());
            let sort_key = sort_key.clone();
            let keep = move |own: &mut Vec<Kept>, cluster, row| {
                own.push((sort_key(&row), cluster, row));
                if own.len() > wanted + BATCH / 5 {
                    cut(own);
                }
            };
            next = scan.read(&cluster, &Page { after, limit }, &mut own, keep).await?.map(Some);
        }
        kept.append(&mut own);
        cut(&mut kept);
    }
    let shown = || kept.iter().skip(offset).take(limit);
    let columns = scan.columns(shown().flat_map(|it| attribute_names(&it.2)).collect())?;
    let head = json!({
        "coverage": request.coverage_json(&scan.covered),
        "columns": Vec::from_iter(columns.iter().map(column_json)),
        "hasMore": kept.len() == wanted && offset + limit <= MOST_ROWS,
    });
    let line = |(_, cluster, row): &Kept| {
        let mut item: Value = serde_json::from_str(&row.json()).unwrap_or_default();
        item[CLUSTER] = cluster.as_str().into();
        Line::new(&item)
    };
    Ok(Sheet::new(&head, &[], shown().map(line)).into_one_page())
}

/// The number of rows, and a line for each value of `by` unless that is empty.
pub(super) async fn counts(request: &Request) -> anyhow::Result<Sheet> {
    let (mut scan, Request { question, by, .. }) = (Scan::new(request).await?, request);
    let stored =
        stored_field(if by.is_empty() { CLUSTER } else { by }).filter(|it| *it != Stored::Name);
    let mut tally = (0, Counts::default());
    if let Some(field) = stored.filter(|_| scan.takes_all()) {
        let store = request.opened.stores.at(question.at);
        let counts = store.count_by(&question.filter(), question.at, &field).await?;
        (tally.0, tally.1.by_value) = (counts.values().sum(), counts.into_iter().collect());
    } else {
        for cluster in scan.clusters() {
            let field = Some(by)
                .filter(|it| !matches!(it.as_str(), "" | CLUSTER))
                .map(|it| Field::named(it));
            let count = move |(rows, counts): &mut (u64, Counts), cluster: String, row: Row| {
                *rows += 1;
                if counts.by_value.len() <= MOST_ROWS {
                    counts.add(
                        field.as_ref().map_or_else(|| vec![cluster.into()], |it| it.texts(&row)),
                    );
                }
            };
            scan.read(&cluster, &Page::default(), &mut tally, count).await?;
            ensure!(
                tally.1.by_value.len() <= MOST_ROWS,
                "{by} has over {MOST_ROWS} values; filter the rows first"
            );
        }
    }
    let (rows, too_long, counts) = (tally.0, tally.1.too_long, tally.1.sorted());
    let head = json!({
        "coverage": request.coverage_json(&scan.covered),
        "count": rows,
        "tooLong": too_long,
        "most": counts.first().map(|it| it.1),
    });
    let lines = counts.iter().filter(|_| !by.is_empty());
    Ok(Sheet::new(
        &head,
        &["value", "count"],
        lines.map(|(value, count)| Line::new(&json!({"value": value, "count": count}))),
    ))
}

/// Every row as CSV, in the store's order. A failure on the way breaks the response off.
pub(super) async fn download(request: Request, permit: OwnedSemaphorePermit) -> Result<Response> {
    // The permit goes with the work, which goes on if the caller hangs up.
    let request = Arc::new((request, permit));
    let (clusters, attributes, incomplete) = survey(&request).await?;
    let titles = spreadsheet::titles(&attributes);
    let titles =
        titles.into_iter().map(|it| if it == CLUSTER { format!("attributes.{it}") } else { it });
    let heading = spreadsheet::heading([CLUSTER.to_owned()].into_iter().chain(titles));
    let batches = stream::try_unfold((0, None), move |(place, after): (usize, Option<Cursor>)| {
        let (request, attributes) = (Arc::clone(&request), attributes.clone());
        let cluster = clusters.get(place).cloned();
        apart(Lane::Usual, async move {
            let Some(cluster) = cluster else { return Ok(None) };
            let (mut rows, page) = (Vec::new(), Page { after, limit: NonZeroUsize::new(BATCH) });
            let keep = |rows: &mut Vec<Row>, _, row| rows.push(row);
            let next = Scan::new(&request.0).await?.read(&cluster, &page, &mut rows, keep).await?;
            let record = move |row: Row| {
                [vec![cluster.as_str().into()], spreadsheet::record(&row, &attributes)].concat()
            };
            let lines = spreadsheet::lines(rows.into_iter().map(record));
            Ok(Some((stream::iter(lines.map(Ok)), (place + usize::from(next.is_none()), next))))
        })
    });
    let lines = batches.map_err(|error| error.text().to_owned()).try_flatten();
    let body = stream::iter(heading.map(Ok::<Bytes, String>)).chain(lines);
    Ok(spreadsheet::file("rows", incomplete, Body::from_stream(body)))
}

/// What a file must know before its first line: the clusters, every attribute, and how many sources
/// are not whole. Stored rows are read once for that, since nothing else says what they hold.
async fn survey(
    request: &Arc<(Request, OwnedSemaphorePermit)>,
) -> Result<(Vec<String>, Vec<String>, usize)> {
    let own = Arc::clone(request);
    apart(Lane::Usual, async move {
        let (mut scan, mut seen) = (Scan::new(&own.0).await?, BTreeSet::new());
        let is_stored = !own.0.opened.is_live || own.0.question.at.is_some();
        for cluster in scan.clusters().iter().filter(|_| is_stored) {
            let note =
                |seen: &mut BTreeSet<String>, _, row: Row| seen.extend(attribute_names(&row));
            scan.read(cluster, &Page::default(), &mut seen, note).await?;
        }
        let names = scan.columns(seen)?.into_iter().map(|it| it.name).collect();
        let incomplete = scan.covered.sources.iter().filter(|it| !it.coverage.state.is_whole());
        Ok((scan.clusters(), names, incomplete.count()))
    })
    .await
}

//! One page of rows: the Summary.

use std::sync::Arc;

use jiff::Timestamp;
use kollect_api::API_VERSION;
use kollect_engine::{Row, checksum, format_time};
use serde_json::{Value, json};

use crate::chunks::{self, Chunks, without_empty};
use crate::cursor::Cursor;
use crate::error::Result;
use crate::query::Query;
use crate::view::View;
use crate::{ReadApi, status};

const TAIL: &str = "]}\n";

pub(crate) struct Page {
    /// Everything before the first item.
    head: String,
    rows: Vec<Row>,
}

/// The members of a page besides its rows, which can change while those do not.
pub(crate) fn metadata(api: &ReadApi, query: &Query, view: &View) -> Value {
    let scope = &query.selection.scope;
    let exports = match (&scope.inventory, view.inventories.as_slice()) {
        (Some(_), [inventory]) => status::exports(api, inventory),
        _ => Vec::new(),
    };
    without_empty(json!({
        "schemaVersion": API_VERSION,
        "namespace": scope.namespace,
        "inventory": scope.inventory.as_ref().map(|(_, name)| name),
        "exportStatus": exports,
        "incomplete": view.incomplete,
    }))
}

impl Page {
    pub async fn load(
        api: &ReadApi,
        query: &Arc<Query>,
        view: &Arc<View>,
        metadata: Value,
    ) -> Result<Self> {
        let select = move |rows: Arc<Vec<Row>>, query: &Query, view: &View| {
            Self::select(&rows, query, view.max_bytes, metadata)
        };
        api.with_rows(query, view, select).await
    }

    /// Takes the rows of one page from `all`, and fewer if they would exceed `max_bytes`.
    fn select(all: &[Row], query: &Query, max_bytes: Option<u64>, mut members: Value) -> Self {
        let offset = match &query.after {
            Some(cursor) => cursor.position(all),
            None => query.offset.min(all.len()),
        };
        let wanted = query.limit.min(all.len() - offset);
        members["updatedAt"] = format_time(Timestamp::now()).into();
        let mut head = |count: usize, checksum: &str| {
            members["itemCount"] = count.into();
            members["checksum"] = checksum.into();
            if !all.is_empty() {
                let has_more = offset + count < all.len();
                let has_cursor = has_more && query.selection.sort.is_none();
                members["pagination"] = without_empty(json!({
                    // A shortened page gives its own length, so that `offset + limit` skips no row.
                    "limit": if count < wanted { count } else { query.limit },
                    "offset": offset,
                    "total": all.len(),
                    "hasMore": has_more,
                    "next": Cursor::token(&all[..offset + count]).filter(|_| has_cursor),
                }));
            }
            let mut text = members.to_string();
            text.pop();
            text + r#","items":["#
        };

        let mut rows = &all[offset..offset + wanted];
        if let Some(most) = max_bytes {
            let (placeholder, mut bytes) = (checksum([].into_iter()), items_bytes(rows));
            // One row is always sent, or paging could never get past it.
            while let [kept @ .., last] = rows
                && !kept.is_empty()
                && (bytes > most || bytes + head(rows.len(), &placeholder).len() as u64 > most)
            {
                (rows, bytes) = (kept, bytes - last.json_len() as u64 - 1);
            }
        }
        let mut in_export_order = Vec::from_iter(rows);
        in_export_order.sort_by_key(|row| row.export_order());
        Self { head: head(rows.len(), &checksum(in_export_order.into_iter())), rows: rows.to_vec() }
    }

    pub fn bytes(&self) -> u64 {
        self.head.len() as u64 + items_bytes(&self.rows)
    }

    /// One line of JSON.
    pub fn into_chunks(self) -> Chunks {
        let items = chunks::of(self.rows.into_iter().enumerate(), |(position, row), out| {
            out.extend((position > 0).then_some(b','));
            row.write_json(out);
        });
        Box::new(chunks::text(self.head).chain(items).chain(chunks::text(TAIL)))
    }
}

/// The length of all that follows the head.
fn items_bytes(rows: &[Row]) -> u64 {
    let commas = rows.len().saturating_sub(1);
    (rows.iter().map(|row| row.json_len()).sum::<usize>() + commas + TAIL.len()) as u64
}

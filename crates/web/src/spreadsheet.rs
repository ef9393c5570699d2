//! Rows as CSV that is safe to open in a spreadsheet.

use axum::http::StatusCode;
use kollect_engine::Row;
use kollect_sinks::looks_like_formula;
use serde_json::Value;

use crate::chunks::{self, Chunks};
use crate::error::{Error, Result};
use crate::field::{ATTRIBUTE_PREFIX, Field, IDENTITY};
use crate::index::Rows;
use crate::view::View;

/// The rows as a file, or an error if it would be too large: a file cannot say that it ends early.
pub(crate) fn csv(rows: &Rows, view: &View) -> Result<Chunks> {
    let attributes = Vec::from_iter(view.columns().into_iter().map(|column| column.name));
    if let Some(most) = view.max_bytes {
        let spend = |left: u64, chunk: axum::body::Bytes| left.checked_sub(chunk.len() as u64);
        if lines(rows.clone(), attributes.clone()).try_fold(most, spend).is_none() {
            let text = format!(
                "the file would be larger than the inventory's spec.maxExportBytes ({most}); \
                 narrow the query, or read the rows in pages"
            );
            return Err(Error::Plain(StatusCode::UNPROCESSABLE_ENTITY, text));
        }
    }
    Ok(lines(rows.clone(), attributes))
}

fn lines(rows: Rows, attributes: Vec<String>) -> Chunks {
    let title = |name: &String| match Field::named(name) {
        Field::Attribute(..) => escape_formula(name),
        Field::Identity(_) => format!("{ATTRIBUTE_PREFIX}{name}"),
    };
    let titles = IDENTITY.iter().map(|(name, _)| (*name).to_owned());
    let titles = Vec::from_iter(titles.chain(attributes.iter().map(title)));
    let records = (0..rows.len()).map(move |position| record(&rows[position], &attributes));
    chunks::of(std::iter::once(titles).chain(records), |cells, out| {
        // Writing to memory cannot fail, and dropping the writer flushes it.
        let _ = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out).write_record(cells);
    })
}

fn record(row: &Row, attributes: &[String]) -> Vec<String> {
    let values: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
    let cell = |name: &String| match &values[name] {
        Value::Null => String::new(),
        Value::String(text) => escape_formula(text),
        other => other.to_string(),
    };
    IDENTITY
        .iter()
        .map(|(_, get)| escape_formula(get(row)))
        .chain(attributes.iter().map(cell))
        .collect()
}

/// Puts an apostrophe before what a spreadsheet would run as a formula.
fn escape_formula(text: &str) -> String {
    if looks_like_formula(text) { format!("'{text}") } else { text.to_owned() }
}

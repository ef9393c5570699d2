//! CSV that is safe to open in a spreadsheet, and reads well there.

use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use kollect_engine::Row;
use kollect_sinks::looks_like_formula;
use serde_json::Value;

use crate::chunks::{self, Chunks};
use crate::error::{Error, Result};
use crate::field::{ATTRIBUTE_PREFIX, Field, IDENTITY};
use crate::index::Rows;
use crate::view::View;

/// Without it, Excel reads the file in the system's code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A download. `incomplete` counts the sources whose rows may be missing from it.
pub(crate) fn file(name: &str, incomplete: usize, body: Body) -> Response {
    let suffix = if incomplete > 0 { "-incomplete" } else { "" };
    let headers = [
        (CONTENT_TYPE.as_str(), "text/csv; charset=utf-8".to_owned()),
        (CONTENT_DISPOSITION.as_str(), format!(r#"attachment; filename="{name}{suffix}.csv""#)),
        ("kollect-incomplete", incomplete.to_string()),
    ];
    (headers, body).into_response()
}

/// The start of a file.
pub(crate) fn heading(titles: impl IntoIterator<Item = String>) -> Chunks {
    let titles = Vec::from_iter(titles.into_iter().map(Value::String));
    Box::new(chunks::text(BYTE_ORDER_MARK).chain(lines(std::iter::once(titles))))
}

/// A line for each list of values.
pub(crate) fn lines(records: impl Iterator<Item = Vec<Value>> + Send + 'static) -> Chunks {
    chunks::of(records, |values, out| {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(256).from_writer(out);
        // Writing to memory cannot fail, and dropping the writer flushes it.
        let _ = writer.write_record(values.iter().map(cell));
    })
}

/// The rows as a file, or an error if it would be too large: a file cannot say that it ends early.
pub(crate) fn csv(rows: &Rows, view: &View) -> Result<Chunks> {
    let attributes = Vec::from_iter(view.columns().into_iter().map(|column| column.name));
    let all = || {
        let (rows, names) = (rows.clone(), attributes.clone());
        let records = (0..rows.len()).map(move |position| record(&rows[position], &names));
        heading(titles(&attributes)).chain(lines(records))
    };
    let spend = |left: u64, chunk: Bytes| left.checked_sub(chunk.len() as u64);
    if let Some(most) = view.max_bytes.filter(|most| all().try_fold(*most, spend).is_none()) {
        let text = format!(
            "the file would be larger than the inventory's spec.maxExportBytes ({most}); narrow \
             the query, or read the rows in pages"
        );
        return Err(Error::Plain(StatusCode::UNPROCESSABLE_ENTITY, text));
    }
    Ok(Box::new(all()))
}

/// The titles of a row's columns.
pub(crate) fn titles(attributes: &[String]) -> Vec<String> {
    let title = |name: &String| match Field::named(name) {
        Field::Attribute(..) => name.clone(),
        Field::Identity(_) => format!("{ATTRIBUTE_PREFIX}{name}"),
    };
    IDENTITY
        .iter()
        .map(|(name, _)| (*name).to_owned())
        .chain(attributes.iter().map(title))
        .collect()
}

/// The values under [`titles`].
pub(crate) fn record(row: &Row, attributes: &[String]) -> Vec<Value> {
    let values: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
    let identity = IDENTITY.iter().map(|(_, get)| get(row).into());
    identity.chain(attributes.iter().map(|name| values[name].clone())).collect()
}

/// It puts an apostrophe before what a spreadsheet would run as a formula.
fn cell(value: &Value) -> String {
    let text = readable(value, "; ");
    if !value.is_number() && looks_like_formula(&text) { format!("'{text}") } else { text }
}

/// A list as `a; b`, a map as `k=v; l=w`, and one inside either with commas. Deeper ones stay JSON.
fn readable(value: &Value, separator: &str) -> String {
    let inner = |value: &Value| match value {
        Value::Array(_) | Value::Object(_) if separator == ", " => value.to_string(),
        _ => readable(value, ", "),
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(values) => Vec::from_iter(values.iter().map(inner)).join(separator),
        Value::Object(entries) => {
            let set = entries.iter().filter(|(_, value)| !value.is_null());
            Vec::from_iter(set.map(|(key, value)| format!("{key}={}", inner(value))))
                .join(separator)
        }
        other => other.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lists_and_maps_are_readable_and_never_a_formula() {
        for (value, text) in [
            (json!(["a:1", "b:2"]), "a:1; b:2"),
            (json!([{"port": 80, "name": null}, {"of": [1]}]), "port=80; of=[1]"),
            (json!({"k": "v", "l": ["a", "b"]}), "k=v; l=a, b"),
            (json!(["=1+1"]), "'=1+1"),
            (json!({"@a": 1}), "'@a=1"),
            (json!(-1), "-1"),
        ] {
            assert_eq!(cell(&value), text);
        }
    }
}

//! How many rows have each value of a field.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use kollect_api::API_VERSION;
use kollect_engine::Row;
use serde_json::{Value, json};

use crate::field::{Field, natural_key};

/// Values of more bytes are counted together, since an attribute can be a whole object.
const LONGEST_VALUE: usize = 512;

/// The `limit` most frequent values. A row counts once for each distinct element of a list.
pub(crate) fn count(rows: &[Row], by: &str, limit: usize) -> Value {
    let field = Field::named(by);
    let mut counts: HashMap<Cow<'_, str>, usize> = HashMap::new();
    let mut too_long = 0;
    for row in rows {
        let mut texts = field.texts(row);
        texts.sort_unstable();
        texts.dedup();
        for text in texts {
            let is_short = text.len() <= LONGEST_VALUE;
            *if is_short { counts.entry(text).or_default() } else { &mut too_long } += 1;
        }
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_cached_key(|(text, count)| (Reverse(*count), natural_key(text), text.clone()));
    let (shown, rest) = counts.split_at(limit.min(counts.len()));
    let shown = shown.iter().map(|(value, count)| json!({"value": value, "count": count}));
    json!({
        "schemaVersion": API_VERSION,
        "by": by,
        "total": rows.len(),
        "distinct": counts.len(),
        "counts": Vec::from_iter(shown),
        "other": too_long + rest.iter().map(|(_, count)| count).sum::<usize>(),
    })
}

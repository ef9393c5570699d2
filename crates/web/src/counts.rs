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

#[derive(Default)]
pub(crate) struct Counts {
    pub by_value: HashMap<String, u64>,
    /// How often a value was too long.
    pub too_long: u64,
}

impl Counts {
    /// Counts a row once for each of its distinct texts.
    pub fn add(&mut self, mut texts: Vec<Cow<'_, str>>) {
        texts.sort_unstable();
        texts.dedup();
        for text in texts {
            match self.by_value.get_mut(&*text) {
                Some(count) => *count += 1,
                None if text.len() > LONGEST_VALUE => self.too_long += 1,
                None => _ = self.by_value.insert(text.into_owned(), 1),
            }
        }
    }

    /// The values, with the most frequent first.
    pub fn sorted(self) -> Vec<(String, u64)> {
        let mut counts = Vec::from_iter(self.by_value);
        counts
            .sort_by_cached_key(|(text, count)| (Reverse(*count), natural_key(text), text.clone()));
        counts
    }
}

/// The `limit` most frequent values, as the read API gives them.
pub(crate) fn count(rows: &[Row], by: &str, limit: usize) -> Value {
    let (field, mut counts) = (Field::named(by), Counts::default());
    rows.iter().for_each(|row| counts.add(field.texts(row)));
    let (too_long, counts) = (counts.too_long, counts.sorted());
    let (shown, rest) = counts.split_at(limit.min(counts.len()));
    let shown = shown.iter().map(|(value, count)| json!({"value": value, "count": count}));
    json!({
        "schemaVersion": API_VERSION,
        "by": by,
        "total": rows.len(),
        "distinct": counts.len(),
        "counts": Vec::from_iter(shown),
        "other": too_long + rest.iter().map(|(_, count)| count).sum::<u64>(),
    })
}

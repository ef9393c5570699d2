//! Scrubs an answer about past rows, which may hold what an earlier release let through.

use kollect_extract::scrub_stored;
use kollect_sinks::{Answer, Listener};
use serde_json::{Value, json};

/// Judges each cell as an attribute that has its column's name.
pub fn scrubbing(mut listener: Listener) -> Listener {
    let mut columns: Vec<String> = Vec::new();
    Box::new(move |mut answer| {
        match &mut answer {
            Answer::Columns(names) => columns.clone_from(names),
            Answer::Row(cells) => columns.iter().zip(cells).for_each(|(name, it)| scrub(name, it)),
        }
        listener(answer)
    })
}

fn scrub(column: &str, cell: &mut Value) {
    let mut item = json!({"attributes": {column: cell.take()}});
    scrub_stored(&mut item);
    *cell = item["attributes"][column].take();
}

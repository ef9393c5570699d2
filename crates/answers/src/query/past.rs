//! Scrubs an answer about past rows, which may hold what an earlier release let through.

use kollect_extract::scrub_stored;
use kollect_sinks::{Answer, Listener};
use serde_json::{Value, json};

/// Judges each cell as an attribute that has its column's name.
///
/// A view of elements splits a pair such as `{name: DB_PASSWORD, value: …}` into columns, so `value`
/// is also judged by those that may hold its name.
pub fn scrubbing(mut listener: Listener) -> Listener {
    let mut columns: Vec<String> = Vec::new();
    let (mut names, mut values) = (Vec::new(), Vec::new());
    Box::new(move |mut answer| {
        match &mut answer {
            Answer::Columns(all) => {
                columns.clone_from(all);
                names =
                    places(all, |it| it != "name" && is_field(it, "name") || is_field(it, "key"));
                values = places(all, |it| is_field(it, "value"));
            }
            Answer::Row(cells) => {
                for (&value, &name) in
                    values.iter().flat_map(|it| names.iter().map(move |n| (it, n)))
                {
                    let pair = json!({"name": cells[name], "value": cells[value]});
                    cells[value] = scrubbed(pair, "value");
                }
                for (column, cell) in columns.iter().zip(cells) {
                    *cell = scrubbed(json!({column: cell.take()}), column);
                }
            }
        }
        listener(answer)
    })
}

fn places(columns: &[String], holds: impl Fn(&str) -> bool) -> Vec<usize> {
    (0..columns.len()).filter(|place| holds(&columns[*place])).collect()
}

/// Whether a column may show a field, which has its list's name before it if its own was taken.
fn is_field(column: &str, field: &str) -> bool {
    column != "inventory_name" && column.rsplit('_').next() == Some(field)
}

fn scrubbed(attributes: Value, name: &str) -> Value {
    let mut item = json!({"attributes": attributes});
    scrub_stored(&mut item);
    item["attributes"][name].take()
}

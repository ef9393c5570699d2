//! The files that list a tree: an index per part, and the manifest of a set of parts.

use std::collections::HashMap;

use kollect_api::{API_VERSION, LayoutContent};
use kollect_engine::{Row, SinkError, checksum, format_time};
use kollect_extract::write_canonical;
use serde_json::{Map, Value, json};

use super::draft::{Content, Draft, Inputs};
use super::file_view::{FileView, LARGEST_FILE};
use super::format::Format;
use super::paths;
use super::record::{Files, Holds};
use super::shape::row_in;
use crate::files::Result;

/// A listing's fields in their stored order. `exportedAt` is filled in last.
type Fields = Vec<(&'static str, Value)>;

/// Adds the listings to the draft of a tree.
pub(super) fn add(inputs: Inputs<'_>, store: &mut dyn FileView, draft: &mut Draft) -> Result<()> {
    let Inputs { layout, shape, export, previous } = inputs;
    let listings = || previous.iter().filter(|(_, holds)| matches!(holds, Holds::Listing));
    // A carried file need not hold its whole row, so checksums and sizes could come out otherwise
    // than before. That alone must not make a commit.
    let is_unchanged = draft.writes.is_empty() && draft.tally.is_empty();
    if draft.rows.kept > 0 && is_unchanged && listings().count() > 0 {
        draft.files.extend(listings().map(|(path, holds)| (path.clone(), holds.clone())));
        return Ok(());
    }
    if !layout.may_have_listings(shape) {
        return Ok(());
    }
    for (path, format, fields) in wanted(inputs, &draft.files, store)? {
        if draft.files.insert(path.clone(), Holds::Listing).is_some() {
            return Err(SinkError::terminal(format!(
                "{path} is the path of an index and of another file; change \
                 layout.index.pathTemplate or layout.pathTemplate"
            )));
        }
        let stored = store.bytes(&path, LARGEST_FILE)?.and_then(|file| format.decode(&file));
        let is_current = |stored: &Map<String, Value>| {
            let has = |(name, value): &(&str, Value)| {
                stored.get(*name).is_some_and(|it| it == value || *name == "exportedAt")
            };
            stored.len() == fields.len() && fields.iter().all(has)
        };
        if !stored.as_ref().and_then(Value::as_object).is_some_and(is_current) {
            let text = format.encode(&to_json(&fields, &json!(format_time(export.now))));
            draft.writes.push((path, Content::Text(text)));
        }
    }
    Ok(())
}

/// The listings of a tree with these files, each with its path.
fn wanted(
    inputs: Inputs<'_>,
    files: &Files,
    store: &mut dyn FileView,
) -> Result<Vec<(String, Format, Fields)>> {
    let Inputs { layout, shape, export, .. } = inputs;
    let (mut carried, mut paths_of_rows) = (Vec::new(), HashMap::new());
    for (path, holds) in files {
        paths_of_rows.extend(holds.row().map(|row| ((row.target_name(), row.object()), path)));
        if let Holds::UnreadRow(identity) = holds {
            let stored = match shape.content {
                // A manifest is not the whole row.
                LayoutContent::Manifest => None,
                content => row_in(content, identity, store.value(path)?),
            };
            let is_same_row = |row: &Row| row.export_order() == identity.export_order();
            carried.push(stored.filter(is_same_row).unwrap_or_else(|| identity.clone()));
        }
    }
    let pieces = inputs.pieces(&carried)?;

    let mut listings = Vec::new();
    for piece in &pieces {
        let Some(path) = layout.index_path(shape, piece.part, export.generation)? else { break };
        let paths =
            piece.rows.iter().map(|row| paths_of_rows.get(&(row.target_name(), row.object())));
        let fields = vec![
            ("schemaVersion", json!(API_VERSION)),
            ("itemCount", json!(piece.rows.len())),
            ("checksum", json!(checksum(piece.rows.iter()))),
            ("exportedAt", Value::Null),
            ("cluster", json!(layout.cluster_in_paths())),
            ("paths", json!(paths.flatten().collect::<Vec<_>>())),
        ];
        listings.push((path, layout.format, fields));
    }
    if pieces.len() > 1 {
        let indexes = listings.iter().map(|(path, ..)| path);
        let mut paths: Vec<_> = paths_of_rows.values().copied().chain(indexes).collect();
        paths.sort();
        let fields = vec![
            ("kind", json!("KollectExportSetManifest")),
            ("schemaVersion", json!(API_VERSION)),
            ("cluster", json!(layout.cluster_in_paths())),
            ("namespace", json!(layout.destination.inventory_namespace)),
            ("name", json!(layout.destination.inventory_name)),
            ("generation", json!(export.generation)),
            ("partTotal", json!(pieces.len())),
            ("parts", json!((1..=pieces.len()).collect::<Vec<_>>())),
            ("exportedAt", Value::Null),
            ("paths", json!(paths)),
        ];
        let path = paths::checked(layout.manifest_path(layout.label()))?;
        listings.push((path, Format::Json, fields));
    }
    Ok(listings)
}

fn to_json(fields: &Fields, exported_at: &Value) -> String {
    let fields = fields.iter().map(|(name, value)| {
        let mut json = Vec::new();
        write_canonical(&mut json, if *name == "exportedAt" { exported_at } else { value });
        format!("\"{name}\":{}", String::from_utf8_lossy(&json))
    });
    format!("{{{}}}", Vec::from_iter(fields).join(","))
}

//! The files that list a tree: an index per part, and the manifest of a set of parts.

use std::collections::HashMap;

use kollect_api::API_VERSION;
use kollect_engine::{Export, Row, SinkError, checksum, format_time};
use kollect_extract::write_canonical;
use serde_json::{Value, json};

use super::adoption::{LARGEST_FILE, read_value};
use super::layout::Layout;
use super::plan::{Content, Draft};
use super::record::{Files, Holds};
use super::shape::{RowContent, Shape};
use super::store::Store;
use super::survey::merge;
use super::{Format, parse, paths};
use crate::parts::split;

/// Fields in their stored order. `exportedAt` is filled in last.
type Fields = Vec<(&'static str, Value)>;

/// Adds the listings to the draft of a tree.
pub(super) fn draft(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    previous: &Files,
    store: &mut dyn Store,
    draft: &mut Draft,
) -> Result<(), SinkError> {
    let listings = || previous.iter().filter(|(_, holds)| matches!(holds, Holds::Listing));
    // A carried file need not hold its whole row, so checksums and sizes could come out otherwise
    // than before. That alone must not make a commit.
    if draft.kept > 0 && draft.writes.is_empty() && draft.tally.is_empty() && listings().count() > 0
    {
        draft.files.extend(listings().map(|(path, holds)| (path.clone(), holds.clone())));
        return Ok(());
    }
    if !layout.may_have_listings(shape) {
        return Ok(());
    }
    for (path, format, fields) in wanted(layout, shape, export, &draft.files, store)? {
        if draft.files.insert(path.clone(), Holds::Listing).is_some() {
            return Err(SinkError::terminal(format!(
                "{path} is the path of an index and of another file; change \
                 layout.index.pathTemplate or layout.pathTemplate"
            )));
        }
        let stored = store.bytes(&path, LARGEST_FILE)?.unwrap_or_default();
        let time =
            parse::value(&stored).and_then(|mut value| Some(value.get_mut("exportedAt")?.take()));
        if !time.is_some_and(|time| format.is_same(&stored, &encode(format, &fields, &time))) {
            let text = encode(format, &fields, &json!(format_time(export.now)));
            draft.writes.push((path, Content::Text(text)));
        }
    }
    Ok(())
}

fn wanted(
    layout: &Layout,
    shape: Shape,
    export: &Export<'_>,
    files: &Files,
    store: &mut dyn Store,
) -> Result<Vec<(String, Format, Fields)>, SinkError> {
    let mut carried = Vec::new();
    for (path, holds) in files {
        if let Holds::UnreadRow(identity) = holds {
            let mut item = read_value(store, path)?;
            if shape.content == RowContent::Attributes {
                let mut whole: Value = serde_json::from_str(identity.json()).unwrap_or_default();
                whole["attributes"] = item;
                item = whole;
            }
            let stored = Row::from_item(&item);
            let stored = stored.filter(|row| row.export_order() == identity.export_order());
            carried.push(stored.unwrap_or_else(|| identity.clone()));
        }
    }
    let paths_of_rows: HashMap<_, _> = files
        .iter()
        .filter_map(|(path, holds)| {
            Some(((holds.row()?.target_name(), holds.row()?.object()), path))
        })
        .collect();
    let rows = merge(export.snapshot, &carried);
    let pieces = split(rows, layout.envelope(export, None), layout.destination.max_part_bytes)?;

    let mut listings = Vec::new();
    for piece in &pieces {
        let Some(path) = layout.index_path(shape, piece.part, export.generation) else { break };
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
        listings.push((path?, layout.format, fields));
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
        listings.push((
            paths::checked(layout.manifest_path(layout.label()))?,
            Format::Json,
            fields,
        ));
    }
    Ok(listings)
}

fn encode(format: Format, fields: &Fields, exported_at: &Value) -> String {
    let mut json = Vec::new();
    for (name, value) in fields {
        let separator = if json.is_empty() { '{' } else { ',' };
        json.extend_from_slice(format!("{separator}\"{name}\":").as_bytes());
        write_canonical(&mut json, if *name == "exportedAt" { exported_at } else { value });
    }
    json.push(b'}');
    format.encode(&String::from_utf8_lossy(&json))
}

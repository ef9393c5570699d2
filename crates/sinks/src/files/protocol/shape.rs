//! Whether an export is a document or a tree, and what a tree's files hold.

use std::borrow::Cow;

use kollect_api::{LayoutContent, LayoutMode};
use kollect_engine::{Row, SinkError, Snapshot, TargetRows};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::tally;
use crate::files::Result;
use crate::reader::MANIFEST;

/// Rebuilds a row from the value in its file, and from the `identity` that the record gives it.
pub(super) fn row_in(content: LayoutContent, identity: &Row, value: Value) -> Option<Row> {
    let attributes = match content {
        _ if !value.is_object() => return None,
        LayoutContent::Item => return Row::from_item(&value),
        LayoutContent::Attributes => value,
        LayoutContent::Manifest => json!({ MANIFEST: value }),
    };
    let mut item: Value = serde_json::from_str(&identity.json()).ok()?;
    item["attributes"] = attributes;
    Row::from_item(&item)
}

/// How one export spreads rows over files, and what a row's own file holds. Records store it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shape {
    pub(super) mode: LayoutMode,
    pub(crate) content: LayoutContent,
}

impl Shape {
    pub(super) const DOCUMENT: Self =
        Self { mode: LayoutMode::Document, content: LayoutContent::Item };
    const MANIFESTS: Self =
        Self { mode: LayoutMode::PerResource, content: LayoutContent::Manifest };

    /// Chooses the shape of a sink that has no `layout` block: a tree of manifests if all profiles
    /// export resources, else a document. While some profile is not known, the `stored` shape
    /// stays.
    pub(super) fn detect(snapshot: &Snapshot, stored: Option<Self>) -> Self {
        let exports_resources = |target: &TargetRows| target.resource_attribute.is_some();
        let has_profile = |target: &&TargetRows| {
            exports_resources(target)
                || !target.columns.is_empty()
                || !target.is_empty()
                || target.unknown.is_empty()
        };
        let known: Vec<_> = snapshot.targets.values().filter(has_profile).collect();
        let knows_all = known.len() == snapshot.targets.len() && !snapshot.other_targets_unknown;
        let stored = stored.filter(|shape| [Self::DOCUMENT, Self::MANIFESTS].contains(shape));
        match stored {
            _ if !known.iter().copied().all(exports_resources) => Self::DOCUMENT,
            Some(stored) if !knows_all || known.is_empty() => stored,
            _ if known.is_empty() => Self::DOCUMENT,
            _ => Self::MANIFESTS,
        }
    }

    /// The JSON of a row's own file.
    pub(super) fn content_of<'r>(self, row: &'r Row, snapshot: &Snapshot) -> Result<Cow<'r, str>> {
        match self.content {
            LayoutContent::Item => Ok(row.json().into()),
            LayoutContent::Attributes if row.attributes_json() == "null" => Ok("{}".into()),
            LayoutContent::Attributes => Ok(row.attributes_json().into()),
            LayoutContent::Manifest => {
                let target = snapshot.targets.get(row.target_name());
                let name = target.and_then(|target| target.resource_attribute.as_deref());
                let manifest = tally::attributes(row).remove(name.unwrap_or(MANIFEST));
                let manifest = manifest.map(|json| json.get()).filter(|json| json.starts_with('{'));
                manifest.map(Cow::from).ok_or_else(|| no_manifest(row, name.is_some()))
            }
        }
    }
}

fn no_manifest(row: &Row, profile_exports_resources: bool) -> SinkError {
    let (object, target) = (row.object(), row.target_name());
    if profile_exports_resources {
        return SinkError::transient(format!(
            "the row of {object} has no manifest until target {target} has collected it with the \
             edited profile"
        ));
    }
    SinkError::terminal(format!(
        "spec.layout.content is manifest, but the row of {object} holds none; give the profile of \
         target {target} export.mode: Resource, or choose another content"
    ))
}

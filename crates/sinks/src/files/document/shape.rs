//! Whether an export is a document or a tree, and what a tree's files hold.

use kollect_engine::{Row, SinkError, Snapshot, TargetRows};
use serde::{Deserialize, Serialize};

use super::tally;

/// Stored in records, so it does not follow the API's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Mode {
    Document,
    PerResource,
    Split,
}

/// What a row's own file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum RowContent {
    Item,
    Attributes,
    Manifest,
}

/// The layout that one export has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub(super) mode: Mode,
    pub(super) content: RowContent,
}

impl Shape {
    pub(super) const DOCUMENT: Self = Self { mode: Mode::Document, content: RowContent::Item };
    const MANIFESTS: Self = Self { mode: Mode::PerResource, content: RowContent::Manifest };

    /// Without a `layout` block, an inventory whose profiles all export resources is a tree of
    /// manifests. While some profile is not known, the `stored` shape stays.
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
    pub(super) fn content_of<'r>(
        self,
        row: &'r Row,
        snapshot: &Snapshot,
    ) -> Result<&'r str, SinkError> {
        match self.content {
            RowContent::Item => Ok(row.json()),
            RowContent::Attributes if row.attributes_json() == "null" => Ok("{}"),
            RowContent::Attributes => Ok(row.attributes_json()),
            RowContent::Manifest => {
                let target = snapshot.targets.get(row.target_name());
                let name = target.and_then(|target| target.resource_attribute.as_deref());
                let manifest = tally::attributes(row).remove(name.unwrap_or("resource"));
                let manifest = manifest.map(|json| json.get()).filter(|json| json.starts_with('{'));
                manifest.ok_or_else(|| no_manifest(row, name.is_some()))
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

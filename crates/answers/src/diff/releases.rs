//! Makes one row of each Helm release, whatever the names of the objects that store its revisions.
//!
//! Those names do not sort by release: `web.v2.v1` lies between `web.v2` and `web.v3`. So the
//! releases of a namespace wait until its other rows have passed.

use std::collections::{BTreeMap, VecDeque};

use kollect_engine::{HelmRevision, Row};
use kollect_sinks::Fidelity;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::sorted::{Sorted, object};
use crate::store::Held;

/// The kinds in which Helm's drivers store a revision.
const KINDS: [&str; 2] = ["Secret", "ConfigMap"];
/// Stands for either of them, and sorts after every kind.
const LAST_KIND: &str = "\u{10ffff}";
/// The attribute that tells of a revision after the deployed one.
const ATTEMPT: &str = "attempt";
/// The preset did not always have it.
const RELEASE_NAMESPACE: &str = "release_namespace";

/// The name and the revision of the release that a row describes.
///
/// A profile that reads nothing of the release is about the Secrets themselves, each of which counts.
pub fn release_of(row: &Row) -> Option<(&str, u64)> {
    let rest = row.object().name().strip_prefix("sh.helm.release.v1.")?;
    let (name, number) = rest.rsplit_once(".v")?;
    let attributes: BTreeMap<String, IgnoredAny> =
        serde_json::from_str(row.attributes_json()).ok()?;
    let mut keys = attributes.keys().map(|it| it.to_lowercase());
    let is_read = keys.any(|it| it.contains("release") || it.contains("chart"));
    let is_stored = row.gvk().group.is_empty() && KINDS.contains(&&*row.gvk().kind);
    (is_read && is_stored).then_some((name, number.parse().ok()?))
}

/// What rows are matched by, in the order in which [`merged`] gives them.
pub fn identity(row: &Row) -> [&str; 4] {
    match release_of(row) {
        Some((name, _)) => [row.object().namespace(), LAST_KIND, name, ""],
        None => object(row),
    }
}

/// The row of a release as each of the drivers would store it.
pub fn in_either_kind(row: &Row) -> impl Iterator<Item = Row> {
    let kinds = release_of(row).into_iter().flat_map(|_| KINDS);
    kinds.filter_map(|kind| edited(row, |item| item["kind"] = kind.into()))
}

/// The paths that are no difference between two items of a release, with those that were `asked`.
pub fn ignored(asked: &[&str], items: [&Value; 2], is_one_cluster: bool) -> Vec<String> {
    let mut paths = [asked, &["item.name", "item.uid", "item.kind"]].concat();
    if !is_one_cluster {
        paths.extend(["revision", "deployed"]);
    }
    if items.iter().any(|it| it["attributes"].get(RELEASE_NAMESPACE).is_none()) {
        paths.push(RELEASE_NAMESPACE);
    }
    paths.into_iter().flat_map(|path| [path.to_owned(), format!("{ATTEMPT}.{path}")]).collect()
}

/// Passes rows on, and after those of each namespace a row for each of its releases.
pub fn merged(mut rows: Sorted) -> Sorted {
    let (mut waiting, mut ready) = (Waiting::default(), VecDeque::new());
    Box::new(std::iter::from_fn(move || {
        while ready.is_empty() {
            let (cluster, row, kept) = match rows.next() {
                Some(Ok((cluster, Held::Row(row, kept)))) => (cluster, row, kept),
                Some(other) => return Some(other),
                None => {
                    ready.extend(waiting.take());
                    break;
                }
            };
            if waiting.cluster != cluster || waiting.namespace != row.object().namespace() {
                ready.extend(waiting.take());
                waiting.cluster.clone_from(&cluster);
                row.object().namespace().clone_into(&mut waiting.namespace);
            }
            if let Some((name, number)) = release_of(&row) {
                let key = [name, &row.gvk().kind, row.target_namespace(), row.target_name()];
                let revisions = waiting.releases.entry(key.map(str::to_owned)).or_default();
                revisions.insert(number, (row, kept));
            } else {
                ready.push_back((cluster, Held::Row(row, kept)));
            }
        }
        ready.pop_front().map(Ok)
    }))
}

/// The rows of one release by revision.
type Revisions = BTreeMap<u64, (Row, Fidelity)>;

/// The releases of one namespace.
#[derive(Default)]
struct Waiting {
    cluster: String,
    namespace: String,
    /// By name, kind and target.
    releases: BTreeMap<[String; 4], Revisions>,
}

impl Waiting {
    fn take(&mut self) -> impl Iterator<Item = (String, Held)> {
        let rows = std::mem::take(&mut self.releases).into_values().filter_map(|it| current(&it));
        rows.map(|(row, kept)| (self.cluster.clone(), Held::Row(row, kept)))
    }
}

/// The deployed revision, with what differs in a later attempt; or else the newest.
fn current(revisions: &Revisions) -> Option<(Row, Fidelity)> {
    let attributes = |row: &Row| serde_json::from_str::<Value>(row.attributes_json()).ok();
    let revision = |(number, (row, _)): (&u64, &(Row, Fidelity))| {
        let attributes = attributes(row)?;
        let status = attributes["status"].as_str().unwrap_or("deployed");
        let labels = json!({"name": "", "version": number.to_string(), "status": status});
        HelmRevision::of(&json!({"metadata": {"labels": labels}}))
    };
    let all = revisions.iter().map(revision).collect::<Option<Vec<_>>>()?;
    let mut current = revisions.values().zip(&all).filter(|(_, it)| !it.is_past(&all));
    let ((row, kept), _) = current.next()?;
    let Some(((later, _), _)) = current.next_back() else { return Some((row.clone(), *kept)) };
    let (deployed, mut attempt) = (attributes(row)?, attributes(later)?);
    attempt.as_object_mut()?.retain(|name, value| deployed[name] != *value);
    Some((edited(row, |item| item["attributes"][ATTEMPT] = attempt)?, *kept))
}

fn edited(row: &Row, edit: impl FnOnce(&mut Value)) -> Option<Row> {
    let mut item = serde_json::from_str(&row.json()).ok()?;
    edit(&mut item);
    Row::from_item(&item)
}

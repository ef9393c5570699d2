//! The values that a change shows.

use kollect_engine::{Change, Row};
use kollect_runtime::difference::{self, FieldChange};
use kollect_sinks::{CONTAINERS, OWNER, POD};
use serde_json::{Value, json};

/// The attribute that names the tool which set the images.
const CHANGED_BY: &str = "changed_by";
/// The fields of a container that follow from its image.
const PARTS: [&str; 3] = ["registry", "repository", "tag"];

/// What differs, and the tool that did it if an image changed. `None` if it is not worth a line.
pub(super) fn of(change: &Change, with_pods: bool) -> Option<(Vec<FieldChange>, Option<String>)> {
    let is_pod = change.row().gvk().kind == POD;
    let item = |row: &Row| serde_json::from_str::<Value>(&row.json()).unwrap_or_default();
    let Change::Changed { before, after } = change else {
        let whole = item(change.row());
        if !with_pods && is_only_a_link(change.row(), &whole["attributes"]) {
            return None;
        }
        let mut sides =
            [json!({"attributes": {CONTAINERS: []}}), json!({"attributes": whole["attributes"]})];
        let has_containers = whole["attributes"][CONTAINERS].is_array();
        if !has_containers {
            sides[0]["attributes"] = json!({});
        }
        sides.rotate_left(usize::from(matches!(change, Change::Removed(_))));
        let mut fields = difference::between(&sides[0], &sides[1], &[]);
        fields.retain(|it| if has_containers { is_image(it) } else { has_a_value(it) });
        return Some((fields, None));
    };
    let after = item(after);
    let mut fields = difference::between(&item(before), &after, &[CHANGED_BY]);
    let images = Vec::from_iter(fields.iter().filter_map(|it| it.path.strip_suffix(".image")));
    let derived = images.iter().flat_map(|it| PARTS.map(|part| format!("{it}.{part}")));
    let derived = Vec::from_iter(derived);
    fields.retain(|it| has_a_value(it) && !derived.contains(&it.path));
    fields.retain(|it| with_pods || !is_pod || !is_part_of_starting(it));
    let by = after["attributes"][CHANGED_BY].as_str().filter(|_| fields.iter().any(is_image));
    (!fields.is_empty()).then(|| (fields, by.map(str::to_owned)))
}

/// Whether a row only stands between a workload and its Pods, and so comes and goes with them.
fn is_only_a_link(row: &Row, attributes: &Value) -> bool {
    let has_only_owner = attributes.as_object().is_some_and(|it| it.keys().eq([OWNER]));
    let is_owned = attributes[OWNER].is_string();
    row.target_name() == CONTAINERS && has_only_owner
        || is_owned && ["ReplicaSet", "Job"].contains(&&*row.gvk().kind)
}

/// The object's team before and after a change.
pub(super) fn teams(change: &Change) -> impl Iterator<Item = String> {
    let before = if let Change::Changed { before, .. } = change { Some(before) } else { None };
    before.into_iter().chain([change.row()]).map(|row| {
        let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
        attributes["team"].as_str().unwrap_or_default().to_owned()
    })
}

fn is_image(field: &FieldChange) -> bool {
    field.path.starts_with(CONTAINERS) && field.path.ends_with("].image")
}

fn has_a_value(field: &FieldChange) -> bool {
    [&field.before, &field.after].into_iter().flatten().any(|value| !value.is_null())
}

/// Whether a Pod only moves on to its next phase, or learns a value such as its node or a digest.
fn is_part_of_starting(field: &FieldChange) -> bool {
    let is_unknown =
        |it: &Value| it.is_null() || it.as_array().is_some_and(|it| it.iter().any(Value::is_null));
    field.path == "phase" || !is_image(field) && field.before.as_ref().is_none_or(is_unknown)
}

//! `--selector`, as further requirements of every target.

use anyhow::bail;
use kollect_api::LabelSelector;
use serde_json::{Value, json};

/// The labels by which the revisions of one Helm release differ.
const REVISION_LABELS: [&str; 4] = ["createdAt", "modifiedAt", "status", "version"];

/// Makes a target collect only the objects that `selector` also matches. What is malformed in the
/// target stays so, for validation to report.
pub(super) fn narrow(target: &mut Value, selector: &LabelSelector) -> anyhow::Result<()> {
    let Some(Value::Object(spec)) = target.get_mut("spec").filter(|_| !selector.is_empty()) else {
        return Ok(());
    };
    if spec.get("currentHelmRevisions") == Some(&Value::Bool(true))
        && let Some(on) = selector.requirements().find(|it| REVISION_LABELS.contains(&&*it.key))
    {
        bail!(
            "--selector on {:?} would hide the later revisions of a Helm release, so that past ones pass for current; filter the rows with `kollect query`",
            on.key
        );
    }
    // A target with rules ignores its `labelSelector`.
    match spec.get_mut("resourceRules") {
        Some(Value::Array(rules)) if !rules.is_empty() => {
            rules.iter_mut().for_each(|rule| require(rule, selector));
        }
        _ => require(spec.entry("labelSelector").or_insert(Value::Null), selector),
    }
    Ok(())
}

fn require(matcher: &mut Value, selector: &LabelSelector) {
    if !matcher.is_object() && !matcher.is_null() {
        return;
    }
    let added = selector.requirements().map(|requirement| json!(requirement));
    match &mut matcher["matchExpressions"] {
        Value::Array(expressions) => expressions.extend(added),
        absent @ Value::Null => *absent = added.collect(),
        _ => {}
    }
}

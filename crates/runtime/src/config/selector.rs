//! `--selector`, as further requirements of every target.

use kollect_api::LabelSelector;
use serde_json::{Value, json};

/// Makes a target collect only the objects that `selector` also matches. What is malformed in the
/// target stays so, for validation to report.
pub(super) fn narrow(target: &mut Value, selector: &LabelSelector) {
    let Some(Value::Object(spec)) = target.get_mut("spec").filter(|_| !selector.is_empty()) else {
        return;
    };
    // A target with rules ignores its `labelSelector`.
    match spec.get_mut("resourceRules") {
        Some(Value::Array(rules)) if !rules.is_empty() => {
            rules.iter_mut().for_each(|rule| require(rule, selector));
        }
        _ => require(spec.entry("labelSelector").or_insert(Value::Null), selector),
    }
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

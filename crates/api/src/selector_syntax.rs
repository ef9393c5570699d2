//! Reads a label selector as `kubectl --selector` takes it.

use std::str::FromStr;

use crate::validate::{label_key, label_value};
use crate::{LabelSelector, SelectorRequirement};

impl FromStr for LabelSelector {
    type Err = String;

    /// The empty text matches everything.
    fn from_str(text: &str) -> Result<Self, String> {
        let (mut selector, mut in_set) = (Self::default(), false);
        let ends_a_term = |c| {
            in_set = c == '(' || in_set && c != ')';
            c == ',' && !in_set
        };
        for term in text.split(ends_a_term).filter(|_| !text.trim().is_empty()) {
            let requirement = requirement(term.trim())?;
            match (requirement.operator.as_str(), requirement.values.as_slice()) {
                ("In", [value]) if !selector.match_labels.contains_key(&requirement.key) => {
                    selector.match_labels.insert(requirement.key, value.clone());
                }
                _ => selector.match_expressions.push(requirement),
            }
        }
        Ok(selector)
    }
}

fn requirement(term: &str) -> Result<SelectorRequirement, String> {
    let ends_the_key = |c: char| c.is_whitespace() || "=!<>(".contains(c);
    let (key, rest) = term.split_at(term.find(ends_the_key).unwrap_or(term.len()));
    let rest = rest.trim_start();
    let set = |word| rest.strip_prefix(word)?.trim_start().strip_prefix('(')?.strip_suffix(')');
    let (key, operator, values) = if let Some(key) = term.strip_prefix('!') {
        (key.trim_start(), "DoesNotExist", Vec::new())
    } else if rest.is_empty() {
        (key, "Exists", Vec::new())
    } else if let Some(value) = rest.strip_prefix("!=") {
        (key, "NotIn", vec![value])
    } else if let Some(value) = rest.strip_prefix("==").or(rest.strip_prefix('=')) {
        (key, "In", vec![value])
    } else if let Some(values) = set("in") {
        (key, "In", values.split(',').collect())
    } else if let Some(values) = set("notin") {
        (key, "NotIn", values.split(',').collect())
    } else {
        return Err(format!(
            "{term:?} is not a condition on a label; write key=value, key!=value, 'key in (a,b)', \
             'key notin (a,b)', key or '!key'"
        ));
    };
    let values = values.into_iter().map(|it| label_value(it.trim())).collect::<Result<_, _>>()?;
    Ok(SelectorRequirement { key: label_key(key)?, operator: operator.to_owned(), values })
}

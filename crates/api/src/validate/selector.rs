//! Kubernetes' rules for label selectors. They also keep a selector's query form unambiguous.

use std::collections::BTreeMap;

use super::names::{is_dns_subdomain, is_label_word};
use super::{Verdict, indexed};
use crate::{LabelSelector, SelectorRequirement};

const WORD_RULE: &str = "up to 63 letters, digits, and inner `-`, `_` and `.`";

impl Verdict {
    pub(super) fn selector(&mut self, field: &str, selector: Option<&LabelSelector>) {
        if let Some(selector) = selector {
            self.label_matchers(field, &selector.match_labels, &selector.match_expressions);
        }
    }

    /// Requires a selector that is not empty, so that no cluster kind takes all by accident.
    pub(super) fn mandatory_namespace_selector(&mut self, selector: Option<&LabelSelector>) {
        if selector.is_none_or(LabelSelector::is_empty) {
            self.lacks(
                "spec.namespaceSelector",
                "needs at least one label or expression; to select every namespace, use the \
                 expression {key: kubernetes.io/metadata.name, operator: Exists}",
            );
        }
        self.selector("spec.namespaceSelector", selector);
    }

    pub(super) fn label_matchers(
        &mut self,
        field: &str,
        labels: &BTreeMap<String, String>,
        expressions: &[SelectorRequirement],
    ) {
        let labels_field = format!("{field}.matchLabels");
        for (key, value) in labels {
            self.label_key(&labels_field, key);
            self.label_value(&labels_field, value);
        }
        for (field, requirement) in indexed(&format!("{field}.matchExpressions"), expressions) {
            self.requirement(&field, requirement);
        }
    }

    fn requirement(&mut self, field: &str, requirement: &SelectorRequirement) {
        let SelectorRequirement { key, operator, values } = requirement;
        let values_field = format!("{field}.values");
        self.label_key(&format!("{field}.key"), key);
        match (operator.as_str(), values.is_empty()) {
            ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
            ("In" | "NotIn", true) => {
                self.lacks(&values_field, format!("needs at least one value for {operator}"));
            }
            ("Exists" | "DoesNotExist", false) => {
                self.error(&values_field, format!("must be empty for {operator}"));
            }
            _ => self.error(
                &format!("{field}.operator"),
                format!("must be one of In, NotIn, Exists, DoesNotExist, not {operator:?}"),
            ),
        }
        for (field, value) in indexed(&values_field, values) {
            self.label_value(&field, value);
        }
    }

    fn label_key(&mut self, field: &str, key: &str) {
        label_key(key).err().into_iter().for_each(|cause| self.error(field, cause));
    }

    fn label_value(&mut self, field: &str, value: &str) {
        label_value(value).err().into_iter().for_each(|cause| self.error(field, cause));
    }
}

/// Reads the key of a label or an annotation.
pub fn label_key(key: &str) -> Result<String, String> {
    let name = match key.split_once('/') {
        Some((prefix, name)) if is_dns_subdomain(prefix) => name,
        _ => key,
    };
    if name.is_empty() || !is_label_word(name) {
        let rule = format!("{WORD_RULE}, optionally after a prefix such as `example.com/`");
        return Err(format!("{key:?} is not a label key: use {rule}"));
    }
    Ok(key.to_owned())
}

/// Reads the value of a label.
pub fn label_value(value: &str) -> Result<String, String> {
    match is_label_word(value) {
        true => Ok(value.to_owned()),
        false => Err(format!("{value:?} is not a label value: use {WORD_RULE}")),
    }
}

//! Puts into words why an object was selected or left out. Nothing here decides anything.

use kollect_api::{LabelSelector, ResourceRule, keys};
use kollect_extract::Subject;
use serde_json::Value;

use super::feed::{Unwatched, has_labels_of};
use super::namespace_filter::{Exclusion, Marker};
use super::{Feed, NamespaceFilter, Placement, Selection};
use crate::config::Target;
use crate::metadata::{label, name};
use crate::{Settings, summarize};

impl NamespaceFilter {
    /// Which of the target's lists or selectors leaves this namespace out.
    pub fn why_not(&self, namespace: &Value, target: &Target, flags: &Settings) -> Option<String> {
        let (name, spec) = (name(namespace), &target.spec);
        let query = |selector: &Option<LabelSelector>| {
            selector.as_ref().map(LabelSelector::to_query).unwrap_or_default()
        };
        Some(match self.exclusion(namespace)? {
            Exclusion::NotIncluded => {
                let list = match (&flags.only_namespace, spec.included_namespaces.is_empty()) {
                    (Some(_), _) => "--namespace",
                    (None, true) => "--default-included-namespaces",
                    (None, false) => "spec.includedNamespaces",
                };
                format!("namespace {name} is not in {list} ({})", summarize(&self.included, ", "))
            }
            Exclusion::Excluded if spec.excluded_namespaces.iter().any(|listed| listed == name) => {
                format!("namespace {name} is in spec.excludedNamespaces")
            }
            Exclusion::Excluded => format!("namespace {name} is in --default-excluded-namespaces"),
            Exclusion::Unselected => format!(
                "spec.namespaceSelector wants {}, and namespace {name} has {}",
                query(&spec.namespace_selector),
                labels_named_by(spec.namespace_selector.as_ref(), namespace)
            ),
            Exclusion::Deselected => format!(
                "namespace {name} matches spec.namespaceExcludeSelector ({})",
                query(&spec.namespace_exclude_selector)
            ),
        })
    }
}

/// An object as one feed of a target sees it.
pub(crate) struct Candidate<'a> {
    pub feed: &'a Feed,
    pub target: &'a Target,
    pub object: &'a Value,
    pub namespace: Option<&'a Value>,
    pub placement: Option<&'a Placement>,
}

impl Candidate<'_> {
    /// Why the feed leaves the object out, given that it does.
    pub fn why_not(&self) -> String {
        let &Self { feed, object, namespace, placement, .. } = self;
        if let Some(limit) = placement.and_then(|placement| feed.withholds(object, placement)) {
            return limit.describe(true, namespace.map(name));
        }
        if let Some(unwatched) = placement.and_then(|placement| feed.unwatched(object, placement)) {
            return describe(unwatched, namespace.unwrap_or(&Value::Null));
        }
        match &feed.selection {
            Selection::Plain { names, .. }
                if !names.is_empty() && !names.contains(name(object)) =>
            {
                format!("it is not in spec.names ({})", summarize(names, ", "))
            }
            Selection::Plain { labels, .. } => format!(
                "spec.labelSelector wants {}, and it has {}",
                labels.as_ref().map(LabelSelector::to_query).unwrap_or_default(),
                labels_named_by(labels.as_ref(), object)
            ),
            Selection::Rules(_) => {
                let verdicts = self.rule_verdicts();
                let refusals = verdicts.map(|(rule, refusal)| rule + &refusal.unwrap_or_default());
                Vec::from_iter(refusals).join("; ")
            }
        }
    }

    /// Why the feed selects the object, given that it does.
    pub fn why(&self) -> String {
        match self.rule_verdicts().find(|(_, refusal)| refusal.is_none()) {
            Some((rule, _)) => format!("{rule} matches"),
            None => "it passes every filter".to_owned(),
        }
    }

    /// Each rule's field, and the rest of a sentence if the rule refuses the object.
    fn rule_verdicts(&self) -> impl Iterator<Item = (String, Option<String>)> {
        let &Self { feed, target, object, namespace, placement } = self;
        feed.rules().iter().enumerate().map(move |(index, rule)| {
            let ResourceRule { namespace_selector, match_labels, match_expressions, .. } =
                &rule.source;
            let refusal = if !placement.is_some_and(|placement| placement.rules.contains(&index)) {
                let wanted = namespace_selector.as_ref();
                Some(format!(
                    ".namespaceSelector wants {}, and the namespace has {}",
                    wanted.map(LabelSelector::to_query).unwrap_or_default(),
                    labels_named_by(wanted, namespace.unwrap_or(&Value::Null))
                ))
            } else if !has_labels_of(&rule.source, object) {
                let wanted = LabelSelector {
                    match_labels: match_labels.clone(),
                    match_expressions: match_expressions.clone(),
                };
                let has = labels_named_by(Some(&wanted), object);
                Some(format!(" wants {}, and it has {has}", wanted.to_query()))
            } else {
                let subject = Subject::new(object, namespace, feed.access);
                let policy = rule.source.match_policy.trim();
                match rule.code.as_ref().map_or(Ok(true), |policy| policy.matches(&subject)) {
                    Ok(true) => None,
                    Ok(false) => Some(format!(".matchPolicy is false: {policy}")),
                    Err(error) => {
                        Some(format!(".matchPolicy fails, which counts as false: {error}"))
                    }
                }
            };
            let number = target.rules.iter().position(|own| own == rule).unwrap_or(index);
            (format!("spec.resourceRules[{number}]"), refusal)
        })
    }
}

fn describe(unwatched: Unwatched, namespace: &Value) -> String {
    let (watch, name) = (keys::WATCH, name(namespace));
    match unwatched {
        Unwatched::OptedOut => format!("it has the label {watch}=disabled"),
        Unwatched::NamespaceOptedOut => {
            let marker = match Marker::of_object(namespace) {
                Marker::Disabled => format!("label {watch}"),
                _ => format!("annotation {}", keys::NAMESPACE_WATCH),
            };
            format!(
                "namespace {name} has the {marker}=disabled; the label {watch}=enabled on the object overrides it"
            )
        }
        Unwatched::NotOptedIn => {
            format!(
                "spec.watchMode is OptIn, and neither it nor its namespace has the label {watch}=enabled"
            )
        }
    }
}

/// What the object has under each key of the selector.
fn labels_named_by(selector: Option<&LabelSelector>, object: &Value) -> String {
    let keys = selector.into_iter().flat_map(|selector| {
        selector.match_labels.keys().chain(selector.match_expressions.iter().map(|it| &it.key))
    });
    let describe = |key: &String| match label(object, key) {
        Some(value) => format!("{key}={value}"),
        None => format!("no label {key}"),
    };
    Vec::from_iter(keys.map(describe)).join(", ")
}

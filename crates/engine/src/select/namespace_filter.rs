//! A target's choice among namespaces, and the markers by which they opt in or out.

use std::collections::BTreeSet;

use kollect_api::{LabelSelector, TargetSpec, keys};
use serde_json::Value;

use crate::allowed_scope::AllowedScope;
use crate::metadata::{label, name};
use crate::{NamespaceLimits, Settings};

/// The `kollect.dev/watch` marker of an object or a namespace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marker {
    Enabled,
    Disabled,
    Unset,
}

impl Marker {
    pub fn of_object(object: &Value) -> Self {
        Self::parse(label(object, keys::WATCH))
    }

    pub fn of_namespace(namespace: &Value) -> Self {
        let annotation = namespace["metadata"]["annotations"][keys::NAMESPACE_WATCH].as_str();
        match (Self::of_object(namespace), Self::parse(annotation)) {
            (Self::Disabled, _) | (_, Self::Disabled) => Self::Disabled,
            (Self::Enabled, _) | (_, Self::Enabled) => Self::Enabled,
            _ => Self::Unset,
        }
    }

    fn parse(value: Option<&str>) -> Self {
        match value {
            Some(keys::ENABLED) => Self::Enabled,
            Some(keys::DISABLED) => Self::Disabled,
            _ => Self::Unset,
        }
    }
}

/// A target's namespace lists and selectors, with the flags' defaults applied.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamespaceFilter {
    /// The only namespaces to collect from. Empty allows all.
    pub included: BTreeSet<String>,
    excluded: BTreeSet<String>,
    selector: Option<LabelSelector>,
    exclude_selector: Option<LabelSelector>,
}

/// The part of a [`NamespaceFilter`] that leaves a namespace out.
pub(super) enum Exclusion {
    NotIncluded,
    Excluded,
    Unselected,
    Deselected,
}

impl NamespaceFilter {
    pub fn new(target: &TargetSpec, settings: &Settings) -> Self {
        let included = match &settings.only_namespace {
            Some(only) => std::slice::from_ref(only),
            None if target.included_namespaces.is_empty() => &settings.default_included_namespaces,
            None => &target.included_namespaces,
        };
        let excluded =
            target.excluded_namespaces.iter().chain(&settings.default_excluded_namespaces);
        Self {
            included: included.iter().cloned().collect(),
            excluded: excluded.cloned().collect(),
            selector: target.namespace_selector.clone(),
            exclude_selector: target.namespace_exclude_selector.clone(),
        }
    }

    pub fn matches(&self, namespace: &Value) -> bool {
        self.exclusion(namespace).is_none()
    }

    pub(super) fn exclusion(&self, namespace: &Value) -> Option<Exclusion> {
        let selects = |selector: &LabelSelector| selector.matches(|key| label(namespace, key));
        if !self.included.is_empty() && !self.included.contains(name(namespace)) {
            Some(Exclusion::NotIncluded)
        } else if self.excluded.contains(name(namespace)) {
            Some(Exclusion::Excluded)
        } else if !self.selector.as_ref().is_none_or(selects) {
            Some(Exclusion::Unselected)
        } else {
            self.exclude_selector.as_ref().is_some_and(selects).then_some(Exclusion::Deselected)
        }
    }

    /// The namespaces that it could ever match within the allowed scope, whatever their labels.
    /// `None` if neither names them.
    pub fn at_most(&self, allowed_scope: &AllowedScope) -> Option<BTreeSet<String>> {
        let mut names = self.included.clone();
        if names.is_empty() {
            names.extend(allowed_scope.named_namespaces()?.iter().cloned());
        }
        names.retain(|name| !self.excluded.contains(name) && allowed_scope.permits_namespace(name));
        Some(names)
    }

    /// What it leaves out together with the scopes, as coverage tells it.
    pub fn limits(&self, allowed_scope: &AllowedScope) -> NamespaceLimits {
        let included_namespaces = self.at_most(allowed_scope);
        let denied = allowed_scope.limits.iter().flat_map(|limit| &limit.spec.denied_namespaces);
        let excluded = self.excluded.iter().chain(denied).filter(|_| included_namespaces.is_none());
        let query = |selector: &Option<LabelSelector>| {
            selector.as_ref().filter(|it| !it.is_empty()).map(LabelSelector::to_query)
        };
        let unwanted = query(&self.exclude_selector).map(|query| format!("not {query}"));
        NamespaceLimits {
            excluded_namespaces: excluded.cloned().collect(),
            namespace_selectors: query(&self.selector).into_iter().chain(unwanted).collect(),
            included_namespaces,
        }
    }

    pub fn reads_labels(&self) -> bool {
        self.selector.is_some() || self.exclude_selector.is_some()
    }
}

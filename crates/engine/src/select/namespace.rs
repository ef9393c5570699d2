//! Namespaces, and a target's choice among them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kollect_api::{LabelSelector, TargetSpec, keys};
use kollect_extract::Fields;
use serde_json::{Value, json};

use super::{AllowedScope, label, name};
use crate::Settings;

/// Every namespace there is, by name.
pub type Namespaces = Arc<BTreeMap<Arc<str>, Arc<Namespace>>>;

/// What selection and expressions can see of a Namespace.
#[derive(Debug, PartialEq)]
pub struct Namespace {
    /// CEL's `namespaceObject`.
    pub(crate) object: Value,
    pub(crate) uid: String,
    pub(crate) terminating: bool,
}

impl Namespace {
    /// The fields that [`of`](Self::of) reads.
    pub fn fields() -> Fields {
        let mut fields = Fields::default();
        for field in ["name", "uid", "labels", "annotations", "deletionTimestamp"] {
            fields.add(&["metadata", field]);
        }
        fields
    }

    /// Reads a `v1` Namespace, and gives it as an entry of [`Namespaces`].
    pub fn of(object: &Value) -> (Arc<str>, Arc<Self>) {
        let metadata = &object["metadata"];
        let map = |field: &str| metadata[field].as_object().cloned().unwrap_or_default();
        let namespace = Self {
            object: json!({"metadata": {
                "name": name(object),
                "labels": map("labels"),
                "annotations": map("annotations"),
            }}),
            uid: metadata["uid"].as_str().unwrap_or_default().to_owned(),
            terminating: !metadata["deletionTimestamp"].is_null(),
        };
        (name(object).into(), Arc::new(namespace))
    }

    pub(crate) fn has_labels(&self, selector: &LabelSelector) -> bool {
        selector.matches(|key| label(&self.object, key))
    }
}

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
    /// Empty allows all.
    pub included: BTreeSet<String>,
    excluded: BTreeSet<String>,
    selector: Option<LabelSelector>,
    exclude_selector: Option<LabelSelector>,
}

/// The part of a [`NamespaceFilter`] that leaves a namespace out.
pub(super) enum Miss {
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
        self.miss(namespace).is_none()
    }

    pub(super) fn miss(&self, namespace: &Value) -> Option<Miss> {
        let selects = |selector: &LabelSelector| selector.matches(|key| label(namespace, key));
        if !self.included.is_empty() && !self.included.contains(name(namespace)) {
            Some(Miss::NotIncluded)
        } else if self.excluded.contains(name(namespace)) {
            Some(Miss::Excluded)
        } else if !self.selector.as_ref().is_none_or(selects) {
            Some(Miss::Unselected)
        } else {
            self.exclude_selector.as_ref().is_some_and(selects).then_some(Miss::Deselected)
        }
    }

    /// The namespaces that it could ever match within a ceiling, whatever their labels. `None` if
    /// neither names them.
    pub fn at_most(&self, allowed_scope: &AllowedScope) -> Option<BTreeSet<String>> {
        let mut names = self.included.clone();
        if names.is_empty() {
            names.extend(allowed_scope.named_namespaces()?.iter().cloned());
        }
        names.retain(|name| !self.excluded.contains(name) && allowed_scope.permits_namespace(name));
        Some(names)
    }

    pub fn reads_labels(&self) -> bool {
        self.selector.is_some() || self.exclude_selector.is_some()
    }
}

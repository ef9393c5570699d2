//! Works out which kinds are namespaced, with no API server to ask.

use std::collections::{HashMap, HashSet};

use kollect_api::Gvk;
use serde_json::Value;

use crate::moved::present_group;

/// Every group of Kubernetes itself and of the presets, with its cluster-scoped kinds. The rest are
/// namespaced.
const BUILT_IN: &[(&str, &[&str])] = &[
    ("", &["ComponentStatus", "Namespace", "Node", "PersistentVolume"]),
    (
        "admissionregistration.k8s.io",
        &[
            "MutatingAdmissionPolicy",
            "MutatingAdmissionPolicyBinding",
            "MutatingWebhookConfiguration",
            "ValidatingAdmissionPolicy",
            "ValidatingAdmissionPolicyBinding",
            "ValidatingWebhookConfiguration",
        ],
    ),
    ("apiextensions.k8s.io", &["CustomResourceDefinition"]),
    ("apiregistration.k8s.io", &["APIService"]),
    ("apps", &[]),
    ("authentication.k8s.io", &["SelfSubjectReview", "TokenReview"]),
    (
        "authorization.k8s.io",
        &["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview"],
    ),
    ("autoscaling", &[]),
    ("batch", &[]),
    ("certificates.k8s.io", &["CertificateSigningRequest", "ClusterTrustBundle"]),
    ("coordination.k8s.io", &[]),
    ("discovery.k8s.io", &[]),
    ("events.k8s.io", &[]),
    ("extensions", &[]),
    ("flowcontrol.apiserver.k8s.io", &["FlowSchema", "PriorityLevelConfiguration"]),
    ("internal.apiserver.k8s.io", &["StorageVersion"]),
    ("networking.k8s.io", &["IPAddress", "IngressClass", "ServiceCIDR"]),
    ("node.k8s.io", &["RuntimeClass"]),
    ("policy", &["PodSecurityPolicy"]),
    ("rbac.authorization.k8s.io", &["ClusterRole", "ClusterRoleBinding"]),
    ("resource.k8s.io", &["DeviceClass", "DeviceTaintRule", "ResourceSlice"]),
    ("scheduling.k8s.io", &["PriorityClass"]),
    (
        "storage.k8s.io",
        &["CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"],
    ),
    ("storagemigration.k8s.io", &["StorageVersionMigration"]),
    ("apps.openshift.io", &[]),
    ("argoproj.io", &["ClusterAnalysisTemplate", "ClusterWorkflowTemplate"]),
    ("cert-manager.io", &["ClusterIssuer"]),
    ("gateway.networking.k8s.io", &["GatewayClass"]),
    ("helm.toolkit.fluxcd.io", &[]),
    ("kustomize.toolkit.fluxcd.io", &[]),
    ("serving.knative.dev", &[]),
];

/// An object's kind, in its present group.
pub(super) fn gvk_of(object: &Value) -> Gvk {
    let (api_version, kind) = (object["apiVersion"].as_str(), object["kind"].as_str());
    let (api_version, kind) = (api_version.unwrap_or_default(), kind.unwrap_or_default());
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let group = present_group(group, kind).to_owned();
    Gvk { group, version: version.to_owned(), kind: kind.to_owned() }
}

/// A kind in any version, in lower case and in its present group, with `""` for the core group.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct GroupKind {
    pub(super) group: String,
    pub(super) kind: String,
}

impl GroupKind {
    pub(super) fn new(group: &str, kind: &str) -> Self {
        let group =
            if group.eq_ignore_ascii_case("core") { "" } else { present_group(group, kind) };
        Self { group: group.to_ascii_lowercase(), kind: kind.to_ascii_lowercase() }
    }

    pub(super) fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "namespace"
    }

    pub(super) fn is_crd(&self) -> bool {
        self.group == "apiextensions.k8s.io" && self.kind == "customresourcedefinition"
    }
}

/// What the input says about scopes.
#[derive(Default)]
pub(super) struct Scopes {
    /// Whether each kind that a CRD defines is namespaced.
    defined: HashMap<GroupKind, bool>,
    observed: HashMap<GroupKind, Observed>,
}

#[derive(Default)]
struct Observed {
    namespaces: HashSet<String>,
    some_have_none: bool,
}

impl Scopes {
    pub(super) fn define(&mut self, crd: &Value) {
        let spec = &crd["spec"];
        if let (Some(group), Some(kind), Some(scope)) =
            (spec["group"].as_str(), spec["names"]["kind"].as_str(), spec["scope"].as_str())
        {
            self.defined.insert(GroupKind::new(group, kind), scope != "Cluster");
        }
    }

    pub(super) fn observe(&mut self, kind: &GroupKind, namespace: Option<&str>) {
        let observed = self.observed.entry(kind.clone()).or_default();
        match namespace {
            Some(name) if observed.namespaces.contains(name) => {}
            Some(name) => drop(observed.namespaces.insert(name.to_owned())),
            None => observed.some_have_none = true,
        }
    }

    /// Adds what a later file says.
    pub(super) fn extend(&mut self, later: Self) {
        self.defined.extend(later.defined);
        for (kind, later) in later.observed {
            let observed = self.observed.entry(kind).or_default();
            observed.namespaces.extend(later.namespaces);
            observed.some_have_none |= later.some_have_none;
        }
    }

    /// Settles the scope of a kind that no CRD defines.
    pub(super) fn assume(&mut self, kind: &GroupKind, is_namespaced: bool) {
        self.defined.entry(kind.clone()).or_insert(is_namespaced);
    }

    /// A kind that nothing is known about counts as namespaced, as most are.
    pub(super) fn is_namespaced(&self, kind: &GroupKind) -> bool {
        if let Some((_, cluster_scoped)) = BUILT_IN.iter().find(|(group, _)| *group == kind.group) {
            return !cluster_scoped.iter().any(|name| name.eq_ignore_ascii_case(&kind.kind));
        }
        let observed = || self.observed.get(kind).is_none_or(|it| !it.namespaces.is_empty());
        self.defined.get(kind).copied().unwrap_or_else(observed)
    }

    /// The namespaces that objects end up in, with repeats.
    pub(super) fn mentioned_namespaces<'a>(
        &'a self,
        default_namespace: &'a str,
    ) -> impl Iterator<Item = &'a str> {
        let namespaced = self.observed.iter().filter(|(kind, _)| self.is_namespaced(kind));
        namespaced.flat_map(move |(_, observed)| {
            let default = observed.some_have_none.then_some(default_namespace);
            observed.namespaces.iter().map(String::as_str).chain(default)
        })
    }
}

//! The folder `cluster-resources` of a support bundle, as Troubleshoot (troubleshoot.sh) writes it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{self, Path, PathBuf};

use kollect_api::Gvk;
use serde::de::IgnoredAny;

use super::header::ItemType;

/// The `apiVersion` and `kind` of the objects in `NAME.json` or `NAME/<namespace>.json`.
const LISTS: &[(&str, &str, &str)] = &[
    ("certificatesigningrequests", "certificates.k8s.io/v1", "CertificateSigningRequest"),
    ("clusterrolebindings", "rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
    ("clusterroles", "rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("configmaps", "v1", "ConfigMap"),
    ("cronjobs", "batch/v1", "CronJob"),
    ("custom-resource-definitions", "apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("daemonsets", "apps/v1", "DaemonSet"),
    ("deployments", "apps/v1", "Deployment"),
    ("endpoints", "v1", "Endpoints"),
    ("endpointslices", "discovery.k8s.io/v1", "EndpointSlice"),
    ("events", "v1", "Event"),
    ("ingress", "networking.k8s.io/v1", "Ingress"),
    ("ingress-classes", "networking.k8s.io/v1", "IngressClass"),
    ("jobs", "batch/v1", "Job"),
    ("leases", "coordination.k8s.io/v1", "Lease"),
    ("limitranges", "v1", "LimitRange"),
    ("mutating-webhook-configurations", ADMISSION, "MutatingWebhookConfiguration"),
    ("namespaces", "v1", "Namespace"),
    ("network-policy", "networking.k8s.io/v1", "NetworkPolicy"),
    ("nodes", "v1", "Node"),
    ("pod-disruption-budgets", "policy/v1", "PodDisruptionBudget"),
    ("pods", "v1", "Pod"),
    ("priorityclasses", "scheduling.k8s.io/v1", "PriorityClass"),
    ("pvcs", "v1", "PersistentVolumeClaim"),
    ("pvs", "v1", "PersistentVolume"),
    ("replicasets", "apps/v1", "ReplicaSet"),
    ("resource-quota", "v1", "ResourceQuota"),
    ("rolebindings", "rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("roles", "rbac.authorization.k8s.io/v1", "Role"),
    ("serviceaccounts", "v1", "ServiceAccount"),
    ("services", "v1", "Service"),
    ("statefulsets", "apps/v1", "StatefulSet"),
    ("storage-classes", "storage.k8s.io/v1", "StorageClass"),
    ("validating-webhook-configurations", ADMISSION, "ValidatingWebhookConfiguration"),
    ("volumeattachments", "storage.k8s.io/v1", "VolumeAttachment"),
];
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

/// What the place of a file in a bundle says about it.
pub(super) enum BundleFile {
    /// Objects, which older bundles write without their type.
    Objects(ItemType),
    /// Objects of a CRD in this group.
    CustomResources(String),
    /// Why objects of this type could not be listed.
    Errors(ItemType),
    /// Why some custom resources could not be listed, by the name of their CRD.
    CustomResourceErrors,
    /// No objects, or a copy of another file.
    Other,
}

impl BundleFile {
    /// `None` for a file that says by itself what it holds.
    pub(super) fn at(path: &Path) -> Option<Self> {
        let path = path::absolute(path).ok()?;
        let steps = Vec::from_iter(path.iter().map(|step| step.to_str().unwrap_or_default()));
        let root = steps.iter().rposition(|step| *step == "cluster-resources")?;
        let is_json = path.extension()? == "json";
        match steps[root + 1..] {
            ["custom-resources", "custom-resources-errors.json"] => {
                Some(Self::CustomResourceErrors)
            }
            ["custom-resources", ..] if !is_json && path.with_extension("json").is_file() => {
                Some(Self::Other)
            }
            ["custom-resources", crd, _] => Some(Self::CustomResources(group_of(crd)?.to_owned())),
            ["custom-resources", file] => {
                Some(Self::CustomResources(group_of(file.rsplit_once('.')?.0)?.to_owned()))
            }
            _ if !is_json => None,
            ["groups.json" | "resources.json"]
            | ["auth-cani-list", _]
            | ["image-pull-secrets", _, _]
            | ["pods", "logs", ..] => Some(Self::Other),
            [file] => match file.strip_suffix("-errors.json") {
                Some(name) => type_of(name).map(Self::Errors),
                None => type_of(file.strip_suffix(".json")?).map(Self::Objects),
            },
            [folder, _] => type_of(folder).map(Self::Objects),
            _ => None,
        }
    }

    /// Whether the file at `path` holds objects that are needed for the `wanted` kinds, or says
    /// that the bundle lacks some.
    pub(super) fn matters(&self, path: &Path, wanted: &[Gvk]) -> bool {
        let is_of = |gvk: &Gvk, group: &str| gvk.matches_kind(group, &gvk.kind);
        match self {
            _ if root_of(path).is_none() => true,
            Self::Other => false,
            Self::Objects(ItemType { api_version, kind })
            | Self::Errors(ItemType { api_version, kind }) => {
                let group = api_version.split_once('/').map_or("", |(group, _)| group);
                kind == "Namespace" || wanted.iter().any(|gvk| gvk.matches_kind(group, kind))
            }
            Self::CustomResources(group) => wanted.iter().any(|gvk| is_of(gvk, group)),
            Self::CustomResourceErrors => {
                let errors = serde_json::from_slice(&fs::read(path).unwrap_or_default());
                let Ok::<BTreeMap<String, IgnoredAny>, _>(errors) = errors else { return true };
                // A key is `plural.group`, maybe with `/namespace`, or else a step that failed.
                errors.keys().any(|key| {
                    let crd = key.split(['/', ' ']).next().unwrap_or_default();
                    wanted.iter().any(|gvk| match group_of(crd) {
                        Some(group) => is_of(gvk, group),
                        None => gvk.group.contains(['.', '*']),
                    })
                })
            }
        }
    }
}

/// The folder `cluster-resources` around a file, if it shows that it is a bundle's and not only
/// has that name.
pub(super) fn root_of(path: &Path) -> Option<PathBuf> {
    let path = path::absolute(path).ok()?;
    let root = path.ancestors().find(|folder| folder.ends_with("cluster-resources"))?;
    ["groups.json", "resources.json"].iter().any(|it| root.join(it).is_file()).then(|| root.into())
}

/// The kinds among the `wanted` of which the bundle at `root` has no list, not even an empty one.
/// Custom kinds are left out, as it has a list only of those that have objects.
pub(super) fn lacking<'a>(root: &Path, wanted: &'a [Gvk]) -> impl Iterator<Item = &'a str> {
    let has = |name: &str| ["", ".json"].iter().any(|end| root.join([name, end].concat()).exists());
    let listed = Vec::from_iter(LISTS.iter().filter(|it| has(it.0)).map(|(.., kind)| *kind));
    let built_in = wanted.iter().filter(|gvk| !gvk.is_pattern() && gvk.is_built_in());
    built_in.map(|gvk| gvk.kind.as_str()).filter(move |kind| !listed.contains(kind))
}

/// The group in the name of a CRD.
fn group_of(crd: &str) -> Option<&str> {
    crd.split_once('.').map(|(_, group)| group)
}

fn type_of(name: &str) -> Option<ItemType> {
    let (_, api_version, kind) = LISTS.iter().find(|(own, ..)| *own == name)?;
    Some(ItemType { api_version: (*api_version).to_owned(), kind: (*kind).to_owned() })
}

//! Advice for a kind that the server has at no version.

use kollect_api::Gvk;

/// The kinds that no group has any more, as group and kind.
const REMOVED: [(&str, &str); 9] = [
    ("admissionregistration.k8s.io", "InitializerConfiguration"),
    ("auditregistration.k8s.io", "AuditSink"),
    ("extensions", "PodSecurityPolicy"),
    ("extensions", "ThirdPartyResource"),
    ("networking.k8s.io", "ClusterCIDR"),
    ("policy", "PodSecurityPolicy"),
    ("resource.k8s.io", "PodSchedulingContext"),
    ("resource.k8s.io", "ResourceClass"),
    ("settings.k8s.io", "PodPreset"),
];

/// Kubernetes' own groups that end in `.k8s.io`, without that. CRDs use other such names.
const OWN_GROUPS: [&str; 16] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
];

/// Why a kind may be served at no version, and what to do.
pub(super) fn advice(gvk: &Gvk) -> &'static str {
    let group = gvk.api_group();
    // The group of a CRD must have a dot.
    let is_built_in = !group.contains('.')
        || group.strip_suffix(".k8s.io").is_some_and(|name| OWN_GROUPS.contains(&name));
    if REMOVED.iter().any(|(group, kind)| gvk.matches_kind(group, kind)) {
        "Kubernetes removed the kind, so collect another"
    } else if is_built_in {
        "check the spelling of the kind and group against `kubectl api-resources`"
    } else {
        "check the spelling of the kind and group, or install its CRD"
    }
}

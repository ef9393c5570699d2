//! The kinds that Kubernetes moved out of the group `extensions`.

use kollect_api::Gvk;

/// Each with the last group that had it.
const MOVED: [(&str, &str); 8] = [
    ("DaemonSet", "apps"),
    ("Deployment", "apps"),
    ("HorizontalPodAutoscaler", "autoscaling"),
    ("Ingress", "networking.k8s.io"),
    ("Job", "batch"),
    ("NetworkPolicy", "networking.k8s.io"),
    ("PodSecurityPolicy", "policy"),
    ("ReplicaSet", "apps"),
];

/// The group that a kind has moved to, or else its own.
pub(crate) fn present_group<'a>(group: &'a str, kind: &str) -> &'a str {
    let is_it = |(own, _): &&(&str, &str)| {
        group.eq_ignore_ascii_case("extensions") && own.eq_ignore_ascii_case(kind)
    };
    MOVED.iter().find(is_it).map_or(group, |(_, present)| present)
}

/// The same kind and version, in its present group.
pub(crate) fn in_present_group(gvk: &Gvk) -> Gvk {
    Gvk { group: present_group(&gvk.group, &gvk.kind).to_owned(), ..gvk.clone() }
}

//! The settings that shape rows: how the operator publishes them, and how a command takes them up.

use kollect_api::{Kind, OperatorSettings};
use kollect_engine::Settings;

/// Whether the status of this kind holds its operator's settings.
pub fn publishes_settings(kind: Kind) -> bool {
    kind.is_target() || kind.is_inventory() || kind.sink_family().is_some()
}

/// What the operator publishes in one namespace, or with the empty name on the cluster kinds.
///
/// It leaves out the names of namespaces that the targets there could not collect from anyway.
pub fn published_in(namespace: &str, settings: &Settings) -> OperatorSettings {
    let is_confined =
        settings.confine_targets && !namespace.is_empty() && namespace != settings.own_namespace;
    let watched = settings.watched_namespaces();
    let is_in_reach = |name: &&String| {
        (!is_confined || *name == namespace) && (!settings.tenant_mode || watched.contains(name))
    };
    let in_reach = |names: &[String]| Vec::from_iter(names.iter().filter(is_in_reach).cloned());
    let unless_empty = |list: Vec<String>| Some(list).filter(|list| !list.is_empty());
    let included = &settings.default_included_namespaces;
    OperatorSettings {
        namespace: settings.own_namespace.clone(),
        watches_all_namespaces: watched.is_empty(),
        tenant_namespaces: if settings.tenant_mode { in_reach(watched) } else { Vec::new() },
        confine_targets: settings.confine_targets,
        allow_cross_namespace_secrets: settings.allow_cross_namespace_secrets,
        cluster_name: Some(settings.cluster_name.clone()).filter(|name| !name.is_empty()),
        // An empty list would mean all. Each target's `matchedNamespaces` shows these names too.
        default_included_namespaces: unless_empty(in_reach(included))
            .or_else(|| unless_empty(included.clone())),
        default_excluded_namespaces: unless_empty(in_reach(&settings.default_excluded_namespaces)),
        scrub_keys: unless_empty(settings.scrub_keys.clone()),
        team_keys: Some(settings.team_keys.clone()).filter(|keys| *keys != [Settings::TEAM_KEY]),
        max_inventory_rows: Some(settings.max_inventory_rows.try_into().unwrap_or(i64::MAX)),
        max_row_bytes: Some(settings.max_row_bytes.try_into().unwrap_or(i64::MAX)),
    }
}

/// `base`, with each value that `layer` sets in place of its own.
pub fn overlay(base: Settings, layer: &OperatorSettings) -> Settings {
    let layer = layer.clone();
    let limit = |layer: Option<i64>, base| layer.and_then(|it| it.try_into().ok()).unwrap_or(base);
    let is_tenant = !layer.tenant_namespaces.is_empty();
    Settings {
        own_namespace: if layer.namespace.is_empty() {
            base.own_namespace
        } else {
            layer.namespace
        },
        tenant_mode: base.tenant_mode || is_tenant,
        watch_namespaces: if is_tenant { layer.tenant_namespaces } else { base.watch_namespaces },
        confine_targets: base.confine_targets || layer.confine_targets,
        allow_cross_namespace_secrets: base.allow_cross_namespace_secrets
            || layer.allow_cross_namespace_secrets,
        cluster_name: layer.cluster_name.unwrap_or(base.cluster_name),
        default_included_namespaces: (layer.default_included_namespaces)
            .unwrap_or(base.default_included_namespaces),
        default_excluded_namespaces: (layer.default_excluded_namespaces)
            .unwrap_or(base.default_excluded_namespaces),
        scrub_keys: layer.scrub_keys.unwrap_or(base.scrub_keys),
        team_keys: layer.team_keys.unwrap_or(base.team_keys),
        max_inventory_rows: limit(layer.max_inventory_rows, base.max_inventory_rows),
        max_row_bytes: limit(layer.max_row_bytes, base.max_row_bytes),
        ..base
    }
}

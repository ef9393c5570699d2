//! Finds the object in a cluster.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail};
use kollect_api::{Kind, TargetStatus};
use kollect_engine::{Config, HelmRevision, Key, Plan};
use kollect_source::cluster::{Cluster, ConnectOptions, list_objects, metadata_fields};
use serde_json::Value;

use super::{Object, Request, Resources, versions_for};
use crate::catalog::Catalog;
use crate::config::{Operated, OperatorOptions};
use crate::session::cluster::load_namespace;

/// The kinds that decide about objects.
const KINDS: [Kind; 7] = [
    Kind::Target,
    Kind::Profile,
    Kind::Inventory,
    Kind::Scope,
    Kind::ClusterTarget,
    Kind::ClusterInventory,
    Kind::ClusterScope,
];

/// Reads the object, and the cluster's resources unless others are `given`.
pub(super) async fn find(
    options: &ConnectOptions,
    given: Option<Resources>,
    wanted: &Request,
) -> anyhow::Result<(Object, Resources)> {
    let cluster = Cluster::connect(options).await?;
    let catalog = Catalog::read(&cluster).await?;
    let kind = catalog.find(&wanted.kind)?;
    let namespace = wanted.source.namespace.as_deref().unwrap_or(cluster.namespace());
    let key = Key::new(if kind.is_namespaced { namespace } else { "" }, &wanted.name);
    let read = async |version: &str| {
        cluster.get(&kind.query(version, Some(namespace)).object_path(&key.name)).await
    };
    let (gvk, what) = (kind.gvk.clone(), format!("{} {key}", kind.gvk.kind));
    let object = match read(&gvk.version).await {
        Err(error) if error.is(404) => bail!("there is no {what}; check the name and --namespace"),
        outcome => outcome.map_err(|error| anyhow!("cannot read {what}: {error}"))?,
    };

    let mut resources = match given {
        Some(given) => given,
        None => installed(&cluster, namespace, wanted).await?,
    };
    for config in resources.configs.iter_mut().filter(|_| !key.namespace.is_empty()) {
        load_namespace(&cluster, namespace, &Plan::of(config), config).await?;
        if config.namespaces.is_empty() {
            bail!("namespace {namespace} no longer exists");
        }
    }

    let suits_patterns = kind.is_watchable && object["metadata"]["uid"].is_string();
    let mut is_past_revision = false;
    let asks_for_current = |config: &Config| {
        Plan::of(config).targets.values().any(|target| target.keeps_current_helm_revisions())
    };
    if let Some(revision) = HelmRevision::of(&object)
        && resources.configs.iter().any(asks_for_current)
    {
        let mut query = kind.query(&gvk.version, Some(namespace));
        (query.label_selector, query.metadata_only) = ("name,version,status".to_owned(), true);
        // Whoever may not list them learns only what the object itself shows.
        let beside = list_objects(&cluster, &query, &metadata_fields()).await.unwrap_or_default();
        is_past_revision =
            revision.is_past(&Vec::from_iter(beside.iter().filter_map(HelmRevision::of)));
    }
    let mut versions = BTreeMap::from([(gvk.version.clone(), Ok(object))]);
    for own in versions_for(&resources.configs, &gvk) {
        if versions.contains_key(&own.version) {
            continue;
        }
        let object = match read(&own.version).await {
            Err(error) if error.is(404) => {
                Err(format!("{own} is not served; use version {}", gvk.version))
            }
            outcome => Ok(outcome.map_err(|error| anyhow!("cannot read {what}: {error}"))?),
        };
        versions.insert(own.version.clone(), object);
    }
    Ok((Object { gvk, key, suits_patterns, is_past_revision, versions }, resources))
}

/// Reads the cluster's resources, with the settings and the status that their operators give them.
async fn installed(
    cluster: &Cluster,
    namespace: &str,
    wanted: &Request,
) -> anyhow::Result<Resources> {
    let found = Operated::read(cluster, &KINDS, &OperatorOptions::default(), namespace).await?;
    found.shortfall.iter().for_each(|shortfall| tracing::warn!("{shortfall}"));
    let targets = found.resources.iter().filter(|(kind, _)| kind.is_target());
    let statuses = targets.map(|(_, it)| (Key::of(it), current_status(it))).collect();
    let configs = found.configs(&wanted.source.settings);
    Ok(Resources { configs, has_inventories: true, statuses })
}

fn current_status(target: &Value) -> Option<TargetStatus> {
    let status: TargetStatus = serde_json::from_value(target["status"].clone()).ok()?;
    (status.observed_generation == target["metadata"]["generation"].as_i64()).then_some(status)
}

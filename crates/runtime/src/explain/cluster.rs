//! Finds the object in a cluster.

use std::collections::BTreeMap;

use anyhow::{anyhow, bail};
use kollect_api::{Kind, TargetStatus};
use kollect_engine::{Key, Plan};
use kollect_source::cluster::{Cluster, ConnectOptions};
use serde_json::Value;

use super::{Object, Request, Resources, version_for};
use crate::catalog::Catalog;
use crate::config::{Input, Installed, with_users_limits};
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
    let config = &mut resources.config;
    let plan = Plan::of(config);
    if !key.namespace.is_empty() {
        load_namespace(&cluster, namespace, &plan, config).await?;
        if config.namespaces.is_empty() {
            bail!("namespace {namespace} no longer exists");
        }
    }

    let mut versions = BTreeMap::from([(gvk.version.clone(), Ok(object))]);
    for own in plan.targets.keys().filter_map(|target| version_for(config, target, &gvk)) {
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
    Ok((Object { gvk, key, versions }, resources))
}

/// Reads the cluster's resources. A user who may not list a kind everywhere gets those of
/// `namespace`.
async fn installed(
    cluster: &Cluster,
    namespace: &str,
    wanted: &Request,
) -> anyhow::Result<Resources> {
    let settings = with_users_limits(wanted.operator.settings.clone());
    let (lists, mut installed) = (Input::resources(&KINDS, &settings), Installed::new(settings));
    let mut forbidden = Vec::new();
    for refusal in installed.read(cluster, lists).await? {
        match refusal {
            (Input::Resources(kind, _), error) if error.is(403) => forbidden.push(kind),
            (Input::Resources(Kind::Target, _), _) => {
                bail!("Kollect is not installed in this cluster; give --config or --preset")
            }
            _ => {}
        }
    }
    let namespaced = forbidden.iter().filter(|kind| kind.is_namespaced());
    let lists =
        Vec::from_iter(namespaced.map(|kind| Input::Resources(*kind, namespace.to_owned())));
    if let Some((input, error)) =
        installed.read(cluster, lists).await?.iter().find(|(_, it)| it.is(403))
    {
        bail!("{}, or give --config", error.problem(&input.to_string()));
    }
    if !forbidden.is_empty() {
        let kinds = Vec::from_iter(forbidden.into_iter().map(Kind::name)).join(", ");
        tracing::warn!(
            "you may not list {kinds} across the cluster, so only those in namespace {namespace} are considered"
        );
    }
    let targets = installed.resources.iter().filter(|(kind, _)| kind.is_target());
    let statuses = targets.map(|(_, it)| (Key::of(it), current_status(it))).collect();
    Ok(Resources { config: installed.config, has_inventories: true, statuses })
}

fn current_status(target: &Value) -> Option<TargetStatus> {
    let status: TargetStatus = serde_json::from_value(target["status"].clone()).ok()?;
    (status.observed_generation == target["metadata"]["generation"].as_i64()).then_some(status)
}

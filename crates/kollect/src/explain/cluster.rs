//! Finds the object in a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use kollect_engine::{Key, Namespace, Plan, Settings};
use kollect_source::cluster::{Cluster, ConnectOptions};

use super::{Case, Flags, Given, resources, version_for};
use crate::catalog::Catalog;
use crate::session::cluster::read_namespace;

pub async fn case(
    options: &ConnectOptions,
    given: Option<Given>,
    flags: &Flags,
) -> anyhow::Result<Case> {
    let cluster = Cluster::connect(options).await?;
    let catalog = Catalog::read(&cluster).await?;
    let kind = catalog.find(&flags.object.kind)?;
    let namespace = flags.session.namespace.as_deref().unwrap_or(cluster.namespace());
    let key =
        Key::new(if catalog.is_namespaced(kind) { namespace } else { "" }, &flags.object.name);
    let read = async |version: &str| {
        cluster.get(&catalog.query(kind, version, Some(namespace)).object_path(&key.name)).await
    };
    let (gvk, what) = (kind.gvk.clone(), format!("{} {key}", kind.gvk.kind));
    let object = match read(&gvk.version).await {
        Err(error) if error.is(404) => bail!("there is no {what}; check the name and --namespace"),
        outcome => outcome.map_err(|error| anyhow!("cannot read {what}: {error}"))?,
    };

    let (Given { mut config, has_inventories }, statuses) = match given {
        Some(given) => (given, BTreeMap::new()),
        None => {
            let settings = Settings {
                confine_secrets: true,
                own_namespace: flags.operator_namespace.clone(),
                ..flags.session.collection.settings()
            };
            resources::read(&cluster, namespace, settings).await?
        }
    };
    let plan = Plan::of(&config);
    if !key.namespace.is_empty() {
        let home = read_namespace(&cluster, namespace, &plan).await?;
        let home = home.ok_or_else(|| anyhow!("namespace {namespace} no longer exists"))?;
        config.namespaces = Arc::new(BTreeMap::from([Namespace::of(&home)]));
    }
    let mut versions = BTreeMap::from([(gvk.version.clone(), Ok(object))]);
    for own in plan.targets.keys().filter_map(|target| version_for(&config, target, &gvk)) {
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
    Ok(Case { config, gvk, key, versions, statuses, has_inventories })
}

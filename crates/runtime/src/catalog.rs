//! Every kind that a cluster can list.

use anyhow::{anyhow, bail};
use kollect_api::Gvk;
use kollect_engine::summarize;
use kollect_source::cluster::{Cluster, Resource, resources};
use serde_json::Value;

use crate::kinds::{self, NamedKind};

/// Each kind once per version, with its preferred version first.
pub struct Catalog(Vec<NamedKind>);

impl Catalog {
    /// Asks the cluster for its kinds. A group that does not answer is left out, with a warning.
    pub async fn read(cluster: &Cluster) -> anyhow::Result<Self> {
        let found = resources(cluster, Gvk::ANY).await;
        let found = found
            .map_err(|error| anyhow!("{}: {}", cluster.address(), error.problem("its kinds")))?;
        for (group, error) in &found.failed {
            tracing::warn!("the kinds of group {group:?} are left out: {error}");
        }
        let named = |Resource { kind, short_names, watchable, .. }| NamedKind {
            gvk: kind.gvk,
            plural: kind.plural,
            short_names,
            is_namespaced: kind.namespaced,
            is_watchable: watchable,
        };
        Ok(Self(found.served.into_iter().filter(|it| it.listable).map(named).collect()))
    }

    /// The kind with this name, or an error that names similar ones.
    pub fn find(&self, word: &str) -> anyhow::Result<&NamedKind> {
        if let Some(kind) = kinds::find(&self.0, word)? {
            return Ok(kind);
        }
        let start = String::from_iter(word.to_lowercase().chars().take(5));
        let mut similar = Vec::from_iter(self.0.iter().map(NamedKind::full_name));
        similar.retain(|name| name.contains(&start));
        similar.sort_by_key(|name| (!name.starts_with(&start), name.clone()));
        similar.dedup();
        if similar.is_empty() {
            bail!("the cluster has no kind {word:?}; `kubectl api-resources` lists them");
        }
        bail!("the cluster has no kind {word:?}; it has: {}", summarize(similar, ", "))
    }
}

pub(crate) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

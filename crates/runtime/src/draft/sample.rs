//! Live objects that a draft would collect.

use anyhow::anyhow;
use kollect_engine::Key;
use kollect_source::cluster::{Cluster, Query};
use serde_json::Value;

use super::manifests::{Draft, Labels};
use crate::catalog::{Catalog, elements};

/// The cluster that is asked about kinds and samples.
pub struct Sampler {
    cluster: Cluster,
    /// Its kinds.
    pub catalog: Catalog,
}

impl Sampler {
    /// Reads the cluster's kinds.
    pub async fn of(cluster: Cluster) -> anyhow::Result<Self> {
        Ok(Self { catalog: Catalog::read(&cluster).await?, cluster })
    }

    /// At most `limit` of the objects that the draft would collect.
    pub async fn objects(&self, draft: &Draft, limit: usize) -> anyhow::Result<Vec<Value>> {
        let mut namespaces = draft.namespaces.clone();
        if !draft.namespace_labels.is_empty() {
            let labelled = self.namespaces(&draft.namespace_labels).await?.into_iter();
            namespaces = labelled
                .filter(|name| draft.namespaces.is_empty() || draft.namespaces.contains(name))
                .collect();
            if namespaces.is_empty() {
                return Ok(Vec::new());
            }
        }
        let (gvk, mut found) = (&draft.kind.gvk, Vec::new());
        for namespace in each_or_any(&namespaces) {
            for name in each_or_any(&draft.names) {
                let query = self.catalog.query(&draft.kind, &gvk.version, namespace);
                let query = name.into_iter().fold(query, Query::named);
                found.extend(
                    self.list(query, &draft.labels, limit - found.len(), &draft.kind.plural)
                        .await?,
                );
                if found.len() >= limit {
                    found.truncate(limit);
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }

    /// The names of the namespaces with these labels.
    pub async fn namespaces(&self, labels: &Labels) -> anyhow::Result<Vec<String>> {
        let all = self.list(Query::new("", "v1", "namespaces"), labels, 0, "namespaces").await?;
        Ok(all.iter().map(|namespace| Key::of(namespace).name).collect())
    }

    /// Gets one page of objects. A `limit` of 0 is none.
    async fn list(
        &self,
        query: Query,
        labels: &Labels,
        limit: usize,
        what: &str,
    ) -> anyhow::Result<Vec<Value>> {
        let selector = Vec::from_iter(labels.iter().map(|(key, value)| format!("{key}={value}")));
        let url =
            query.url(&[("labelSelector", &selector.join(",")), ("limit", &limit.to_string())]);
        let page = self.cluster.get(&url).await.map_err(|error| anyhow!(error.problem(what)))?;
        Ok(elements(&page["items"]).cloned().collect())
    }
}

fn each_or_any(names: &[String]) -> Vec<Option<&str>> {
    if names.is_empty() {
        vec![None]
    } else {
        names.iter().map(|name| Some(name.as_str())).collect()
    }
}

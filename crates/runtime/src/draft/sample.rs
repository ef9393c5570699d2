//! Live objects that a draft would collect.

use anyhow::anyhow;
use kollect_api::LabelSelector;
use kollect_engine::Key;
use kollect_source::cluster::{Cluster, Query};
use serde_json::Value;

use super::manifests::Draft;
use crate::catalog::elements;

impl Draft {
    /// At most `limit` of the objects that it would collect.
    pub async fn samples(&self, cluster: &Cluster, limit: usize) -> anyhow::Result<Vec<Value>> {
        let mut namespaces = self.namespaces.clone();
        if !self.namespace_labels.is_empty() {
            namespaces = namespaces_with(&self.namespace_labels, cluster).await?;
            namespaces.retain(|name| self.namespaces.is_empty() || self.namespaces.contains(name));
            if namespaces.is_empty() {
                return Ok(Vec::new());
            }
        }
        let (kind, mut found) = (&self.kind, Vec::new());
        for namespace in each_or_any(&namespaces) {
            for name in each_or_any(&self.names) {
                let query = kind.query(&kind.gvk.version, namespace);
                let (query, room) =
                    (name.into_iter().fold(query, Query::named), limit - found.len());
                found.extend(first_page(cluster, query, &self.labels, room, &kind.plural).await?);
                if found.len() >= limit {
                    found.truncate(limit);
                    return Ok(found);
                }
            }
        }
        Ok(found)
    }
}

/// The names of the namespaces with these labels.
pub async fn namespaces_with(
    labels: &LabelSelector,
    cluster: &Cluster,
) -> anyhow::Result<Vec<String>> {
    let all = first_page(cluster, Query::new("", "v1", "namespaces"), labels, 0, "namespaces");
    Ok(all.await?.iter().map(|namespace| Key::of(namespace).name).collect())
}

/// Gets one page of objects. A `limit` of 0 is none.
async fn first_page(
    cluster: &Cluster,
    query: Query,
    labels: &LabelSelector,
    limit: usize,
    what: &str,
) -> anyhow::Result<Vec<Value>> {
    let url = query.url(&[("labelSelector", &labels.to_query()), ("limit", &limit.to_string())]);
    let page = cluster.get(&url).await.map_err(|error| anyhow!(error.problem(what)))?;
    Ok(elements(&page["items"]).cloned().collect())
}

fn each_or_any(names: &[String]) -> Vec<Option<&str>> {
    let each = names.iter().map(|name| Some(name.as_str()));
    if names.is_empty() { vec![None] } else { each.collect() }
}

//! Every kind that a cluster can list.

use anyhow::{anyhow, bail};
use kollect_api::Gvk;
use kollect_engine::summarize;
use kollect_source::cluster::Cluster;
use serde_json::Value;

use crate::kinds::{self, NamedKind};

/// Each kind once per version, with its preferred version first.
pub struct Catalog(Vec<NamedKind>);

impl Catalog {
    /// Asks the cluster for its kinds. A group that does not answer is left out, with a warning.
    pub async fn read(cluster: &Cluster) -> anyhow::Result<Self> {
        let groups = cluster.get("/apis").await;
        let groups = groups
            .map_err(|error| anyhow!("{}: {}", cluster.address(), error.problem("its kinds")))?;
        // The server lists a group's versions in order of preference.
        let versions = elements(&groups["groups"]).flat_map(|group| elements(&group["versions"]));
        let versions =
            versions.filter_map(|version| version["groupVersion"].as_str()?.split_once('/'));
        let requests =
            Vec::from_iter([("", "v1")].into_iter().chain(versions).map(|(group, version)| {
                let root =
                    if group.is_empty() { "/api".to_owned() } else { format!("/apis/{group}") };
                let (cluster, path) = (cluster.clone(), format!("{root}/{version}"));
                (group, version, tokio::spawn(async move { cluster.get(&path).await }))
            }));
        let mut kinds = Vec::new();
        for (group, version, request) in requests {
            let list = request.await?.unwrap_or_else(|error| {
                tracing::warn!("the kinds of {group}/{version} are left out: {error}");
                Value::Null
            });
            kinds
                .extend(elements(&list["resources"]).filter_map(|it| listable(group, version, it)));
        }
        Ok(Self(kinds))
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

/// The kind of an entry in a discovery document, unless it is a subresource or cannot be listed.
fn listable(group: &str, version: &str, resource: &Value) -> Option<NamedKind> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let plural = text(&resource["name"]);
    let has_list = elements(&resource["verbs"]).any(|verb| verb == "list");
    (has_list && !plural.contains('/')).then(|| NamedKind {
        gvk: Gvk { group: group.into(), version: version.into(), kind: text(&resource["kind"]) },
        plural,
        short_names: elements(&resource["shortNames"]).map(text).collect(),
        is_namespaced: resource["namespaced"] == true,
    })
}

pub(crate) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

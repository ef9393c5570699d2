//! Every kind that a cluster can list.

use anyhow::anyhow;
use kollect_api::Gvk;
use kollect_engine::{GroupKind, summarize};
use kollect_source::cluster::{Cluster, Query};
use serde_json::Value;

use crate::kinds::{self, NamedKind};

/// Each kind once per version, with its preferred version first.
pub struct Catalog {
    kinds: Vec<NamedKind>,
    namespaced: Vec<GroupKind>,
}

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
        let mut catalog = Self { kinds: Vec::new(), namespaced: Vec::new() };
        for (group, version, request) in requests {
            match request.await? {
                Ok(list) => {
                    elements(&list["resources"]).for_each(|it| catalog.add(group, version, it))
                }
                Err(error) => {
                    tracing::warn!("the kinds of {group}/{version} are left out: {error}")
                }
            }
        }
        Ok(catalog)
    }

    fn add(&mut self, group: &str, version: &str, resource: &Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let plural = text(&resource["name"]);
        if plural.contains('/') || !elements(&resource["verbs"]).any(|verb| verb == "list") {
            return;
        }
        let gvk = Gvk {
            group: group.to_owned(),
            version: version.to_owned(),
            kind: text(&resource["kind"]),
        };
        if resource["namespaced"] == true {
            self.namespaced.push(GroupKind::of(&gvk));
        }
        let short_names = elements(&resource["shortNames"]).map(text).collect();
        self.kinds.push(NamedKind { gvk, plural, short_names });
    }

    /// The kind with this name, or an error that names similar ones.
    pub fn find(&self, word: &str) -> anyhow::Result<&NamedKind> {
        kinds::find(&self.kinds, word)?.ok_or_else(|| {
            let start = String::from_iter(word.to_lowercase().chars().take(5));
            let mut similar = Vec::from_iter(self.kinds.iter().map(NamedKind::full_name));
            similar.retain(|name| name.contains(&start));
            similar.sort_by_key(|name| (!name.starts_with(&start), name.clone()));
            similar.dedup();
            match similar.as_slice() {
                [] => {
                    anyhow!("the cluster has no kind {word:?}; `kubectl api-resources` lists them")
                }
                _ => anyhow!(
                    "the cluster has no kind {word:?}; it has: {}",
                    summarize(similar, ", ")
                ),
            }
        })
    }

    /// Whether its objects are in namespaces.
    pub fn is_namespaced(&self, kind: &NamedKind) -> bool {
        self.namespaced.contains(&GroupKind::of(&kind.gvk))
    }

    /// The kind's objects at `version`, in one namespace if it has any and one is given.
    pub fn query(&self, kind: &NamedKind, version: &str, namespace: Option<&str>) -> Query {
        let query = Query::new(&kind.gvk.group, version, &kind.plural);
        match namespace.filter(|_| self.is_namespaced(kind)) {
            Some(namespace) => query.in_namespace(namespace),
            None => query,
        }
    }
}

pub(crate) fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

//! Finds a kind's resource. Only its own group is asked, so another group's outage does not matter.

use kollect_api::Gvk;
use kollect_engine::{Problem, reason};
use serde_json::Value;

use super::query::{group_path, version_path};
use super::{ApiError, Cluster, Query};

/// A kind as the server knows it.
#[derive(Clone, Debug)]
pub(super) struct Resource {
    pub gvk: Gvk,
    pub query: Query,
    pub namespaced: bool,
    pub watchable: bool,
}

pub(super) enum DiscoveryError {
    NotServed(Problem),
    Api(ApiError),
}

pub(super) async fn discover(cluster: &Cluster, gvk: &Gvk) -> Result<Resource, DiscoveryError> {
    let group = gvk.group.to_ascii_lowercase();
    let group = if group == "core" { "" } else { &group };
    let not_served = |cause: String| {
        DiscoveryError::NotServed(Problem::new(reason::KIND_NOT_SERVED, format!("{gvk} {cause}")))
    };
    let Some(found) = find_resource(cluster, group, &gvk.version, &gvk.kind)
        .await
        .map_err(DiscoveryError::Api)?
    else {
        return Err(not_served(match served_versions(cluster, group, &gvk.kind).await.as_slice() {
            [] => "is not served by this cluster; check the spelling of the kind and group, or install its CRD".to_owned(),
            versions => format!("is not served at this version; use one of: {}", versions.join(", ")),
        }));
    };
    let can = |verb: &str| elements(&found["verbs"]).any(|offered| offered == verb);
    if !can("list") {
        return Err(not_served("cannot be listed; collect another kind".to_owned()));
    }
    let text = |field: &str| found[field].as_str().unwrap_or_default();
    Ok(Resource {
        gvk: Gvk {
            group: group.to_owned(),
            version: gvk.version.clone(),
            kind: text("kind").to_owned(),
        },
        query: Query::new(group, &gvk.version, text("name")),
        namespaced: found["namespaced"] == true,
        watchable: can("watch"),
    })
}

/// The entry of a kind in the server's list of resources, if it is served at this version.
pub async fn find_resource(
    cluster: &Cluster,
    group: &str,
    version: &str,
    kind: &str,
) -> Result<Option<Value>, ApiError> {
    let Some(list) = cluster.find(&version_path(group, version)).await? else { return Ok(None) };
    if !list.get("resources").is_some_and(|resources| resources.is_array() || resources.is_null()) {
        return Err(ApiError::Malformed("it is not a list of resources".to_owned()));
    }
    let is_it = |resource: &&Value| {
        let is_subresource = resource["name"].as_str().is_none_or(|name| name.contains('/'));
        !is_subresource
            && resource["kind"].as_str().is_some_and(|served| served.eq_ignore_ascii_case(kind))
    };
    Ok(elements(&list["resources"]).find(is_it).cloned())
}

/// The versions at which a kind is served, for a message. A failed request gives none.
async fn served_versions(cluster: &Cluster, group: &str, kind: &str) -> Vec<String> {
    let description = cluster.get(&group_path(group)).await.unwrap_or_default();
    let mut served = Vec::new();
    for entry in elements(&description["versions"]) {
        // The core group lists bare names.
        let Some(version) = entry.as_str().or(entry["version"].as_str()) else { continue };
        if let Ok(Some(_)) = find_resource(cluster, group, version, kind).await {
            served.push(version.to_owned());
        }
    }
    served
}

fn elements(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

//! Asks the server for its kinds. Only the group in question is asked, so another group's outage
//! does not matter.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use kollect_api::Gvk;
use kollect_engine::{Problem, ServedKind, reason};
use serde_json::Value;
use tokio::time::timeout;

use super::query::{group_path, version_path};
use super::{ApiError, Cluster, Query, unserved};
use crate::moved::in_present_group;

/// How many versions of groups are asked for their kinds at once.
const CONCURRENT_REQUESTS: usize = 16;

/// A kind at one version, as the server knows it.
#[derive(Clone, Debug)]
pub struct Resource {
    /// Its names and scope.
    pub kind: ServedKind,
    /// Such as `deploy`.
    pub short_names: Vec<String>,
    /// Whether it has the verb `list`.
    pub listable: bool,
    /// Whether it has the verb `watch`.
    pub watchable: bool,
}

/// The kinds of one group, or of all.
#[derive(Debug, Default)]
pub struct Resources {
    /// Each kind once per version, with its preferred version first.
    pub served: Vec<Resource>,
    /// The groups of which some version did not tell its kinds.
    pub failed: BTreeMap<String, ApiError>,
}

pub(super) enum DiscoveryError {
    NotServed(Problem),
    Api(ApiError),
}

impl Resource {
    pub(super) fn query(&self) -> Query {
        let ServedKind { gvk, plural, .. } = &self.kind;
        Query::new(&gvk.group, &gvk.version, plural)
    }
}

pub(super) async fn discover(cluster: &Cluster, gvk: &Gvk) -> Result<Resource, DiscoveryError> {
    let cause = match find_resource(cluster, gvk).await.map_err(DiscoveryError::Api)? {
        Some(resource) if resource.listable => return Ok(resource),
        Some(_) => "cannot be listed; collect another kind".to_owned(),
        None => why_not_served(cluster, gvk).await,
    };
    Err(DiscoveryError::NotServed(Problem::new(reason::KIND_NOT_SERVED, format!("{gvk} {cause}"))))
}

/// A kind, if it is served at this version, or with the version `*` at any.
pub async fn find_resource(cluster: &Cluster, gvk: &Gvk) -> Result<Option<Resource>, ApiError> {
    let served = match gvk.version.as_str() {
        Gvk::ANY => resources(cluster, &gvk.api_group()).await?.served,
        version => match resources_at(cluster, &gvk.api_group(), version).await {
            Err(error) if error.is(404) => Vec::new(),
            outcome => outcome?,
        },
    };
    Ok(served.into_iter().find(|resource| gvk.matches(&resource.kind.gvk)))
}

/// The kinds of one group, or with `*` of all. A group that does not exist has none.
pub async fn resources(cluster: &Cluster, group: &str) -> Result<Resources, ApiError> {
    // An aggregated API that hangs must not hold up the other groups for long.
    let patience = cluster.timing.silence / 4;
    let ask = |(group, version): (String, String)| async move {
        let outcome = timeout(patience, resources_at(cluster, &group, &version)).await;
        (group, outcome.unwrap_or(Err(ApiError::Silent(patience))))
    };
    let requests = stream::iter(versions(cluster, group).await?.into_iter().enumerate());
    let requests = requests.map(|(index, it)| async move { (index, ask(it).await) });
    let answers: BTreeMap<_, _> = requests.buffer_unordered(CONCURRENT_REQUESTS).collect().await;
    let mut resources = Resources::default();
    for (group, outcome) in answers.into_values() {
        match outcome {
            Ok(served) => resources.served.extend(served),
            Err(error) => drop(resources.failed.insert(group, error)),
        }
    }
    Ok(resources)
}

/// The versions of one group, or with `*` of all, each with its group. The server lists a group's
/// versions in order of preference.
async fn versions(cluster: &Cluster, group: &str) -> Result<Vec<(String, String)>, ApiError> {
    let core = (String::new(), "v1".to_owned());
    let (mut versions, groups) = match group {
        "" => return Ok(vec![core]),
        Gvk::ANY => (vec![core], elements(&cluster.get("/apis").await?, "groups")?.to_vec()),
        _ => (Vec::new(), Vec::from_iter(cluster.find(&group_path(group)).await?)),
    };
    for group in &groups {
        let of_group = elements(group, "versions")?.iter();
        versions.extend(of_group.map(|it| (text(&group["name"]), text(&it["version"]))));
    }
    Ok(versions)
}

/// The kinds of one version of a group, without subresources.
async fn resources_at(
    cluster: &Cluster,
    group: &str,
    version: &str,
) -> Result<Vec<Resource>, ApiError> {
    let list = cluster.get(&version_path(group, version)).await?;
    let resource = |entry: &Value| {
        let texts = |field| elements(entry, field).unwrap_or_default().iter().map(text);
        let gvk = Gvk { group: group.into(), version: version.into(), kind: text(&entry["kind"]) };
        Resource {
            kind: ServedKind {
                gvk,
                plural: text(&entry["name"]),
                namespaced: entry["namespaced"] == true,
            },
            short_names: texts("shortNames").collect(),
            listable: texts("verbs").any(|verb| verb == "list"),
            watchable: texts("verbs").any(|verb| verb == "watch"),
        }
    };
    let all = elements(&list, "resources")?.iter().map(resource);
    Ok(all.filter(|it| !it.kind.plural.is_empty() && !it.kind.plural.contains('/')).collect())
}

/// Says where the kind is served instead, or why it may be served nowhere.
async fn why_not_served(cluster: &Cluster, gvk: &Gvk) -> String {
    let group = in_present_group(gvk).api_group();
    let mut served = resources(cluster, &group).await.unwrap_or_default().served;
    served.retain(|resource| resource.kind.gvk.kind.eq_ignore_ascii_case(&gvk.kind));
    let prefix = if group.is_empty() { group } else { group + "/" };
    let places = served.iter().map(|resource| format!("{prefix}{}", resource.kind.gvk.version));
    match Vec::from_iter(places).join(", ").as_str() {
        "" => format!("is not served by this cluster; {}", unserved::advice(gvk)),
        places => format!("is not served at this version; use one of: {places}"),
    }
}

/// A list in a discovery document. One that lacks it is something else, and shows no absence.
fn elements<'a>(document: &'a Value, field: &str) -> Result<&'a [Value], ApiError> {
    match document.get(field) {
        Some(Value::Array(elements)) => Ok(elements),
        Some(Value::Null) => Ok(&[]),
        _ => Err(ApiError::Malformed(format!("it is not a list of {field}"))),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

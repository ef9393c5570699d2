//! Refuses a resource that would have the operator read what its writer may not.

use std::collections::BTreeMap;

use kollect_api::Gvk;
use kollect_engine::{Key, Lists, Settings, summarize};
use kollect_source::cluster::{Cluster, Resource, find_resource};
use serde_json::Value;

use super::caller::Caller;
use crate::access::Action;

/// The custom kinds that presets read beside Deployments. All are namespaced, and run Pods from a
/// template as those do. No usual role names them where their CRDs are absent.
const WORKLOADS: [(&str, &str); 5] = [
    ("apps.openshift.io", "DeploymentConfig"),
    ("argoproj.io", "Rollout"),
    ("serving.knative.dev", "Configuration"),
    ("serving.knative.dev", "Revision"),
    ("serving.knative.dev", "Service"),
];

fn is_workload(gvk: &Gvk) -> bool {
    WORKLOADS.iter().any(|(group, kind)| gvk.matches_kind(group, kind))
}

/// The rights of one request's caller. Each check gives the reason for a refusal, if there is one,
/// and fails with the cause when it cannot tell.
pub(super) struct Rights<'a> {
    cluster: &'a Cluster,
    settings: &'a Settings,
    caller: Caller<'a>,
    /// What discovery answered, by kind.
    served: BTreeMap<Gvk, Option<Resource>>,
}

/// A resource, in the terms of RBAC, that a target would list.
struct Need {
    /// The kind that the target collects, in the words of a refusal.
    what: String,
    group: String,
    resource: String,
    is_cluster_scoped: bool,
}

impl<'a> Rights<'a> {
    /// `user` is the request's `userInfo`.
    pub fn new(cluster: &'a Cluster, settings: &'a Settings, user: &'a Value) -> Self {
        let caller = Caller::new(cluster, user, settings.tenant_mode);
        Self { cluster, settings, caller, served: BTreeMap::new() }
    }

    /// Whether the caller may `get` a Secret that a sink names.
    pub async fn check_secret(&mut self, secret: &Key) -> Result<Option<String>, String> {
        let Key { namespace, name } = secret;
        if self.settings.tenant_mode && !self.settings.watched_namespaces().contains(namespace) {
            return Ok(Some(format!(
                "it names Secret {secret}, which is beyond the operator's --tenant-mode; \
                 name one in the sink's namespace"
            )));
        }
        let get = Action::Resource { verb: "get", group: "", resource: "secrets", namespace, name };
        Ok((!self.caller.may(get).await?).then(|| {
            format!(
                "it names Secret {secret}, and user {:?} may not get that; name a Secret that you \
                 may read, or ask for that right",
                self.caller.name()
            )
        }))
    }

    /// Whether the caller may `list` all that a target would collect.
    pub async fn check_target(&mut self, lists: &Lists) -> Result<Option<String>, String> {
        let mut needs = Vec::new();
        for (gvk, is_cluster_wide) in &lists.kinds {
            let need = self.discover(gvk, *is_cluster_wide).await;
            if *is_cluster_wide || !need.is_cluster_scoped {
                needs.push(need);
            }
        }
        let any_kind = lists.missing_profile.as_ref().map(|profile| Need {
            what: format!("whatever kind the missing KollectProfile {profile} will name"),
            group: "*".to_owned(),
            resource: "*".to_owned(),
            is_cluster_scoped: false,
        });
        for need in needs.iter().chain(&any_kind) {
            let places: Vec<&str> = match &lists.namespaces {
                Some(names) if !need.is_cluster_scoped => {
                    names.iter().map(String::as_str).collect()
                }
                _ => vec![""],
            };
            let refused = self.caller.may_not_list(&need.group, &need.resource, &places).await?;
            let place = match refused.as_slice() {
                [] => continue,
                [""] => "across the cluster".to_owned(),
                [only] => format!("in namespace {only}"),
                several => format!("in namespaces {}", summarize(several, ", ")),
            };
            let remedy = match self.passing_namespaces(lists, &needs).await?.as_slice() {
                [] if any_kind.is_some() => "create the profile first".to_owned(),
                [] => "collect only what you may list".to_owned(),
                passing => format!("set its spec.includedNamespaces to [{}]", passing.join(", ")),
            };
            let resource = match need.group.as_str() {
                "" | "*" => need.resource.clone(),
                group => format!("{}.{group}", need.resource),
            };
            return Ok(Some(format!(
                "{} {} would collect {} {place}, and user {:?} may not list {resource} there; \
                 {remedy}, or ask for that right",
                lists.target.target_kind(),
                lists.target,
                need.what,
                self.caller.name(),
            )));
        }
        Ok(None)
    }

    /// A filter that would be admitted: of the target's namespaces, or else its own, those in which
    /// the caller may list every kind.
    async fn passing_namespaces<'l>(
        &mut self,
        lists: &'l Lists,
        needs: &[Need],
    ) -> Result<Vec<&'l str>, String> {
        let mut passing: Vec<&str> = match (&lists.namespaces, &lists.missing_profile) {
            (Some(names), None) => names.iter().map(String::as_str).collect(),
            _ => vec![lists.target.namespace.as_str()],
        };
        passing.retain(|name| !name.is_empty());
        for Need { group, resource, is_cluster_scoped, .. } in needs {
            let places: &[&str] = if *is_cluster_scoped { &[""] } else { &passing };
            let refused = self.caller.may_not_list(group, resource, places).await?;
            passing.retain(|name| !refused.contains(name) && !refused.contains(&""));
        }
        Ok(passing)
    }

    /// Finds a kind as collection does. One that is not found may come to be any resource, and so
    /// be collected across the cluster if the target `is_cluster_wide`. So may what a pattern will
    /// match, within its group.
    async fn discover(&mut self, gvk: &Gvk, is_cluster_wide: bool) -> Need {
        let (group, what) = (gvk.api_group(), gvk.to_string());
        let is_one_kind = group != Gvk::ANY && gvk.kind != Gvk::ANY;
        if is_one_kind && !self.served.contains_key(gvk) {
            self.served.insert(gvk.clone(), find_resource(self.cluster, gvk).await.ok().flatten());
        }
        let any_resource = |what, group| Need {
            what,
            group,
            resource: "*".to_owned(),
            is_cluster_scoped: is_cluster_wide,
        };
        match self.served.get(gvk).and_then(Option::as_ref) {
            Some(Resource { kind, .. }) => Need {
                what,
                group,
                resource: kind.plural.clone(),
                is_cluster_scoped: !kind.namespaced,
            },
            None if is_one_kind && gvk.is_pattern() && is_workload(gvk) => Need {
                what: format!("{gvk}, which counts as a Deployment until it is served,"),
                group: "apps".to_owned(),
                resource: "deployments".to_owned(),
                is_cluster_scoped: false,
            },
            None if is_one_kind => any_resource(
                format!("{gvk}, which is not served and so may be any resource,"),
                if gvk.is_pattern() { group } else { "*".to_owned() },
            ),
            None => any_resource(format!("{gvk}, with the kinds that come later,"), group),
        }
    }
}

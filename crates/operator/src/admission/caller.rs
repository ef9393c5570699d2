//! Asks the API server what the caller of one admission request may do.

use std::collections::HashMap;

use kollect_source::cluster::Cluster;
use serde_json::Value;

use crate::access::{Action, access_review_spec, create_review};

/// The user who writes the resource. Answers are kept for this request only, so a right that was
/// granted or revoked a moment ago counts.
pub(super) struct Caller<'a> {
    cluster: &'a Cluster,
    user: &'a Value,
    /// Whether to ask by LocalSubjectAccessReview, which a Role can grant.
    is_local: bool,
    answers: HashMap<String, bool>,
}

impl<'a> Caller<'a> {
    /// `user` is the request's `userInfo`.
    pub fn new(cluster: &'a Cluster, user: &'a Value, is_local: bool) -> Self {
        Self { cluster, user, is_local, answers: HashMap::new() }
    }

    pub fn name(&self) -> &str {
        self.user["username"].as_str().unwrap_or_default()
    }

    /// The namespaces among these in which the caller may not list a resource. The empty name
    /// stands for the whole cluster.
    pub async fn may_not_list<'n>(
        &mut self,
        group: &str,
        resource: &str,
        namespaces: &[&'n str],
    ) -> Result<Vec<&'n str>, String> {
        let list = |namespace: &'n str| Action::Resource {
            verb: "list",
            group,
            resource,
            namespace,
            name: "",
        };
        let mut refused = Vec::new();
        // For an administrator, one question stands for many.
        if namespaces.len() > 1 && !self.is_local && self.may(list("")).await? {
            return Ok(refused);
        }
        for &namespace in namespaces {
            if !self.may(list(namespace)).await? {
                refused.push(namespace);
            }
        }
        Ok(refused)
    }

    /// Whether the caller may do `action`. Fails with the cause if the API server does not tell.
    pub async fn may(&mut self, action: Action<'_>) -> Result<bool, String> {
        let spec = access_review_spec(self.user, action);
        let question = spec.to_string();
        if let Some(allowed) = self.answers.get(&question) {
            return Ok(*allowed);
        }
        let (kind, namespace) = match action {
            Action::Resource { namespace, .. } if self.is_local => {
                ("LocalSubjectAccessReview", Some(namespace))
            }
            _ => ("SubjectAccessReview", None),
        };
        let allowed = create_review(self.cluster, kind, namespace, spec).await?["allowed"] == true;
        self.answers.insert(question, allowed);
        Ok(allowed)
    }
}

//! An operator whose webhooks the control plane calls.

use kollect_api::Kind;
use kollect_testbed::{ControlPlane, Process, free_port, wait_until};
use serde_json::{Value, json};

use super::World;
use super::manifests::resource;

pub const CONFIGURATION: &str = "kollect-validating-webhook-configuration";

/// The ValidatingWebhookConfiguration with no `caBundle`. The kinds take the ports in turn.
pub fn configuration(ports: &[u16]) -> Value {
    let hook = |(kind, port): (Kind, &u16)| {
        let singular = kind.name().to_lowercase();
        let url = format!("https://127.0.0.1:{port}/validate-kollect-dev-v1alpha1-{singular}");
        json!({
            "name": format!("v{singular}.kb.io"),
            "clientConfig": {"url": url},
            "rules": [{
                "apiGroups": ["kollect.dev"],
                "apiVersions": ["v1alpha1"],
                "operations": ["CREATE", "UPDATE"],
                "resources": [kind.plural()],
            }],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        })
    };
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": CONFIGURATION},
        "webhooks": Vec::from_iter(Kind::ALL.into_iter().zip(ports.iter().cycle()).map(hook)),
    })
}

/// The flags that make an operator serve its webhooks on this loopback port.
pub fn flags(port: u16) -> String {
    format!("--webhook-bind-host 127.0.0.1 --webhook-port {port}")
}

/// Asks the API server whether it would create one manifest. Gives the warnings, or the refusal.
pub fn dry_run(cluster: &ControlPlane, namespace: &str, manifest: &str) -> Result<String, String> {
    dry_run_as(cluster, cluster.admin_token(), namespace, manifest)
}

/// Like [`dry_run`], as the bearer of a token.
pub fn dry_run_as(
    cluster: &ControlPlane,
    token: &str,
    namespace: &str,
    manifest: &str,
) -> Result<String, String> {
    let object: Value = serde_saphyr::from_str(manifest).unwrap();
    let kind = Kind::from_name(object["kind"].as_str().unwrap()).unwrap();
    let within =
        if kind.is_namespaced() { format!("namespaces/{namespace}/") } else { String::new() };
    let path = format!("/apis/kollect.dev/v1alpha1/{within}{}", kind.plural());
    let answer =
        cluster.post_as(token, &format!("{path}?dryRun=All&fieldValidation=Strict"), &object);
    if answer.status == 201 {
        let is_warning = |line: &String| line.to_lowercase().starts_with("warning:");
        return Ok(Vec::from_iter(answer.headers.into_iter().filter(is_warning)).join("\n"));
    }
    let status: Value = serde_json::from_slice(&answer.body).unwrap();
    Err(status["message"].as_str().unwrap().to_owned())
}

/// The token of a new ServiceAccount `tenant`, whose only rights are in its namespace: to write
/// Kollect's resources but for scopes, and what `rules` grant.
pub fn tenant_token(cluster: &ControlPlane, namespace: &str, rules: &str) -> String {
    let kinds = Kind::ALL.into_iter().filter(|it| it.is_namespaced() && *it != Kind::Scope);
    let kinds = Vec::from_iter(kinds.map(Kind::plural)).join(", ");
    let metadata = format!("metadata: {{name: tenant, namespace: {namespace}}}");
    let rbac = "rbac.authorization.k8s.io";
    cluster.apply(&format!(
        "---
{{apiVersion: v1, kind: ServiceAccount, {metadata}}}
---
{{apiVersion: {rbac}/v1, kind: Role, {metadata},
  rules: [{{apiGroups: [kollect.dev], resources: [{kinds}], verbs: ['*']}}, {rules}]}}
---
{{apiVersion: {rbac}/v1, kind: RoleBinding, {metadata},
  roleRef: {{apiGroup: {rbac}, kind: Role, name: tenant}},
  subjects: [{{kind: ServiceAccount, name: tenant, namespace: {namespace}}}]}}
"
    ));
    cluster.kubectl(&["create", "token", "tenant", "-n", namespace]).trim().to_owned()
}

/// Waits until the API server calls an operator and trusts it.
#[track_caller]
pub fn wait_until_called(cluster: &ControlPlane) {
    // A cluster scope is judged whichever namespaces the operator watches.
    let invalid = resource("ClusterScope", "probe", "minExportInterval: 25h");
    wait_until("the webhooks to be called", || {
        dry_run(cluster, "", &invalid).is_err_and(|refusal| refusal.contains("denied the request"))
    });
}

impl World {
    /// Like [`operator`](Self::operator), and returns once its webhooks are in force. Its user
    /// needs the rights of `docs/operator.md`, with the Secret in `default`.
    ///
    /// While no such operator runs, writes to Kollect's resources fail.
    pub fn operator_with_webhooks(&self, more: &str) -> Process {
        let port = free_port();
        self.cluster.apply(&configuration(&[port]).to_string());
        let operator = self.operator(&format!("{} {more}", flags(port)));
        wait_until_called(&self.cluster);
        operator
    }
}

//! The administrator's client for the requests that tests make most often. Starting kubectl for
//! each would take more CPU than the tests themselves.

use std::io;

use serde_json::{Map, Value, json};

use crate::http::TlsServer;
use crate::{WebRequest, WebResponse};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const WRITE_OPTIONS: &str = "fieldManager=kubectl-client-side-apply&fieldValidation=Strict";

#[derive(Debug)]
pub(super) struct Client {
    pub server: TlsServer,
    pub token: String,
}

impl Client {
    /// The JSON at a path, or the server's reason for refusing.
    pub fn get(&self, path: &str) -> Result<Value, String> {
        self.send(WebRequest::new("GET", path, ""))
    }

    /// Creates or updates each object as `kubectl apply` does, and stops at the first refusal.
    /// Unlike kubectl, it replaces a list of a built-in kind instead of merging it.
    pub fn apply(&self, namespace: &str, manifests: &str) -> Result<(), String> {
        let documents: Vec<Value> = serde_saphyr::from_multiple(manifests).unwrap();
        let mut objects = documents.into_iter().filter(|it| !it.is_null()).flat_map(
            |mut document| match (document["kind"] == "List").then(|| document["items"].take()) {
                Some(Value::Array(items)) => items,
                _ => vec![document],
            },
        );
        objects.try_for_each(|object| self.apply_object(namespace, object))
    }

    fn apply_object(&self, namespace: &str, mut object: Value) -> Result<(), String> {
        let collection = self.collection_of(namespace, &object)?;
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().unwrap());
        let previous = self.get(&path).map(|stored| {
            let text = stored["metadata"]["annotations"][LAST_APPLIED].as_str().unwrap_or("{}");
            serde_json::from_str::<Map<_, _>>(text).unwrap()
        });
        object["metadata"]["annotations"][LAST_APPLIED] = object.to_string().into();
        let request = match previous {
            Ok(previous) => {
                set_removed_fields_to_null(&mut object, &previous);
                WebRequest::new("PATCH", &format!("{path}?{WRITE_OPTIONS}"), object.to_string())
                    .with_header("content-type", "application/merge-patch+json")
            }
            Err(_) => WebRequest::new(
                "POST",
                &format!("{collection}?{WRITE_OPTIONS}"),
                object.to_string(),
            ),
        };
        self.send(request).map(drop)
    }

    /// The path under which the object belongs, found by discovery.
    fn collection_of(&self, namespace: &str, object: &Value) -> Result<String, String> {
        let root = match object["apiVersion"].as_str().unwrap() {
            "v1" => "/api/v1".to_owned(),
            group_version => format!("/apis/{group_version}"),
        };
        let served = self.get(&root)?;
        let mut resources = served["resources"].as_array().unwrap().iter();
        let is_plain = |resource: &Value| !resource["name"].as_str().unwrap().contains('/');
        let resource = resources.find(|it| it["kind"] == object["kind"] && is_plain(it));
        let resource = resource.ok_or(format!("{root} has no kind {}", object["kind"]))?;
        let plural = resource["name"].as_str().unwrap();
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or(namespace);
        Ok(match resource["namespaced"] == true {
            true => format!("{root}/namespaces/{namespace}/{plural}"),
            false => format!("{root}/{plural}"),
        })
    }

    pub fn send_as(&self, token: &str, request: WebRequest) -> io::Result<WebResponse> {
        request.with_header("authorization", &format!("Bearer {token}")).send_with_tls(&self.server)
    }

    fn send(&self, request: WebRequest) -> Result<Value, String> {
        let answer = self.send_as(&self.token, request).map_err(|error| error.to_string())?;
        let text = String::from_utf8_lossy(&answer.body);
        let body = serde_json::from_str(&text).unwrap_or_else(|_| json!({"message": text}));
        match answer.status {
            ..300 => Ok(body),
            _ => Err(body["message"].as_str().unwrap_or(&text).to_owned()),
        }
    }
}

/// Turns a manifest into the merge patch that also removes what only the previous one had.
fn set_removed_fields_to_null(manifest: &mut Value, previous: &Map<String, Value>) {
    let Value::Object(fields) = manifest else { return };
    for (name, old) in previous {
        let field = fields.entry(name).or_insert(Value::Null);
        if let Value::Object(old) = old {
            set_removed_fields_to_null(field, old);
        }
    }
}

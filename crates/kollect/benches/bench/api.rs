//! A control plane, and a client that fills it quickly.

use anyhow::Context;
use kollect_source::cluster::{ApiError, Cluster, ConnectOptions};
use kollect_testbed::ControlPlane;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::task::JoinSet;

const PARALLEL_REQUESTS: usize = 16;

pub struct Api {
    pub plane: ControlPlane,
    client: Cluster,
    runtime: Runtime,
}

impl Api {
    /// Starts a cluster with so many namespaces, named by [`namespace`].
    pub fn start(namespaces: usize) -> anyhow::Result<Self> {
        let plane = ControlPlane::start().context("cannot start a control plane")?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let options = ConnectOptions { kubeconfig: Some(plane.kubeconfig().into()), context: None };
        let api = Self { client: runtime.block_on(Cluster::connect(&options))?, plane, runtime };
        api.create((0..namespaces).map(|index| {
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace(index)}})
        }))?;
        Ok(api)
    }

    /// Creates objects, several at a time, under the field manager of `kubectl apply`.
    pub fn create(&self, objects: impl IntoIterator<Item = Value>) -> anyhow::Result<()> {
        self.send_all(objects, |client, object| async move {
            let path = collection(&object) + "?fieldManager=kubectl-client-side-apply";
            client.post(&path, &object).await
        })
    }

    /// Merges each object's status into the stored one, several at a time, as the kubelet.
    pub fn update_statuses(&self, objects: impl IntoIterator<Item = Value>) -> anyhow::Result<()> {
        self.send_all(objects, |client, object| async move {
            let path = format!("{}/status?fieldManager=kubelet", path_of(&object));
            client.patch(&path, &json!({"status": object["status"]})).await
        })
    }

    fn send_all<Reply: Future<Output = Result<Value, ApiError>> + Send + 'static>(
        &self,
        objects: impl IntoIterator<Item = Value>,
        send: impl Fn(Cluster, Value) -> Reply,
    ) -> anyhow::Result<()> {
        self.runtime.block_on(async {
            let mut requests = JoinSet::new();
            for object in objects {
                if requests.len() == PARALLEL_REQUESTS {
                    requests.join_next().await.transpose()?.transpose()?;
                }
                requests.spawn(send(self.client.clone(), object));
            }
            Ok(requests.join_all().await.into_iter().try_for_each(|reply| reply.map(drop))?)
        })
    }

    /// Merges `object` into the stored object of its name, and returns on the server's reply.
    pub fn update(&self, object: &Value) -> anyhow::Result<()> {
        self.runtime.block_on(self.client.patch(&path_of(object), object))?;
        Ok(())
    }
}

pub fn namespace(index: usize) -> String {
    format!("team-{index:03}")
}

fn path_of(object: &Value) -> String {
    format!("{}/{}", collection(object), object["metadata"]["name"].as_str().unwrap_or_default())
}

/// The path of the collection that an object belongs to.
pub fn collection(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap_or_default();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str();
    let scope = namespace.map(|name| format!("namespaces/{name}/")).unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
    let plural = kind.strip_suffix('y').map_or(format!("{kind}s"), |stem| format!("{stem}ies"));
    format!("/{root}/{version}/{scope}{plural}")
}

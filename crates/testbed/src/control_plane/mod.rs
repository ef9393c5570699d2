//! A Kubernetes control plane without nodes.

mod client;
mod etcd;
mod servers;

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use self::servers::{Servers, USERS_WITHOUT_RIGHTS};
use crate::pool::{Pool, Pooled, Shared};
use crate::{Frozen, Process, WebRequest, WebResponse, program};

/// etcd and kube-apiserver on loopback, with RBAC. Objects are stored, but no Pod runs.
///
/// The whole cluster is the caller's until it is dropped. Then it is emptied for another test, so
/// a process that writes to it must be dropped first. Only the API server's own metrics carry over.
#[derive(Debug)]
pub struct ControlPlane {
    // Dropped in this order.
    controllers: Option<Process>,
    servers: Pooled<Servers>,
}

impl ControlPlane {
    /// An empty cluster that is ready.
    pub fn start() -> Option<Self> {
        Self::from_pool(None)
    }

    /// A cluster that serves the CRDs of these manifests, and is otherwise empty.
    pub fn start_with_crds(crds: &str) -> Option<Self> {
        Self::from_pool(Some(crds))
    }

    /// One cluster for all tests of this process, in which each takes namespaces of its own.
    pub fn shared() -> Option<&'static Self> {
        static SHARED: Shared<ControlPlane> = Shared::new();
        SHARED.get_or_start(Self::start)
    }

    fn from_pool(crds: Option<&str>) -> Option<Self> {
        static POOL: Pool<Servers> = Pool::new();
        let idle = POOL.take(|it| it.has_crds(crds)).filter(|it| it.api_server.is_some());
        let mut servers = idle.or_else(Servers::start)?;
        servers.reset(crds);
        Some(Self { controllers: None, servers: POOL.lend(servers) })
    }

    /// Adds the controllers that finish deleting namespaces and that follow owner references.
    #[must_use]
    pub fn with_controllers(mut self) -> Self {
        let manager = program("kube-controller-manager").expect("it comes with kube-apiserver");
        let mut command = Command::new(manager);
        command.arg("--kubeconfig").arg(self.kubeconfig()).args([
            "--controllers=namespace,garbagecollector",
            "--leader-elect=false",
            "--secure-port=0",
        ]);
        self.controllers = Some(Process::spawn(command, self.servers.file("controllers.log")));
        self
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.servers.kubeconfig
    }

    /// The kubeconfig of `alice` or `bob`, who have no rights until a test binds a role to them.
    pub fn kubeconfig_for(&self, user: &str) -> PathBuf {
        let path = self.servers.file(&format!("{user}.kubeconfig"));
        assert!(path.is_file(), "there is no user {user}; use one of {USERS_WITHOUT_RIGHTS:?}");
        path
    }

    /// The API server's address, as `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        &self.servers.url
    }

    /// The API server's port, which stays the same across restarts.
    pub fn port(&self) -> u16 {
        self.servers.client.server.port
    }

    /// The certificate authority of the API server, in PEM.
    pub fn ca_file(&self) -> &Path {
        &self.servers.ca_file
    }

    /// The administrator's bearer token.
    pub fn admin_token(&self) -> &str {
        &self.servers.client.token
    }

    /// Runs kubectl as the administrator and gives its output. Panics if it fails.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        match self.try_kubectl(arguments, "") {
            Ok(output) => output,
            Err(error) => panic!("kubectl {arguments:?} failed: {error}"),
        }
    }

    /// Runs kubectl as the administrator, and gives its output or its error text.
    pub fn try_kubectl(&self, arguments: &[&str], stdin: &str) -> Result<String, String> {
        self.servers.kubectl(arguments, stdin)
    }

    /// Waits until every CRD is established.
    pub fn wait_for_crds(&self) {
        self.servers.wait_for_crds();
    }

    /// Applies YAML manifests, by default in the namespace `default`. Panics if one is refused.
    #[track_caller]
    pub fn apply(&self, manifests: &str) {
        self.try_apply("default", manifests).unwrap();
    }

    /// Applies YAML manifests in order, and gives the server's message if it refuses one.
    pub fn try_apply(&self, namespace: &str, manifests: &str) -> Result<(), String> {
        self.servers.client.apply(namespace, manifests)
    }

    /// The JSON at a path of the API, or the server's message. It is cheap enough for polling.
    pub fn get_path(&self, path: &str) -> Result<Value, String> {
        self.servers.client.get(path)
    }

    /// Posts JSON to a path of the API as the bearer of a token.
    pub fn post_as(&self, token: &str, path: &str, body: &Value) -> WebResponse {
        self.servers.client.send_as(token, WebRequest::new("POST", path, body.to_string())).unwrap()
    }

    /// The output of `kubectl get ARGUMENTS -o json`.
    #[track_caller]
    pub fn get_json(&self, arguments: &[&str]) -> Value {
        let output = self.kubectl(&[&["get", "-o", "json"], arguments].concat());
        serde_json::from_str(&output).expect("kubectl prints JSON")
    }

    /// Kills the API server, as a crash would. etcd keeps the data.
    pub fn stop_api_server(&mut self) {
        self.servers.api_server = None;
    }

    /// Stops the API server with SIGSTOP, until the value is dropped. Its connections stay open.
    pub fn freeze_api_server(&self) -> Frozen {
        self.servers.api_server.as_ref().expect("the API server is running").freeze()
    }

    /// Starts the API server again, on the same port and data, and waits until it is ready.
    pub fn start_api_server(&mut self) {
        self.servers.start_api_server();
    }
}

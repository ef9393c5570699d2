//! The processes and files of one control plane, which outlive the test that used them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::client::Client;
use super::etcd::{Backup, Etcd};
use crate::command::{remove_variables, try_run};
use crate::http::TlsServer;
use crate::{Process, certificates, free_port, program, temp_dir, wait_for_eq, wait_until};

pub(super) const USERS_WITHOUT_RIGHTS: [&str; 2] = ["alice", "bob"];
const ADMIN: &str = "admin";
const KUBECTL_CACHE: &str = "kubectl-cache";

/// What answers once the API server is ready and has created its own objects.
const READY: [&str; 6] = [
    "/readyz",
    "/api/v1/namespaces/default/services/kubernetes",
    "/api/v1/namespaces/kube-system",
    "/api/v1/namespaces/kube-public",
    "/api/v1/namespaces/kube-node-lease",
    "/apis/networking.k8s.io/v1/servicecidrs/kubernetes",
];

/// The resources by whose cached copies the API server authorises and admits requests.
const CACHED: [&str; 4] = [
    "/api/v1/namespaces",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
    "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings",
    "/apis/rbac.authorization.k8s.io/v1/rolebindings",
];

#[derive(Debug)]
pub(super) struct Servers {
    // Dropped in this order: the API server before etcd, and the folder last.
    pub api_server: Option<Process>,
    etcd: Etcd,
    folder: TempDir,
    api_server_program: PathBuf,
    kubectl_program: PathBuf,
    pub client: Client,
    pub url: String,
    pub ca_file: PathBuf,
    pub kubeconfig: PathBuf,
    /// The cluster right after its start.
    empty: Checkpoint,
    /// The manifests of the CRDs that the last test asked for, and the cluster with only those.
    with_crds: Option<(String, Checkpoint)>,
}

/// A state that the cluster can be put back into.
#[derive(Debug, Default)]
struct Checkpoint {
    objects: Backup,
    api_groups: Vec<String>,
}

impl Servers {
    pub fn start() -> Option<Self> {
        let api_server_program = program("kube-apiserver")?;
        let kubectl_program = program("kubectl")?;
        let (etcd_program, openssl) = (program("etcd")?, program("openssl")?);

        let (folder, port) = (temp_dir("cluster"), free_port());
        certificates::issue(&openssl, folder.path());
        let ca_file = folder.path().join("ca.crt");
        let mut servers = Self {
            api_server: None,
            etcd: Etcd::start(&etcd_program, folder.path()),
            api_server_program,
            kubectl_program,
            client: Client { server: TlsServer::new(port, &ca_file), token: random_token() },
            url: format!("https://127.0.0.1:{port}"),
            ca_file,
            kubeconfig: folder.path().join(format!("{ADMIN}.kubeconfig")),
            folder,
            empty: Checkpoint::default(),
            with_crds: None,
        };
        servers.write_credentials();
        servers.start_api_server();
        servers.empty = servers.checkpoint();
        Some(servers)
    }

    pub fn has_crds(&self, crds: Option<&str>) -> bool {
        self.with_crds.as_ref().map(|(installed, _)| installed.as_str()) == crds
    }

    /// Deletes all that earlier tests did, and leaves a new cluster with just these CRDs.
    pub fn reset(&mut self, crds: Option<&str>) {
        if !self.has_crds(crds) {
            self.with_crds = None;
        }
        let checkpoint = self.with_crds.as_mut().map_or(&mut self.empty, |(_, it)| it);
        if api_groups(&self.client) != checkpoint.api_groups {
            let _ = fs::remove_dir_all(self.folder.path().join(KUBECTL_CACHE));
        }
        self.etcd.restore(&mut checkpoint.objects);
        wait_for_eq("discovery", || api_groups(&self.client), &checkpoint.api_groups[..]);
        for resource in CACHED {
            let list =
                |query| self.client.get(&format!("{resource}{query}")).unwrap()["items"].take();
            wait_until("the API server's cache", || list("?resourceVersion=0") == list(""));
        }
        if let Some(crds) = crds.filter(|_| self.with_crds.is_none()) {
            self.install(crds);
            self.with_crds = Some((crds.to_owned(), self.checkpoint()));
        }
    }

    fn install(&self, crds: &str) {
        self.kubectl(&["apply", "--server-side", "--validate=false", "-f", "-"], crds).unwrap();
        self.wait_for_crds();
        wait_until("the CRDs' group", || api_groups(&self.client) != self.empty.api_groups);
        let _ = fs::remove_dir_all(self.file(KUBECTL_CACHE));
    }

    fn checkpoint(&self) -> Checkpoint {
        Checkpoint { api_groups: api_groups(&self.client), objects: self.etcd.back_up() }
    }

    pub fn wait_for_crds(&self) {
        // kubectl fails at once on a CRD whose conditions are still null.
        let wait = ["wait", "--for=condition=Established", "crd", "--all"];
        wait_until("the CRDs", || self.kubectl(&wait, "").is_ok());
    }

    pub fn kubectl(&self, arguments: &[&str], stdin: &str) -> Result<String, String> {
        let mut command = Command::new(&self.kubectl_program);
        remove_variables(&mut command, "KUBE");
        command
            .env("HOME", self.folder.path())
            .env("KUBECONFIG", &self.kubeconfig)
            // It ends before its garbage matters.
            .env("GOGC", "off")
            .env("KUBECACHEDIR", self.file(KUBECTL_CACHE));
        try_run(command.args(arguments), stdin)
    }

    pub fn start_api_server(&mut self) {
        assert!(self.api_server.is_none(), "the API server is already running");
        let mut command = Command::new(&self.api_server_program);
        command
            .current_dir(self.folder.path())
            .arg(format!("--etcd-servers=http://127.0.0.1:{}", self.etcd.port))
            .arg(format!("--secure-port={}", self.client.server.port))
            .args([
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--endpoint-reconciler-type=none",
                "--tls-cert-file=server.crt",
                "--tls-private-key-file=server.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://127.0.0.1",
                "--service-account-key-file=server.key",
                "--service-account-signing-key-file=server.key",
                "--service-cluster-ip-range=10.0.0.0/16",
                // Counting the objects of every kind each minute keeps an idle server busy.
                "--etcd-count-metric-poll-period=0",
                "--disable-admission-plugins=ServiceAccount",
            ]);
        let mut server = Process::spawn(command, self.file("kube-apiserver.log"));
        server.wait_until("the API server to be ready", || {
            READY.iter().all(|path| self.client.get(path).is_ok())
        });
        self.api_server = Some(server);
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write_credentials(&self) {
        let mut tokens = format!("{},{ADMIN},{ADMIN},system:masters\n", self.client.token);
        self.write_kubeconfig(ADMIN, &self.client.token);
        for user in USERS_WITHOUT_RIGHTS {
            let token = random_token();
            tokens += &format!("{token},{user},{user}\n");
            self.write_kubeconfig(user, &token);
        }
        fs::write(self.file("tokens.csv"), tokens).unwrap();
    }

    fn write_kubeconfig(&self, user: &str, token: &str) {
        let cluster = json!({"server": self.url, "certificate-authority": self.ca_file});
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "testbed", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "testbed", "context": {"cluster": "testbed", "user": user}}],
            "current-context": "testbed",
        });
        fs::write(self.file(&format!("{user}.kubeconfig")), config.to_string()).unwrap();
    }
}

fn api_groups(client: &Client) -> Vec<String> {
    let name = |group: &Value| group["name"].as_str().unwrap().to_owned();
    client.get("/apis").unwrap()["groups"].as_array().unwrap().iter().map(name).collect()
}

fn random_token() -> String {
    format!("{:032x}", fastrand::u128(..))
}

//! The world that the docs speak of: a fleet, its database, and a user's folder.

use std::process::Command;

use kollect_testbed::{
    ControlPlane, Kafka, Process, free_port, install_prefix, wait_for_eq, wait_until,
};
use regex::Regex;
use serde_json::json;

use super::workloads;
use crate::support::{World, repository};

/// `prod-1`, the current context, has the operator. `prod-2` is the same API server, and `staging`
/// one without Kollect. All three report to the sinks of `home/config`.
pub struct Scene {
    // Dropped in this order.
    writers: Vec<Process>,
    staging: ControlPlane,
    world: World,
    read_api: u16,
    /// In place of the ports that the docs' commands listen on.
    port: u16,
}

impl Scene {
    pub fn stage() -> Self {
        let (world, staging) = (World::start().unwrap(), ControlPlane::start().unwrap());
        let (read_api, port) = (free_port(), free_port());
        let mut scene = Self { writers: Vec::new(), staging, world, read_api, port };
        workloads::deploy(&scene.world.cluster, false);
        workloads::deploy(&scene.staging, true);
        scene.write_kubeconfig();
        scene.open_shell(Some("the_users_folder"));
        let operator = format!(
            "exec kollect operator --cluster-name prod-1 --allow-loopback-sinks \
             --inventory-http-enabled --inventory-http-port {read_api}"
        );
        let others = "exec kollect collect --config config --context staging,prod-2 --watch";
        scene.writers = vec![scene.spawn(&operator), scene.spawn(others)];

        let whole = "SELECT cluster FROM inventory_items_coverage GROUP BY 1
                     HAVING bool_and(state = 'current') ORDER BY 1";
        wait_for_eq("the fleet", || scene.world.query(whole), ["prod-1", "prod-2", "staging"]);
        scene.open_shell(Some("a_history_and_a_rollout"));
        wait_until("the rollout", || {
            let old = "SELECT 1 FROM inventory_items WHERE payload::text LIKE '%cart:0.9%'";
            scene.world.postgres.psql(old).is_empty()
        });
        scene.open_shell(Some("the_rollout_a_while_ago"));
        scene
    }

    fn write_kubeconfig(&self) {
        let production = &self.world.cluster;
        let all = [("prod-1", production), ("prod-2", production), ("staging", &self.staging)];
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "prod-1",
            "clusters": all.map(|(name, it)| json!({"name": name,
                "cluster": {"server": it.url(), "certificate-authority": it.ca_file()}})),
            "users": all.map(|(name, it)| json!({"name": name, "user": {"token": it.admin_token()}})),
            "contexts": all.map(|(name, _)| json!({"name": name, "context": {"cluster": name, "user": name}})),
        });
        self.world.folder.write(".kube/config", kubeconfig.to_string());
    }

    /// Forgets what earlier commands exported and where they went, and runs a function of `given.sh`.
    pub fn open_shell(&self, given: Option<&str>) {
        self.world.folder.write(".shell", "");
        let Some(given) = given else { return };
        let mut process = self.spawn(&format!("set -e; source \"$SCENE/given.sh\"; {given}"));
        assert!(process.wait().success(), "{given}");
    }

    /// Starts bash, with the variables and the working directory that the last command left.
    pub fn spawn(&self, command: &str) -> Process {
        let home = self.world.folder.path("");
        let path = [home.join(".local/bin"), install_prefix().unwrap().join("bin")];
        let inherited = std::env::var_os("PATH").unwrap();
        let path = std::env::join_paths(path.into_iter().chain(std::env::split_paths(&inherited)));
        let keep = r#"source ~/.shell; trap '{ export -p; echo "cd ${PWD@Q}"; } >~/.shell' EXIT"#;
        let mut bash = Command::new("bash");
        bash.args(["-o", "pipefail", "-c", &format!("{keep}\n{command}")]).current_dir(&home);
        bash.env_clear().env("PATH", path.unwrap()).env("HOME", &home).env("TERM", "dumb");
        bash.env("KOLLECT", env!("CARGO_BIN_EXE_kollect")).env("CHECKOUT", repository());
        bash.env("SCENE", repository().join("crates/kollect/tests/kollect/manual/commands"));
        bash.env("FLEET", self.world.postgres.dsn()).env("REMOTE", self.world.git.url());
        bash.env("IMAGE", "registry.example.com/kollect");
        Process::spawn(bash, home.join(format!(".{}.log", fastrand::u64(..))))
    }

    /// The command with this machine's addresses, and without what needs a build, a node, a registry
    /// or a person.
    pub fn localise(&self, command: &str) -> String {
        let Self { read_api, port, .. } = self;
        let mut changes = vec![
            (r"(?s)^cargo run .*? --\s", "kollect ".into()),
            ("^scripts/release", "$0 --binary ~/.local/bin/kollect".into()),
            (r"(?s)^(helm install .*) --wait", "$1".into()),
            (
                r"^kollect forget --cluster (\S+)[^#]*",
                "script -E never -qec \"$0\" /dev/null <<<$1 ".into(),
            ),
            ("^kollect operator --allow-private-sinks", "$0 --allow-loopback-sinks".into()),
            ("^kollect serve", format!("$0 --port {port}")),
            (r"127\.0\.0\.1:808[02]|:8443", format!("127.0.0.1:{port}")),
            ("trivy image", "echo".into()),
            ("localhost:8082", format!("127.0.0.1:{read_api}")),
        ];
        if command.starts_with("kafka-topics.sh") {
            let tool = "kafka-java org.apache.kafka.tools.TopicCommand --bootstrap-server";
            let broker = &Kafka::shared().unwrap().plaintext;
            changes.push((r"^\S+ --bootstrap-server \S+", format!("{tool} {broker}")));
        }
        let change = |text: String, (shown, run): (&str, String)| {
            Regex::new(shown).unwrap().replace(&text, run).into_owned()
        };
        let command = changes.into_iter().fold(command.to_owned(), change);
        let code = command.split(" # ").next().unwrap().replace("://127.0.0.1", "");
        let address = Regex::new(r"://|\.example\.com:\d").unwrap();
        assert!(!address.is_match(&code), "add a stand-in for the address in: {command}");
        command
    }

    /// The output with the docs' addresses.
    pub fn as_in_the_docs(&self, output: &str) -> String {
        output.replace(
            self.world.git.path().to_str().unwrap(),
            "https://git.example.com/inventory.git",
        )
    }
}

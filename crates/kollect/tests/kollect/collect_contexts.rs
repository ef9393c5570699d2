//! `kollect collect` on several contexts.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use kollect_testbed::{
    ControlPlane, GitRepo, WebResponse, WebServer, compat_dir, free_port, wait_for_eq,
};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{apps, deployment, namespace, resource};
use crate::support::{Folder, Run};

const EKS: &str = "arn:aws:eks:eu-west-1:1:cluster/shop";

/// Two kubeconfigs that only work as a list. All contexts but `dead` lead to the cluster, and
/// their token comes from a credential plugin.
fn fleet() -> Option<(ControlPlane, Folder)> {
    let (cluster, folder) = (ControlPlane::start()?, Folder::new());
    cluster.apply(&(namespace("shop", "") + &deployment("shop", "cart", "cart:1")));
    let version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": cluster.admin_token()}});
    folder.write("credential", credential.to_string());
    let exec = json!({"apiVersion": version, "command": "cat", "args": [folder.path("credential")], "interactiveMode": "Never"});
    let server = |name: &str, url: &str| json!({"name": name, "cluster": {"server": url, "certificate-authority": cluster.ca_file()}});
    let closed = format!("https://127.0.0.1:{}", free_port());
    let servers = [server("up", cluster.url()), server("down", &closed)];
    folder.write(
        "servers",
        json!({"clusters": servers, "users": [{"name": "me", "user": {"exec": exec}}]}).to_string(),
    );
    let contexts = [("prod-us", "up"), ("prod-eu", "up"), (EKS, "up"), ("dead", "down")]
        .map(|(name, server)| json!({"name": name, "context": {"cluster": server, "user": "me"}}));
    folder
        .write("contexts", json!({"current-context": "prod-eu", "contexts": contexts}).to_string());
    folder.write("config/all.yaml", apps());
    Some((cluster, folder))
}

fn run_as(program: &str, folder: &Folder, arguments: &str) -> Run {
    Run::of(folder.command(arguments).arg0(program).env("KUBECONFIG", "contexts:servers"), "")
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("not JSON: {text}"))
}

#[test]
fn the_usual_kubeconfig_is_found_and_a_plugins_malformed_token_is_only_an_error() {
    let folder = Folder::new();
    let version = "client.authentication.k8s.io/v1";
    let credential =
        json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": "hun\nter2"}});
    folder.write("credential", credential.to_string());
    let exec = json!({"apiVersion": version, "command": "cat", "args": [folder.path("credential")], "interactiveMode": "Never"});
    let kubeconfig = json!({
        "current-context": "shop",
        "contexts": [{"name": "shop", "context": {"cluster": "shop", "user": "me"}}],
        "clusters": [{"name": "shop", "cluster": {"server": format!("https://127.0.0.1:{}", free_port())}}],
        "users": [{"name": "me", "user": {"exec": exec}}],
    });
    folder.write(".kube/config", kubeconfig.to_string());
    let run = folder.run("collect --preset images");
    assert!(![0, 101].contains(&run.code) && !run.stderr.contains("ter2"), "{run:?}");
    assert!(run.stderr.contains("token is malformed"), "{run:?}");
}

#[test]
fn contexts_are_collected_side_by_side_and_one_that_fails_is_named() {
    let (_cluster, folder) = or_skip!(fleet());
    let collect =
        |flags: &str| run_as("kollect", &folder, &format!("collect --config config {flags}"));
    assert_eq!(
        collect("--context prod-*,test-?,dead --context prod-us")
            .failed(2, &["no context matches \"test-?\"", "error: context dead: 127.0.0.1"])
            .stdout,
        "CONTEXT   NAMESPACE   NAME   IMAGE\nprod-eu   shop        cart   cart:1\nprod-us   shop        cart   cart:1\n"
    );

    collect("--context * --output out").failed(2, &["context dead"]);
    let folders = std::fs::read_dir(folder.path("out")).unwrap().count();
    assert_eq!(folders, 3, "nothing is written for the dead one");
    let label = EKS.replace('/', "-");
    let file = folder.read(&format!("out/{label}/inventory/default/apps.yaml"));
    assert_eq!(json(&file)["cluster"], label);
    for pattern in ["arn:*", "*shop", "*cluster?shop"] {
        let table = collect(&format!("--context prod-eu,{pattern}")).succeeded().stdout;
        assert!(table.lines().any(|it| it.starts_with(EKS) && it.ends_with("cart:1")), "{table}");
    }
    assert_eq!(json(&folder.read("out/prod-us/inventory/default/apps.yaml"))["cluster"], "prod-us");

    collect("--context prod-* --cluster-name prod").failed(2, &["--cluster-name"]);
    collect("--context test-*").failed(2, &["matches no context"]);
    collect("--context=").failed(2, &["empty name"]);

    folder.write("contexts", folder.read("contexts").replace("prod-us", &label));
    collect("--context * --output merged").failed(2, &["one cluster label"]);
    assert!(!folder.path("merged").exists());
}

#[test]
fn watch_follows_every_context_and_a_cluster_inventory_follows_its_namespaces() {
    let (cluster, folder) = or_skip!(fleet());
    let everywhere =
        "namespaceSelector: {matchExpressions: [{key: hidden, operator: DoesNotExist}]}";
    let target = format!("profileRef: {{name: apps, namespace: default}}, {everywhere}");
    let rollup = resource("ClusterTarget", "all", &target)
        + &resource("ClusterInventory", "all", everywhere);
    folder.write("config/rollup.yaml", rollup);
    let mut command =
        folder.command("collect --config config --context prod-* --watch --output out");
    command.env("KUBECONFIG", "contexts:servers");
    let mut watch = kollect_testbed::Process::spawn(command, folder.path("log"));
    let counts = || {
        ["prod-eu", "prod-us"].map(|context| {
            let file = folder.read(&format!("out/{context}/inventory/cluster/all.yaml"));
            file.matches("\"image\"").count()
        })
    };
    wait_for_eq("the first rows", counts, [1, 1]);
    cluster.apply(&(namespace("later", "") + &deployment("later", "pay", "pay:1")));
    wait_for_eq("the new namespace", counts, [2, 2]);
    assert!(watch.terminate().success(), "{}", watch.log());
}

#[test]
fn the_names_of_the_go_programs_are_refused() {
    let folder = Folder::new();
    for (name, replacement) in
        [("/usr/bin/kollect-pipeline", "kollect collect"), ("/manager", "kollect operator")]
    {
        assert_eq!(run_as(name, &folder, "presets").failed(2, &[replacement]).stdout, "");
    }
}

#[test]
fn a_configuration_without_inventories_keeps_its_files_records_and_exit_codes() {
    let (_cluster, folder) = or_skip!(fleet());
    folder.write("config/spare/broken.yaml", resource("Target", "spare", "profileRef: none"));
    let collect =
        |flags: &str| run_as("kollect", &folder, &format!("collect --config config {flags}"));
    collect("--output out --format json").failed(2, &["--output -"]);
    collect("--output - --dry-run").failed(2, &["--dry-run"]);

    let dry = collect("--output out --dry-run=true").succeeded();
    assert!(!folder.path("out").exists());
    assert!(dry.stderr.contains("at inventory/default/apps.yaml: 1 row(s)"), "{}", dry.stderr);

    let quiet = collect(&format!("--output out --log-level error --context {EKS}")).succeeded();
    assert_eq!((&*quiet.stdout, &*quiet.stderr), ("", ""));
    let file = "out/inventory/default/apps.yaml";
    assert_eq!(folder.path(file).metadata().unwrap().permissions().mode() & 0o777, 0o644);
    let envelope = json(&folder.read(file));
    assert_eq!(
        (&envelope["cluster"], &envelope["itemCount"]),
        (&json!(EKS.replace('/', "-")), &json!(1))
    );
    assert!(!folder.read(file).contains('\n'));

    let run = collect("--output - --format json --context prod-us,dead,prod-eu")
        .failed(2, &["error: context dead: "]);
    assert!(
        run.stdout.starts_with("[\n  {\n    \"context\": \"prod-eu\",\n    \"targetNamespace\"")
    );
    let records = json(&run.stdout);
    assert_eq!(records.as_array().unwrap().len(), 2);
    assert_eq!(records[1]["path"], "inventory/default/apps.yaml");
    assert_eq!(records[1]["envelope"]["cluster"], "prod-us");
    assert_eq!(collect("--output - --format json --context dead").failed(2, &[]).stdout, "[]\n");

    let git = GitRepo::bare();
    let sink = |more: &str| {
        resource("SnapshotSink", "git", &format!("type: git, endpoint: '{}', {more}", git.url()))
    };
    folder.write("config/sink.yaml", sink("cluster: one"));
    collect("--context prod-*").failed(2, &["spec.cluster"]);
    folder.write(
        "config/sink.yaml",
        sink("pathTemplate: 'clusters/{cluster}/{namespace}/{name}.yaml'"),
    );
    collect("--context prod-*").succeeded();
    for context in ["prod-eu", "prod-us"] {
        assert_eq!(
            json(&git.file(&format!("clusters/{context}/default/apps.yaml")).unwrap())["cluster"],
            context
        );
    }

    let samples = or_skip!(compat_dir()).join("samples/pipeline");
    for sample in ["deployment-images", "helm-releases", "ingress-hosts", "namespaces"] {
        let config = samples.join(sample);
        let run = |command: &str| {
            run_as("kollect", &folder, &format!("{command} --config {}", config.display()))
        };
        assert!(
            run("validate")
                .succeeded()
                .stdout
                .ends_with(": valid (1 profile(s), 1 target(s), 0 sink(s))\n")
        );
        assert_eq!(json(&run("collect --output -").succeeded().stdout)["context"], "prod-eu");
    }
}

#[test]
fn proxy_variables_that_kubectl_takes_are_taken() {
    let (_cluster, folder) = or_skip!(fleet());
    let proxy = WebServer::start(|_| WebResponse::status(502));
    for (address, no_proxy) in [(proxy.url(""), ",a b,.svc,"), ("not a URL".to_owned(), "")] {
        let mut command = folder.command("collect --config config --output -");
        command.env("KUBECONFIG", "contexts:servers");
        command.env("HTTPS_PROXY", address).env("NO_PROXY", no_proxy);
        assert_eq!(Run::of(&mut command, "").succeeded().names(), ["shop/cart"]);
    }
    assert!(proxy.requests().is_empty());

    // The name is the proxy's to look up.
    folder.write("servers", folder.read("servers").replace("127.0.0.1", "api.shop.test"));
    let mut command = folder.command("collect --config config --output -");
    command.env("KUBECONFIG", "contexts:servers");
    command.env("https_proxy", format!("127.0.0.1:{}", proxy.port())).env("no_proxy", ",bank.test");
    Run::of(&mut command, "").failed(2, &["cannot be reached"]);
    assert!(proxy.requests()[0].target.starts_with("api.shop.test:"));
}

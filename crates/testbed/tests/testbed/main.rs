//! The fixtures do what other crates' tests rely on.

#![allow(clippy::unwrap_used, reason = "a helper that fails must fail its test")]

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, thread};

use kollect_testbed::{
    ControlPlane, GitRepo, Postgres, Process, program, temp_dir, wait_for_eq, wait_until,
};
use serde_json::json;

const WIDGETS: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]";

/// One test, so that no other takes the control plane from the pool in between.
#[test]
fn a_control_plane_is_emptied_for_the_next_test() {
    let Some(cluster) = ControlPlane::start_with_crds(WIDGETS) else { return };
    let port = cluster.port();
    let contents = |cluster: &ControlPlane| {
        let kinds = "namespaces,configmaps,widgets,clusterroles,clusterrolebindings";
        cluster.kubectl(&["get", kinds, "--all-namespaces", "--output=name"])
    };
    let before = contents(&cluster);
    cluster.apply(
        "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, finalizers: [example.com/a]}}",
    );
    cluster.kubectl(&["create", "namespace", "left"]);
    cluster.kubectl(&["label", "namespace", "default", "left=yes"]);
    cluster.kubectl(&["delete", "clusterrole", "view"]);
    cluster.kubectl(&[
        "create",
        "clusterrolebinding",
        "a",
        "--clusterrole=cluster-admin",
        "--user=alice",
    ]);
    drop(cluster);

    let cluster = ControlPlane::start_with_crds(WIDGETS).unwrap();
    assert_eq!((cluster.port(), contents(&cluster)), (port, before));
    assert_eq!(cluster.kubectl(&["get", "namespaces", "--selector=left"]), "");
    drop(cluster);

    let cluster = ControlPlane::start().unwrap();
    assert_eq!(cluster.port(), port);
    assert!(cluster.get_path("/apis/example.com/v1/widgets").is_err());
    applying_removes_only_what_was_applied_before(&cluster);
    a_restarted_api_server_keeps_its_objects_and_users(cluster);
}

fn applying_removes_only_what_was_applied_before(cluster: &ControlPlane) {
    let manifest =
        |rest| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: map}}, {rest}}}");
    cluster.apply(&manifest("data: {a: old, b: old}"));
    cluster.kubectl(&["patch", "configmap", "map", "--patch", r#"{"data": {"c": "other"}}"#]);
    cluster.apply(&manifest("data: {a: new}"));
    assert_eq!(cluster.get_json(&["configmap", "map"])["data"], json!({"a": "new", "c": "other"}));
    let refusal = cluster.try_apply("default", &manifest("typo: 1")).unwrap_err();
    assert!(refusal.contains(r#"unknown field "typo""#), "{refusal}");
}

fn a_restarted_api_server_keeps_its_objects_and_users(mut cluster: ControlPlane) {
    cluster.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: kept}, data: {a: b}}");
    cluster.stop_api_server();
    assert!(cluster.try_kubectl(&["get", "configmaps"], "").is_err());
    cluster.start_api_server();
    assert_eq!(cluster.get_json(&["configmap", "kept"])["data"]["a"], "b");

    let as_alice = format!("--kubeconfig={}", cluster.kubeconfig_for("alice").display());
    let refusal = cluster.try_kubectl(&[&as_alice, "get", "configmaps"], "").unwrap_err();
    assert!(refusal.contains(r#"User "alice" cannot list"#), "{refusal}");

    let cluster = cluster.with_controllers();
    cluster.kubectl(&["create", "namespace", "doomed"]);
    cluster.kubectl(&["delete", "namespace", "doomed", "--wait=false"]);
    let remaining = || cluster.kubectl(&["get", "namespace", "doomed", "--ignore-not-found"]);
    wait_for_eq("the namespace to go", remaining, "");
}

#[test]
fn postgres_is_emptied_for_the_next_test() {
    let Some(postgres) = Postgres::start() else { return };
    let port = postgres.port();
    postgres.psql(
        "CREATE ROLE left_over; CREATE TABLE t (); GRANT SELECT ON t TO left_over;
         ALTER ROLE postgres SET default_transaction_read_only = on",
    );
    drop(postgres);

    let postgres = Postgres::start().unwrap();
    assert_eq!(postgres.port(), port);
    postgres.psql("CREATE ROLE left_over; CREATE TABLE t ()");
}

#[test]
fn a_restarted_postgres_keeps_its_rows() {
    let Some(mut postgres) = Postgres::start_with_tls() else { return };
    postgres.psql("CREATE TABLE t (a int, b text); INSERT INTO t VALUES (1, 'é')");
    postgres.stop();
    assert!(postgres.try_psql("SELECT 1").is_err());
    postgres.restart();
    assert_eq!(postgres.psql("SELECT * FROM t"), "1|é");
    assert_eq!(postgres.psql("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()"), "t");
}

#[test]
fn edits_by_hand_show_on_main() {
    let repo = GitRepo::bare();
    assert_eq!((repo.commit_count(), repo.files().len()), (0, 0));
    repo.commit_file("a/b.txt", Some("one\n"));
    repo.commit_file("c.txt", Some("two\n"));
    repo.commit_file("c.txt", None);
    assert_eq!(repo.files(), ["a/b.txt"]);
    assert_eq!(repo.file("a/b.txt").as_deref(), Some("one\n"));
    assert_eq!(repo.file("c.txt"), None);
    assert_eq!(repo.commit_count(), 3);
}

#[test]
fn a_terminated_process_gives_its_status_and_log() {
    let folder = tempfile::tempdir().unwrap();
    let script = "trap 'exit 3' TERM; echo ready; while :; do sleep 0.05; done";
    let mut process =
        Process::spawn(Command::new("sh").args(["-c", script]), folder.path().join("log"));
    wait_for_eq("the first line", || process.log(), "ready\n");
    assert_eq!(process.terminate().code(), Some(3));
    assert!(!process.is_running());
}

#[test]
fn a_killed_test_leaves_no_server_and_no_folder() {
    let Some(_) = program("initdb").and(program("psql")) else { return };
    if env::var_os("KOLLECT_TO_BE_KILLED").is_some() {
        let postgres = Postgres::start().unwrap();
        eprintln!("started {} {}", postgres.port(), postgres.psql("SHOW data_directory"));
        wait_until("the kill", || false);
    }
    let mut this_test = Command::new(env::current_exe().unwrap());
    this_test.args(["--nocapture", "--exact", thread::current().name().unwrap()]);
    let folder = temp_dir("log");
    let mut test =
        Process::spawn(this_test.env("KOLLECT_TO_BE_KILLED", ""), folder.path().join("log"));
    wait_until("the server", || test.log().contains("/data\n"));
    let log = test.log();
    let (port, data) = log.split_once("started ").unwrap().1.trim().split_once(' ').unwrap();

    test.kill();
    wait_until("the server to end", || TcpStream::connect(format!("127.0.0.1:{port}")).is_err());
    let root = Path::new(data).ancestors().nth(2).unwrap();
    wait_until("the folders to go", || !root.exists());
}

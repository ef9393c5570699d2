//! The fixtures do what other crates' tests rely on.

use std::process::Command;

use kollect_testbed::{ControlPlane, GitRepo, Postgres, Process, wait_for_eq};

#[test]
fn a_restarted_api_server_keeps_its_objects_and_users() {
    let Some(mut cluster) = ControlPlane::start() else { return };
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

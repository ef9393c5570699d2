//! Settings, and repositories on this machine.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::*;

fn git_in(folder: &Path, arguments: &[&str]) -> String {
    let output = Command::new("git").arg("-C").arg(folder).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn at_path(sinks: &Sinks, path: &Path, to: Destination) -> Driver {
    Driver::new(sinks.open(&sink_at(&format!("file://{}", path.display()), json!({})), to).unwrap())
}

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let url = "https://git.example.com/a.git";
    let cases = [
        (
            url,
            json!({ "serialization": { "compression": "gzip" } }),
            "spec.serialization.compression",
        ),
        (url, json!({ "serialization": { "format": "csv" } }), "spec.serialization.format"),
        (url, json!({ "options": { "depth": "1" } }), "spec.options.depth"),
        (url, json!({ "provisioning": { "naming": { "template": "{name}" } } }), "naming.template"),
        (url, json!({ "pathTemplate": ".git/{namespace}/{name}" }), "spec.pathTemplate"),
        (url, json!({ "git": { "branch": "--all" } }), "spec.git.branch"),
        (url, json!({ "git": { "author": { "name": "a\nb" } } }), "spec.git.author"),
        (url, json!({ "git": { "auth": { "type": "ssh" } } }), "spec.git.auth.type"),
        ("https://git.example.com/a.git#branch=a:b", json!({}), "spec.git.branch"),
        ("git@git.example.com:team/a.git", json!({}), "known_hosts"),
        ("file:out/a.git", json!({}), "relative path"),
        ("", json!({}), "spec.endpoint"),
        ("git://git.example.com/a.git", json!({}), "spec.endpoint"),
        ("helper::address", json!({}), "spec.endpoint"),
        ("ssh://-option/a.git", json!({}), "spec.endpoint"),
        ("user:hunter2@git.example.com:a.git", json!({}), "spec.endpoint"),
        ("https://user:hunter2@git.example.com:port/a.git", json!({}), "spec.endpoint"),
    ];
    for (endpoint, spec, expected) in cases {
        let message =
            assert_fails(operator().open(&sink_at(endpoint, spec), home()), Terminal, expected);
        assert!(!message.contains("hunter2"));
    }
}

#[test]
fn the_operator_uses_local_repositories_only_when_allowed() {
    let repo = GitRepo::bare();
    let strict = Sinks::new(SinkEnvironment {
        addresses: AddressPolicy::default(),
        local_files: LocalFiles::DataDir(None),
        proxy: None,
    });
    for endpoint in [repo.url(), repo.path().display().to_string()] {
        assert_fails(
            strict.open(&sink_at(&endpoint, json!({})), home()),
            Terminal,
            "--allow-loopback-sinks",
        );
    }
}

#[tokio::test]
async fn only_the_command_line_creates_a_missing_repository() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("out/my inventory.git");
    assert_fails(
        at_path(&operator(), &path, home()).try_export(&three()).await,
        Terminal,
        "no such repository",
    );
    local_sinks().probe(&sink_at(path.to_str().unwrap(), json!({}))).await.unwrap();
    at_path(&local_sinks(), &path, home()).retract().await;
    assert!(!path.exists());

    let [mut one, mut other] =
        ["all", "other"].map(|name| at_path(&local_sinks(), &path, destination("east", name)));
    let rows = three();
    tokio::join!(one.export(&rows), other.export(&rows));
    assert_eq!(git_in(&path, &["log", "--oneline"]).lines().count(), 2);
    assert!(git_in(&path, &["show", "main:inventory/shop/all.yaml"]).contains("redis:7"));
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
}

#[tokio::test]
async fn a_checkout_is_updated_if_it_is_clean() {
    let folder = TempDir::new().unwrap();
    let (path, file) = (folder.path(), folder.path().join(DOCUMENT));
    git_in(path, &["init", "--quiet", "--initial-branch=main"]);
    assert_fails(
        at_path(&operator(), path, home()).try_export(&three()).await,
        Terminal,
        "use a bare repository",
    );

    let mut sink = at_path(&local_sinks(), path, home());
    sink.export(&three()).await;
    sink.export(&deployments(&[("api", "api:2")])).await;
    assert!(fs::read_to_string(&file).unwrap().contains("api:2"));
    assert_eq!(git_in(path, &["status", "--porcelain"]), "");

    fs::write(&file, "mine").unwrap();
    assert_fails(sink.try_export(&three()).await, Terminal, "commit or stash");
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
}

#[tokio::test]
async fn provisioning_existing_starts_no_branch_and_a_probe_stores_nothing() {
    let repo = GitRepo::bare();
    let spec = json!({ "provisioning": { "mode": "existing" } });
    let sink = sink_at(&repo.url(), spec.clone());
    operator().probe(&sink_at(&repo.url(), json!({}))).await.unwrap();
    assert_fails(operator().probe(&sink).await, Terminal, "has no branch main");
    assert_fails(
        open(&repo, &spec, &home()).try_export(&three()).await,
        Terminal,
        "has no branch main",
    );
    assert_eq!(repo.git(&["count-objects"]), "0 objects, 0 kilobytes");

    repo.commit_file("README.md", Some("Inventory\n"));
    operator().probe(&sink).await.unwrap();
    open(&repo, &spec, &home()).export(&three()).await;
    assert_eq!(repo.commit_count(), 2);
}

#[tokio::test]
async fn a_sha256_repository_is_refused() {
    let folder = TempDir::new().unwrap();
    git_in(folder.path(), &["init", "--quiet", "--bare", "--object-format=sha256"]);
    let outcome = at_path(&operator(), folder.path(), home()).try_export(&three()).await;
    assert_fails(outcome, Terminal, "SHA-256");
}

#[tokio::test]
async fn attributes_in_the_repository_do_not_change_what_is_written() {
    let repo = GitRepo::bare();
    repo.commit_file(".gitignore", Some("*\n"));
    repo.commit_file(".gitattributes", Some("*.yaml working-tree-encoding=UTF-16LE eol=crlf\n"));
    open(&repo, &json!({}), &home()).export(&three()).await;
    assert!(repo.file(DOCUMENT).unwrap().starts_with("- attributes:\n"));
}

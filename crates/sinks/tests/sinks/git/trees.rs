//! The `perResource` and `split` layouts.

use kollect_api::Gvk;
use kollect_engine::{Origin, Row};

use super::*;

const API: &str = "east/shop/deployment/api.yaml";

fn tree(mut layout: Value) -> Value {
    layout.as_object_mut().unwrap().entry("mode").or_insert(json!("perResource"));
    json!({ "layout": layout })
}

/// Rows of a profile that exports resources under the attribute `object`.
fn resources(names: &[&str]) -> Snapshot {
    let manifest = |name| json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name } });
    let rows =
        names.iter().map(|name| row_with(name, &json!({ "object": manifest(name), "other": 1 })));
    let mut snapshot = Snapshot::from_rows(rows);
    snapshot.targets.entry("apps".to_owned()).or_default().resource_attribute =
        Some("object".into());
    snapshot
}

fn namespace_row(name: &str) -> Row {
    let gvk = Gvk { group: String::new(), version: "v1".into(), kind: "Namespace".into() };
    Row::new(&Origin::new("shop", "apps", gvk), ObjectId::new("", name, name), &Value::Null)
}

#[tokio::test]
async fn one_changed_row_is_one_file_in_the_commit() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &tree(json!({})), &home());
    sink.export(&three()).await;
    sink.export(&deployments(&[("api", "api:2"), ("cache", "redis:7"), ("web", "web:1")])).await;
    assert_eq!(touched(&repo), [API]);
}

#[tokio::test]
async fn each_content_and_format_has_its_bytes() {
    let cases = [
        (
            "attributes",
            "yaml",
            "object:\n  apiVersion: apps/v1\n  kind: Deployment\n  metadata:\n    name: api\nother: 1\n",
        ),
        (
            "manifest",
            "ndjson",
            "{\"apiVersion\":\"apps/v1\",\"kind\":\"Deployment\",\"metadata\":{\"name\":\"api\"}}\n",
        ),
        (
            "manifest",
            "json",
            "{\n  \"apiVersion\": \"apps/v1\",\n  \"kind\": \"Deployment\",\n  \"metadata\": {\n    \"name\": \"api\"\n  }\n}\n",
        ),
    ];
    for (content, format, expected) in cases {
        let (repo, mut spec) = (GitRepo::bare(), tree(json!({ "content": content })));
        spec["serialization"] = json!({ "format": format });
        open(&repo, &spec, &home()).export(&resources(&["api"])).await;
        assert_eq!(repo.file(&format!("east/shop/deployment/api.{format}")).unwrap(), expected);
    }
    let repo = GitRepo::bare();
    let outcome =
        open(&repo, &tree(json!({ "content": "manifest" })), &home()).try_export(&three()).await;
    assert_fails(outcome, Terminal, "export.mode: Resource");
    assert_eq!(repo.commit_count(), 0);
}

#[tokio::test]
async fn unknown_rows_keep_their_files_whatever_the_content() {
    for content in ["item", "attributes", "manifest"] {
        let (repo, spec) = (GitRepo::bare(), tree(json!({ "mode": "split", "content": content })));
        open(&repo, &spec, &home()).export(&resources(&["api", "web"])).await;

        let mut sink = open(&repo, &spec, &home()).starting_at(9);
        assert_eq!(sink.export(&listing(resources(&[]))).await.carried, 2);
        sink.export(&listing(resources(&["api"]))).await;
        assert_eq!(repo.commit_count(), 1);

        sink.export(&listing(resources(&["api", "new"]))).await;
        assert_eq!(yaml(&repo.file(DOCUMENT).unwrap())["paths"].as_array().unwrap().len(), 3);
        assert_eq!(effect(&sink.compare(&resources(&["api", "new"])).await), (0, 1));
        assert_eq!(data_files(&repo), [API, "east/shop/deployment/new.yaml", DOCUMENT]);
    }
}

#[tokio::test]
async fn profiles_that_export_resources_make_a_tree_that_a_restart_does_not_flip() {
    let repo = GitRepo::bare();
    open(&repo, &json!({}), &home()).export(&resources(&["api"])).await;
    assert_eq!(yaml(&repo.file(API).unwrap())["kind"], "Deployment");

    let mut sink = open(&repo, &json!({}), &home());
    assert_eq!(sink.export(&listing(Snapshot::default())).await.carried, 1);
    assert_eq!(repo.commit_count(), 1);

    sink.export(&three()).await;
    assert_eq!(data_files(&repo), [DOCUMENT]);
}

#[tokio::test]
async fn a_change_of_layout_keeps_the_old_files_while_their_rows_are_unknown() {
    for [old, new] in [[json!({}), tree(json!({}))], [tree(json!({})), json!({})]] {
        let repo = GitRepo::bare();
        open(&repo, &old, &home()).export(&deployments(&[("web", "web:1")])).await;
        let old_file = data_files(&repo).remove(0);

        let mut sink = open(&repo, &new, &home());
        let known = deployments(&[("api", "api:1")]);
        assert_eq!(sink.export(&listing(known.clone())).await.carried, 1);
        assert!(repo.file(&old_file).unwrap().contains("web:1"));
        sink.compare(&known).await;
        assert_eq!((data_files(&repo).len(), repo.file(&old_file)), (1, None));
    }
}

#[tokio::test]
async fn names_are_sanitised_and_empty_segments_vanish() {
    let template = "{name}/{group}/{sourceNamespace}/{kind}/{sourceName}{extension}";
    let rows = [namespace_row("../system:a\"b c"), row("api", "api:1")];
    let cases = [
        (json!({}), ["all/apps/shop/deployment/api.yaml", "all/namespace/system-a\"b c.yaml"]),
        (
            json!({ "lowercaseKind": false, "groupInPath": "never" }),
            ["all/Namespace/system-a\"b c.yaml", "all/shop/Deployment/api.yaml"],
        ),
    ];
    for (filename, expected) in cases {
        let (repo, spec) =
            (GitRepo::bare(), tree(json!({ "pathTemplate": template, "filename": filename })));
        open(&repo, &spec, &home()).export(&Snapshot::from_rows(rows.clone())).await;
        assert_eq!(data_files(&repo), expected);
    }
}

#[tokio::test]
async fn rows_that_want_one_path_each_get_a_file() {
    let long = |end: &str| row(&format!("{}{end}", "x".repeat(70)), "a:1");
    let twin = row_of("another", ObjectId::new("shop", "api", "uid-api"), &json!({}));
    let rows = [row("api", "api:1"), long("a"), long("b"), namespace_row("shop"), twin];
    let (repo, spec) =
        (GitRepo::bare(), tree(json!({ "pathTemplate": "{sourceNamespace}/{sourceName}" })));
    let mut sink = open(&repo, &spec, &home());

    for rows in [&rows[..4], &rows[..], &rows[1..]] {
        let snapshot = Snapshot::from_rows(rows.to_vec());
        sink.export(&snapshot).await;
        let files = data_files(&repo);
        assert_eq!(files.len(), rows.len(), "{files:?}");
        assert!(files.iter().all(|path| path.len() <= "shop/".len() + 63));
        let holder = if rows[0].object().name() == "api" { "apps" } else { "another" };
        assert_eq!(yaml(&repo.file("shop/api").unwrap())["targetName"], holder);

        let commits = repo.commit_count();
        open(&repo, &spec, &home()).export(&snapshot).await;
        assert_eq!(repo.commit_count(), commits);
    }
}

#[tokio::test]
async fn a_split_tree_has_an_index_per_part_and_a_manifest_of_the_set() {
    let (repo, spec) = (GitRepo::bare(), tree(json!({ "mode": "split" })));
    let mut sink = open(&repo, &spec, &Destination { max_part_bytes: Some(650), ..home() });
    sink.export(&three()).await;

    let manifest = repo.file("inventory/east/shop/all.manifest.json").unwrap();
    assert!(
        manifest.starts_with("{\n  \"kind\": \"KollectExportSetManifest\",\n  \"schemaVersion\"")
    );
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    let mut files = data_files(&repo);
    files.retain(|path| !path.ends_with(".manifest.json"));
    assert_eq!((&manifest["parts"], &manifest["paths"]), (&json!([1, 2]), &json!(files)));
    assert!(files.contains(&"inventory/shop/all.part-0002-of-0002.yaml".to_owned()));

    let one = deployments(&[("api", "api:1")]);
    sink.export(&one).await;
    assert_eq!(data_files(&repo), [API, DOCUMENT]);
    let index = json!({
        "schemaVersion": "kollect.dev/v1alpha1", "itemCount": 1, "cluster": "east", "paths": [API],
        "checksum": kollect_engine::checksum(one.rows()), "exportedAt": "2026-01-01T00:00:01Z",
    });
    assert_eq!(yaml(&repo.file(DOCUMENT).unwrap()), index);

    let without = tree(json!({ "mode": "split", "index": { "enabled": false } }));
    open(&repo, &without, &home()).export(&one).await;
    assert_eq!(data_files(&repo), [API]);
}

#[tokio::test]
async fn a_takeover_adopts_what_the_index_lists_and_reports_the_rest() {
    let (repo, spec) = (GitRepo::bare(), tree(json!({ "mode": "split", "content": "attributes" })));
    open(&repo, &spec, &home()).export(&three()).await;
    repo.commit_file(RECORD, None);
    repo.commit_file("east/shop/deployment/stray.yaml", Some("image: old\n"));
    repo.commit_file("east/shop/deployment/README.md", Some("Ours\n"));

    let mut sink = open(&repo, &spec, &home()).starting_at(9);
    let one = deployments(&[("api", "api:1")]);
    let receipt = sink.export(&listing(one.clone())).await;
    assert_eq!((receipt.carried, touched(&repo)), (2, vec![RECORD.to_owned()]));
    assert!(receipt.notes[0].contains("left 1 file(s)") && receipt.notes[0].contains("stray.yaml"));

    assert_eq!(effect(&sink.compare(&one).await), (0, 2));
    sink.retract().await;
    assert_eq!(repo.files(), ["east/shop/deployment/README.md", "east/shop/deployment/stray.yaml"]);
}

#[tokio::test]
async fn a_takeover_that_turns_a_document_into_a_tree_removes_it_once_its_rows_are_known() {
    let (repo, spec) = (GitRepo::bare(), json!({}));
    open(&repo, &spec, &home()).export(&three()).await;
    repo.commit_file(RECORD, None);

    let mut sink = open(&repo, &spec, &home()).starting_at(9);
    let mut unsure = resources(&["api"]);
    unsure
        .targets
        .values_mut()
        .for_each(|rows| rows.unknown = kollect_engine::Unknown::everything());
    assert_eq!(sink.export(&unsure).await.carried, 2);
    assert_eq!(data_files(&repo), [API, DOCUMENT]);
    sink.compare(&resources(&["api"])).await;
    assert_eq!(data_files(&repo), [API]);
}

#[tokio::test]
async fn files_edited_or_deleted_by_hand_are_repaired() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &tree(json!({})), &home());
    sink.export(&three()).await;
    let tree_id = || repo.git(&["rev-parse", "main^{tree}"]);
    let intact = tree_id();

    for (path, content) in
        [(API, Some("image: [")), (API, None), (RECORD, None), (RECORD, Some("?"))]
    {
        repo.commit_file(path, content);
        assert_eq!(sink.check().await, Check::Drifted);
        sink.compare(&three()).await;
        assert_eq!((tree_id(), touched(&repo)), (intact.clone(), vec![path.to_owned()]));
    }
}

#[tokio::test]
async fn a_file_or_folder_in_the_way_is_never_wiped_out() {
    for theirs in ["east/shop/deployment", "east/shop/deployment/api.yaml/notes.md"] {
        let repo = GitRepo::bare();
        let mut sink = open(&repo, &tree(json!({})), &home());
        sink.export(&Snapshot::default()).await;
        repo.commit_file(theirs, Some("Mine\n"));
        assert_fails(sink.try_export(&three()).await, Conflict, "is in the way");
        assert_eq!(data_files(&repo), [theirs]);
    }
}

#[tokio::test]
async fn a_recreated_object_takes_over_its_file_and_shows_in_the_log() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &tree(json!({ "content": "attributes" })), &home());
    for (uid, expected) in [("first", (1, 0)), ("second", (1, 1))] {
        let row = row_of("apps", ObjectId::new("shop", "api", uid), &json!({ "a": 1 }));
        assert_eq!(effect(&sink.export(&Snapshot::from_rows([row])).await), expected);
    }
    assert_eq!(
        (data_files(&repo), touched(&repo)),
        (vec![API.to_owned()], vec![RECORD.to_owned()])
    );
}

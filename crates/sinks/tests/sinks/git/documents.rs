//! The `document` layout: its bytes, its parts, and files that others wrote.

use super::*;

const VECTOR: &str = r#"{"schemaVersion":"kollect.dev/v1alpha1","checksum":"611addf94f686ff6b1d327328306d69d96d35353591341d7960ca580d773996f","generation":4,"itemCount":1,"exportedAt":"2026-03-01T08:00:00.25Z","items":[{"targetNamespace":"shop","targetName":"apps","namespace":"shop","name":"cart","group":"apps","version":"v1","kind":"Deployment","uid":"u-1","attributes":{"note":"a\u003cb","replicas":2}}]}"#;

fn cart() -> Snapshot {
    let attributes = json!({ "note": "a<b", "replicas": 2 });
    Snapshot::from_rows([row_of("apps", ObjectId::new("shop", "cart", "u-1"), &attributes)])
}

fn in_format(format: &str) -> Value {
    json!({ "serialization": { "format": format } })
}

async fn export_generation(
    repo: &GitRepo,
    spec: Value,
    to: Destination,
    generation: i64,
    now: &str,
) {
    let mut sink = operator().open(&sink_at(&repo.url(), spec), to).unwrap();
    let export =
        Export { snapshot: &cart(), step: Step::Compare, generation, now: now.parse().unwrap() };
    sink.export(&export).await.unwrap();
}

#[tokio::test]
async fn each_format_has_the_go_operators_bytes() {
    let item = VECTOR.split_once("[").unwrap().1.trim_end_matches("]}");
    let yaml = "- attributes:\n    note: a<b\n    replicas: 2\n  group: apps\n  kind: Deployment\n  \
                name: cart\n  namespace: shop\n  targetName: apps\n  targetNamespace: shop\n  \
                uid: u-1\n  version: v1\n";
    for (format, expected) in [("json", VECTOR), ("ndjson", &format!("{item}\n")), ("yaml", yaml)] {
        let repo = GitRepo::bare();
        export_generation(
            &repo,
            in_format(format),
            destination("", "all"),
            4,
            "2026-03-01T08:00:00.25Z",
        )
        .await;
        assert_eq!(repo.file(&format!("inventory/shop/all.{format}")).unwrap(), expected);
    }
}

#[tokio::test]
async fn an_empty_inventory_is_an_empty_document() {
    for (format, ending) in [("yaml", "[]\n"), ("json", r#""items":[]}"#), ("ndjson", "")] {
        let repo = GitRepo::bare();
        open(&repo, &in_format(format), &home()).export(&Snapshot::default()).await;
        assert!(repo.file(&format!("inventory/shop/all.{format}")).unwrap().ends_with(ending));
        open(&repo, &in_format(format), &home()).starting_at(9).resend(&Snapshot::default()).await;
        assert_eq!(repo.commit_count(), 1);
    }
}

#[tokio::test]
async fn taking_over_an_equal_file_adds_only_the_record() {
    let quoted_otherwise = "- attributes:\n    note: 'a<b'\n    replicas: 2\n  group: apps\n  kind: Deployment\n  \
                name: \"cart\"\n  namespace: shop\n  targetName: apps\n  targetNamespace: shop\n  \
                uid: u-1\n  version: v1\n";
    for (format, stored) in [("json", VECTOR), ("yaml", quoted_otherwise)] {
        let repo = GitRepo::bare();
        repo.commit_file(&format!("inventory/shop/all.{format}"), Some(stored));
        for now in ["2026-04-01T00:00:00Z", "2026-05-01T00:00:00Z"] {
            export_generation(&repo, in_format(format), home(), 4, now).await;
        }
        assert_eq!((repo.commit_count(), touched(&repo)), (2, vec![RECORD.to_owned()]));
    }
}

#[tokio::test]
async fn rows_that_come_back_equal_after_a_restart_make_no_commit() {
    let repo = GitRepo::bare();
    open(&repo, &in_format("json"), &home()).export(&three()).await;

    let mut sink = open(&repo, &in_format("json"), &home()).starting_at(9);
    sink.export(&listing(Snapshot::default())).await;
    assert_eq!(effect(&sink.export(&three()).await), (0, 0));
    sink.resend(&three()).await;
    assert_eq!(repo.commit_count(), 1);
}

#[tokio::test]
async fn parts_fit_their_limit_and_stale_ones_go() {
    let repo = GitRepo::bare();
    repo.commit_file("inventory/shop/all.part-0007-of-0009.json", Some(VECTOR));
    repo.commit_file("inventory/shop/all-2.part-0001-of-0002.json", Some(VECTOR));
    let take_over = "unrecorded".to_owned();
    let destination = Destination { max_part_bytes: Some(650), take_over, ..home() };
    let mut sink = open(&repo, &in_format("json"), &destination);
    let own_files = || data_files(&repo).split_off(1);

    sink.export(&three()).await;
    assert_eq!(own_files(), [1, 2].map(|n| format!("inventory/shop/all.part-000{n}-of-0002.json")));
    let mut count = 0;
    for (path, index) in own_files().iter().zip(1..) {
        let text = repo.file(path).unwrap();
        let part: Value = serde_json::from_str(&text).unwrap();
        assert!(text.len() <= 650);
        assert_eq!((&part["partIndex"], &part["partTotal"]), (&json!(index), &json!(2)));
        count += part["items"].as_array().unwrap().len();
    }
    assert_eq!(count, 3);

    let mut restarted = open(&repo, &in_format("json"), &destination).starting_at(9);
    assert_eq!(restarted.export(&listing(Snapshot::default())).await.carried, 3);
    assert_eq!(repo.commit_count(), 3);

    sink.export(&deployments(&[("api", "api:1")])).await;
    assert_eq!(own_files(), ["inventory/shop/all.json"]);
    let huge = deployments(&[("api", &"x".repeat(650))]);
    assert_fails(sink.try_export(&huge).await, Terminal, "shop/api needs a part of");
}

#[tokio::test]
async fn prune_decides_whether_earlier_generations_stay() {
    for (prune, expected) in [(false, vec![1, 2, 3]), (true, vec![3])] {
        let repo = GitRepo::bare();
        repo.commit_file("shop/all/1.json", Some(VECTOR));
        let spec = json!({ "pathTemplate": "{namespace}/{name}/{generation}.json", "git": { "prune": prune } });
        for generation in [2, 3] {
            export_generation(&repo, spec.clone(), home(), generation, "2026-03-01T08:00:00Z")
                .await;
        }
        let expected: Vec<_> = expected.iter().map(|n| format!("shop/all/{n}.json")).collect();
        assert_eq!(data_files(&repo), expected);
        open(&repo, &spec, &home()).retract().await;
        assert_eq!(repo.files(), [""; 0]);
    }
}

#[tokio::test]
async fn a_new_path_or_format_moves_the_document_with_its_unknown_rows() {
    let repo = GitRepo::bare();
    open(&repo, &json!({}), &home()).export(&three()).await;
    open(&repo, &in_format("ndjson"), &home()).export(&listing(Snapshot::default())).await;

    assert_eq!(data_files(&repo), ["inventory/shop/all.ndjson"]);
    assert_eq!(repo.file("inventory/shop/all.ndjson").unwrap().lines().count(), 3);
}

#[tokio::test]
async fn a_damaged_document_is_replaced_only_when_everything_is_known() {
    let repo = GitRepo::bare();
    open(&repo, &json!({}), &home()).export(&three()).await;
    let intact = repo.file(DOCUMENT).unwrap();
    for damage in ["<<<<<<< HEAD\n", "- not: a row\n", "{\"items\":["] {
        let damaged = format!("{damage}{intact}");
        repo.commit_file(DOCUMENT, Some(&damaged));
        let outcome = open(&repo, &json!({}), &home()).try_export(&listing(cart())).await;
        assert_fails(outcome, Transient, "all.yaml cannot be read back");
        assert_eq!(repo.file(DOCUMENT).unwrap(), damaged);

        open(&repo, &json!({}), &home()).export(&three()).await;
        assert_eq!(repo.file(DOCUMENT).unwrap(), intact);
    }
}

#[tokio::test]
async fn a_document_larger_than_any_buffer_comes_back_whole() {
    let repo = GitRepo::bare();
    let rows = (0..40).map(|n| row(&format!("d{n}"), &format!("{n}").repeat(30_000)));
    open(&repo, &json!({}), &home()).export(&Snapshot::from_rows(rows)).await;
    let receipt = open(&repo, &json!({}), &home()).export(&listing(Snapshot::default())).await;
    assert_eq!((receipt.carried, repo.commit_count()), (40, 1));
}

#[tokio::test]
async fn a_retraction_leaves_a_document_that_no_record_lists() {
    let repo = GitRepo::bare();
    repo.commit_file(DOCUMENT, Some("[]\n"));
    let receipt = open(&repo, &json!({}), &home()).retract().await;
    assert_eq!(receipt.notes, [format!("left {DOCUMENT}: no record lists it")]);
    assert_eq!(repo.commit_count(), 1);
}

//! Many writers in one repository.

use super::*;
use crate::suite::coverage::confirmed;

fn by_cluster() -> Value {
    json!({ "pathTemplate": "{cluster}/{namespace}/{name}{extension}" })
}

fn named_sink(repo: &GitRepo, name: &str, spec: Value) -> Driver {
    let sink = ResolvedSink { name: name.to_owned(), ..sink_at(&repo.url(), spec) };
    Driver::new(operator().open(&sink, home()).unwrap())
}

#[tokio::test]
async fn the_record_has_a_version_and_a_line_per_file() {
    let repo = GitRepo::bare();
    let spec = json!({ "layout": { "mode": "split" } });
    open(&repo, &spec, &home()).export(&confirmed(deployments(&[("api", "api:1")]), 0)).await;
    let expected = r#"{"version":1,"cluster":"east","namespace":"shop","name":"all","sink":"sink","writer":"uid-of-all-in-east","source":"uid=cluster-east","shape":{"mode":"split","content":"item"},"template":"{cluster}/{sourceNamespace}/{kind}/{sourceName}.yaml","coverage":{"apps":{"state":"sampled","confirmedAt":"2026-01-01T00:00:00Z","gaps":[],"sample":true}}}
{"path":"east/shop/deployment/api.yaml","holds":"row","targetNamespace":"shop","targetName":"apps","namespace":"shop","name":"api","group":"apps","version":"v1","kind":"Deployment","uid":"uid-api"}
{"path":"inventory/shop/all.yaml","holds":"listing"}
"#;
    assert_eq!(repo.file(RECORD).unwrap(), expected);

    repo.commit_file(RECORD, Some(&expected.replace(r#""version":1"#, r#""version":2"#)));
    assert_fails(open(&repo, &spec, &home()).try_export(&three()).await, Terminal, "has version 2");
    let west = open(&repo, &spec, &destination("west", "all")).try_export(&three()).await;
    assert_fails(west, Conflict, RECORD);
}

#[tokio::test]
async fn ten_clusters_that_push_at_once_all_land() {
    let repo = GitRepo::bare();
    repo.git(&["config", "receive.denyNonFastForwards", "true"]);
    let mut clusters = tokio::task::JoinSet::new();
    for number in 0..10 {
        let mut sink = open(&repo, &by_cluster(), &destination(&format!("c{number}"), "all"));
        clusters.spawn(async move {
            sink.export(&three()).await;
            sink.export(&deployments(&[("api", "api:2")])).await;
        });
    }
    clusters.join_all().await;

    assert_eq!((repo.commit_count(), data_files(&repo).len()), (20, 10));
    assert!(data_files(&repo).iter().all(|path| repo.file(path).unwrap().contains("api:2")));
}

#[tokio::test]
async fn of_two_clusters_that_want_one_path_only_one_gets_it() {
    let repo = GitRepo::bare();
    let [mut east, mut west] =
        ["east", "west"].map(|cluster| open(&repo, &json!({}), &destination(cluster, "all")));
    let rows = three();
    let (east_outcome, west_outcome) = tokio::join!(east.try_export(&rows), west.try_export(&rows));
    let (lost, mut loser) =
        if east_outcome.is_ok() { (west_outcome, west) } else { (east_outcome, east) };
    assert_fails(lost, Conflict, "{cluster}");

    loser.clock = 100 * INTERVAL;
    assert_fails(loser.try_export(&rows).await, Conflict, "belongs to another cluster");
    loser.retract().await;
    assert_eq!(repo.commit_count(), 1);
}

#[tokio::test]
async fn a_new_row_does_not_take_another_inventorys_file() {
    let (repo, spec) = (GitRepo::bare(), json!({ "layout": { "mode": "perResource" } }));
    open(&repo, &spec, &destination("east", "other"))
        .export(&deployments(&[("api", "theirs:1")]))
        .await;
    let mut sink = open(&repo, &spec, &home());
    assert_eq!(sink.export(&deployments(&[("web", "web:1")])).await.notes, [""; 0]);

    assert_fails(sink.try_export(&three()).await, Conflict, "api.yaml belongs to");
    assert_eq!(repo.commit_count(), 2);
}

#[tokio::test]
async fn a_commit_elsewhere_is_no_drift_and_is_kept() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &json!({}), &home());
    sink.export(&three()).await;
    repo.commit_file("inventory/shop/README.md", Some("One\n"));
    assert_eq!(sink.check().await, Check::Intact);

    repo.commit_file("inventory/shop/README.md", Some("Two\n"));
    assert_eq!(effect(&sink.export(&deployments(&[("api", "api:1")])).await), (0, 2));
    assert_eq!(
        (repo.file("inventory/shop/README.md").unwrap().as_str(), repo.commit_count()),
        ("Two\n", 4)
    );
}

#[tokio::test]
async fn a_new_process_commits_nothing_until_a_row_differs() {
    let repo = GitRepo::bare();
    for started in [0, 100] {
        let process = Destination { started: Some(at(started)), ..home() };
        open(&repo, &json!({}), &process).export(&three()).await;
    }
    assert_eq!(repo.commit_count(), 1);
}

#[tokio::test]
async fn two_sinks_of_one_inventory_keep_their_own_files() {
    let repo = GitRepo::bare();
    let mut document = named_sink(&repo, "document", json!({}));
    let mut tree = named_sink(&repo, "tree", json!({ "layout": { "mode": "perResource" } }));
    document.export(&three()).await;
    tree.export(&three()).await;
    assert_eq!((data_files(&repo).len(), document.check().await), (4, Check::Intact));

    tree.retract().await;
    assert_eq!(data_files(&repo), [DOCUMENT]);
}

#[tokio::test]
async fn a_renamed_sink_inherits_the_files() {
    let (repo, spec) = (GitRepo::bare(), json!({ "layout": { "mode": "perResource" } }));
    named_sink(&repo, "old", spec.clone()).export(&three()).await;
    let mut renamed = named_sink(&repo, "sink", spec);
    assert_eq!(effect(&renamed.export(&deployments(&[("api", "api:1")])).await), (0, 2));
    assert_eq!(repo.files(), [RECORD, "east/shop/deployment/api.yaml"]);
}

#[tokio::test]
async fn two_sinks_of_one_inventory_do_not_share_files() {
    let repo = GitRepo::bare();
    named_sink(&repo, "first", json!({})).export(&three()).await;
    let both = Destination { bound_sinks: vec!["first".into(), "sink".into()], ..home() };
    assert_fails(open(&repo, &json!({}), &both).try_export(&three()).await, Conflict, "first");
    assert_eq!(repo.commit_count(), 1);
}

#[tokio::test]
async fn the_command_line_needs_take_over_for_a_file_without_a_record() {
    let repo = GitRepo::bare();
    repo.commit_file(DOCUMENT, Some("[]\n"));
    let sink = |take_over| {
        open(
            &repo,
            &json!({}),
            &Destination { writer: Writer::CommandLine { take_over }, ..home() },
        )
    };
    assert_fails(sink(false).try_export(&three()).await, Conflict, "--take-over");
    sink(true).export(&three()).await;
    assert_eq!(effect(&sink(false).export(&Snapshot::default()).await), (0, 3));
}

#[tokio::test]
async fn an_object_cannot_claim_a_hand_written_file_by_its_name() {
    let (repo, spec) = (GitRepo::bare(), json!({ "layout": { "mode": "perResource" } }));
    let (path, ours) = ("east/shop/deployment/kustomization.yaml", "kind: Kustomization\n");
    let mut sink = open(&repo, &spec, &home());
    sink.export(&deployments(&[("api", "api:1")])).await;
    repo.commit_file(path, Some(ours));

    sink.export(&deployments(&[("api", "api:1"), ("kustomization", "k:1")])).await;
    assert_eq!(data_files(&repo).len(), 3);
    sink.export(&deployments(&[("api", "api:1")])).await;
    assert_eq!((data_files(&repo).len(), repo.file(path).as_deref()), (2, Some(ours)));
}

#[tokio::test]
async fn an_inventory_that_gets_a_cluster_label_keeps_its_document() {
    let repo = GitRepo::bare();
    let unlabelled = Destination { cluster: String::new(), ..home() };
    open(&repo, &json!({}), &unlabelled).export(&three()).await;
    open(&repo, &json!({}), &home()).export(&deployments(&[("api", "api:2")])).await;
    assert_eq!(repo.files(), [RECORD, "inventory/shop/all.yaml"]);
    assert!(repo.file("inventory/shop/all.yaml").unwrap().contains("api:2"));
}

//! Coverage in records and commits, and in the exports of a revision or a checkout.

use std::path::Path;

use kollect_engine::CoverageState::{Failed, Partial, Sampled, Stale, Unrecorded};
use kollect_engine::{SourceCoverage, reason};
use kollect_sinks::{read_path, read_revision};

use super::*;
use crate::suite::coverage::{confirmed, refused_in, unlisted};

fn tree() -> Value {
    json!({ "layout": { "mode": "perResource" } })
}

fn api(image: &str, time: i64) -> Snapshot {
    confirmed(deployments(&[("api", image)]), time)
}

fn folder(repo: &GitRepo) -> String {
    repo.git(&["rev-parse", "--absolute-git-dir"])
}

fn at_revision(repo: &GitRepo, revision: &str, inside: &str) -> Vec<SourceCoverage> {
    let read = read_revision(Path::new(&folder(repo)), revision, None, inside, &mut |_, _, _| {});
    let exported = read.unwrap();
    assert_eq!(exported.doubts, [""; 0]);
    exported.coverage
}

async fn of_sink(repo: &GitRepo, spec: Value) -> Vec<SourceCoverage> {
    operator().reader(&sink_at(&repo.url(), spec), home()).unwrap().coverage().await.unwrap()
}

#[tokio::test]
async fn a_change_of_state_is_one_commit_of_the_record() {
    for spec in [json!({ "serialization": { "format": "json" } }), tree()] {
        let repo = GitRepo::bare();
        let mut sink = open(&repo, &spec, &home());
        sink.export(&api("api:1", 0)).await;
        sink.export(&refused_in(api("api:1", 1), &["billing"])).await;
        sink.export(&refused_in(api("api:1", 2), &["billing"])).await;

        assert_eq!((repo.commit_count(), touched(&repo)), (2, vec![RECORD.to_owned()]));
        let expected = format!(
            "chore(east/shop/all): record the coverage\n\n\
             Target apps is partial (ScopeForbidden in namespace billing)\n\n\
             Kollect-Confirmed: {RECORD} apps=2026-01-01T00:00:01Z"
        );
        assert_eq!(repo.git(&["log", "-1", "--format=%B", "main"]), expected);
        let state = |revision| at_revision(&repo, revision, "")[0].coverage.state;
        assert_eq!([state("main~"), state("main")], [Sampled, Partial]);
    }
}

#[tokio::test]
async fn a_changed_row_touches_only_its_file_and_its_commit_has_the_time() {
    let (repo, mut spec) = (GitRepo::bare(), tree());
    spec["git"] = json!({ "commitTrailers": ["Team: shop"] });
    let mut sink = open(&repo, &spec, &home());
    sink.export(&api("api:1", 0)).await;
    sink.export(&api("api:2", 1)).await;
    assert_eq!(touched(&repo), ["east/shop/deployment/api.yaml"]);
    let trailers = repo.git(&["log", "-1", "--format=%(trailers:keyonly)", "main"]);
    assert_eq!(trailers, "Team\nKollect-Confirmed");

    // Another cluster's commits, and a restart that knows only the record's time, come on top.
    let mut west = open(&repo, &tree(), &destination("west", "all")).starting_at(2);
    west.export(&api("api:1", 2)).await;
    west.export(&api("api:2", 3)).await;
    let failing = unlisted(Snapshot::default(), "apps", reason::SCOPE_FORBIDDEN);
    open(&repo, &spec, &home()).starting_at(9).export(&failing).await;

    let sources = of_sink(&repo, spec).await;
    let found =
        Vec::from_iter(sources.iter().map(|it| (it.coverage.state, it.coverage.confirmed_at)));
    assert_eq!(found, [(Stale, Some(at(1))), (Sampled, Some(at(3)))]);
    assert_eq!(at_revision(&repo, "main", ""), sources);
    assert_eq!(at_revision(&repo, "main", "west"), sources[1..]);

    let checkout = tempfile::tempdir().unwrap();
    repo.git(&["clone", "--branch", "main", ".", checkout.path().to_str().unwrap()]);
    let file = checkout.path().join("west/shop/deployment/api.yaml");
    let [source] = read_path(&file, &mut |_, _, _| {}).unwrap().coverage.try_into().unwrap();
    assert_eq!((&*source.cluster, source.coverage.confirmed_at), ("west", Some(at(2))));
}

#[tokio::test]
async fn a_tree_without_files_still_tells_why() {
    let repo = GitRepo::bare();
    let failing = unlisted(Snapshot::default(), "apps", reason::SCOPE_FORBIDDEN);
    open(&repo, &tree(), &home()).export(&failing).await;
    assert_eq!(at_revision(&repo, "main", "east")[0].coverage.state, Failed);
    assert_eq!(at_revision(&repo, "main", "west"), []);
}

#[tokio::test]
async fn a_record_without_readable_coverage_is_unrecorded_until_the_next_export() {
    for (spec, damage) in [(json!({}), None), (tree(), Some(json!({ "apps": { "state": "new" } })))]
    {
        let repo = GitRepo::bare();
        open(&repo, &spec, &home()).export(&api("api:1", 0)).await;
        let record = repo.file(RECORD).unwrap();
        let (header, files) = record.split_once('\n').unwrap();
        let mut header: serde_json::Map<_, _> = serde_json::from_str(header).unwrap();
        header.remove("coverage").unwrap();
        header.extend(damage.map(|it| ("coverage".to_owned(), it)));
        repo.commit_file(RECORD, Some(&format!("{}\n{files}", json!(header))));

        let [source] = of_sink(&repo, spec.clone()).await.try_into().unwrap();
        assert_eq!((&*source.target, source.coverage.state), ("apps", Unrecorded));
        assert_eq!(source.coverage.confirmed_at, None);
        assert_eq!(at_revision(&repo, "main", ""), [source]);

        open(&repo, &spec, &home()).export(&api("api:1", 0)).await;
        assert_eq!(touched(&repo), [RECORD]);
        assert_eq!(of_sink(&repo, spec).await[0].coverage.state, Sampled);
    }
}

#[tokio::test]
async fn a_damaged_record_or_a_missing_file_is_a_failure_until_the_next_export() {
    let (row, document) = ("east/shop/deployment/api.yaml", "east/rows.yaml");
    let one_file = json!({ "pathTemplate": "{cluster}/rows{extension}" });
    type Damage = fn(String) -> Option<String>;
    let damages: [(_, _, Damage); 5] = [
        (tree(), RECORD, |_| Some(String::new())),
        (one_file.clone(), RECORD, |text| Some(text.replacen('{', "", 1))),
        (tree(), RECORD, |text| Some(text[..text.len() - 9].to_owned())),
        (tree(), row, |_| None),
        (one_file, document, |_| None),
    ];
    for (spec, path, damage) in damages {
        let repo = GitRepo::bare();
        open(&repo, &spec, &home()).export(&api("api:1", 0)).await;
        open(&repo, &spec, &destination("west", "all")).export(&api("api:1", 0)).await;
        repo.commit_file(".kollect/README.md", Some("Not a record"));
        repo.commit_file(path, damage(repo.file(path).unwrap()).as_deref());

        let read = read_revision(Path::new(&folder(&repo)), "main", None, "", &mut |_, _, _| {});
        let exported = read.unwrap();
        assert!(matches!(&exported.doubts[..], [it] if it.contains(path)), "{exported:?}");
        for sources in [exported.coverage, of_sink(&repo, spec.clone()).await] {
            let failed = sources.iter().find(|it| it.coverage.state == Failed).unwrap();
            assert_eq!((&*failed.cluster, &*failed.inventory), ("east", "shop/all"));
            assert_eq!(failed.coverage.gaps[0].reason, reason::SOURCE_UNREADABLE);
        }
        if path != RECORD {
            assert_eq!(at_revision(&repo, "main", "west")[0].coverage.state, Sampled);
        }

        open(&repo, &spec, &home()).export(&api("api:1", 0)).await;
        assert!(at_revision(&repo, "main", "").iter().all(|it| it.coverage.state == Sampled));
    }
}

#[tokio::test]
async fn a_revert_takes_back_the_confirmation() {
    let (repo, checkout) = (GitRepo::bare(), tempfile::tempdir().unwrap());
    let mut sink = open(&repo, &tree(), &home());
    sink.export(&api("api:1", 0)).await;
    sink.export(&api("api:2", 1)).await;
    let checkout = checkout.path().to_str().unwrap();
    repo.git(&["clone", "--branch", "main", &repo.url(), checkout]);
    repo.git(&["-C", checkout, "revert", "--no-edit", "HEAD"]);
    repo.git(&["-C", checkout, "push"]);
    assert_eq!(of_sink(&repo, tree()).await[0].coverage.confirmed_at, Some(at(0)));

    open(&repo, &tree(), &home()).starting_at(2).export(&api("api:2", 2)).await;
    assert_eq!(of_sink(&repo, tree()).await[0].coverage.confirmed_at, Some(at(2)));
}

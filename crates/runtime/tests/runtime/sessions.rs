//! Collecting, exporting, verifying and forgetting.

use std::fs;
use std::sync::Arc;

use kollect_api::{Folder, OperatorSettings, SinkSpec};
use kollect_engine::{Receipt, ResolvedSink};
use kollect_runtime::config::{ExportOptions, Preset, SourceOptions};
use kollect_runtime::difference::Verdict;
use kollect_runtime::forget::Survey;
use kollect_runtime::verify::{Finding, Request, verify};
use kollect_runtime::{BindingHealth, Glob, Session, session};
use serde_json::json;
use tempfile::TempDir;

/// Options that read Services of these names and types.
fn services(folder: &TempDir, services: &[(&str, &str)]) -> SourceOptions {
    let service = |(name, type_): &(&str, &str)| json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": {"type": type_}});
    let (path, items) =
        (folder.path().join("objects.json"), Vec::from_iter(services.iter().map(service)));
    fs::write(&path, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string())
        .unwrap();
    SourceOptions {
        presets: Preset::ALL.iter().copied().filter(|it| it.name == "services").collect(),
        from: vec![path],
        settings: OperatorSettings { cluster_name: Some("eu".into()), ..Default::default() },
        ..SourceOptions::default()
    }
}

async fn collected(folder: &TempDir, source: &SourceOptions, prune: bool) -> Session {
    let exports =
        ExportOptions { folder: Some(folder.path().join("out")), prune, ..Default::default() };
    session::open(source, &exports).unwrap().remove(0).collect().await.unwrap()
}

async fn export(session: &Session) -> Receipt {
    session.export().await.unwrap().remove(0).1.unwrap()
}

#[tokio::test]
async fn a_dry_run_verify_and_the_export_agree_on_what_differs() {
    let folder = TempDir::new().unwrap();
    let before =
        services(&folder, &[("same", "ClusterIP"), ("edited", "ClusterIP"), ("gone", "ClusterIP")]);
    export(&collected(&folder, &before, true).await).await;
    let source =
        services(&folder, &[("same", "ClusterIP"), ("edited", "NodePort"), ("new", "ClusterIP")]);

    let request = Request {
        source: source.clone(),
        folder: Some(folder.path().join("out")),
        ..Request::default()
    };
    let report = verify(&request).await.unwrap();
    let kinds = Vec::from_iter(report.audits[0].findings.iter().map(Finding::kind));
    assert_eq!((report.verdict(), report.audits[0].equal), (Verdict::Different, 1));
    assert_eq!(kinds, ["differing", "extra", "missing"]);

    for (prune, expected) in [(false, (2, 0, 1)), (true, (0, 1, 0))] {
        let session = collected(&folder, &source, prune).await;
        let foreseen = session.dry_run().await.remove(0).1.unwrap().effect.unwrap().unwrap();
        for receipt in [foreseen, export(&session).await] {
            assert_eq!((receipt.written, receipt.deleted, receipt.unseen), expected);
            assert_eq!(BindingHealth::after(&receipt) == BindingHealth::Synced, prune);
        }
    }
}

#[tokio::test]
async fn forgetting_a_cluster_takes_only_what_has_its_label() {
    let folder = TempDir::new().unwrap();
    let session = collected(&folder, &services(&folder, &[("web", "ClusterIP")]), true).await;
    export(&session).await;
    let survey = async |cluster: &str| {
        let path = folder.path().join("out");
        let spec = SinkSpec::of_folder(Folder { path, subfolder_per_cluster: None });
        let mut survey = Survey::new(Arc::clone(&session.sinks), cluster);
        survey.add_sink(ResolvedSink::ad_hoc("output", spec)).await;
        survey
    };
    assert!(survey("us").await.holdings.is_empty());
    let found = survey("eu").await;
    assert_eq!(found.delete(&found.holdings[0]).await.unwrap().deleted, 1);
    assert!(survey("eu").await.holdings.is_empty());
}

#[test]
fn a_pattern_has_two_wildcards_and_all_else_is_text() {
    for (pattern, name, expected) in [
        ("prod-*", "prod-eu/1", true),
        ("prod-?", "prod-é", true),
        ("prod-?", "prod-eu", false),
        ("prod", "prod-eu", false),
        ("a.b[1]", "axb1", false),
        (r"a\*", r"a\b", true),
    ] {
        assert_eq!(Glob::new(pattern).unwrap().matches(name), expected, "{pattern} on {name}");
    }
}

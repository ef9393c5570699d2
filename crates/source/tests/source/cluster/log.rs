//! What a watch logs at the level `debug`.

use kollect_source::cluster::{
    Cluster, ConnectOptions, MirrorEvent, Query, metadata_fields, mirror,
};
use kollect_testbed::{WebResponse, WebServer};
use serde_json::json;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

#[tokio::test]
async fn a_refused_list_is_logged_with_its_kind_and_namespace_and_no_token() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = tracing_subscriber::fmt::layer().with_writer(file.reopen().unwrap());
    let own = Targets::new().with_target("kollect_source", LevelFilter::DEBUG);
    tracing_subscriber::registry().with(own).with(lines).init();

    let server = WebServer::start(|_| WebResponse::status(403));
    let kubeconfig = tempfile::NamedTempFile::new().unwrap();
    let content = json!({
        "current-context": "shop",
        "contexts": [{"name": "shop", "context": {"cluster": "shop", "user": "me"}}],
        "clusters": [{"name": "shop", "cluster": {"server": server.url("")}}],
        "users": [{"name": "me", "user": {"token": "hunter2"}}],
    });
    std::fs::write(&kubeconfig, content.to_string()).unwrap();
    let options = ConnectOptions { kubeconfig: Some(kubeconfig.path().into()), context: None };
    let cluster = Cluster::connect(&options).await.unwrap();
    let query = Query::new("", "v1", "pods").in_namespace("logged");
    let (events, mut received) = tokio::sync::mpsc::unbounded_channel();
    tokio::spawn(mirror(cluster, query, metadata_fields(), move |event| drop(events.send(event))));
    assert!(matches!(received.recv().await, Some(MirrorEvent::Failed(_))));

    let log = std::fs::read_to_string(file.path()).unwrap();
    let watch = r#"watch{kind="pods" namespace="logged"}"#;
    let request = r#"api_request{method=GET path="/api/v1/namespaces/logged/pods"}"#;
    for expected in ["listing", request, "status=403", "list or watch failed", "backing off"] {
        assert!(log.lines().any(|it| it.contains(watch) && it.contains(expected)), "{log}");
    }
    assert!(!log.contains("hunter2"), "{log}");
}

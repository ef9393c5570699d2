//! What sinks log at the level `debug`.

use kollect_engine::Backends;
use kollect_testbed::{WebResponse, WebServer};
use serde_json::json;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::suite::*;

#[tokio::test]
async fn a_request_is_logged_without_its_path_and_query() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lines = tracing_subscriber::fmt::layer().with_writer(file.reopen().unwrap());
    let own = Targets::new().with_target("kollect_sinks::net", LevelFilter::DEBUG);
    tracing_subscriber::registry().with(own).with(lines).init();

    let server = WebServer::start(|_| WebResponse::status(202));
    let sink = resolved(json!({"type": "http", "endpoint": server.url("/in-path?key=in-query")}));
    Driver::new(local_sinks().open(&sink, home()).unwrap()).try_export(&three()).await.unwrap();

    let log = std::fs::read_to_string(file.path()).unwrap();
    let request = r#"http_request{method=POST host="127.0.0.1"}"#;
    assert!(log.lines().any(|line| line.contains(request) && line.contains("status=202")), "{log}");
    assert!(!log.contains("in-path") && !log.contains("in-query"), "{log}");
}

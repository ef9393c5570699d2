//! What a receiver gets.

use std::collections::BTreeSet;
use std::io::Read;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_engine::ErrorClass::Terminal;
use kollect_engine::{Check, Unknown};
use kollect_testbed::program;
use sha2::{Digest, Sha256};

use super::*;

/// The key of the Standard Webhooks specification's example.
const KEY: &str = "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A signature as `openssl` computes it. `None` if that is not installed.
fn signature(id: &str, timestamp: &str, body: &[u8]) -> Option<String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, [format!("{id}.{timestamp}.").as_bytes(), body].concat()).unwrap();
    let key = format!("hexkey:{}", hex::encode(BASE64_STANDARD.decode(KEY).unwrap()));
    let mut openssl = Command::new(program("openssl")?);
    openssl.args(["dgst", "-sha256", "-binary", "-mac", "HMAC", "-macopt", &key]).arg(file.path());
    Some(format!("v1,{}", BASE64_STANDARD.encode(openssl.output().unwrap().stdout)))
}

fn signed(server: &WebServer, spec: Value) -> Driver {
    let mut sink = sink_at(&server.url("/"), spec);
    sink.secrets.credentials = secret(&[("signingKey", &format!("whsec_{KEY}\n"))]);
    driver(&sink)
}

#[track_caller]
fn assert_signed(request: &WebRequest, body: &[u8]) {
    let (id, time) = (request.header("webhook-id"), request.header("webhook-timestamp"));
    let Some(expected) = signature(id, time, body) else { return };
    assert_eq!(request.header("webhook-signature"), expected);
}

#[tokio::test]
async fn a_request_has_the_documented_body_and_headers() {
    let server = accepting();
    let mut sink = driver(&sink_at(&server.url("/in?key=k"), json!({})));
    let receipt = sink.export(&coverage::confirmed(deployments(&[("api", "api:1")]), -1)).await;
    assert_eq!(receipt.location, server.url("/in"));
    assert_eq!(sink.check().await, Check::Drifted, "so that it is sent again");

    let items = concat!(
        r#"[{"targetNamespace":"shop","targetName":"apps","namespace":"shop","name":"api","group":"apps","#,
        r#""version":"v1","kind":"Deployment","uid":"uid-api","attributes":{"image":"api:1"}}]"#,
    );
    let checksum = sha256(items);
    let body = format!(
        r#"{{"schemaVersion":"kollect.dev/v1alpha1","checksum":"{checksum}","generation":1,"itemCount":1,"exportedAt":"2026-01-01T00:00:00Z","cluster":"east","coverage":{{"apps":{{"confirmedAt":"2025-12-31T23:59:59Z","gaps":[],"state":"current"}}}},"items":{items}}}"#
    );
    let [mut request] = server.requests().try_into().unwrap();
    assert_eq!((&*request.method, &*request.target), ("POST", "/in?key=k"));
    assert_eq!(String::from_utf8_lossy(&request.body), body);
    request.headers.retain(|name, _| !["host", "accept", "user-agent"].contains(&name.as_str()));
    let expected = json!({
        "content-length": body.len().to_string(),
        "content-type": "application/json",
        "idempotency-key": checksum,
        "kollect-cluster": "east",
        "kollect-confirmed-at": "2025-12-31T23:59:59Z",
        "kollect-coverage": "current",
        "kollect-exported-at": "2026-01-01T00:00:00Z",
        "kollect-generation": "1",
        "kollect-inventory": "shop/all",
        "kollect-item-count": "1",
    });
    assert_eq!(json!(request.headers), expected);
}

#[tokio::test]
async fn ndjson_goes_by_the_chosen_method_and_a_label_cannot_add_a_header() {
    let server = accepting();
    let spec = json!({ "http": { "method": "put" }, "serialization": { "format": "ndjson" } });
    let to = destination("é\r\nX: y", "all");
    let sink = local_sinks().open(&sink_at(&server.url("/"), spec), to).unwrap();
    Driver::new(sink).export(&three()).await;
    let request = &server.requests()[0];
    assert_eq!((&*request.method, request.header("content-type")), ("PUT", "application/x-ndjson"));
    let expected: String = three().rows().map(|row| format!("{}\n", row.json())).collect();
    assert_eq!(String::from_utf8_lossy(&request.body), expected);
    assert_eq!(request.header("kollect-cluster"), "%C3%A9%0D%0AX%3A%20y");
}

#[tokio::test]
async fn targets_that_may_lack_rows_are_named() {
    let server = accepting();
    let mut snapshot = three();
    for target in ["jobs", "apps"] {
        snapshot.targets.entry(target.to_owned()).or_default().unknown = Unknown::everything();
    }
    driver(&sink_at(&server.url("/"), json!({}))).export(&snapshot).await;
    let request = &server.requests()[0];
    assert_eq!(lines(&request.body)[0]["incomplete"], json!(["apps", "jobs"]));
    assert_eq!(request.header("kollect-incomplete"), "apps,jobs");
}

#[tokio::test]
async fn long_coverage_takes_the_first_part_or_is_shortened_and_never_stops_an_export() {
    let names = Vec::from_iter((0..10).map(|number| format!("team-{number}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let snapshot = coverage::refused_in(coverage::confirmed(three(), 0), &names);
    let mut gap_counts = BTreeSet::new();
    for limit in (500..2700).step_by(50) {
        let server = accepting();
        let to = Destination { max_part_bytes: Some(limit), ..home() };
        let sink = local_sinks().open(&sink_at(&server.url("/"), json!({})), to).unwrap();
        Driver::new(sink).export(&snapshot).await;

        let mut rows = 0;
        for (index, request) in server.requests().iter().enumerate() {
            let envelope = &lines(&request.body)[0];
            assert!(request.body.len() as u64 <= limit, "{limit}");
            assert_eq!(envelope["incomplete"], json!(["apps"]));
            assert_eq!(request.header("kollect-coverage"), "partial");
            assert!(index == 0 || envelope.get("coverage").is_none());
            gap_counts.extend(envelope["coverage"]["apps"]["gaps"].as_array().map(Vec::len));
            rows += envelope["items"].as_array().unwrap().len();
        }
        assert_eq!(rows, 3);
    }
    assert_eq!(gap_counts, [1, 10].into());
}

#[tokio::test]
async fn a_retraction_is_an_empty_snapshot_that_says_so() {
    let server = accepting();
    for format in ["json", "ndjson"] {
        signed(&server, json!({ "serialization": { "format": format } })).retract().await;
    }
    let [envelope, ndjson] = server.requests().try_into().unwrap();
    assert_eq!(lines(&envelope.body)[0]["items"], json!([]));
    assert_eq!((ndjson.body.len(), ndjson.header("content-length")), (0, "0"));
    for request in [envelope, ndjson] {
        assert_eq!(request.header("kollect-retracted"), "true");
        assert_signed(&request, &request.body);
    }
}

#[tokio::test]
async fn signatures_verify_and_a_value_that_changes_back_has_a_new_id() {
    let published =
        signature("msg_p5jXN8AQM9LWM0D4loKWxJek", "1614265330", br#"{"test": 2432232314}"#);
    let Some(published) = published else { return };
    assert_eq!(published, "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");

    let server = accepting();
    let mut sink = signed(&server, json!({ "serialization": { "format": "ndjson" } }));
    let started = jiff::Timestamp::now().as_second();
    for image in ["api:1", "api:2", "api:1"] {
        sink.export(&deployments(&[("api", image)])).await;
    }
    let requests = server.requests();
    for request in &requests {
        assert_signed(request, &request.body);
        assert!(request.header("webhook-timestamp").parse::<i64>().unwrap() >= started);
        let ours = request.headers.iter().filter(|(name, _)| name.starts_with("kollect-"));
        let ours: String = ours.map(|(name, value)| format!("{name}:{value}\n")).collect();
        assert_eq!(request.header("webhook-id"), format!("msg_{}", sha256(ours)));
    }
    let distinct = |name| BTreeSet::from_iter(requests.iter().map(|it| it.header(name))).len();
    assert_eq!((distinct("webhook-id"), distinct("idempotency-key")), (3, 2));
}

#[tokio::test]
async fn a_large_body_arrives_whole_and_is_signed_before_it_is_compressed() {
    let mut rng = fastrand::Rng::with_seed(1);
    let rows = (0..2000).map(|n| row(&format!("d{n}"), &rng.u128(..).to_string()));
    let snapshot = Snapshot::from_rows(rows);
    let encodings =
        [("none", ""), ("gzip", "gzip"), ("zstd", "zstd"), ("snappy", "x-snappy-framed")];
    for (compression, encoding) in encodings {
        let server = accepting();
        let mut sink = signed(&server, json!({ "serialization": { "compression": compression } }));
        sink.export(&snapshot).await;
        let request = &server.requests()[0];
        assert_eq!(request.header("content-encoding"), encoding);
        let (sent, mut body) = (&request.body[..], Vec::new());
        match compression {
            "gzip" => _ = flate2::read::GzDecoder::new(sent).read_to_end(&mut body).unwrap(),
            "snappy" => _ = snap::read::FrameDecoder::new(sent).read_to_end(&mut body).unwrap(),
            "zstd" => body = zstd::decode_all(sent).unwrap(),
            _ => body = sent.to_vec(),
        }
        assert_eq!(lines(&body)[0]["items"], Value::from_iter(snapshot.rows().map(item)));
        assert_signed(request, &body);
    }
}

#[tokio::test]
async fn parts_go_in_order_within_the_limit_and_a_failure_ends_the_set() {
    let server = WebServer::start(|request| {
        let is_refused = request.target == "/full" && request.header("kollect-part") == "2/3";
        WebResponse::status(if is_refused { 413 } else { 204 })
    });
    let open = |path, limit| {
        let to = Destination { max_part_bytes: Some(limit), ..home() };
        Driver::new(local_sinks().open(&sink_at(&server.url(path), json!({})), to).unwrap())
    };
    open("/", 500).export(&three()).await;
    for (request, index) in server.requests().iter().zip(1..) {
        let envelope = &lines(&request.body)[0];
        assert_eq!((&envelope["partIndex"], &envelope["partTotal"]), (&json!(index), &json!(3)));
        assert_eq!(envelope["checksum"], request.header("idempotency-key"));
        assert!(request.body.len() <= 500);
    }
    assert_fails(open("/full", 500).try_export(&three()).await, Terminal, "maxExportBytes");
    assert_fails(open("/", 100).try_export(&three()).await, Terminal, "shop/api");
    assert_eq!(server.requests().len(), 5);
}

//! A credential that a sink cannot use is refused. Opening does no I/O, so nothing is dialled.

use kollect_engine::ErrorClass::Terminal;
use kollect_engine::{Backends, ResolvedSink};
use serde_json::{Value, json};

use crate::suite::*;

fn holding(spec: &Value, values: &[(&str, &str)]) -> ResolvedSink {
    let mut sink = resolved(spec.clone());
    sink.secrets.credentials = secret(values);
    sink
}

#[track_caller]
fn assert_refused(sink: &ResolvedSink, text: &str) {
    assert!(!assert_fails(local_sinks().open(sink, home()), Terminal, text).contains("hunter2"));
}

#[test]
fn no_sink_goes_on_without_the_login_that_its_secret_holds() {
    let kafka = json!({ "brokers": ["127.0.0.1:9092"], "topic": "a" });
    let nats = json!({ "url": "127.0.0.1", "subject": "a" });
    let at = |type_: &str, endpoint: &str| json!({ "type": type_, "endpoint": endpoint });
    for (spec, key) in [
        (json!({ "type": "kafka", "kafka": kafka }), "password"),
        (json!({ "type": "kafka", "kafka": kafka }), "sasl.jaas.config"),
        (json!({ "type": "nats", "nats": nats }), "password"),
        (json!({ "type": "nats", "nats": nats }), "jwt"),
        (at("git", "https://127.0.0.1/a.git"), "ssh-privatekey"),
        (at("gitlab", "https://127.0.0.1/a/b.git"), "GITLAB_TOKEN"),
        (at("s3", "s3://bucket"), "aws_secret_access_key"),
        (at("gcs", "gs://bucket"), "key.json"),
        (at("azureblob", "https://account.blob.core.windows.net/container"), "connectionString"),
    ] {
        let mut sink = holding(&spec, &[(key, "hunter2")]);
        assert_refused(&sink, &format!("what it holds ({key})"));
        sink.secrets.credentials.as_mut().unwrap().values.insert(key.to_owned(), vec![0xfe, 0xed]);
        assert_refused(&sink, &format!("what it holds ({key})"));
        let without_credential = holding(&spec, &[(key, "\n"), ("ca.crt", "pem")]);
        assert!(local_sinks().open(&without_credential, home()).is_ok(), "{spec}");
    }

    let hook = at("http", "https://127.0.0.1/hook");
    let signed = [("signingKey", "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz"), ("apiKey", "hunter2")];
    assert_refused(&holding(&hook, &signed), "what it holds (apiKey)");

    let block = json!({ "databaseRef": { "name": "a" }, "database": "a", "collection": "a" });
    let apart = [("uri", "mongodb://127.0.0.1/?authSource=admin"), ("password", "hunter2")];
    assert_refused(&holding(&json!({ "type": "mongodb", "mongodb": block }), &apart), "a login");

    let block = json!({ "project": "project", "dataset": "a", "table": "a" });
    let misplaced = json!({ "type": "bigquery", "bigquery": block, "secretRef": { "name": "a" } });
    assert_refused(&resolved(misplaced), "move it to spec.bigquery.secretRef");
}

#[test]
fn a_client_certificate_is_refused_where_it_would_not_be_shown() {
    let pair = [("tls.crt", "pem"), ("tls.key", "hunter2")];
    let git =
        |scheme: &str| json!({ "type": "git", "endpoint": format!("{scheme}://127.0.0.1/a") });
    let mut sink = holding(&git("https"), &pair);
    assert_refused(&sink, "what it holds (tls.crt, tls.key)");
    sink.secrets.client = secret(&pair);
    assert!(local_sinks().open(&sink, home()).is_ok());

    for spec in [git("http"), json!({ "type": "http", "endpoint": "http://127.0.0.1/hook" })] {
        let mut sink = resolved(spec);
        sink.secrets.client = secret(&pair);
        assert_refused(&sink, "needs an https:// endpoint");
    }
}

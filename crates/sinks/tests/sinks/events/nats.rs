//! The suite on NATS JetStream, and what only NATS has.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_engine::{Check, Snapshot};
use kollect_testbed::Nats;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::*;
use crate::guard::answering;

event_suite!(Jet);

const STREAM: &str = "kollect_events";
const HOME_SUBJECT: &str = "inventory.east.shop.all";

pub struct Jet(Nats);

impl Jet {
    /// `settings` are those of the stream.
    fn with(config: &str, mut settings: Value) -> Option<Self> {
        let nats = Nats::start(config)?;
        settings["name"] = json!(STREAM);
        settings.as_object_mut()?.entry("subjects").or_insert(json!(["inventory.>"]));
        nats.request(&format!("$JS.API.STREAM.CREATE.{STREAM}"), &settings);
        Some(Self(nats))
    }

    fn settings(&self) -> Value {
        self.0.request(&format!("$JS.API.STREAM.INFO.{STREAM}"), &json!({}))["config"].take()
    }
}

pub fn sink_at(url: &str, mode: &str) -> ResolvedSink {
    let nats = json!({ "url": url, "subject": "inventory.{cluster}.{namespace}.{name}" });
    resolved(json!({ "type": "nats", "mode": mode, "nats": nats }))
}

impl Log for Jet {
    fn create(lasts: bool) -> Option<Self> {
        let max_age = if lasts { 0 } else { MAX_AGE * 1_000_000_000 };
        Self::with("", json!({ "max_msg_size": LIMIT, "max_age": max_age }))
    }

    fn sink(&self, mode: &str) -> ResolvedSink {
        sink_at(&self.0.address, mode)
    }

    fn messages(&self) -> Vec<BrokerMessage> {
        self.0.messages(STREAM)
    }

    fn append(&self, _: &str, event: &Value) {
        self.0.request(HOME_SUBJECT, event);
    }

    fn expire(&self) {
        self.0.request(&format!("$JS.API.STREAM.PURGE.{STREAM}"), &json!({ "keep": 2 }));
    }
}

#[tokio::test]
async fn a_missing_stream_is_created_for_the_fleet_and_any_label_is_one_token() {
    let Some(jet) = Nats::start("").map(Jet) else { return };
    let mut existing = jet.sink("Changes");
    existing.spec.provisioning = serde_json::from_value(json!({ "mode": "existing" })).ok();
    assert_fails(local_sinks().probe(&existing).await, Terminal, "provisioning.mode");
    local_sinks().probe(&jet.sink("Changes")).await.unwrap();
    assert_fails(driver(&existing).try_export(&three()).await, Terminal, "provisioning.mode");

    let nats = json!({ "url": jet.0.address, "subject": "{cluster}.inventory" });
    let greedy = resolved(json!({ "type": "nats", "mode": "Changes", "nats": nats }));
    assert_fails(driver(&greedy).try_export(&three()).await, Terminal, "a fixed word");

    for cluster in ["eu.west *>{name}", ""] {
        let sink = local_sinks().open(&jet.sink("Snapshot"), destination(cluster, "v1.all"));
        Driver::new(sink.unwrap()).export(&three()).await;
    }
    assert_eq!(jet.settings()["subjects"], json!(["inventory.*.*.*"]));
    let subjects = Vec::from_iter(jet.messages().into_iter().map(|message| message.key));
    let odd = "inventory.eu%2Ewest%20%2A%3E%7Bname%7D.shop.v1%2Eall";
    assert_eq!(subjects, [odd, "inventory.default.shop.v1%2Eall"]);
    driver(&existing).export(&three()).await;
}

#[tokio::test]
async fn an_existing_stream_is_never_changed() {
    let settings = json!({ "subjects": ["inventory.east.>"], "max_msgs": 77 });
    let Some(jet) = Jet::with("", settings) else { return };
    let before = jet.settings();
    jet.driver("Changes").export(&three()).await;
    let west = local_sinks().open(&jet.sink("Changes"), destination("west", "all")).unwrap();
    let outcome = Driver::new(west).try_export(&three()).await;
    assert_fails(outcome, Terminal, "do not cover inventory.west.shop.all");
    assert_eq!(jet.settings(), before);
}

#[tokio::test]
async fn a_limit_per_subject_is_noticed_behind_older_messages_of_others() {
    let Some(jet) = Jet::with("", json!({ "max_msgs_per_subject": 5 })) else { return };
    jet.0.request("inventory.other", &json!({}));
    let mut sink = jet.driver("Changes");
    sink.export(&three()).await;
    let with_web = |image| deployments(&[("api", "api:1"), ("cache", "redis:7"), ("web", image)]);
    for (image, outcome) in [("web:2", Check::Intact), ("web:3", Check::Drifted)] {
        sink.export(&with_web(image)).await;
        assert_eq!(sink.check().await, outcome);
    }
    assert_eq!(sink.compare(&with_web("web:3")).await.notes, [""; 0]);
    assert_eq!(followed(&jet.messages()).len(), 3);

    let many = Snapshot::from_rows((0..9).map(|number| row(&format!("d{number}"), "x")));
    assert!(sink.resend(&many).await.notes[0].contains("raise its limits"));
    assert_eq!(sink.check().await, Check::Intact);
}

#[tokio::test]
async fn a_work_queue_is_not_read() {
    let Some(jet) = Jet::with("", json!({ "retention": "workqueue" })) else { return };
    for _ in 0..2 {
        let mut sink = jet.driver("Changes");
        assert_eq!(effect(&sink.export(&three()).await), (3, 0));
        jet.expire();
        assert_eq!(sink.check().await, Check::Intact);
    }
}

/// Forwards to the server. While the flag is set, it hangs up in place of an acknowledgement.
async fn lossy_link(server: String) -> (String, Arc<AtomicBool>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let link = (listener.local_addr().unwrap().to_string(), Arc::new(AtomicBool::new(false)));
    let loses = Arc::clone(&link.1);
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (mut answers, mut upstream) =
                TcpStream::connect(&server).await.unwrap().into_split();
            let ((mut requests, mut client), loses) = (client.into_split(), Arc::clone(&loses));
            tokio::spawn(async move { tokio::io::copy(&mut requests, &mut upstream).await });
            tokio::spawn(async move {
                let mut buffer = [0; 8192];
                while let Ok(count @ 1..) = answers.read(&mut buffer).await {
                    let acknowledges =
                        String::from_utf8_lossy(&buffer[..count]).contains("\"seq\"");
                    if acknowledges && loses.swap(false, Ordering::SeqCst) {
                        break;
                    }
                    let _ = client.write_all(&buffer[..count]).await;
                }
            });
        }
    });
    link
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_retry_is_dropped_as_a_duplicate_and_a_value_that_changes_back_is_not() {
    for (mode, messages) in [("Changes", 4), ("Snapshot", 3)] {
        let Some(jet) = Jet::create(true) else { return };
        let (address, loses) = lossy_link(jet.0.address.clone()).await;
        let mut sink = driver(&sink_at(&address, mode));
        for image in ["api:1", "api:2", "api:1"] {
            loses.store(true, Ordering::SeqCst);
            sink.export(&deployments(&[("api", image)])).await;
            assert!(!loses.load(Ordering::SeqCst));
        }
        assert_eq!(jet.messages().len(), messages);
    }
}

#[tokio::test]
async fn permissions_decide_between_reading_back_and_a_new_epoch() {
    let permitting =
        |subjects| Nats::users(&format!("password: pw, permissions: {{publish: [{subjects}]}}"));
    let Some(mut jet) = Jet::with(&permitting("'other'"), json!({})) else { return };
    let sink = sink_at(&format!("nats://keeper:pw@{}", jet.0.address), "Changes");
    assert_fails(driver(&sink).try_export(&three()).await, Terminal, "that permission");

    for (subjects, image, notes) in
        [("'inventory.>'", "a", 0), ("'inventory.>', '$JS.API.STREAM.INFO.*'", "b", 1)]
    {
        jet.0.restart(&permitting(subjects));
        let mut sink = driver(&sink);
        let receipt = sink.export(&deployments(&[(image, image)])).await;
        assert_eq!(receipt.notes.len(), notes, "{receipt:?}");
        assert_eq!(followed(&jet.messages()), [format!("{image}={image}")]);
        assert_eq!(sink.check().await, Check::Intact);
    }
}

#[tokio::test]
async fn tls_is_checked_against_the_name_and_a_token_logs_in() {
    let config = format!("{}\nauthorization {{token: t0ken}}", Nats::TLS);
    let Some(nats) = Nats::start(&config) else { return };
    let mut sink = sink_at(&nats.address, "Changes");
    assert_fails(local_sinks().probe(&sink).await, Terminal, "spec.tls");

    sink.spec.tls = Some(Default::default());
    sink.secrets.ca = secret(&[("ca.crt", &nats.pem("ca.crt"))]);
    sink.secrets.client =
        secret(&[("tls.crt", &nats.pem("client.crt")), ("tls.key", &nats.pem("client.key"))]);
    sink.secrets.credentials = secret(&[("token", "wr0ng")]);
    assert_fails(local_sinks().probe(&sink).await, Terminal, "Secret");
    sink.secrets.credentials = secret(&[("token", "t0ken")]);
    assert_eq!(effect(&driver(&sink).export(&three()).await), (3, 0));
    assert_eq!(effect(&driver(&sink).export(&three()).await), (0, 0));

    sink.spec.nats.as_mut().unwrap().url = nats.address.replace("127.0.0.1", "tls://nats.example");
    let sinks = local_sinks().with_resolver(answering(&[&["127.0.0.1"]]));
    assert_fails(sinks.probe(&sink).await, Terminal, "nats.example");
}

#[tokio::test]
async fn what_cannot_work_says_why() {
    let Some(jet) = Jet::create(true) else { return };
    let mut sink = jet.sink("Changes");
    assert_fails(guarded_sinks().probe(&sink).await, Terminal, "--allow-loopback-sinks");
    let encrypted = sink_at(&format!("tls://{}", jet.0.address), "Changes");
    assert!(local_sinks().probe(&encrypted).await.is_err());
    drop(jet);
    assert_fails(local_sinks().probe(&sink).await, Transient, "cannot connect");

    let web = sink_at("wss://user:s3cret@127.0.0.1", "Changes");
    let message = assert_fails(local_sinks().open(&web, home()), Terminal, "spec.nats.url");
    assert!(!message.contains("s3cret"));
    sink.spec.serialization = serde_json::from_value(json!({ "compression": "gzip" })).ok();
    assert_fails(local_sinks().open(&sink, home()), Terminal, "serialization.compression");
}

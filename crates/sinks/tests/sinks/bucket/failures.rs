//! Exports that are cut short, or that meet another writer halfway.

use std::sync::{Mutex, mpsc};

use super::google::Response;
use super::*;

fn numbered(names: &[&str]) -> Snapshot {
    Snapshot::from_rows(names.iter().map(|name| row(name, "image:1")))
}

#[tokio::test]
async fn wherever_an_export_stops_no_unknown_row_is_lost_and_no_object_is_orphaned() {
    // The first new row pushes `d` into the next part. The second also adds a part.
    let (one, two) = (&["a"][..], &["a", "b"][..]);
    for (new, format) in [(one, "json"), (two, "json"), (one, "ndjson"), (two, "ndjson")] {
        for allowed in 0.. {
            let Some((bucket, google)) = Bucket::gcs() else { return };
            let open = || Driver::new(bucket.open(&encoded_as(format, "none"), in_parts()));
            open().export(&numbered(&["c", "d", "e"])).await;

            let edits = AtomicUsize::new(0);
            google.intercept(move |_, request| {
                let is_edit = matches!(request.method.as_str(), "PUT" | "DELETE");
                (is_edit && edits.fetch_add(1, Ordering::Relaxed) >= allowed)
                    .then(|| Response::error(403, "AccessDenied"))
            });
            let snapshot = listing(numbered(new));
            let finished = open().try_export(&snapshot).await.is_ok();
            // The next attempt gets as far as its record, and no further.
            google.intercept(|_, request| {
                let is_document = request.method == "PUT" && !request.path.ends_with(".record");
                is_document.then(|| Response::error(403, "AccessDenied"))
            });
            let _ = open().try_export(&snapshot).await;
            google.recover();

            assert_eq!(open().export(&snapshot).await.carried, 3, "after {allowed} edits");
            assert_eq!(bucket.names(), [new, &["c", "d", "e"]].concat(), "after {allowed} edits");
            open().retract().await;
            assert_eq!(bucket.marks().len(), 0, "after {allowed} edits");
            if finished {
                assert!(allowed > 3);
                break;
            }
        }
    }
}

#[tokio::test]
async fn wherever_an_export_stops_whole_coverage_is_true_of_the_objects() {
    let (old, new) = (["c", "d", "e"], ["a", "b", "c", "d", "e"]);
    for to in [home(), in_parts()] {
        for allowed in 0.. {
            let Some((bucket, google)) = Bucket::gcs() else { return };
            let open = || Driver::new(bucket.open(&json!({}), to.clone()));
            open().export(&coverage::confirmed(numbered(&old), 0)).await;

            let edits = AtomicUsize::new(0);
            google.intercept(move |_, request| {
                let is_edit = matches!(request.method.as_str(), "PUT" | "DELETE");
                (is_edit && edits.fetch_add(1, Ordering::Relaxed) >= allowed)
                    .then(|| Response::error(403, "AccessDenied"))
            });
            let finished = open().try_export(&coverage::confirmed(numbered(&new), 1)).await.is_ok();

            let mut reader = local_sinks().reader(&bucket.sink(&json!({})), to.clone()).unwrap();
            let stored = reader.coverage().await.unwrap().remove(0).coverage;
            let vouched_for = if stored.confirmed_at == Some(at(1)) { &new[..] } else { &old };
            let names = bucket.names();
            let has_all = vouched_for.iter().all(|name| names.iter().any(|it| it == name));
            assert!(has_all || !stored.state.is_whole(), "after {allowed} edits");
            if finished {
                assert!(stored.state.is_whole() && stored.confirmed_at == Some(at(1)));
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_change_of_state_writes_only_the_record() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    let mut sink = Driver::new(bucket.open(&json!({}), in_parts()));
    sink.export(&coverage::confirmed(three(), 0)).await;
    let before = bucket.marks();
    sink.export(&coverage::refused_in(coverage::confirmed(three(), 1), &["billing"])).await;
    let mut written = bucket.marks();
    written.retain(|path, mark| before.get(path) != Some(mark));
    assert_eq!(Vec::from_iter(written.keys()), [".kollect/east/shop/all/sink.record"]);
}

#[tokio::test]
async fn a_failed_upload_is_aborted_and_leaves_the_old_object() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let mut sink = bucket.driver(&encoded_as("ndjson", "none"));
    sink.export(&three()).await;
    google.intercept(|_, request| {
        assert!(request.body.len() <= 8 << 20);
        (request.query.get("partNumber")? == "2").then(|| Response::error(503, "SlowDown"))
    });
    assert_fails(sink.try_export(&large()).await, ErrorClass::Transient, "HTTP 503 SlowDown");
    assert_eq!(google.unfinished_uploads(), 0);
    assert_eq!(bucket.names(), ["api", "cache", "web"]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_cancelled_upload_is_aborted() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let (started, (_release, released)) =
        (Arc::new(tokio::sync::Notify::new()), mpsc::channel::<()>());
    let (signal, released) = (Arc::clone(&started), Mutex::new(released));
    google.intercept(move |_, request| {
        request.query.get("partNumber")?;
        signal.notify_one();
        let _ = released.lock().unwrap().recv();
        Some(Response::error(404, "NoSuchUpload"))
    });
    let (mut sink, snapshot) = (bucket.driver(&encoded_as("ndjson", "none")), large());
    tokio::select! {
        _ = sink.try_export(&snapshot) => panic!("the server has not answered"),
        () = started.notified() => {}
    }
    kollect_testbed::wait_for_eq("the abort", || google.unfinished_uploads(), 0);
    assert_eq!(bucket.documents(), [""; 0]);
}

#[tokio::test]
async fn a_broken_download_does_not_pass_for_a_shorter_object() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let spec = encoded_as("ndjson", "none");
    bucket.driver(&spec).export(&three()).await;
    let before = bucket.marks();
    for broken in [".ndjson", ".record"] {
        google.intercept(move |google, request| {
            request.path.ends_with(broken).then(|| google.answer(request).cut_short())
        });
        let outcome = bucket.driver(&spec).try_export(&listing(numbered(&["a"]))).await;
        assert_fails(outcome, ErrorClass::Transient, broken);
        assert_eq!(bucket.marks(), before);
    }
}

#[tokio::test]
async fn a_damaged_object_is_replaced_only_when_every_row_is_known() {
    let Some((bucket, _)) = Bucket::gcs() else { return };
    bucket.driver(&json!({})).export(&three()).await;
    for damage in [&b"PAR1 and no more"[..], b"\x1f\x8b\x08", b"a,b\n1,2\n", b"{\"items\":["] {
        bucket.put(DOCUMENT, damage);
        let outcome = bucket.driver(&json!({})).try_export(&listing(three())).await;
        assert_fails(outcome, ErrorClass::Transient, "cannot be read back");
        bucket.driver(&json!({})).export(&three()).await;
        assert_eq!(bucket.names(), ["api", "cache", "web"]);
    }
}

#[tokio::test]
async fn a_writer_that_loses_a_race_for_the_record_or_the_path_writes_nothing() {
    let theirs = format!("{{\"version\":1}}\n{{\"path\":\"{DOCUMENT}\",\"holds\":\"document\"}}\n");
    for (record, class) in [
        (RECORD.to_owned(), ErrorClass::Transient),
        (RECORD.replace("east", "west"), ErrorClass::Conflict),
    ] {
        let Some((bucket, google)) = Bucket::gcs() else { return };
        let (name, key, content) =
            (bucket.name.clone(), format!("{PREFIX}/{record}"), theirs.clone());
        google.intercept(move |google, request| {
            if request.method == "PUT" {
                google.put(&name, &key, content.as_bytes());
            }
            None
        });
        assert_fails(bucket.driver(&json!({})).try_export(&three()).await, class, &record);
        assert_eq!(Vec::from_iter(bucket.marks().keys()), [&record]);
        assert_eq!(bucket.get(&record), theirs.as_bytes());
    }
}

#[tokio::test]
async fn a_server_without_conditional_writes_is_written_to_without_them() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    google.intercept(|_, request| {
        request.headers.get("x-goog-if-generation-match")?;
        Some(Response::error(501, "NotImplemented"))
    });
    local_sinks().probe(&bucket.sink(&json!({}))).await.unwrap();
    bucket.driver(&json!({})).export(&three()).await;
    assert_eq!(Vec::from_iter(bucket.marks().keys()), [RECORD, DOCUMENT]);
}

#[tokio::test]
async fn a_check_downloads_nothing_and_a_change_takes_two_requests() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let mut sink = bucket.driver(&json!({}));
    sink.export(&three()).await;
    let (log, methods) = mpsc::channel();
    google.intercept(move |_, request| {
        log.send(request.method.clone()).unwrap();
        None
    });
    assert_eq!(sink.check().await, Check::Intact);
    sink.export(&numbered(&["a"])).await;
    assert_eq!(Vec::from_iter(methods.try_iter()), ["HEAD", "HEAD", "GET", "PUT"]);
}

#[tokio::test]
async fn wherever_taking_a_cluster_label_stops_the_next_export_goes_on() {
    for allowed in 0..3 {
        let Some((bucket, google)) = Bucket::gcs() else { return };
        let unlabelled = Destination { cluster: String::new(), ..home() };
        Driver::new(bucket.open(&json!({}), unlabelled)).export(&three()).await;
        let edits = AtomicUsize::new(0);
        google.intercept(move |_, request| {
            let is_edit = matches!(request.method.as_str(), "PUT" | "DELETE");
            (is_edit && edits.fetch_add(1, Ordering::Relaxed) >= allowed)
                .then(|| Response::error(403, "AccessDenied"))
        });
        let snapshot = listing(deployments(&[("api", "api:2")]));
        assert!(bucket.driver(&json!({})).try_export(&snapshot).await.is_err());
        google.recover();
        assert_eq!(bucket.driver(&json!({})).export(&snapshot).await.carried, 2);
        assert_eq!(Vec::from_iter(bucket.marks().keys()), [RECORD, DOCUMENT]);
    }
}

#[tokio::test]
async fn a_record_that_announces_an_absurd_length_is_only_an_error() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    bucket.driver(&json!({})).export(&three()).await;
    google.intercept(|google, request| {
        let mut answer = request.path.ends_with(".record").then(|| google.answer(request))?;
        answer.headers.push(("Content-Length".to_owned(), (1_u64 << 60).to_string()));
        answer.body = vec![b' '; 1 << 20];
        Some(answer)
    });
    assert_fails(
        bucket.driver(&json!({})).try_export(&three()).await,
        ErrorClass::Transient,
        ".record",
    );
}

#[tokio::test]
async fn only_a_request_rewrites_an_equal_object_even_an_empty_one() {
    let Some((bucket, google)) = Bucket::gcs() else { return };
    let (mut sink, empty) = (bucket.driver(&encoded_as("ndjson", "snappy")), Snapshot::default());
    sink.export(&empty).await;
    let (log, puts) = mpsc::channel();
    google.intercept(move |_, request| {
        if request.method == "PUT" {
            log.send(()).unwrap();
        }
        None
    });
    sink.compare(&empty).await;
    assert_eq!(puts.try_iter().count(), 0);
    sink.resend(&empty).await;
    assert_eq!(puts.try_iter().count(), 1);
}

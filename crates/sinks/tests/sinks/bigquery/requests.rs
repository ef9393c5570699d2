//! What is sent and billed, and answers that the emulator never gives.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use kollect_engine::ErrorClass::{Terminal, Transient};
use kollect_engine::{Check, Snapshot};

use super::*;

fn is_merge(request: &WebRequest) -> bool {
    body(request)["configuration"]["query"]["query"]
        .as_str()
        .is_some_and(|sql| sql.starts_with("MERGE"))
}

fn running(id: &Value) -> WebResponse {
    let reference = json!({ "jobId": id, "location": "europe-west3" });
    reply(200, json!({ "jobReference": reference, "status": { "state": "RUNNING" } }))
}

#[tokio::test]
async fn rows_are_bound_and_an_idle_binding_runs_no_query() {
    let Some(db) = Dataset::start() else { return };
    let front = db.front(|_, pass_on| pass_on());
    let mut sink = db.drive(json!({ "endpoint": front.url(""), "bigquery": { "location": "EU" } }));
    sink.export(&three()).await;
    let next = deployments(&[("api", "api:2"), ("worker", "worker:1")]);
    sink.export(&next).await;
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(effect(&sink.compare(&next).await), (0, 0));
    assert_eq!(statements(&front), ["SELECT", "MERGE", "MERGE"]);

    let merges: Vec<_> = front.requests().iter().filter(|it| is_merge(it)).map(body).collect();
    let [first, second] = [0, 1].map(|place| &merges[place]["configuration"]["query"]["query"]);
    assert_eq!(first, second);
    assert_eq!(merges[0]["jobReference"]["location"], "EU");
    assert_eq!(merges[0]["configuration"]["jobTimeoutMs"], "120003");

    // Later on, another's write costs nothing while idle. The next change brings the comparison.
    sink.clock = 3600;
    db.tamper(&home(), Tampering::Remove("uid-worker"));
    assert_eq!(sink.check().await, Check::Intact);
    sink.compare(&next).await;
    assert_eq!(statements(&front).len(), 3);
    let last = deployments(&[("api", "api:3"), ("worker", "worker:1")]);
    assert_eq!(effect(&sink.export(&last).await), (2, 0));
    assert_eq!(statements(&front)[3..], ["SELECT", "MERGE"]);
}

#[tokio::test]
async fn a_previous_leaders_late_write_is_put_right() {
    let Some(db) = Dataset::start() else { return };
    let mut sink = db.drive(json!({}));
    sink.export(&three()).await;
    db.tamper(&home(), Tampering::Remove("uid-web"));
    sink.clock = 120;
    assert_eq!(effect(&sink.compare(&three()).await), (1, 0));
}

#[tokio::test]
async fn results_are_read_page_by_page() {
    let Some(db) = Dataset::start() else { return };
    db.drive(json!({})).export(&three()).await;
    let emulator = db.emulator.clone();
    let front = WebServer::start(move |request| {
        let target = request.target.replace("maxResults=10000", "maxResults=2");
        emulator.send(&request.method, &target, &request.body)
    });
    assert_eq!(
        effect(&db.drive(json!({ "endpoint": front.url("") })).export(&three()).await),
        (0, 0)
    );
    assert!(front.requests().iter().any(|request| request.target.contains("pageToken")));
}

#[tokio::test]
async fn a_lost_answer_runs_no_second_job_and_a_conflict_runs_a_new_one() {
    let Some(db) = Dataset::start() else { return };
    let attempts = AtomicUsize::new(0);
    let front = db.front(move |request, pass_on| {
        if !is_merge(request) {
            return pass_on();
        }
        let message = "Could not serialize access to table p:d.items due to concurrent update";
        let error = json!({ "reason": "invalidQuery", "message": message });
        match attempts.fetch_add(1, SeqCst) {
            0 => reply(200, json!({ "status": { "state": "DONE", "errorResult": error } })),
            1 => refusal(403, "rateLimitExceeded", "Exceeded rate limits"),
            2 => WebResponse { status: 503, ..pass_on() },
            _ => refusal(409, "duplicate", "Already Exists"),
        }
    });
    db.drive(json!({ "endpoint": front.url("") })).export(&three()).await;
    assert_holds(&db, &home(), &three());
    let id = |request: &WebRequest| body(request)["jobReference"]["jobId"].take();
    let ids: Vec<_> = front.requests().iter().filter(|it| is_merge(it)).map(id).collect();
    assert!(ids[0] != ids[1] && ids[1..] == [(); 3].map(|()| ids[1].clone()), "{ids:?}");
}

#[tokio::test]
async fn a_job_that_outlives_its_step_is_waited_for_before_the_next() {
    let Some(db) = Dataset::start() else { return };
    let (polls, reachable) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
    let (counter, is_reachable) = (polls.clone(), reachable.clone());
    let front = db.front(move |request, pass_on| {
        let polled =
            request.target.split_once("/jobs/").and_then(|(_, rest)| rest.split('?').next());
        match polled {
            None if is_merge(request) => {
                pass_on();
                running(&body(request)["jobReference"]["jobId"])
            }
            Some(_) if !is_reachable.load(SeqCst) => {
                refusal(403, "quotaExceeded", "Quota exceeded")
            }
            Some(id) if counter.fetch_add(1, SeqCst) < 2 => running(&json!(id)),
            _ => pass_on(),
        }
    });
    let (sinks, sink) = (local_sinks(), db.sink(json!({ "endpoint": front.url("") })));
    let open = || Driver::new(sinks.open(&sink, home()).unwrap());
    for _ in 0..2 {
        assert_fails(open().try_export(&three()).await, Transient, "Quota exceeded");
    }
    assert_eq!(statements(&front), ["SELECT", "MERGE"]);

    reachable.store(true, SeqCst);
    assert_eq!(effect(&open().export(&three()).await), (0, 0));
    assert_eq!(polls.load(SeqCst), 3);
    assert!(front.requests().iter().any(|it| it.target.contains("location=europe-west3")));
}

#[tokio::test]
async fn a_refusal_names_its_remedy() {
    let Some(db) = Dataset::start() else { return };
    for (answer, text) in [
        (refusal(401, "authError", "Invalid Credentials"), "check the sink's credentials"),
        (refusal(403, "accessDenied", "Access Denied: Table"), "roles/bigquery.dataEditor"),
        (WebResponse::status(302), "redirects are not followed"),
    ] {
        let server = WebServer::start(move |_| answer.clone());
        let sink = db.sink(json!({ "endpoint": server.url("") }));
        assert_fails(local_sinks().probe(&sink).await, Terminal, text);
        assert_eq!(server.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_full_queue_and_a_job_that_is_slow_to_show_are_ridden_out() {
    let Some(db) = Dataset::start() else { return };
    let (merges, looks) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let front = db.front(move |request, pass_on| {
        if request.target.contains("/jobs/") && looks.fetch_add(1, SeqCst) == 0 {
            return refusal(404, "notFound", "Not found: Job");
        }
        if !is_merge(request) {
            return pass_on();
        }
        if merges.fetch_add(1, SeqCst) == 0 {
            let full = "Quota exceeded: total number of DML jobs writing to a table";
            return refusal(403, "quotaExceeded", full);
        }
        pass_on();
        refusal(409, "duplicate", "Already Exists")
    });
    db.drive(json!({ "endpoint": front.url("") })).export(&three()).await;
    assert_holds(&db, &home(), &three());
    assert_eq!(front.requests().iter().filter(|it| it.target.contains("/jobs/")).count(), 2);
}

#[tokio::test]
async fn a_float_that_comes_back_with_more_digits_is_unchanged() {
    let Some(db) = Dataset::start() else { return };
    let snapshot = Snapshot::from_rows([row_with("api", &json!({ "ratio": 67.174118 }))]);
    db.drive(json!({})).export(&snapshot).await;
    let respelled = Arc::new(AtomicBool::new(false));
    let seen = Arc::clone(&respelled);
    let front = db.front(move |_, pass_on| {
        let answer = pass_on();
        let text = String::from_utf8_lossy(&answer.body).replace("67.174118", "67.17411800000001");
        seen.fetch_or(text.len() != answer.body.len(), SeqCst);
        WebResponse { status: answer.status, headers: Vec::new(), body: text.into() }
    });
    let receipt = db.drive(json!({ "endpoint": front.url("") })).export(&snapshot).await;
    assert_eq!((effect(&receipt), respelled.load(SeqCst)), ((0, 0), true));
}

#[tokio::test]
async fn a_connection_test_without_a_table_runs_where_the_dataset_is() {
    let Some(db) = Dataset::start() else { return };
    let front = db.front(|request, pass_on| match request.method.as_str() {
        "GET" if !request.target.contains("/tables/") => {
            reply(200, json!({ "location": "europe-west3" }))
        }
        _ => pass_on(),
    });
    local_sinks().probe(&db.sink(json!({ "endpoint": front.url("") }))).await.unwrap();
    let job = body(front.requests().last().unwrap());
    assert_eq!(job["jobReference"]["location"], "europe-west3");
}

#[tokio::test]
async fn no_step_overtakes_a_job_that_exists_and_is_not_shown() {
    let Some(db) = Dataset::start() else { return };
    let shows = Arc::new(AtomicBool::new(false));
    let is_shown = Arc::clone(&shows);
    let front = db.front(move |request, pass_on| {
        if request.target.contains("/jobs/") && !is_shown.load(SeqCst) {
            return refusal(404, "notFound", "Not found: Job");
        }
        let answer = pass_on();
        if is_merge(request) { refusal(409, "duplicate", "Already Exists") } else { answer }
    });
    let mut sink = db.drive(json!({ "endpoint": front.url("") }));
    for _ in 0..2 {
        assert_fails(sink.try_export(&three()).await, Transient, "does not show it yet");
    }
    assert_eq!(statements(&front), ["SELECT", "MERGE"]);
    shows.store(true, SeqCst);
    assert_eq!(effect(&sink.export(&three()).await), (0, 0));
}

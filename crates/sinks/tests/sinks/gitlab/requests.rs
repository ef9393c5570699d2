//! The life of a merge request, on the stand-in for GitLab.

use kollect_engine::ErrorClass::{Conflict, Transient};

use super::*;

fn open(gitlab: &Gitlab, block: Value) -> Driver {
    driver(&proposing(&gitlab.url(), TOKEN, block))
}

/// Has had `api:1` merged, and its branch deleted.
async fn merged_once() -> (Gitlab, Driver) {
    let gitlab = Gitlab::start();
    let mut sink = open(&gitlab, json!({}));
    sink.export(&api("api:1")).await;
    gitlab.project().merge(true, true);
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(effect(&sink.compare(&api("api:1")).await), (0, 0));
    (gitlab, sink)
}

#[track_caller]
fn assert_merges_to(gitlab: &Gitlab, image: &str) {
    gitlab.project().merge(true, false);
    assert!(gitlab.project().repo.file(DOCUMENT).unwrap().contains(image));
}

#[tokio::test]
async fn changes_gather_in_one_request_and_leave_the_target_alone() {
    let gitlab = Gitlab::start();
    let mut sink = open(&gitlab, json!({}));
    sink.export(&api("api:1")).await;
    gitlab.project().repo.commit_file("other.md", Some("by a person"));
    assert_eq!(sink.check().await, Check::Intact);
    let receipt = open(&gitlab, json!({})).export(&api("api:2")).await;
    assert!(receipt.location.ends_with(&format!("{BRANCH}:{DOCUMENT} (merge request 1)")));

    let mut project = gitlab.project();
    assert_eq!(project.repo.files(), ["README.md", "other.md"]);
    let [request] = &project.requests[..] else { panic!("{:?}", project.requests) };
    assert_eq!(request["title"], "kollect inventory export: shop/all (east)");
    let subjects = project.repo.git(&["log", "--format=%s", &format!("main..{BRANCH}")]);
    assert_eq!(subjects, "kollect: export inventory\nkollect: export inventory");
    project.merge(false, true);
    assert_eq!(project.repo.files().len(), 4);
}

#[tokio::test]
async fn the_next_change_after_any_kind_of_merge_opens_a_request_that_merges_cleanly() {
    let gitlab = Gitlab::start();
    let mut sink = open(&gitlab, json!({}));
    let endings = [(true, false), (false, false), (true, true), (false, true), (true, false)];
    for (round, (squash, delete_branch)) in endings.into_iter().enumerate() {
        let image = format!("api:{round}");
        assert_eq!(effect(&sink.export(&api(&image)).await), (1, 0));
        gitlab.project().merge(squash, delete_branch);
        assert!(gitlab.project().repo.file(DOCUMENT).unwrap().contains(&image));
        let marks = gitlab.marks(&home());
        assert_eq!(effect(&sink.compare(&api(&image)).await), (0, 0));
        assert_eq!(gitlab.marks(&home()), marks);
    }
    assert_eq!(gitlab.states(), ["merged"; 5]);
}

#[tokio::test]
async fn a_change_that_races_with_a_merge_gets_a_request_of_its_own() {
    let (gitlab, mut sink) = merged_once().await;
    sink.export(&api("api:2")).await;
    gitlab.project().merges_before_push = true;
    sink.export(&api("api:3")).await;
    assert_eq!(gitlab.states(), ["merged", "merged", "opened"]);
    assert_merges_to(&gitlab, "api:3");
}

#[tokio::test]
async fn a_request_that_is_being_merged_is_waited_for() {
    let gitlab = Gitlab::start();
    let mut sink = open(&gitlab, json!({}));
    sink.export(&api("api:1")).await;
    gitlab.project().requests[0]["state"] = "locked".into();
    let marks = gitlab.marks(&home());
    assert_fails(sink.try_export(&api("api:2")).await, Transient, "request 1 is being merged");
    assert_eq!(gitlab.marks(&home()), marks);

    // The target has no file yet, so a retraction that did not wait would leave them for good.
    gitlab.project().merges_when_seen_locked = true;
    sink.retract().await;
    assert_eq!(gitlab.states(), ["merged", "opened"]);
    gitlab.project().merge(true, true);
    assert_eq!(gitlab.project().repo.files(), ["README.md"]);
}

#[tokio::test]
async fn a_value_that_changes_back_withdraws_the_request() {
    let (gitlab, mut sink) = merged_once().await;
    sink.export(&api("api:2")).await;
    sink.export(&api("api:1")).await;
    assert_eq!(gitlab.states(), ["merged", "closed"]);
    assert_eq!(sink.check().await, Check::Intact);
    sink.export(&api("api:2")).await;
    assert_merges_to(&gitlab, "api:2");
}

#[tokio::test]
async fn a_copy_of_the_cluster_is_stopped_even_if_the_target_has_the_originals_rows() {
    let gitlab = Gitlab::start();
    let process = |started| {
        let destination = Destination { started: Some(at(started)), ..home() };
        Driver::open(&gitlab, &destination).starting_at(started + 1000)
    };
    let (mut original, mut copy) = (process(0), process(1000));
    original.export(&api("api:1")).await;
    gitlab.project().merge(true, true);
    copy.export(&api("api:2")).await;

    original.clock = copy.clock;
    for _ in 0..2 {
        original.compare(&api("api:1")).await;
        assert_fails(copy.repair(&api("api:2")).await, Conflict, "passes for this one");
        assert_eq!(gitlab.states(), ["merged", "opened"]);
    }
    assert_merges_to(&gitlab, "api:1");
    original.compare(&api("api:1")).await;
    assert_fails(copy.repair(&api("api:2")).await, Conflict, "passes for this one");
    assert_eq!(gitlab.states(), ["merged", "merged"]);
}

#[tokio::test]
async fn a_closed_request_stays_closed_until_a_change_or_a_resend() {
    let (gitlab, mut sink) = merged_once().await;
    sink.export(&api("api:2")).await;
    gitlab.project().end(1, "closed");
    assert_eq!(sink.check().await, Check::Drifted);
    assert!(sink.compare(&api("api:2")).await.notes[0].contains("closed unmerged"));
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(gitlab.states(), ["merged", "closed"]);

    sink.resend(&api("api:2")).await;
    gitlab.project().end(2, "closed");
    assert_eq!(sink.export(&api("api:3")).await.notes, [""; 0]);
    assert_merges_to(&gitlab, "api:3");
}

#[tokio::test]
async fn an_edit_in_the_target_is_repaired_by_a_request_and_leaves_no_conflict() {
    let (gitlab, mut sink) = merged_once().await;
    for image in ["api:1", "api:2"] {
        sink.export(&api(image)).await;
        gitlab.project().repo.commit_file(DOCUMENT, Some(r#"{"items":[]}"#));
        assert_eq!(sink.check().await, Check::Drifted);
        // Restarted, it must fetch the commit that the branch started from.
        sink = open(&gitlab, json!({}));
        sink.export(&api(image)).await;
        assert_merges_to(&gitlab, image);
    }
}

#[tokio::test]
async fn a_merge_that_was_reverted_is_proposed_again() {
    let (gitlab, mut sink) = merged_once().await;
    let before = gitlab.project().repo.file(DOCUMENT);
    sink.export(&api("api:2")).await;
    gitlab.project().merge(false, false);
    gitlab.project().repo.commit_file(DOCUMENT, before.as_deref());
    sink.compare(&api("api:2")).await;
    assert_merges_to(&gitlab, "api:2");
}

#[tokio::test]
async fn unknown_rows_are_carried_over_from_the_target() {
    let (gitlab, _) = merged_once().await;
    let mut unsure = coverage::listing(Snapshot::default());
    let mut sink = open(&gitlab, json!({}));
    assert_eq!(sink.export(&unsure).await.carried, 1);
    assert_eq!(gitlab.states(), ["merged"]);
    unsure.targets.get_mut("apps").unwrap().put(row("web", "web:1"));
    sink.export(&unsure).await;
    assert_holds(&gitlab, &home(), &deployments(&[("api", "api:1"), ("web", "web:1")]));
}

#[tokio::test]
async fn coverage_is_proposed_with_the_rows_and_counts_once_it_is_merged() {
    let gitlab = Gitlab::start();
    let stored = async || {
        let sink = proposing(&gitlab.url(), TOKEN, json!({}));
        let sources = local_sinks().reader(&sink, home()).unwrap().coverage().await.unwrap();
        (sources[0].coverage.state.as_str(), sources[0].coverage.confirmed_at)
    };
    let mut sink = open(&gitlab, json!({}));
    sink.export(&coverage::confirmed(api("api:1"), 0)).await;
    sink.export(&coverage::confirmed(api("api:2"), 1)).await;
    gitlab.project().merge(false, true);
    assert_eq!(stored().await, ("sampled", Some(at(1))));

    let partial =
        |time| coverage::refused_in(coverage::confirmed(api("api:2"), time), &["billing"]);
    sink.export(&partial(2)).await;
    assert_eq!(stored().await, ("sampled", Some(at(1))));
    sink.export(&coverage::confirmed(api("api:2"), 3)).await;
    assert_eq!(gitlab.states(), ["merged", "closed"]);

    sink.export(&partial(4)).await;
    gitlab.project().merge(true, true);
    assert_eq!(stored().await, ("partial", Some(at(4))));
}

#[tokio::test]
async fn a_retraction_is_proposed_too() {
    let (gitlab, mut sink) = merged_once().await;
    sink.export(&three()).await;
    sink.retract().await;
    let marks = gitlab.marks(&home());
    open(&gitlab, json!({})).retract().await;
    assert_eq!(gitlab.marks(&home()), marks);
    assert!(gitlab.project().repo.file(DOCUMENT).is_some());
    gitlab.project().merge(true, true);
    assert_eq!(gitlab.project().repo.files(), ["README.md"]);
}

#[tokio::test]
async fn auto_merge_is_set_for_each_commit_and_a_refusal_is_reported_and_tried_again() {
    let gitlab = Gitlab::start();
    let mut sink = open(&gitlab, json!({ "autoMerge": true }));
    let is_set = || {
        let project = gitlab.project();
        project.requests[0]["merges_at"] == project.tip(BRANCH)
    };
    sink.export(&api("api:1")).await;
    assert!(is_set());
    gitlab.project().refusals = vec![405; 5];
    assert!(sink.export(&api("api:2")).await.notes[0].contains("not set to auto-merge"));
    assert!(!is_set());
    assert_eq!(sink.check().await, Check::Drifted);
    assert!(is_set() && sink.compare(&api("api:2")).await.notes.is_empty());

    gitlab.project().refusals = vec![401];
    assert_fails(sink.try_export(&api("api:3")).await, Terminal, "let the token merge");
}

#[tokio::test]
async fn failing_to_open_the_request_shows_no_token_and_adds_no_commit_when_retried() {
    let gitlab = Gitlab::start();
    gitlab.project().refusals = vec![403, 503];
    let message =
        assert_fails(open(&gitlab, json!({})).try_export(&three()).await, Terminal, "scope api");
    assert!(message.ends_with("(not with ***)"), "{message}");
    let tip = gitlab.project().tip(BRANCH);
    assert_fails(open(&gitlab, json!({})).try_export(&three()).await, Transient, "503");
    open(&gitlab, json!({})).starting_at(9).export(&three()).await;
    assert_holds(&gitlab, &home(), &three());
    assert_eq!(gitlab.project().tip(BRANCH), tip);
}

#[tokio::test]
async fn a_forks_request_from_a_branch_of_the_same_name_is_not_ours() {
    let gitlab = Gitlab::start();
    gitlab.project().requests.push(json!({
        "iid": 1, "state": "opened", "source_branch": BRANCH, "target_branch": "main",
        "source_project_id": 8, "target_project_id": 7,
    }));
    open(&gitlab, json!({ "autoMerge": true })).export(&three()).await;
    let project = gitlab.project();
    assert!(
        project.requests[0]["merges_at"].is_null() && project.requests[1]["merges_at"].is_string()
    );
}

#[tokio::test]
async fn the_prefix_and_title_can_be_chosen_and_any_label_makes_a_branch() {
    let gitlab = Gitlab::start();
    let block = json!({ "branchPrefix": "/bots/k/", "titleTemplate": "{name} of {cluster} {x}" });
    let sink =
        local_sinks().open(&proposing(&gitlab.url(), TOKEN, block), destination("eu 1", "a.lock"));
    Driver::new(sink.unwrap()).export(&three()).await;
    let request = &gitlab.project().requests[0];
    assert_eq!(request["title"], "a.lock of eu 1 {x}");
    assert_eq!(request["source_branch"], "bots/k/eu-1-db40153e/shop/a-lock-e018dd87");
}

#[tokio::test]
async fn the_probe_changes_nothing_and_faults_name_their_cause() {
    let gitlab = Gitlab::start();
    let (url, marks) = (gitlab.url(), gitlab.marks(&home()));
    local_sinks().probe(&proposing(&url, TOKEN, json!({}))).await.unwrap();
    for (sink, text) in [
        (proposing(&url, "wr0ng", json!({})), "refused the credentials"),
        (proposing(&url, "", json!({})), "needs a Secret with a token"),
        (proposing(&url, TOKEN, json!({ "targetBranch": "trunk" })), "no branch trunk"),
        (proposing(&url, TOKEN, json!({ "targetBranch": "" })), "targetBranch"),
        (proposing(&url, TOKEN, json!({ "branchPrefix": "-x" })), "branchPrefix"),
        (proposing("file:///none", TOKEN, json!({})), "https://"),
    ] {
        assert_fails(local_sinks().probe(&sink).await, Terminal, text);
        let export =
            async { Driver::new(local_sinks().open(&sink, home())?).try_export(&three()).await };
        assert!(!assert_fails(export.await, Terminal, text).contains("wr0ng"));
    }
    assert_eq!(gitlab.marks(&home()), marks);
}

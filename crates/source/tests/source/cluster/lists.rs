//! Lists that expire, break off, stall, are throttled, or are no lists at all.

use std::time::Duration;

use kollect_engine::reason::{CLUSTER_UNREACHABLE, COLLECTING};
use kollect_source::cluster::Follow;
use kollect_testbed::{Reply, Request, wait_until};

use super::scene::{IMPATIENT, ROWS, Scene};

const CUT_OFF: Reply = Reply::Edit(|body| body[..body.len() * 2 / 3].to_owned());

/// Answers that a careless client would take for an empty or a whole list.
const BAD_PAGES: [Reply; 8] = [
    CUT_OFF,
    Reply::Body(""),
    Reply::Body("{}"),
    Reply::Body("<html>Sign in</html>"),
    Reply::Body(r#"{"kind":"Status","metadata":{},"status":"Success"}"#),
    Reply::Body(r#"{"kind":"ConfigMapList","metadata":{},"items":"none"}"#),
    Reply::Body(r#"{"kind":"ConfigMapList","metadata":{},"items":[]"#),
    Reply::Status(503),
];

#[track_caller]
fn assert_run_fails(scene: &mut Scene, case: &str, saying: &str) {
    let problem = scene.run_once().problem;
    assert!(problem.as_ref().is_some_and(|it| it.message.contains(saying)), "{problem:?}");
    assert!(scene.is_unknown("main", case));
}

#[test]
fn a_page_that_is_not_a_whole_list_never_passes_for_one() {
    let mut scene = scene!("pages").with_rows();
    for reply in BAD_PAGES {
        for pages in [Request::is_list, Request::is_later_page] {
            scene.proxy.always(pages, reply.clone());
            assert_run_fails(&mut scene, "pages", "cannot read");
        }
    }
    let endless = r#"{"kind":"ConfigMapList","metadata":{"continue":"x"},"items":[]}"#;
    scene.proxy.always(Request::is_list, Reply::Body(endless));
    assert_run_fails(&mut scene, "pages", "repeats a page");
}

#[test]
fn rows_stay_while_lists_break_off() {
    let scene = scene!("broken").watching();
    scene.proxy.script(|request| match request {
        _ if request.is_watch() => Reply::Status(410),
        _ if request.is_later_page() => CUT_OFF,
        _ => Reply::Pass,
    });
    scene.proxy.cut_watches();
    scene.delete("d");
    let message = scene.wait_for_state(CLUSTER_UNREACHABLE);
    assert!(message.contains("breaks off") && message.contains("Rows are kept"), "{message}");
    assert_eq!(scene.rows("main"), ROWS);

    scene.proxy.heal();
    scene.wait_for_state(COLLECTING);
    assert_eq!(scene.rows("main"), ["a=1", "b=1", "c=1", "e=1"]);
    assert_eq!(scene.lost(), ["d"]);
}

#[test]
fn after_a_continue_token_expires_the_list_starts_over() {
    let mut scene = scene!("token").with_rows();
    let replies = [Reply::Pass, Reply::Status(410), Reply::Hold];
    scene.proxy.next(Request::is_list, &replies);
    scene.run(Follow::Forever);
    wait_until("the second list", || scene.proxy.requests(Request::is_list).len() == 3);
    assert_eq!(scene.rows("main"), ["a=1", "b=1"]);
    assert!(scene.is_unknown("main", "token"));
    assert_eq!(scene.report("main").problem, None, "an expired token is routine");

    scene.delete("a");
    scene.proxy.heal();
    scene.wait_for_rows("main", &ROWS[1..]);
}

#[test]
fn a_single_run_outlasts_one_fault_of_each_sort() {
    let mut scene = scene!("blips").with_rows();
    for reply in [Reply::Status(410), Reply::Status(500), Reply::Throttle(1), CUT_OFF] {
        for requests in [Request::is_discovery, Request::is_later_page] {
            scene.proxy.next(requests, std::slice::from_ref(&reply));
            assert_eq!(scene.run_once().problem, None, "{reply:?}");
            scene.wait_for_rows("main", &ROWS);
        }
    }
    assert!(scene.proxy.requests(Request::is_watch).is_empty());
}

#[test]
fn a_single_run_ends_when_every_token_expires() {
    let mut scene = scene!("tokens").with_rows();
    scene.proxy.always(Request::is_later_page, Reply::Status(410));
    assert_run_fails(&mut scene, "tokens", "410");
}

#[test]
fn a_single_run_ends_when_the_server_goes_silent() {
    let mut scene = scene!("silence").with_rows();
    scene.timing = IMPATIENT;
    scene.proxy.always(Request::is_discovery, Reply::Hold);
    assert_run_fails(&mut scene, "silence", "no answer within 3 s");
    scene.proxy.always(Request::is_later_page, Reply::Hold);
    assert_run_fails(&mut scene, "silence", "no answer within 3 s");
    scene.proxy.always(Request::is_list, Reply::Stall(r#"{"kind":"ConfigMapList","items":["#));
    assert_run_fails(&mut scene, "silence", "no answer within 3 s");
}

#[test]
fn a_throttled_list_waits_as_told_and_goes_on_where_it_was() {
    let mut scene = scene!("throttle").with_rows();
    scene.proxy.next(Request::is_later_page, &[Reply::Throttle(3)]);
    assert_eq!(scene.run_once().problem, None);
    scene.wait_for_rows("main", &ROWS);
    let lists = scene.proxy.requests(Request::is_list);
    assert_eq!(lists.len(), 4, "three pages, one of them twice");
    assert!(lists[2].at - lists[1].at >= Duration::from_secs(3));
}

#[test]
fn endless_throttling_is_told_and_never_answered_early() {
    let mut scene = scene!("throttled");
    scene.proxy.always(Request::is_list, Reply::Throttle(1));
    assert_run_fails(&mut scene, "throttled", "429");
    for pair in scene.proxy.requests(Request::is_list).windows(2) {
        assert!(pair[1].at - pair[0].at >= Duration::from_secs(1));
    }
}

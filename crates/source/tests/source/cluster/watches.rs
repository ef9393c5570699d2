//! Watches that end, expire, go silent or never work.

use std::time::Duration;

use kollect_engine::reason::{CLUSTER_UNREACHABLE, COLLECTING};
use kollect_testbed::{Reply, Request, wait_for_eq, wait_until};

use super::scene::{IMPATIENT, ROWS, Scene};

const EXPIRED: &str = "{\"type\":\"ERROR\",\"object\":{\"kind\":\"Status\",\"code\":410}}\n";
const THROTTLED: &str =
    "{\"type\":\"ERROR\",\"object\":{\"code\":429,\"details\":{\"retryAfterSeconds\":2}}}\n";
const CHANGED: [&str; 5] = ["a=1", "b=2", "c=1", "e=1", "f=1"];

fn change_unseen(scene: &Scene) {
    scene.proxy.silence_watches();
    scene.delete("d");
    scene.put(&["b=2", "f=1"]);
}

#[track_caller]
fn assert_caught_up(scene: &Scene) {
    scene.wait_for_rows("main", &CHANGED);
    scene.wait_for_state(COLLECTING);
    wait_for_eq("the rows that were ever lost", || scene.lost(), ["d"]);
}

fn lists(scene: &Scene) -> usize {
    scene.proxy.requests(|request| request.is_list() && !request.is_later_page()).len()
}

#[test]
fn a_watch_that_breaks_off_in_an_event_resumes_without_a_list() {
    let scene = scene!("resume").watching();
    change_unseen(&scene);
    scene.proxy.next(Request::is_watch, &[Reply::Body(r#"{"type":"DELETED","object":{"meta"#)]);
    scene.proxy.cut_watches();
    assert_caught_up(&scene);
    assert_eq!(lists(&scene), 1);
}

#[test]
fn an_idle_watch_is_confirmed_by_its_agreed_end() {
    let mut scene = scene!("confirmed");
    scene.timing.watch = IMPATIENT.watch;
    let scene = scene.watching();
    let confirmed = || scene.report("main").coverage.confirmed_at;
    let listed = confirmed();
    wait_until("a confirmation without a list", || confirmed() > listed);
    assert_eq!(lists(&scene), 1);
}

#[test]
fn a_watch_that_resumes_into_410_lists_again_and_drops_only_what_is_gone() {
    let scene = scene!("expired").watching();
    change_unseen(&scene);
    let mut expired = false;
    scene.proxy.script(move |request| match request {
        _ if request.is_watch() && !std::mem::replace(&mut expired, true) => Reply::Body(EXPIRED),
        _ if request.is_later_page() => Reply::Hold,
        _ => Reply::Pass,
    });
    scene.proxy.cut_watches();
    wait_for_eq("the first page", || scene.rows("main"), ["a=1", "b=2", "c=1", "d=1", "e=1"]);
    assert_eq!(scene.state(), COLLECTING);

    scene.proxy.heal();
    assert_caught_up(&scene);
    scene.wait_for_live_watch();
    assert_eq!(lists(&scene), 2);
}

#[test]
fn a_connection_that_goes_silent_is_replaced() {
    let mut scene = scene!("silent");
    scene.timing.watch = IMPATIENT.watch;
    let scene = scene.watching();
    // Watches are renewed all the time here, so silence may find none open.
    scene.proxy.next(Request::is_watch, &[Reply::Stall("")]);
    let before = scene.proxy.requests(Request::is_watch).len();
    wait_until("the silent watch", || scene.proxy.requests(Request::is_watch).len() > before);
    scene.delete("d");
    scene.put(&["b=2", "f=1"]);
    assert_caught_up(&scene);
    wait_for_eq("the open watches", || scene.proxy.open(Request::is_watch).len(), 1);
}

#[test]
fn a_server_that_goes_silent_degrades_the_target_and_deletes_nothing() {
    let mut scene = scene!("blackhole");
    scene.timing = IMPATIENT;
    let scene = scene.watching();
    scene.proxy.always(|_| true, Reply::Hold);
    change_unseen(&scene);
    let message = scene.wait_for_state(CLUSTER_UNREACHABLE);
    assert!(message.contains("no answer") && message.contains("Rows are kept"), "{message}");
    assert_eq!(scene.rows("main"), ROWS);
    scene.proxy.heal();
    assert_caught_up(&scene);
}

#[test]
fn watches_that_are_always_silent_are_made_up_for_by_lists() {
    let mut scene = scene!("buffered");
    scene.timing.watch = IMPATIENT.watch;
    let scene = scene.watching();
    scene.proxy.always(Request::is_watch, Reply::Stall(""));
    change_unseen(&scene);
    scene.wait_for_rows("main", &CHANGED);
}

#[test]
fn watches_that_end_at_once_are_told_and_made_up_for_by_lists() {
    let scene = scene!("short").watching();
    scene.proxy.always(Request::is_watch, Reply::Body(""));
    change_unseen(&scene);
    scene.proxy.cut_watches();
    let message = scene.wait_for_state(CLUSTER_UNREACHABLE);
    assert!(message.contains("watches end"), "{message}");
    assert_eq!(scene.rows("main"), CHANGED);
    scene.proxy.heal();
    assert_caught_up(&scene);
}

#[test]
fn a_watch_that_fails_after_its_200_does_not_count_as_a_recovery() {
    let scene = scene!("flapping").watching();
    scene.proxy.always(Request::is_watch, Reply::Body("<html>Sign in</html>\n"));
    scene.proxy.cut_watches();
    let first = scene.wait_for_state(CLUSTER_UNREACHABLE);
    let before = lists(&scene);
    wait_until("two more attempts", || lists(&scene) >= before + 2);
    assert_eq!(scene.wait_for_state(CLUSTER_UNREACHABLE), first, "it still dates from the start");
}

#[test]
fn a_throttled_watch_waits_as_told() {
    let scene = scene!("busy").watching();
    change_unseen(&scene);
    scene.proxy.next(Request::is_watch, &[Reply::Throttle(2), Reply::Body(THROTTLED)]);
    let before = scene.proxy.requests(|_| true).len();
    scene.proxy.cut_watches();
    assert_caught_up(&scene);
    for pair in scene.proxy.requests(|_| true)[before..before + 3].windows(2) {
        assert!(pair[1].at - pair[0].at >= Duration::from_secs(2));
    }
}

//! A new target, profile or namespace is listed beside the running watch.

use kollect_testbed::{Reply, Request, wait_for_eq, wait_until};
use serde_json::json;

use super::scene::{ROWS, Scene};

#[track_caller]
fn wait_for_held_page(scene: &Scene) {
    wait_until("a held page", || !scene.proxy.open(Request::is_later_page).is_empty());
}

#[test]
fn changes_during_a_backfill_leave_no_ghost_and_no_stale_row() {
    let mut scene = scene!("ghosts").watching();
    scene.proxy.always(Request::is_later_page, Reply::Hold);
    scene.target("late", json!({}));
    wait_for_held_page(&scene);
    wait_for_eq("the first page", || scene.rows("late"), ["a=1", "b=1"]);

    // On both sides of the page break: one changed, one deleted. And one replaced, one new.
    scene.delete("b d e");
    scene.put(&["a=2", "c=2", "e=2", "f=2"]);
    let now = ["a=2", "c=2", "e=2", "f=2"];
    wait_for_eq("the watch to go on meanwhile", || scene.rows("main"), now);
    assert!(scene.is_unknown("late", "ghosts") && !scene.is_unknown("main", "ghosts"));

    scene.proxy.heal();
    scene.wait_for_rows("late", &now);
    assert_eq!(scene.proxy.requests(Request::is_watch).len(), 1, "both targets share one watch");
}

#[test]
fn an_edited_profile_keeps_its_rows_while_they_are_listed_again() {
    let mut scene = scene!("edited").watching();
    scene.proxy.always(Request::is_later_page, Reply::Hold);
    scene.profile("", "ConfigMap", "cel:'v' + object.data.value");
    wait_for_held_page(&scene);
    scene.delete("d");
    scene.put(&["c=2"]);
    wait_for_eq("the rows", || scene.rows("main"), ["a=v1", "b=v1", "c=v2", "e=1"]);

    scene.proxy.heal();
    scene.wait_for_rows("main", &["a=v1", "b=v1", "c=v2", "e=v1"]);
    assert_eq!(scene.lost(), ["d"]);
}

#[test]
fn a_namespace_that_comes_into_scope_is_listed_alone() {
    let mut scene = scene!("scope");
    scene.namespace("scope-more");
    scene.put_in("scope-more", &["x=1"]);
    scene.label_namespace("scope", json!({"team": "a"}));
    scene.target("main", json!({"namespaceSelector": {"matchLabels": {"team": "a"}}}));
    let mut scene = scene.watching();
    let before = scene.proxy.requests(|_| true).len();

    scene.label_namespace("scope-more", json!({"team": "a"}));
    scene.wait_for_rows("main", &[&ROWS[..], &["x=1"]].concat());
    scene.label_namespace("scope-more", json!({}));
    scene.wait_for_rows("main", &ROWS);
    let requests = scene.proxy.requests(|_| true).split_off(before);
    let paths: Vec<&str> = requests.iter().map(|request| &*request.path).collect();
    assert_eq!(paths, ["/api/v1/namespaces/scope-more/configmaps"]);
}

#[test]
fn a_backfill_that_fails_halfway_is_made_up_for() {
    let mut scene = scene!("halfway").watching();
    for (target, code) in [("expired", 410), ("broken", 500)] {
        scene.proxy.next(Request::is_later_page, &[Reply::Status(code), Reply::Hold]);
        let before = scene.proxy.requests(Request::is_later_page).len();
        scene.target(target, json!({}));
        wait_until("another list", || {
            scene.proxy.requests(Request::is_later_page).len() >= before + 2
        });
        assert!(scene.is_unknown(target, "halfway"));
        scene.proxy.heal();
        scene.wait_for_rows(target, &ROWS);
        scene.wait_for_live_watch();
    }
    assert_eq!(scene.lost(), [""; 0]);
    wait_for_eq("the open watches", || scene.proxy.open(Request::is_watch).len(), 1);
}

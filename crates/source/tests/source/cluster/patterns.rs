//! Discovery for kinds with a wildcard.

use kollect_engine::CoverageState;
use kollect_engine::reason::{CLUSTER_UNREACHABLE, COLLECTING, DISCOVERY_FAILED};
use kollect_source::cluster::Follow;
use kollect_testbed::{Reply, Request, wait_for_eq};
use serde_json::json;

use super::kinds::install;
use super::scene::{IMPATIENT, ROWS};

#[test]
fn an_optional_kind_asks_only_its_group_and_follows_its_crd() {
    let mut scene = scene!("optional");
    scene.timing.watch = IMPATIENT.watch;
    scene.profile_at("optional.test", "*", "Widget", "$.kind");
    assert_eq!(scene.run_once().coverage.state, CoverageState::Current);
    let paths = Vec::from_iter(scene.proxy.requests(|_| true).into_iter().map(|it| it.path));
    assert_eq!(paths, ["/readyz", "/apis/optional.test"]);

    scene.run(Follow::Forever);
    scene.wait_for_state(COLLECTING);
    install(&scene, "optional", "Namespaced");
    scene.wait_for_rows("main", &["namespaced=Widget"]);
    scene.kubectl("delete crd widgets.optional.test");
    scene.wait_for_rows("main", &[]);
    wait_for_eq("the watches", || scene.proxy.open(Request::is_watch).len(), 0);
    scene.wait_for_state(COLLECTING);

    scene.proxy.always(|_| true, Reply::Status(503));
    scene.wait_for_state(CLUSTER_UNREACHABLE);
    assert_eq!(scene.report("main").coverage.state, CoverageState::Stale);
}

#[test]
fn neither_a_starting_server_nor_a_failing_group_costs_a_row() {
    let mut scene = scene!("starting");
    scene.timing.watch = IMPATIENT.watch;
    scene.profile_at("starting.test", "*", "Widget", "$.kind");
    install(&scene, "starting", "Namespaced");
    scene.run(Follow::Forever);
    scene.wait_for_rows("main", &["namespaced=Widget"]);

    scene.proxy.script(|request| match request.path.as_str() {
        "/readyz" => Reply::Status(500),
        "/apis/starting.test" => Reply::Status(404),
        _ => Reply::Pass,
    });
    assert!(scene.wait_for_state(CLUSTER_UNREACHABLE).contains("not ready"));
    scene.proxy.always(|it| it.path == "/apis/starting.test/v1", Reply::Status(503));
    assert!(scene.wait_for_state(DISCOVERY_FAILED).contains("group starting.test"));
    scene.proxy.heal();
    scene.wait_for_state(COLLECTING);
    assert_eq!((scene.rows("main").len(), scene.lost().len()), (1, 0));
}

#[test]
fn a_single_run_lists_again_for_a_pattern_that_matches_late() {
    let mut scene = scene!("matched-late").with_rows();
    scene
        .target("late", json!({"resourceRules": [{"gvk": {"version": "*", "kind": "ConfigMap"}}]}));
    scene.proxy.next(|it| it.path == "/readyz", &[Reply::Throttle(1)]);
    scene.run_once();
    assert_eq!([scene.rows("main"), scene.rows("late")], [ROWS, ROWS]);
}

#[test]
fn a_group_that_hangs_holds_up_no_other() {
    let mut scene = scene!("hanging").with_rows();
    scene.timing.silence = IMPATIENT.silence * 4;
    scene.profile_at("*", "*", "ConfigMap", "$.data.value");
    scene.proxy.always(|it| it.path == "/apis/batch/v1", Reply::Hold);
    let report = scene.run_once();
    assert_eq!(report.coverage.state, CoverageState::Partial);
    assert!(report.coverage.gaps.iter().any(|gap| gap.message.contains("group batch")));
    assert_eq!(scene.rows("main"), ROWS);
}

#[test]
fn what_cannot_be_watched_or_has_no_uid_is_not_matched() {
    let mut scene = scene!("unmatched").with_rows();
    scene.profile_at("", "*", "ConfigMap", "$.data.value");
    assert_eq!(scene.run_once().rows, ROWS.len());
    scene.proxy.always(Request::is_discovery, Reply::Edit(|body| body.replace(r#","watch""#, "")));
    let unwatchable = scene.run_once();
    scene.proxy.always(Request::is_list, Reply::Edit(|body| body.replace(r#""uid""#, r#""no""#)));
    for report in [unwatchable, scene.run_once()] {
        assert_eq!((report.rows, report.coverage.state), (0, CoverageState::Current));
    }
}

//! What the engine says of how far rows can be trusted, now and over time.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::Kind;
use kollect_engine::CoverageState::{Current, Failed, Partial, Sampled, Stale};
use kollect_engine::{
    Backends, Collector, Coverage, CoverageState, Gap, Key, Listing, Period, Problem, Settings,
    Snapshot, WatchScope, export_once, reason,
};
use serde_json::{Value, json};

use crate::memory_sink::Memory;
use crate::pipeline::{Pipeline, pass, valued};
use crate::rig::{Rig, object, pod};
use crate::rollups::{cluster_target, everywhere};

thread_local! {
    /// The time of day of a rig from [`rig_with`], in seconds.
    static NOW: Cell<i64> = const { Cell::new(0) };
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// Its state, and the second of its confirmation.
fn brief(coverage: &Coverage) -> (CoverageState, Option<i64>) {
    (coverage.state, coverage.confirmed_at.map(Timestamp::as_second))
}

/// Each gap's namespace, or `*`, and its reason.
fn gaps(coverage: &Coverage) -> Vec<String> {
    let line = |gap: &Gap| format!("{} {}", gap.namespace.as_deref().unwrap_or("*"), gap.reason);
    coverage.gaps.iter().map(line).collect()
}

/// Confirmed at that second, with an interval of ten.
fn followed(state: CoverageState, second: i64) -> Coverage {
    let (confirmed_at, interval_seconds) = (Some(at(second)), Some(10.0));
    Coverage { state, confirmed_at, interval_seconds, ..Coverage::default() }
}

fn gap_in(namespace: &str) -> Gap {
    Gap { namespace: Some(namespace.into()), ..Gap::new(reason::SCOPE_FORBIDDEN, "") }
}

#[test]
fn coverage_is_stale_after_three_intervals_and_a_sample_never_ages() {
    let coverage = followed(Current, 100);
    assert_eq!(
        [90, 130, 131].map(|it| coverage.clone().at(at(it)).state),
        [Current, Current, Stale]
    );

    let mut sample = coverage.as_sample().at(at(1_000_000));
    assert_eq!(brief(&sample), (Sampled, Some(100)));
    sample.limit_age(Duration::from_secs(60), at(161));
    assert_eq!(sample.state, Stale);
}

#[test]
fn narrowing_makes_whole_only_what_lacks_nothing_but_other_namespaces() {
    let narrowed = |mut coverage: Coverage, gap: Gap, wanted: &str| {
        coverage.add_gap(gap);
        coverage.narrow(|namespace| namespace == wanted);
        coverage.state
    };
    let current = || followed(Current, 100);
    assert_eq!(narrowed(current(), gap_in("a"), "b"), Current);
    assert_eq!(narrowed(current().as_sample(), gap_in("a"), "b"), Sampled);
    assert_eq!(narrowed(current(), gap_in("a"), "a"), Partial);
    assert_eq!(narrowed(current(), Gap::new(reason::PARTIAL, ""), "b"), Partial);
    assert_eq!(narrowed(followed(Stale, 100), gap_in("a"), "b"), Stale);
}

#[test]
fn a_stored_confirmation_is_outdated_by_an_earlier_one_or_one_an_interval_later() {
    let outdates = |second| followed(Current, second).outdates(&followed(Current, 100));
    assert_eq!([99, 100, 109, 110].map(outdates), [true, false, false, true]);
    assert!(followed(Partial, 100).outdates(&followed(Current, 100)));
}

/// The periods after reports, each with its second and the second at which its writer started.
fn history(reports: impl IntoIterator<Item = (i64, i64, Coverage)>) -> Vec<Period> {
    let mut periods: Vec<Period> = Vec::new();
    for (now, started, coverage) in reports {
        let next = Period::new(coverage, Some(at(started)), at(now));
        match periods.pop() {
            Some(open) => periods.extend(open.followed_by(next)),
            None => periods.push(next),
        }
    }
    periods
}

/// A report every ten seconds, of a confirmation that is a second old.
fn steady(from: i64, to: i64) -> impl Iterator<Item = (i64, i64, Coverage)> {
    (from..=to).step_by(10).map(|now| (now, 0, followed(Current, now - 1)))
}

fn starts(periods: &[Period]) -> Vec<(i64, CoverageState)> {
    periods.iter().map(|it| (it.valid_from.as_second(), it.coverage.state)).collect()
}

#[test]
fn a_past_time_gets_the_oldest_confirmation_that_the_sink_may_have_had() {
    let [period] = &history(steady(100, 1000))[..] else { panic!("steady reports are one period") };
    let then = |time, now| brief(&period.coverage_at(at(time), at(now)));
    assert_eq!(then(110, 1005), (Current, Some(99)));
    assert_eq!(then(500, 1005), (Current, Some(470)));
    assert_eq!(then(999, 1005), (Current, Some(969)), "the last rows were not yet written");
    assert_eq!(then(1005, 1005), (Current, Some(999)));
    assert_eq!(then(1005, 2000), (Stale, Some(999)), "no confirmation came after it");
    assert_eq!(then(500, 2000), (Current, Some(470)));
}

#[test]
fn a_confirmation_that_went_back_holds_for_the_past_too() {
    let periods =
        history(steady(100, 100).chain([(105, 0, followed(Current, 90))]).chain(steady(110, 200)));
    assert_eq!(starts(&periods), [(100, Current)]);
    assert_eq!(brief(&periods[0].coverage_at(at(106), at(200))), (Current, Some(90)));
}

#[test]
fn a_writer_that_was_replaced_or_silent_leaves_a_gap_from_its_last_confirmation() {
    for (now, started) in [(205, 203), (300, 0)] {
        let periods = history(steady(100, 200).chain([(now, started, followed(Current, now))]));
        assert_eq!(starts(&periods), [(100, Current), (199, Stale), (now, Current)]);
        assert_eq!(gaps(&periods[1].coverage), ["* WriterSilent"]);
    }
    let open = history(steady(100, 200)).remove(0);
    assert_eq!(starts(&open.clone().closed_by(Some(at(0)), at(205))), [(100, Current)]);
    assert_eq!(starts(&open.closed_by(Some(at(0)), at(300))), [(100, Current), (199, Stale)]);
}

#[test]
fn a_lost_source_is_one_stale_period_from_its_last_confirmation() {
    // The writer may know that it has lost the source, or only be waiting for a list.
    for state in [Stale, Current] {
        let lost = (210..1000).step_by(10).map(|now| (now, 0, followed(state, 199)));
        let periods = history(steady(100, 200).chain(lost).chain(steady(1000, 1100)));
        assert_eq!(starts(&periods), [(100, Current), (199, Stale), (1000, Current)], "{state}");
        assert_eq!(periods[1].coverage.gaps, [], "its writer was not silent");
    }
}

#[test]
fn a_stale_time_gets_no_confirmation_from_after_it() {
    let periods = history([100, 200].map(|now| (now, 0, followed(Stale, now - 50))));
    assert_eq!(brief(&periods[0].coverage_at(at(120), at(200))), (Stale, Some(50)));
}

#[test]
fn each_sample_is_a_period() {
    let periods = history([100, 200].map(|now| (now, 0, followed(Current, now - 1).as_sample())));
    assert_eq!(starts(&periods), [(100, Sampled), (200, Sampled)]);
    assert_eq!(brief(&periods[0].coverage_at(at(199), at(900))), (Sampled, Some(99)));
}

/// With `a/x`, `b/y` and the target `t`, at second 100. It has listed nothing.
fn rig_with(target: Value) -> Rig {
    NOW.set(100);
    let mut rig = Rig::new(Settings::default());
    rig.collector = Collector::with_clock(|| at(NOW.get()));
    rig.objects = vec![pod("a", "x"), pod("b", "y")];
    rig.target(target);
    rig.configure();
    rig
}

/// The same, after its lists.
fn listed() -> Rig {
    let rig = rig_with(json!({}));
    rig.sync();
    rig
}

fn coverage(rig: &Rig) -> Coverage {
    rig.report().coverage
}

/// Moves the time on, and confirms every watch.
fn confirm(rig: &Rig, second: i64) {
    NOW.set(second);
    rig.demands()
        .iter()
        .for_each(|it| rig.collector.confirm(&it.id, &WatchScope::Cluster, at(second)));
}

fn fail(rig: &Rig, kind: &str, scope: WatchScope, reason: &'static str) {
    let demand = rig.demands().into_iter().find(|demand| demand.gvk.kind == kind).unwrap();
    rig.collector.set_watch_error(&demand.id, &scope, Some(Problem::new(reason, "it fails")));
}

fn refuse(rig: &Rig, kind: &str, namespace: &str) {
    fail(rig, kind, WatchScope::Namespace(namespace.into()), reason::SCOPE_FORBIDDEN);
}

#[test]
fn a_target_has_failed_until_it_is_listed_and_is_then_confirmed_only_by_its_watch() {
    let rig = rig_with(json!({}));
    assert_eq!(brief(&coverage(&rig)), (Failed, None));
    assert_eq!(gaps(&coverage(&rig)), ["* Listing"]);
    rig.sync();
    NOW.set(150);
    assert_eq!(brief(&coverage(&rig)), (Current, Some(100)));
    confirm(&rig, 160);
    assert_eq!(brief(&coverage(&rig)), (Current, Some(160)));

    rig.collector.list_again();
    assert_eq!(brief(&coverage(&rig)), (Failed, None), "a standby's rows may be behind");
}

#[test]
fn a_refused_namespace_or_a_failing_object_is_a_gap_and_the_rest_goes_on() {
    let mut rig = listed();
    refuse(&rig, "Pod", "b");
    confirm(&rig, 200);
    assert_eq!(brief(&coverage(&rig)), (Partial, Some(200)));
    let mut broken = pod("a", "x");
    broken["spec"] = json!({});
    rig.change(broken);
    assert_eq!(gaps(&coverage(&rig)), ["b ScopeForbidden", "a ExtractionFailed"]);

    refuse(&rig, "Pod", "a");
    assert_eq!(brief(&coverage(&rig)), (Stale, Some(100)));
}

#[test]
fn a_target_that_is_cut_off_or_stopped_is_stale_as_of_its_last_confirmation() {
    type Cause = fn(&mut Rig);
    let causes: [(&str, Cause); 3] = [
        ("* ClusterUnreachable", |rig| {
            fail(rig, "Pod", WatchScope::Cluster, reason::CLUSTER_UNREACHABLE)
        }),
        ("* Suspended", |rig| rig.target(json!({"suspend": true}))),
        ("* SourceUnreadable", |rig| {
            rig.collector
                .set_source_error(Some(Problem::new(reason::SOURCE_UNREADABLE, "it fails")));
        }),
    ];
    for (gap, cause) in causes {
        let mut rig = listed();
        cause(&mut rig);
        rig.configure();
        confirm(&rig, 200);
        assert_eq!(brief(&coverage(&rig)), (Stale, Some(100)), "{gap}");
        assert_eq!(gaps(&coverage(&rig)), [gap]);
    }
}

#[test]
fn a_whole_target_stays_whole_as_of_before_an_edit_until_that_is_listed() {
    let mut rig = listed();
    rig.namespace("c", json!({}));
    rig.configure();
    confirm(&rig, 200);
    assert_eq!(brief(&coverage(&rig)), (Current, Some(100)));
    rig.sync();
    assert_eq!(brief(&coverage(&rig)), (Current, Some(200)));
}

#[test]
fn rows_that_a_sink_carries_are_a_gap_unless_the_gaps_hold_them() {
    let carried = |rig: &Rig| gaps(&rig.snapshot().coverage(|_| true)["t"]);
    let mut rig = listed();
    assert!(carried(&rig).is_empty(), "nothing is unknown");

    rig.namespace("c", json!({}));
    rig.configure();
    assert_eq!(carried(&rig), ["* Partial"]);
    refuse(&rig, "Pod", "b");
    assert_eq!(carried(&rig), ["b ScopeForbidden", "* Partial"], "they may be in c");
    refuse(&rig, "Pod", "c");
    assert_eq!(carried(&rig), ["b ScopeForbidden", "c ScopeForbidden"]);
}

#[test]
fn rows_of_a_replaced_kind_are_a_gap_in_every_namespace() {
    let mut rig = listed();
    rig.namespace("a", json!({"labels": {"env": "prod"}}));
    let gvk = |kind| json!({"version": "v1", "kind": kind});
    let prod = json!({"matchLabels": {"env": "prod"}});
    let rules = json!([{"gvk": gvk("Service"), "namespaceSelector": prod}, {"gvk": gvk("Node")}]);
    rig.target(json!({"resourceRules": rules}));
    rig.configure();
    refuse(&rig, "Service", "a");
    let nodes = rig.demands().into_iter().find(|demand| demand.gvk.kind == "Node").unwrap();
    rig.feed(&nodes, Listing::full(&rig.collector, &nodes, &WatchScope::Cluster));
    assert_eq!(rig.names(), ["a/x", "b/y"]);
    assert_eq!(gaps(&coverage(&rig)), ["a ScopeForbidden", "* Partial"]);
}

#[test]
fn limits_name_the_rules_that_leave_namespaces_out() {
    let prod = json!({"matchLabels": {"env": "prod"}});
    for (target, expected) in [
        (json!({}), ""),
        (json!({"includedNamespaces": ["a"]}), "every namespace but a"),
        (json!({"excludedNamespaces": ["b"]}), "namespace b"),
        (json!({"namespaceSelector": prod}), "namespaces that do not match env=prod"),
        (json!({"namespaceExcludeSelector": prod}), "namespaces that match env=prod"),
    ] {
        let rig = rig_with(target);
        rig.sync();
        assert_eq!(
            (coverage(&rig).state, &*coverage(&rig).limits.to_string()),
            (Current, expected)
        );
    }

    let mut rig = rig_with(json!({"excludedNamespaces": ["c"]}));
    rig.namespace("b", json!({"labels": {"kollect.dev/watch": "disabled"}}));
    rig.sync();
    assert_eq!(["a", "b", "c"].map(|it| coverage(&rig).limits.leaves_out(it)), [false, true, true]);
    rig.profile("Node", "cel:object.spec.value");
    rig.objects = vec![object("Node", "", "n")];
    rig.sync();
    assert!(coverage(&rig).limits.is_empty(), "a Node has no namespace");
}

/// The rows of a cluster inventory that takes the namespace `a`.
fn rolled_up(rig: &mut Rig, dedupe: &str) -> Snapshot {
    let spec = json!({"namespaceSelector": everywhere(), "namespaces": ["a"], "dedupe": dedupe});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec);
    rig.collector.rows_of(&rig.configure().inventories[&Key::new("", "all")].members)
}

#[test]
fn a_rollup_has_only_the_gaps_of_its_namespaces() {
    let mut rig = listed();
    cluster_target(&mut rig, "u", json!({}));
    rig.sync();
    refuse(&rig, "Pod", "b");
    let coverage = &rolled_up(&mut rig, "keepAll").targets["u"].coverage;
    assert_eq!(
        (coverage.state, &*coverage.limits.to_string()),
        (Current, "every namespace but a, and namespaces that do not match !absent")
    );
}

#[test]
fn with_dedupe_a_target_is_covered_no_better_than_those_that_get_its_rows() {
    let mut rig = listed();
    ["u", "v", "w"].into_iter().for_each(|name| cluster_target(&mut rig, name, json!({})));
    rig.sync();
    let mut after_editing_v = |spec, dedupe| {
        cluster_target(&mut rig, "v", spec);
        rig.configure();
        confirm(&rig, 200);
        Vec::from_iter(rolled_up(&mut rig, dedupe).targets.values().map(|it| brief(&it.coverage)))
    };
    let (old, new) = (Some(100), Some(200));
    let edit = json!({"labelSelector": {"matchLabels": {"tier": "web"}}});
    assert_eq!(
        after_editing_v(edit, "byResourceUID"),
        [(Current, old), (Current, old), (Current, new)]
    );
    let suspend = || json!({"suspend": true});
    assert_eq!(
        after_editing_v(suspend(), "byResourceUID"),
        [(Partial, new), (Stale, old), (Current, new)]
    );
    assert_eq!(
        after_editing_v(suspend(), "keepAll"),
        [(Current, new), (Stale, old), (Current, new)]
    );
}

#[test]
fn rows_of_a_profile_that_the_inventory_replaces_are_never_whole_in_it() {
    let mut rig = listed();
    let pods = json!({"targetGVK": {"version": "v1", "kind": "Pod"}});
    rig.put(Kind::Profile, json!({"name": "q"}), pods);
    let profile = |name| json!({"name": name, "namespace": "home"});
    let spec = json!({"namespaceSelector": everywhere(), "profileRef": profile("q")});
    rig.put(Kind::ClusterInventory, json!({"name": "all"}), spec.clone());
    cluster_target(&mut rig, "u", json!({}));
    rig.sync();
    rig.put(Kind::ClusterTarget, json!({"name": "u"}), spec);
    let rows = rig.collector.rows_of(&rig.configure().inventories[&Key::new("", "all")].members);
    assert_eq!(gaps(&rows.targets["u"].coverage), ["* Listing"]);
}

fn stored(sink: &Memory) -> Coverage {
    sink.0.lock().unwrap().snapshot.targets["t"].coverage.clone()
}

#[tokio::test]
async fn a_single_run_is_a_sample_that_ages_only_by_a_declared_period() {
    for (interval, period) in [(None, None), (Some("0s"), None), (Some("30s"), Some(30.0))] {
        let (mut rig, sink) = (listed(), Memory::default());
        let database = json!({"type": "sqlite", "sqlite": {"path": "db"}});
        rig.put(Kind::DatabaseSink, json!({"name": "db"}), database);
        let mut spec = json!({"databaseSinkRefs": ["db"]});
        interval.into_iter().for_each(|interval| spec["exportMinInterval"] = interval.into());
        rig.put(Kind::Inventory, json!({"name": "i"}), spec);
        let (plan, backends): (_, Arc<dyn Backends>) = (rig.configure(), Arc::new(sink.clone()));
        export_once(&backends, &rig.collector, plan.bindings().next().unwrap()).await.unwrap();

        let coverage = stored(&sink);
        assert_eq!((brief(&coverage), coverage.interval_seconds), ((Sampled, Some(100)), period));
        assert_eq!(coverage.at(at(191)).state, if period.is_some() { Stale } else { Sampled });
    }
}

#[tokio::test(start_paused = true)]
async fn a_check_in_a_long_batch_window_does_not_vouch_for_the_changes_that_wait() {
    let mut pipeline = Pipeline::start(json!({"exportMinInterval": "10s"})).await;
    let database = json!({"type": "sqlite", "sqlite": {"path": "db"}, "batchWindow": "60s"});
    pipeline.rig.put(Kind::DatabaseSink, json!({"name": "db"}), database);
    pipeline.replan();
    pass(100.0).await;
    pipeline.log();
    assert_eq!(stored(&pipeline.sink).interval_seconds, Some(60.0));

    confirm(&pipeline.rig, 100);
    pass(11.0).await;
    assert_eq!(brief(&stored(&pipeline.sink)), (Current, Some(100)));
    pipeline.rig.change(valued("x", json!(2)));
    confirm(&pipeline.rig, 200);
    let checks = pipeline.sink.0.lock().unwrap().checks;
    pass(59.0).await;
    assert!(pipeline.sink.0.lock().unwrap().checks >= checks + 5);
    assert_eq!(brief(&stored(&pipeline.sink)), (Current, Some(100)));
    pass(2.0).await;
    assert_eq!(brief(&stored(&pipeline.sink)), (Current, Some(200)));
    assert_eq!(pipeline.log(), ["changes +1 -0"]);
}

#[tokio::test(start_paused = true)]
async fn checks_go_on_confirming_after_a_list_that_changed_no_row() {
    let mut pipeline = Pipeline::start(json!({})).await;
    pipeline.rig.namespace("empty", json!({}));
    pipeline.replan();
    pipeline.rig.change(valued("x", json!(2)));
    pass(2.0).await;
    pipeline.rig.sync();
    confirm(&pipeline.rig, 200);
    pass(100.0).await;
    assert_eq!(pipeline.log(), ["changes +1 -0"]);
    assert_eq!(brief(&stored(&pipeline.sink)), (Current, Some(200)));
}

#[tokio::test(start_paused = true)]
async fn a_new_state_or_interval_is_exported_without_rows_and_a_new_confirmation_is_not() {
    let mut pipeline = Pipeline::start(json!({})).await;
    confirm(&pipeline.rig, 100);
    pipeline.replan();
    pass(100.0).await;
    assert!(pipeline.log().is_empty());

    refuse(&pipeline.rig, "Pod", "b");
    pass(2.0).await;
    assert_eq!(pipeline.log(), ["changes +0 -0"]);
    assert_eq!(gaps(&stored(&pipeline.sink)), ["b ScopeForbidden"]);

    pipeline.inventory(json!({}), json!({"exportMinInterval": "0s"}));
    pass(2.0).await;
    assert_eq!(stored(&pipeline.sink).interval_seconds, Some(3600.0));
}

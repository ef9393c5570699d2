//! Targets whose kinds have a wildcard.

use jiff::{SignedDuration, Timestamp};
use kollect_api::{Gvk, Kind, keys};
use kollect_engine::{
    CoverageState, Discovered, Key, Problem, ServedKind, Settings, StoredRow, WatchScope, reason,
};
use serde_json::{Value, json};

use crate::rig::{Rig, object, pod};

const POD: &str = "/v1/Pod";
const WIDGET: &str = "example.com/v1/Widget";

/// `group/version/kind`.
fn gvk(text: &str) -> Gvk {
    let parts = Vec::from_iter(text.split('/'));
    Gvk { group: parts[0].into(), version: parts[1].into(), kind: parts[2].into() }
}

/// A target with a rule for each of these kinds, and an object of each of four kinds.
fn rig_with(settings: Settings, kinds: &[&str], mut spec: Value) -> Rig {
    let mut rig = Rig::new(settings);
    spec["resourceRules"] = kinds.iter().map(|kind| json!({"gvk": gvk(kind)})).collect();
    rig.target(spec);
    rig.objects = vec![
        pod("a", "pod"),
        object("Widget", "a", "widget"),
        object("Node", "", "node"),
        object("Secret", "b", "secret"),
    ];
    rig.configure();
    rig
}

fn rig(kinds: &[&str]) -> Rig {
    rig_with(Settings::default(), kinds, json!({}))
}

fn answer_at(rig: &Rig, time: Timestamp, outcome: &Result<Discovered, Problem>) {
    let groups = rig.collector.group_demands().borrow().clone();
    for (group, demand) in groups {
        rig.collector.set_discovered(&group, demand.epoch, time, outcome.clone());
    }
}

fn discovered(kinds: &[&str], failed: &[&str]) -> Discovered {
    let served = |text: &&str| ServedKind {
        gvk: gvk(text),
        plural: String::new(),
        namespaced: !text.ends_with("Node") && !text.ends_with("Namespace"),
    };
    let failure =
        |group: &&str| (group.to_string(), Problem::new(reason::DISCOVERY_FAILED, *group));
    Discovered {
        kinds: kinds.iter().map(served).collect(),
        failed: failed.iter().map(failure).collect(),
    }
}

/// Answers discovery and lists what is new. Gives the namespaces that it listed.
fn serve(rig: &Rig, kinds: &[&str], failed: &[&str]) -> Vec<String> {
    rig.configure();
    answer_at(rig, rig.collector.now(), &Ok(discovered(kinds, failed)));
    rig.sync()
}

fn state(rig: &Rig) -> CoverageState {
    rig.report().coverage.state
}

/// Whether a sink keeps a row of this kind that the target lacks.
fn is_unknown(rig: &Rig, kind: &str) -> bool {
    let Gvk { group, kind, .. } = &gvk(kind);
    let row = StoredRow { target_name: "t", uid: "x", group, kind, namespace: "a", name: "x" };
    let snapshot = rig.snapshot();
    let is_told = snapshot.unknown_patterns().iter().any(|pattern| pattern.matches(&row));
    assert!(is_told || !snapshot.is_unknown(&row), "a stream's consumer would delete it");
    snapshot.is_unknown(&row)
}

#[test]
fn one_that_matches_nothing_is_confirmed_by_discovery_alone() {
    let rig = rig(&["example.com/*/Widget"]);
    assert_eq!(Vec::from_iter(rig.collector.group_demands().borrow().keys()), ["example.com"]);
    assert!(rig.report().listing && is_unknown(&rig, WIDGET));

    let time = rig.collector.now();
    answer_at(&rig, time, &Ok(Discovered::default()));
    let report = rig.report();
    assert_eq!((report.listing, report.problem, report.warnings), (false, None, vec![]));
    assert_eq!((state(&rig), report.coverage.confirmed_at), (CoverageState::Current, Some(time)));
    assert!(rig.snapshot().is_complete());

    answer_at(&rig, rig.collector.now(), &Err(Problem::new(reason::CLUSTER_UNREACHABLE, "lost")));
    assert_eq!(
        (state(&rig), rig.report().coverage.confirmed_at),
        (CoverageState::Stale, Some(time))
    );
}

#[test]
fn a_kind_comes_and_goes_without_a_list_of_the_others_or_a_gap() {
    let rig = rig(&["*/*/*"]);
    serve(&rig, &[POD], &[]);
    let (pods, confirmed_at) = (rig.demands().remove(0), rig.report().coverage.confirmed_at);

    let later = rig.collector.now() + SignedDuration::from_secs(1);
    answer_at(&rig, later, &Ok(discovered(&[POD, WIDGET], &[])));
    assert_eq!(
        (state(&rig), rig.report().coverage.confirmed_at),
        (CoverageState::Current, confirmed_at)
    );
    assert!(is_unknown(&rig, WIDGET) && !rig.report().listing);
    assert_eq!(rig.sync(), ["a", "b"]);
    assert_eq!(rig.names(), ["a/pod", "a/widget"]);

    assert!(serve(&rig, &[POD], &[]).is_empty());
    assert_eq!(rig.names(), ["a/pod"]);
    assert!(rig.snapshot().is_complete() && std::sync::Arc::ptr_eq(&pods, &rig.demands()[0]));
}

#[test]
fn watches_confirm_no_further_than_discovery() {
    let rig = rig(&[POD, "example.com/*/Widget"]);
    let earlier = rig.collector.now() - SignedDuration::from_secs(20);
    rig.sync();
    assert_eq!(state(&rig), CoverageState::Partial);
    answer_at(&rig, earlier, &Ok(Discovered::default()));
    assert_eq!(
        (state(&rig), rig.report().coverage.confirmed_at),
        (CoverageState::Current, Some(earlier))
    );
}

#[test]
fn a_group_that_fails_is_unknown_and_the_others_go_on() {
    let mut rig = rig(&["*/*/*"]);
    serve(&rig, &[POD], &["example.com"]);
    assert!(
        is_unknown(&rig, WIDGET) && !is_unknown(&rig, POD) && !is_unknown(&rig, "gone.io/v1/Gone")
    );

    serve(&rig, &[POD, WIDGET], &[]);
    serve(&rig, &[POD], &["example.com"]);
    rig.change(pod("b", "new"));
    assert_eq!(rig.names(), ["a/pod", "a/widget", "b/new"]);
    assert_eq!((state(&rig), rig.reason()), (CoverageState::Partial, reason::DISCOVERY_FAILED));
    assert!(!rig.snapshot().targets["t"].awaits_list);

    rig.objects.retain(|object| object["kind"] != "Widget");
    serve(&rig, &[POD, WIDGET], &[]);
    assert_eq!(rig.names(), ["a/pod", "b/new"]);
    assert_eq!(state(&rig), CoverageState::Current);
}

#[test]
fn a_failing_group_that_is_all_or_nothing_of_a_target_fails_it_or_leaves_it_whole() {
    let only = rig(&["example.com/*/Widget"]);
    serve(&only, &[], &["example.com"]);
    assert_eq!((state(&only), only.report().listing), (CoverageState::Failed, false));

    let spec = json!({"excludedKinds": [{"group": "example.com", "kind": "*"}]});
    let without = rig_with(Settings::default(), &["*/*/*"], spec);
    serve(&without, &[POD], &["example.com"]);
    assert_eq!(state(&without), CoverageState::Current);
    assert!(without.snapshot().is_complete());
}

#[test]
fn a_new_leader_concludes_nothing_from_the_kinds_that_it_knew() {
    let rig = rig(&["*/*/*"]);
    serve(&rig, &[POD], &[]);
    let earlier = rig.collector.group_demands().borrow()["*"];
    rig.collector.list_again();
    rig.collector.set_discovered(
        "*",
        earlier.epoch,
        rig.collector.now(),
        Ok(Discovered::default()),
    );
    assert!(is_unknown(&rig, WIDGET) && rig.names() == ["a/pod"]);
    serve(&rig, &[POD], &[]);
    assert!(rig.snapshot().is_complete());
}

#[test]
fn a_kind_has_one_version_and_one_that_is_named_wins() {
    let served = ["example.com/v2/Widget", WIDGET];
    for (kinds, version) in
        [(&["*/*/*"][..], "v2"), (&["*/v1/*"], "v1"), (&["*/*/*", WIDGET], "v1")]
    {
        let rig = rig(kinds);
        serve(&rig, &served, &[]);
        assert_eq!(Vec::from_iter(rig.snapshot().rows().map(|row| &row.gvk().version)), [version]);
        let asked = rig.config.version_for(&Key::new("home", "t"), &gvk(served[0]));
        assert_eq!(asked.unwrap().version, version);
    }
}

#[test]
fn an_object_of_two_groups_has_one_row_whichever_is_listed_first() {
    let (core, alias) = ("/v1/Event", "events.k8s.io/v1/Event");
    for first in [core, alias] {
        let mut rig = rig(&["*/*/*"]);
        rig.objects = vec![object("Event", "a", "event")];
        let groups =
            |rig: &Rig| Vec::from_iter(rig.snapshot().rows().map(|row| row.gvk().group.clone()));
        serve(&rig, &[first], &[]);
        serve(&rig, &[core, alias], &[]);
        assert_eq!(groups(&rig), [""]);
        serve(&rig, &[alias], &[]);
        assert_eq!(groups(&rig), ["events.k8s.io"]);
        serve(&rig, &[core, alias], &[]);
        rig.delete(&object("Event", "a", "event"));
        assert!(groups(&rig).is_empty());
    }
}

#[test]
fn scopes_namespaces_and_exclusions_limit_the_kinds_without_a_fault() {
    let served = [POD, "example.com/v2/Widget", WIDGET, "/v1/Node", "/v1/Namespace"];
    let tenant = Settings { tenant_mode: true, own_namespace: "a".into(), ..Settings::default() };
    let all = Settings::default;
    let no_widgets = json!({"excludedKinds": [{"group": "*", "kind": "widget"}]});
    for (settings, spec, scope, kinds) in [
        (all(), json!({}), json!({"allowedGVKs": [gvk(WIDGET)]}), "example.com/v1 Widget"),
        (all(), json!({}), json!({"allowedNamespaces": ["a"]}), "v1 Pod, example.com/v2 Widget"),
        (all(), json!({"includedNamespaces": ["a"]}), json!({}), "v1 Pod, example.com/v2 Widget"),
        (tenant, json!({}), json!({}), "v1 Pod, example.com/v2 Widget"),
        (all(), no_widgets, json!({}), "v1 Namespace, v1 Node, v1 Pod"),
    ] {
        let mut rig = rig_with(settings, &["*/*/*"], spec);
        rig.put(Kind::Scope, json!({"name": "s"}), scope);
        serve(&rig, &served, &[]);
        assert_eq!(
            Vec::from_iter(rig.demands().iter().map(|it| it.gvk.to_string())).join(", "),
            kinds
        );
        assert_eq!((state(&rig), rig.reason()), (CoverageState::Current, ""), "{kinds}");
    }
}

#[test]
fn admission_asks_for_all_that_a_pattern_could_come_to_match() {
    let needs = |pattern: &str, spec: Value, scope: Value| {
        let mut rig = rig_with(Settings::default(), &[pattern], spec);
        rig.put(Kind::Scope, json!({"name": "s"}), scope);
        let lists = rig.config.lists_behind(Kind::Target, &Key::new("home", "t")).unwrap();
        lists[0].kinds.clone()
    };
    let (none, in_a) = (|| json!({}), || json!({"allowedNamespaces": ["a"]}));
    assert_eq!(needs("*/*/*", none(), none()), [(gvk("*/*/*"), true)]);
    assert_eq!(needs("*/*/*", none(), in_a()), [(gvk("*/*/*"), false)]);
    assert_eq!(
        needs("*/*/*", json!({"includedNamespaces": ["a"]}), none()),
        [(gvk("*/*/*"), false)]
    );
    assert_eq!(needs("*/*/Namespace", none(), in_a()), [(gvk("*/*/Namespace"), true)]);
    let two = json!({"allowedGVKs": [gvk(POD), gvk(WIDGET)]});
    assert_eq!(needs("example.com/*/*", none(), two), [(gvk(WIDGET), true)]);
}

#[test]
fn a_matched_secret_is_guarded_and_not_copied_without_the_opt_ins() {
    let mut rig = rig(&["*/*/*"]);
    rig.objects[3]["data"] = json!({"note": "c2VjcmV0"});
    let mut rows_with = |mut spec: Value, annotations: Value| {
        spec["targetGVK"] = json!(gvk("*/*/*"));
        rig.put(Kind::Profile, json!({"name": "p", "annotations": annotations}), spec);
        serve(&rig, &[POD, "/v1/Secret"], &[]);
        (rig.names(), rig.values().concat().contains("c2VjcmV0"))
    };
    let read = || json!({"attributes": [{"name": "note", "path": "$.data.note"}]});
    assert!(rows_with(read(), json!({keys::ALLOW_SECRET_EXTRACTION: "true"})).1);
    assert!(!rows_with(read(), json!({})).1);

    let copy = || json!({"export": {"mode": "Resource"}});
    let (names, _) = rows_with(copy(), json!({keys::ALLOW_FULL_RESOURCE_EXPORT: "true"}));
    assert_eq!(names, ["a/pod", "b/secret"]);
    assert_eq!(rows_with(copy(), json!({})).0, ["a/pod"]);
    assert_eq!(rig.reason(), "");
}

#[test]
fn refused_kinds_share_one_short_message_and_a_broken_one_is_only_a_gap() {
    let rig = rig(&["*/*/*"]);
    let kinds = Vec::from_iter((0..300).map(|index| format!("example.com/v1/Kind{index:03}")));
    serve(&rig, &Vec::from_iter(kinds.iter().map(String::as_str).chain([POD])), &[]);
    let fail = |reason| {
        for demand in rig.demands().iter().filter(|demand| demand.gvk.kind != "Pod") {
            let problem = Problem::new(reason, demand.gvk.to_string());
            rig.collector.set_watch_error(&demand.id, &WatchScope::Cluster, Some(problem));
        }
        assert_eq!(state(&rig), CoverageState::Partial);
        rig.report()
    };
    let report = fail(reason::SCOPE_FORBIDDEN);
    let message = report.problem.unwrap().message;
    assert!(
        message.contains("Kind004 and 295 more across the cluster") && message.len() < 250,
        "{message}"
    );
    assert_eq!(report.coverage.gaps[0].kind.as_deref(), Some("Kind000"));
    assert!(report.coverage.gaps[..100].iter().all(|gap| gap.message == message));
    fail(reason::CLUSTER_UNREACHABLE);
}

//! How a question narrows coverage, and how that is worded.

use std::sync::Arc;
use std::time::Duration;

use jiff::{Timestamp, ToSpan};
use kollect_answers::store::StoredCoverage;
use kollect_answers::{AnswerCoverage, Question};
use kollect_engine::CoverageState::{Current, Partial, Sampled, Stale, Unrecorded};
use kollect_engine::{Coverage, CoverageState, Gap, SinkError, SourceCoverage, reason};
use serde_json::json;

fn now() -> Timestamp {
    "2026-12-30T09:00:00Z".parse().unwrap()
}

fn source(cluster: &str, state: CoverageState, hours_ago: i64) -> SourceCoverage {
    let confirmed_at = Some(now() - hours_ago.hours());
    SourceCoverage {
        cluster: cluster.to_owned(),
        inventory: "platform/all".to_owned(),
        target: "images".to_owned(),
        coverage: Coverage { state, confirmed_at, ..Coverage::default() },
    }
}

fn fleet() -> Vec<SourceCoverage> {
    let mut staging = source("staging", Partial, 0);
    let gap = Gap::new(reason::SCOPE_FORBIDDEN, "grant it");
    staging.coverage.gaps.push(Gap { namespace: Some("payments".to_owned()), ..gap });
    vec![staging, source("prod-3", Stale, 50), source("prod-1", Current, 0)]
}

fn ask(sources: Vec<SourceCoverage>, narrow: impl FnOnce(&mut Question)) -> AnswerCoverage {
    let mut question = Question::default();
    narrow(&mut question);
    let recorded = StoredCoverage { sources, ..StoredCoverage::default() };
    AnswerCoverage::new(Ok(recorded), &question, now())
}

fn list(names: &str) -> Vec<String> {
    names.split(' ').map(str::to_owned).collect()
}

#[test]
fn what_is_missing_is_said_by_cluster_and_a_filter_narrows_it() {
    let all = ask(fleet(), |_| ());
    let both = "prod-3 last confirmed 2 days ago; staging may not list namespace payments";
    assert_eq!(all.summary().unwrap(), both);
    let first = json!({"cluster": "prod-1", "inventory": "platform/all", "target": "images",
        "state": "current", "confirmedAt": "2026-12-30T09:00:00Z", "gaps": []});
    assert_eq!((&all.to_json()["whole"], &all.to_json()["sources"][0]), (&json!(false), &first));

    for (namespace, is_whole) in [("shop", true), ("payments", false)] {
        let narrowed = ask(fleet(), |it| {
            (it.clusters, it.source.namespace) = (list("prod-1 staging"), Some(namespace.into()));
        });
        assert_eq!((narrowed.is_whole(), narrowed.notes.len()), (is_whole, 0));
    }
}

#[test]
fn what_is_not_there_does_not_pass_for_whole() {
    let unreadable = Err(SinkError::terminal("no right"));
    for (coverage, expected) in [
        (ask(fleet(), |it| it.clusters = list("prod-1 prod-2")), "prod-2 has reported nothing"),
        (
            ask(fleet(), |it| (it.clusters, it.targets) = (list("prod-1"), list("images nodes"))),
            "prod-1 lacks target nodes",
        ),
        (ask(Vec::new(), |_| ()), "the source has reported nothing"),
        (
            AnswerCoverage::new(unreadable, &Question::default(), now()),
            "the source cannot be read in full",
        ),
    ] {
        assert_eq!(coverage.summary().unwrap(), expected);
        assert!(coverage.first_cause().is_some());
    }
}

#[test]
fn a_source_without_a_name_stands_for_every_target_unless_it_has_none() {
    let unnamed = |coverage| {
        let source =
            SourceCoverage { target: String::new(), coverage, ..source("east", Current, 0) };
        ask(vec![source], |it| it.targets = list("images")).summary()
    };
    assert_eq!(unnamed(Coverage::default()), None);
    assert!(unnamed(source("east", Stale, 3).coverage).unwrap().contains("3 hours ago"));
    let none = Coverage::with_gap(CoverageState::Failed, Gap::new(reason::NO_TARGETS, "none"));
    assert_eq!(unnamed(none).unwrap(), "east lacks target images");
}

#[test]
fn a_hundred_clusters_still_take_one_short_line() {
    let sources = (0..100).map(|number| source(&format!("prod-{number}"), Stale, 3));
    let summary = ask(sources.collect(), |_| ()).summary().unwrap();
    assert!(summary.len() < 250 && summary.ends_with("96 more, which `kollect status` lists"));
}

#[test]
fn a_sample_is_whole_as_of_its_time_until_it_is_older_than_asked() {
    let sources = || vec![source("east", Sampled, 3), source("west", Unrecorded, 0)];
    let within =
        |hours: u64| ask(sources(), |it| it.max_age = Some(Duration::from_secs(hours * 3600)));
    let notes = [
        "east is as of 2026-12-30T06:00:00Z (3 hours old)",
        "coverage is unrecorded for west, so a gap there would not show",
    ];
    assert!(within(3).is_whole());
    assert_eq!(within(3).notes, notes);
    assert_eq!(within(2).summary().unwrap(), "east last confirmed 3 hours ago");
}

#[test]
fn namespaces_that_are_left_out_by_design_are_noted_if_they_matter() {
    let mut east = source("east", Current, 0);
    Arc::make_mut(&mut east.coverage.limits).excluded_namespaces.extend(list("vault kube-system"));
    for (namespace, expected) in
        [(None, Some("kube-system, vault")), (Some("vault"), Some("vault")), (Some("shop"), None)]
    {
        let coverage =
            ask(vec![east.clone()], |it| it.source.namespace = namespace.map(Into::into));
        let note = |names| format!("by design, target images leaves out namespace {names}");
        assert!(coverage.is_whole());
        assert_eq!(coverage.notes, Vec::from_iter(expected.map(note)));
    }
    let nodes = SourceCoverage { target: "nodes".into(), ..east.clone() };
    let note = "by design, targets images, nodes leave out namespace kube-system, vault";
    assert_eq!(ask(vec![east, nodes], |_| ()).notes, [note]);
}

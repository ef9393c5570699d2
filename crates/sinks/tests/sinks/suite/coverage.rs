//! Coverage is stored with the rows, and a reader gets it back.

use std::sync::Arc;

use kollect_engine::CoverageState::{Current, Failed, Partial, Sampled, Stale};
use kollect_engine::{
    Check, Coverage, CoverageState, Gap, GroupKind, NamespaceLimits, Snapshot, SourceCoverage,
    Unknown, reason,
};
use kollect_sinks::Reader;

use super::*;

/// A backend that can be read back.
pub trait Readable: Fixture {
    /// Whether it stores changes of state only, and so is read as a sample.
    const IS_SAMPLE: bool;

    fn reader(&self, destination: &Destination) -> Box<dyn Reader>;
}

/// The same rows, each target confirmed at this time.
pub fn confirmed(mut snapshot: Snapshot, time: i64) -> Snapshot {
    for rows in snapshot.targets.values_mut() {
        rows.state = reason::COLLECTING;
        rows.coverage =
            Coverage { state: Current, confirmed_at: Some(at(time)), ..Coverage::default() };
    }
    snapshot
}

/// The same rows, with target `apps` refused in these namespaces.
pub fn refused_in(mut snapshot: Snapshot, namespaces: &[&str]) -> Snapshot {
    let rows = snapshot.targets.get_mut("apps").unwrap();
    rows.unknown = Unknown::namespaces(GroupKind::new("apps", "Deployment"), namespaces);
    namespaces.iter().for_each(|namespace| rows.coverage.add_gap(refusal(namespace)));
    snapshot
}

pub fn refusal(namespace: &str) -> Gap {
    Gap {
        namespace: Some(namespace.to_owned()),
        kind: Some("Deployment".to_owned()),
        ..Gap::new(reason::SCOPE_FORBIDDEN, "it may not be listed; grant \"list\" & <watch>")
    }
}

/// The same rows, with nothing else known of a target for this reason.
pub fn unlisted(mut snapshot: Snapshot, target: &str, why: &'static str) -> Snapshot {
    let rows = snapshot.targets.entry(target.to_owned()).or_default();
    (rows.unknown, rows.state) = (Unknown::everything(), why);
    rows.coverage = Coverage::with_gap(Failed, Gap::new(why, "it has not been listed"));
    snapshot
}

/// The same rows, with target `apps` still being listed, as after a restart.
pub fn listing(snapshot: Snapshot) -> Snapshot {
    unlisted(snapshot, "apps", reason::LISTING)
}

async fn all(fixture: &impl Readable) -> Vec<SourceCoverage> {
    let mut sources = fixture.reader(&home()).coverage().await.unwrap();
    sources.sort_by_key(|it| [&it.cluster, &it.inventory, &it.target].map(String::clone));
    sources
}

/// The coverage of the sink's only target.
async fn only(fixture: &impl Readable) -> Coverage {
    let [source] = all(fixture).await.try_into().unwrap();
    source.coverage
}

async fn states(fixture: &impl Readable) -> Vec<(String, CoverageState)> {
    let state = |it: SourceCoverage| {
        (format!("{} {} {}", it.cluster, it.inventory, it.target), it.coverage.state)
    };
    all(fixture).await.into_iter().map(state).collect()
}

fn whole<F: Readable>() -> CoverageState {
    if F::IS_SAMPLE { Sampled } else { Current }
}

pub async fn states_gaps_and_limits_come_back<F: Readable>(fixture: &F) {
    let partial = refused_in(confirmed(three(), 3), &["billing"]);
    let mut snapshot = unlisted(partial, "jobs", reason::KIND_NOT_SERVED);
    let excluded_namespaces = ["kube-system".to_owned()].into();
    snapshot.targets.get_mut("apps").unwrap().coverage.limits =
        Arc::new(NamespaceLimits { excluded_namespaces, ..NamespaceLimits::default() });
    Driver::open(fixture, &home()).starting_at(5).export(&snapshot).await;

    let expected = ["apps", "jobs"].map(|target| SourceCoverage {
        cluster: "east".to_owned(),
        inventory: "shop/all".to_owned(),
        target: target.to_owned(),
        coverage: Coverage { is_sample: F::IS_SAMPLE, ..snapshot.targets[target].coverage.clone() },
    });
    assert_eq!(all(fixture).await, expected);
}

pub async fn a_change_of_state_alone_is_stored<F: Readable>(fixture: &F) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&confirmed(three(), 0)).await;
    assert_eq!(only(fixture).await.state, whole::<F>());
    let before = fixture.marks(&home());

    let receipt = sink.export(&refused_in(confirmed(three(), 1), &["billing"])).await;
    assert_eq!(effect(&receipt), (0, 0));
    let stored = only(fixture).await;
    assert_eq!((stored.state, stored.confirmed_at), (Partial, Some(at(1))));
    assert_eq!(stored.gaps, [refusal("billing")]);

    sink.export(&confirmed(three(), 2)).await;
    let stored = only(fixture).await;
    assert_eq!((stored.state, stored.confirmed_at), (whole::<F>(), Some(at(2))));
    assert_eq!(sink.check().await, Check::Intact);
    assert_holds(fixture, &home(), &three());
    if F::WRITES_SINGLE_ROWS {
        assert_eq!(fixture.marks(&home()), before);
    }
}

pub async fn a_newer_confirmation_alone_rewrites_nothing<F: Readable>(fixture: &F) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&confirmed(three(), 0)).await;
    let before = fixture.marks(&home());

    sink.clock = 100;
    sink.export(&confirmed(three(), 100)).await;
    assert_eq!(sink.check().await, Check::Intact);
    sink.compare(&confirmed(three(), 101)).await;

    let mut restarted = Driver::open(fixture, &home()).starting_at(200);
    restarted.export(&listing(Snapshot::default())).await;
    if F::IS_SAMPLE {
        assert_eq!(only(fixture).await.state, Sampled);
    }
    restarted.compare(&confirmed(three(), 200)).await;
    assert_eq!(fixture.marks(&home()), before);
    assert_eq!(only(fixture).await.state, whole::<F>());
}

pub async fn a_write_of_rows_brings_its_confirmation(fixture: &impl Readable) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&confirmed(three(), 0)).await;
    let changed = deployments(&[("api", "api:2"), ("cache", "redis:7"), ("web", "web:1")]);
    sink.clock = 2 * INTERVAL;
    sink.export(&confirmed(changed, INTERVAL)).await;
    assert_eq!(only(fixture).await.confirmed_at, Some(at(INTERVAL)));
}

pub async fn a_target_that_fails_after_a_restart_is_stale(fixture: &impl Readable) {
    Driver::open(fixture, &home()).export(&confirmed(three(), 0)).await;
    let failing = unlisted(Snapshot::default(), "apps", reason::SCOPE_FORBIDDEN);
    Driver::open(fixture, &home()).starting_at(100).export(&failing).await;

    let stored = only(fixture).await;
    assert_eq!((stored.state, stored.confirmed_at), (Stale, Some(at(0))));
    assert_eq!(stored.gaps[0].reason, reason::SCOPE_FORBIDDEN);
    assert_holds(fixture, &home(), &three());
}

pub async fn a_target_stays_until_it_is_known_to_be_gone<F: Readable>(fixture: &F) {
    Driver::open(fixture, &home()).export(&confirmed(three(), 0)).await;
    let mut sink = Driver::open(fixture, &home()).starting_at(5);
    sink.export(&Snapshot { other_targets_unknown: true, ..Snapshot::default() }).await;
    assert!(states(fixture).await.contains(&("east shop/all apps".to_owned(), whole::<F>())));

    sink.compare(&Snapshot::default()).await;
    assert_eq!(states(fixture).await, [("east shop/all ".to_owned(), Failed)]);
    sink.retract().await;
    assert_eq!(all(fixture).await, []);
}

pub async fn clusters_keep_their_own_coverage_until_they_retract<F: Readable>(fixture: &F) {
    let west = destination("west", "other");
    let mut sinks = [&home(), &west].map(|to| Driver::open(fixture, to));
    sinks[0].export(&confirmed(three(), 0)).await;
    sinks[1].export(&refused_in(confirmed(three(), 0), &["billing"])).await;
    let expected = [("east shop/all apps", whole::<F>()), ("west shop/other apps", Partial)]
        .map(|(name, state)| (name.to_owned(), state));
    assert_eq!(states(fixture).await, expected);

    sinks[0].retract().await;
    assert_eq!(states(fixture).await, expected[1..]);
    sinks[1].retract().await;
    assert_eq!(all(fixture).await, []);
}

//! The real engine on a paused clock, among a cluster, people and sinks that a seed makes up.
//!
//! No live row may ever be deleted, and once faults stop every sink must equal the cluster. Both
//! are judged by [`model`]. docs/testing.md says how to run more seeds, or replay one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed test panics")]

mod cluster;
mod manifests;
mod model;
mod operator;
mod replica;
mod run;
mod sink;
mod steps;
mod stranger;
mod stream;
mod world;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use run::run;
use world::Breach;

const SEEDS: Range<u64> = 0..2000;

/// A mistake that the engine's surroundings make on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    BrokenListCountsAsComplete,
    WatchResumesWithoutAList,
    BackfillIgnoresTheWatch,
    StandbyTrustsItsRows,
    SinkDeletesTheUnknown,
    SinkHidesAFailure,
    SinkForgetsItsSource,
    FilesCountAsTheWhole,
}

/// `KOLLECT_SEEDS` is one seed, or `FROM..TO`.
fn seeds() -> Range<u64> {
    let Ok(text) = std::env::var("KOLLECT_SEEDS") else { return SEEDS };
    let number = |text: &str| text.parse().expect("KOLLECT_SEEDS is a number or FROM..TO");
    match text.split_once("..") {
        Some((from, to)) => number(from)..number(to),
        None => number(&text)..number(&text) + 1,
    }
}

/// The lowest seed that fails.
fn first_failure(seeds: Range<u64>) -> Option<u64> {
    let (next, end) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    let work = || {
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= end.load(Ordering::Relaxed) {
                return;
            }
            if run(seed, None, false).breach.is_some() {
                end.fetch_min(seed, Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    Some(end.into_inner()).filter(|seed| *seed < seeds.end)
}

#[test]
fn no_live_row_is_deleted_and_every_sink_ends_equal_to_the_cluster() {
    let Some(seed) = first_failure(seeds()) else { return };
    let replay = run(seed, None, true);
    let (breach, message) = replay.breach.unwrap_or_else(|| panic!("seed {seed} failed only once"));
    panic!(
        "{}\n\nSeed {seed}: {breach:?}: {message}\n\
         Replay it with: KOLLECT_SEEDS={seed} cargo test -p kollect-runtime --test simulation no_live",
        replay.story.join("\n")
    );
}

#[test]
fn a_seed_always_tells_the_same_story() {
    // Bindings that are due at one instant may run in either order. They share nothing.
    let story = |seed| {
        let mut story = run(seed, None, true).story;
        story.sort();
        story
    };
    for seed in 0..20 {
        let first = story(seed);
        assert!(first.len() > 20 && first == story(seed), "seed {seed}");
    }
}

#[test]
fn a_guarantee_that_is_broken_on_purpose_is_caught() {
    for (sabotage, expected) in [
        (Sabotage::BrokenListCountsAsComplete, Breach::WrongDelete),
        (Sabotage::WatchResumesWithoutAList, Breach::Divergence),
        (Sabotage::BackfillIgnoresTheWatch, Breach::Divergence),
        (Sabotage::StandbyTrustsItsRows, Breach::WrongDelete),
        (Sabotage::SinkDeletesTheUnknown, Breach::WrongDelete),
        (Sabotage::SinkHidesAFailure, Breach::Divergence),
        (Sabotage::SinkForgetsItsSource, Breach::WrongDelete),
        (Sabotage::FilesCountAsTheWhole, Breach::WrongDelete),
    ] {
        let shows = |seed| {
            run(seed, Some(sabotage), false).breach.is_some_and(|(breach, _)| breach == expected)
        };
        assert!(SEEDS.into_iter().any(shows), "no seed shows {sabotage:?} as {expected:?}");
    }
}

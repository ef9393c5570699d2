//! The real engine on a paused clock, among a cluster, people and sinks that a seed makes up.
//!
//! No live row may ever be deleted, an answer that is called whole must be true, and once faults
//! stop every sink must equal the cluster. All are judged by [`model`]. docs/testing.md says how to
//! run more seeds, or replay one.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, reason = "a failed test panics")]

mod answers;
mod clock;
mod cluster;
mod manifests;
mod model;
mod operator;
mod replica;
mod run;
mod sink;
mod steps;
mod store;
mod stranger;
mod stream;
mod timeline;
mod truth;
mod world;

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;

use answers::Tally;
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
    /// Every answer is called whole as of the time that it is about.
    CoverageIsSwitchedOff,
    StreamConfirmsByTheClock,
    CheckVouchesForUnwrittenRows,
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

/// Counts the answers of all seeds, or gives the lowest seed that fails.
fn run_all(seeds: Range<u64>) -> Result<Tally, u64> {
    let tally = Mutex::new(Tally::default());
    let (next, end) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    let work = || {
        loop {
            let seed = next.fetch_add(1, Ordering::Relaxed);
            if seed >= end.load(Ordering::Relaxed) {
                return;
            }
            let outcome = run(seed, None, false);
            tally.lock().unwrap().add(&outcome.tally);
            if !outcome.breaches.is_empty() {
                end.fetch_min(seed, Ordering::Relaxed);
            }
        }
    };
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(work);
        }
    });
    let end = end.into_inner();
    if end < seeds.end { Err(end) } else { Ok(tally.into_inner().unwrap()) }
}

#[test]
fn no_live_row_is_deleted_whole_answers_are_true_and_every_sink_ends_equal_to_the_cluster() {
    let seed = match run_all(seeds()) {
        Ok(tally) => {
            println!("{tally:?}");
            let is_often_whole =
                [tally.present, tally.past].iter().all(|it| it.whole * 6 > it.asked);
            assert!(is_often_whole && tally.narrowed > 0 || seeds().count() < 1000, "{tally:?}");
            return;
        }
        Err(seed) => seed,
    };
    let replay = run(seed, None, true);
    let (breach, message) =
        replay.breaches.first().unwrap_or_else(|| panic!("seed {seed} failed only once"));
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
        (Sabotage::CoverageIsSwitchedOff, Breach::FalseAnswer),
        (Sabotage::StreamConfirmsByTheClock, Breach::FalseAnswer),
        (Sabotage::CheckVouchesForUnwrittenRows, Breach::FalseAnswer),
    ] {
        let shows = |seed: &u64| {
            run(*seed, Some(sabotage), false).breaches.iter().any(|(breach, _)| *breach == expected)
        };
        let seed = SEEDS.into_iter().find(shows);
        let seed = seed.unwrap_or_else(|| panic!("no seed shows {sabotage:?} as {expected:?}"));
        println!("seed {seed} shows {sabotage:?} as {expected:?}");
    }
}

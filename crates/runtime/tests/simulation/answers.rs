//! Asks the stores as a reader would, and judges each answer that is called whole.
//!
//! Rows can be newer than their confirmation. So each row that a store has, and each that it
//! lacks, must have been true at some moment from `confirmedAt` to the time asked about.

use std::collections::BTreeSet;
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Row};

use crate::cluster::NAMESPACES;
use crate::manifests::{INVENTORIES, SinkKind, TARGETS};
use crate::store::describe;
use crate::world::{Breach, StoreId, World};
use crate::{Sabotage, clock};

/// Counts the questions to tables. Each is about one source.
#[derive(Debug, Default)]
pub struct Tally {
    pub present: Share,
    pub past: Share,
    /// Partial answers that became whole when narrowed to some namespace.
    pub narrowed: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Share {
    pub asked: u64,
    pub whole: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        for (ours, theirs) in [(&mut self.present, other.present), (&mut self.past, other.past)] {
            ours.asked += theirs.asked;
            ours.whole += theirs.whole;
        }
        self.narrowed += other.narrowed;
    }
}

/// What a store says of one target at one time.
struct Answer {
    id: StoreId,
    target: &'static str,
    time: Timestamp,
    coverage: Coverage,
}

/// Asks each table about the present, and about a random time since its first write.
pub fn ask(world: &mut World, random: &mut Rng, tally: &mut Tally) {
    for id in INVENTORIES.map(|name| (name, SinkKind::Table)) {
        ask_table(world, id, None, tally);
        let (now, share) = (clock::now(), random.f64());
        let periods = world.stores[&id].periods.values().filter_map(|periods| periods.first());
        if let Some(first) = periods.map(|period| period.valid_from).min() {
            ask_table(world, id, Some(first + now.duration_since(first).mul_f64(share)), tally);
        }
    }
}

/// Asks each table about both sides of every change to its rows or its coverage. Random times
/// seldom fall there.
pub fn ask_about_every_turn(world: &mut World, tally: &mut Tally) {
    for id in INVENTORIES.map(|name| (name, SinkKind::Table)) {
        let store = &world.stores[&id];
        let periods = store.periods.values().flatten();
        let bounds = periods.flat_map(|it| it.valid_to.into_iter().chain([it.valid_from]));
        for time in BTreeSet::from_iter(store.history.times().chain(bounds)) {
            ask_table(world, id, Some(time - clock::TICK), tally);
            ask_table(world, id, Some(time), tally);
        }
    }
}

/// Judges what a store says now. A tree says what was so when its sample was written.
pub fn judge_present(world: &mut World, id: StoreId) {
    let store = &world.stores[&id];
    if id.1 == SinkKind::Table {
        ask_table(world, id, None, &mut Tally::default());
    } else if let Some(time) = store.sampled_at {
        for target in TARGETS {
            if let Some(coverage) = world.stores[&id].coverage.get(target).cloned() {
                judge(world, Answer { id, target, time, coverage });
            }
        }
    }
}

/// Demands that each source is whole that nothing keeps from it.
pub fn judge_liveness(world: &mut World) {
    let mut stores = world.stores.iter().filter(|(id, _)| id.1 != SinkKind::Hook);
    let flaw = stores.find_map(|(id, store)| {
        let model = world.model_if_exported(*id)?;
        TARGETS.into_iter().filter(|target| model.is_healthy(target)).find_map(|target| {
            let coverage = store.coverage.get(target).map(|it| it.clone().at(clock::now()));
            let is_whole = coverage.as_ref().is_some_and(|it| it.state.is_whole());
            (!is_whole)
                .then(|| format!("{id:?} has {:?} for {target}", coverage.as_ref().map(describe)))
        })
    });
    if let Some(flaw) = flaw {
        world.fail(Breach::NeverWhole, flaw);
    }
}

/// How many periods or commits each store has.
pub fn history_lengths(world: &World) -> Vec<(StoreId, usize)> {
    let stores = world.stores.iter();
    stores.map(|(id, it)| (*id, it.commits + it.periods.values().flatten().count())).collect()
}

fn ask_table(world: &mut World, id: StoreId, at: Option<Timestamp>, tally: &mut Tally) {
    let time = at.unwrap_or_else(clock::now);
    for target in TARGETS {
        let store = &world.stores[&id];
        let coverage = match at {
            Some(time) => store.coverage_at(target, time),
            None => store.coverage.get(target).map(|coverage| coverage.clone().at(time)),
        };
        let Some(mut coverage) = coverage else {
            // A reader would call such rows `unrecorded`, which counts as whole.
            if store.history.at(time).is_some_and(|rows| rows.keys().any(|key| key.0 == target)) {
                let when = clock::seconds(time);
                let flaw = format!("{id:?} has rows of {target} without coverage at {when}");
                world.fail(Breach::FalseAnswer, flaw);
            }
            continue;
        };
        if world.sabotage == Some(Sabotage::CoverageIsSwitchedOff) {
            (coverage.state, coverage.confirmed_at) = (CoverageState::Current, Some(time));
        }
        let is_whole = coverage.state.is_whole();
        let share = if at.is_some() { &mut tally.past } else { &mut tally.present };
        share.asked += 1;
        share.whole += u64::from(is_whole);
        let was_judged = judge(world, Answer { id, target, time, coverage });
        tally.narrowed += u64::from(was_judged && !is_whole);
    }
}

/// Judges a whole answer, or a partial one in each namespace in which it is whole. Says whether
/// there was anything to judge.
fn judge(world: &mut World, answer: Answer) -> bool {
    let is_whole_in = |namespace: &&str| {
        let mut narrowed = answer.coverage.clone();
        narrowed.narrow(|it| it == *namespace);
        narrowed.state.is_whole()
    };
    let places = match answer.coverage.state {
        state if state.is_whole() => vec![None],
        CoverageState::Partial => {
            NAMESPACES.into_iter().chain([""]).filter(is_whole_in).map(Some).collect()
        }
        _ => Vec::new(),
    };
    for &place in &places {
        if let Err((breach, flaw)) = verify(world, &answer, place) {
            let (id, target, time) = (answer.id, answer.target, clock::seconds(answer.time));
            let claim = describe(&answer.coverage);
            world.fail(breach, format!("at {time} {id:?} calls {target} {claim}, yet {flaw}"));
        }
    }
    !places.is_empty()
}

fn verify(
    world: &mut World,
    &Answer { id, target, time, ref coverage }: &Answer,
    place: Option<&'static str>,
) -> Result<(), (Breach, String)> {
    let Some(confirmed) = coverage.confirmed_at.filter(|confirmed| *confirmed <= time) else {
        return Err((Breach::FalseAnswer, "nothing had been confirmed by then".to_owned()));
    };
    let longest = Duration::from_secs_f64(3.0 * coverage.interval_seconds.unwrap_or_default());
    if id.1 == SinkKind::Table && confirmed < time - longest {
        return Err((Breach::OldAnswer, format!("that is more than {longest:?} earlier")));
    }
    let World { truth, cluster, stores, judged, .. } = world;
    let history = &stores[&id].history;
    let changes = [truth.changes_by(confirmed), truth.changes_by(time), history.changes_by(time)];
    if !judged.insert((changes, id, target, place)) {
        return Ok(());
    }
    let span = truth.span(cluster, id.0, (confirmed, time));
    if id.1 == SinkKind::Table && !span.has_interval(id.1, coverage.interval_seconds) {
        return Err((Breach::OldAnswer, format!("{longest:?} is not three of its intervals")));
    }
    let rows = history.at(time);
    for (uid, object) in cluster.objects.iter().enumerate() {
        let stored = rows.and_then(|rows| rows.get(&(target, uid))).map(Row::json);
        if place.is_none_or(|only| only == object.namespace)
            && !span.justifies((target, uid), stored.as_deref())
        {
            return Err((Breach::FalseAnswer, format!("it holds {stored:?} for object {uid}")));
        }
    }
    Ok(())
}

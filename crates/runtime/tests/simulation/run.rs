//! One seed from start to end: a spell of faults, and then a calm.

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::{Instant, sleep_until};

use crate::answers::{self, Tally};
use crate::manifests::{one_in, pick};
use crate::model::GRACE;
use crate::operator::Operator;
use crate::steps::{Stage, Step};
use crate::world::{Breach, World};
use crate::{Sabotage, clock};

const STEPS: Range<usize> = 10..50;
/// Milliseconds after a step: on both sides of each batch window, grace and deadline.
const PAUSES: [u64; 10] = [0, 0, 1, 30, 30, 500, 3_000, 3_000, 12_000, 70_000];
/// Seconds. Together they outlast a hanging call and its retry, and fall far short of the hourly
/// comparison, which would hide most errors.
const CALM: [u64; 3] = [31, 160, 65];
/// Seconds after the calm, in which no history may grow. They outlast each interval but the hour.
const IDLE: u64 = 125;
/// What happens while no operator runs, and the milliseconds after each.
const STEPS_IN_AN_OUTAGE: [Step; 4] =
    [Step::CreateObject, Step::ChangeObject, Step::DeleteObject, Step::EditTarget];
const PAUSES_IN_AN_OUTAGE: [u64; 4] = [500, 12_000, 70_000, 400_000];

#[derive(Default)]
pub struct Outcome {
    pub breaches: Vec<(Breach, String)>,
    pub tally: Tally,
    pub story: Vec<String>,
}

pub fn run(seed: u64, sabotage: Option<Sabotage>, tells: bool) -> Outcome {
    let outcome = catch_unwind(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            clock::start();
            let mut random = Rng::with_seed(seed);
            let world = Arc::new(Mutex::new(World::new(&mut random, sabotage, tells)));
            let operator = Operator::new(&world, one_in(&mut random, 3));
            Run { world, operator, random, tally: Tally::default() }.play().await
        })
    });
    let panicked = (Breach::Panic, "see the message above".to_owned());
    outcome.unwrap_or(Outcome { breaches: vec![panicked], ..Outcome::default() })
}

struct Run {
    world: Arc<Mutex<World>>,
    operator: Operator,
    random: Rng,
    tally: Tally,
}

impl Run {
    async fn play(mut self) -> Outcome {
        self.act(|stage| stage.set_up());
        if !one_in(&mut self.random, 4) {
            self.catch_up();
            let length = pick(&mut self.random, &[Duration::from_secs(1), GRACE * 2]);
            self.pause(length).await;
        }
        let mix = Step::mix(&mut self.random);
        for _ in 0..self.random.usize(STEPS) {
            let step = pick(&mut self.random, &mix);
            self.take(step).await;
        }
        self.calm_down().await;
        let mut world = self.world.lock().unwrap();
        answers::ask_about_every_turn(&mut world, &mut self.tally);
        let (breaches, story) = (std::mem::take(&mut world.breaches), world.story.take());
        Outcome { breaches, tally: self.tally, story: story.unwrap_or_default() }
    }

    async fn take(&mut self, step: Step) {
        if step == Step::ShutDown {
            self.operator.leader.pipeline.stop_exporting(Duration::from_secs(5)).await;
        }
        if step == Step::Outage {
            self.act(|Stage { world, operator, .. }| operator.kill(world));
            for _ in 0..self.random.usize(1..4) {
                let step = pick(&mut self.random, &STEPS_IN_AN_OUTAGE);
                self.act(|stage| stage.take(step));
                let length = pick(&mut self.random, &PAUSES_IN_AN_OUTAGE);
                self.pause(Duration::from_millis(length)).await;
            }
        }
        if let Step::ExportBy(stranger) = step {
            stranger.export(&self.world, &mut self.random).await;
        }
        self.act(|stage| stage.take(step));
        self.act_on_streams(|Stage { world, operator, random }| {
            let lags = |random: &mut Rng| one_in(random, 3);
            for replica in operator.standby.iter_mut().chain([&mut operator.leader]) {
                for _ in 0..pick(random, &[0, 1, 2, 4, 12]) {
                    if !replica.advance(world, random, lags) {
                        break;
                    }
                }
            }
        });
        // Otherwise a stream would nearly always be behind, and few answers whole.
        if one_in(&mut self.random, 3) {
            self.catch_up();
        }
        match pick(&mut self.random, &PAUSES) {
            0 => {}
            pause => self.pause(Duration::from_millis(pause)).await,
        }
    }

    /// Lets time pass, in which watches are renewed but take no event. Then asks some questions.
    async fn pause(&mut self, length: Duration) {
        let end = Instant::now() + length;
        while Instant::now() < end {
            let due = {
                let (world, operator) = (self.world.lock().unwrap(), &mut self.operator);
                let replicas = operator.standby.iter_mut().chain([&mut operator.leader]);
                replicas.filter_map(|replica| replica.renew_watches(&world)).fold(end, Instant::min)
            };
            sleep_until(due).await;
        }
        answers::ask(&mut self.world.lock().unwrap(), &mut self.random, &mut self.tally);
    }

    async fn calm_down(&mut self) {
        self.act(|Stage { world, .. }| {
            world.tell(format_args!("faults stop"));
            world.cluster.obstacles.clear();
            world.stores.values_mut().for_each(|store| store.faults = 0);
        });
        for seconds in CALM {
            self.catch_up();
            self.pause(Duration::from_secs(seconds)).await;
        }
        let before = {
            let world = &mut *self.world.lock().unwrap();
            world.judge_convergence();
            answers::judge_liveness(world);
            answers::history_lengths(world)
        };
        self.pause(Duration::from_secs(IDLE)).await;
        let world = &mut *self.world.lock().unwrap();
        answers::judge_liveness(world);
        let after = answers::history_lengths(world);
        if after != before {
            world.fail(
                Breach::IdleWrite,
                format!("the histories grew from {before:?} to {after:?}"),
            );
        }
    }

    fn catch_up(&mut self) {
        self.act_on_streams(
            |Stage { world, operator, random }| {
                while operator.leader.advance(world, random, |_| false) {}
            },
        );
    }

    /// For what changes the cluster or the configuration.
    fn act(&mut self, action: impl FnOnce(&mut Stage<'_>)) {
        let world = &mut *self.world.lock().unwrap();
        action(&mut Stage { world, operator: &mut self.operator, random: &mut self.random });
        world.note_excuses();
        world.truth.record(&world.cluster, &world.manifests);
    }

    fn act_on_streams(&mut self, action: impl FnOnce(Stage<'_>)) {
        let world = &mut *self.world.lock().unwrap();
        self.operator.keep_house(world);
        action(Stage { world, operator: &mut self.operator, random: &mut self.random });
    }
}

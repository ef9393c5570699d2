//! One seed from start to end: a spell of faults, and then a calm.

use std::ops::Range;
use std::panic::catch_unwind;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::sleep;

use crate::Sabotage;
use crate::manifests::{one_in, pick};
use crate::model::GRACE;
use crate::operator::Operator;
use crate::steps::{Stage, Step};
use crate::world::{Breach, World};

const STEPS: Range<usize> = 10..50;
/// Milliseconds after a step: on both sides of each batch window, grace and deadline.
const PAUSES: [u64; 10] = [0, 0, 1, 30, 30, 500, 3_000, 3_000, 12_000, 70_000];
/// Seconds. Together they outlast a hanging call and its retry, and fall far short of the hourly
/// comparison, which would hide most errors.
const CALM: [u64; 3] = [31, 160, 65];

#[derive(Default)]
pub struct Outcome {
    pub breach: Option<(Breach, String)>,
    pub story: Vec<String>,
}

pub fn run(seed: u64, sabotage: Option<Sabotage>, tells: bool) -> Outcome {
    let outcome = catch_unwind(|| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
            let mut random = Rng::with_seed(seed);
            let world = Arc::new(Mutex::new(World::new(&mut random, sabotage, tells)));
            let operator = Operator::new(&world, one_in(&mut random, 3));
            Run { world, operator, random }.play().await
        })
    });
    let panicked = (Breach::Panic, "see the message above".to_owned());
    outcome.unwrap_or(Outcome { breach: Some(panicked), story: Vec::new() })
}

struct Run {
    world: Arc<Mutex<World>>,
    operator: Operator,
    random: Rng,
}

impl Run {
    async fn play(mut self) -> Outcome {
        self.act(|stage| stage.set_up());
        if !one_in(&mut self.random, 4) {
            self.catch_up();
            sleep(pick(&mut self.random, &[Duration::from_secs(1), GRACE * 2])).await;
        }
        let mix = Step::mix(&mut self.random);
        for _ in 0..self.random.usize(STEPS) {
            let step = pick(&mut self.random, &mix);
            self.take(step).await;
        }
        self.calm_down().await;
        let mut world = self.world.lock().unwrap();
        Outcome { breach: world.breach.take(), story: world.story.take().unwrap_or_default() }
    }

    async fn take(&mut self, step: Step) {
        if step == Step::ShutDown {
            self.operator.leader.pipeline.stop_exporting(Duration::from_secs(5)).await;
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
        match pick(&mut self.random, &PAUSES) {
            0 => {}
            pause => sleep(Duration::from_millis(pause)).await,
        }
    }

    async fn calm_down(&mut self) {
        self.act(|Stage { world, .. }| {
            world.tell(format_args!("faults stop"));
            world.cluster.obstacles.clear();
            world.stores.values_mut().for_each(|store| store.faults = 0);
        });
        for seconds in CALM {
            self.act_on_streams(
                |Stage { world, operator, random }| {
                    while operator.leader.advance(world, random, |_| false) {}
                },
            );
            sleep(Duration::from_secs(seconds)).await;
        }
        self.world.lock().unwrap().judge_convergence();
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
    }

    fn act_on_streams(&mut self, action: impl FnOnce(Stage<'_>)) {
        let world = &mut *self.world.lock().unwrap();
        self.operator.keep_house(world);
        action(Stage { world, operator: &mut self.operator, random: &mut self.random });
    }
}

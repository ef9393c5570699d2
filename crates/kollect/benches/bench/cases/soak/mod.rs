//! Two replicas under churn, while they and every server around them are killed and cut off in
//! turn. docs/testing.md says what it demands.

mod answers;
mod churn;
mod faults;
mod records;
mod relay;
mod replica;
mod scene;

use std::env;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use jiff::Timestamp;

use self::answers::Answer;
use self::churn::Churn;
use self::faults::{AGAINST_THE_LEADER, AROUND_THE_LEADER, Fault};
use self::scene::Scene;
use super::Case;
use crate::figures::{Amount, Figure, median};

pub const CASE: Case =
    Case { name: "soak", about: "kill and cut off everything in turn, for ten minutes", run };

const LENGTH_VARIABLE: &str = "KOLLECT_SOAK_SECONDS";
const LENGTH: u64 = 600;
/// Buffers and allocators settle at somewhat different sizes after each fault.
const MEMORY_GROWTH: f64 = 1.2;

fn run() -> anyhow::Result<Vec<Figure>> {
    let seconds = env::var(LENGTH_VARIABLE).map_or(Ok(LENGTH), |text| text.parse());
    let length = Duration::from_secs(seconds.context(format!("{LENGTH_VARIABLE} is no number"))?);
    let mut scene = Scene::start()?;
    let outcome = soak(&mut scene, length);
    if outcome.is_err() {
        scene.replicas.iter().for_each(|replica| eprintln!("{}", replica.logs()));
    }
    outcome
}

fn soak(scene: &mut Scene, length: Duration) -> anyhow::Result<Vec<Figure>> {
    let churn = Churn::start(&scene.api)?;
    scene.recover()?;
    let (began, began_at, mut recoveries) = (Instant::now(), Timestamp::now(), Vec::new());
    let mut strike = |scene: &mut Scene, fault: Fault| {
        fault.strike(scene).with_context(|| format!("{fault:?}"))?;
        let took = scene.recover().with_context(|| format!("after {fault:?}"))?;
        eprintln!("  {:4} s  {fault:?}: caught up in {took:.1?}", began.elapsed().as_secs());
        recoveries.push(took.as_secs_f64());
        anyhow::Ok(())
    };
    let all = Vec::from_iter(AGAINST_THE_LEADER.iter().chain(&AROUND_THE_LEADER));
    for (index, fault) in all.iter().cycle().enumerate() {
        if index >= all.len() && began.elapsed() > length / 2 {
            break;
        }
        strike(scene, **fault)?;
    }
    // A leak shows only in a process that lives, so one leader is left to see the rest through.
    let (round, mut memory, mut pid) = (AROUND_THE_LEADER.len(), Vec::new(), 0);
    for fault in AROUND_THE_LEADER.iter().cycle() {
        if memory.len() >= 2 * round && began.elapsed() > length {
            break;
        }
        strike(scene, *fault)?;
        let leader = scene.leader()?;
        if std::mem::replace(&mut pid, leader.pid()) != pid {
            memory.clear();
        }
        memory.push(leader.memory()?);
    }

    let (took, churned) = (began.elapsed(), churn.stop()?);
    scene.recover()?;
    let records = [records::of_postgres(scene)?, records::of_git(scene)?, records::of_nats(scene)?];
    let objects = records::by_kubectl(scene);
    for record in &records {
        record.check(&objects, &churned)?;
    }
    let (whole_past, other_past): (Vec<_>, Vec<_>) =
        Answer::of_the_past(scene, began_at)?.into_iter().partition(|it| it.is_whole);
    scene.answers.iter().chain(&whole_past).try_for_each(|answer| answer.check(&churned))?;
    let whole = scene.answers.iter().filter(|answer| answer.is_whole).count();
    ensure!(whole > 0 && !whole_past.is_empty(), "no answer is whole");
    scene.verify()?;
    let [first, last] = [&memory[..round], &memory[memory.len() - round..]]
        .map(|samples| median(samples.iter().copied()));
    ensure!(last <= first * MEMORY_GROWTH, "the leader's memory grows, in bytes: {memory:?}");

    let longest = recoveries.iter().copied().fold(0.0, f64::max);
    let deletions = records.iter().map(|record| record.deletions.len()).sum();
    Ok(vec![
        Figure::new("length", Amount::Seconds(took.as_secs_f64())),
        Figure::new("faults", Amount::Count(recoveries.len())),
        Figure::new("changes", Amount::Count(churned.changes)),
        Figure::new("deletions in sinks, all rightful", Amount::Count(deletions)),
        Figure::new("answers, all true as confirmed", Amount::Count(scene.answers.len())),
        Figure::new("of these, not whole", Amount::Count(scene.answers.len() - whole)),
        Figure::new("past times called whole, all true", Amount::Count(whole_past.len())),
        Figure::new("past times not whole", Amount::Count(other_past.len())),
        Figure::new("time to catch up, median", Amount::Seconds(median(recoveries))),
        Figure::new("time to catch up, longest", Amount::Seconds(longest)),
        Figure::new("leader's memory, last round", Amount::Bytes(last))
            .beside("first round", Amount::Bytes(first))
            .ratio_at_most(MEMORY_GROWTH),
    ])
}

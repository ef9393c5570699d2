//! Runs each KollectConnectionTest once per generation.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kollect_api::Kind;
use kollect_engine::{Key, Plan, Task, TestPlan, reason};
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::probes::{LastOutcome, Outcome, Prober};
use crate::resources::{Resource, Resources};

/// A test is often applied together with its sink and Secret, and may be seen before them.
const PATIENCE: Duration = Duration::from_secs(2);
/// Per namespace, so that a flood of tests opens few connections and delays no other tenant.
const CONCURRENT_PROBES: usize = 4;

#[derive(Default)]
pub(crate) struct ConnectionTests {
    runs: BTreeMap<Key, Run>,
    turns: BTreeMap<String, Arc<Semaphore>>,
}

struct Run {
    /// The test's UID and generation.
    of: (String, i64),
    seen_at: Instant,
    outcome: LastOutcome,
    probing: Option<Task>,
}

/// When the test got the result for its present spec.
pub(crate) fn completed_at(test: &Resource) -> Option<Timestamp> {
    let status = &test.status;
    let is_done =
        status["completed"] == true && status["observedGeneration"] == test.metadata.generation;
    status["completedAt"].as_str().filter(|_| is_done)?.parse().ok()
}

impl ConnectionTests {
    /// `None` while the test runs, and again once its status holds the result.
    pub fn finished(&self, test: &Key) -> Option<Outcome> {
        self.runs.get(test)?.outcome.borrow().clone()
    }

    /// Starts the tests that are due, and forgets those that are gone or have their result.
    pub fn advance(&mut self, prober: &Prober, plan: &Plan, resources: &Resources) {
        let mut earlier = std::mem::take(&mut self.runs);
        self.turns.retain(|_, turns| Arc::strong_count(turns) > 1);
        for (key, planned) in &plan.tests {
            let test = resources.all.get(&(Kind::ConnectionTest, key.clone()));
            let Some(test) = test.filter(|test| completed_at(test).is_none()) else { continue };
            let of = (test.metadata.uid.clone(), test.metadata.generation);
            let mut run = earlier.remove(key).filter(|run| run.of == of).unwrap_or_else(|| Run {
                of,
                seen_at: Instant::now(),
                outcome: LastOutcome::default(),
                probing: None,
            });
            if run.probing.is_none() && run.outcome.borrow().is_none() {
                self.begin(prober, &mut run, planned);
            }
            self.runs.insert(key.clone(), run);
        }
    }

    fn begin(&mut self, prober: &Prober, run: &mut Run, planned: &TestPlan) {
        let lacks_something = planned.sink.is_err() || planned.profile_problem.is_some();
        match &planned.sink {
            Err(problem) if problem.reason == reason::SECRET_PENDING => {}
            _ if lacks_something && run.seen_at.elapsed() < PATIENCE => {}
            Err(problem) => {
                let (result, at) = (Err(problem.clone()), Timestamp::now());
                run.outcome.send_replace(Some(Outcome { result, latency: None, at }));
            }
            Ok(sink) => {
                let turns = self.turns.entry(sink.namespace.clone());
                let turns =
                    turns.or_insert_with(|| Semaphore::new(CONCURRENT_PROBES).into()).clone();
                let (prober, sink, outcome) = (prober.clone(), sink.clone(), run.outcome.clone());
                run.probing = Some(Task::spawn(async move {
                    let _turn = turns.acquire().await;
                    prober.probe(&sink, &outcome).await;
                }));
            }
        }
    }
}

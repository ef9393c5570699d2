//! Keeps one costly expression from holding up the other targets on its kind.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

use crate::ObjectId;

/// How many objects in a row must reach the cost limit. One huge object may do so by itself.
const COSTLY_OBJECTS_IN_A_ROW: usize = 8;
const TRIAL_INTERVAL: Duration = Duration::from_secs(10);

/// Opens when object after object reaches the cost limit. While it is open, objects fail without
/// being evaluated, except for an occasional trial.
#[derive(Debug, Default)]
pub(crate) struct CircuitBreaker(Mutex<State>);

#[derive(Debug, Default)]
struct State {
    costly: Vec<ObjectId>,
    cause: String,
    next_trial: Option<Instant>,
}

/// All are equal, so that the breaker's state plays no part in comparing feeds.
impl PartialEq for CircuitBreaker {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl CircuitBreaker {
    /// Fails with the reason when the next object is not to be evaluated.
    pub fn admit(&self) -> Result<(), String> {
        let state = self.lock();
        match state.next_trial {
            Some(trial) if Instant::now() < trial => {
                Err(format!("not evaluated, as object after object ended with: {}", state.cause))
            }
            _ => Ok(()),
        }
    }

    /// Notes an evaluation; `cost_limit` is the error's text if it reached the limit.
    pub fn note(&self, object: &ObjectId, cost_limit: Option<&str>) {
        let mut state = self.lock();
        let Some(cause) = cost_limit else {
            *state = State::default();
            return;
        };
        if state.costly.len() < COSTLY_OBJECTS_IN_A_ROW && !state.costly.contains(object) {
            state.costly.push(object.clone());
        }
        if state.costly.len() == COSTLY_OBJECTS_IN_A_ROW {
            cause.clone_into(&mut state.cause);
            state.next_trial = Some(Instant::now() + TRIAL_INTERVAL);
        }
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

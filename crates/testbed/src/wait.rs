//! Polls for a condition, so that no test depends on how fast the machine is.

use std::fmt::Debug;
use std::thread;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Waits until `condition` holds. Panics after a minute, naming `what` was awaited.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    wait_at_most(DEADLINE, what, condition);
}

#[track_caller]
pub(crate) fn wait_at_most(deadline: Duration, what: &str, condition: impl FnMut() -> bool) {
    assert!(poll(deadline, condition), "gave up after {deadline:?} waiting for {what}");
}

/// Waits until `read` gives `expected`. Panics after a minute, showing the last value.
#[track_caller]
pub fn wait_for_eq<T, U>(what: &str, mut read: impl FnMut() -> T, expected: U)
where
    T: PartialEq<U> + Debug,
    U: Debug,
{
    let mut last = read();
    let arrived = last == expected
        || poll(DEADLINE, || {
            last = read();
            last == expected
        });
    assert!(
        arrived,
        "gave up after {DEADLINE:?} waiting for {what}\nexpected: {expected:?}\n    last: {last:?}"
    );
}

fn poll(deadline: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    let mut pause = FIRST_PAUSE;
    while !condition() {
        if started.elapsed() > deadline {
            return false;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
    true
}

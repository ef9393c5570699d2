//! The time of day in a run. It follows tokio's paused clock, on the run's own thread.

use std::cell::Cell;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// 2026-01-01.
const BEGINNING: Timestamp = Timestamp::constant(1_767_225_600, 0);
pub const TICK: Duration = Duration::from_micros(1);

thread_local! {
    static STARTED: Cell<Option<Instant>> = const { Cell::new(None) };
    static TICKS: Cell<u32> = const { Cell::new(0) };
}

pub fn start() {
    STARTED.set(Some(Instant::now()));
    TICKS.set(0);
}

pub fn now() -> Timestamp {
    BEGINNING + (STARTED.get().unwrap().elapsed() + TICK * TICKS.get())
}

/// A time that nothing else has. So a change lies clearly before or after each confirmation,
/// although the paused clock stands still between them.
pub fn tick() -> Timestamp {
    TICKS.set(TICKS.get() + 2);
    now() - TICK
}

/// A time as the story tells it.
pub fn seconds(time: Timestamp) -> f64 {
    time.duration_since(BEGINNING).as_secs_f64()
}

//! Keeps all writers of a branch together within the six pushes a minute that GitHub advises.
//!
//! They share nothing but the branch's last commit, which says when it was made and how long its
//! writer had waited. That is enough for a queue: the later a writer began to wait than that one,
//! the longer it leaves the next turn to others. The push's lease lets only one take a turn.

use std::time::Duration;

use jiff::Timestamp;

use super::repository::{Repository, Tip};
use crate::files::Result;

const TRAILER: &str = "Kollect-Waited: ";

/// The least seconds from one commit to the next. The one over ten allows for slow pushes.
const SHORTEST_GAP: i64 = 11;
/// The most seconds that a writer leaves an unused turn to others.
const LONGEST_GAP: i64 = 60;
/// A writer that began to wait this many seconds later leaves the turn to others for one more.
const SECONDS_PER_PLACE: i64 = 4;
/// A writer that has waited this many seconds longer than the one that was served is passed over.
const PASSED_OVER_AFTER: i64 = 120;
/// A writer that is passed over this often in a row pushes out of turn. It is too slow to win one,
/// or others do not take turns.
const MOST_TIMES_PASSED_OVER: u32 = 8;
/// A writer that does not ask for this many seconds has nothing left to push.
const PLACE_LAPSES_AFTER: i64 = 3 * LONGEST_GAP;

/// The branch's last commit. Its times are in Unix seconds.
#[derive(Clone, Copy)]
pub(super) struct LastCommit {
    made: i64,
    waiting_since: i64,
}

impl LastCommit {
    pub(super) fn read(git: &Repository<'_>, tip: &Tip) -> Result<Option<Self>> {
        let Some(tip) = tip else { return Ok(None) };
        let log = git.run(&["log", "--max-count=1", "--format=%ct%n%B", tip])?;
        let mut lines = log.lines();
        let made: Option<i64> = lines.next().and_then(|time| time.parse().ok());
        let waited = |line: &str| line.strip_prefix(TRAILER)?.strip_suffix('s')?.parse().ok();
        let waited: u32 = lines.rev().find_map(waited).unwrap_or_default();
        Ok(made.map(|made| Self { made, waiting_since: made.saturating_sub(waited.into()) }))
    }
}

/// A turn that the inventories of one writer wait for together, to go out in one push.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub(super) place: Place,
    now: Timestamp,
    /// When those that were put off ask again.
    due: Option<Timestamp>,
}

impl Turn {
    /// The turn of a writer that asks now.
    pub(super) fn at(now: Timestamp, earlier: Option<Self>) -> Self {
        let is_ahead =
            |due: &Timestamp| now < *due && due.duration_since(now).as_secs() < PLACE_LAPSES_AFTER;
        let due = earlier.and_then(|it| it.due).filter(is_ahead);
        Self { place: Place::at(now, earlier.map(|it| it.place)), now, due }
    }

    /// When to ask again, or `None` if the turn has come. It does not come before the others ask.
    pub(super) fn due(&mut self, last: Option<LastCommit>) -> Option<Timestamp> {
        self.due = self.due.or_else(|| self.now.checked_add(self.place.wait(last)?).ok());
        self.due
    }
}

/// A writer's place in the queue. Its times are in Unix seconds.
#[derive(Clone, Copy)]
pub(super) struct Place {
    waiting_since: i64,
    last_asked: i64,
    lost_races: u32,
    times_passed_over: u32,
}

impl Place {
    /// The place of a writer that asks now: the one that it had, or the last.
    fn at(now: Timestamp, earlier: Option<Self>) -> Self {
        let now = now.as_second();
        let last =
            Self { waiting_since: now, last_asked: now, lost_races: 0, times_passed_over: 0 };
        let kept = earlier.filter(|it| (now - it.last_asked).abs() < PLACE_LAPSES_AFTER);
        Self { last_asked: now, ..kept.unwrap_or(last) }
    }

    /// When to ask again, or `None` if it is this writer's turn.
    fn wait(&mut self, last: Option<LastCommit>) -> Option<Duration> {
        let (last, now) = (last?, self.last_asked);
        let later_by = self.waiting_since.saturating_sub(last.waiting_since);
        self.times_passed_over =
            if later_by < -PASSED_OVER_AFTER { self.times_passed_over + 1 } else { 0 };
        let gap = (SHORTEST_GAP + later_by / SECONDS_PER_PLACE).clamp(SHORTEST_GAP, LONGEST_GAP);
        // A commit from a clock that is ahead counts as made now.
        let seconds = last.made.min(now) + gap - now;
        if seconds <= 0 || self.times_passed_over >= MOST_TIMES_PASSED_OVER {
            return None;
        }
        // Writers that began to wait together spread out further with each race. One that is due
        // before the rest must not.
        let races = if later_by > -SHORTEST_GAP / 2 { self.lost_races.min(2) } else { 0 };
        let spread = Duration::from_secs(1 << (2 * races));
        Some(Duration::from_secs(seconds.unsigned_abs()) + spread.mul_f64(fastrand::f64()))
    }

    pub(super) fn lose_race(&mut self) {
        self.lost_races += 1;
    }

    /// The trailer that tells the others how long this writer has waited, if it has.
    pub(super) fn trailer(&self) -> Option<String> {
        let waited = self.last_asked - self.waiting_since;
        (waited > 0).then(|| format!("{TRAILER}{waited}s"))
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;
    use std::collections::BinaryHeap;

    use super::*;

    const HOUR: u64 = 3_600_000;

    /// What writers did that always have a change. Times are in milliseconds.
    struct Run {
        /// The time and the writer of each push that landed.
        pushes: Vec<(u64, usize)>,
        lost_races: usize,
    }

    /// Runs writers for six hours. Each needs its own time from a fetch to the end of its push.
    fn run(latencies: &[u64]) -> Run {
        fastrand::seed(1);
        let mut run = Run { pushes: Vec::new(), lost_races: 0 };
        let (mut last, mut places) = (None, vec![None; latencies.len()]);
        // A writer fetches, or its push arrives for the branch that had this many commits.
        let starts = (0..latencies.len()).map(|writer| Reverse((0, writer, None)));
        let mut events = BinaryHeap::from_iter(starts);
        while let Some(Reverse((time, writer, parent))) =
            events.pop().filter(|it| it.0.0 < 6 * HOUR)
        {
            let (pause, parent) = match (parent, &mut places[writer]) {
                (Some(parent), Some(Place { last_asked, waiting_since, .. }))
                    if parent == run.pushes.len() =>
                {
                    last = Some(LastCommit { made: *last_asked, waiting_since: *waiting_since });
                    run.pushes.push((time, writer));
                    places[writer] = None;
                    (2000, None)
                }
                (Some(_), Some(place)) => {
                    run.lost_races += 1;
                    place.lose_race();
                    (0, None)
                }
                (_, place) => {
                    let now = Timestamp::from_millisecond(time as i64).unwrap();
                    let asking = Place::at(now, *place);
                    match place.insert(asking).wait(last) {
                        Some(wait) => (wait.as_millis() as u64, None),
                        None => (latencies[writer], Some(run.pushes.len())),
                    }
                }
            };
            events.push(Reverse((time + pause, writer, parent)));
        }
        run
    }

    impl Run {
        fn longest_wait(&self, writer: usize) -> u64 {
            let own = self.pushes.iter().filter(|push| push.1 == writer).map(|push| push.0);
            let times = Vec::from_iter([0].into_iter().chain(own).chain([6 * HOUR]));
            times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap()
        }
    }

    #[test]
    fn any_number_of_writers_push_six_times_a_minute_at_most_and_each_in_turn() {
        for writers in [1, 2, 5, 20, 100] {
            let run = run(&Vec::from_iter((0..writers).map(|n| 300 + n % 10 * 300)));
            assert!(run.pushes.windows(7).all(|seven| seven[6].0 - seven[0].0 > 60_000));
            let longest = (0..writers as usize).map(|n| run.longest_wait(n)).max().unwrap();
            assert!(longest < 30_000 * writers, "one of {writers} waited {longest} ms");
            assert!(run.lost_races < 2 * run.pushes.len(), "{writers} lost {}", run.lost_races);
        }
    }

    #[test]
    fn a_writer_is_not_held_up_for_good_by_pushes_out_of_turn_or_by_a_wrong_clock() {
        for ahead in [0, 86_400] {
            let (mut now, mut place) = (Timestamp::UNIX_EPOCH, None);
            loop {
                let made = now.as_second() + ahead;
                let last = LastCommit { made, waiting_since: made };
                let asking = Place::at(now, place);
                let Some(wait) = place.insert(asking).wait(Some(last)) else { break };
                now += wait;
                assert!(now.as_second() < 240);
            }
        }
    }
}

//! Tells two live writers apart that have one identity, as after a restore of etcd.
//!
//! A record says when its process started. One that started earlier than the process that reads it
//! is a predecessor. One that started later ran beside it, and is recorded as stopped.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

/// A process that is stopped within this time of its start may try once more after it: the other
/// may have been the old pod of a rolling update.
const HANDOVER: SignedDuration = SignedDuration::from_secs(120);
const MOST_STOPPED: usize = 8;

/// The process that wrote a record, and those that may not write again.
#[derive(Debug, Default)]
pub(super) struct Process {
    /// `None` for a single run of the command line.
    pub started: Option<Timestamp>,
    /// When each started and when it was stopped, newest first.
    stopped: Vec<(Timestamp, Timestamp)>,
}

impl Process {
    /// Reads what `Display` wrote.
    pub fn parse(text: &str) -> Self {
        let pair = |word: &str| {
            let (started, at) = word.strip_prefix("stopped=")?.split_once('/')?;
            Some((started.parse().ok()?, at.parse().ok()?))
        };
        let started = text.split(' ').find_map(|word| word.strip_prefix("started=")?.parse().ok());
        Self { started, stopped: text.split(' ').filter_map(pair).collect() }
    }

    /// Whether the process with this start must not write.
    pub fn has_stopped(&self, process: Option<Timestamp>, now: Timestamp) -> bool {
        self.stopped.iter().any(|&(started, at)| {
            let is_handover = |time: Timestamp| time.duration_since(started) < HANDOVER;
            Some(started) == process && (is_handover(now) || !is_handover(at))
        })
    }

    /// Whether it stops a process that `other` would let write.
    pub fn stops_more_than(&self, other: &Self, now: Timestamp) -> bool {
        let mut processes = self.stopped.iter().map(|&(started, _)| Some(started));
        processes.any(|it| self.has_stopped(it, now) && !other.has_stopped(it, now))
    }

    /// What the process with this start records in its place.
    pub fn followed_by(mut self, started: Option<Timestamp>, now: Timestamp) -> Self {
        if let (Some(theirs), Some(ours)) = (self.started, started)
            && theirs > ours
        {
            self.stopped.retain(|(stopped, _)| *stopped != theirs);
            self.stopped.insert(0, (theirs, now));
            self.stopped.truncate(MOST_STOPPED);
        }
        Self { started, ..self }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let started = self.started.map(|time| format!("started={time}"));
        let stopped = self.stopped.iter().map(|(started, at)| format!("stopped={started}/{at}"));
        f.write_str(&Vec::from_iter(started.into_iter().chain(stopped)).join(" "))
    }
}

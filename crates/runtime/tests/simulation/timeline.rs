//! A value, with each that it had before.

use jiff::Timestamp;

pub struct Timeline<T>(Vec<(Timestamp, T)>);

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> Timeline<T> {
    pub fn record(&mut self, time: Timestamp, value: T) {
        assert!(self.times().last() <= Some(time));
        if self.0.last().is_none_or(|(_, last)| *last != value) {
            self.0.push((time, value));
        }
    }

    /// When it changed.
    pub fn times(&self) -> impl Iterator<Item = Timestamp> {
        self.0.iter().map(|(time, _)| *time)
    }

    /// How often it had changed by then.
    pub fn changes_by(&self, time: Timestamp) -> usize {
        self.0.partition_point(|(since, _)| *since <= time)
    }

    pub fn at(&self, time: Timestamp) -> Option<&T> {
        self.during(time, time).next()
    }

    /// Its values from one time to another, newest first.
    pub fn during(&self, from: Timestamp, to: Timestamp) -> impl Iterator<Item = &T> {
        let span = self.changes_by(from).saturating_sub(1)..self.changes_by(to);
        self.0[span].iter().rev().map(|(_, value)| value)
    }
}

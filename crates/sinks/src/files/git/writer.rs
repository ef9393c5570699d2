//! The exports and checks of the sinks that write one branch with one login, as blocking code.

use std::sync::Arc;
use std::time::Instant;

use kollect_engine::{Check, ErrorClass, ExportOutcome, SinkError};

use super::batch::{Batch, Entry, Request};
use super::known::Known;
use super::local;
use super::pace::Turn;
use super::repository::Tip;
use super::session::Session;
use crate::files::Result;
use crate::files::protocol::Layout;

/// What those sinks keep between calls. All of it can be lost at any time.
pub(super) struct Writer {
    session: Session,
    known: Known,
    /// When the last check began that asked the remote.
    checked_at: Option<Instant>,
    turn: Option<Turn>,
}

impl AsMut<Session> for Writer {
    fn as_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}

impl Writer {
    pub(super) fn new(session: Session) -> Self {
        Self { session, known: Known::default(), checked_at: None, turn: None }
    }

    /// The last tip that it saw.
    pub(super) fn tip(&self) -> &Tip {
        &self.known.tip
    }

    /// Gives each request's outcome, in order. With `is_behind`, others are known to have pushed.
    pub(super) fn export(
        &mut self,
        requests: &[&Request],
        is_behind: bool,
    ) -> Vec<Result<ExportOutcome>> {
        let had_cache = self.session.has_cache();
        let mut outcomes = self.store(requests, is_behind);
        let failed = requests.iter().zip(&mut outcomes).filter(|it| may_pass(it.1));
        let (requests, failures): (Vec<&Request>, Vec<_>) = failed.unzip();
        // The cache may have been damaged since the last call. It stays unless a new one does
        // better, so that one inventory's failure costs the others no comparison.
        if had_cache && !requests.is_empty() {
            let mut new = Self { turn: self.turn, ..Self::new(self.session.without_cache()) };
            let again = new.store(&requests, true);
            if again.iter().any(Result::is_ok) {
                *self = new;
            }
            failures.into_iter().zip(again).for_each(|(failure, outcome)| *failure = outcome);
        }
        self.compact();
        outcomes
    }

    fn store(&mut self, requests: &[&Request], is_behind: bool) -> Vec<Result<ExportOutcome>> {
        let mut entries = Vec::from_iter(requests.iter().copied().map(Entry::new));
        let Self { session, known, turn, .. } = self;
        let Session { settings, children, .. } = &*session;
        let created = local::creatable(settings)
            .map_or(Ok(()), |path| local::create(path, &settings.branch, children));
        let stored = created.and_then(|()| {
            session
                .open(|git| Batch { git, known, turn, declined: 0 }.store(&mut entries, is_behind))
        });
        if stored.is_err() {
            self.reset();
        }
        let failure = stored.err().unwrap_or_else(|| SinkError::transient("nothing was stored"));
        Vec::from_iter(entries.into_iter().map(|it| it.outcome.unwrap_or(Err(failure.clone()))))
    }

    /// Checks whether an inventory's files are as its last export left them. One request to the
    /// remote serves all the checks that were `asked` for before it.
    pub(super) fn check(&mut self, layout: &Arc<Layout>, asked: Instant) -> Result<Check> {
        if !self.session.has_intact_cache() || local::creatable(&self.session.settings).is_some() {
            self.reset();
        }
        if self.known.has(layout) && self.checked_at.is_none_or(|at| at <= asked) {
            let (began, known) = (Instant::now(), &mut self.known);
            // If the fetch fails, the comparison that follows starts over and reports why.
            let is_current = self
                .session
                .open(|git| Ok(git.remote_tip()? == known.tip || known.fetch(git, |_| ()).is_ok()));
            if is_current != Ok(true) {
                self.reset();
            }
            is_current?;
            self.checked_at = Some(began);
            self.compact();
        }
        Ok(if self.known.has(layout) { Check::Intact } else { Check::Drifted })
    }

    /// Compacts the cache if it has grown too much.
    fn compact(&mut self) {
        if let Some(tip) = &self.known.tip
            && self.session.compact_bloated_cache(tip).is_err()
        {
            self.reset();
        }
    }

    /// Deletes the cache, and forgets what was known of the branch.
    fn reset(&mut self) {
        (self.session, self.known) = (self.session.without_cache(), Known::default());
    }
}

fn may_pass(outcome: &Result<ExportOutcome>) -> bool {
    outcome.as_ref().is_err_and(|error| error.class == ErrorClass::Transient)
}

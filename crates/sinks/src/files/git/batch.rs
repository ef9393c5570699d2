//! Stores the exports of several inventories with one push: fetch, a commit for each, push, and
//! again after a race.

use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Deferral, Export, ExportOutcome, Step};

use super::commit::Committer;
use super::known::Known;
use super::pace::{LastCommit, Turn};
use super::repository::{Push, Repository, Tip};
use super::session::{pause_after_race, require_branch};
use super::settings::Settings;
use crate::blocking::OwnedExport;
use crate::files::Result;
use crate::files::protocol::{Layout, Plan};

/// When so many single commits in a row are declined, the branch takes none, and trying each of
/// the rest would only cost pushes.
const MOST_DECLINED: u32 = 3;

/// One inventory's export.
pub(super) struct Request {
    pub(super) layout: Arc<Layout>,
    /// Its sink's settings, for the author and the message.
    pub(super) settings: Arc<Settings>,
    pub(super) export: OwnedExport,
    /// Whether it is to wait for its turn among the branch's writers.
    pub(super) is_paced: bool,
}

/// A request, and how far it has come.
pub(super) struct Entry<'a> {
    request: &'a Request,
    export: Export<'a>,
    /// It rests on the commits of the entries before it.
    plan: Option<Plan>,
    pub(super) outcome: Option<Result<ExportOutcome>>,
}

/// The work on some entries.
pub(super) struct Batch<'a> {
    pub(super) git: &'a Repository<'a>,
    pub(super) known: &'a mut Known,
    /// The turn that deferred exports are waiting for.
    pub(super) turn: &'a mut Option<Turn>,
    /// How many pushes were declined and not split since one landed.
    pub(super) declined: u32,
}

impl Batch<'_> {
    /// Gives each entry its outcome. An error is that of all the entries that have none.
    pub(super) fn store(&mut self, entries: &mut [Entry<'_>], is_behind: bool) -> Result<()> {
        for entry in entries.iter().filter(|it| !matches!(it.export.step, Step::Changes(_))) {
            self.known.take(&entry.request.layout);
        }
        // A push that may not wait takes the others along.
        let is_paced = entries.iter().all(|entry| entry.request.is_paced);
        let now = entries.iter().map(|entry| entry.export.now).max().filter(|_| is_paced);
        // Most often nobody else has pushed, and the push itself finds out if someone has.
        if is_behind
            || is_paced
            || self.git.settings.force_push
            || entries.iter().any(|entry| !self.known.has(&entry.request.layout))
        {
            self.fetch(entries)?;
        }
        self.publish(entries, now.map(|now| Turn::at(now, *self.turn)))
    }

    /// Commits and pushes, and with a `turn` only when that has come.
    fn publish(&mut self, entries: &mut [Entry<'_>], mut turn: Option<Turn>) -> Result<()> {
        let mut lost_races = 0;
        loop {
            if let Some(turn) = &mut turn
                && let Some(due) = turn.due(LastCommit::read(self.git, &self.known.tip)?)
            {
                unfinished(entries).for_each(|entry| self.defer(entry, *turn, due));
                return Ok(());
            }
            let head = self.commit(entries, turn.and_then(|it| it.place.trailer()));
            let Some(new) = head.as_ref().filter(|_| head != self.known.tip) else { break };
            match self.git.push(&self.known.tip, new)? {
                Push::Landed => {
                    (self.known.tip, self.declined) = (head, 0);
                    self.turn.take_if(|_| turn.is_some());
                    break;
                }
                Push::Raced(error) => pause_after_race(&mut lost_races, error)?,
                // One inventory's commit must not keep the others' from the branch.
                Push::Declined(_)
                    if unfinished(entries).count() > 1 && self.declined < MOST_DECLINED =>
                {
                    let (first, second) = entries.split_at_mut(entries.len() / 2);
                    second.iter_mut().for_each(|entry| entry.plan = None);
                    self.publish(first, None)?;
                    return self.publish(second, None);
                }
                Push::Declined(error) => {
                    self.declined += 1;
                    unfinished(entries).for_each(|it| it.outcome = Some(Err(error.clone())));
                    return Ok(());
                }
            }
            turn.iter_mut().for_each(|turn| turn.place.lose_race());
            self.fetch(entries)?;
        }
        unfinished(entries).for_each(|entry| self.finish(entry));
        Ok(())
    }

    /// Fetches the branch, and drops the plans that others' commits have made stale.
    fn fetch(&mut self, entries: &mut [Entry<'_>]) -> Result<()> {
        self.known.fetch(self.git, |path| {
            for Entry { request, plan, .. } in entries.iter_mut() {
                plan.take_if(|plan| path.is_none_or(|path| plan.depends_on(&request.layout, path)));
            }
        })
    }

    /// Makes each entry's commit on top of the one before, and gives the last.
    fn commit(&mut self, entries: &mut [Entry<'_>], trailer: Option<String>) -> Tip {
        let (mut head, mut do_plans_hold) = (self.known.tip.clone(), true);
        for entry in unfinished(entries) {
            let kept = entry.plan.take().filter(|_| do_plans_hold);
            do_plans_hold = kept.is_some();
            let git = Repository { settings: &entry.request.settings, ..*self.git };
            let mut committer = Committer::new(&git, &head, entry.export.now);
            committer.trailer.clone_from(&trailer);
            let committed = kept.map_or_else(|| self.plan(entry, &head), Ok).and_then(|plan| {
                Ok((committer.export(&entry.request.layout, &entry.export, &plan)?, plan))
            });
            match committed {
                Ok((commit, mut plan)) => {
                    if commit.is_none() {
                        // No commit was needed, so the receipt must count nothing.
                        (plan.writes, plan.removals) = Default::default();
                    }
                    self.forget_states_under(&plan);
                    (head, entry.plan) = (commit.or(head), Some(plan));
                }
                Err(error) => (entry.outcome, do_plans_hold) = (Some(Err(error)), false),
            }
        }
        head
    }

    fn plan(&mut self, entry: &Entry<'_>, tip: &Tip) -> Result<Plan> {
        let layout = &entry.request.layout;
        require_branch(self.git.settings, tip)?;
        Plan::new(layout, &entry.export, self.known.take(layout), &mut self.git.files_at(tip))
    }

    /// Puts an entry off. Known changes need a push, but a comparison may find that it needs none.
    fn defer(&mut self, entry: &mut Entry<'_>, turn: Turn, due: Timestamp) {
        let is_planned = entry.plan.take().is_some_and(|plan| !plan.is_empty());
        if !is_planned && !self.known.has(&entry.request.layout) {
            match self.plan(entry, &self.known.tip.clone()) {
                Ok(plan) if plan.is_empty() => entry.plan = Some(plan),
                Ok(_) => {}
                Err(error) => entry.outcome = Some(Err(error)),
            }
            self.finish(entry);
        }
        if entry.outcome.is_none() {
            *self.turn = Some(turn);
            let message = format!(
                "the changes wait for their turn, as the writers of {} share six pushes a minute; \
                 give some another repository, or set spec.batchWindow to push by that",
                self.git.settings.remote
            );
            let wait = due.duration_since(entry.export.now).unsigned_abs();
            entry.outcome = Some(Ok(ExportOutcome::Deferred(Deferral { wait, message })));
        }
    }

    /// Gives an entry the receipt of its plan, which the branch now holds.
    fn finish(&mut self, entry: &mut Entry<'_>) {
        let (layout, Some(plan)) = (&entry.request.layout, entry.plan.take()) else { return };
        entry.outcome = Some(Ok(ExportOutcome::Stored(plan.receipt(layout))));
        self.forget_states_under(&plan);
        self.known.insert(layout, plan.state);
    }

    fn forget_states_under(&mut self, plan: &Plan) {
        let paths = plan.writes.iter().map(|(path, _)| path).chain(&plan.removals);
        paths.for_each(|path| self.known.forget(path));
    }
}

impl<'a> Entry<'a> {
    pub(super) fn new(request: &'a Request) -> Self {
        Self { request, export: request.export.borrow(), plan: None, outcome: None }
    }
}

fn unfinished<'e, 'a>(entries: &'e mut [Entry<'a>]) -> impl Iterator<Item = &'e mut Entry<'a>> {
    entries.iter_mut().filter(|entry| entry.outcome.is_none())
}

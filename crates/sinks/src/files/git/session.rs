//! The calls of one sink, as blocking code: fetch, plan, commit, push, and again after a race.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{Check, ErrorClass, Export, Receipt, SinkError, Step, checksum};

use super::cache::Cache;
use super::command::{Transport, isolated};
use super::commit::commit;
use super::message::Facts;
use super::objects::Objects;
use super::process::Children;
use super::repository::{Push, Repository, Tip, WORK_REF, succeeded};
use super::settings::Settings;
use super::{local, version};
use crate::files::document::{Held, Layout, Plan, Retraction, merge};

/// Each lost race is another writer's success, so this many writers can push at once.
const MOST_PUSHES: u32 = 40;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What one call may use.
pub(super) struct Call {
    pub(super) settings: Arc<Settings>,
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) children: Children,
}

/// What a sink remembers between calls. All of it can be lost at any time.
#[derive(Default)]
pub(super) struct Session {
    cache: Option<Cache>,
    /// The last tip seen, which is in the cache, and what it holds of the inventory.
    known: Option<(Tip, Held)>,
}

impl Session {
    pub(super) fn export(
        &mut self,
        call: &Call,
        layout: &Layout,
        export: &Export<'_>,
    ) -> Result<Receipt, SinkError> {
        if let Some(path) = local::creatable(&call.settings) {
            local::create(path, &call.settings.branch, &call.children)?;
        }
        let known = self.known.take().filter(|_| matches!(export.step, Step::Changes(_)));
        let had_cache = self.cache.is_some();
        let (tip, plan) = match self.open(call, |git| publish(git, layout, export, known)) {
            // The cache may have been damaged or removed since the last call.
            Err(error) if had_cache && error.class == ErrorClass::Transient => {
                self.cache = None;
                self.open(call, |git| publish(git, layout, export, None))
            }
            outcome => outcome,
        }?;
        let receipt = plan.receipt(layout);
        let location =
            format!("{} {}:{}", call.settings.remote, call.settings.branch, receipt.location);
        self.remember(call, tip, plan.held);
        Ok(Receipt { location, ..receipt })
    }

    pub(super) fn check(&mut self, call: &Call, layout: &Layout) -> Result<Check, SinkError> {
        let is_lost =
            self.cache.as_ref().is_none_or(|cache| !cache.path().join("objects").is_dir());
        if is_lost || local::creatable(&call.settings).is_some() {
            *self = Self::default();
        }
        let Some((tip, held)) = self.known.take() else { return Ok(Check::Drifted) };
        let intact_tip = self.open(call, |git| {
            if git.remote_tip()? == tip {
                return Ok(Some(tip));
            }
            // If this fails, the comparison that follows starts over and reports why.
            let Ok(new) = git.fetch(git.settings.depth) else { return Ok(None) };
            let differs = git.differs(&tip, &new, &|path| held.depends_on(layout, path));
            Ok((differs == Ok(false)).then_some(new))
        })?;
        let Some(tip) = intact_tip else { return Ok(Check::Drifted) };
        self.remember(call, tip, held);
        Ok(Check::Intact)
    }

    pub(super) fn retract(
        &mut self,
        call: &Call,
        layout: &Layout,
        now: Timestamp,
    ) -> Result<Receipt, SinkError> {
        *self = Self::default();
        let location = format!("{} {}", call.settings.remote, call.settings.branch);
        if local::creatable(&call.settings).is_some() {
            return Ok(Receipt { location, ..Receipt::default() });
        }
        let Retraction { tally, notes, .. } = self.open(call, |git| retract(git, layout, now))?;
        Ok(Receipt { deleted: tally.deleted, notes, location, ..Receipt::default() })
    }

    /// Tests reading, and as much of writing as a server reveals without being sent anything.
    pub(super) fn probe(&mut self, call: &Call) -> Result<(), SinkError> {
        self.open(call, |git| {
            if local::creatable(git.settings).is_some() {
                return Ok(());
            }
            require_branch(git.settings, &git.remote_tip()?)?;
            let sample = commit(git, &None, ("Probe\n", Timestamp::UNIX_EPOCH), |_| Ok(()))?;
            git.try_push(&sample.unwrap_or_default())
        })
    }

    pub(super) fn open<T>(
        &mut self,
        call: &Call,
        work: impl FnOnce(&Repository<'_>) -> Result<T, SinkError>,
    ) -> Result<T, SinkError> {
        let Call { settings, addresses, children } = call;
        let cache = match &mut self.cache {
            Some(cache) => cache.path(),
            none => {
                version::check(settings, children)?;
                let cache = Cache::create()?;
                let init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha1"];
                succeeded(children.run(isolated().args(init).arg(cache.path()))?)?;
                none.insert(cache).path()
            }
        };
        let transport = &Transport::new(settings, addresses, cache)?;
        work(&Repository {
            settings,
            cache,
            children,
            transport,
            branch: &settings.branch,
            cache_ref: WORK_REF,
        })
    }

    /// Starts over with an empty cache if this one has grown too much.
    #[cfg(feature = "http")]
    pub(super) fn forget_if_bloated(&mut self) {
        self.cache.take_if(Cache::is_bloated);
    }

    fn remember(&mut self, call: &Call, tip: Tip, held: Held) {
        if let Some(tip) = &tip
            && self.cache.as_mut().is_some_and(Cache::is_bloated)
            && self.open(call, |git| git.compact(tip)).is_err()
        {
            self.cache = None;
            return;
        }
        self.known = Some((tip, held));
    }
}

/// Brings the branch to the export's state, and gives its tip then.
fn publish(
    git: &Repository<'_>,
    layout: &Layout,
    export: &Export<'_>,
    known: Option<(Tip, Held)>,
) -> Result<(Tip, Plan), SinkError> {
    let plan_at = |tip: &Tip, held| {
        require_branch(git.settings, tip)?;
        Plan::new(layout, export, held, &mut Objects::at(git, tip))
    };
    let (mut tip, held) = match known {
        // Most often nobody else has pushed, and the push itself finds out if someone has.
        Some((tip, held)) if !git.settings.force_push => (tip, Some(held)),
        Some((old, held)) => {
            let tip = git.fetch(git.settings.depth)?;
            let is_stale = git.differs(&old, &tip, &|path| held.depends_on(layout, path))?;
            (tip, (!is_stale).then_some(held))
        }
        None => (git.fetch(git.settings.depth)?, None),
    };
    let mut plan = plan_at(&tip, held)?;
    let mut races = Races::default();
    while !plan.is_empty() {
        let Some(new) = commit_plan(git, layout, export, &tip, &plan, "")? else {
            (plan.writes, plan.removals) = Default::default();
            break;
        };
        match git.push(&tip, &new)? {
            Push::Landed => return Ok((Some(new), plan)),
            Push::Raced(error) => races.lost(error)?,
        }
        let old = std::mem::replace(&mut tip, git.fetch(git.settings.depth)?);
        if git.differs(&old, &tip, &|path| plan.depends_on(layout, path))? {
            plan = plan_at(&tip, None)?;
        }
    }
    Ok((tip, plan))
}

/// `footer` ends the commit's message.
pub(super) fn commit_plan(
    git: &Repository<'_>,
    layout: &Layout,
    export: &Export<'_>,
    parent: &Tip,
    plan: &Plan,
    footer: &str,
) -> Result<Option<String>, SinkError> {
    let facts = Facts {
        is_retraction: false,
        item_count: plan.row_count(export),
        generation: export.generation,
        checksum: &|| checksum(merge(export.snapshot, plan.carried()).iter()),
        tally: &plan.tally,
        now: export.now,
    };
    let message = git.settings.templates.render(layout, &facts) + footer;
    commit(git, parent, (&message, export.now), |edits| {
        plan.removals.iter().try_for_each(|path| edits.remove(path))?;
        plan.writes.iter().try_for_each(|(path, content)| {
            edits.write(path, |out| plan.write(layout, export, content, out))
        })
    })
}

fn retract(git: &Repository<'_>, layout: &Layout, now: Timestamp) -> Result<Retraction, SinkError> {
    let mut races = Races::default();
    loop {
        let tip = git.fetch(git.settings.depth)?;
        let retraction = Retraction::new(layout, now, &mut Objects::at(git, &tip))?;
        if retraction.removals.is_empty() {
            return Ok(retraction);
        }
        let new = commit_retraction(git, layout, now, &tip, &retraction, "")?;
        match new.map(|new| git.push(&tip, &new)).transpose()? {
            Some(Push::Raced(error)) => races.lost(error)?,
            Some(Push::Landed) | None => return Ok(retraction),
        }
    }
}

pub(super) fn commit_retraction(
    git: &Repository<'_>,
    layout: &Layout,
    now: Timestamp,
    parent: &Tip,
    retraction: &Retraction,
    footer: &str,
) -> Result<Option<String>, SinkError> {
    let facts = Facts {
        is_retraction: true,
        item_count: 0,
        generation: 0,
        checksum: &|| checksum([].iter()),
        tally: &retraction.tally,
        now,
    };
    let message = git.settings.templates.render(layout, &facts) + footer;
    commit(git, parent, (&message, now), |edits| {
        retraction.removals.iter().try_for_each(|path| edits.remove(path))
    })
}

fn require_branch(settings: &Settings, tip: &Tip) -> Result<(), SinkError> {
    if tip.is_some() || settings.may_create {
        return Ok(());
    }
    Err(SinkError::terminal(format!(
        "{} has no branch {}, and provisioning.mode is existing; create the branch, or use ensure",
        settings.remote, settings.branch
    )))
}

/// Counts the pushes that other writers have beaten.
#[derive(Default)]
struct Races(u32);

impl Races {
    /// Pauses at random, so that the losers do not all meet again.
    fn lost(&mut self, error: SinkError) -> Result<(), SinkError> {
        self.0 += 1;
        if self.0 >= MOST_PUSHES {
            return Err(error);
        }
        let longest = (Duration::from_millis(50) * (self.0 - 1)).min(LONGEST_PAUSE);
        thread::sleep(longest.mul_f64(fastrand::f64()));
        Ok(())
    }
}

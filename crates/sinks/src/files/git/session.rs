//! A cache, and the calls on it other than exports and checks, as blocking code.

use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{SinkError, SourceCoverage};

use super::cache::Cache;
use super::command::{Transport, isolated};
use super::commit::Committer;
use super::process::Children;
use super::repository::{Push, Repository, Tip, WORK_REF, succeeded};
use super::settings::Settings;
use super::{local, version};
use crate::files::Result;
use crate::files::protocol::{FileView, Layout, Retraction, Storage, all_coverage};

/// How often a push is tried. Each lost race is another's success, so this many can push at once.
const MOST_PUSHES: u32 = 40;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// How many commits a reader fetches, in turn, until it has the last one of each inventory.
const SEARCH_DEPTHS: [u32; 3] = [1, 32, 1024];

/// A cache, and what the current call may do with it.
pub(super) struct Session {
    /// The settings, with the login of the current call.
    pub(super) settings: Arc<Settings>,
    /// The addresses that the current call may dial.
    pub(super) addresses: Vec<SocketAddr>,
    /// The processes of the current call.
    pub(super) children: Children,
    cache: Option<Cache>,
}

impl AsMut<Self> for Session {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Storage for Session {
    /// Fetches the branch and shows its tip. It never creates a repository.
    fn view<T>(&mut self, work: impl FnOnce(&mut dyn FileView) -> Result<T>) -> Result<T> {
        self.open(|git| {
            let is_missing = local::creatable(git.settings).is_some();
            work(&mut git.files_at(&if is_missing { None } else { git.fetch_last(1)? }))
        })
    }

    fn coverage(&mut self, layout: &Layout) -> Result<Vec<SourceCoverage>> {
        self.open(|git| {
            let (mut sources, mut is_resolved) = (Vec::new(), false);
            for depth in SEARCH_DEPTHS {
                if !is_resolved {
                    let tip = git.fetch_last(depth)?;
                    (sources, is_resolved) = all_coverage(layout, &mut git.files_at(&tip))?;
                }
            }
            Ok(sources)
        })
    }
}

impl Session {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        let (addresses, children) = Default::default();
        Self { settings, addresses, children, cache: None }
    }

    /// A session for the same call, which will make a cache of its own.
    pub(super) fn without_cache(&self) -> Self {
        let (addresses, children) = (self.addresses.clone(), self.children.clone());
        Self { settings: Arc::clone(&self.settings), addresses, children, cache: None }
    }

    pub(super) fn has_cache(&self) -> bool {
        self.cache.is_some()
    }

    /// Whether it has a cache, and nobody has removed that from the disk.
    pub(super) fn has_intact_cache(&self) -> bool {
        self.cache.as_ref().is_some_and(|cache| cache.path().join("objects").is_dir())
    }

    /// Deletes the inventory's files.
    pub(super) fn retract(&mut self, layout: &Layout, now: Timestamp) -> Result<Retraction> {
        if local::creatable(&self.settings).is_some() {
            return Ok(Retraction::default());
        }
        let mut lost_races = 0;
        self.open(|git| {
            loop {
                let tip = git.fetch()?;
                let retraction = Retraction::new(layout, now, &mut git.files_at(&tip))?;
                let new = Committer::new(git, &tip, now).retraction(layout, &retraction)?;
                match new.map(|new| git.push(&tip, &new)).transpose()? {
                    Some(Push::Raced(error)) => pause_after_race(&mut lost_races, error)?,
                    Some(Push::Declined(error)) => return Err(error),
                    Some(Push::Landed) | None => return Ok(retraction),
                }
            }
        })
    }

    /// Tests reading, and as much of writing as a server reveals without being sent anything.
    pub(super) fn probe(&mut self) -> Result<()> {
        self.open(|git| {
            if local::creatable(git.settings).is_some() {
                return Ok(());
            }
            require_branch(git.settings, &git.remote_tip()?)?;
            Committer::probe(git)
        })
    }

    /// Gives `work` the repository, and first makes a cache if there is none.
    pub(super) fn open<T>(&mut self, work: impl FnOnce(&Repository<'_>) -> Result<T>) -> Result<T> {
        let Self { settings, addresses, children, cache, .. } = self;
        let cache = match cache {
            Some(cache) => cache.path(),
            none => {
                version::check(settings, children)?;
                let cache = Cache::create()?;
                let init = ["init", "--quiet", "--bare", "--template=", "--object-format=sha1"];
                succeeded(children.run(isolated().args(init).arg(cache.path()))?)?;
                none.insert(cache).path()
            }
        };
        let (transport, branch) = (&Transport::new(settings, addresses, cache)?, &settings.branch);
        work(&Repository { settings, cache, children, transport, branch, cache_ref: WORK_REF })
    }

    /// Deletes the cache if it has grown too much.
    pub(super) fn delete_bloated_cache(&mut self) {
        self.cache.take_if(Cache::is_bloated);
    }

    /// Deletes from the cache all that `tip` does not need, if it has grown too much.
    pub(super) fn compact_bloated_cache(&mut self, tip: &str) -> Result<()> {
        let is_bloated = self.cache.as_mut().is_some_and(Cache::is_bloated);
        if is_bloated { self.open(|git| git.compact(tip)) } else { Ok(()) }
    }
}

/// Fails if there is no branch and none may be started.
pub(super) fn require_branch(settings: &Settings, tip: &Tip) -> Result<()> {
    if tip.is_some() || settings.may_create {
        return Ok(());
    }
    Err(SinkError::terminal(format!(
        "{} has no branch {}, and provisioning.mode is existing; create the branch, or use ensure",
        settings.remote, settings.branch
    )))
}

/// Counts a lost race, and fails after too many. It pauses at random, so that the losers do not all
/// meet again.
pub(super) fn pause_after_race(lost: &mut u32, error: SinkError) -> Result<()> {
    let longest = (Duration::from_millis(50) * *lost).min(LONGEST_PAUSE);
    *lost += 1;
    tracing::debug!(attempt = *lost, "another writer pushed first");
    if *lost >= MOST_PUSHES {
        return Err(error);
    }
    thread::sleep(longest.mul_f64(fastrand::f64()));
    Ok(())
}

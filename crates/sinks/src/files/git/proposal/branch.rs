//! The inventory's branch and its target, for the length of one call.

use jiff::Timestamp;
use kollect_engine::SinkError;

use super::Head;
use crate::files::Result;
use crate::files::git::commit::Committer;
use crate::files::git::repository::{Push, Repository, Tip};

/// The trailer that names the commit of the target that the branch last started from. A shallow
/// copy could not work that out.
const BASE_TRAILER: &str = "Kollect-Base: ";
/// How many commits of others may lie on top of ours before the branch is started again.
const FOREIGN_COMMITS: u32 = 32;

/// The two branches of a request, in one cache.
pub(super) struct BranchPair<'a> {
    pub(super) source: Repository<'a>,
    pub(super) target: Repository<'a>,
}

impl<'a> BranchPair<'a> {
    pub(super) fn new(source: &Repository<'a>, target: &'a str) -> Self {
        let target = Repository { branch: target, cache_ref: "refs/heads/target", ..*source };
        Self { source: *source, target }
    }

    /// The tips of the source and of the target.
    pub(super) fn fetch(&self) -> Result<(Tip, Tip)> {
        let target = self.target.fetch()?;
        Ok((self.source.fetch()?, target))
    }

    /// Fails if the target branch is missing. Starting it would put data there that nobody
    /// approved.
    pub(super) fn require_target(&self, tip: &Tip) -> Result<()> {
        tip.as_ref().map(drop).ok_or_else(|| {
            SinkError::terminal(format!(
                "{} has no branch {}; create it, or correct gitlab.mergeRequest.targetBranch",
                self.target.settings.remote, self.target.branch
            ))
        })
    }

    pub(super) fn probe(&self) -> Result<()> {
        self.require_target(&self.target.remote_tip()?)?;
        Committer::probe(&self.source)
    }

    /// The commit of the target that the branch started from, if it says.
    pub(super) fn base(&self, tip: &Tip) -> Result<Tip> {
        let Some(tip) = tip else { return Ok(None) };
        let search = || {
            let count = format!("--max-count={FOREIGN_COMMITS}");
            let log = self.source.run(&["log", "--first-parent", "--format=%B", &count, tip])?;
            let is_id = |id: &&str| id.len() == 40 && id.bytes().all(|c| c.is_ascii_hexdigit());
            let mut named = log.lines().filter_map(|line| line.strip_prefix(BASE_TRAILER));
            Ok(named.find(is_id).map(str::to_owned))
        };
        match search() {
            Ok(None) => self.source.fetch_last(FOREIGN_COMMITS).and_then(|_| search()),
            found => found,
        }
    }

    /// Whether the target has surely left the paths that matter alone since `base`.
    pub(super) fn is_untouched(
        &self,
        base: &Tip,
        target: &Tip,
        matters: &dyn Fn(&str) -> bool,
    ) -> bool {
        let Some(id) = base.as_ref().filter(|_| base != target) else { return base == target };
        let compare = || self.target.differs(base, target, matters);
        let aside = Repository { cache_ref: "refs/heads/base", ..self.target };
        compare().or_else(|_| aside.fetch_from(id, 1).and_then(|_| compare())) == Ok(false)
    }

    /// Whether the branch is still where a request ended.
    pub(super) fn is_at(&self, tip: &Tip, head: &Head) -> Result<bool> {
        match head {
            Head::Commit(commit) => Ok(tip.as_ref() == Some(commit)),
            Head::Ref(name) => Ok(self.source.look_up(name)? == *tip),
        }
    }

    /// A commit with the target's files that the branch can move forward to.
    pub(super) fn fresh_start(&self, tip: &Tip, target: &Tip, now: Timestamp) -> Result<Tip> {
        if tip.is_none() || tip == target {
            return Ok(target.clone());
        }
        let mut committer = self.committer(target, target, now);
        committer.merged = tip.as_deref();
        let message = format!("kollect: start again from {}\n", self.target.branch);
        committer.commit(&message, &[], |_| Ok(()))
    }

    /// Prepares a commit on `parent` that names `base` in its trailer.
    pub(super) fn committer(
        &'a self,
        parent: &'a Tip,
        base: &Tip,
        now: Timestamp,
    ) -> Committer<'a> {
        let mut committer = Committer::new(&self.source, parent, now);
        committer.footer.extend(base.as_ref().map(|base| format!("\n{BASE_TRAILER}{base}\n")));
        committer
    }

    /// Pushes the branch from `tip` to `new`. Gives false if someone else moved it first.
    pub(super) fn advance(&self, tip: &Tip, new: &Tip) -> Result<bool> {
        match new.as_ref().filter(|_| new != tip) {
            Some(new) => match self.source.push(tip, new)? {
                Push::Declined(error) => Err(error),
                push => Ok(matches!(push, Push::Landed)),
            },
            None => Ok(true),
        }
    }
}

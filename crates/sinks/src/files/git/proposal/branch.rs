//! The inventory's branch and its target, for the length of one call.

use jiff::Timestamp;
use kollect_engine::SinkError;

use super::Head;
use crate::files::git::commit::{commit, commit_merging};
use crate::files::git::repository::{Push, Repository, Tip};

/// Ends each commit's message, with the commit of the target that the branch last started from.
/// A shallow copy could not work that out.
const BASE_TRAILER: &str = "Kollect-Base: ";
/// How many commits of others may lie on top of ours before the branch is started again.
const FOREIGN_COMMITS: u32 = 32;

pub(super) struct Pair<'a> {
    pub(super) source: Repository<'a>,
    pub(super) target: Repository<'a>,
}

impl<'a> Pair<'a> {
    pub(super) fn new(source: &Repository<'a>, target: &'a str) -> Self {
        let target = Repository { branch: target, cache_ref: "refs/heads/target", ..*source };
        Self { source: *source, target }
    }

    /// The tips of the source and of the target.
    pub(super) fn fetch(&self) -> Result<(Tip, Tip), SinkError> {
        let depth = self.source.settings.depth;
        let target = self.target.fetch(depth)?;
        Ok((self.source.fetch(depth)?, target))
    }

    /// Starting the target would put data there that no one has approved.
    pub(super) fn require_target(&self, tip: &Tip) -> Result<(), SinkError> {
        tip.as_ref().map(drop).ok_or_else(|| {
            SinkError::terminal(format!(
                "{} has no branch {}; create it, or correct gitlab.mergeRequest.targetBranch",
                self.target.settings.remote, self.target.branch
            ))
        })
    }

    pub(super) fn probe(&self) -> Result<(), SinkError> {
        self.require_target(&self.target.remote_tip()?)?;
        let sample = commit(&self.source, &None, ("Probe\n", Timestamp::UNIX_EPOCH), |_| Ok(()))?;
        self.source.try_push(&sample.unwrap_or_default())
    }

    /// The commit of the target that the branch started from, if it says.
    pub(super) fn base(&self, tip: &Tip) -> Result<Tip, SinkError> {
        let Some(tip) = tip else { return Ok(None) };
        let search = || {
            let count = format!("--max-count={FOREIGN_COMMITS}");
            let log = self.source.run(&["log", "--first-parent", "--format=%B", &count, tip])?;
            let is_id = |id: &&str| id.len() == 40 && id.bytes().all(|c| c.is_ascii_hexdigit());
            let mut named = log.lines().filter_map(|line| line.strip_prefix(BASE_TRAILER));
            Ok(named.find(is_id).map(str::to_owned))
        };
        match search() {
            Ok(None) => self.source.fetch(FOREIGN_COMMITS).and_then(|_| search()),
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

    pub(super) fn is_at(&self, tip: &Tip, head: &Head) -> Result<bool, SinkError> {
        match head {
            Head::Commit(commit) => Ok(tip.as_ref() == Some(commit)),
            Head::Ref(name) => Ok(self.source.look_up(name)? == *tip),
        }
    }

    /// A commit with the target's files that the branch can move forward to.
    pub(super) fn fresh_start(
        &self,
        tip: &Tip,
        target: &Tip,
        now: Timestamp,
    ) -> Result<Tip, SinkError> {
        if tip.is_none() || tip == target {
            return Ok(target.clone());
        }
        let message =
            format!("kollect: start again from {}\n{}", self.target.branch, footer(target));
        commit_merging(&self.source, target, tip.as_deref(), (&message, now), |_| Ok(()))
    }

    /// False if someone else moved the branch first.
    pub(super) fn advance(&self, tip: &Tip, new: &Tip) -> Result<bool, SinkError> {
        match new.as_ref().filter(|_| new != tip) {
            Some(new) => Ok(matches!(self.source.push(tip, new)?, Push::Landed)),
            None => Ok(true),
        }
    }
}

/// The end of a commit's message.
pub(super) fn footer(base: &Tip) -> String {
    base.as_ref().map_or_else(String::new, |base| format!("\n{BASE_TRAILER}{base}\n"))
}

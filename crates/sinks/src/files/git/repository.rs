//! The cache and its remote, for the length of one call.

use std::fs;
use std::io::BufRead;
use std::path::Path;

use kollect_engine::SinkError;

use super::command::{Transport, in_cache};
use super::failure::{cache_failed, is_too_large, push_declined, remote_failed};
use super::objects::{Objects, read_object};
use super::process::{Children, Outcome, Running};
use super::settings::Settings;
use crate::files::Result;
use crate::files::protocol::FileView;

/// The cache's ref for the last commit that was made, or fetched from the sink's branch.
pub(super) const WORK_REF: &str = "refs/heads/work";

/// What a server says when another push held or moved the branch.
const RACES: [&str; 6] = [
    "failed to update ref",
    "failed to lock",
    "cannot lock ref",
    "reference already exists",
    "incorrect old value",
    "atomic transaction failed",
];

/// A commit's ID, or `None` where there is no branch yet.
pub(super) type Tip = Option<String>;

/// How a push ended.
pub(super) enum Push {
    Landed,
    /// Another writer got there first. The error is for when that never ends.
    Raced(SinkError),
    /// The server does not take these commits.
    Declined(SinkError),
}

/// One branch of the remote, and the cache that it is fetched into.
#[derive(Clone, Copy)]
pub(super) struct Repository<'a> {
    pub(super) settings: &'a Settings,
    pub(super) cache: &'a Path,
    pub(super) children: &'a Children,
    pub(super) transport: &'a Transport<'a>,
    /// The remote's branch, by its short name.
    pub(super) branch: &'a str,
    /// Where the cache keeps what it fetched of that branch.
    pub(super) cache_ref: &'a str,
}

impl Repository<'_> {
    /// Asks for the branch's tip, and transfers nothing.
    pub(super) fn remote_tip(&self) -> Result<Tip> {
        self.look_up(&self.branch_ref())
    }

    /// Asks for the commit of any of the remote's refs, by its full name.
    pub(super) fn look_up(&self, wanted: &str) -> Result<Tip> {
        let kind = if wanted.starts_with("refs/heads/") { "--heads" } else { "--refs" };
        let listed = self.call_remote(&["ls-remote", kind], wanted)?;
        if !listed.succeeded {
            return Err(remote_failed(self.settings, "read", &listed.stderr));
        }
        let mut refs = listed.stdout.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, name)| *name == wanted).map(|(commit, _)| commit.to_owned()))
    }

    /// Brings the branch's newest commits into the cache, as many as `git.cloneDepth` says.
    pub(super) fn fetch(&self) -> Result<Tip> {
        self.fetch_last(self.settings.depth)
    }

    pub(super) fn fetch_last(&self, depth: u32) -> Result<Tip> {
        self.fetch_from(&self.branch_ref(), depth)
    }

    /// Fetches `source`, which is the full name of a ref or a commit's ID.
    pub(super) fn fetch_from(&self, source: &str, depth: u32) -> Result<Tip> {
        let depth = format!("--depth={depth}");
        let arguments =
            ["fetch", "--quiet", "--no-tags", "--no-prune", "--recurse-submodules=no", &depth];
        let fetched = self.call_remote(&arguments, &format!("+{source}:{}", self.cache_ref))?;
        if fetched.succeeded {
            let fetch_head =
                fs::read_to_string(self.cache.join("FETCH_HEAD")).map_err(cache_failed)?;
            let commit = fetch_head.split_whitespace().next();
            return Ok(Some(commit.ok_or_else(|| cache_failed("nothing was fetched"))?.to_owned()));
        }
        if fetched.stderr.lines().any(|line| line.starts_with("fatal: couldn't find remote ref")) {
            return Ok(None);
        }
        Err(remote_failed(self.settings, "fetch from", &fetched.stderr))
    }

    /// Moves the branch from `parent` to `commit`.
    pub(super) fn push(&self, parent: &Tip, commit: &str) -> Result<Push> {
        let branch = self.branch_ref();
        // The commit descends from its parent, so the lease never forces. Unlike a plain push, it
        // also fails after a person has rewound the branch, and so brings no purged commit back.
        let lease =
            format!("--force-with-lease={branch}:{}", parent.as_deref().unwrap_or_default());
        let mut arguments = vec![if self.settings.force_push { "--force" } else { &lease }];
        if self.settings.managed_repository().is_some() {
            arguments
                .push("--receive-pack=git -c receive.denyCurrentBranch=updateInstead receive-pack");
        }
        let pushed = self.call_push(&arguments, &format!("{commit}:{branch}"))?;
        if pushed.succeeded {
            return Ok(Push::Landed);
        }
        let mut refusals = pushed.stdout.lines().filter_map(|line| line.strip_prefix("!\t"));
        let Some((_, reason)) = refusals.next().and_then(|line| line.split_once('\t')) else {
            let error = remote_failed(self.settings, "push to", &pushed.stderr);
            return if is_too_large(&pushed.stderr) {
                Ok(Push::Declined(error))
            } else {
                Err(error)
            };
        };
        let report =
            || remote_failed(self.settings, "push to", &format!("{reason}\n{}", pushed.stderr));
        if reason.starts_with("[remote failure]") {
            return Err(report());
        }
        // A hook that sees a stale parent may take the push for a forced one, and decline it.
        let is_race = reason.starts_with("[rejected]")
            || RACES.iter().any(|phrase| reason.contains(phrase))
            || self.remote_tip()? != *parent;
        if is_race {
            Ok(Push::Raced(report()))
        } else {
            Ok(Push::Declined(push_declined(self.settings, reason, &pushed.stderr)))
        }
    }

    /// Goes as far with a push as is possible without sending anything.
    pub(super) fn try_push(&self, commit: &str) -> Result<()> {
        let refspec = format!("{commit}:{}", self.branch_ref());
        let tried = self.call_push(&["--dry-run", "--force"], &refspec)?;
        let failed = || remote_failed(self.settings, "push to", &tried.stderr);
        tried.succeeded.then_some(()).ok_or_else(failed)
    }

    /// The files of a commit that is in the cache.
    pub(super) fn files_at(&self, tip: &Tip) -> impl FileView + use<'_> {
        let mut running = None;
        Objects::new(tip.clone(), move |name, reader| {
            let git = match &mut running {
                Some(git) => git,
                none => none.insert(self.spawn(&["cat-file", "--batch"])?),
            };
            read_object(&mut git.stdin, &mut git.stdout, name, reader).map_err(cache_failed)
        })
    }

    /// Whether `matters` holds for a path that differs between two commits.
    pub(super) fn differs(
        &self,
        old: &Tip,
        new: &Tip,
        mut matters: impl FnMut(&str) -> bool,
    ) -> Result<bool> {
        let (Some(old), Some(new)) = (old, new) else { return Ok(old != new) };
        let mut diff =
            self.spawn(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", old, new])?;
        for path in (&mut diff.stdout).split(0) {
            if matters(&String::from_utf8_lossy(&path.map_err(cache_failed)?)) {
                return Ok(true);
            }
        }
        succeeded(diff.finish()).map(|_| false)
    }

    /// Deletes from the cache all that the tip does not need.
    pub(super) fn compact(&self, tip: &str) -> Result<()> {
        fs::write(self.cache.join("shallow"), format!("{tip}\n")).map_err(cache_failed)?;
        self.run(&["update-ref", WORK_REF, tip])?;
        self.run(&["repack", "-a", "-d", "-n", "-q", "--window=0"])?;
        // Signed commits are in no pack.
        self.run(&["prune"]).map(drop)
    }

    /// Runs a command in the cache and gives its output.
    pub(super) fn run(&self, arguments: &[&str]) -> Result<String> {
        succeeded(self.spawn(arguments)?.finish())
    }

    pub(super) fn spawn(&self, arguments: &[&str]) -> Result<Running> {
        self.children.spawn(in_cache(self.cache).args(arguments))
    }

    fn branch_ref(&self) -> String {
        format!("refs/heads/{}", self.branch)
    }

    fn call_push(&self, options: &[&str], refspec: &str) -> Result<Outcome> {
        let push =
            ["push", "--porcelain", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        self.call_remote(&[&push, options].concat(), refspec)
    }

    fn call_remote(&self, arguments: &[&str], refspec: &str) -> Result<Outcome> {
        loop {
            let mut command = self.transport.command();
            command.args(arguments).arg("--").arg(self.transport.url()).arg(refspec);
            let outcome = self.children.run(&mut command)?;
            if outcome.succeeded || !self.transport.fail_over(&outcome.stderr) {
                return Ok(outcome);
            }
        }
    }
}

/// The output of a command that ran in the cache.
pub(super) fn succeeded(outcome: Outcome) -> Result<String> {
    if outcome.succeeded { Ok(outcome.stdout) } else { Err(cache_failed(outcome.stderr)) }
}

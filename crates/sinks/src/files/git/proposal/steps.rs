//! Decides what the inventory's branch gains, as blocking code.

use jiff::Timestamp;
use kollect_engine::{ErrorClass, Export, Receipt};

use super::branch::BranchPair;
use super::{NextStep, Proposal, RequestState};
use crate::files::Result;
use crate::files::git::repository::Tip;
use crate::files::protocol::{Layout, Plan, Retraction, StoredState};

/// Both tips after an export, and the inventory's paths in the target.
pub(super) struct Seen {
    source: Tip,
    target: Tip,
    state: StoredState,
    leaving: Vec<String>,
}

/// Whether a path is one that the inventory has, or is about to give up.
fn is_ours(layout: &Layout, state: &StoredState, leaving: &[String], path: &str) -> bool {
    state.depends_on(layout, path) || leaving.iter().any(|left| left == path)
}

/// Brings the branch to the export's state. Gives `None` if someone else moved it meanwhile.
pub(super) fn export(
    pair: &BranchPair<'_>,
    layout: &Layout,
    export: &Export<'_>,
    state: &RequestState,
) -> Result<Option<(Proposal, Seen)>> {
    let (tip, target) = pair.fetch()?;
    pair.require_target(&target)?;
    let is_open = matches!(state, RequestState::Open { .. }) && tip.is_some();
    let plan_at = |tip| Plan::new(layout, export, None, &mut pair.source.files_at(tip));
    let on_branch = match tip.is_some().then(|| plan_at(&tip)).transpose() {
        // Whoever wrote a branch that has no request has no claim left.
        Err(error) if !is_open && error.class == ErrorClass::Conflict => None,
        plan => plan?,
    };
    let on_target = plan_at(&target)?;
    let ours = |path: &str| is_ours(layout, &on_target.state, &on_target.removals, path);
    let commit_on = |parent: &Tip, plan: &Plan, base: &Tip| {
        let new = pair.committer(parent, base, export.now).export(layout, export, plan);
        new.map(|new| new.or_else(|| parent.clone()))
    };
    let start_again =
        || commit_on(&pair.fresh_start(&tip, &target, export.now)?, &on_target, &target);

    let mut receipt = on_branch.as_ref().filter(|_| is_open).unwrap_or(&on_target).receipt(layout);
    let (mut is_declined, mut branch_knows_more) = (false, false);
    let head = match &on_branch {
        Some(on_branch) if is_open => {
            let base = pair.base(&tip)?;
            receipt.carried = receipt.carried.max(on_target.receipt(layout).carried);
            // Starting again would lose unknown rows, or the record that stops a copy of the cluster.
            branch_knows_more = receipt.carried > 0
                || on_branch.state.owner().stops_more_than(on_target.state.owner(), export.now);
            let is_behind =
                matches!(state, RequestState::Open { is_behind: true }) && base != target;
            if branch_knows_more
                || !on_target.is_empty() && !is_behind && pair.is_untouched(&base, &target, &ours)
            {
                commit_on(&tip, on_branch, &base)?
            } else if on_target.is_empty() && !pair.source.differs(&target, &tip, ours)? {
                tip.clone()
            } else {
                start_again()?
            }
        }
        _ if on_target.is_empty() => None,
        Some(on_branch)
            if on_branch.is_empty() && pair.is_untouched(&pair.base(&tip)?, &target, &ours) =>
        {
            match state {
                // It was merged, and then reverted.
                RequestState::Ended { merged: true, head } if pair.is_at(&tip, head)? => {
                    start_again()?
                }
                RequestState::Ended { merged: false, head } => {
                    is_declined = pair.is_at(&tip, head)?;
                    tip.clone()
                }
                _ => tip.clone(),
            }
        }
        _ => start_again()?,
    };
    if !pair.advance(&tip, &head)? {
        return Ok(None);
    }

    let is_plain = on_target.is_empty() && !branch_knows_more;
    let counts = |path: &str| {
        ours(path) || on_branch.as_ref().is_some_and(|it| it.state.depends_on(layout, path))
    };
    let next = match head.clone() {
        Some(commit) if !is_plain && pair.source.differs(&target, &head, counts)? => {
            if is_declined { NextStep::Declined(commit) } else { NextStep::Request(commit) }
        }
        _ => NextStep::NoRequest,
    };
    receipt.location = format!("{}:{}", place(pair, &next), receipt.location);
    let seen =
        Seen { source: head.or(tip), target, state: on_target.state, leaving: on_target.removals };
    Ok(Some((Proposal { receipt, next }, seen)))
}

/// Deletes the inventory's files on the branch. Gives `None` if someone else moved it meanwhile.
pub(super) fn retract(
    pair: &BranchPair<'_>,
    layout: &Layout,
    now: Timestamp,
    is_open: bool,
) -> Result<Option<Proposal>> {
    let (tip, target) = pair.fetch()?;
    let proposed = tip.clone().filter(|_| is_open);
    let on_branch = Retraction::new(layout, now, &mut pair.source.files_at(&proposed))?;
    let on_target = Retraction::new(layout, now, &mut pair.target.files_at(&target))?;
    let tally = if proposed.is_some() { &on_branch.tally } else { &on_target.tally };
    let deleted = tally.deleted;

    let is_anothers = on_branch.removals.is_empty()
        && (!on_branch.notes.is_empty()
            || on_target.removals.is_empty() && !on_target.notes.is_empty());
    let next = match proposed {
        _ if is_anothers => NextStep::Nothing,
        _ if on_target.removals.is_empty() => NextStep::NoRequest,
        Some(commit) if on_branch.removals.is_empty() => NextStep::Request(commit),
        _ => {
            let start = pair.fresh_start(&tip, &target, now)?;
            let head = pair.committer(&start, &target, now).retraction(layout, &on_target)?;
            if !pair.advance(&tip, &head)? {
                return Ok(None);
            }
            head.map_or(NextStep::NoRequest, NextStep::Request)
        }
    };
    // A branch that was closed with its rows would pass for declined if the inventory came back.
    if matches!(next, NextStep::NoRequest)
        && !on_branch.removals.is_empty()
        && target.is_some()
        && !pair.advance(&tip, &pair.fresh_start(&tip, &target, now)?)?
    {
        return Ok(None);
    }
    let notes = if on_branch.notes.is_empty() { on_target.notes } else { on_branch.notes };
    let receipt = Receipt { deleted, notes, location: place(pair, &next), ..Receipt::default() };
    Ok(Some(Proposal { receipt, next }))
}

/// Checks that neither branch has changed the inventory's files. Gives `None` if an export is due.
pub(super) fn check(pair: &BranchPair<'_>, layout: &Layout, seen: Seen) -> Result<Option<Seen>> {
    if pair.source.remote_tip()? != seen.source {
        return Ok(None);
    }
    if pair.target.remote_tip()? == seen.target {
        return Ok(Some(seen));
    }
    // If this fails, the export that follows reports why.
    let Ok(target) = pair.target.fetch() else { return Ok(None) };
    let ours = |path: &str| is_ours(layout, &seen.state, &seen.leaving, path);
    Ok(pair.is_untouched(&seen.target, &target, &ours).then_some(Seen { target, ..seen }))
}

/// The repository, and the branch that has the inventory as it is.
fn place(pair: &BranchPair<'_>, next: &NextStep) -> String {
    let git = if matches!(next, NextStep::NoRequest) { &pair.target } else { &pair.source };
    format!("{} {}", git.settings.remote, git.branch)
}

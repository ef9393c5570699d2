//! Decides what the inventory's branch gains, as blocking code.

use jiff::Timestamp;
use kollect_engine::{ErrorClass, Export, Receipt, SinkError};

use super::branch::{Pair, footer};
use super::{Need, Proposal, Standing};
use crate::files::document::{Held, Layout, Plan, Retraction};
use crate::files::git::objects::Objects;
use crate::files::git::repository::Tip;
use crate::files::git::session::{commit_plan, commit_retraction};

/// Both tips after an export, and the inventory's paths in the target.
pub(super) struct Seen {
    source: Tip,
    target: Tip,
    held: Held,
    leaving: Vec<String>,
}

fn is_ours(layout: &Layout, held: &Held, leaving: &[String], path: &str) -> bool {
    held.depends_on(layout, path) || leaving.iter().any(|left| left == path)
}

/// `None` if someone else moved the branch meanwhile.
pub(super) fn export(
    pair: &Pair<'_>,
    layout: &Layout,
    export: &Export<'_>,
    standing: &Standing,
) -> Result<Option<(Proposal, Seen)>, SinkError> {
    let (tip, target) = pair.fetch()?;
    pair.require_target(&target)?;
    let is_open = matches!(standing, Standing::Open) && tip.is_some();
    let plan_at = |git, tip| Plan::new(layout, export, None, &mut Objects::at(git, tip));
    let on_branch = match tip.is_some().then(|| plan_at(&pair.source, &tip)).transpose() {
        // Whoever wrote a branch that has no request has no claim left.
        Err(error) if !is_open && error.class == ErrorClass::Conflict => None,
        plan => plan?,
    };
    let on_target = plan_at(&pair.target, &target)?;
    let ours = |path: &str| is_ours(layout, &on_target.held, &on_target.removals, path);
    let commit_on = |parent: &Tip, plan: &Plan, base: &Tip| {
        let new = (!plan.is_empty())
            .then(|| commit_plan(&pair.source, layout, export, parent, plan, &footer(base)));
        Ok::<_, SinkError>(new.transpose()?.flatten().or_else(|| parent.clone()))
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
                || on_branch.held.owner().stops_more_than(on_target.held.owner(), export.now);
            if branch_knows_more
                || !on_target.is_empty() && pair.is_untouched(&base, &target, &ours)
            {
                commit_on(&tip, on_branch, &base)?
            } else if on_target.is_empty() && !pair.source.differs(&target, &tip, &ours)? {
                tip.clone()
            } else {
                start_again()?
            }
        }
        _ if on_target.is_empty() => None,
        Some(on_branch)
            if on_branch.is_empty() && pair.is_untouched(&pair.base(&tip)?, &target, &ours) =>
        {
            match standing {
                // It was merged, and then reverted.
                Standing::Ended { merged: true, head } if pair.is_at(&tip, head)? => start_again()?,
                Standing::Ended { merged: false, head } => {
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
        ours(path) || on_branch.as_ref().is_some_and(|it| it.held.depends_on(layout, path))
    };
    let need = match head.clone() {
        Some(commit) if !is_plain && pair.source.differs(&target, &head, &counts)? => {
            if is_declined { Need::Declined(commit) } else { Need::Request(commit) }
        }
        _ => Need::NoRequest,
    };
    receipt.location = format!("{}:{}", place(pair, &need), receipt.location);
    let seen =
        Seen { source: head.or(tip), target, held: on_target.held, leaving: on_target.removals };
    Ok(Some((Proposal { receipt, need }, seen)))
}

/// `None` if someone else moved the branch meanwhile.
pub(super) fn retract(
    pair: &Pair<'_>,
    layout: &Layout,
    now: Timestamp,
    is_open: bool,
) -> Result<Option<Proposal>, SinkError> {
    let (tip, target) = pair.fetch()?;
    let proposed = tip.clone().filter(|_| is_open);
    let on_branch = Retraction::new(layout, now, &mut Objects::at(&pair.source, &proposed))?;
    let on_target = Retraction::new(layout, now, &mut Objects::at(&pair.target, &target))?;
    let tally = if proposed.is_some() { &on_branch.tally } else { &on_target.tally };
    let deleted = tally.deleted;

    let is_anothers = on_branch.removals.is_empty()
        && (!on_branch.notes.is_empty()
            || on_target.removals.is_empty() && !on_target.notes.is_empty());
    let need = match proposed {
        _ if is_anothers => Need::Nothing,
        _ if on_target.removals.is_empty() => Need::NoRequest,
        Some(commit) if on_branch.removals.is_empty() => Need::Request(commit),
        _ => {
            let start = pair.fresh_start(&tip, &target, now)?;
            let head =
                commit_retraction(&pair.source, layout, now, &start, &on_target, &footer(&target))?;
            if !pair.advance(&tip, &head)? {
                return Ok(None);
            }
            head.map_or(Need::NoRequest, Need::Request)
        }
    };
    // A branch that was closed with its rows would pass for declined if the inventory came back.
    if matches!(need, Need::NoRequest)
        && !on_branch.removals.is_empty()
        && target.is_some()
        && !pair.advance(&tip, &pair.fresh_start(&tip, &target, now)?)?
    {
        return Ok(None);
    }
    let notes = if on_branch.notes.is_empty() { on_target.notes } else { on_branch.notes };
    let receipt = Receipt { deleted, notes, location: place(pair, &need), ..Receipt::default() };
    Ok(Some(Proposal { receipt, need }))
}

/// `None` if an export is due.
pub(super) fn check(
    pair: &Pair<'_>,
    layout: &Layout,
    seen: Seen,
) -> Result<Option<Seen>, SinkError> {
    if pair.source.remote_tip()? != seen.source {
        return Ok(None);
    }
    if pair.target.remote_tip()? == seen.target {
        return Ok(Some(seen));
    }
    // If this fails, the export that follows reports why.
    let Ok(target) = pair.target.fetch(pair.target.settings.depth) else { return Ok(None) };
    let ours = |path: &str| is_ours(layout, &seen.held, &seen.leaving, path);
    Ok(pair.is_untouched(&seen.target, &target, &ours).then_some(Seen { target, ..seen }))
}

/// The repository, and the branch that has the inventory as it is.
fn place(pair: &Pair<'_>, need: &Need) -> String {
    let git = if matches!(need, Need::NoRequest) { &pair.target } else { &pair.source };
    format!("{} {}", git.settings.remote, git.branch)
}

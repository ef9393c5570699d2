//! The sequence of an export, a check and a retraction, for every database.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Holder, Owner, Receipt, Sink, SinkError, Snapshot, Step};
use tracing::debug;

use super::plan::{Outcome, Plan, Planner};
use super::state::State;
use super::status::{Report, TargetStatus};
use super::store::{Found, Purpose, Result, Session, TableStore};
use super::takeover::Scope;
use crate::blocking::OwnedExport;
use crate::coverage::{is_narrow, sample_after};

const MISCOUNTED: &str = "they hold another number of rows";

/// Makes a sink of a store.
pub(crate) fn open(store: impl TableStore) -> Box<dyn Sink> {
    Box::new(TableSink { state: State::new(Arc::clone(store.settings())), store })
}

/// One binding's sink. A call works on a copy of the state, which is kept only if it succeeds.
struct TableSink<S> {
    store: S,
    state: State,
}

#[async_trait]
impl<S: TableStore> Sink for TableSink<S> {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let purpose = self.state.changes(export).map_or(Purpose::Compare, |_| Purpose::Update);
        let (owned, mut state) = (OwnedExport::of(export), self.state.clone());
        let running = self.store.run(purpose, export.now, move |session| {
            Box::pin(async move {
                let receipt = match export_rows(session, &mut state, &owned.borrow()).await {
                    Err(failure) if session.recover(&failure).await? => {
                        export_rows(session, &mut state, &owned.borrow()).await
                    }
                    first => first,
                };
                Ok((receipt?, state))
            })
        });
        let receipt;
        (receipt, self.state) = running.await?;
        Ok(Receipt { location: self.store.location(), ..receipt })
    }

    async fn check(&mut self, snapshot: &Snapshot, now: Timestamp) -> Result<Check, SinkError> {
        let (snapshot, mut state) = (snapshot.clone(), self.state.clone());
        let running = self.store.run(Purpose::Check, now, move |session| {
            Box::pin(async move { Ok((check(session, &mut state, &snapshot, now).await?, state)) })
        });
        let check;
        (check, self.state) = running.await?;
        Ok(check)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let state = self.state.clone();
        let running = self.store.run(Purpose::Retract, now, move |session| {
            Box::pin(async move { retract(session, &state, now).await })
        });
        let receipt = running.await?;
        self.state.reset();
        Ok(Receipt { location: self.store.location(), ..receipt })
    }
}

async fn export_rows(
    session: &mut impl Session,
    state: &mut State,
    export: &Export<'_>,
) -> Result<Receipt> {
    let Export { snapshot, now, .. } = *export;
    let found = session.begin().await?;
    if found == Found::Replaced {
        state.reset();
    }
    let (holder, _) = session.last_writer().await?;
    debug!(?found, "read the tables' layout and owner");
    let mut admission = state.admit(&holder, now)?;
    let changes = if is_anothers_record(session, &holder, &admission.owner) {
        None
    } else if session.skips_comparison(export) {
        Some(&[][..])
    } else {
        if found == Found::Unchanged {
            look_for_last_write(session, state).await?;
        }
        state.changes(export).filter(|_| found == Found::Unchanged)
    };

    let mut renamed = Outcome::default();
    let plan = match changes {
        Some(changes) => Plan::of_changes(changes),
        None => {
            if state.scope() == Scope::WithParts {
                renamed = session.rename_parts().await?;
            }
            let needs_uids =
                admission.needs_uids() || holder == Holder::Nobody && !state.has_written;
            let (plan, uids) = compare(session, export, state.scope(), needs_uids).await?;
            // Without a lock, another writer may have come while the rows were read.
            let holder = match session.last_writer().await?.0 {
                Holder::Nobody if !uids.is_empty() => Holder::Unrecorded,
                holder => holder,
            };
            admission = state.admit(&holder, now)?;
            admission.check_uids(&uids, snapshot)?;
            plan
        }
    };

    let must_record = admission.is_new && (plan.compared || session.records_owner());
    if must_record && session.claim(&admission.owner, snapshot).await? {
        // Another writer may have recorded itself at the same moment.
        let _ = state.settings.destination.admit(&session.last_writer().await?.0, true, now)?;
    }
    debug!(writes = plan.writes.len(), compared = plan.compared, "writing rows");
    let mut outcome = session.write(&plan).await?;
    let was_repaired =
        plan.compared && state.may_be_behind() && outcome.written + outcome.deleted > 0;
    state.note_writes(&plan, &outcome, now);
    outcome.written += renamed.written;
    outcome.deleted += renamed.deleted;
    if state.recent_writes.newest().is_none() && (plan.compared || !plan.writes.is_empty()) {
        session.newest_row().await?.into_iter().for_each(|row| state.recent_writes.add(row));
    }

    let mut is_miscounted = false;
    if must_record || plan.compared || state.is_report_due(snapshot, now) {
        let counts = session.count().await?;
        if plan.compared {
            state.note_counts(&counts, snapshot);
        }
        is_miscounted = !state.expects(&counts, snapshot);
        if let Some(counts) = counts.filter(|_| !is_miscounted) {
            let mut report = state.report(&admission.owner, snapshot, &counts, now);
            keep_wider_coverage(session, state, snapshot, &mut report).await?;
            session.report(&Report { was_repaired, ..report }).await?;
        }
        state.note_report(snapshot, now);
    }
    debug!(outcome.written, outcome.deleted, refused = outcome.refused.len(), "committing");
    session.commit(snapshot).await?;
    state.notes = session.notes();
    if !is_miscounted {
        return Ok(state.receipt(&outcome));
    }

    // The status must not vouch for these rows, so it waits for the comparison.
    state.note_drift(MISCOUNTED);
    let compared = Box::pin(export_rows(session, state, export)).await?;
    let (written, deleted) =
        (compared.written + outcome.written, compared.deleted + outcome.deleted);
    Ok(Receipt { written, deleted, ..compared })
}

/// After a run for one namespace, keeps the coverage that is stored, which is of all the rows.
async fn keep_wider_coverage(
    session: &mut impl Session,
    state: &State,
    snapshot: &Snapshot,
    report: &mut Report<'_>,
) -> Result<()> {
    let is_of_a_part = |it: &&mut TargetStatus| {
        it.coverage.is_sample && is_narrow(&it.coverage, snapshot.targets.get(&it.name))
    };
    let narrow = Vec::from_iter(report.targets.iter_mut().filter(is_of_a_part));
    let stored = if narrow.is_empty() { Vec::new() } else { session.coverage().await? };
    let to = &state.settings.destination;
    let inventory = to.inventory();
    for TargetStatus { name, coverage, .. } in narrow {
        let own = [&to.cluster, &inventory, name];
        if let Some(it) = stored.iter().find(|it| [&it.cluster, &it.inventory, &it.target] == own) {
            *coverage = sample_after(&it.coverage, coverage, snapshot.targets.get(name));
        }
    }
    Ok(())
}

/// Notes a drift unless the newest write is still there, and says whether it is.
async fn look_for_last_write(session: &mut impl Session, state: &mut State) -> Result<bool> {
    let Some(row) = state.recent_writes.newest() else { return Ok(true) };
    let is_there = session.still_holds(row).await?;
    if !is_there {
        state.note_drift("its newest row is gone, is older, or is not in the history");
    }
    Ok(is_there)
}

/// Plans a step from the stored rows. It also gives their UIDs: all with `needs_uids`, and
/// otherwise one, which shows that there are rows.
async fn compare<'a, S: Session>(
    session: &mut S,
    export: &Export<'a>,
    scope: Scope,
    needs_uids: bool,
) -> Result<(Plan<'a>, Vec<String>)> {
    debug!(rows = export.snapshot.len(), ?scope, "comparing the stored rows");
    let mut planner = Planner::new(export.snapshot, matches!(export.step, Step::Resend));
    let mut uids = Vec::new();
    session
        .scan(scope, &mut |item| {
            if needs_uids || uids.is_empty() {
                uids.push(item.key.uid.to_owned());
            }
            planner.meet(item, S::holds);
        })
        .await?;
    Ok((planner.finish(), uids))
}

async fn check(
    session: &mut impl Session,
    state: &mut State,
    snapshot: &Snapshot,
    now: Timestamp,
) -> Result<Check> {
    let drifted = |cause: &str| {
        debug!(cause, "the tables have drifted");
        Ok(Check::Drifted)
    };
    if session.begin().await? != Found::Unchanged {
        return drifted("their layout changed");
    }
    let (holder, _) = session.last_writer().await?;
    let owner = state.admit(&holder, now)?.owner;
    if is_anothers_record(session, &holder, &owner) {
        return drifted("another process has written");
    }
    if !look_for_last_write(session, state).await? {
        return Ok(Check::Drifted);
    }
    let counts = session.count().await?;
    if !state.expects(&counts, snapshot) {
        state.note_drift(MISCOUNTED);
        return Ok(Check::Drifted);
    }
    if let Some(counts) = counts {
        session.report(&state.report(&owner, snapshot, &counts, now)).await?;
    }
    session.commit(snapshot).await?;
    state.note_report(snapshot, now);
    if session.notes() != state.notes {
        return drifted("there are new notes, which only an export can pass on");
    }
    Ok(Check::Intact)
}

async fn retract(session: &mut impl Session, state: &State, now: Timestamp) -> Result<Receipt> {
    let mut receipt = Receipt::default();
    if session.begin().await? == Found::Missing {
        return Ok(receipt);
    }
    let (mut holder, _) = session.last_writer().await?;
    if holder == Holder::Nobody && session.has_rows(state.scope()).await? != Some(false) {
        holder = Holder::Unrecorded;
    }
    match state.settings.destination.reason_to_keep(&holder, state.has_written, now) {
        Some(note) => receipt.notes.push(note),
        None => receipt.deleted = session.delete_all(state.scope()).await?,
    }
    debug!(receipt.deleted, "committing the retraction");
    session.commit(&Snapshot::default()).await?;
    Ok(receipt)
}

/// Whether the record names another process than this one, which may have changed rows.
fn is_anothers_record(session: &impl Session, holder: &Holder, ours: &Owner) -> bool {
    session.records_owner() && matches!(holder, Holder::Recorded(owner) if owner != ours)
}

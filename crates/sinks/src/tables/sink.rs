//! The sequence of an export, a check and a retraction, for every database.

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Check, Export, Holder, Owner, Receipt, Sink, SinkError, Snapshot, Step};
use tracing::debug;

use super::plan::{Outcome, Plan, Planner};
use super::state::State;
use super::status::{Report, RowCounts};
use super::store::{Found, Purpose, Result, Session, Store};
use super::takeover::Scope;
use crate::blocking::OwnedExport;

/// Makes a sink of a store.
pub(crate) fn open(store: impl Store) -> Box<dyn Sink> {
    Box::new(TableSink { state: State::new(Arc::clone(store.settings())), store })
}

/// One binding's sink. A call works on a copy of the state, which is kept only if it succeeds.
struct TableSink<S> {
    store: S,
    state: State,
}

#[async_trait]
impl<S: Store> Sink for TableSink<S> {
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
    outcome.written += renamed.written;
    outcome.deleted += renamed.deleted;
    let mut counts = None;
    if must_record || plan.compared || state.is_report_due(snapshot, now) {
        let counts = counts.insert(session.count().await?);
        report(session, state, &admission.owner, snapshot, counts, now).await?;
    }
    debug!(outcome.written, outcome.deleted, refused = outcome.refused.len(), "committing");
    session.commit(snapshot).await?;

    if let Some(counts) = counts {
        state.note_counts(plan.compared, &counts, snapshot);
        state.note_report(snapshot, now);
    }
    Ok(state.note_export(&plan, outcome, session.notes()))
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
    let counts = session.count().await?;
    if !state.expects(&counts, snapshot) {
        return drifted("they hold another number of rows");
    }
    report(session, state, &owner, snapshot, &counts, now).await?;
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

/// Writes the status table, in a store that is counted.
async fn report(
    session: &mut impl Session,
    state: &State,
    owner: &Owner,
    snapshot: &Snapshot,
    counts: &Option<RowCounts>,
    now: Timestamp,
) -> Result<()> {
    let Some(counts) = counts else { return Ok(()) };
    debug!(stored = counts.values().sum::<i64>(), "writing the status");
    session.report(&Report::new(owner, snapshot, counts, state.expiry(now))).await
}

/// Whether the record names another process than this one, which may have changed rows.
fn is_anothers_record(session: &impl Session, holder: &Holder, ours: &Owner) -> bool {
    session.records_owner() && matches!(holder, Holder::Recorded(owner) if owner != ours)
}

//! Writes the history of coverage.

use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Gap, Period, reason};

use super::connection::{Connection, OWN, Value};
use super::schema::{SOURCE, Usable};
use crate::tables::status::{Report, TargetStatus};
use crate::tables::store::Result;

/// The `target_name` of the period for which the history of all of an inventory's rows is missing.
pub(super) const EVERY_TARGET: &str = "*";
/// The most periods in one statement, whose parameters are limited.
const BATCH: usize = 200;

/// The columns that [`parse`] takes.
pub(super) fn columns<C: Connection>() -> String {
    let [from, to] = ["valid_from", "valid_to"].map(C::time_text);
    format!("CAST(coverage AS text), {from}, {to}")
}

/// Reads a period. One that someone has broken vouches for nothing.
pub(super) fn parse([details, from, to]: [&str; 3]) -> Period {
    let (valid_from, valid_to) = (from.parse().unwrap_or_default(), to.parse().ok());
    let broken =
        |_| Period::new(missing("the record of this time cannot be read"), None, valid_from);
    Period { valid_from, valid_to, ..serde_json::from_str(details).unwrap_or_else(broken) }
}

/// The coverage of a time whose rows are not in the history.
pub(super) fn missing(cause: &str) -> Coverage {
    Coverage::with_gap(CoverageState::Failed, Gap::new(reason::HISTORY_MISSING, cause))
}

/// Extends or ends the open periods. Without a report it ends them all.
pub(super) async fn record<C: Connection>(
    session: &mut C,
    report: Option<&Report<'_>>,
) -> Result<()> {
    let Usable { periods: Some(table), writer_started_at, .. } = session.tables() else {
        return Ok(());
    };
    let now = session.now();
    let sql = format!(
        "SELECT target_name, {} FROM {table} WHERE {OWN} AND valid_to IS NULL",
        columns::<C>()
    );
    let mut reported = Vec::from_iter(report.iter().flat_map(|report| &report.targets));
    let begin = |status: &TargetStatus| Period {
        has_rows: status.row_count > 0,
        ..Period::new(status.coverage.clone(), writer_started_at, now)
    };
    let mut periods = Vec::new();
    for [target, details, from, to] in session.rows(&sql, &[]).await? {
        let mut open = parse([&details, &from, &to]);
        if report.is_some_and(|report| report.was_repaired) {
            open.writer_started_at = None;
        }
        let next = reported.iter().position(|status| status.name == target);
        let keeps = report.is_some_and(|it| it.keeps_other_targets) && !target.is_empty();
        let following = match next.map(|at| reported.swap_remove(at)) {
            Some(status) => open.followed_by(begin(status)),
            None if keeps => continue,
            None => open.closed_by(writer_started_at, now),
        };
        periods.extend(following.into_iter().map(|period| (target.clone(), period)));
    }
    periods.extend(reported.iter().map(|status| (status.name.clone(), begin(status))));
    store(session, &table, periods, "").await
}

/// Whether a target that had rows has no version, as when the rows and the history were emptied.
pub(super) async fn have_lost_versions<C: Connection>(session: &mut C) -> Result<bool> {
    let Usable { periods: Some(table), history: Some(history), .. } = session.tables() else {
        return Ok(false);
    };
    let sql = format!(
        "SELECT '' FROM {table} AS open WHERE {OWN} AND valid_to IS NULL
         AND coverage ->> 'hasRows' IS NOT NULL AND (SELECT 1 FROM {history}
           WHERE {OWN} AND target_name = open.target_name ORDER BY source_uid LIMIT 1) IS NULL"
    );
    Ok(!session.rows::<1>(&sql, &[]).await?.is_empty())
}

/// Records that the history lacks rows of every time before `end`.
pub(super) async fn record_missing<C: Connection>(
    session: &mut C,
    end: Timestamp,
    cause: &str,
) -> Result<()> {
    let Some(table) = session.tables().periods else { return Ok(()) };
    let sql = format!("DELETE FROM {table} WHERE {OWN} AND valid_to <= $5");
    session.execute(&[&sql], &[Value::Time(Some(end.into()))]).await?;
    let period = Period::new(missing(cause), None, Timestamp::UNIX_EPOCH);
    let periods = vec![(EVERY_TARGET.to_owned(), Period { valid_to: Some(end), ..period })];
    store(session, &table, periods, "WHERE stored.valid_to < excluded.valid_to").await
}

/// Stores periods, each in place of one with its target and start if `condition` lets it.
async fn store<C: Connection>(
    session: &mut C,
    table: &str,
    periods: Vec<(String, Period)>,
    condition: &str,
) -> Result<()> {
    for periods in periods.chunks(BATCH) {
        let details = periods.iter().map(|(_, period)| serde_json::to_string(period));
        let details = details.collect::<Result<Vec<_>, _>>()?;
        let (mut rows, mut values) = (Vec::new(), Vec::new());
        for ((target, period), details) in periods.iter().zip(&details) {
            let [name, state, json, confirmed, from, to] =
                [5, 6, 7, 8, 9, 10].map(|place| format!("${}", values.len() + place));
            let json = C::json(&json);
            rows.push(format!("($1, $2, $3, {name}, {state}, {json}, {confirmed}, {from}, {to})"));
            values.extend([target, period.coverage.state.as_str(), details].map(Value::Text));
            let times = [period.coverage.confirmed_at, Some(period.valid_from), period.valid_to];
            values.extend(times.map(|time| Value::Time(time.map(Into::into))));
        }
        let sql = format!(
            "INSERT INTO {table} AS stored ({SOURCE}, state, coverage, confirmed_at, valid_from, valid_to)
             VALUES {} ON CONFLICT ({SOURCE}, valid_from) DO UPDATE SET state = excluded.state,
               coverage = excluded.coverage, confirmed_at = excluded.confirmed_at,
               valid_to = excluded.valid_to {condition}",
            rows.join(", ")
        );
        session.execute(&[&sql], &values).await?;
    }
    Ok(())
}

//! Reads the coverage of every cluster in a table, now or at a past time.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Period};

use super::catalog::Catalog;
use super::connection::{Connection, Value};
use super::periods::{self, EVERY_TARGET};
use super::rows::{entry, valid_at};
use super::schema::{SOURCE, agree_in};
use crate::tables::status::{StoredStatus, source_of};
use crate::tables::store::Result;
use crate::{Entry, PastGap, StoredCoverage, Window};

/// The values of the [`SOURCE`] columns.
pub(super) type Source = [String; 4];

/// What the tables hold of one source.
#[derive(Default)]
struct Facts {
    status: Option<StoredStatus>,
    has_rows: bool,
    /// Whether the history has any version, and whether it has one of the time asked about.
    has_versions: bool,
    had_rows_then: bool,
    /// The last period that began by then.
    period: Option<Period>,
}

pub(super) async fn read<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    at: Option<Timestamp>,
) -> Result<StoredCoverage> {
    let (now, mut facts) = (session.now(), BTreeMap::<Source, Facts>::new());
    read_present(session, catalog, &mut facts).await?;
    let mut stored = StoredCoverage::default();
    if let Some(at) = at {
        read_past(session, catalog, at, &mut facts).await?;
    }
    for (source, own) in facts.iter().filter(|(source, _)| source[3] != EVERY_TARGET) {
        let coverage = match at {
            None => Some(own.status.as_ref().map(|it| it.coverage_at(now)).unwrap_or_default()),
            Some(at) => {
                let mut every_target = source.clone();
                EVERY_TARGET.clone_into(&mut every_target[3]);
                let lost = facts.get(&every_target).and_then(|it| it.period.as_ref());
                match lost.filter(|period| period.contains(at)) {
                    Some(period) => Some(period.coverage.clone()),
                    None => own.coverage_at(at, now),
                }
            }
        };
        match coverage {
            Some(it) => stored.sources.push(source_of(source.each_ref().map(String::as_str), it)),
            None if own.period.is_none() && (own.status.is_some() || own.has_rows) => {
                stored.began_later.insert(source[2].clone());
            }
            None => {}
        }
    }
    let reporting = BTreeSet::from_iter(stored.sources.iter().map(|source| &source.cluster));
    stored.began_later.retain(|cluster| !reporting.contains(cluster));
    Ok(stored)
}

impl Facts {
    /// `None` if the source did not exist at that time.
    fn coverage_at(&self, at: Timestamp, now: Timestamp) -> Option<Coverage> {
        let period = self.period.as_ref().filter(|period| period.contains(at));
        if !self.has_versions && (self.has_rows || period.is_some_and(|period| period.has_rows)) {
            let cause =
                "its rows are not in the history; it was emptied, or history.enabled is not set";
            return Some(periods::missing(cause));
        }
        // A writer that records no periods may have carried on, as after a rollback.
        let unrecorded = self.status.as_ref().filter(|status| status.coverage.is_none());
        let is_left = |period: &&Period| {
            unrecorded.is_some()
                && period.valid_to.is_none()
                && period.coverage.confirmed_at < Some(at)
        };
        if let Some(period) = period.filter(|period| !is_left(period)) {
            return Some(period.coverage_at(at, now));
        }
        let present = self.status.as_ref().map(|status| status.coverage_at(now));
        match present.filter(|it| it.confirmed_at.is_some_and(|last| last < at)) {
            // Nothing has been confirmed since, so the state was the present one.
            Some(present) if present.state == CoverageState::Stale => Some(present),
            _ => (self.had_rows_then || period.is_some()).then(Coverage::default),
        }
    }
}

/// Each source that has not always been whole, with the end of its last such period.
pub(super) async fn past_gaps<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
) -> Result<Vec<PastGap>> {
    let table = &catalog.settings.tables.coverage_history;
    if !catalog.has(table) {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT cluster, nullif(target_name, '{EVERY_TARGET}'), {} FROM {}
         WHERE state IN ('partial', 'stale', 'failed') GROUP BY 1, 2",
        C::time_text("max(valid_to)"),
        catalog.settings.qualified(table)
    );
    let gap = |[cluster, target, end]: [String; 3]| {
        Some(PastGap { cluster, target, ended_at: end.parse().ok()? })
    };
    Ok(session.rows(&sql, &[]).await?.into_iter().filter_map(gap).collect())
}

/// The periods of a window, and those around it up to the nearest whole ones.
pub(super) async fn periods<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    window: Window,
) -> Result<Vec<Entry<(String, Period)>>> {
    let table = &catalog.settings.tables.coverage_history;
    if !catalog.has(table) {
        return Ok(Vec::new());
    }
    let (table, same) = (catalog.settings.qualified(table), agree_in(SOURCE, "past", "sources"));
    let sql = format!(
        "{}, wanted AS MATERIALIZED (SELECT *, coalesce((SELECT max(valid_from) FROM {table} AS past
           WHERE {same} AND valid_from <= $5 AND state IN ('current', 'sampled')), $7) AS began,
           (SELECT min(valid_from) FROM {table} AS past
             WHERE {same} AND valid_from > $6 AND state IN ('current', 'sampled')) AS resumed
           FROM sources)
         SELECT cluster, inventory_namespace || '/' || inventory_name,
           nullif(target_name, '{EVERY_TARGET}'), {} FROM wanted JOIN {table} USING ({SOURCE})
         WHERE valid_from >= began AND (resumed IS NULL OR valid_from <= resumed) ORDER BY valid_from",
        sources::<C>(&table),
        periods::columns::<C>()
    );
    let times = [window.since, window.until, Timestamp::UNIX_EPOCH];
    let found = session.rows(&sql, &times.map(|time| Value::Time(Some(time.into())))).await?;
    let period = |[cluster, inventory, target, details, from, to]: [String; 6]| {
        entry(&cluster, &inventory, (target, periods::parse([&details, &from, &to])))
    };
    Ok(found.into_iter().map(period).collect())
}

async fn read_present<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    facts: &mut BTreeMap<Source, Facts>,
) -> Result<()> {
    let (settings, tables) = (catalog.settings, &catalog.settings.tables);
    let items = settings.qualified(&tables.items);
    let sql = match session.tables().key_has_cluster {
        true => format!("{} SELECT {SOURCE} FROM sources", sources::<C>(&items)),
        false => format!("SELECT DISTINCT {SOURCE} FROM {items}"),
    };
    for source in session.rows(&sql, &[]).await? {
        facts.entry(source).or_default().has_rows = true;
    }
    if !catalog.has(&tables.status) {
        return Ok(());
    }
    let [contact, checked] = ["last_contact", "checked_at"].map(C::time_text);
    let coverage = match catalog.has_column(&tables.status, "coverage_at") {
        true => "CASE WHEN coverage_at = checked_at THEN CAST(coverage AS text) END",
        false => "''",
    };
    let sql = format!(
        "SELECT {SOURCE}, writer, state, {contact}, {checked}, CAST(check_interval_seconds AS text),
           {coverage} FROM {}",
        settings.qualified(&tables.status)
    );
    for [a, b, c, d, writer, state, contact, checked, interval, coverage] in
        session.rows(&sql, &[]).await?
    {
        facts.entry([a, b, c, d]).or_default().status = Some(StoredStatus {
            writer,
            state,
            last_contact: contact.parse().ok(),
            checked_at: checked.parse().ok(),
            check_interval_seconds: interval.parse().unwrap_or_default(),
            coverage: serde_json::from_str(&coverage).ok(),
        });
    }
    Ok(())
}

async fn read_past<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    at: Timestamp,
    facts: &mut BTreeMap<Source, Facts>,
) -> Result<()> {
    let (settings, at) = (catalog.settings, [Value::Time(Some(at.into()))]);
    let same = agree_in(SOURCE, "past", "sources");
    if catalog.has(&settings.tables.coverage_history) {
        let table = settings.qualified(&settings.tables.coverage_history);
        let sql = format!(
            "{}, latest AS (SELECT *, (SELECT max(valid_from) FROM {table} AS past
               WHERE {same} AND valid_from <= $5) AS began FROM sources)
             SELECT {SOURCE}, {} FROM latest JOIN {table} USING ({SOURCE}) WHERE valid_from = began",
            sources::<C>(&table),
            periods::columns::<C>()
        );
        for [a, b, c, d, details, from, to] in session.rows(&sql, &at).await? {
            facts.entry([a, b, c, d]).or_default().period =
                Some(periods::parse([&details, &from, &to]));
        }
    }
    let history = settings.qualified(&settings.tables.history);
    let sql = format!(
        "{} SELECT {SOURCE}, (SELECT 'yes' FROM {history} AS past WHERE {same} AND {}
           ORDER BY source_uid LIMIT 1) FROM sources",
        sources::<C>(&history),
        valid_at("$5")
    );
    for [a, b, c, d, then] in session.rows(&sql, &at).await? {
        let own = facts.entry([a, b, c, d]).or_default();
        (own.has_versions, own.had_rows_then) = (true, !then.is_empty());
    }
    Ok(())
}

/// A `WITH` that defines `sources` as the distinct sources of a table. It steps through the index
/// from one to the next, where `DISTINCT` would read every row.
pub(super) fn sources<C: Connection>(table: &str) -> String {
    let [a, b, c, d] = [0, 1, 2, 3].map(|place| format!("found.source ->> {place}"));
    let first = |condition: &str| {
        let array = C::JSON_ARRAY;
        format!("(SELECT {array}({SOURCE}) FROM {table} {condition} ORDER BY {SOURCE} LIMIT 1)")
    };
    format!(
        "WITH RECURSIVE found (source) AS (
           SELECT {} UNION ALL SELECT {} FROM found WHERE source IS NOT NULL),
         sources ({SOURCE}) AS (SELECT {a}, {b}, {c}, {d} FROM found WHERE source IS NOT NULL)",
        first(""),
        first(&format!("WHERE ({SOURCE}) > ({a}, {b}, {c}, ({d}){})", C::PAST_EQUAL)),
    )
}

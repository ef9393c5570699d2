//! Reads the rows that differ between two times, and only counts the others.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_engine::{Coverage, Row};

use super::catalog::Catalog;
use super::connection::{Connection, Value};
use super::coverage::{Source, sources};
use super::periods;
use super::rows::{Parameters, entry, history, valid_at};
use super::schema::{SOURCE, agree_in};
use crate::tables::store::{Result, Session};
use crate::{EntryVisitor, Field, Filter, Held, Remainder, Side};

/// Stands for the present. Postgres takes a range of times for small only if it has both ends.
const END_OF_TIME: Timestamp = Timestamp::constant(200_000_000_000, 0);

/// See [`Store::differences`](crate::Store::differences).
pub(super) async fn read<C: Connection + Session>(
    session: &mut C,
    catalog: &Catalog<'_>,
    filter: &Filter,
    (earlier, later): (Timestamp, Option<Timestamp>),
    mut visit: EntryVisitor<(Side, Held)>,
) -> Result<Option<Remainder>> {
    let tables = &catalog.settings.tables;
    if !catalog.has(&tables.coverage_history)
        || !catalog.has_column(&tables.status, "coverage_at")
        || !session.tables().key_has_cluster
    {
        return Ok(None);
    }
    session.prefer_indexes().await?;
    let (all, mut counted) = (all_sources(session, filter).await?, BTreeSet::new());
    let mut inventories = BTreeMap::<_, usize>::new();
    for [_, _, cluster, target] in &all {
        *inventories.entry((cluster, target)).or_default() += 1;
    }
    for source in sources_in_history(session, filter, later).await? {
        if inventories.get(&(&source[2], &source[3])) == Some(&1) {
            counted.insert(source);
        }
    }
    if counted.is_empty() {
        return Ok(None);
    }

    let mut parameters = Parameters::default();
    let sql = statement(session, &mut parameters, filter, earlier, later);
    let mut unchanged = 0_i64;
    let take = &mut |[part, namespace, name, cluster, target, uid, value]: [&str; 7]| {
        if !counted.contains(&[namespace, name, cluster, target].map(str::to_owned)) {
            return;
        }
        let side = match part {
            "earlier" => Side::Earlier,
            "later" => Side::Later,
            _ => return unchanged += value.parse::<i64>().unwrap_or_default(),
        };
        unchanged -= i64::from(side == Side::Later);
        let damaged = || Held::Damaged(format!("target {target}, UID {uid}"));
        let held = Row::from_json(value).map_or_else(damaged, |row| Held::Row(row, C::FIDELITY));
        visit(entry(cluster, &format!("{namespace}/{name}"), (side, held)));
    };
    session.each_row(&sql, &parameters.0, take).await?;

    let mut unread = BTreeMap::<_, Vec<_>>::new();
    for [namespace, name, cluster, target] in all.difference(&counted) {
        unread.entry((target, format!("{namespace}/{name}"))).or_default().push(cluster);
    }
    let unread = unread.into_iter().map(|((target, inventory), clusters)| {
        let of_target = filter.clone().with(Field::Target, [target]);
        of_target.with(Field::Inventory, [inventory]).with(Field::Cluster, clusters)
    });
    let unread = unread.collect();
    Ok(unchanged.try_into().ok().map(|unchanged| Remainder { unchanged, unread }))
}

/// Selects the versions of each time that the other lacks, and numbers that add up to the rows of
/// the later time. It is one statement, so that a write shows in all of its parts or in none.
fn statement<'a, C: Connection>(
    session: &C,
    parameters: &mut Parameters<'a>,
    filter: &'a Filter,
    earlier: Timestamp,
    later: Option<Timestamp>,
) -> String {
    let (items, history) = (session.tables().items, history(session));
    let mut admitted = parameters.admitted::<C>(filter);
    // This says nothing more, but spares SQLite the parsing of every other payload.
    if let Some(namespaces) = filter.values(&Field::Namespace).filter(|it| !it.contains("")) {
        let column = parameters.one_of("resource_namespace", namespaces.iter().map(String::as_str));
        admitted = format!("{column} AND {admitted}");
    }
    let [a, b, end] =
        [earlier, later.unwrap_or(END_OF_TIME), END_OF_TIME].map(|it| parameters.time(it));
    let within = |column: &str, since: &str, until: &str| {
        let [time, since, until] = [column, since, until].map(C::indexed_time);
        format!("{column} IS NOT NULL AND {time} > {since} AND {time} <= {until}")
    };
    let versions = |side: &str, condition: String| {
        format!(
            "SELECT '{side}', {SOURCE}, source_uid {}, CAST(payload AS text) FROM {history}
             WHERE {condition} AND {admitted}",
            C::BYTE_ORDER
        )
    };
    let count = |sign: &str, table: &str, condition: &str| {
        format!(
            "SELECT 'count', {SOURCE}, '', CAST({sign}count(*) AS text) FROM {table}
             WHERE {condition} AND {admitted} GROUP BY {SOURCE}"
        )
    };
    let parts = [
        versions("earlier", format!("{} AND {}", within("valid_to", &a, &b), valid_at(&a))),
        versions("later", format!("{} AND {}", within("valid_from", &a, &b), valid_at(&b))),
        // No index has the versions of a time, so they are counted back from the present.
        count("", &items, "1 = 1"),
        count("-", &history, &within("valid_from", &b, &end)),
        count("", &history, &within("valid_to", &b, &end)),
    ];
    format!("{} ORDER BY 6", parts.join(" UNION ALL "))
}

/// The sources within the filter that have a row or a version.
async fn all_sources<C: Connection>(session: &mut C, filter: &Filter) -> Result<BTreeSet<Source>> {
    let mut all = BTreeSet::new();
    for table in [session.tables().items, history(session)] {
        let sql = format!("{} SELECT {SOURCE} FROM sources", sources::<C>(&table));
        all.extend(session.rows::<4>(&sql, &[]).await?);
    }
    all.retain(|it| {
        filter.admits(&Field::Cluster, &it[2]) && filter.admits(&Field::Target, &it[3])
    });
    Ok(all)
}

/// The sources whose open versions are their rows, and that store no Helm release at `later`.
///
/// A writer without history renews the status and not the open period. A table that was emptied
/// shows in its first row. So does a target that may have releases, which is then searched for one.
async fn sources_in_history<C: Connection>(
    session: &mut C,
    filter: &Filter,
    later: Option<Timestamp>,
) -> Result<Vec<Source>> {
    let (settings, items, history) = (session.settings(), session.tables().items, history(session));
    let [status, coverage_history] = [&settings.tables.status, &settings.tables.coverage_history]
        .map(|table| settings.qualified(table));
    let same = agree_in(SOURCE, "other", "status");
    let first =
        |value: &str, rows: &str| format!("(SELECT {value} {rows} ORDER BY source_uid LIMIT 1)");
    let (rows, versions) = (
        format!("FROM {items} AS other WHERE {same}"),
        format!("FROM {history} AS other WHERE {same}"),
    );
    let then = later.map_or(rows.clone(), |_| format!("{versions} AND {}", valid_at("$5")));
    let [kind, name] = ["kind", "name"].map(C::member);
    let text = "lower(CAST(payload AS text))";
    let may_have_releases = format!(
        "{kind} IN ('Secret', 'ConfigMap') OR {text} LIKE '%release%' OR {text} LIKE '%chart%'"
    );
    let mut parameters = Parameters(vec![Value::Time(later.map(Into::into))]);
    let of_source = filter.clone().without(&Field::Namespace);
    let sql = format!(
        "SELECT {SOURCE}, checked, recorded, {period} FROM {coverage_history} JOIN (
           SELECT {SOURCE}, {checked} AS checked, CAST(coverage AS text) AS recorded FROM {status} AS status
           WHERE {admitted} AND coverage_at = checked_at AND {first_row} IS NOT DISTINCT FROM {first_open}
             AND CASE WHEN {may_have_releases}
               THEN (SELECT 1 {then} AND {name} LIKE 'sh.helm.release.v1.%' LIMIT 1) END IS NULL
         ) AS reported USING ({SOURCE}) WHERE valid_to IS NULL",
        period = periods::columns::<C>(),
        checked = C::time_text("checked_at"),
        admitted = parameters.admitted::<C>(&of_source),
        first_row = first("source_uid", &rows),
        first_open = first("source_uid", &format!("{versions} AND valid_to IS NULL")),
        may_have_releases = first(&may_have_releases, &then),
    );
    let in_history = |[a, b, c, d, checked, recorded, details, from, to]: [String; 9]| {
        let period = periods::parse([&details, &from, &to]);
        let Coverage { confirmed_at, is_sample, .. } = serde_json::from_str(&recorded).ok()?;
        let is_extended =
            !is_sample && confirmed_at.is_some() && confirmed_at == period.coverage.confirmed_at;
        (is_extended || checked.parse().ok() == Some(period.valid_from)).then_some([a, b, c, d])
    };
    Ok(session.rows(&sql, &parameters.0).await?.into_iter().filter_map(in_history).collect())
}

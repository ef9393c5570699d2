//! The names that a person's statement may use: what they stand for, and which of them it reads.

use jiff::Timestamp;
use kollect_engine::SinkError;

use super::catalog::{Catalog, CatalogEntry, Known};
use super::connection::{Alias, Connection, Scan};
use super::description::Description;
use super::rows;
use super::select::Times;
use crate::tables::names::quote;
use crate::tables::store::Result;
use crate::{Field, Filter, Reads};

/// The names that `sql` may be using and that do not mean what the database takes them for.
pub(super) fn of<C: Connection>(
    catalog: &Catalog<'_>,
    sql: &str,
    filter: &Filter,
    at: Option<Timestamp>,
) -> Result<Vec<Alias>, SinkError> {
    let (known, mut aliases) = (catalog.known()?, Vec::new());
    for (name, known) in mentioned(&known, sql) {
        let (entry, at) = (known.entry, at.filter(|_| known.history.is_some()));
        let valid = at.map(|at| rows::valid_at(&format!("'{at:.6}'")));
        let conditions = |namespace| {
            Vec::from_iter(narrowing::<C>(filter, namespace).into_iter().chain(valid.clone()))
        };
        let on_table = || conditions(Some(rows::namespace::<C>()));
        let own = match known.description {
            Some(_) => conditions(Some("namespace".to_owned())),
            None if catalog.has_column(&entry.name, "payload") => on_table(),
            None => conditions(None),
        };
        let past = at.and(known.history.as_deref()).map(|it| counterpart(catalog, entry, it));
        let past = past.transpose()?;
        let stands_in = known.stand_in().is_some()
            || past.and_then(|it| Description::find(&it.comment)).is_some_and(|it| it.is_stand_in);
        let select = match (known.description.as_ref(), past) {
            // The conditions must also hold for the owners, which the stored view takes from every
            // cluster and time.
            (Some(view), _) if stands_in || view.has_workload() && !own.is_empty() => {
                from_table::<C>(catalog, known, view, past.is_some(), &on_table())
            }
            _ if own.is_empty() && *name == entry.name => continue,
            (_, Some(past)) => format!("{} WHERE {}", as_present(catalog, past), rows::all(&own)),
            (_, None) => format!("{} WHERE {}", all_of::<C>(catalog, known), rows::all(&own)),
        };
        aliases.push(Alias { name: quote(name), select });
    }
    Ok(aliases)
}

/// What a statement reads. It fails if the aliases could not hold the statement to the filter.
pub(super) async fn reads<C: Connection>(
    session: &mut C,
    catalog: &Catalog<'_>,
    sql: &str,
    filter: &Filter,
) -> Result<Reads> {
    let known = catalog.known()?;
    let mentioned = mentioned(&known, sql);
    let alias = |(name, known): &(&String, &Known<'_>)| Alias {
        name: quote(name),
        select: all_of::<C>(catalog, known),
    };
    let aliases = Vec::from_iter(mentioned.iter().map(alias));
    let scans = session.scans(sql, &aliases).await?.unwrap_or_default();

    let is_filtered = filter.conditions().next().is_some();
    let reads_an_alias = scans.iter().any(|scan| matches!(scan, Scan::Alias(_)));
    let (mut reads, mut reads_any_row) = (Reads::default(), false);
    let tables = &catalog.settings.tables;
    for scan in &scans {
        let table = match scan {
            Scan::Alias(place) => {
                let Some((_, known)) = mentioned.get(*place) else { continue };
                if let Some(description) = &known.description {
                    reads.targets.insert(description.target.clone());
                    reads.history |= known.history.is_none();
                    continue;
                }
                &known.entry.name
            }
            // A table of the user's own that is joined to ours. A partition or a copy of ours
            // has that column.
            Scan::Table(table) if reads_an_alias && !catalog.has_column(table, "target_name") => {
                continue;
            }
            Scan::Table(table) if is_filtered => {
                return Err(SinkError::terminal(format!(
                    "--cluster and --namespace cannot narrow {table} as this statement reads it; \
                     name Kollect's tables and views without a schema and not through a view of \
                     your own, or narrow with WHERE"
                ))
                .into());
            }
            Scan::Table(table) => table,
        };
        if [&tables.status, &tables.coverage, &tables.coverage_history].contains(&table) {
            reads.only_coverage = true;
            continue;
        }
        reads_any_row = true;
        reads.history |= *table == tables.history;
        reads.present |= *table != tables.history && matches!(scan, Scan::Table(_));
    }
    reads.only_coverage &= !reads_any_row && reads.targets.is_empty();
    reads.targets.retain(|_| !reads_any_row);
    Ok(reads)
}

/// Each name of a table or view that is somewhere in the text, be it as a column or in a string.
fn mentioned<'a>(known: &'a [Known<'a>], sql: &str) -> Vec<(&'a String, &'a Known<'a>)> {
    let sql = sql.to_lowercase();
    let names = |it: &'a Known<'a>| {
        it.short_name.iter().chain([&it.entry.name]).map(move |name| (name, it))
    };
    let is_used = |name: &str| sql.contains(&name.to_lowercase().replace('"', "\"\""));
    known.iter().flat_map(names).filter(|(name, _)| is_used(name)).collect()
}

fn all_of<C: Connection>(catalog: &Catalog<'_>, known: &Known<'_>) -> String {
    let source = match known.stand_in() {
        Some(view) => {
            format!("({}) AS stand_in", from_table::<C>(catalog, known, view, false, &[]))
        }
        None => catalog.settings.qualified(&known.entry.name),
    };
    format!("SELECT * FROM {source}")
}

/// The `SELECT` that gives a view's rows without the stored view.
fn from_table<C: Connection>(
    catalog: &Catalog<'_>,
    known: &Known<'_>,
    view: &Description,
    is_past: bool,
    conditions: &[String],
) -> String {
    let tables = &catalog.settings.tables;
    let (table, times) = match &known.history {
        Some(_) if is_past => (&tables.history, Times::One),
        Some(_) => (&tables.items, Times::Present),
        None => (&tables.history, Times::Every),
    };
    C::DIALECT.select(view, &catalog.settings.qualified(table), times, conditions)
}

/// The conditions that hold a table or view to the clusters and namespaces of a filter, given the
/// expression for its namespace.
fn narrowing<C: Connection>(filter: &Filter, namespace: Option<String>) -> Vec<String> {
    let condition = |(field, column): (Field, Option<String>)| {
        let values = filter.values(&field)?.iter().map(|value| (C::DIALECT.literal)(value));
        Some(rows::one_of(&column?, values))
    };
    let columns = [(Field::Cluster, Some("cluster".to_owned())), (Field::Namespace, namespace)];
    columns.into_iter().filter_map(condition).collect()
}

/// The table or view called `history`, which has the history of `present`.
fn counterpart<'a>(
    catalog: &'a Catalog<'_>,
    present: &CatalogEntry,
    history: &str,
) -> Result<&'a CatalogEntry, SinkError> {
    let present = &present.name;
    catalog.entry(history).ok_or_else(|| {
        SinkError::terminal(format!("{present} has no counterpart {history} over the history"))
    })
}

/// The `SELECT` on `history` that has the columns of the present.
fn as_present(catalog: &Catalog<'_>, history: &CatalogEntry) -> String {
    let columns = history.columns.iter().filter_map(|(name, _)| match name.as_str() {
        "valid_from" => Some("valid_from AS exported_at".to_owned()),
        "valid_to" => None,
        "version_id" if history.name == catalog.settings.tables.history => None,
        name => Some(quote(name)),
    });
    let (columns, table) = (Vec::from_iter(columns), catalog.settings.qualified(&history.name));
    format!("SELECT {} FROM {table}", columns.join(", "))
}

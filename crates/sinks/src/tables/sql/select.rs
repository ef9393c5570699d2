//! The `SELECT` behind a view.

use super::description::{Description, Source, ValueType, ViewColumn};
use crate::SqlDialect;
use crate::tables::names::quote;
use crate::workload::{MAX_OWNERS, NODE};

/// The times that a view shows.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Times {
    Present,
    /// Every version in the history.
    Every,
    /// The history's versions of one time, with the columns of the present.
    One,
}

/// A backend's expressions for views.
pub(crate) struct Dialect {
    pub name: SqlDialect,
    /// A query of one cell that sets the database up for a person's statement.
    pub before_select: Option<&'static str>,
    /// Quotes text.
    pub literal: fn(&str) -> String,
    /// A member of `payload`, as text.
    pub member: fn(&str) -> String,
    /// An attribute, or NULL if it has another type.
    pub attribute: fn(&str, ValueType) -> String,
    /// The table `element`, with a row per element of a list.
    pub elements: fn(&str) -> String,
    /// The element's position, from 1.
    pub position: &'static str,
    /// A field of the element, or NULL if it has another type.
    pub field: fn(&str, ValueType) -> String,
    /// The table `owners`, with `owner`, `since` and `until` of those of some `rows` whose
    /// `object_key` is `key`, and `owner` in byte order as `sort_key`. Only an `owner_key` of the
    /// rows is ever asked for.
    ///
    /// No index has these keys. So the rows must be read once for the whole statement, whatever the
    /// database expects of their number.
    pub owners: fn(rows: &str, key: &str) -> String,
}

impl Dialect {
    /// The `SELECT` for a view of those rows of `table` that meet the `conditions`.
    pub fn select(
        &self,
        view: &Description,
        table: &str,
        times: Times,
        conditions: &[String],
    ) -> String {
        let [group, kind, namespace, name] =
            ["group", "kind", "namespace", "name"].map(self.member);
        let conditions = String::from_iter(conditions.iter().map(|it| format!(" AND {it}")));
        let condition = format!("target_name = {}{conditions}", (self.literal)(&view.target));
        let column = |ViewColumn { name, source, value_type }: &ViewColumn| {
            let value = match source {
                Source::Attribute(key) => (self.attribute)(key, *value_type),
                Source::Field(key) => (self.field)(key, *value_type),
                Source::Workload(key) => self.workload(key, table, times, &condition),
            };
            format!(",\n  {value} AS {}", quote(name))
        };
        let columns = String::from_iter(view.columns.iter().map(column));
        let (position, elements) = view.list.as_ref().map_or_else(Default::default, |list| {
            let elements = (self.elements)(&(self.attribute)(list, ValueType::List));
            (format!(", {} AS position", self.position), format!(", {elements}"))
        });
        let times = match times {
            Times::Present => "exported_at",
            Times::Every => "valid_from, valid_to",
            Times::One => "valid_from AS exported_at",
        };
        format!(
            "SELECT cluster, inventory_namespace, inventory_name,
  coalesce({group}, '') AS api_group, {kind} AS kind,
  {namespace} AS namespace, {name} AS name,
  source_uid AS uid, {times}{position}{columns}
FROM {table} AS item{elements} WHERE {condition}"
        )
    }

    /// The expression that does what [`crate::workload()`] does. As a subquery and not a join, it
    /// costs nothing unless it is selected, and cannot multiply rows.
    ///
    /// Among all versions, an owner's newest counts that overlaps the row's: an owner may be
    /// exported after what it owns, and is often deleted before it.
    fn workload(&self, attribute: &str, table: &str, times: Times, condition: &str) -> String {
        let [kind, namespace, name] = ["kind", "namespace", "name"].map(self.member);
        let object = format!("({kind}) || '/' || ({name})");
        let owner = format!("nullif({}, '')", (self.attribute)(attribute, ValueType::String));
        let scope = format!(
            "cluster || '/' || inventory_namespace || '/' || inventory_name || '/' || ({namespace}) || '/'"
        );
        let (since, until, overlaps) = match times {
            Times::Every => (
                "valid_from",
                "valid_to",
                "WHERE (until IS NULL OR until > valid_from) AND (valid_to IS NULL OR valid_to > since)",
            ),
            Times::Present | Times::One => ("NULL", "NULL", ""),
        };
        let rows = format!(
            "SELECT {scope} || {object} AS object_key, {scope} || {owner} AS owner_key,
        {owner} AS owner, {since} AS since, {until} AS until
      FROM {table} WHERE {condition} AND {owner} IS NOT NULL"
        );
        let owners = (self.owners)(&rows, &format!("({scope} || link.owner)"));
        format!(
            "(WITH RECURSIVE kollect_chain (steps, object, owner) AS (
    SELECT 0, {object}, {owner}
    UNION ALL SELECT steps + 1, link.owner,
      (SELECT owners.owner FROM {owners} {overlaps} ORDER BY since DESC, sort_key LIMIT 1)
    FROM kollect_chain AS link
    WHERE steps < {MAX_OWNERS} AND substr(link.owner, 1, {length}) <> '{NODE}')
  SELECT object FROM kollect_chain ORDER BY steps DESC LIMIT 1)",
            length = NODE.len(),
        )
    }
}

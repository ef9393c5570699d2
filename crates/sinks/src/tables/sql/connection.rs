//! What a backend implements, to get the shared statements.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use jiff::Timestamp;

use super::catalog::CatalogEntry;
use super::schema::Usable;
use super::select::Dialect;
use crate::tables::settings::TableSettings;
use crate::tables::store::Result;
use crate::tables::takeover::Scope;
use crate::{Field, Filter, Listener, Relation, Search};

/// The condition for one binding's rows.
pub(crate) const OWN: &str = "inventory_namespace = $1 AND inventory_name = $2 AND cluster = $3";

/// A parameter of a statement.
#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Text(&'a str),
    Int(i64),
    Float(f64),
    Time(Option<SystemTime>),
    /// For [`Connection::one_of`].
    List(&'a [&'a str]),
}

/// Takes the cells of a row as text, which is empty for NULL.
pub(crate) type EachRow<'a, const N: usize> = &'a mut (dyn FnMut([&str; N]) + Send);

/// The left side of a condition that an index serves, and what turns a parameter into its key.
pub(crate) type Indexed = (String, fn(&str) -> String);

/// Runs SQL in a session's transaction.
///
/// Every statement gets the parameters of [`OWN`], the session's time as `$4`, and its own `values`
/// from `$5` on. It need not use them all.
#[async_trait]
pub(crate) trait Connection: Send {
    /// The function that gives the larger of two values.
    const GREATEST: &str;

    /// The function that makes a JSON array of its arguments.
    const JSON_ARRAY: &str;

    /// What to append to a text, so that a search for greater ones starts past the equal ones.
    const PAST_EQUAL: &str = "";

    /// What follows text, to compare it byte by byte.
    const BYTE_ORDER: &str;

    /// A condition that holds only if `payload` differs from `previous` by values that were unknown,
    /// as when a Pod learns its digests. It spares reading those, and so need not find them all.
    const ONLY_LEARNS: &str = "false";

    /// The expressions for views.
    const DIALECT: Dialect;

    /// The expression for a member of `payload` as text. It is NULL if the payload is broken.
    fn member(name: &str) -> String;

    /// The expressions for the attribute that a parameter names: its text, which is NULL unless it
    /// is a string, a number or a boolean, and whether it is a number.
    fn attribute(parameter: &str) -> [String; 2];

    /// The expression for an attribute of a preset as text, which is JSON for a list or a map.
    fn attribute_text(name: &str) -> String;

    /// The expression for the containers of a row, of which only the images are needed.
    fn images() -> String;

    /// The condition for a search, whose text or list is the `parameter`.
    fn search(search: &Search, parameter: &str) -> String;

    /// How an index finds the rows of a filter by one of its fields, if one can.
    fn index_for(_: &Field, _: &Filter) -> Option<Indexed> {
        None
    }

    /// The expression by which a time is looked up in the history.
    fn indexed_time(time: &str) -> String;

    /// The expression that stores a parameter's text in a JSON column.
    fn json(parameter: &str) -> String;

    /// The test that follows a column, for one of the values of a [`Value::List`].
    fn one_of(parameter: &str) -> String;

    /// The expression that turns a time into RFC 3339 text.
    fn time_text(time: &str) -> String;

    fn tables(&self) -> Usable;

    /// The session's time.
    fn now(&self) -> Timestamp;

    fn settings(&self) -> Arc<TableSettings>;

    /// The condition for the rows of a scope.
    fn condition(&self, scope: Scope) -> String;

    /// Runs statements in order, and counts the rows that each affected.
    async fn execute<const N: usize>(
        &mut self,
        statements: &[&str; N],
        values: &[Value<'_>],
    ) -> Result<[u64; N]>;

    /// Runs a query, and gives each row to `visit` as it arrives.
    async fn each_row<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
        visit: EachRow<'_, N>,
    ) -> Result<()>;

    /// Runs a query with a small result.
    async fn rows<const N: usize>(
        &mut self,
        sql: &str,
        values: &[Value<'_>],
    ) -> Result<Vec<[String; N]>> {
        let mut rows = Vec::new();
        self.each_row::<N>(sql, values, &mut |cells| rows.push(cells.map(str::to_owned))).await?;
        Ok(rows)
    }

    /// Has the rest of the transaction search by index, whatever the database expects to find.
    async fn prefer_indexes(&mut self) -> Result<()> {
        Ok(())
    }

    /// Lists the tables and views of the schema.
    async fn catalog(&mut self) -> Result<Vec<CatalogEntry>>;

    /// Plans a person's statement, with an empty table in the place of each alias, and tells what
    /// it would scan. `None` if it cannot be planned so.
    async fn scans(&mut self, sql: &str, aliases: &[Alias]) -> Result<Option<Vec<Scan>>>;

    /// Runs a person's statement, which may change nothing.
    async fn select(&mut self, query: Query) -> Result<()>;
}

/// A quoted name, and the `SELECT` that it stands for in a query.
pub(crate) struct Alias {
    pub name: String,
    pub select: String,
}

/// Something that a statement reads.
pub(crate) enum Scan {
    /// The alias at this place in the list.
    Alias(usize),
    /// A table that it reaches in another way: with its schema, or through a view.
    Table(String),
}

/// A person's statement.
pub(crate) struct Query {
    pub sql: String,
    pub aliases: Vec<Alias>,
    pub relations: Vec<Relation>,
    pub listener: Listener,
}

//! The statements that filter, sort, count and page the rows of every cluster, and their history.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kollect_engine::{Change, Row, RowVersion};

use super::connection::{Connection, EachRow, Value};
use super::schema::SOURCE;
use crate::tables::store::{Result, Session};
use crate::{Cursor, Entry, EntryVisitor, Field, Filter, Held, Order, POD, Page, Window};

/// The columns that [`Parameters::identity`] selects.
const IDENTITY: [&str; 8] = ["label", "ns", "kind", "name", "grp", "target", "inventory", "uid"];

/// The values of a statement's own parameters, which writes the expressions that use them.
#[derive(Default)]
pub(super) struct Parameters<'a>(pub Vec<Value<'a>>);

impl<'a> Parameters<'a> {
    pub fn add(&mut self, value: Value<'a>) -> String {
        self.0.push(value);
        format!("${}", self.0.len() + 4)
    }

    pub fn time(&mut self, time: Timestamp) -> String {
        self.add(Value::Time(Some(time.into())))
    }

    pub fn one_of(&mut self, expression: &str, values: impl Iterator<Item = &'a str>) -> String {
        one_of(expression, values.map(|value| self.add(Value::Text(value))))
    }

    /// The expression for a field's text.
    pub fn text<C: Connection>(&mut self, field: &'a Field) -> String {
        let or_empty = |expression: &str| format!("coalesce({expression}, '')");
        match field {
            Field::Cluster => "cluster".to_owned(),
            Field::Namespace => namespace::<C>(),
            Field::Kind => or_empty(&C::member("kind")),
            Field::Name => or_empty(&C::member("name")),
            Field::Group => or_empty(&C::member("group")),
            Field::Target => "target_name".to_owned(),
            Field::Inventory => "(inventory_namespace || '/' || inventory_name)".to_owned(),
            Field::Uid => "source_uid".to_owned(),
            Field::Attribute(name) => or_empty(&C::attribute(&self.add(Value::Text(name)))[0]),
        }
    }

    /// The list that selects [`Field::IDENTITY`].
    fn identity<C: Connection>() -> String {
        let fields = Field::IDENTITY;
        let column =
            |(field, name)| format!("{} AS {name}", Parameters::default().text::<C>(field));
        Vec::from_iter(fields.iter().zip(IDENTITY).map(column)).join(", ")
    }

    /// The condition for the rows that a filter admits.
    pub fn admitted<C: Connection>(&mut self, filter: &'a Filter) -> String {
        self.condition::<C>(filter, true)
    }

    /// The same. Without `by_index`, it offers the database no index of a field.
    pub fn condition<C: Connection>(&mut self, filter: &'a Filter, by_index: bool) -> String {
        let mut conditions = Vec::new();
        for (field, values) in filter.conditions() {
            let text = self.text::<C>(field);
            conditions.push(self.one_of(&text, values.iter().map(String::as_str)));
            if *field == Field::Inventory {
                // These say nothing more, but every index starts with them.
                let parts = || values.iter().filter_map(|value| value.split_once('/'));
                conditions.push(self.one_of("inventory_namespace", parts().map(|it| it.0)));
                conditions.push(self.one_of("inventory_name", parts().map(|it| it.1)));
            }
            if let Some((indexed, key)) = C::index_for(field, filter).filter(|_| by_index) {
                let keys = values.iter().map(|value| key(&self.add(Value::Text(value))));
                conditions.push(one_of(&indexed, keys));
            }
        }
        for filters in &filter.alternatives {
            let each =
                filters.iter().map(|it| format!(" OR ({})", self.condition::<C>(it, by_index)));
            conditions.push(format!("(1 = 0{})", String::from_iter(each)));
        }
        for word in &filter.words {
            let (word, bytes) = (self.add(Value::Text(word)), C::BYTE_ORDER);
            conditions
                .push(format!("lower(CAST(payload AS text) {bytes}) LIKE '%' || {word} || '%'"));
        }
        all(&conditions)
    }

    /// The `FROM` and `WHERE` for the rows that a filter admits, now or at a time.
    fn rows<C: Connection>(
        &mut self,
        session: &C,
        filter: &'a Filter,
        at: Option<Timestamp>,
    ) -> String {
        let admitted = self.admitted::<C>(filter);
        match at.map(|at| valid_at(&self.time(at))) {
            Some(valid) => format!("FROM {} WHERE {valid} AND {admitted}", history(session)),
            None => format!("FROM {} WHERE {admitted}", session.tables().items),
        }
    }
}

/// The expression for the object's own namespace. The column only stands in for a broken payload:
/// it has the inventory's namespace for a cluster-scoped object.
pub(super) fn namespace<C: Connection>() -> String {
    format!("coalesce({}, resource_namespace)", C::member("namespace"))
}

/// The condition for the versions of a time.
pub(super) fn valid_at(time: &str) -> String {
    format!("valid_from <= {time} AND (valid_to IS NULL OR valid_to > {time})")
}

/// The condition that an expression has one of some values.
pub(super) fn one_of(expression: &str, values: impl Iterator<Item = String>) -> String {
    match Vec::from_iter(values).join(", ") {
        list if list.is_empty() => "1 = 0".to_owned(),
        list => format!("{expression} IN ({list})"),
    }
}

/// The condition that all of these hold.
pub(super) fn all(conditions: &[String]) -> String {
    if conditions.is_empty() { "1 = 1".to_owned() } else { conditions.join(" AND ") }
}

pub(super) fn history(session: &impl Connection) -> String {
    let settings = session.settings();
    settings.qualified(&settings.tables.history)
}

pub(super) fn entry<T>(cluster: &str, inventory: &str, value: T) -> Entry<T> {
    Entry { cluster: cluster.to_owned(), inventory: inventory.to_owned(), value }
}

pub(super) async fn page<C: Connection + Session>(
    session: &mut C,
    filter: &Filter,
    at: Option<Timestamp>,
    order: &Order,
    page: &Page,
    mut visit: EntryVisitor<Held>,
) -> Result<Option<Cursor>> {
    let mut parameters = Parameters::default();
    let text = order.by.as_ref().map_or("''".to_owned(), |field| parameters.text::<C>(field));
    let mut number = format!("'{}'", Order::NO_NUMBER);
    if let Some(Field::Attribute(name)) = &order.by {
        let [_, is_number] = C::attribute(&parameters.add(Value::Text(name)));
        number = format!("CASE WHEN {is_number} THEN {text} ELSE {number} END");
    }
    // The cursor has the number as text, so that the database reads both in the same way.
    let sorted = |(place, key): (usize, String)| match place {
        0 => format!("CAST({key} AS double precision)"),
        _ => format!("{key} {}", C::BYTE_ORDER),
    };
    let keys = ["number", "chosen"].into_iter().chain(IDENTITY).map(str::to_owned);
    let keys = Vec::from_iter(keys.enumerate().map(sorted));
    let (comparison, direction) = if order.is_descending { ("<", " DESC") } else { (">", "") };
    let mut after = Vec::new();
    if let Some(Cursor(values)) = &page.after {
        if values.len() != keys.len() || values[0].parse::<f64>().is_err() {
            return Err(Cursor::invalid().into());
        }
        let values = values.iter().map(|value| parameters.add(Value::Text(value)));
        let values = Vec::from_iter(values.enumerate().map(sorted));
        after.push(format!("({}) {comparison} ({})", keys.join(", "), values.join(", ")));
    }
    let sql = format!(
        "SELECT * FROM (SELECT {number} AS number, {text} AS chosen, {identity},
           CAST(payload AS text) AS item {rows}) AS keyed
         WHERE {after} ORDER BY {order}{direction}",
        identity = Parameters::identity::<C>(),
        rows = parameters.rows(session, filter, at),
        after = all(&after),
        order = keys.join(&format!("{direction}, ")),
    );
    let take = &mut |[_, _, cluster, _, _, _, _, target, inventory, uid, payload]: [&str; 11]| {
        let damaged = || Held::Damaged(format!("target {target}, UID {uid}"));
        let held = Row::from_json(payload).map_or_else(damaged, |row| Held::Row(row, C::FIDELITY));
        visit(entry(cluster, inventory, held));
    };
    read_page(session, &sql, &parameters, page, keys.len(), take).await
}

pub(super) async fn count_by<C: Connection>(
    session: &mut C,
    filter: &Filter,
    at: Option<Timestamp>,
    field: &Field,
) -> Result<BTreeMap<String, u64>> {
    let mut parameters = Parameters::default();
    let (text, rows) = (parameters.text::<C>(field), parameters.rows(session, filter, at));
    let sql = format!("SELECT {text}, CAST(count(*) AS text) {rows} GROUP BY 1");
    let counts = session.rows(&sql, &parameters.0).await?.into_iter();
    counts.map(|[value, count]| Ok((value, count.parse()?))).collect()
}

pub(super) async fn versions<C: Connection>(
    session: &mut C,
    filter: &Filter,
    page: &Page,
) -> Result<(Vec<Entry<RowVersion>>, Option<Cursor>)> {
    let mut parameters = Parameters::default();
    let mut conditions = vec![parameters.admitted::<C>(filter)];
    if let Some(Cursor(values)) = &page.after {
        let [time, id] = &values[..] else { return Err(Cursor::invalid().into()) };
        let (time, id) = time.parse().ok().zip(id.parse().ok()).ok_or_else(Cursor::invalid)?;
        let (time, id) = (parameters.time(time), parameters.add(Value::Int(id)));
        conditions.push(format!("(valid_from, version_id) < ({time}, {id})"));
    }
    let [from, to] = ["valid_from", "valid_to"].map(C::time_text);
    let sql = format!(
        "SELECT {from}, CAST(version_id AS text), {to}, cluster, {inventory}, CAST(payload AS text)
         FROM {history} AS past WHERE {conditions}
         ORDER BY past.valid_from DESC, past.version_id DESC",
        inventory = parameters.text::<C>(&Field::Inventory),
        history = history(session),
        conditions = all(&conditions),
    );
    let mut versions = Vec::new();
    let take = &mut |[from, _, to, cluster, inventory, payload]: [&str; 6]| {
        let (valid_from, valid_to) = (from.parse().unwrap_or_default(), to.parse().ok());
        let version = Row::from_json(payload).map(|row| RowVersion { row, valid_from, valid_to });
        versions.extend(version.map(|version| entry(cluster, inventory, version)));
    };
    let next = read_page(session, &sql, &parameters, page, 2, take).await?;
    Ok((versions, next))
}

/// A version that begins is an addition, or a change if another ended at that moment. One that
/// ends is a removal, unless another began.
pub(super) async fn changes<C: Connection>(
    session: &mut C,
    filter: &Filter,
    Window { since, until, with_pods }: Window,
    mut visit: EntryVisitor<(Timestamp, Change)>,
) -> Result<u64> {
    // An attribute may differ between the two versions of a change.
    let attributes = filter.conditions().filter(|it| matches!(it.0, Field::Attribute(_)));
    let of_object = attributes.fold(filter.clone(), |rest, (field, _)| rest.without(field));
    let mut parameters = Parameters::default();
    // One object's versions are few, but Postgres would also read the index of all in the window.
    let is_one_object =
        [Field::Namespace, Field::Name].iter().all(|it| filter.values(it).is_some());
    let time = |time: &str| if is_one_object { time.to_owned() } else { C::indexed_time(time) };
    let [since, until] = [since, until].map(|it| time(&parameters.time(it)));
    let [from, to] = ["valid_from", "valid_to"].map(time);
    let order = IDENTITY[..7].iter().map(|key| format!("{key} {}", C::BYTE_ORDER));
    let sql = format!(
        "SELECT {time}, label, inventory, CAST(earlier AS text), CAST(later AS text) FROM (
           SELECT moment, version_id, ends, {identity},
             CASE ends WHEN 1 THEN payload ELSE previous END AS earlier,
             CASE ends WHEN 0 THEN payload END AS later
           FROM (SELECT *, lag(payload) OVER at_once AS previous, lead(ends) OVER at_once AS following_one
             FROM (SELECT *, valid_from AS moment, 0 AS ends FROM {history}
                 WHERE {from} > {since} AND {from} <= {until} AND {of_object}
               UNION ALL SELECT *, valid_to, 1 FROM {history}
                 WHERE valid_to IS NOT NULL AND {to} > {since} AND {to} <= {until} AND {of_object}) AS events
             WINDOW at_once AS (PARTITION BY moment, source_uid {bytes}, {SOURCE} ORDER BY version_id, ends)
           ) AS paired
           WHERE (ends = 0 OR following_one IS NULL) AND {admitted} AND ({with_pods} OR {kind} <> '{POD}'
             OR ends = 0 AND previous IS NOT NULL AND ({only_learns}) IS NOT TRUE)
         ) AS changes ORDER BY moment, {order}, version_id, ends",
        time = C::time_text("moment"),
        identity = Parameters::identity::<C>(),
        history = history(session),
        of_object = parameters.admitted::<C>(&of_object),
        bytes = C::BYTE_ORDER,
        admitted = parameters.admitted::<C>(filter),
        kind = parameters.text::<C>(&Field::Kind),
        only_learns = C::ONLY_LEARNS,
        order = Vec::from_iter(order).join(", "),
    );
    session.prefer_indexes().await?;
    let mut damaged = 0;
    let take = &mut |[time, cluster, inventory, before, after]: [&str; 5]| {
        let change = match (before, after) {
            ("", after) => Row::from_json(after).map(Change::Added),
            (before, "") => Row::from_json(before).map(Change::Removed),
            _ => (Row::from_json(before).zip(Row::from_json(after)))
                .map(|(before, after)| Change::Changed { before, after }),
        };
        match time.parse().ok().zip(change) {
            Some(change) => visit(entry(cluster, inventory, change)),
            None => damaged += 1,
        }
    };
    session.each_row(&sql, &parameters.0, take).await?;
    Ok(damaged)
}

/// Runs a sorted query up to the page's limit. If more follows, the first `keys` cells of the
/// page's last row are the cursor.
async fn read_page<C: Connection, const N: usize>(
    session: &mut C,
    sql: &str,
    parameters: &Parameters<'_>,
    page: &Page,
    keys: usize,
    visit: EachRow<'_, N>,
) -> Result<Option<Cursor>> {
    let limit = page.limit.map_or(usize::MAX, usize::from);
    let clause = i64::try_from(limit.saturating_add(1)).map(|rows| format!(" LIMIT {rows}"));
    let (mut seen, mut last) = (0, None);
    let take = &mut |cells: [&str; N]| {
        seen += 1;
        if seen == limit {
            last = Some(Cursor(cells[..keys].iter().map(|&cell| cell.to_owned()).collect()));
        }
        if seen <= limit {
            visit(cells);
        }
    };
    session.each_row(&format!("{sql}{}", clause.unwrap_or_default()), &parameters.0, take).await?;
    Ok(last.filter(|_| seen > limit))
}

//! The indexes that make answers quick, and the conditions that use them.
//!
//! Each is on an expression that only those conditions have, so the plans of a writer's statements
//! cannot change. Without them the answers are the same.

use std::time::Duration;

use tokio_postgres::types::Type;
use tokio_postgres::{Client, Error};

use crate::tables::names::{fit, quote};
use crate::tables::settings::TableSettings;
use crate::tables::sql::connection::Indexed;
use crate::{CONTAINERS, Field, Filter, POD, Search};

/// How long a single run waits for indexes. The server goes on with the one that it has begun.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

const HAS_CONTAINERS: &str = "payload #> '{attributes,containers}' IS NOT NULL";
/// The most of a name that is indexed, since a key's size is limited. Kubernetes allows no more.
const NAME_LENGTH: usize = 253;

/// Whether an index is usable, or NULL if there is none; and whether someone may be indexing its
/// table. Autovacuum takes the same lock, but has no user, and gives way.
const INSPECT: &str = "
SELECT (SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass($1)),
  EXISTS (SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE relation = to_regclass($2) AND mode = 'ShareUpdateExclusiveLock'
      AND datname = current_database() AND usesysid IS NOT NULL)";

pub(super) struct Index {
    /// Unquoted.
    pub name: String,
    table: String,
    definition: String,
}

/// The indexes of the main table, or of the history.
pub(super) fn of(settings: &TableSettings, is_history: bool) -> Vec<Index> {
    let table = if is_history { &settings.tables.history } else { &settings.tables.items };
    let of_target = format!("WHERE target_name = '{CONTAINERS}' AND");
    let mut definitions = vec![
        ("images", format!("USING gin ({}) {of_target} {HAS_CONTAINERS}", segments())),
        ("names", format!("({}) {of_target} {}", name(), is_no_pod())),
        ("namespaces", format!("({})", namespace())),
    ];
    if is_history {
        definitions.push(("from", format!("({})", time("valid_from"))));
        definitions.push(("to", format!("({}) WHERE valid_to IS NOT NULL", time("valid_to"))));
    }
    let index = |(word, definition)| Index {
        name: fit(format!("{table}_{word}_idx")),
        table: settings.qualified(table),
        definition,
    };
    definitions.into_iter().map(index).collect()
}

impl Index {
    /// The statement that creates it. `manner` is empty or `CONCURRENTLY`.
    pub fn creation(&self, manner: &str) -> String {
        let Self { name, table, definition } = self;
        format!("CREATE INDEX {manner} IF NOT EXISTS {} ON {table} {definition};", quote(name))
    }
}

/// Adds indexes to tables that are in use, and holds up no writer. It leaves a table alone on which
/// another cluster may be doing the same, and replaces what an interrupted build has left.
pub(super) async fn add(
    client: &Client,
    settings: &TableSettings,
    indexes: &[Index],
) -> Result<(), Error> {
    for index in indexes {
        let name = settings.qualified(&index.name);
        let found = [(&name as _, Type::TEXT), (&index.table as _, Type::TEXT)];
        let found = client.query_typed_one(INSPECT, &found).await?;
        if found.try_get::<_, Option<bool>>(0)? != Some(true) && !found.try_get::<_, bool>(1)? {
            tracing::debug!(name, "creating an index");
            client.batch_execute(&format!("DROP INDEX CONCURRENTLY IF EXISTS {name}")).await?;
            client.batch_execute(&index.creation("CONCURRENTLY")).await?;
        }
    }
    Ok(())
}

/// The condition for a search, whose text or list is the `parameter`.
pub(super) fn search(search: &Search, parameter: &str) -> String {
    let has = |field, text: &str| format!("strpos({}, {text}) > 0", each(field));
    match search {
        Search::All => "true".to_owned(),
        Search::Segment(_) => {
            format!("{HAS_CONTAINERS} AND {} && ARRAY[{parameter}, 'null']", segments())
        }
        Search::Names(_) => format!(
            "{} AND {} = ANY (CAST({parameter} AS varchar({NAME_LENGTH})[]))",
            is_no_pod(),
            name()
        ),
        Search::Image(_) => has("image", parameter),
        Search::Digest(_) => {
            let [known, unknown] = [parameter, "'null'"].map(|text| has("digest", text));
            format!("({known} OR NOT {} AND {unknown})", is_no_pod())
        }
    }
}

/// The index that finds the rows of a filter by one of its fields.
pub(super) fn for_field(field: &Field, filter: &Filter) -> Option<Indexed> {
    let only_containers =
        || filter.values(&Field::Target).is_some_and(|it| it.iter().eq([CONTAINERS]));
    match field {
        Field::Namespace => Some((namespace(), key)),
        Field::Name if only_containers() && !filter.admits(&Field::Kind, POD) => {
            Some((format!("{} AND {}", is_no_pod(), name()), key))
        }
        _ => None,
    }
}

/// One field of each container, as the text of a JSON list.
pub(super) fn each(field: &str) -> String {
    format!("jsonb_path_query_array(payload, '$.attributes.containers[*].{field}')::text")
}

/// A time as it is indexed.
pub(super) fn time(time: &str) -> String {
    format!("timezone('UTC', {time})")
}

/// The segments of all repositories, and `null` for an image that has none.
fn segments() -> String {
    format!(r#"string_to_array(translate({}, ',[]" ', '/'), '/')"#, each("repository"))
}

fn name() -> String {
    key("payload ->> 'name'")
}

fn namespace() -> String {
    key("coalesce(payload ->> 'namespace', resource_namespace)")
}

fn key(name: &str) -> String {
    format!(r#"left({name}, {NAME_LENGTH}) COLLATE "C""#)
}

fn is_no_pod() -> String {
    format!("(payload ->> 'kind' <> '{POD}')")
}

//! Finds and creates the tables.

use kollect_engine::SinkError;
use serde::Deserialize;
use tokio_postgres::Client;
use tokio_postgres::types::Type;

use super::error::Failure;
use super::settings::Settings;
use super::transaction::{Lock, Transaction};
use crate::tables::sql::{COLUMNS, KEY};

/// The key of a table that the Go operator created.
const KEY_WITHOUT_CLUSTER: &str = "inventory_namespace, inventory_name, target_name, source_uid";

const INSPECT: &str = "
WITH found AS (
  SELECT wanted.role, json_build_object(
    'writable', has_table_privilege(c.oid, 'SELECT') AND has_table_privilege(c.oid, 'INSERT')
      AND has_table_privilege(c.oid, 'UPDATE') AND has_table_privilege(c.oid, 'DELETE'),
    'owned', pg_has_role(c.relowner, 'USAGE'),
    'row_security', c.relrowsecurity,
    'columns', ARRAY(SELECT json_build_array(attname, atttypid::regtype::text) FROM pg_attribute
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped),
    'keys', ARRAY(SELECT to_json(ARRAY(SELECT attname FROM pg_attribute
        WHERE attrelid = c.oid AND attnum = ANY (indkey[0:indnkeyatts - 1])))
      FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid AND indimmediate
        AND indpred IS NULL AND indexprs IS NULL)) AS facts
  FROM (VALUES ('items', $2), ('status', $3), ('history', $4)) AS wanted (role, name)
  JOIN pg_class c ON c.relname = wanted.name::name
  JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = $1::name)
SELECT json_build_object(
  'read_only', current_setting('transaction_read_only')::bool,
  'schema', (SELECT json_build_object('usable', has_schema_privilege(oid, 'USAGE'),
    'may_create', has_schema_privilege(oid, 'CREATE')) FROM pg_namespace WHERE nspname = $1::name),
  'items', (SELECT facts FROM found WHERE role = 'items'),
  'status', (SELECT facts FROM found WHERE role = 'status'),
  'history', (SELECT facts FROM found WHERE role = 'history'))::text";

/// What the catalog says about a binding's tables.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Layout {
    read_only: bool,
    schema: Option<Schema>,
    items: Option<Table>,
    status: Option<Table>,
    history: Option<Table>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Schema {
    usable: bool,
    may_create: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
struct Table {
    writable: bool,
    owned: bool,
    row_security: bool,
    /// Names and types.
    columns: Vec<(String, String)>,
    /// The columns of each index that an upsert can use.
    keys: Vec<Vec<String>>,
}

impl Layout {
    /// In a transaction of its own, because a setting such as `role` changes the answer.
    pub async fn read(client: &Client, settings: &Settings) -> Result<Self, Failure> {
        let transaction = Transaction::begin(client, settings, None).await?;
        let layout = Self::inspect(&transaction, settings).await?;
        transaction.commit().await.map(|()| layout)
    }

    async fn inspect(client: &Client, settings: &Settings) -> Result<Self, Failure> {
        let tables = &settings.table.tables;
        let names = [&settings.schema, &tables.items, &tables.status, &tables.history];
        let parameters = names.map(|name| (name as _, Type::TEXT));
        let row = client.query_typed_one(INSPECT, &parameters).await?;
        serde_json::from_str(row.try_get(0)?).map_err(|error| {
            SinkError::terminal(format!("cannot read the server's catalog: {error}")).into()
        })
    }

    /// Reads the layout, after creating what is missing if that is allowed.
    pub async fn ensure(client: &Client, settings: &Settings) -> Result<Self, Failure> {
        let layout = Self::read(client, settings).await?;
        layout.check_usable(settings)?;
        if layout.definitions(settings).is_empty() {
            return Ok(layout);
        }
        // Without a lock, even `IF NOT EXISTS` fails when a fleet starts at once.
        let transaction = Transaction::begin(client, settings, Some(Lock::Definitions)).await?;
        let missing = Self::inspect(&transaction, settings).await?.definitions(settings);
        transaction.batch_execute(&missing).await?;
        transaction.commit().await?;
        Self::read(client, settings).await
    }

    pub fn has_items(&self) -> bool {
        self.items.is_some()
    }

    pub fn has_status(&self) -> bool {
        self.status.as_ref().is_some_and(|table| table.writable)
    }

    /// Whether the status table can be written, and has the columns `source` and `process`.
    pub fn records_source(&self) -> bool {
        self.has_status() && self.status.as_ref().is_some_and(Table::has_source)
    }

    pub fn has_history(&self, settings: &Settings) -> bool {
        settings.table.history && self.history.is_some()
    }

    /// Postgres refuses `COPY` into a table with row security.
    pub fn takes_copy(&self) -> bool {
        self.items.as_ref().is_some_and(|table| !table.row_security)
    }

    /// Whether a row of another cluster can be in the way.
    pub fn key_lacks_cluster(&self) -> bool {
        self.items.as_ref().is_some_and(|table| table.has_key(KEY_WITHOUT_CLUSTER))
    }

    /// The columns that an upsert conflicts on.
    pub fn key(&self) -> &'static str {
        if self.key_lacks_cluster() { KEY_WITHOUT_CLUSTER } else { KEY }
    }

    /// Tests what does not depend on the table's name.
    pub fn check_server(&self, settings: &Settings) -> Result<(), SinkError> {
        let schema = &settings.schema;
        match &self.schema {
            _ if self.read_only => Err(SinkError::transient(
                "the Postgres server is read-only; connect to the primary",
            )),
            None => Err(SinkError::terminal(format!(
                "spec.postgres.schema: schema {schema} does not exist; create it"
            ))),
            Some(Schema { usable: false, .. }) => Err(SinkError::terminal(format!(
                "the role may not use schema {schema}; grant it USAGE"
            ))),
            Some(_) => Ok(()),
        }
    }

    /// Tests that every table that an export needs is fit for it, or can be created.
    pub fn check_usable(&self, settings: &Settings) -> Result<(), SinkError> {
        self.check_server(settings)?;
        let history = settings.table.history.then_some((&self.history, &settings.history));
        for (table, name) in [(&self.items, &settings.items)].into_iter().chain(history) {
            let problem = match table {
                None if !settings.table.create => return Err(settings.table.missing(name)),
                None if !self.may_create(settings) => {
                    "does not exist; create it, or grant the role CREATE on the schema"
                }
                Some(Table { writable: false, .. }) => {
                    "is not writable; grant the role SELECT, INSERT, UPDATE and DELETE on it"
                }
                _ => continue,
            };
            return Err(SinkError::terminal(format!("table {name} {problem}")));
        }
        match self.items.as_ref().and_then(Table::misfit) {
            Some(misfit) => Err(SinkError::terminal(format!(
                "table {} needs {misfit}; correct it, or choose another spec.postgres.table",
                settings.items
            ))),
            None => Ok(()),
        }
    }

    fn may_create(&self, settings: &Settings) -> bool {
        settings.table.create && self.schema.as_ref().is_some_and(|schema| schema.may_create)
    }

    /// The statements that create what is missing and may be created.
    fn definitions(&self, settings: &Settings) -> String {
        let Settings { items, status, history, .. } = settings;
        let mut sql = String::new();
        if settings.table.create
            && self.status.as_ref().is_some_and(|it| it.owned && !it.has_source())
        {
            sql += &format!(
                "ALTER TABLE {status} ADD IF NOT EXISTS source text, ADD IF NOT EXISTS process text;"
            );
        }
        if !self.may_create(settings) {
            return sql;
        }
        if self.items.is_none() {
            sql += &items_definition(items);
        }
        if self.status.is_none() {
            sql += &format!(
                "CREATE TABLE {status} (
                   inventory_namespace text NOT NULL,
                   inventory_name text NOT NULL,
                   cluster text NOT NULL,
                   target_name text NOT NULL,
                   writer text NOT NULL,
                   row_count bigint NOT NULL,
                   state text NOT NULL,
                   last_contact timestamptz,
                   checked_at timestamptz NOT NULL,
                   check_interval_seconds double precision NOT NULL,
                   source text,
                   process text,
                   PRIMARY KEY (inventory_namespace, inventory_name, cluster, target_name));"
            );
        }
        if settings.table.history && self.history.is_none() {
            sql += &format!(
                "CREATE TABLE {history} (
                   inventory_namespace text NOT NULL,
                   inventory_name text NOT NULL,
                   target_name text NOT NULL,
                   source_uid text NOT NULL,
                   cluster text NOT NULL,
                   resource_namespace text NOT NULL,
                   payload jsonb NOT NULL,
                   valid_from timestamptz NOT NULL,
                   valid_to timestamptz,
                   version_id bigint GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY);
                 CREATE INDEX ON {history} ({KEY}, valid_to);"
            );
        }
        sql
    }
}

/// `table` is quoted, with its schema.
pub(super) fn items_definition(table: &str) -> String {
    format!(
        "CREATE TABLE IF NOT EXISTS {table} (
  inventory_namespace text NOT NULL,
  inventory_name text NOT NULL,
  target_name text NOT NULL,
  source_uid text NOT NULL,
  cluster text NOT NULL DEFAULT '',
  resource_namespace text NOT NULL DEFAULT '',
  payload jsonb NOT NULL,
  exported_at timestamptz NOT NULL,
  PRIMARY KEY ({KEY}));"
    )
}

impl Table {
    fn has_source(&self) -> bool {
        ["source", "process"].iter().all(|new| self.columns.iter().any(|(name, _)| name == new))
    }

    fn has_key(&self, key: &str) -> bool {
        self.keys.iter().any(|columns| {
            columns.len() == key.split(", ").count()
                && key.split(", ").all(|wanted| columns.iter().any(|column| column == wanted))
        })
    }

    /// What the main table lacks.
    fn misfit(&self) -> Option<String> {
        for wanted in COLUMNS {
            let types: &[&str] = match wanted {
                "payload" => &["jsonb"],
                "exported_at" => &["timestamp with time zone"],
                _ => &["text", "character varying"],
            };
            if !self.columns.iter().any(|(name, type_)| name == wanted && types.contains(&&**type_))
            {
                return Some(format!("a column {wanted} of type {}", types[0]));
            }
        }
        let keyed = self.has_key(KEY) || self.has_key(KEY_WITHOUT_CLUSTER);
        (!keyed).then(|| format!("the primary key ({KEY})"))
    }
}

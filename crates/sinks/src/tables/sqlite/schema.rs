//! Finds and creates the tables.

use kollect_engine::SinkError;
use rusqlite::Connection;

use crate::tables::sql::{COLUMNS, KEY, TableSettings, quote};

/// Which of a binding's tables exist.
#[derive(Debug)]
pub(super) struct Layout {
    /// The columns of the main table; none if it is missing.
    columns: Vec<String>,
    pub status: bool,
    /// Whether the status table has the columns `source` and `process`.
    pub records_source: bool,
    pub history: bool,
}

impl Layout {
    pub fn read(connection: &Connection, settings: &TableSettings) -> rusqlite::Result<Self> {
        let mut statement = connection.prepare_cached("SELECT name FROM pragma_table_info(?1)")?;
        let mut columns = |table: &str| -> rusqlite::Result<Vec<String>> {
            statement.query_map([table], |row| row.get(0))?.collect()
        };
        let status = columns(&settings.tables.status)?;
        Ok(Self {
            columns: columns(&settings.tables.items)?,
            status: !status.is_empty(),
            records_source: ["source", "process"]
                .iter()
                .all(|new| status.iter().any(|it| it == new)),
            history: settings.history && !columns(&settings.tables.history)?.is_empty(),
        })
    }

    /// Creates what is missing.
    pub fn create(connection: &Connection, settings: &TableSettings) -> rusqlite::Result<Self> {
        connection.execute_batch(&definitions(settings))?;
        let status = &settings.tables.status;
        for column in ["source", "process"] {
            if !connection.column_exists(None, status.as_str(), column)? {
                connection
                    .execute_batch(&format!("ALTER TABLE {} ADD {column} TEXT", quote(status)))?;
            }
        }
        Self::read(connection, settings)
    }

    pub fn has_items(&self) -> bool {
        !self.columns.is_empty()
    }

    /// Whether nothing is left to create.
    pub fn is_complete(&self, settings: &TableSettings) -> bool {
        self.has_items()
            && self.history == settings.history
            && (self.records_source || !settings.create)
    }

    pub fn check_usable(&self, settings: &TableSettings) -> Result<(), SinkError> {
        let tables = &settings.tables;
        let lacks = |column: &&&str| !self.columns.iter().any(|c| c.eq_ignore_ascii_case(column));
        match COLUMNS.iter().find(lacks) {
            Some(column) if self.has_items() => Err(SinkError::terminal(format!(
                "table {} has no column {column}, so it is not Kollect's; choose another \
                 spec.sqlite.table",
                tables.items
            ))),
            _ if settings.create => Ok(()),
            Some(_) => Err(settings.missing(&tables.items)),
            None if self.history != settings.history => Err(settings.missing(&tables.history)),
            None => Ok(()),
        }
    }
}

fn definitions(settings: &TableSettings) -> String {
    let tables = &settings.tables;
    let (items, status) = (quote(&tables.items), quote(&tables.status));
    let mut sql = format!(
        "CREATE TABLE IF NOT EXISTS {items} (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  target_name TEXT NOT NULL,
  source_uid TEXT NOT NULL,
  cluster TEXT NOT NULL DEFAULT '',
  resource_namespace TEXT NOT NULL DEFAULT '',
  payload TEXT NOT NULL,
  exported_at TEXT NOT NULL,
  PRIMARY KEY ({KEY})
);
CREATE TABLE IF NOT EXISTS {status} (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  cluster TEXT NOT NULL,
  target_name TEXT NOT NULL,
  writer TEXT NOT NULL,
  row_count INTEGER NOT NULL,
  state TEXT NOT NULL,
  last_contact TEXT,
  checked_at TEXT NOT NULL,
  check_interval_seconds REAL NOT NULL,
  PRIMARY KEY (inventory_namespace, inventory_name, cluster, target_name)
);"
    );
    if settings.history {
        let (history, index) = (quote(&tables.history), quote(&format!("{}_key", tables.history)));
        sql += &format!(
            "CREATE TABLE IF NOT EXISTS {history} (
  inventory_namespace TEXT NOT NULL,
  inventory_name TEXT NOT NULL,
  target_name TEXT NOT NULL,
  source_uid TEXT NOT NULL,
  cluster TEXT NOT NULL,
  resource_namespace TEXT NOT NULL,
  payload TEXT NOT NULL,
  valid_from TEXT NOT NULL,
  valid_to TEXT,
  version_id INTEGER PRIMARY KEY AUTOINCREMENT
);
CREATE INDEX IF NOT EXISTS {index} ON {history} ({KEY}, valid_to);"
        );
    }
    sql
}

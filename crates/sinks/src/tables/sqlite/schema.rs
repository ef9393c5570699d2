//! Finds and creates the tables.

use kollect_engine::SinkError;
use rusqlite::Connection;

use crate::tables::names::{COLUMNS, KEY, quote};
use crate::tables::settings::TableSettings;
use crate::tables::sql::schema::{Types, Usable};

const TYPES: Types = Types {
    integer: "integer",
    float: "real",
    json: "text",
    time: "text",
    serial: "integer PRIMARY KEY AUTOINCREMENT",
};

/// Which of a binding's tables exist.
#[derive(Default)]
pub(super) struct Layout {
    /// The columns of the main table; none if it is missing.
    columns: Vec<String>,
    pub has_status: bool,
    /// Whether the status table has the columns `source` and `process`.
    pub records_source: bool,
    has_history: bool,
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
            has_status: !status.is_empty(),
            records_source: ["source", "process"]
                .iter()
                .all(|new| status.iter().any(|it| it == new)),
            has_history: settings.history && !columns(&settings.tables.history)?.is_empty(),
        })
    }

    /// Creates what is missing.
    pub fn create(connection: &Connection, settings: &TableSettings) -> rusqlite::Result<Self> {
        let [items, status, history] = TYPES.definitions(settings);
        connection.execute_batch(&(items + &status))?;
        if settings.history {
            let table = &settings.tables.history;
            let (index, table) = (quote(&format!("{table}_key")), quote(table));
            let index = format!("CREATE INDEX IF NOT EXISTS {index} ON {table} ({KEY}, valid_to)");
            connection.execute_batch(&(history + &index))?;
        }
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

    pub fn usable(&self, settings: &TableSettings) -> Usable {
        let exist = [self.has_items(), self.has_status, self.has_history];
        Usable::new(settings, exist, self.records_source)
    }

    /// Whether nothing is left to create.
    pub fn is_complete(&self, settings: &TableSettings) -> bool {
        self.has_items()
            && self.has_history == settings.history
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
            None if self.has_history != settings.history => Err(settings.missing(&tables.history)),
            None => Ok(()),
        }
    }
}

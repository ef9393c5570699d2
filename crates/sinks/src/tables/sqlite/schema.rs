//! Finds and creates the tables.

use kollect_engine::SinkError;
use rusqlite::Connection;

use crate::tables::names::{COLUMNS, KEY, quote};
use crate::tables::settings::TableSettings;
use crate::tables::sql::schema::{Existing, Types};

const TYPES: Types = Types {
    integer: "integer",
    float: "real",
    json: "text",
    time: "text",
    serial: "integer PRIMARY KEY AUTOINCREMENT",
    coverage_member: |name| format!("json_extract(coverage, '$.{name}')"),
    age: "(julianday('now') - julianday(confirmed_at)) * 86400",
    table_in_view: |_, table| quote(table),
};

/// The indexes of the history by time, as the end of the name, the column, and the versions in it.
const TIME_INDEXES: [(&str, &str, &str); 2] =
    [("from_idx", "valid_from", ""), ("to_idx", "valid_to", "WHERE valid_to IS NOT NULL")];

/// A time as it is indexed. Only answers have this expression, so no writer's plan can change.
pub(super) fn indexed_time(time: &str) -> String {
    format!("({time} || '')")
}

/// Which of a binding's tables exist.
#[derive(Default)]
pub(super) struct Layout {
    /// The columns of the main table; none if it is missing.
    columns: Vec<String>,
    has_time_indexes: bool,
    pub existing: Existing,
}

impl Layout {
    pub fn read(connection: &Connection, settings: &TableSettings) -> rusqlite::Result<Self> {
        let mut statement = connection.prepare_cached("SELECT name FROM pragma_table_info(?1)")?;
        let mut columns = |table: &str| -> rusqlite::Result<Vec<String>> {
            statement.query_map([table], |row| row.get(0))?.collect()
        };
        let (names, items) = (&settings.tables, columns(&settings.tables.items)?);
        // Asking a view for its columns fails if its table is gone.
        let has_name = "SELECT 1 FROM sqlite_master WHERE name = ?1 COLLATE NOCASE";
        let existing = Existing {
            has_items: !items.is_empty(),
            key_lacks_cluster: false,
            status_columns: columns(&names.status)?,
            has_history: settings.history && !columns(&names.history)?.is_empty(),
            has_coverage_view: connection.prepare_cached(has_name)?.exists([&names.coverage])?,
            has_coverage_history: settings.history && !columns(&names.coverage_history)?.is_empty(),
        };
        let mut has_time_indexes = true;
        for (end, ..) in TIME_INDEXES.iter().filter(|_| settings.history) {
            let name = format!("{}_{end}", names.history);
            has_time_indexes &= connection.prepare_cached(has_name)?.exists([name])?;
        }
        Ok(Self { columns: items, has_time_indexes, existing })
    }

    /// Creates what is missing.
    pub fn create(connection: &Connection, settings: &TableSettings) -> rusqlite::Result<Self> {
        let [items, status, history] = TYPES.definitions(settings);
        connection.execute_batch(&(items + &status))?;
        if settings.history {
            let table = &settings.tables.history;
            let index = |end: &str, definition: String| {
                let (name, table) = (quote(&format!("{table}_{end}")), quote(table));
                format!("CREATE INDEX IF NOT EXISTS {name} ON {table} {definition};")
            };
            let by_time = TIME_INDEXES.map(|(end, column, only)| {
                index(end, format!("({}) {only}", indexed_time(column)))
            });
            let by_key = index("key", format!("({KEY}, valid_to)"));
            connection.execute_batch(&(history + &by_key + &by_time.concat()))?;
        }
        connection.execute_batch(&Self::read(connection, settings)?.upgrade(settings).concat())?;
        Self::read(connection, settings)
    }

    pub fn has_items(&self) -> bool {
        self.existing.has_items
    }

    /// The statements that add what coverage needs.
    pub fn upgrade(&self, settings: &TableSettings) -> Vec<String> {
        TYPES.upgrade(settings, &self.existing)
    }

    /// Whether nothing is left to create.
    pub fn is_complete(&self, settings: &TableSettings) -> bool {
        self.has_items()
            && self.existing.has_history == settings.history
            && (!settings.create || self.has_time_indexes && self.upgrade(settings).is_empty())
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
            None if self.existing.has_history != settings.history => {
                Err(settings.missing(&tables.history))
            }
            None => Ok(()),
        }
    }
}

//! The definitions of the tables.

use jiff::Timestamp;
use kollect_engine::{Coverage, Writer, reason};

use crate::tables::names::KEY;
use crate::tables::settings::TableSettings;
use crate::tables::status::{PARTIAL_STATES, UNDECLARED_INTERVAL};

/// The columns that name one target of one binding. Every table's key starts with them.
pub(super) const SOURCE: &str = "inventory_namespace, inventory_name, cluster, target_name";

/// The condition that the rows called `one` and `other` agree in a list of columns.
pub(super) fn agree_in(columns: &str, one: &str, other: &str) -> String {
    let equal = columns.split(", ").map(|column| format!("{one}.{column} = {other}.{column}"));
    Vec::from_iter(equal).join(" AND ")
}

/// Which of a binding's tables there are for a session to use.
#[derive(Default)]
pub(crate) struct Existing {
    pub has_items: bool,
    /// Whether the key of the main table lacks `cluster`, as the Go operator made it.
    pub key_lacks_cluster: bool,
    /// The columns of the status table; none if it is missing.
    pub status_columns: Vec<String>,
    pub has_history: bool,
    pub has_coverage_view: bool,
    pub has_coverage_history: bool,
}

/// The tables that exist and that a session may use, quoted and with their schema.
pub(crate) struct Usable {
    pub items: String,
    pub has_items: bool,
    pub key_has_cluster: bool,
    pub status: Option<String>,
    /// Whether the status table has the columns `source` and `process`.
    pub records_source: bool,
    /// Whether it has the columns `coverage` and `coverage_at`.
    pub records_coverage: bool,
    pub history: Option<String>,
    /// The history of coverage.
    pub periods: Option<String>,
    /// What the status table says of how often it is renewed.
    pub check_interval_seconds: f64,
    pub writer_started_at: Option<Timestamp>,
}

impl Existing {
    pub fn usable(&self, settings: &TableSettings) -> Usable {
        let (names, keeps_history) = (&settings.tables, settings.history && self.has_history);
        let table = |exists: bool, name| exists.then(|| settings.qualified(name));
        Usable {
            items: settings.qualified(&names.items),
            has_items: self.has_items,
            key_has_cluster: !self.key_lacks_cluster,
            status: table(!self.status_columns.is_empty(), &names.status),
            records_source: self.records_source(),
            records_coverage: self.status_has("coverage") && self.status_has("coverage_at"),
            history: table(keeps_history, &names.history),
            periods: table(keeps_history && self.has_coverage_history, &names.coverage_history),
            check_interval_seconds: settings.destination.check_interval.as_secs_f64(),
            writer_started_at: settings.destination.started,
        }
    }

    pub fn records_source(&self) -> bool {
        self.status_has("source") && self.status_has("process")
    }

    fn status_has(&self, column: &str) -> bool {
        self.status_columns.iter().any(|name| name == column)
    }
}

/// The note for tables that lack something that Kollect may not add.
pub(crate) fn upgrade_note(statements: &[String]) -> Option<String> {
    (!statements.is_empty()).then(|| {
        let statements =
            Vec::from_iter(statements.iter().flat_map(|sql| sql.lines()).map(str::trim));
        format!(
            "the tables lack something that coverage needs; as their owner, run: {}",
            statements.join(" ")
        )
    })
}

/// A backend's names for the columns' types, and its own expressions.
pub(crate) struct Types {
    pub integer: &'static str,
    pub float: &'static str,
    pub json: &'static str,
    pub time: &'static str,
    /// A primary key that counts up.
    pub serial: &'static str,
    /// A member of the status table's `coverage`, as text.
    pub coverage_member: fn(&str) -> String,
    /// The seconds that have passed since `confirmed_at`.
    pub age: &'static str,
    /// How a view names a table.
    pub table_in_view: fn(&TableSettings, &str) -> String,
}

impl Types {
    /// The statements that create the main, the status and the history table.
    pub fn definitions(&self, settings: &TableSettings) -> [String; 3] {
        let (Self { integer, float, json, time, serial, .. }, names) = (self, &settings.tables);
        let create = |name: &str, columns: String| {
            format!(
                "CREATE TABLE IF NOT EXISTS {} (
  inventory_namespace text NOT NULL,
  inventory_name text NOT NULL,
  {columns});",
                settings.qualified(name)
            )
        };
        let items = format!(
            "target_name text NOT NULL,
  source_uid text NOT NULL,
  cluster text NOT NULL DEFAULT '',
  resource_namespace text NOT NULL DEFAULT '',
  payload {json} NOT NULL,
  exported_at {time} NOT NULL,
  PRIMARY KEY ({KEY})"
        );
        let status = format!(
            "cluster text NOT NULL,
  target_name text NOT NULL,
  writer text NOT NULL,
  row_count {integer} NOT NULL,
  state text NOT NULL,
  last_contact {time},
  checked_at {time} NOT NULL,
  check_interval_seconds {float} NOT NULL,
  source text,
  process text,
  coverage {json},
  coverage_at {time},
  PRIMARY KEY (inventory_namespace, inventory_name, cluster, target_name)"
        );
        let history = format!(
            "target_name text NOT NULL,
  source_uid text NOT NULL,
  cluster text NOT NULL,
  resource_namespace text NOT NULL,
  payload {json} NOT NULL,
  valid_from {time} NOT NULL,
  valid_to {time},
  version_id {serial}"
        );
        [
            create(&names.items, items),
            create(&names.status, status),
            create(&names.history, history),
        ]
    }

    /// The statements that give existing tables what coverage needs.
    ///
    /// They only add columns that may be null, a table and a view. So a writer that knows nothing
    /// of them goes on as before, and `coverage_at` tells its rows apart.
    pub fn upgrade(&self, settings: &TableSettings, existing: &Existing) -> Vec<String> {
        let (Self { json, time, .. }, names) = (self, &settings.tables);
        let mut statements = Vec::new();
        if existing.status_columns.is_empty() {
            let [_, status, _] = self.definitions(settings);
            statements.push(status);
        } else {
            let added = [
                ("source", "text"),
                ("process", "text"),
                ("coverage", json),
                ("coverage_at", time),
            ];
            let status = settings.qualified(&names.status);
            for (column, type_) in added.iter().filter(|(column, _)| !existing.status_has(column)) {
                statements.push(format!("ALTER TABLE {status} ADD {column} {type_};"));
            }
        }
        if settings.history && !existing.has_coverage_history {
            statements.push(format!(
                "CREATE TABLE {} (
  inventory_namespace text NOT NULL,
  inventory_name text NOT NULL,
  cluster text NOT NULL,
  target_name text NOT NULL,
  state text NOT NULL,
  confirmed_at {time},
  coverage {json} NOT NULL,
  valid_from {time} NOT NULL,
  valid_to {time},
  PRIMARY KEY ({SOURCE}, valid_from),
  UNIQUE (inventory_namespace, inventory_name, cluster, valid_to, target_name, valid_from));",
                settings.qualified(&names.coverage_history)
            ));
        }
        if !existing.has_coverage_view {
            statements.push(self.coverage_view(settings));
        }
        statements
    }

    /// The view that works out each state as `StoredStatus` does.
    fn coverage_view(&self, settings: &TableSettings) -> String {
        let [state, interval] = ["state", "intervalSeconds"].map(self.coverage_member);
        let is_run = format!("writer = '{}'", Writer::CommandLineAdopting.id());
        format!(
            "CREATE VIEW {view} AS
SELECT cluster, inventory_namespace, inventory_name, target_name,
  CASE WHEN recorded = 'failed' AND confirmed_at IS NULL THEN 'failed'
    WHEN recorded = 'failed' OR seconds IS NOT NULL AND confirmed_at IS NULL
      OR {age} > {intervals} * seconds THEN 'stale'
    ELSE recorded END AS state,
  confirmed_at, reason, gaps, row_count
FROM (SELECT cluster, inventory_namespace, inventory_name, target_name, row_count, state AS reason,
  CASE WHEN checked_at < last_contact THEN checked_at ELSE last_contact END AS confirmed_at,
  CASE WHEN coverage_at = checked_at THEN {state}
    WHEN state = '{collecting}' THEN CASE WHEN {is_run} THEN 'sampled' ELSE 'current' END
    WHEN state = '{suspended}' THEN 'stale'
    WHEN state IN ('{partial}') THEN 'partial'
    ELSE 'failed' END AS recorded,
  CASE WHEN coverage_at = checked_at THEN CAST({interval} AS {float})
    WHEN NOT ({is_run} AND check_interval_seconds = {UNDECLARED_INTERVAL})
    THEN check_interval_seconds END AS seconds,
  CAST(CASE WHEN coverage_at = checked_at THEN {gaps} ELSE '[]' END AS {json}) AS gaps
FROM {status}) AS status;",
            view = settings.qualified(&settings.tables.coverage),
            status = (self.table_in_view)(settings, &settings.tables.status),
            age = self.age,
            intervals = Coverage::INTERVALS,
            collecting = reason::COLLECTING,
            suspended = reason::SUSPENDED,
            partial = PARTIAL_STATES.join("', '"),
            float = self.float,
            json = self.json,
            gaps = (self.coverage_member)("gaps"),
        )
    }
}

//! The definitions of the tables.

use crate::tables::names::KEY;
use crate::tables::settings::TableSettings;

/// The tables that exist and that a session may use, quoted and with their schema.
pub(crate) struct Usable {
    pub items: String,
    pub has_items: bool,
    pub status: Option<String>,
    /// Whether the status table has the columns `source` and `process`.
    pub records_source: bool,
    pub history: Option<String>,
    /// What the status table says of how often it is renewed.
    pub check_interval_seconds: f64,
}

impl Usable {
    /// Takes which of the main, the status and the history table exist.
    pub fn new(settings: &TableSettings, exist: [bool; 3], records_source: bool) -> Self {
        let ([has_items, has_status, has_history], names) = (exist, &settings.tables);
        Self {
            items: settings.qualified(&names.items),
            has_items,
            status: has_status.then(|| settings.qualified(&names.status)),
            records_source,
            history: (has_history && settings.history).then(|| settings.qualified(&names.history)),
            check_interval_seconds: settings.destination.check_interval.as_secs_f64(),
        }
    }
}

/// A backend's names for the columns' types.
pub(crate) struct Types {
    pub integer: &'static str,
    pub float: &'static str,
    pub json: &'static str,
    pub time: &'static str,
    /// A primary key that counts up.
    pub serial: &'static str,
}

impl Types {
    /// The statements that create the main, the status and the history table.
    pub fn definitions(&self, settings: &TableSettings) -> [String; 3] {
        let (Self { integer, float, json, time, serial }, names) = (self, &settings.tables);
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
}

//! One binding's table: its metadata, and reading and clearing its rows.

use std::sync::Arc;

use kollect_engine::SinkError;
use reqwest::StatusCode;
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, not_understood};
use super::jobs::Unsettled;
use super::settings::Settings;
use crate::tables::sql::{COLUMNS, StoredItem};

/// Also matches what the Go operator stored under `<name>.part-0001-of-0002`.
const SCOPE_WITH_PARTS: &str = "inventory_namespace = @namespace AND cluster = @cluster \
    AND STARTS_WITH(inventory_name, @name) AND (inventory_name = @name OR REGEXP_CONTAINS(\
    SUBSTR(inventory_name, LENGTH(@name) + 1), '^[.]part-[0-9]{4,}-of-[0-9]{4,}$'))";

const CLUSTERING: [&str; 4] =
    ["cluster", "inventory_namespace", "inventory_name", "resource_namespace"];

/// What a table's metadata says about its contents.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Version {
    /// Differs if the table was dropped and made again.
    pub created: Value,
    modified: Value,
    rows: Value,
    /// Whether a label says that the command line wrote this binding's rows.
    pub is_labelled: bool,
    /// Whether the table or its partitions expire.
    pub expires: bool,
}

pub(super) struct Store {
    pub api: Arc<Api>,
    pub settings: Settings,
    pub unsettled: Unsettled,
}

impl Store {
    pub fn new(api: Arc<Api>, settings: Settings, unsettled: Unsettled) -> Self {
        Self { api, settings, unsettled }
    }

    pub async fn probe(&mut self, names_table: bool) -> Result<(), SinkError> {
        // A role on the table alone may not see the dataset.
        match if names_table { self.version().await? } else { None } {
            Some(version) => self.refuse_expiry(&version)?,
            None => {
                let dataset = self.dataset().await?;
                if names_table {
                    self.check_creatable(&dataset)?;
                }
            }
        }
        self.dry_run().await
    }

    async fn dataset(&mut self) -> Result<Value, SinkError> {
        let dataset =
            self.api.get(self.url(&["datasets", &self.settings.dataset])).await?.json()?;
        self.learn_location(&dataset);
        Ok(dataset)
    }

    /// A new table takes its dataset's expiry.
    fn check_creatable(&self, dataset: &Value) -> Result<(), SinkError> {
        let defaults = ["defaultTableExpirationMs", "defaultPartitionExpirationMs"];
        match defaults.into_iter().find(|field| is_set(&dataset[field])) {
            _ if !self.settings.table.create => Err(self.missing()),
            Some(field) => Err(SinkError::terminal(format!(
                "dataset {} has a {field}, so live rows in a new table would expire; remove that \
                 default, or create table {} without an expiry",
                self.settings.dataset,
                self.settings.items()
            ))),
            None => Ok(()),
        }
    }

    /// An unchanged row stays in the partition of the day on which it was written.
    fn refuse_expiry(&self, version: &Version) -> Result<(), SinkError> {
        if !version.expires {
            return Ok(());
        }
        Err(SinkError::terminal(format!(
            "table {} or its partitions expire, which would delete live rows; run ALTER TABLE {} \
             SET OPTIONS (partition_expiration_days = NULL, expiration_timestamp = NULL)",
            self.settings.full_name(self.settings.items()),
            self.settings.quoted(self.settings.items())
        )))
    }

    /// `None` if there is no table. Fails if it has other columns.
    pub async fn version(&mut self) -> Result<Option<Version>, SinkError> {
        let answer = self.api.get(self.table_url(self.settings.items())).await?;
        let Some(table) = answer.found()? else { return Ok(None) };
        let fields = table["schema"]["fields"].as_array().map_or(&[][..], Vec::as_slice);
        let has = |column: &str| {
            fields.iter().any(|field| field["name"] == column && field["type"] == type_of(column))
        };
        if let Some(column) = COLUMNS.into_iter().find(|column| !has(column)) {
            return Err(SinkError::terminal(format!(
                "table {} has no column {column} of type {}; correct it, or name another table",
                self.settings.full_name(self.settings.items()),
                type_of(column)
            )));
        }
        self.learn_location(&table);
        let [created, modified, rows] =
            ["creationTime", "lastModifiedTime", "numRows"].map(|field| table[field].clone());
        let is_labelled = table["labels"][self.label()].is_string();
        let expires = [&table["expirationTime"], &table["timePartitioning"]["expirationMs"]];
        Ok(Some(Version {
            created,
            modified,
            rows,
            is_labelled,
            expires: expires.into_iter().any(is_set),
        }))
    }

    /// Outside the US and the EU, a job can be found again only by its location.
    fn learn_location(&mut self, resource: &Value) {
        if self.settings.location.is_none() {
            self.settings.location = resource["location"].as_str().map(str::to_owned);
        }
    }

    /// Creates the table if it is missing and that is allowed. Fails if it would lose rows.
    pub async fn ensure(&mut self) -> Result<Version, SinkError> {
        if let Some(version) = self.version().await? {
            return self.refuse_expiry(&version).map(|()| version);
        }
        let dataset = if self.settings.table.create { self.dataset().await? } else { Value::Null };
        self.check_creatable(&dataset)?;
        let field = |name| json!({ "name": name, "type": type_of(name), "mode": "REQUIRED" });
        let table = json!({
            "tableReference": self.settings.reference(self.settings.items()),
            "schema": { "fields": COLUMNS.map(field) },
            "timePartitioning": { "type": "DAY", "field": "exported_at" },
            "clustering": { "fields": CLUSTERING },
        });
        self.create_table(&table).await?;
        self.version().await?.ok_or_else(not_understood)
    }

    /// It is no failure if another writer, or an earlier attempt, was first.
    pub async fn create_table(&self, table: &Value) -> Result<(), SinkError> {
        let url = self.url(&["datasets", &self.settings.dataset, "tables"]);
        let answer = self.api.post(url, table).await?;
        if answer.status == StatusCode::CONFLICT { Ok(()) } else { answer.json().map(drop) }
    }

    /// Gives each stored item of the cluster and inventory to `take`. It writes nothing.
    pub async fn read_items(&self, mut take: impl FnMut(StoredItem)) -> Result<(), SinkError> {
        let sql = format!(
            "SELECT inventory_name, target_name, source_uid, TO_JSON_STRING(payload) AS item \
             FROM {} WHERE {SCOPE_WITH_PARTS}",
            self.settings.quoted(self.settings.items())
        );
        let job = self.query(&sql, self.scope_parameters()).await?;
        self.each_row(&job, |cells| {
            let text = |place: usize| Some(cells.get(place)?["v"].as_str()?.to_owned());
            // No statement could match a row that lacks a part of its key.
            if let [Some(inventory_name), Some(target_name), Some(uid), payload] =
                [0, 1, 2, 3].map(text)
            {
                take(StoredItem {
                    inventory_name,
                    target_name,
                    uid,
                    payload: payload.unwrap_or_default(),
                });
            }
        })
        .await
    }

    /// Deletes the rows, and counts them.
    pub async fn clear(&self) -> Result<u64, SinkError> {
        let table = self.settings.quoted(self.settings.items());
        let sql = format!("DELETE FROM {table} WHERE {SCOPE_WITH_PARTS}");
        let job = self.execute(&sql, self.scope_parameters(), 0).await?;
        let count = job["statistics"]["query"]["numDmlAffectedRows"].as_str();
        Ok(count.and_then(|count| count.parse().ok()).unwrap_or_default())
    }

    /// `@namespace`, `@cluster` and `@name`.
    pub fn scope_parameters(&self) -> Vec<Value> {
        let destination = &self.settings.table.destination;
        vec![
            parameter("namespace", "STRING", &destination.inventory_namespace),
            parameter("cluster", "STRING", &destination.cluster),
            parameter("name", "STRING", &destination.inventory_name),
        ]
    }

    /// A resource of the project.
    pub fn url(&self, path: &[&str]) -> Url {
        let project = ["bigquery", "v2", "projects", &self.settings.project];
        self.api.url(project.into_iter().chain(path.iter().copied()))
    }

    pub fn table_url(&self, table: &str) -> Url {
        self.url(&["datasets", &self.settings.dataset, "tables", table])
    }

    fn missing(&self) -> SinkError {
        self.settings.table.missing(&self.settings.full_name(self.settings.items()))
    }
}

pub(super) fn parameter(name: &str, type_: &str, value: &str) -> Value {
    json!({ "name": name, "parameterType": { "type": type_ }, "parameterValue": { "value": value } })
}

fn is_set(expiry: &Value) -> bool {
    !expiry.is_null() && expiry != "0"
}

fn type_of(column: &str) -> &'static str {
    match column {
        "payload" => "JSON",
        "exported_at" => "TIMESTAMP",
        _ => "STRING",
    }
}

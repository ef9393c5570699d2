//! Records who writes one binding's rows, and their coverage, in the description of an empty table.
//!
//! That is metadata, so it costs no query. Where the table cannot be created, a label on the rows'
//! table says only that the command line wrote them. A table can have 64 labels.

use futures::{StreamExt, TryStreamExt, stream};
use kollect_engine::{Coverage, CoverageState, ErrorClass, Gap, Owner, SinkError, Writer, reason};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::table::Table;
use crate::coverage::InventoryCoverage;

const NAME_START: &str = "kollect_owner_";
/// BigQuery's limit on a table's description, in characters.
const LONGEST_DESCRIPTION: usize = 16_384;
const PARALLEL_REQUESTS: usize = 8;
const TABLE_IS_NEW: &str = "the table was made anew after its last export; export again";

/// The description of an owner's table. One from before coverage was kept has only the owner.
pub(super) struct Record {
    pub owner: Owner,
    /// The table with the rows.
    table: String,
    /// When that table was created.
    pub created: Value,
    pub cluster: String,
    /// `namespace/name`.
    pub inventory: String,
    pub coverage: InventoryCoverage,
}

impl Record {
    /// Reads a description, for the table of rows that was `created` then.
    fn parse(description: &str, created: &Value) -> Option<Self> {
        let fields: Value = serde_json::from_str(description).ok()?;
        let [table, cluster, inventory] = ["table", "cluster", "inventory"]
            .map(|name| fields[name].as_str().unwrap_or_default().to_owned());
        let mut coverage = InventoryCoverage::parse(&fields["coverage"]);
        // An owner's table outlives the table with the rows.
        if fields["tableCreated"] != *created {
            let gap = Gap::new(reason::NOT_REPORTED, TABLE_IS_NEW);
            let lost = Coverage::with_gap(CoverageState::Failed, gap).as_sample();
            coverage.values_mut().for_each(|it| *it = lost.clone());
        }
        Some(Self {
            owner: serde_json::from_value(fields).ok()?,
            table,
            created: created.clone(),
            cluster,
            inventory,
            coverage,
        })
    }

    fn description(&self) -> String {
        let mut fields = json!(self.owner);
        fields["table"] = json!(self.table);
        fields["tableCreated"] = self.created.clone();
        fields["cluster"] = json!(self.cluster);
        fields["inventory"] = json!(self.inventory);
        fields["coverage"] = json!(self.coverage);
        fields.to_string()
    }
}

impl Table {
    /// This binding's record, with as much of the coverage as fits.
    pub fn record(&self, owner: &Owner, created: &Value, coverage: &InventoryCoverage) -> Record {
        let to = &self.settings.table.destination;
        let mut record = Record {
            owner: owner.clone(),
            table: self.settings.items().to_owned(),
            created: created.clone(),
            cluster: to.cluster.clone(),
            inventory: to.inventory(),
            coverage: InventoryCoverage::default(),
        };
        record.coverage =
            coverage.fit(LONGEST_DESCRIPTION.saturating_sub(record.description().len()));
        record
    }

    /// The stored record, if there is one that may be read.
    pub async fn read_record(&self, created: &Value) -> Result<Option<Record>, SinkError> {
        Ok(unless_refused(self.record_in(self.owner_table(), created).await)?.ok().flatten())
    }

    /// The records that name this table. It fails if any may not be read, which could hide a gap.
    pub async fn all_records(&self, created: &Value) -> Result<Vec<Record>, SinkError> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut url = self.url(&["datasets", &self.settings.dataset, "tables"]);
            url.query_pairs_mut().append_pair("maxResults", "1000");
            url.query_pairs_mut().extend_pairs(token.iter().map(|token| ("pageToken", token)));
            let page = needing("bigquery.tables.list", self.api.get(url).await?.json())?;
            let tables = page["tables"].as_array().into_iter().flatten();
            let ids = tables.filter_map(|table| table["tableReference"]["tableId"].as_str());
            names.extend(ids.filter(|id| id.starts_with(NAME_START)).map(str::to_owned));
            token = page["nextPageToken"].as_str().filter(|it| !it.is_empty()).map(str::to_owned);
            if token.is_none() {
                break;
            }
        }
        let records = stream::iter(names).map(|name| self.record_in(name, created));
        let records: Vec<_> = records.buffered(PARALLEL_REQUESTS).try_collect().await?;
        Ok(records.into_iter().flatten().filter(|it| it.table == self.settings.items()).collect())
    }

    async fn record_in(&self, name: String, created: &Value) -> Result<Option<Record>, SinkError> {
        let table = self.api.get(self.table_url(&name)).await?.found();
        let table = needing("bigquery.tables.get", table)?;
        Ok(table.and_then(|table| Record::parse(table["description"].as_str()?, created)))
    }

    /// Replaces a record that exists.
    pub async fn update_record(&self, record: &Record) -> Result<(), SinkError> {
        let table = json!({ "description": record.description() });
        self.api.send_json(Method::PATCH, self.owner_url(), &table).await?.json().map(drop)
    }

    /// Writes the record of a new owner. Returns a note if it cannot, which stops no export.
    pub async fn write_owner(
        &self,
        record: &Record,
        is_labelled: bool,
    ) -> Result<Option<String>, SinkError> {
        let table = json!({ "description": record.description() });
        let answer = self.api.send_json(Method::PATCH, self.owner_url(), &table).await?;
        let outcome = if answer.status != StatusCode::NOT_FOUND {
            answer.json().map(drop)
        } else if self.settings.table.create {
            self.create_owner(table).await
        } else {
            Err(SinkError::terminal("provisioning.mode is existing"))
        };
        let refusal = unless_refused(outcome)?.err();
        let is_operator = matches!(self.settings.table.destination.writer, Writer::Inventory(_));
        let unlabelled = self.set_label(is_labelled, refusal.is_some() && !is_operator).await?;
        Ok(refusal.map(|refusal| {
            format!(
                "table {} was not written, so the rows' source is not recorded, and {}: {refusal}",
                self.settings.table.full_name(&self.owner_table()),
                match unlabelled {
                    Some(_) if !is_operator => "the next run needs --take-over",
                    _ => "only their UIDs tell whose they are",
                }
            )
        }))
    }

    /// Creates the record. It takes its dataset's default expiry, which only a patch can remove.
    async fn create_owner(&self, mut table: Value) -> Result<(), SinkError> {
        table["tableReference"] = self.settings.reference(&self.owner_table());
        table["schema"] = json!({ "fields": [{ "name": "unused", "type": "STRING" }] });
        self.create_table(&table).await?;
        let lasting = json!({ "expirationTime": null });
        self.api.send_json(Method::PATCH, self.owner_url(), &lasting).await?.json().map(drop)
    }

    pub async fn delete_owner(&self, is_labelled: bool) -> Result<(), SinkError> {
        let answer = self.api.delete(self.owner_url()).await?;
        if !answer.status.is_success() {
            let _ = unless_refused(answer.found())?;
        }
        self.set_label(is_labelled, false).await.map(drop)
    }

    /// The key of the command line's label. A key has at most 63 characters, of few kinds.
    pub fn label(&self) -> String {
        format!("kollect-command-line-{}", self.hash(""))
    }

    /// Adds or removes the label, and gives BigQuery's refusal.
    async fn set_label(
        &self,
        is_labelled: bool,
        is_set: bool,
    ) -> Result<Option<SinkError>, SinkError> {
        if is_labelled == is_set {
            return Ok(None);
        }
        let patch: Value = json!({ "labels": { self.label(): is_set.then_some("true") } });
        let url = self.table_url(self.settings.items());
        Ok(unless_refused(self.api.send_json(Method::PATCH, url, &patch).await?.json())?.err())
    }

    fn owner_table(&self) -> String {
        format!("{NAME_START}{}", self.hash(&format!("{}/", self.settings.items())))
    }

    fn owner_url(&self) -> Url {
        self.table_url(&self.owner_table())
    }

    fn hash(&self, prefix: &str) -> String {
        let to = &self.settings.table.destination;
        let rows =
            format!("{prefix}{}/{}/{}", to.inventory_namespace, to.inventory_name, to.cluster);
        hex::encode(&Sha256::digest(rows)[..16])
    }
}

/// Makes a refusal name the right that reading the records takes.
fn needing<T>(right: &str, outcome: Result<T, SinkError>) -> Result<T, SinkError> {
    unless_refused(outcome)?.map_err(|refusal| {
        let message = format!("reading the coverage needs {right} on the dataset: {refusal}");
        SinkError { message, ..refusal }
    })
}

/// Fails on an error that may pass, and gives any other back.
pub(super) fn unless_refused<T>(
    outcome: Result<T, SinkError>,
) -> Result<Result<T, SinkError>, SinkError> {
    match outcome {
        Err(error) if error.class == ErrorClass::Transient => Err(error),
        other => Ok(other),
    }
}

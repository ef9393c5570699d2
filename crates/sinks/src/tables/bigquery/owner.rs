//! Records who writes one binding's rows, in the description of an empty table of its own.
//!
//! That is metadata, so it costs no query. Where the table cannot be created, a label on the rows'
//! table says only that the command line wrote them.

use kollect_engine::{ErrorClass, Owner, SinkError, Writer};
use reqwest::{Method, StatusCode};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::table::Table;

impl Table {
    /// The record, if there is one that may be read.
    pub async fn read_owner(&self) -> Result<Option<Owner>, SinkError> {
        let table = unless_refused(self.api.get(self.owner_url()).await?.found())?.ok().flatten();
        Ok(table.and_then(|table| serde_json::from_str(table["description"].as_str()?).ok()))
    }

    /// Writes the record. Returns a note if it cannot, which stops no export.
    pub async fn write_owner(
        &self,
        owner: &Owner,
        is_labelled: bool,
    ) -> Result<Option<String>, SinkError> {
        let table = json!({ "description": json!(owner).to_string() });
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
        format!("kollect_owner_{}", self.hash(&format!("{}/", self.settings.items())))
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

/// Fails on an error that may pass, and gives any other back.
fn unless_refused<T>(outcome: Result<T, SinkError>) -> Result<Result<T, SinkError>, SinkError> {
    match outcome {
        Err(error) if error.class == ErrorClass::Transient => Err(error),
        other => Ok(other),
    }
}

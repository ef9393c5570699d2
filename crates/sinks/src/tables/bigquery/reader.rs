//! Reads a table back. Each call is one billed query.

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};

use super::Clients;
use super::api::Api;
use super::settings::Settings;
use super::store::{Store, parameter};
use crate::tables::sql::{StoredItem, without_part};
use crate::{Fidelity, Guard, Held, Reader, Reading, Visitor};

pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    clients: &Clients,
) -> Result<Box<dyn Reader>, SinkError> {
    let settings = Settings::new(sink, destination)?;
    let api = clients.apis.share(sink, Api::new(sink, guard)?, Api::is_same);
    // Its queries change nothing, so no sink need wait for them.
    Ok(Box::new(Store::new(api, settings, Default::default())))
}

#[async_trait]
impl Reader for Store {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading, SinkError> {
        let location = format!("table {}", self.settings.full_name(self.settings.items()));
        let mut reading = Reading { location, ..Reading::default() };
        if self.version().await?.is_some() {
            let take = |it: StoredItem| {
                reading.is_labelled = true;
                visit(Held::keyed(&it.target_name, &it.uid, &it.payload, Fidelity::Json));
            };
            self.read_items(take).await?;
            reading.is_labelled |= self.read_owner().await?.is_some();
        }
        Ok(reading)
    }

    /// Without a record, only a billed query could tell whether there are rows.
    async fn holder(&mut self) -> Result<Holder, SinkError> {
        Ok(self.read_owner().await?.map(Holder::Recorded).unwrap_or_default())
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let mut keys = Vec::new();
        if self.version().await?.is_none() {
            return Ok(keys);
        }
        let sql = format!(
            "SELECT DISTINCT inventory_namespace, inventory_name FROM {} WHERE cluster = @cluster",
            self.settings.quoted(self.settings.items())
        );
        let cluster = parameter("cluster", "STRING", &self.settings.table.destination.cluster);
        let job = self.query(&sql, vec![cluster]).await?;
        self.each_row(&job, |cells| {
            if let [Some(namespace), Some(name)] = [0, 1].map(|at| cells.get(at)?["v"].as_str()) {
                keys.push(Key::new(namespace, without_part(name).unwrap_or(name)));
            }
        })
        .await?;
        Ok(keys)
    }
}

//! Reads a collection back.

use std::sync::Arc;

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};
use mongodb::bson::{Document, doc};

use super::Clients;
use super::pool::Pool;
use super::server::Server;
use super::settings::Settings;
use super::store::Store;
use crate::tables::sql::{StoredItem, without_part};
use crate::{Fidelity, Guard, Held, Reader, Reading, Visitor};

pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    clients: &Clients,
) -> Result<Box<dyn Reader>, SinkError> {
    let settings = Settings::new(sink, destination)?;
    Ok(Box::new(MongoReader { pool: clients.get(sink, Server::of(sink, guard)?, guard), settings }))
}

struct MongoReader {
    pool: Arc<Pool>,
    settings: Settings,
}

#[async_trait]
impl Reader for MongoReader {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading, SinkError> {
        let connection = self.pool.connection().await?;
        let store = Store::new(&connection, &self.settings);
        let take = |it: StoredItem| {
            visit(Held::keyed(&it.target_name, &it.uid, &it.payload, Fidelity::Json));
        };
        let read = async {
            store.read_items(take).await?;
            store.last_writer(false).await
        };
        let last_writer = self.pool.run(&connection, read).await?;
        Ok(Reading::of(last_writer, format!("collection {}", self.settings.namespace())))
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let connection = self.pool.connection().await?;
        let store = Store::new(&connection, &self.settings);
        Ok(self.pool.run(&connection, store.last_writer(false)).await?.0)
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let connection = self.pool.connection().await?;
        let (store, table) = (Store::new(&connection, &self.settings), &self.settings.table);
        let list = async {
            let items = store.database.collection::<Document>(&table.tables.items);
            let (cluster, mut keys) = (&table.destination.cluster, Vec::new());
            for found in items.distinct("inventory_namespace", doc! { "cluster": cluster }).await? {
                let Some(namespace) = found.as_str() else { continue };
                let scope = doc! { "cluster": cluster, "inventory_namespace": namespace };
                let names = items.distinct("inventory_name", scope).await?;
                let names = names.iter().filter_map(|name| name.as_str());
                keys.extend(
                    names.map(|name| Key::new(namespace, without_part(name).unwrap_or(name))),
                );
            }
            Ok(keys)
        };
        self.pool.run(&connection, list).await
    }
}

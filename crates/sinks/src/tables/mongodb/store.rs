//! Reads one binding's documents, and prepares their collection.

use futures::TryStreamExt;
use kollect_engine::SinkError;
use mongodb::bson::{Bson, Document, RawDocumentBuf, doc};
use mongodb::options::IndexOptions;
use mongodb::{Collection, Database, IndexModel};

use super::connect::Connection;
use super::error::{Failure, NAMESPACE_NOT_FOUND, UNAUTHORIZED};
use super::payload;
use super::settings::Settings;
use crate::tables::sql::{KEY, RowCounts, StoredItem, is_part_of};

/// Which of the collections exist, as far as the user may know.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Layout {
    pub has_items: bool,
    pub has_status: bool,
}

pub(super) struct Store<'a> {
    pub database: Database,
    pub settings: &'a Settings,
    items: Collection<RawDocumentBuf>,
}

impl<'a> Store<'a> {
    pub fn new(connection: &Connection, settings: &'a Settings) -> Self {
        let database = connection.client.database(&settings.database);
        Self { items: database.collection(&settings.table.tables.items), database, settings }
    }

    pub async fn layout(&self) -> Result<Layout, Failure> {
        let tables = &self.settings.table.tables;
        let filter = doc! { "name": { "$in": [&tables.items, &tables.status] } };
        // Asked like this, it needs no privilege beyond those on the two collections.
        let listing = self.database.list_collection_names().authorized_collections(true);
        let names = listing.filter(filter).await?;
        Ok(Layout {
            has_items: names.contains(&tables.items),
            has_status: names.contains(&tables.status),
        })
    }

    /// Fails if the collection must exist and does not.
    pub fn require(&self, layout: Layout) -> Result<(), SinkError> {
        let table = &self.settings.table;
        if layout.has_items || table.create {
            return Ok(());
        }
        Err(table.missing(&self.settings.namespace()))
    }

    /// Creates the index, and with it the collection, where that is allowed. Returns a note if
    /// the collection stays without one.
    pub async fn ensure_key(&self) -> Result<Option<String>, Failure> {
        let may_create = self.settings.table.create;
        match self.has_key().await {
            Ok(true) => return Ok(None),
            Err(failure) if failure.has_code(UNAUTHORIZED) && !may_create => return Ok(None),
            Err(failure) if !failure.has_code(NAMESPACE_NOT_FOUND) => return Err(failure),
            Ok(false) | Err(_) => {}
        }
        if !may_create {
            let collection = self.settings.namespace();
            return Ok(Some(format!(
                "collection {collection} has no unique index on {KEY}, so every write reads all of it"
            )));
        }
        let keys: Document = KEY.split(", ").map(|field| (field.to_owned(), 1.into())).collect();
        let unique = IndexOptions::builder().unique(true).build();
        self.items.create_index(IndexModel::builder().keys(keys).options(unique).build()).await?;
        Ok(None)
    }

    /// The Go operator's index, which lacks `cluster`, counts too.
    async fn has_key(&self) -> Result<bool, Failure> {
        let indexes: Vec<_> = self.items.list_indexes().await?.try_collect().await?;
        Ok(indexes.iter().any(|index| {
            index.options.as_ref().is_some_and(|options| options.unique == Some(true))
                && KEY.split(", ").all(|field| field == "cluster" || index.keys.contains_key(field))
        }))
    }

    /// Gives each stored item of the cluster and inventory to `take`. It writes nothing.
    pub async fn read_items(&self, mut take: impl FnMut(StoredItem)) -> Result<(), Failure> {
        let mut cursor = self.items.find(self.scope_with_parts().await?).await?;
        while cursor.advance().await? {
            let document = cursor.current();
            // No filter could address a document that lacks a part of its key.
            let [Ok(inventory_name), Ok(target_name), Ok(uid)] =
                ["inventory_name", "target_name", "source_uid"].map(|key| document.get_str(key))
            else {
                continue;
            };
            take(StoredItem {
                inventory_name: inventory_name.to_owned(),
                target_name: target_name.to_owned(),
                uid: uid.to_owned(),
                payload: document
                    .get("payload")?
                    .map(payload::decode)
                    .unwrap_or_default()
                    .to_string(),
            });
        }
        Ok(())
    }

    pub async fn has_rows(&self) -> Result<bool, Failure> {
        Ok(self.items.count_documents(self.scope_with_parts().await?).limit(1).await? > 0)
    }

    /// Reads only the index.
    pub async fn count(&self) -> Result<RowCounts, Failure> {
        let pipeline = [
            doc! { "$match": self.scope_with_parts().await? },
            doc! { "$group": { "_id": "$target_name", "rows": { "$sum": 1_i64 } } },
        ];
        let groups: Vec<Document> = self.items.aggregate(pipeline).await?.try_collect().await?;
        let count = |group: &Document| {
            Some((group.get_str("_id").ok()?.to_owned(), group.get_i64("rows").ok()?))
        };
        Ok(groups.iter().filter_map(count).collect())
    }

    /// The fields that all of the binding's documents have in common.
    pub fn scope(&self) -> Document {
        let destination = &self.settings.table.destination;
        doc! {
            "inventory_namespace": &destination.inventory_namespace,
            "inventory_name": &destination.inventory_name,
            "cluster": &destination.cluster,
        }
    }

    /// Also matches what the Go operator stored under `<name>.part-0001-of-0002`.
    pub async fn scope_with_parts(&self) -> Result<Document, Failure> {
        let (mut scope, name) = (self.scope(), &self.settings.table.destination.inventory_name);
        let range = doc! { "$gt": format!("{name}.part-"), "$lt": format!("{name}.paru") };
        scope.insert("inventory_name", range);
        let mut names = self.items.distinct("inventory_name", scope.clone()).await?;
        names.retain(|part| part.as_str().is_some_and(|part| is_part_of(part, name)));
        names.push(Bson::from(name));
        scope.insert("inventory_name", doc! { "$in": names });
        Ok(scope)
    }
}

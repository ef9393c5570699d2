//! Reads a database file, and leaves it and its folder as they are.

use std::fs;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};
use rusqlite::{Connection, OpenFlags};

use super::error::Failure;
use super::file::BUSY_TIMEOUT;
use super::path::DatabasePath;
use super::schema::Layout;
use super::store::{SCOPE, Store};
use crate::blocking::blocking;
use crate::tables::sql::{TableSettings, quote};
use crate::{Fidelity, Held, LocalFiles, Reader, Reading, Visitor};

pub(crate) struct SqliteReader {
    pub(super) path: DatabasePath,
    pub(super) settings: Arc<TableSettings>,
}

impl SqliteReader {
    pub(crate) fn new(
        sink: &ResolvedSink,
        destination: Destination,
        local_files: &LocalFiles,
    ) -> Result<Self, SinkError> {
        let block = super::block(sink)?;
        let settings = TableSettings::new(&sink.spec, super::table(block), destination)?;
        let path = DatabasePath::new(&block.path, &sink.namespace, local_files)?;
        Ok(Self { path, settings: Arc::new(settings) })
    }

    /// Runs `work` on one state of the file. `None` if there is no file.
    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection, &TableSettings) -> Result<T, Failure> + Send + 'static,
    ) -> Result<Option<T>, SinkError> {
        let (path, settings) = (self.path.clone(), Arc::clone(&self.settings));
        blocking(move || {
            look(&path, |connection| work(connection, &settings)).map_err(|failure| match failure {
                Failure::Sink(error) => error,
                other => {
                    SinkError::terminal(format!("cannot read {}: {other}", path.file().display()))
                }
            })
        })
        .await
    }
}

fn look<T>(
    path: &DatabasePath,
    work: impl FnOnce(&Connection) -> Result<T, Failure>,
) -> Result<Option<T>, Failure> {
    path.check_confined()?;
    let file = path.file();
    if !file.try_exists()? {
        return Ok(None);
    }
    let state = || fs::metadata(file).and_then(|it| Ok((it.len(), it.modified()?)));
    let before = state()?;
    // Without a log nobody is writing. An ordinary reader would make one, and leave it behind.
    let is_at_rest = !path.sidecars()[0].exists();
    let escaped =
        file.to_string_lossy().replace('%', "%25").replace('?', "%3F").replace('#', "%23");
    let uri = format!("file://{escaped}?immutable={}", u8::from(is_at_rest));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let connection = Connection::open_with_flags(uri, flags)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.execute_batch("BEGIN")?;
    let outcome = work(&connection);
    if is_at_rest && state()? != before {
        let message = format!("{} changed while it was read; try again", file.display());
        return Err(SinkError::transient(message).into());
    }
    outcome.map(Some)
}

#[async_trait]
impl Reader for SqliteReader {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading, SinkError> {
        let read = move |connection: &Connection, settings: &TableSettings| {
            let layout = Layout::read(connection, settings)?;
            if !layout.has_items() {
                return Ok(Default::default());
            }
            let store = Store::new(connection, settings, &layout, Timestamp::now());
            let items = quote(&settings.tables.items);
            let sql = format!("SELECT target_name, source_uid, payload FROM {items} WHERE {SCOPE}");
            let mut statement = connection.prepare(&sql)?;
            let mut rows = statement.query(store.scope())?;
            while let Some(row) = rows.next()? {
                let text = |at| row.get_ref(at).map(|value| value.as_str().unwrap_or_default());
                visit(Held::keyed(text(0)?, text(1)?, text(2)?, Fidelity::Exact));
            }
            Ok(store.last_writer()?)
        };
        let last_writer = self.run(read).await?.unwrap_or_default();
        let (file, table) = (self.path.file().display(), &self.settings.tables.items);
        Ok(Reading::of(last_writer, format!("{file}, table {table}")))
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let read = |connection: &Connection, settings: &TableSettings| {
            let layout = Layout::read(connection, settings)?;
            let store = Store::new(connection, settings, &layout, Timestamp::now());
            Ok(if layout.has_items() { store.last_writer()?.0 } else { Holder::Nobody })
        };
        Ok(self.run(read).await?.unwrap_or_default())
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let list = |connection: &Connection, settings: &TableSettings| {
            let (layout, tables) = (Layout::read(connection, settings)?, &settings.tables);
            if !layout.has_items() && !layout.status {
                return Ok(None);
            }
            let mut keys = Vec::new();
            for (table, exists) in
                [(&tables.items, layout.has_items()), (&tables.status, layout.status)]
            {
                if !exists {
                    continue;
                }
                let mut statement = connection.prepare(&format!(
                    "SELECT DISTINCT inventory_namespace, inventory_name FROM {} WHERE cluster = ?1",
                    quote(table)
                ))?;
                let mut rows = statement.query([&settings.destination.cluster])?;
                while let Some(row) = rows.next()? {
                    keys.push(Key { namespace: row.get(0)?, name: row.get(1)? });
                }
            }
            Ok(Some(keys))
        };
        // A mistyped name, or a relative one from another folder, must not pass for an empty store.
        let listed = self.run(list).await?;
        let (file, table) = (self.path.file().display(), &self.settings.tables.items);
        match listed {
            Some(Some(keys)) => Ok(keys),
            Some(None) => Err(SinkError::terminal(format!("{file} has no table {table}"))),
            None => Err(SinkError::terminal(format!("there is no file {file}"))),
        }
    }
}

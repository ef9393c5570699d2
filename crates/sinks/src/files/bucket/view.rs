//! A bucket as planning sees it, for the length of one call.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use bytes::Bytes;
use futures::StreamExt;
use kollect_engine::SinkError;

use super::client::{Client, Version};
use super::session::Session;
use super::transfer::download;
use crate::files::Result;
use crate::files::protocol::{Entry, FileReader, FileView, Folder, RECORDS, names_in, split_path};

/// The largest record. It is a few lines, but holds the carried rows while parts are replaced.
const LARGEST_RECORD: usize = 256 << 20;
/// The limit on all records together, since one call holds those of a whole fleet.
const ALL_RECORDS: usize = 2 * LARGEST_RECORD;

#[derive(Clone)]
pub(super) struct StoredRecord {
    pub(super) content: Bytes,
    pub(super) version: Version,
}

pub(super) struct View<'a> {
    session: &'a Session,
    /// The records that were read. Each is read several times in a call, and must not change.
    records: HashMap<String, Option<StoredRecord>>,
    /// The paths of all records, once they have been listed.
    all_records: Option<Vec<String>>,
    folders: HashMap<String, Folder>,
    /// How much of records has been downloaded.
    record_bytes: Cell<usize>,
    /// The versions of the other objects that were read.
    pub(super) versions: BTreeMap<String, Version>,
}

impl<'a> View<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self {
            session,
            records: HashMap::new(),
            all_records: None,
            folders: HashMap::new(),
            record_bytes: Cell::new(0),
            versions: BTreeMap::new(),
        }
    }

    pub(super) fn record(&mut self, path: &str) -> Result<Option<StoredRecord>> {
        if let Some(record) = self.records.get(path) {
            return Ok(record.clone());
        }
        let record =
            self.session.wait(fetch_record(&self.session.client, path, &self.record_bytes))?;
        self.records.insert(path.to_owned(), record.clone());
        Ok(record)
    }

    /// Reads every record as it is now. A fleet has many, so it takes one listing, and fetches
    /// side by side those that it has not seen.
    pub(super) fn load_records(&mut self) -> Result<()> {
        let client = &self.session.client;
        let (mut all, mut unseen) = (Vec::new(), Vec::new());
        // Some tools store an empty object under a folder's name.
        for object in &self.session.wait(client.list_deep(RECORDS))? {
            let counts =
                |path: &String| object.size > 0 && is_record(path) || names_in(path).is_some();
            let Some(path) = client.path(&object.location).filter(counts) else { continue };
            let seen = self.records.get(&path).and_then(Option::as_ref);
            if !seen.is_some_and(|seen| seen.version.is_same(&Version::of(object))) {
                unseen.push(path.clone());
            }
            all.push(path);
        }
        let fetches = unseen.iter().map(|path| fetch_record(client, path, &self.record_bytes));
        let fetched = self.session.wait_all(fetches)?;
        self.records.extend(unseen.into_iter().zip(fetched));
        self.all_records = Some(all);
        Ok(())
    }

    fn list(&self, folder: &str) -> Result<Folder> {
        let listed = self.session.wait(self.session.client.list(folder))?;
        let folders = listed.common_prefixes.iter().map(|key| (key, Entry::Folder));
        let files = listed.objects.iter().map(|object| (&object.location, Entry::File));
        let entries = folders.chain(files).filter_map(|(key, entry)| {
            let path = self.session.client.path(key)?;
            let (parent, name) = split_path(&path);
            (parent == folder && !name.is_empty()).then(|| (name.to_owned(), entry))
        });
        Ok(Rc::new(entries.collect()))
    }
}

impl FileView for View<'_> {
    fn folder(&mut self, path: &str) -> Result<Folder> {
        if !self.folders.contains_key(path) {
            self.folders.insert(path.to_owned(), self.list(path)?);
        }
        Ok(self.folders[path].clone())
    }

    fn records(&mut self) -> Result<Vec<String>> {
        if self.all_records.is_none() {
            self.load_records()?;
        }
        Ok(self.all_records.clone().unwrap_or_default())
    }

    fn has_folders(&self) -> bool {
        false
    }

    fn has_file(&mut self, path: &str) -> Result<bool> {
        Ok(self.versions.contains_key(path)
            || self.session.wait(self.session.client.head(path))?.is_some())
    }

    fn read(&mut self, path: &str, reader: FileReader<'_>) -> Result<()> {
        if is_record(path) {
            self.record(path)?.inspect(|record| reader(&mut &record.content[..]));
        } else if let Some(object) = self.session.wait(self.session.client.get(path))? {
            self.versions.insert(path.to_owned(), Version::of(&object.meta));
            download(self.session, path, object, reader)?;
        }
        Ok(())
    }
}

fn is_record(path: &str) -> bool {
    path.strip_prefix(RECORDS).is_some_and(|rest| rest.starts_with('/'))
}

async fn fetch_record(
    client: &Client,
    path: &str,
    downloaded: &Cell<usize>,
) -> Result<Option<StoredRecord>> {
    let Some(object) = client.get(path).await? else { return Ok(None) };
    let version = Version::of(&object.meta);
    // The library would allocate whatever length the server announces.
    let (mut chunks, mut content) = (object.into_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| client.failed("read", path, &error))?;
        content.extend_from_slice(&chunk);
        downloaded.set(downloaded.get() + chunk.len());
        if downloaded.get() > ALL_RECORDS {
            let limit = ALL_RECORDS >> 20;
            return Err(SinkError::terminal(format!(
                "{RECORDS} holds more than {limit} MiB; remove what is no record from it"
            )));
        }
        if content.len() > LARGEST_RECORD {
            let limit = LARGEST_RECORD >> 20;
            return Err(SinkError::terminal(format!(
                "{path} is larger than {limit} MiB, and so no record; remove it"
            )));
        }
    }
    Ok(Some(StoredRecord { content: content.into(), version }))
}

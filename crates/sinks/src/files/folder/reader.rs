//! Reads a folder back.

use std::path::PathBuf;

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, SinkError, Snapshot};

use crate::files::document::{Entry, Store, blocking, read_exports};
use crate::files::exports::Disk;
use crate::{Held, Reader, Reading, Visitor};

/// Reads what [`directory_sink`](super::directory_sink) writes.
pub(crate) fn directory_reader(root: PathBuf, destination: Destination) -> Box<dyn Reader> {
    Box::new(DirectoryReader { root, destination })
}

#[derive(Clone)]
struct DirectoryReader {
    root: PathBuf,
    destination: Destination,
}

#[async_trait]
impl Reader for DirectoryReader {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading, SinkError> {
        let Self { root, destination } = self.clone();
        blocking(move || {
            let path = super::path_of(&destination)?;
            let location = root.join(&path).display().to_string();
            let mut reading = Reading { location, ..Reading::default() };
            let exported = read_exports(&mut Disk::new(&root), &path)?;
            // A file that names a failed target is intact, and its rows can be checked or removed.
            let is_damage = |doubt: &String| !doubt.contains(" may lack rows of target ");
            if let Some(doubt) = exported.doubts.into_iter().find(is_damage) {
                return Err(SinkError::terminal(doubt));
            }
            reading.is_labelled = exported.clusters.contains(&destination.cluster);
            if reading.is_labelled {
                exported.rows.into_iter().for_each(|(_, row, kept)| visit(Held::Row(row, kept)));
            } else {
                let labels = exported.clusters.iter();
                reading.notes.extend(labels.map(|it| format!("the file is cluster {it:?}'s")));
            }
            Ok(reading)
        })
        .await
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let file = self.root.join(super::path_of(&self.destination)?);
        blocking(move || Ok(super::holder_of(&file))).await
    }

    /// Every file's inventory: only reading one tells its cluster label.
    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let root = self.root.clone();
        blocking(move || {
            let (mut disk, mut keys) = (Disk::new(&root), Vec::new());
            for namespace in disk.folder("inventory")?.keys() {
                let files = disk.folder(&format!("inventory/{namespace}"))?;
                let files = files.iter().filter(|(_, entry)| **entry == Entry::File);
                let names = files.filter_map(|(name, _)| name.strip_suffix(".yaml"));
                keys.extend(names.map(|name| Key::new(namespace, name)));
            }
            Ok(keys)
        })
        .await
    }
}

//! A folder on this machine, with each inventory in `inventory/<namespace>/<name>.yaml`.
//!
//! The file is a JSON envelope, which YAML parsers read too. It is replaced in one step, and only
//! when a row or the state of its coverage differs. Its owner is in `.<name>.owner` beside it.
//!
//! An inventory that has never collected anything has `<name>.failed` instead, with no rows.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::{Folder, PathValues, render_path};
use kollect_engine::{
    Check, Destination, Envelope, Export, Holder, Key, Receipt, ResolvedSink, Row, Sink, SinkError,
    Snapshot, SourceCoverage, Step, Writer,
};
use serde_json::json;

use super::disk::{Disk, if_present};
use super::exports::{FAILED_ENDING, scan};
use super::protocol::{
    Entry, FileView, Format, RowDiff, StoredDocument, join_path, may_hold_unknown_rows, merge,
};
use crate::backend::{Access, Backend};
use crate::blocking::{OwnedExport, blocking};
use crate::coverage::has_only_failures;
use crate::files::Result;
use crate::reader::{Held, Reader, Reading, Visitor};

pub(crate) struct FolderBackend;

#[async_trait]
impl Backend for FolderBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, _: &Access) -> Result<Box<dyn Sink>> {
        Ok(Box::new(InventoryFile::new(sink, to)?))
    }

    async fn probe(&self, _: &ResolvedSink, _: &Access) -> Result<()> {
        Ok(())
    }

    fn reader(&self, sink: &ResolvedSink, to: Destination, _: &Access) -> Result<Box<dyn Reader>> {
        Ok(Box::new(InventoryFile::new(sink, to)?))
    }
}

/// The inode, the size, and the time of the last change.
type Fingerprint = (u64, u64, i64, i64);

#[derive(Clone)]
struct InventoryFile {
    /// The folder that was named, which may have a subfolder for each cluster.
    output: PathBuf,
    /// The folder that holds `inventory/`.
    root: PathBuf,
    /// The file's path below `root`.
    relative: String,
    path: PathBuf,
    destination: Destination,
    /// The file as the last export left it.
    left: Option<Fingerprint>,
}

#[async_trait]
impl Sink for InventoryFile {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        let export = OwnedExport::of(export);
        let (receipt, left) = self.call(move |file| file.write(&export.borrow())).await?;
        self.left = left;
        Ok(receipt)
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        let now = self.call(|file| Ok(file.present().fingerprint())).await?;
        Ok(if now.is_some() && now == self.left { Check::Intact } else { Check::Drifted })
    }

    async fn retract(&mut self, _: Timestamp) -> Result<Receipt> {
        self.call(|file| file.present().delete()).await
    }
}

#[async_trait]
impl Reader for InventoryFile {
    async fn read(&mut self, _: &Snapshot, mut visit: Visitor) -> Result<Reading> {
        let read = self.call(move |file| {
            let mut take = |cluster: &str, row, kept| {
                if cluster == file.destination.cluster {
                    visit(Held::Row(row, kept));
                }
            };
            let exported = scan(&mut Disk(&file.root), &file.root, &file.relative, &mut take)?;
            if let Some(damage) = exported.doubts.into_iter().next() {
                return Err(SinkError::terminal(damage));
            }
            let is_labelled = exported.clusters.contains(&file.destination.cluster);
            let mut notes = Vec::new();
            if !is_labelled {
                notes.extend(
                    exported.clusters.iter().map(|it| format!("the file is cluster {it:?}'s")),
                );
            }
            Ok(Reading { location: file.location(), is_labelled, notes, writer_seen: None })
        });
        read.await
    }

    async fn holder(&mut self) -> Result<Holder> {
        self.call(|file| Ok(file.present().read_holder())).await
    }

    /// Lists the inventory of every file, since only reading one tells its cluster label.
    async fn inventories(&mut self) -> Result<Vec<Key>> {
        let list = self.call(|file| {
            let (mut disk, mut keys) = (Disk(&file.root), Vec::new());
            for namespace in disk.folder("inventory")?.keys() {
                let files = disk.folder(&format!("inventory/{namespace}"))?;
                let files = files.iter().filter(|(_, entry)| **entry == Entry::File);
                let names = files.filter_map(|(name, _)| {
                    name.strip_suffix(".yaml").or(name.strip_suffix(FAILED_ENDING))
                });
                keys.extend(names.map(|name| Key::new(namespace, name)));
            }
            Ok(keys)
        });
        list.await
    }

    async fn coverage(&mut self) -> Result<Vec<SourceCoverage>> {
        let read = self.call(|Self { output, .. }| {
            let (mut disk, mut sources) = (Disk(output), Vec::new());
            let subfolders = disk.folder("")?;
            for cluster in [""].into_iter().chain(subfolders.keys().map(String::as_str)) {
                let inside = join_path(cluster, "inventory");
                let exported = scan(&mut disk, output, &inside, &mut |_, _, _| {})?;
                if let Some(damage) = exported.doubts.into_iter().next() {
                    return Err(SinkError::terminal(damage));
                }
                sources.extend(exported.coverage);
            }
            // A namespace called `inventory` is read twice.
            sources.sort_by_key(|it| [&it.cluster, &it.inventory, &it.target].map(String::clone));
            sources.dedup();
            Ok(sources)
        });
        read.await
    }
}

impl InventoryFile {
    fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self> {
        let missing = || SinkError::terminal("a folder can only be named with --output");
        let folder = sink.spec.folder.as_ref().ok_or_else(missing)?;
        let (output, root) = (folder.path.clone(), root(folder, &destination.cluster)?);
        let (namespace, name) = (&destination.inventory_namespace, &destination.inventory_name);
        let values = PathValues { namespace, name, extension: ".yaml", ..PathValues::default() };
        let relative =
            render_path("", &values).map_err(|it| SinkError::terminal(it.to_string()))?;
        // A folder may be committed, so its owner is recorded without what changes with each run.
        let destination = Destination { started: None, ..destination };
        Ok(Self { path: root.join(&relative), output, root, relative, destination, left: None })
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let file = self.clone();
        blocking(move || work(&file)).await
    }

    fn write(&self, export: &Export<'_>) -> Result<(Receipt, Option<Fingerprint>)> {
        fs::create_dir_all(self.folder()).map_err(|error| self.failed(error))?;
        let _lock = self.lock()?;
        let failure = self.failure();
        if !self.path.exists() && has_only_failures(export.snapshot) {
            return failure.write_locked(export);
        }
        let written = self.write_locked(export)?;
        if_present(fs::remove_file(&failure.path)).map_err(|error| failure.failed(error))?;
        Ok(written)
    }

    /// The file that stands in for this one until something has been collected.
    fn failure(&self) -> Self {
        let relative = self.relative.strip_suffix(".yaml").unwrap_or(&self.relative);
        let relative = format!("{relative}{FAILED_ENDING}");
        Self { path: self.root.join(&relative), relative, ..self.clone() }
    }

    /// This file, or the one that stands in for it if only that exists.
    fn present(&self) -> Self {
        let stands_in = |failure: &Self| !self.path.exists() && failure.path.exists();
        Some(self.failure()).filter(stands_in).unwrap_or_else(|| self.clone())
    }

    fn write_locked(&self, export: &Export<'_>) -> Result<(Receipt, Option<Fingerprint>)> {
        let (cluster, location) = (&self.destination.cluster, self.location());
        let may_take_over = self.destination.writer == Writer::CommandLine { take_over: true };
        let mut diff = RowDiff::new(export.snapshot, export.step);
        let stored = match self.compare(&mut diff)? {
            Ok(Some(stored)) if stored.cluster() != cluster => {
                if !may_take_over {
                    return Err(SinkError::conflict(format!(
                        "{location} holds the rows of cluster {:?}, not {cluster:?}; write to \
                         another folder, or pass --take-over to replace them",
                        stored.cluster()
                    )));
                }
                // Another cluster's rows are not carried over.
                diff = RowDiff::new(export.snapshot, export.step);
                None
            }
            Ok(stored) => stored,
            Err(cause) if !export.snapshot.is_complete() => {
                return Err(may_hold_unknown_rows(&location, &cause));
            }
            Err(_) if may_take_over => None,
            Err(cause) => {
                return Err(SinkError::conflict(format!(
                    "{location} is not an export ({cause}); move it, or pass --take-over to replace it"
                )));
            }
        };
        self.admit(export)?;
        let (carried, tally) = diff.finish();
        let rows = merge(export.snapshot, &carried);
        let stored_coverage = stored.as_ref().map(StoredDocument::coverage).unwrap_or_default();
        let carried_targets = BTreeSet::from_iter(carried.iter().map(Row::target_name));
        let coverage = stored_coverage.after_export(export.snapshot, &carried_targets);
        let envelope = Envelope {
            generation: 0,
            part: None,
            exported_at: export.now,
            cluster,
            incomplete: &coverage.incomplete(),
            coverage: Some(&coverage),
        };
        let (unseen, carried) = (export.snapshot.count_unseen(&carried), carried.len() as u64);
        let mut receipt = Receipt { carried, unseen, location, ..Receipt::default() };
        if !coverage.has_the_state_of(&stored_coverage)
            || !stored.is_some_and(|stored| stored.holds(&envelope, &rows))
        {
            self.replace(&self.path, |out| envelope.write(rows.iter(), out))?;
            (receipt.written, receipt.deleted) = (tally.written, tally.deleted);
        }
        Ok((receipt, self.fingerprint()))
    }

    /// Fails if the file is from another source, and else records this one as its owner.
    fn admit(&self, export: &Export<'_>) -> Result<()> {
        let admission = self.destination.admit(&self.read_holder(), false, export.now)?;
        if admission.needs_uids() {
            let (disk, mut uids): (&mut dyn FileView, _) = (&mut Disk(&self.root), Vec::new());
            disk.rows(&self.relative, &Format::Json, |it| uids.push(it.object().uid().to_owned()))?;
            admission.check_uids(&uids, export.snapshot)?;
        }
        if admission.is_new {
            self.replace(&self.owner_path(), |out| writeln!(out, "{}", json!(admission.owner)))?;
        }
        Ok(())
    }

    fn delete(&self) -> Result<Receipt> {
        let mut receipt = Receipt { location: self.location(), ..Receipt::default() };
        if !self.path.exists() {
            return Ok(receipt);
        }
        let _lock = self.lock()?;
        let nothing = Snapshot::default();
        let mut diff = RowDiff::new(&nothing, Step::Compare);
        match self.compare(&mut diff)? {
            Ok(Some(stored)) if stored.cluster() == self.destination.cluster => {
                fs::remove_file(&self.path).map_err(|error| self.failed(error))?;
                // A record without its file counts for nothing.
                let _ = fs::remove_file(self.owner_path());
                receipt.deleted = diff.finish().1.deleted;
            }
            Ok(None) => {}
            Ok(Some(_)) | Err(_) => {
                receipt.notes.push(format!("left {}: it is not this cluster's", receipt.location));
            }
        }
        Ok(receipt)
    }

    /// Reads the file into `diff`. The inner error says why it is not an export.
    fn compare(&self, diff: &mut RowDiff<'_>) -> Result<io::Result<Option<StoredDocument>>> {
        let read = |file| diff.read(&Format::Json, &mut BufReader::new(file));
        match if_present(File::open(&self.path).and_then(read)) {
            Err(error) if error.kind() != ErrorKind::InvalidData => Err(self.failed(error)),
            stored => Ok(stored),
        }
    }

    fn read_holder(&self) -> Holder {
        if !self.path.exists() {
            return Holder::Nobody;
        }
        let record = fs::read(self.owner_path()).unwrap_or_default();
        serde_json::from_slice(&record).map_or_else(|_| Holder::command_line(), Holder::Recorded)
    }

    /// Replaces a file in one step, and waits until it is on the disk.
    fn replace(
        &self,
        path: &Path,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> Result<()> {
        let replace = || {
            let new = tempfile::Builder::new().prefix(".kollect-").tempfile_in(self.folder())?;
            let mut out = BufWriter::new(new.as_file());
            write(&mut out)?;
            out.into_inner()?.set_permissions(Permissions::from_mode(0o644))?;
            new.as_file().sync_all()?;
            new.persist(path)?;
            File::open(self.folder())?.sync_all()
        };
        replace().map_err(|error| self.failed(error))
    }

    /// Locks the folder, so that two writers do not each read the file before the other writes.
    fn lock(&self) -> Result<File> {
        let folder = File::open(self.folder()).map_err(|error| self.failed(error))?;
        tracing::debug!(folder = %self.folder().display(), "waiting for the folder's lock");
        // Some network file systems have no locks; each write is whole even without one.
        let is_locked = folder.lock().is_ok();
        tracing::debug!(is_locked, "done waiting for the folder's lock");
        Ok(folder)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let file = fs::metadata(&self.path).ok()?;
        Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn owner_path(&self) -> PathBuf {
        self.folder()
            .join(format!(".{}.owner", self.path.file_stem().unwrap_or_default().display()))
    }

    fn location(&self) -> String {
        self.path.display().to_string()
    }

    fn failed(&self, error: io::Error) -> SinkError {
        use ErrorKind::{
            AlreadyExists, IsADirectory, NotADirectory, PermissionDenied, ReadOnlyFilesystem,
        };
        let message = format!("cannot write {}: {error}", self.path.display());
        match error.kind() {
            AlreadyExists | IsADirectory | NotADirectory | PermissionDenied
            | ReadOnlyFilesystem => {
                SinkError::terminal(format!("{message}; choose a folder that you can write to"))
            }
            _ => SinkError::transient(message),
        }
    }
}

/// Finds the folder that holds a cluster's `inventory/`.
fn root(folder: &Folder, cluster: &str) -> Result<PathBuf> {
    let (of_cluster, beside) = (folder.path.join(cluster), folder.path.join("inventory"));
    let has_subfolder = || !cluster.is_empty() && of_cluster.join("inventory").is_dir();
    if !folder.subfolder_per_cluster.unwrap_or_else(has_subfolder) {
        return Ok(folder.path.clone());
    }
    if folder.subfolder_per_cluster.is_none() && beside.is_dir() {
        let (beside, of_cluster) = (beside.display(), of_cluster.display());
        return Err(SinkError::terminal(format!(
            "both {beside} and {of_cluster}/inventory hold exports; move the first into a \
             folder of its own, and give each folder to --output in turn"
        )));
    }
    Ok(of_cluster)
}

//! A folder on this machine, with one JSON envelope per inventory.

mod reader;

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_api::{PathValues, render_path};
use kollect_engine::{
    Check, Destination, Envelope, Export, Holder, Receipt, Row, Sink, SinkError, Snapshot, Step,
    TargetRows, Writer, reason,
};
use serde_json::{Value, json};

use self::reader::directory_reader;
use crate::backend::{Access, Backend};
use crate::files::document::{
    Codec, Format, OwnedExport, StoredDocument, Survey, blocking, merge, unreadable,
};
use kollect_engine::ResolvedSink;

/// Opens a sink that keeps the inventory in `<root>/inventory/<namespace>/<name>.yaml`.
///
/// The file is JSON, which YAML parsers read too. It is replaced in one step, and only when a row
/// or the list of failed targets differs. A file with another cluster label or from another source
/// is a conflict, unless the writer may take over.
pub(crate) fn directory_sink(
    root: PathBuf,
    destination: Destination,
) -> Result<Box<dyn Sink>, SinkError> {
    let file = Arc::new(InventoryFile { path: root.join(path_of(&destination)?), destination });
    Ok(Box::new(Directory { file, left: None }))
}

fn path_of(destination: &Destination) -> Result<String, SinkError> {
    let values = PathValues {
        namespace: &destination.inventory_namespace,
        name: &destination.inventory_name,
        extension: ".yaml",
        ..PathValues::default()
    };
    render_path("", &values).map_err(|error| SinkError::terminal(error.to_string()))
}

/// The hidden file beside an inventory's that records its owner.
fn owner_path(file: &Path) -> PathBuf {
    file.with_file_name(format!(".{}.owner", file.file_stem().unwrap_or_default().display()))
}

/// Who wrote an inventory's file.
fn holder_of(file: &Path) -> Holder {
    let owner = fs::read(owner_path(file)).ok().and_then(|text| serde_json::from_slice(&text).ok());
    if file.exists() {
        owner.map_or_else(Holder::command_line, Holder::Recorded)
    } else {
        Holder::Nobody
    }
}

/// Those that lack rows only because one namespace was asked for are still collecting, and so are
/// those of which partial input has shown every stored row.
fn failed_targets(snapshot: &Snapshot, carried: &[Row]) -> Vec<String> {
    let has_failed = |(name, rows): &(&String, &TargetRows)| {
        !rows.unknown.is_empty() && !["", reason::COLLECTING].contains(&rows.state)
            || snapshot.count_unseen(carried.iter().filter(|row| row.target_name() == *name)) > 0
    };
    snapshot.targets.iter().filter(has_failed).map(|(name, _)| name.clone()).collect()
}

struct Directory {
    file: Arc<InventoryFile>,
    /// The file as the last export left it.
    left: Option<Fingerprint>,
}

#[async_trait]
impl Sink for Directory {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let (file, export) = (Arc::clone(&self.file), OwnedExport::of(export));
        let (receipt, left) = blocking(move || file.export(&export.borrow())).await?;
        self.left = left;
        Ok(receipt)
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        let file = Arc::clone(&self.file);
        let now = blocking(move || Ok(file.fingerprint())).await?;
        Ok(if now.is_some() && now == self.left { Check::Intact } else { Check::Drifted })
    }

    async fn retract(&mut self, _: Timestamp) -> Result<Receipt, SinkError> {
        let file = Arc::clone(&self.file);
        blocking(move || file.retract()).await
    }
}

/// The inode, the size, and the time of the last change.
type Fingerprint = (u64, u64, i64, i64);

struct InventoryFile {
    path: PathBuf,
    destination: Destination,
}

impl InventoryFile {
    fn export(&self, export: &Export<'_>) -> Result<(Receipt, Option<Fingerprint>), SinkError> {
        fs::create_dir_all(self.folder()).map_err(|error| self.failed(error))?;
        let _lock = self.lock()?;
        let cluster = &self.destination.cluster;
        let mut survey = Survey::new(export.snapshot, export.step);
        let stored = match self.read(&mut survey) {
            Ok(Some(stored)) if stored.cluster() != cluster => {
                if !self.may_take_over() {
                    return Err(SinkError::conflict(format!(
                        "{} holds the rows of cluster {:?}, not {cluster:?}; write to another \
                         folder, or pass --take-over to replace them",
                        self.path.display(),
                        stored.cluster()
                    )));
                }
                // Another cluster's rows are not carried over.
                survey = Survey::new(export.snapshot, export.step);
                None
            }
            Ok(stored) => stored,
            Err(error) if error.kind() != io::ErrorKind::InvalidData => {
                return Err(self.failed(error));
            }
            Err(cause) if !export.snapshot.is_complete() => {
                return Err(unreadable(&self.path.to_string_lossy(), &cause));
            }
            Err(_) if self.may_take_over() => None,
            Err(cause) => {
                return Err(SinkError::conflict(format!(
                    "{} is not an export ({cause}); move it, or pass --take-over to replace it",
                    self.path.display()
                )));
            }
        };
        self.admit(export)?;
        let (carried, tally) = survey.finish();
        let rows = merge(export.snapshot, &carried);
        let incomplete = failed_targets(export.snapshot, &carried);
        let envelope = Envelope {
            generation: 0,
            part: None,
            exported_at: export.now,
            cluster,
            incomplete: &incomplete,
        };
        let unseen = export.snapshot.count_unseen(&carried);
        let mut receipt = Receipt { carried: carried.len() as u64, unseen, ..self.receipt() };
        if !stored.is_some_and(|stored| stored.holds(&envelope, &rows))
            || self.stored_incomplete() != incomplete
        {
            self.replace(&self.path, |out| envelope.write(rows.iter(), out))
                .map_err(|error| self.failed(error))?;
            (receipt.written, receipt.deleted) = (tally.written, tally.deleted);
        }
        Ok((receipt, self.fingerprint()))
    }

    /// Fails if the file is from another source, and records this one.
    fn admit(&self, export: &Export<'_>) -> Result<(), SinkError> {
        // A folder may be committed, so no record changes with each run.
        let destination = Destination { started: None, ..self.destination.clone() };
        let admission = destination.admit(&holder_of(&self.path), false, export.now)?;
        if admission.needs_uids() {
            let mut uids = Vec::new();
            let file = File::open(&self.path).map_err(|error| self.failed(error))?;
            let mut take = |item: Value| uids.extend(item["uid"].as_str().map(str::to_owned));
            Format::Json
                .read(&mut BufReader::new(file), &mut take)
                .map_err(|error| self.failed(error))?;
            admission.check_uids(&uids, export.snapshot)?;
        }
        if admission.is_new {
            self.replace(&owner_path(&self.path), |out| {
                writeln!(out, "{}", json!(admission.owner))
            })
            .map_err(|error| self.failed(error))?;
        }
        Ok(())
    }

    fn retract(&self) -> Result<Receipt, SinkError> {
        let mut receipt = self.receipt();
        if !self.path.exists() {
            return Ok(receipt);
        }
        let _lock = self.lock()?;
        let nothing = Snapshot::default();
        let mut survey = Survey::new(&nothing, Step::Compare);
        match self.read(&mut survey) {
            Ok(Some(stored)) if stored.cluster() == self.destination.cluster => {
                fs::remove_file(&self.path).map_err(|error| self.failed(error))?;
                // A record without its file counts for nothing.
                let _ = fs::remove_file(owner_path(&self.path));
                receipt.deleted = survey.finish().1.deleted;
            }
            Ok(None) => {}
            Err(error) if error.kind() != io::ErrorKind::InvalidData => {
                return Err(self.failed(error));
            }
            Ok(Some(_)) | Err(_) => {
                receipt.notes.push(format!("left {}: it is not this cluster's", receipt.location));
            }
        }
        Ok(receipt)
    }

    fn read(&self, survey: &mut Survey<'_>) -> io::Result<Option<StoredDocument>> {
        match File::open(&self.path) {
            Ok(file) => survey.read(&Format::Json, &mut BufReader::new(file)).map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    fn stored_incomplete(&self) -> Vec<String> {
        #[derive(serde::Deserialize)]
        struct Head {
            incomplete: Vec<String>,
        }
        let file = File::open(&self.path).ok().map(BufReader::new);
        let head: Option<Head> = file.and_then(|file| serde_json::from_reader(file).ok());
        head.map(|head| head.incomplete).unwrap_or_default()
    }

    fn replace(
        &self,
        path: &Path,
        write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
    ) -> io::Result<()> {
        let new = tempfile::Builder::new().prefix(".kollect-").tempfile_in(self.folder())?;
        let mut out = BufWriter::new(new.as_file());
        write(&mut out)?;
        out.flush()?;
        drop(out);
        new.as_file().set_permissions(Permissions::from_mode(0o644))?;
        new.as_file().sync_all()?;
        new.persist(path)?;
        File::open(self.folder())?.sync_all()
    }

    /// Keeps two writers from each reading the file before the other has replaced it.
    fn lock(&self) -> Result<File, SinkError> {
        let folder = File::open(self.folder()).map_err(|error| self.failed(error))?;
        // Some network file systems have no locks; each write is whole even without one.
        let _ = folder.lock();
        Ok(folder)
    }

    fn fingerprint(&self) -> Option<Fingerprint> {
        let file = fs::metadata(&self.path).ok()?;
        Some((file.ino(), file.size(), file.ctime(), file.ctime_nsec()))
    }

    fn may_take_over(&self) -> bool {
        self.destination.writer == Writer::CommandLine { take_over: true }
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn receipt(&self) -> Receipt {
        Receipt { location: self.path.display().to_string(), ..Receipt::default() }
    }

    fn failed(&self, error: io::Error) -> SinkError {
        use io::ErrorKind::{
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

/// The registration of this backend.
pub(crate) struct FolderBackend;

#[async_trait::async_trait]
impl Backend for FolderBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        _: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        directory_sink(root(sink, &to)?, to)
    }

    async fn probe(&self, _: &ResolvedSink, _: &Access) -> Result<(), SinkError> {
        Ok(())
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        _: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        Ok(directory_reader(root(sink, &to)?, to))
    }
}

/// The folder that holds this destination's `inventory/`.
fn root(sink: &ResolvedSink, to: &Destination) -> Result<PathBuf, SinkError> {
    let missing = || SinkError::terminal("a folder can only be named with --output");
    let folder = sink.spec.folder.as_ref().ok_or_else(missing)?;
    let of_cluster = folder.path.join(&to.cluster);
    if let Some(per_cluster) = folder.subfolder_per_cluster {
        return Ok(if per_cluster { of_cluster } else { folder.path.clone() });
    }
    if to.cluster.is_empty() || !of_cluster.join("inventory").is_dir() {
        return Ok(folder.path.clone());
    }
    let beside = folder.path.join("inventory");
    if beside.is_dir() {
        let (beside, of_cluster) = (beside.display(), of_cluster.display());
        return Err(SinkError::terminal(format!(
            "both {beside} and {of_cluster}/inventory hold exports; move the first into a \
             folder of its own, and give each folder to --output in turn"
        )));
    }
    Ok(of_cluster)
}

//! The folder that `kollect collect --output` writes to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use kollect_api::{Folder, SinkSpec};
use kollect_engine::ErrorClass::{Conflict, Terminal, Transient};
use kollect_engine::{Backends, Credentials, ResolvedSink, SinkError};
use kollect_engine::{Destination, Sink, Snapshot, Writer};
use kollect_sinks::{SinkEnvironment, Sinks};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::suite::*;

struct Directory(TempDir);

fn output(path: PathBuf) -> ResolvedSink {
    let spec = SinkSpec::of_folder(Folder { path, subfolder_per_cluster: Some(false) });
    let (namespace, name) = ("default".to_owned(), "output".to_owned());
    ResolvedSink { namespace, name, spec, secrets: Credentials::default() }
}

fn directory_sink(path: PathBuf, to: Destination) -> Result<Box<dyn Sink>, SinkError> {
    Sinks::new(SinkEnvironment::trusted()).open(&output(path), to)
}

impl Directory {
    fn path(&self, destination: &Destination) -> PathBuf {
        let Destination { inventory_namespace, inventory_name, .. } = destination;
        self.0.path().join(format!("inventory/{inventory_namespace}/{inventory_name}.yaml"))
    }

    fn envelope(&self, destination: &Destination) -> Option<Value> {
        Some(serde_json::from_slice(&fs::read(self.path(destination)).ok()?).unwrap())
    }
}

impl Fixture for Directory {
    const WRITES_SINGLE_ROWS: bool = false;

    fn start() -> Option<Self> {
        Some(Self(TempDir::new().unwrap()))
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        directory_sink(self.0.path().to_owned(), destination.clone()).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        let items = self.envelope(destination).map(|mut envelope| envelope["items"].take());
        items.map_or_else(Vec::new, |items| serde_json::from_value(items).unwrap())
    }

    fn marks(&self, destination: &Destination) -> BTreeMap<String, String> {
        let time = self.envelope(destination).unwrap()["exportedAt"].to_string();
        let inode = fs::metadata(self.path(destination)).unwrap().ino();
        BTreeMap::from([("file".to_owned(), format!("{inode} {time}"))])
    }

    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let mut items = self.items(destination);
        match tampering {
            Tampering::Remove(uid) => items.retain(|item| item["uid"] != uid),
            Tampering::Put(new) => {
                items.retain(|item| item["uid"] != new["uid"]);
                items.push(new.clone());
            }
        }
        let mut envelope = self.envelope(destination).unwrap();
        envelope["items"] = json!(items);
        fs::write(self.path(destination), envelope.to_string()).unwrap();
    }
}

impl Readable for Directory {
    const IS_SAMPLE: bool = true;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&output(self.0.path().to_owned()), destination.clone()).unwrap()
    }
}

coverage_suite!(Directory);
cases!(Directory, crate::suite::basics:
    a_first_export_stores_every_row,
    one_change_writes_one_row,
    rows_that_are_gone_are_deleted,
    a_renamed_object_keeps_its_row,
    an_empty_inventory_is_stored_as_empty,
    a_restart_and_a_check_write_nothing,
    a_restart_catches_up_with_what_changed_meanwhile,
    tampering_is_found_and_repaired,
    a_resend_keeps_the_values,
    retracting_works_as_the_first_call_and_again,
);
cases!(Directory, crate::suite::unknowns:
    rows_of_an_unknown_target_are_carried,
    rows_of_targets_that_may_yet_appear_are_carried,
    rows_of_an_unlisted_namespace_are_carried,
    rows_of_objects_that_fail_extraction_are_carried,
    a_carried_row_can_come_back,
);
cases!(Directory, crate::suite::fleet: inventories_keep_apart);
cases!(Directory, crate::suite::random:
    awkward_values_come_back_and_are_not_rewritten,
    any_sequence_of_changes_and_restarts_converges,
);

#[tokio::test]
async fn the_file_is_a_readable_envelope_beside_its_hidden_record() {
    let folder = Directory::start().unwrap();
    Driver::open(&folder, &home()).export(&three()).await;

    let (path, envelope) = (folder.path(&home()), folder.envelope(&home()).unwrap());
    assert_eq!(fs::metadata(&path).unwrap().mode() & 0o777, 0o644);
    assert_eq!((&envelope["cluster"], &envelope["itemCount"]), (&json!("east"), &json!(3)));
    assert_eq!(envelope.get("generation"), None);
    let names = fs::read_dir(path.parent().unwrap()).unwrap().map(|it| it.unwrap().file_name());
    assert_eq!(BTreeSet::from_iter(names), [".all.owner", "all.yaml"].map(Into::into).into());
    assert_eq!(fs::read_dir(folder.0.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn the_envelope_names_a_target_that_is_refused_in_a_namespace() {
    let folder = Directory::start().unwrap();
    let partial = coverage::refused_in(coverage::confirmed(three(), 0), &["billing"]);
    Driver::open(&folder, &home()).export(&partial).await;
    let envelope = folder.envelope(&home()).unwrap();
    assert_eq!(envelope["incomplete"], json!(["apps"]));
    assert_eq!(envelope["coverage"]["apps"]["gaps"][0]["namespace"], "billing");
}

#[tokio::test]
async fn another_clusters_file_is_replaced_only_when_taking_over() {
    let folder = Directory::start().unwrap();
    Driver::open(&folder, &home()).export(&three()).await;
    let west = |take_over| {
        let writer = Writer::CommandLine { take_over };
        Driver::open(&folder, &Destination { writer, ..destination("west", "all") })
    };
    let unsure = Snapshot { other_targets_unknown: true, ..Snapshot::default() };

    assert_fails(west(false).try_export(&unsure).await, Conflict, "--take-over");
    west(false).retract().await;
    assert_holds(&folder, &home(), &three());

    assert_eq!(west(true).export(&unsure).await.carried, 0);
    assert_eq!(folder.envelope(&home()).unwrap()["cluster"], "west");
    assert_holds(&folder, &home(), &Snapshot::default());
}

#[tokio::test]
async fn a_damaged_file_is_replaced_only_on_request_and_when_everything_is_known() {
    let folder = Directory::start().unwrap();
    Driver::open(&folder, &home()).export(&three()).await;
    fs::write(folder.path(&home()), "{\"items\":[").unwrap();

    let unsure = Snapshot { other_targets_unknown: true, ..three() };
    let outcome = Driver::open(&folder, &home()).try_export(&unsure).await;
    assert_fails(outcome, Transient, "all.yaml cannot be read back");
    let outcome = Driver::open(&folder, &home()).try_export(&three()).await;
    assert_fails(outcome, kollect_engine::ErrorClass::Conflict, "--take-over");
    let writer = kollect_engine::Writer::CommandLine { take_over: true };
    Driver::open(&folder, &Destination { writer, ..home() }).export(&three()).await;
    assert_holds(&folder, &home(), &three());
}

#[tokio::test]
async fn a_name_that_leaves_the_folder_or_a_file_in_its_place_is_refused() {
    let folder = Directory::start().unwrap();
    let escaping = destination("east", "../../../all");
    assert_fails(directory_sink(folder.0.path().to_owned(), escaping), Terminal, "leaves");

    fs::write(folder.0.path().join("inventory"), "").unwrap();
    assert_fails(
        Driver::open(&folder, &home()).try_export(&three()).await,
        Terminal,
        "cannot write",
    );
}

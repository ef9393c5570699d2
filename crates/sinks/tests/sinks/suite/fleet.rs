//! Several clusters, inventories and writers in one backend.

use kollect_engine::ErrorClass::Conflict;
use kollect_engine::{Check, Snapshot, Writer};

use super::*;

fn written_by(writer: Writer) -> Destination {
    Destination { writer, ..home() }
}

fn rival() -> Destination {
    written_by(Writer::Inventory("uid-of-a-copy".to_owned()))
}

fn other_rows() -> Snapshot {
    deployments(&[("api", "other:1")])
}

async fn keep_apart(fixture: &impl Fixture, [emptied, retracted, kept]: [Destination; 3]) {
    let mut sinks = [&emptied, &retracted, &kept].map(|to| Driver::open(fixture, to));
    for sink in &mut sinks {
        assert_eq!(effect(&sink.export(&three()).await), (3, 0));
    }
    sinks[0].export(&other_rows()).await;
    assert_holds(fixture, &emptied, &other_rows());
    assert_holds(fixture, &retracted, &three());
    sinks[0].compare(&Snapshot::default()).await;
    sinks[1].retract().await;

    assert_holds(fixture, &emptied, &Snapshot::default());
    assert_holds(fixture, &retracted, &Snapshot::default());
    assert_holds(fixture, &kept, &three());
    assert_eq!(effect(&sinks[2].compare(&three()).await), (0, 0));
    assert_eq!(sinks[2].check().await, Check::Intact);
}

pub async fn clusters_with_equal_names_and_uids_keep_apart(fixture: &impl Fixture) {
    keep_apart(fixture, ["east", "", "east-2"].map(|cluster| destination(cluster, "all"))).await;
}

pub async fn inventories_keep_apart(fixture: &impl Fixture) {
    let elsewhere = Destination { inventory_namespace: "billing".to_owned(), ..home() };
    keep_apart(fixture, [home(), destination("east", "all-2"), elsewhere]).await;
}

pub async fn a_copied_cluster_label_is_a_conflict(fixture: &impl Fixture) {
    let mut first = Driver::open(fixture, &home());
    first.export(&three()).await;
    let before = fixture.marks(&home());

    let copy = |clock| Driver::open(fixture, &rival()).starting_at(clock);
    assert_fails(copy(2 * INTERVAL).try_export(&other_rows()).await, Conflict, "spec.cluster");
    for clock in [2 * INTERVAL, 100 * INTERVAL] {
        assert_eq!(effect(&copy(clock).retract().await), (0, 0));
    }
    assert_eq!(fixture.marks(&home()), before);
    assert_eq!(first.check().await, Check::Intact);
}

pub async fn a_silent_writer_is_replaced_and_then_locked_out(fixture: &impl Fixture) {
    let mut old = Driver::open(fixture, &home());
    old.export(&three()).await;

    let mut restored = Driver::open(fixture, &rival()).starting_at(4 * INTERVAL);
    assert_eq!(effect(&restored.export(&other_rows()).await), (1, 2));

    old.clock = 5 * INTERVAL;
    assert_fails(old.try_export(&deployments(&[("api", "api:2")])).await, Conflict, "spec.cluster");
    let mut reopened = Driver::open(fixture, &home()).starting_at(5 * INTERVAL);
    assert_fails(reopened.try_export(&three()).await, Conflict, "spec.cluster");
    assert_holds(fixture, &home(), &other_rows());
}

pub async fn the_command_line_replaces_others_data_only_when_told_to(fixture: &impl Fixture) {
    Driver::open(fixture, &home()).export(&three()).await;
    let command_line = |take_over| {
        let destination = written_by(Writer::CommandLine { take_over });
        Driver::open(fixture, &destination).starting_at(100 * INTERVAL)
    };
    assert_fails(command_line(false).try_export(&other_rows()).await, Conflict, "--take-over");
    assert_eq!(effect(&command_line(false).retract().await), (0, 0));
    assert_holds(fixture, &home(), &three());

    command_line(true).export(&other_rows()).await;
    assert_holds(fixture, &home(), &other_rows());
    command_line(false).export(&three()).await;
    assert_holds(fixture, &home(), &three());
}

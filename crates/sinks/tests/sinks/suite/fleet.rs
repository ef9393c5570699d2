//! Several clusters, inventories and writers in one backend.

use kollect_engine::ErrorClass::Conflict;
use kollect_engine::{Check, Snapshot, SourceId, Writer};

use super::*;

fn written_by(writer: Writer) -> Destination {
    Destination { writer, ..home() }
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
    let command = "kollectinventory all -n shop kollect.dev/take-over=cluster-east`";
    for clock in [2 * INTERVAL, 100_000 * INTERVAL] {
        assert_fails(copy(clock).try_export(&other_rows()).await, Conflict, command);
        assert_eq!(effect(&copy(clock).retract().await), (0, 0));
    }
    assert_eq!(fixture.marks(&home()), before);
    assert_eq!(first.check().await, Check::Intact);
}

pub async fn the_annotation_replaces_the_source_that_it_names(fixture: &impl Fixture) {
    let mut old = Driver::open(fixture, &home());
    old.export(&three()).await;
    let naming = |source: &str| {
        Driver::open(fixture, &Destination { take_over: source.into(), ..rival() }).starting_at(5)
    };
    assert_fails(naming("west").try_export(&other_rows()).await, Conflict, "cluster-east");
    assert_eq!(effect(&naming("cluster-east").retract().await), (0, 0));
    assert_eq!(effect(&naming("cluster-east").export(&other_rows()).await), (1, 2));

    old.clock = 10;
    assert_fails(old.repair(&three()).await, Conflict, "take-over=other");
    let mut reopened = Driver::open(fixture, &home()).starting_at(100 * INTERVAL);
    assert_fails(reopened.try_export(&three()).await, Conflict, "take-over=other");
    assert_holds(fixture, &home(), &other_rows());
}

pub async fn an_inventory_that_is_made_anew_takes_over_at_once(fixture: &impl Fixture) {
    Driver::open(fixture, &home()).export(&three()).await;
    let mut anew =
        Driver::open(fixture, &written_by(Writer::Inventory("anew".into()))).starting_at(1);
    assert_eq!(effect(&anew.export(&other_rows()).await), (1, 2));
    assert_eq!(effect(&anew.retract().await), (0, 1));
}

pub async fn data_without_a_source_is_adopted_only_for_a_collected_uid(fixture: &impl Fixture) {
    Driver::open(fixture, &Destination { source: SourceId::default(), ..home() })
        .export(&three())
        .await;
    let newcomer = |clock| Driver::open(fixture, &rival()).starting_at(clock);
    let strangers = deployments(&[("stranger", "s:1")]);
    assert_fails(newcomer(1).try_export(&strangers).await, Conflict, "take-over=unrecorded");
    assert_holds(fixture, &home(), &three());

    assert_eq!(effect(&newcomer(2).export(&other_rows()).await), (1, 2));
    assert_eq!(effect(&newcomer(3).export(&strangers).await), (1, 1));
}

pub async fn of_two_writers_that_pass_for_one_the_later_stops(fixture: &impl Fixture) {
    let process = |started, clock| {
        Driver::open(fixture, &Destination { started: Some(at(started)), ..home() })
            .starting_at(clock)
    };
    let mut original = process(0, 0);
    original.export(&three()).await;
    let mut copy = process(1000, 1000);
    copy.export(&other_rows()).await;
    (original.clock, copy.clock) = (1010, 1020);
    original.repair(&three()).await.unwrap();
    assert_fails(copy.repair(&other_rows()).await, Conflict, "passes for this one");

    // The original may have been the old pod of a rolling update, so the copy tries once more.
    process(1000, 1200).export(&other_rows()).await;
    original.clock = 1210;
    original.repair(&three()).await.unwrap();

    // Not even a restart of the original lets it in again.
    let newer = deployments(&[("api", "api:2")]);
    process(5000, 5000).export(&newer).await;
    assert_fails(process(1000, 9000).try_export(&other_rows()).await, Conflict, "passes for");
    assert_eq!(effect(&process(1000, 9000).retract().await), (0, 0));
    assert_holds(fixture, &home(), &newer);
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

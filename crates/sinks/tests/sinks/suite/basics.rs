//! One inventory in one cluster.

use kollect_engine::{Check, ObjectId, Snapshot};
use serde_json::json;

use super::*;

pub async fn a_first_export_stores_every_row(fixture: &impl Fixture) {
    let cluster_scoped = row_of("nodes", ObjectId::new("", "node-1", "uid-node"), &json!({}));
    let snapshot = Snapshot::from_rows(three().rows().cloned().chain([cluster_scoped]));
    let receipt = Driver::open(fixture, &home()).export(&snapshot).await;

    assert_holds(fixture, &home(), &snapshot);
    assert_eq!((effect(&receipt), receipt.carried), ((4, 0), 0));
    assert!(receipt.refused.is_empty() && receipt.notes.is_empty(), "{receipt:?}");
    assert!(!receipt.location.is_empty());
}

pub async fn one_change_writes_one_row<F: Fixture>(fixture: &F) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&three()).await;
    let before = fixture.marks(&home());

    let changed = deployments(&[("api", "api:2"), ("cache", "redis:7"), ("web", "web:1")]);
    assert_eq!(effect(&sink.export(&changed).await), (1, 0));
    assert_holds(fixture, &home(), &changed);
    let mut rewritten = fixture.marks(&home());
    rewritten.retain(|name, mark| before.get(name) != Some(mark));
    assert!(!rewritten.is_empty());
    if F::WRITES_SINGLE_ROWS {
        assert_eq!(rewritten.keys().collect::<Vec<_>>(), ["uid-api"]);
    }
}

pub async fn rows_that_are_gone_are_deleted(fixture: &impl Fixture) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&three()).await;

    let next = deployments(&[("api", "api:1"), ("worker", "worker:1")]);
    assert_eq!(effect(&sink.export(&next).await), (1, 2));
    assert_holds(fixture, &home(), &next);
    assert_eq!(sink.check().await, Check::Intact);
}

pub async fn a_renamed_object_keeps_its_row(fixture: &impl Fixture) {
    let named = |name| {
        Snapshot::from_rows([row_of("apps", ObjectId::new("shop", name, "uid"), &json!({}))])
    };
    let mut sink = Driver::open(fixture, &home());
    for name in ["b", "a", "c"] {
        sink.export(&named(name)).await;
        assert_holds(fixture, &home(), &named(name));
    }
}

pub async fn an_empty_inventory_is_stored_as_empty(fixture: &impl Fixture) {
    let empty = Snapshot::default();
    let mut sink = Driver::open(fixture, &home());
    assert_eq!(effect(&sink.export(&empty).await), (0, 0));
    assert_holds(fixture, &home(), &empty);

    sink.export(&three()).await;
    assert_eq!(effect(&sink.export(&empty).await), (0, 3));
    assert_holds(fixture, &home(), &empty);
}

pub async fn a_restart_and_a_check_write_nothing(fixture: &impl Fixture) {
    Driver::open(fixture, &home()).export(&three()).await;
    let before = fixture.marks(&home());

    let mut sink = Driver::open(fixture, &home()).starting_at(10 * INTERVAL);
    assert_eq!(effect(&sink.export(&three()).await), (0, 0));
    sink.clock += INTERVAL;
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(fixture.marks(&home()), before);
}

pub async fn a_restart_catches_up_with_what_changed_meanwhile<F: Fixture>(fixture: &F) {
    Driver::open(fixture, &home()).export(&three()).await;
    let before = fixture.marks(&home());

    let next = deployments(&[("api", "api:2"), ("web", "web:1"), ("worker", "worker:1")]);
    let receipt = Driver::open(fixture, &home()).starting_at(5).export(&next).await;
    assert_eq!(effect(&receipt), (2, 1));
    assert_holds(fixture, &home(), &next);
    if F::WRITES_SINGLE_ROWS {
        assert_eq!(fixture.marks(&home())["uid-web"], before["uid-web"]);
    }
}

pub async fn tampering_is_found_and_repaired(fixture: &impl Fixture) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&three()).await;

    let stranger = item(&row("stranger", "x:1"));
    for (tampering, repair) in
        [(Tampering::Remove("uid-web"), (1, 0)), (Tampering::Put(&stranger), (0, 1))]
    {
        fixture.tamper(&home(), tampering);
        assert_eq!(sink.check().await, Check::Drifted, "{tampering:?}");
        assert_eq!(effect(&sink.compare(&three()).await), repair);
        assert_holds(fixture, &home(), &three());
        assert_eq!(sink.check().await, Check::Intact);
    }

    // A cheap check need not see an edited value, but a comparison must.
    fixture.tamper(&home(), Tampering::Put(&item(&row("api", "edited:1"))));
    assert_eq!(effect(&sink.compare(&three()).await), (1, 0));
    assert_holds(fixture, &home(), &three());
}

pub async fn a_resend_keeps_the_values<F: Fixture>(fixture: &F) {
    let mut sink = Driver::open(fixture, &home());
    sink.export(&three()).await;
    fixture.tamper(&home(), Tampering::Remove("uid-web"));
    let before = fixture.marks(&home());

    let receipt = sink.resend(&three()).await;
    assert_holds(fixture, &home(), &three());
    if F::WRITES_SINGLE_ROWS {
        assert_eq!(effect(&receipt), (3, 0));
        assert!(fixture.marks(&home()).iter().all(|(uid, mark)| before.get(uid) != Some(mark)));
    }
}

pub async fn retracting_works_as_the_first_call_and_again(fixture: &impl Fixture) {
    assert_eq!(effect(&Driver::open(fixture, &home()).retract().await), (0, 0));
    Driver::open(fixture, &home()).export(&three()).await;

    let mut sink = Driver::open(fixture, &home()).starting_at(5);
    assert_eq!(effect(&sink.retract().await), (0, 3));
    assert_holds(fixture, &home(), &Snapshot::default());
    assert_eq!(effect(&sink.retract().await), (0, 0));

    // Nothing is left that would keep a new inventory of the same name waiting.
    let writer = kollect_engine::Writer::Inventory("recreated".to_owned());
    let recreated = Destination { writer, ..home() };
    Driver::open(fixture, &recreated).starting_at(10).export(&three()).await;
    assert_holds(fixture, &home(), &three());
}

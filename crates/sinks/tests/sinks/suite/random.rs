//! Seeded property tests.

use fastrand::Rng;
use kollect_engine::{Check, ObjectId, Snapshot};
use serde_json::json;

use super::*;

pub async fn awkward_values_come_back_and_are_not_rewritten(fixture: &impl Fixture) {
    let mut rng = Rng::with_seed(1);
    let mut sink = Driver::open(fixture, &home());
    // Enough rows for a backend's bulk path, and then the same keys for its path of updates.
    for _ in 0..2 {
        let rows = (0..300).map(|n| row_with(&format!("d{n}"), &awkward::attributes(&mut rng, 2)));
        let snapshot = Snapshot::from_rows(rows);
        assert_eq!(sink.export(&snapshot).await.refused, [""; 0]);
        assert_holds(fixture, &home(), &snapshot);

        let before = fixture.marks(&home());
        let mut restarted = Driver::open(fixture, &home()).starting_at(sink.clock);
        assert_eq!(effect(&restarted.export(&snapshot).await), (0, 0));
        assert_eq!(fixture.marks(&home()), before);
        sink = restarted;
    }
}

pub async fn any_sequence_of_changes_and_restarts_converges(fixture: &impl Fixture) {
    let mut rng = Rng::with_seed(2);
    let mut snapshot = Snapshot::default();
    let mut sink = Driver::open(fixture, &home());
    for _ in 0..40 {
        for _ in 0..rng.usize(1..6) {
            mutate(&mut snapshot, &mut rng);
        }
        match rng.u8(..8) {
            0 => sink = Driver::open(fixture, &home()).starting_at(sink.clock),
            1 => {
                // A write that landed, but whose acknowledgement was lost.
                let mut lost = snapshot.clone();
                mutate(&mut lost, &mut rng);
                sink.export(&lost).await;
                sink = Driver::open(fixture, &home()).starting_at(sink.clock);
            }
            2 => sink.clock += INTERVAL,
            _ => {}
        }
        sink.export(&snapshot).await;
        assert_holds(fixture, &home(), &snapshot);
    }
    assert_eq!(sink.check().await, Check::Intact);
}

fn mutate(snapshot: &mut Snapshot, rng: &mut Rng) {
    let target = ["apps", "jobs"][rng.usize(..2)];
    let number = rng.u8(..8);
    let object = ObjectId::new("shop", &format!("d{number}"), &format!("uid-{number}"));
    let rows = snapshot.targets.entry(target.to_owned()).or_default();
    match rng.u8(..20) {
        0 => drop(snapshot.targets.remove(target)),
        1..7 => _ = rows.remove(&object),
        _ => _ = rows.put(row_of(target, object, &json!({ "replicas": rng.u8(..3) }))),
    }
}

use std::collections::BTreeMap;

use kollect_api::Gvk;
use kollect_engine::{Change, Envelope, ObjectId, Origin, Row, Snapshot};
use serde_json::{Value, json};

fn row(target: &str, id: [&str; 3], attributes: Value) -> Row {
    let gvk = Gvk { group: "apps".into(), version: "v1".into(), kind: "Deployment".into() };
    Row::new(&Origin::new("shop", target, gvk), ObjectId::new(id[0], id[1], id[2]), &attributes)
}

fn document(envelope: &Envelope<'_>, snapshot: &Snapshot) -> String {
    let mut bytes = Vec::new();
    envelope.write(snapshot.rows(), &mut bytes).unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn the_envelope_and_its_checksum_are_the_go_operators_to_the_byte() {
    let snapshot = Snapshot::from_rows([row(
        "apps",
        ["shop", "cart", "u-1"],
        json!({"replicas": 2, "note": "a<b"}),
    )]);
    let envelope = Envelope {
        generation: 4,
        part: None,
        exported_at: "2026-03-01T08:00:00.250Z".parse().unwrap(),
        cluster: "",
        incomplete: &[],
        coverage: None,
    };
    assert_eq!(
        document(&envelope, &snapshot),
        concat!(
            r#"{"schemaVersion":"kollect.dev/v1alpha1","#,
            r#""checksum":"611addf94f686ff6b1d327328306d69d96d35353591341d7960ca580d773996f","#,
            r#""generation":4,"itemCount":1,"exportedAt":"2026-03-01T08:00:00.25Z","items":["#,
            r#"{"targetNamespace":"shop","targetName":"apps","namespace":"shop","name":"cart","group":"apps","#,
            r#""version":"v1","kind":"Deployment","uid":"u-1","attributes":{"note":"a\u003cb","replicas":2}}]}"#,
        )
    );
}

#[test]
fn the_envelope_names_incomplete_targets_before_the_items() {
    let envelope = Envelope {
        generation: 0,
        part: None,
        exported_at: jiff::Timestamp::UNIX_EPOCH,
        cluster: "eu",
        incomplete: &["apps".to_owned(), "jobs".to_owned()],
        coverage: None,
    };
    let text = document(&envelope, &Snapshot::default());
    assert!(text.ends_with(r#""cluster":"eu","incomplete":["apps","jobs"],"items":[]}"#), "{text}");
}

#[test]
fn rows_come_in_export_order_even_when_one_name_starts_another() {
    let ids =
        [["a-b", "a", "1"], ["a", "z", "2"], ["a", "z-1", "3"], ["", "z", "4"], ["a", "z", "10"]];
    let snapshot = Snapshot::from_rows(ids.map(|id| row("t", id, json!({}))));
    assert_eq!(
        Vec::from_iter(snapshot.rows().map(|row| row.object().uid())),
        ["4", "10", "2", "3", "1"]
    );
}

#[test]
fn changes_and_sizes_agree_with_a_plain_map() {
    let envelope = Envelope {
        generation: 1,
        part: None,
        exported_at: "2026-03-01T08:00:00.123456789Z".parse().unwrap(),
        cluster: "eu",
        incomplete: &["t".to_owned()],
        coverage: None,
    };
    let as_map = |snapshot: &Snapshot| -> BTreeMap<_, _> {
        snapshot
            .rows()
            .map(|row| ((row.target_name().to_owned(), row.object().clone()), row.clone()))
            .collect()
    };
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut now = Snapshot::default();
        for _ in 0..12 {
            let earlier = now.clone();
            let edits = if random.bool() { random.usize(..4) } else { random.usize(..600) };
            for _ in 0..edits {
                let (target, name) = (["s", "t"][random.usize(..2)], random.u32(..700).to_string());
                let row = row(target, ["shop", &name, &name], json!({"value": random.u32(..200)}));
                let rows = now.targets.entry(target.to_owned()).or_default();
                let _ = if random.u8(..3) == 0 { rows.remove(row.object()) } else { rows.put(row) };
            }
            let mut replayed = as_map(&earlier);
            for change in now.changes_since(&earlier) {
                let (before, after) = match change {
                    Change::Added(row) => (None, Some(row)),
                    Change::Changed { before, after } => (Some(before), Some(after)),
                    Change::Removed(row) => (Some(row), None),
                };
                assert_ne!(before, after, "seed {seed}");
                let row = before.as_ref().or(after.as_ref()).unwrap();
                let key = (row.target_name().to_owned(), row.object().clone());
                assert_eq!(replayed.remove(&key), before, "seed {seed}");
                replayed.extend(after.map(|row| (key, row)));
            }
            assert_eq!(replayed, as_map(&now), "seed {seed}");
            assert_eq!(
                envelope.size(now.len(), now.items_bytes()),
                document(&envelope, &now).len() as u64,
                "seed {seed}"
            );
        }
    }
}

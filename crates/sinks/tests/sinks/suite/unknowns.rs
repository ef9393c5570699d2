//! Nothing is deleted within what a snapshot does not know.

use kollect_engine::{Check, GroupKind, ObjectId, Row, Snapshot, Unknown};
use serde_json::json;

use super::*;

fn with_unknown(mut snapshot: Snapshot, target: &str, unknown: Unknown) -> Snapshot {
    snapshot.targets.entry(target.to_owned()).or_default().unknown = unknown;
    snapshot
}

fn plus(snapshot: &Snapshot, row: &Row) -> Snapshot {
    Snapshot::from_rows(snapshot.rows().chain([row]).cloned())
}

/// Stores [`three`] and `doubtful`, and restarts with one of them changed and one gone.
async fn carries(fixture: &impl Fixture, doubtful: Row, blur: impl Fn(Snapshot) -> Snapshot) {
    Driver::open(fixture, &home()).export(&plus(&three(), &doubtful)).await;

    let mut sink = Driver::open(fixture, &home()).starting_at(5);
    let known = deployments(&[("api", "api:2"), ("web", "web:1")]);
    let receipt = sink.export(&blur(known.clone())).await;
    assert_eq!((effect(&receipt), receipt.carried), ((1, 1), 1));
    assert_holds(fixture, &home(), &plus(&known, &doubtful));
    assert_eq!(sink.check().await, Check::Intact);

    let known = deployments(&[("api", "api:3"), ("web", "web:1")]);
    sink.export(&blur(known.clone())).await;
    assert_holds(fixture, &home(), &plus(&known, &doubtful));
    assert_eq!(sink.resend(&blur(known.clone())).await.carried, 1);
    assert_holds(fixture, &home(), &plus(&known, &doubtful));

    let receipt = sink.compare(&known).await;
    assert_eq!((effect(&receipt), receipt.carried), ((0, 1), 0));
    assert_holds(fixture, &home(), &known);
}

fn in_target(target: &str, namespace: &str) -> Row {
    row_of(target, ObjectId::new(namespace, "doubtful", "uid-doubtful"), &json!({ "a": 1 }))
}

pub async fn rows_of_an_unknown_target_are_carried(fixture: &impl Fixture) {
    let blur = |snapshot| with_unknown(snapshot, "jobs", Unknown::everything());
    carries(fixture, in_target("jobs", "shop"), blur).await;
}

pub async fn rows_of_targets_that_may_yet_appear_are_carried(fixture: &impl Fixture) {
    let blur = |snapshot| Snapshot { other_targets_unknown: true, ..snapshot };
    carries(fixture, in_target("jobs", "shop"), blur).await;
}

pub async fn rows_of_an_unlisted_namespace_are_carried(fixture: &impl Fixture) {
    // The empty name stands for cluster-scoped objects, whatever namespace a backend files them in.
    for namespace in ["billing", ""] {
        let unknown = Unknown::namespaces(GroupKind::new("apps", "Deployment"), &[namespace]);
        let blur = |snapshot| with_unknown(snapshot, "apps", unknown.clone());
        carries(fixture, in_target("apps", namespace), blur).await;
    }
}

pub async fn rows_of_objects_that_fail_extraction_are_carried(fixture: &impl Fixture) {
    let blur = |snapshot| with_unknown(snapshot, "apps", Unknown::objects(&["uid-doubtful"]));
    carries(fixture, in_target("apps", "shop"), blur).await;
}

pub async fn a_carried_row_can_come_back(fixture: &impl Fixture) {
    Driver::open(fixture, &home()).export(&three()).await;
    let mut sink = Driver::open(fixture, &home()).starting_at(5);
    let blurred = |snapshot| with_unknown(snapshot, "apps", Unknown::everything());
    assert_eq!(sink.export(&blurred(Snapshot::default())).await.carried, 3);

    sink.export(&blurred(deployments(&[("api", "api:2"), ("web", "web:1")]))).await;
    let expected = deployments(&[("api", "api:2"), ("cache", "redis:7"), ("web", "web:1")]);
    assert_holds(fixture, &home(), &expected);
}

pub async fn partial_input_deletes_only_what_it_has_seen(fixture: &impl Fixture) {
    Driver::open(fixture, &home()).export(&three()).await;
    let mut seen = kollect_engine::Seen::default();
    for name in ["api", "cache"] {
        seen.insert(&GroupKind::new("apps", "Deployment"), "shop", name);
    }
    let api = row_of("apps", ObjectId::new("shop", "api", "other-uid"), &json!({"image": "api:2"}));
    let partial = Snapshot { seen: Some(seen), ..Snapshot::from_rows([api.clone()]) };
    let receipt = Driver::open(fixture, &home()).starting_at(1).export(&partial).await;
    assert_eq!((effect(&receipt), receipt.carried, receipt.unseen), ((1, 2), 1, 1));
    assert_holds(fixture, &home(), &Snapshot::from_rows([api, row("web", "web:1")]));
}

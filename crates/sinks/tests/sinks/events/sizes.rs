//! What does not fit in one message.

use kollect_engine::Snapshot;
use kollect_testbed::follow_snapshots;

use super::*;

pub async fn a_row_that_is_too_large_keeps_its_older_value_and_blocks_nothing(
    log: &Expiring<impl Log>,
) {
    let (log, huge) = (&log.0, "x".repeat(LIMIT));
    let mut sink = log.driver("Changes");
    sink.export(&three()).await;
    let grown = |web| deployments(&[("api", &huge), ("cache", &huge), ("web", web)]);
    let receipt = sink.export(&grown("web:2")).await;
    assert_eq!((receipt.written, receipt.refused.len()), (1, 2));
    assert!(receipt.refused[0].starts_with("shop/api: "), "{receipt:?}");
    assert_eq!(sink.export(&grown("web:3")).await.refused, receipt.refused);
    let gaps = || {
        let mut messages = log.messages();
        messages.retain(|it| it.partition == 0);
        of_type(&messages, "synced").last().unwrap()["data"]["coverage"]["apps"]["gaps"].clone()
    };
    assert_eq!(gaps()[0]["reason"], "RowsRefused");

    let mut sink = log.driver("Changes").starting_at(5);
    assert_eq!(sink.export(&grown("web:3")).await.refused, receipt.refused);
    assert_eq!(followed(&log.messages()), ["api=api:1", "cache=redis:7", "web=web:3"]);

    let receipt = sink.export(&deployments(&[("api", "api:2"), ("web", "web:3")])).await;
    assert_eq!((effect(&receipt), receipt.refused.len()), ((1, 1), 0));
    assert_eq!(gaps(), json!([]));
    let messages = log.messages();
    assert_eq!(followed(&messages), ["api=api:2", "web=web:3"]);
    let mut bare = item(&row("cache", ""));
    bare["attributes"] = Value::Null;
    assert_eq!(of_type(&messages, "deleted")[0]["data"], bare);
}

pub async fn snapshots_are_split_to_fit(log: &Expiring<impl Log>) {
    let log = &log.0;
    let held = || images(follow_snapshots(&log.messages(), "east/shop/all").unwrap());
    let mut sink = log.driver("Snapshot");
    sink.export(&coverage::confirmed(three(), 0)).await;
    let first = log.messages();
    let rows = Vec::from_iter(three().rows().map(item));
    let expected = json!({
        "schemaVersion": "kollect.dev/v1alpha1", "timestamp": "2026-01-01T00:00:00Z",
        "cluster": "east", "namespace": "shop", "inventory": "all",
        "payload": {
            "schemaVersion": "kollect.dev/v1alpha1", "checksum": kollect_engine::checksum(three().rows()),
            "generation": 1, "itemCount": 3, "exportedAt": "2026-01-01T00:00:00Z",
            "cluster": "east", "items": rows,
            "coverage": { "apps": { "state": "current", "confirmedAt": at(0), "gaps": [] } },
        },
    });
    assert_eq!((first.len(), &first[0].value), (1, &expected));

    // Some of these rows only just fit, and the others only just do not.
    let sizes = (1..200).chain((LIMIT - 1200..LIMIT).step_by(50));
    let many = Snapshot::from_rows(sizes.map(|size| row(&format!("d{size}"), &"x".repeat(size))));
    let refused = sink.export(&many).await.refused.len();
    assert!((1..24).contains(&refused), "{refused}");
    assert_eq!(held().len(), many.len() - refused);
    let parts = log.since(&first);
    assert!(parts.iter().all(|it| it.value["payload"]["partTotal"] == parts.len()));
    assert_eq!(parts[0].value["payload"]["incomplete"], json!(["apps"]));
    let gap =
        |it: &BrokerMessage| it.value["payload"]["coverage"]["apps"]["gaps"][0]["reason"].clone();
    assert_eq!([gap(&parts[0]), gap(&parts[1])], [json!("RowsRefused"), Value::Null]);

    sink.export(&three()).await;
    assert_eq!(held(), images(rows));
    log.driver("Snapshot").starting_at(9).retract().await;
    assert_eq!(held(), [""; 0]);
}

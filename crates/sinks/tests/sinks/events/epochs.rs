//! Consumers end with the snapshot, whatever the stream and the sink have forgotten.

use kollect_engine::{Check, ErrorClass, GroupKind, ObjectId, Snapshot, Unknown};

use super::*;

const THREE: [&str; 3] = ["api=api:1", "cache=redis:7", "web=web:1"];

pub async fn a_lasting_stream_keeps_its_epoch_until_it_loses_events(log: &Changes<impl Log>) {
    let log = &log.0;
    log.driver("Changes").export(&three()).await;
    let first = log.messages();
    let event = of_type(&first, "upserted").into_iter().find(|it| it["data"]["name"] == "api");
    let event = event.unwrap();
    let expected = json!({
        "specversion": "1.0", "id": event["id"], "source": "urn:kollect:east/shop/all",
        "type": "dev.kollect.row.upserted", "subject": "east/shop/all/apps/uid-api",
        "time": "2026-01-01T00:00:00.000000Z", "datacontenttype": "application/json",
        "epoch": event["epoch"], "writer": "uid-of-all-in-east", "origin": "uid=cluster-east",
        "process": "", "data": item(&row("api", "api:1")),
    });
    assert_eq!(*event, expected);
    let content_type = "content-type: application/cloudevents+json".to_owned();
    assert!(first[0].headers.iter().any(|it| it.to_lowercase() == content_type));

    let two = deployments(&[("api", "api:1"), ("web", "web:1")]);
    log.driver("Changes").starting_at(5).export(&two).await;
    let second = log.since(&first);
    assert_eq!(of_type(&second, "deleted")[0]["data"], item(&row("cache", "redis:7")));
    assert!(of_type(&second, "upserted").is_empty());
    let synced = of_type(&second, "synced");
    assert_eq!(synced[0]["data"]["partitions"], synced.len());
    assert!(synced.iter().all(|it| it["epoch"] == event["epoch"] && it["data"]["count"] == 2));

    let seen = log.messages();
    log.expire();
    log.driver("Changes").starting_at(9).export(&deployments(&[("web", "web:1")])).await;
    assert_eq!(followed(&log.messages()), ["web=web:1"]);
    assert_eq!(followed(&[seen.clone(), log.since(&seen)].concat()), ["web=web:1"]);
}

pub async fn a_restart_that_lists_slowly_sends_only_what_changed(log: &Changes<impl Log>) {
    let log = &log.0;
    log.driver("Changes").export(&three()).await;
    let before = log.messages();

    let mut listing = deployments(&[("api", "api:1")]);
    listing.targets.get_mut("apps").unwrap().unknown = Unknown::everything();
    let mut sink = log.driver("Changes").starting_at(5);
    assert_eq!(sink.export(&listing).await.carried, 2);
    assert_eq!(sink.compare(&listing).await.carried, 2);
    let listed = deployments(&[("api", "api:1"), ("cache", "redis:7"), ("web", "web:2")]);
    assert_eq!(effect(&sink.compare(&listed).await), (1, 0));
    assert_eq!(of_type(&log.since(&before), "upserted").len(), 1);
    assert_eq!(followed(&log.messages()), ["api=api:1", "cache=redis:7", "web=web:2"]);
}

pub async fn a_row_that_was_carried_into_a_new_epoch_is_sent_once_it_is_known(
    log: &Changes<impl Log>,
) {
    let log = &log.0;
    let mut sink = log.driver("Changes");
    sink.export(&three()).await;
    let seen = log.messages();
    log.expire();

    let mut suspended = deployments(&[("api", "api:1")]);
    suspended.targets.get_mut("apps").unwrap().unknown = Unknown::everything();
    assert!(sink.compare(&suspended).await.carried > 0, "a row of the old epoch is left");
    assert_eq!(effect(&sink.compare(&three()).await), (2, 0));
    assert_eq!(followed(&log.messages()), THREE);
    assert_eq!(followed(&[seen.clone(), log.since(&seen)].concat()), THREE);
}

pub async fn coverage_follows_its_rows_and_only_a_new_state_or_epoch_sends_it(
    fixture: &Changes<impl Log>,
) {
    use crate::suite::coverage::{confirmed, refused_in};
    let (log, mut sink) = (&fixture.0, Driver::open(fixture, &home()));
    sink.export(&confirmed(three(), 0)).await;
    let first = log.messages();
    sink.export(&confirmed(three(), 1)).await;
    sink.compare(&confirmed(three(), 2)).await;
    assert!(log.since(&first).is_empty());

    let partial =
        |time| refused_in(confirmed(deployments(&[("api", "api:2")]), time), &["billing"]);
    sink.export(&partial(3)).await;
    let second = log.since(&first);
    for message in &second {
        let last = second.iter().rfind(|it| it.partition == message.partition).unwrap();
        assert_eq!(last.value["data"]["coverage"]["apps"]["state"], "partial");
    }

    log.expire();
    sink.compare(&partial(4)).await;
    let [source] = fixture.reader(&home()).coverage().await.unwrap().try_into().unwrap();
    assert_eq!((source.coverage.confirmed_at, source.coverage.gaps.len()), (Some(at(4)), 1));
}

pub async fn another_writer_is_noticed_by_a_check(log: &Changes<impl Log>) {
    let mut original = Driver::open(log, &home());
    original.export(&three()).await;
    let copy = Destination { take_over: "cluster-east".into(), ..rival() };
    Driver::open(log, &copy).starting_at(4 * INTERVAL).export(&three()).await;
    assert_fails(original.try_check().await, ErrorClass::Conflict, "spec.cluster");
}

pub async fn a_new_epoch_drops_what_is_gone_and_keeps_what_is_unknown(log: &Expiring<impl Log>) {
    let log = &log.0;
    let row = |target, namespace, name: &str| {
        row_of(target, ObjectId::new(namespace, name, name), &json!({ "image": "x" }))
    };
    let before = Snapshot::from_rows([
        row("apps", "shop", "live"),
        row("apps", "shop", "gone"),
        row("apps", "billing", "unlisted"),
        row("crons", "shop", "failing"),
        row("crons", "shop", "gone-too"),
        row("jobs", "shop", "suspended"),
        row("later", "shop", "unbound"),
    ]);
    log.driver("Changes").export(&before).await;

    let known = Snapshot::from_rows([row("apps", "shop", "live")]);
    let mut blurred = Snapshot { other_targets_unknown: true, ..known.clone() };
    for (target, unknown) in [
        ("apps", Unknown::namespaces(GroupKind::new("apps", "Deployment"), &["billing"])),
        ("crons", Unknown::objects(&["failing"])),
        ("jobs", Unknown::everything()),
    ] {
        blurred.targets.entry(target.to_owned()).or_default().unknown = unknown;
    }
    let mut sink = log.driver("Changes").starting_at(5);
    assert_eq!(effect(&sink.export(&blurred).await), (1, 0));
    let kept = ["failing=x", "live=x", "suspended=x", "unbound=x", "unlisted=x"];
    assert_eq!(followed(&log.messages()), kept);

    assert_eq!(effect(&sink.compare(&known).await), (0, 0));
    let seen = log.messages();
    assert_eq!(followed(&seen), ["live=x"]);
    sink.compare(&known).await;
    assert!(log.since(&seen).is_empty());

    log.driver("Changes").starting_at(9).retract().await;
    assert_eq!(followed(&log.messages()), [""; 0]);
}

pub async fn rows_are_sent_again_before_and_after_they_expire(log: &Expiring<impl Log>) {
    let log = &log.0;
    let mut sink = log.driver("Changes");
    sink.export(&three()).await;
    sink.clock = MAX_AGE / 3;
    assert_eq!(sink.check().await, Check::Intact);

    sink.clock = MAX_AGE / 2;
    assert_eq!(sink.check().await, Check::Drifted);
    let first = log.messages();
    assert_eq!(effect(&sink.compare(&three()).await), (3, 0));
    assert_eq!(followed(&log.since(&first)), THREE);
    assert_eq!(sink.check().await, Check::Intact);

    log.expire();
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(sink.compare(&three()).await.notes, [""; 0]);
    assert_eq!(followed(&log.messages()), THREE);
    assert_eq!(sink.check().await, Check::Intact);
}

pub async fn partial_input_replaces_a_row_of_the_same_name(log: &Expiring<impl Log>) {
    let log = &log.0;
    log.driver("Changes").export(&three()).await;
    let mut seen = kollect_engine::Seen::default();
    seen.insert(&GroupKind::new("apps", "Deployment"), "shop", "api");
    let api = row_of("apps", ObjectId::new("shop", "api", "other-uid"), &json!({"image": "api:2"}));
    let partial = Snapshot { seen: Some(seen), ..Snapshot::from_rows([api]) };
    let receipt = log.driver("Changes").starting_at(5).export(&partial).await;
    assert_eq!((receipt.deleted, receipt.unseen), (1, 2));
    assert_eq!(followed(&log.messages()), ["api=api:2", "cache=redis:7", "web=web:1"]);
}

pub async fn a_late_write_is_put_right(log: &Expiring<impl Log>) {
    let log = &log.0;
    log.driver("Changes").export(&deployments(&[("api", "api:0")])).await;
    let late = of_type(&log.messages(), "upserted")[0].clone();
    let mut sink = log.driver("Changes").starting_at(5);
    sink.export(&three()).await;

    log.append(late["subject"].as_str().unwrap(), &late);
    assert_eq!(sink.check().await, Check::Drifted);
    sink.compare(&three()).await;
    assert_eq!(followed(&log.messages()), THREE);
}

pub async fn a_writer_whose_rows_lie_before_the_tail_keeps_them(log: &Expiring<impl Log>) {
    let mut original = Driver::open(log, &home());
    original.export(&three()).await;
    // More than a start reads of any partition.
    let many = Snapshot::from_rows((0..12_000).map(|number| row(&format!("d{number}"), "x")));
    Driver::open(log, &destination("east", "busy")).export(&many).await;
    original.export(&deployments(&[("api", "api:1"), ("web", "web:1")])).await;

    let copy = || Driver::open(log, &rival()).starting_at(INTERVAL);
    assert_fails(copy().try_export(&three()).await, ErrorClass::Conflict, "spec.cluster");
    original.retract().await;
    assert_eq!(effect(&copy().export(&three()).await), (3, 0));
}

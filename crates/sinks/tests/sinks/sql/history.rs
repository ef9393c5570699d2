//! `history`.

use kollect_engine::{Column, ObjectId, Snapshot};
use serde_json::{Value, json};

use super::Database;
use crate::suite::*;

const DAY: i64 = 86_400;

fn enabled() -> Value {
    json!({ "history": { "enabled": true } })
}

/// `image|valid_from|valid_to` of each version, in the order of their making.
fn versions<D: Database>(db: &D) -> Vec<String> {
    let [from, to] = ["valid_from", "valid_to"].map(D::clock);
    let sql = format!(
        "SELECT payload -> 'attributes' ->> 'image', {from}, {to} FROM inventory_items_history
         ORDER BY source_uid, version_id"
    );
    db.query(&sql).lines().map(str::to_owned).collect()
}

pub async fn the_documented_queries_answer_their_questions<D: Database>(db: &D) {
    let running = |image: &str| {
        let object = ObjectId::new("shop", "checkout", "uid");
        let mut snapshot =
            Snapshot::from_rows([row_of("deployments", object, &json!({ "image": image }))]);
        let column = Column::new("image", "string");
        snapshot.targets.get_mut("deployments").unwrap().columns = [column].into();
        snapshot
    };
    let spec = json!({ "history": { "enabled": true }, "views": true });
    let mut east = db.drive(spec.clone(), &home());
    for (day, image) in [(0, "checkout:1.0"), (4, "checkout:1.1"), (6, "checkout:2.0")] {
        east.clock = day * DAY;
        east.export(&running(image)).await;
    }
    db.drive(spec, &destination("west", "all")).export(&running("checkout:0.9")).await;

    let answer = db.query(D::documented("Which image did checkout run last Tuesday?"));
    let mut answer: Vec<_> = answer.lines().collect();
    answer.sort_unstable();
    assert_eq!(answer, ["east|checkout:1.1", "west|checkout:0.9"]);
    assert_eq!(db.query(D::documented("Which clusters run this image now?")), "east");
}

pub async fn every_version_is_kept_and_only_changes_make_one(db: &impl Database) {
    let mut sink = db.drive(enabled(), &home());
    sink.export(&deployments(&[("api", "a1"), ("web", "w1")])).await;
    sink.export(&deployments(&[("api", "a2"), ("web", "w1")])).await;
    sink.export(&deployments(&[("web", "w1")])).await;
    let last = deployments(&[("api", "a1"), ("web", "w1")]);
    sink.export(&last).await;
    sink.resend(&last).await;
    db.tamper(&home(), Tampering::Put(&item(&row("web", "edited"))));
    db.drive(enabled(), &home()).starting_at(9).export(&last).await;
    assert_eq!(versions(db), ["a1|0|1", "a2|1|2", "a1|3|", "w1|0|"]);

    db.drive(enabled(), &home()).starting_at(20).retract().await;
    assert_eq!(versions(db), ["a1|0|1", "a2|1|2", "a1|3|20", "w1|0|20"]);
}

pub async fn retention_removes_only_closed_versions(db: &impl Database) {
    let mut forever = db.drive(enabled(), &destination("west", "all"));
    forever.export(&deployments(&[("zed", "z1")])).await;
    forever.export(&Snapshot::default()).await;
    let mut sink = db.drive(json!({ "history": { "enabled": true, "retention": "24h" } }), &home());
    for (clock, image) in [(0, "a1"), (10, "a2"), (DAY, "a3")] {
        sink.clock = clock;
        sink.export(&deployments(&[("api", image), ("web", "w1")])).await;
    }
    assert_eq!(versions(db).len(), 5);

    sink.clock = DAY + 7200;
    sink.check().await;
    assert_eq!(versions(db), ["a2|10|86400", "a3|86400|", "w1|0|", "z1|0|1"]);
}

pub async fn history_starts_from_the_rows_that_are_there(db: &impl Database) {
    let export = async |spec, clock, images: &[(&str, &str)]| {
        db.drive(spec, &home()).starting_at(clock).export(&deployments(images)).await
    };
    export(json!({}), 0, &[("api", "a1"), ("web", "w1")]).await;
    assert_eq!(effect(&export(enabled(), 10, &[("api", "a1"), ("web", "w1")]).await), (0, 0));
    export(json!({}), 20, &[("api", "a2")]).await;
    export(enabled(), 30, &[("api", "a2")]).await;
    assert_eq!(versions(db), ["a1|10|30", "a2|30|", "w1|10|30"]);
}

pub async fn versions_never_overlap_when_the_clock_goes_back(db: &impl Database) {
    let mut sink = db.drive(enabled(), &home());
    for (clock, image) in [(10, "a1"), (20, "a2"), (15, "a3")] {
        sink.clock = clock;
        sink.export(&deployments(&[("api", image)])).await;
    }
    assert_eq!(versions(db), ["a1|10|20", "a2|20|20", "a3|20|"]);
}

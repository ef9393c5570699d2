//! Tables that the Go operator made and filled.

use kollect_engine::ErrorClass::Conflict;
use kollect_engine::{Check, Holder, Unknown, Writer};

use super::*;

/// Each row is an `inventory_name`, a cluster, a Deployment and its image. Later ones are newer.
fn go_table(db: &Postgres, rows: &[(&str, &str, &str, &str)]) {
    db.psql(
        "CREATE TABLE inventory_items (inventory_namespace TEXT NOT NULL,
           inventory_name TEXT NOT NULL, target_name TEXT NOT NULL, source_uid TEXT NOT NULL,
           cluster TEXT NOT NULL DEFAULT '', resource_namespace TEXT NOT NULL DEFAULT '',
           payload JSONB NOT NULL, exported_at TIMESTAMPTZ NOT NULL,
           PRIMARY KEY (inventory_namespace, inventory_name, target_name, source_uid))",
    );
    for (inventory, cluster, name, image) in rows {
        db.psql(&format!(
            "INSERT INTO inventory_items VALUES
             ('shop', '{inventory}', 'apps', 'uid-{name}', '{cluster}', 'shop', '{}', now())",
            item(&row(name, image))
        ));
    }
}

fn contents(db: &Postgres) -> Vec<String> {
    let sql = r#"SELECT inventory_name, cluster, payload #>> '{attributes,image}' FROM inventory_items
                 ORDER BY inventory_name COLLATE "C", 2, 3"#;
    db.psql(sql).lines().map(str::to_owned).collect()
}

#[tokio::test]
async fn another_clusters_row_is_never_taken_under_the_old_key() {
    let Some(db) = Postgres::start() else { return };
    go_table(&db, &[("all", "east", "api", "api:1"), ("all", "west", "d7", "theirs")]);
    let (before, theirs) = (db.marks(&home()), deployments(&[("d7", "theirs")]));
    let ours =
        |image| Snapshot::from_rows(many(image).rows().cloned().chain([row("api", "api:1")]));
    let mut sink = Driver::open(&db, &home());

    for (snapshot, effects) in [(ours("a"), (299, 0)), (ours("b"), (299, 0))] {
        let receipt = sink.export(&snapshot).await;
        assert_eq!((effect(&receipt), receipt.refused.len()), (effects, 1));
        assert!(receipt.refused[0].starts_with(r#"shop/d7: cluster "west""#), "{receipt:?}");
    }
    assert_eq!(db.marks(&home())["uid-api"], before["uid-api"]);
    assert_eq!(sink.export(&three()).await.refused, [""; 0]);
    assert_holds(&db, &destination("west", "all"), &theirs);

    db.psql(Postgres::documented("Add cluster to the key"));
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(sink.compare(&ours("c")).await.refused, [""; 0]);
    assert_holds(&db, &home(), &ours("c"));
    assert_holds(&db, &destination("west", "all"), &theirs);
}

#[tokio::test]
async fn parts_get_the_inventorys_name_and_keep_their_newest_value() {
    for collation in ["C", "en-US-x-icu", "skips_punctuation"] {
        let Some(db) = Postgres::start() else { return };
        go_table(
            &db,
            &[
                ("all", "east", "api", "api:1"),
                ("all.part-0001-of-0003", "east", "web", "web:0"),
                ("all.part-0001-of-0002", "east", "api", "api:1"),
                ("all.part-0002-of-0002", "east", "web", "web:1"),
                ("all.part-0002-of-0002", "west", "cache", "other cluster"),
                ("all.part-time", "east", "cache", "other inventory"),
            ],
        );
        db.psql(&format!(
            r#"CREATE COLLATION skips_punctuation (provider = icu, locale = 'en-u-ka-shifted');
               ALTER TABLE inventory_items ALTER inventory_name TYPE text COLLATE "{collation}""#
        ));
        let mut half_listed = deployments(&[("api", "api:1")]);
        half_listed.targets.entry("apps".into()).or_default().unknown = Unknown::everything();
        assert_eq!(Driver::open(&db, &home()).export(&half_listed).await.carried, 1);
        assert_eq!(
            contents(&db),
            [
                "all|east|api:1",
                "all|east|web:1",
                "all.part-0002-of-0002|west|other cluster",
                "all.part-time|east|other inventory"
            ]
        );
    }
}

#[tokio::test]
async fn a_part_that_cannot_be_renamed_stays_until_its_object_is_gone() {
    let Some(db) = Postgres::start() else { return };
    go_table(
        &db,
        &[("all", "west", "api", "theirs"), ("all.part-0001-of-0002", "east", "api", "ours")],
    );
    let mut sink = Driver::open(&db, &home());
    sink.export(&deployments(&[("api", "ours")])).await;
    assert_eq!(contents(&db), ["all|west|theirs", "all.part-0001-of-0002|east|ours"]);

    sink.export(&Snapshot::default()).await;
    assert_eq!(contents(&db), ["all|west|theirs"]);
}

#[tokio::test]
async fn retracting_removes_parts_but_not_an_inventory_that_is_named_like_one() {
    let Some(db) = Postgres::start() else { return };
    go_table(&db, &[("all.part-0001-of-0002", "east", "api", "api:1")]);
    let lookalike = destination("east", "all.part-0009-of-0009");
    Driver::open(&db, &lookalike).export(&deployments(&[("web", "web:1")])).await;
    let cautious = Destination { writer: Writer::CommandLine { take_over: false }, ..home() };
    assert_fails(Driver::open(&db, &cautious).try_export(&three()).await, Conflict, "--take-over");

    let told = Destination { writer: Writer::CommandLine { take_over: true }, ..home() };
    assert_eq!(Driver::open(&db, &told).retract().await.deleted, 1);
    assert_eq!(contents(&db), ["all.part-0009-of-0009|east|web:1"]);
}

/// A dry run asks this, to tell whether the export would be refused.
#[tokio::test]
async fn a_table_with_only_parts_does_not_pass_for_nobodys() {
    let Some(db) = Postgres::start() else { return };
    go_table(&db, &[("all.part-0001-of-0002", "east", "api", "api:1")]);
    let mut reader = local_sinks().reader(&sink_at(&db.dsn(), json!({})), home()).unwrap();
    assert_eq!(reader.holder().await.unwrap(), Holder::Unrecorded);
}

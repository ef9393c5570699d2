//! Rights, server settings, and what administrators do to the tables.

use kollect_engine::ErrorClass::{Terminal, Transient};

use super::*;
use crate::sql::views::declaring;

#[tokio::test]
async fn a_role_that_cannot_create_works_with_the_documented_grants() {
    let Some(db) = Postgres::start() else { return };
    let dsn = add_role(&db);
    db.psql("REVOKE TEMPORARY ON DATABASE postgres FROM PUBLIC");
    let sink = |mode| {
        sink_at(&dsn, json!({ "provisioning": { "mode": mode }, "history": { "enabled": true } }))
    };
    assert_fails(local_sinks().probe(&sink("ensure")).await, Terminal, "grant the role CREATE");
    db.psql(Postgres::documented("The tables"));
    assert_fails(local_sinks().probe(&sink("existing")).await, Terminal, "grant the role SELECT");

    db.psql(Postgres::documented("Grant access to existing tables"));
    let notes = drive(&sink("existing")).export(&many("first")).await.notes;
    db.psql(notes[0].split_once("run: ").unwrap().1);
    for mode in ["existing", "ensure"] {
        let receipt = drive(&sink(mode)).export(&many(mode)).await;
        assert_eq!((effect(&receipt), receipt.notes.len()), ((300, 0), 0));
    }
    db.psql("REVOKE ALL ON inventory_items_status FROM kollect");
    let notes = drive(&sink("ensure")).export(&many("last")).await.notes;
    assert!(notes[1].ends_with("\"inventory_items_status\" TO kollect;"), "{notes:?}");
    assert_holds(&db, &home(), &many("last"));
}

#[tokio::test]
async fn the_upgrade_waits_for_no_reader_and_passes_grants_on() {
    let Some(db) = Postgres::start() else { return };
    let sink = db.sink(json!({ "history": { "enabled": true } }));
    drive(&sink).export(&three()).await;
    db.remove_coverage();
    add_role(&db);
    db.psql("GRANT SELECT ON inventory_items, inventory_items_status, inventory_items_history TO kollect");
    let (reader, connection) =
        tokio_postgres::connect(&db.dsn(), tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    reader.batch_execute("BEGIN; SELECT * FROM inventory_items_status").await.unwrap();

    let mut sink = drive(&sink);
    let receipt = sink.export(&many("a")).await;
    assert!(receipt.written == 300 && receipt.notes[0].contains("ALTER TABLE"), "{receipt:?}");
    reader.batch_execute("COMMIT").await.unwrap();
    assert_eq!(sink.repair(&many("a")).await.unwrap().notes, [""; 0]);
    let counts = "SET ROLE kollect; SELECT (SELECT count(*) FROM inventory_items_coverage),
        (SELECT count(*) FROM inventory_items_coverage_history)";
    assert!(db.psql(counts).ends_with("1|1"));
}

#[tokio::test]
async fn row_security_can_hold_a_role_to_its_cluster() {
    let Some(db) = Postgres::start() else { return };
    let sink = sink_at(&add_role(&db), json!({}));
    db.psql(Postgres::documented("The tables"));
    db.psql(Postgres::documented("Grant access to existing tables"));
    db.psql(
        "ALTER TABLE inventory_items ENABLE ROW LEVEL SECURITY;
         CREATE POLICY own ON inventory_items USING (cluster = 'east')",
    );
    drive(&sink).export(&many("a")).await;
    assert_holds(&db, &home(), &many("a"));
}

#[tokio::test]
async fn the_schema_must_exist_and_its_case_matters() {
    let Some(db) = Postgres::start() else { return };
    let sink = db.sink(json!({ "postgres": { "schema": "Ops", "table": "Items" }, "views": true }));
    db.psql("CREATE SCHEMA ops");
    assert_fails(drive(&sink).try_export(&three()).await, Terminal, "schema Ops does not exist");
    db.psql(r#"CREATE SCHEMA "Ops""#);
    assert_eq!(drive(&sink).export(&three()).await.location, "table Ops.Items");
    assert_eq!(db.psql(r#"SELECT count(*) FROM "Ops"."Items_v_apps""#), "3");
}

#[tokio::test]
async fn options_hold_in_every_step_and_large_steps_use_copy() {
    let Some(db) = Postgres::start() else { return };
    db.psql(Postgres::documented("The tables"));
    db.psql(
        "ALTER TABLE inventory_items ADD how text DEFAULT split_part(current_query(), ' ', 1),
         ADD timeouts text DEFAULT current_setting('statement_timeout') || current_setting('lock_timeout')",
    );
    let dsn = format!("{}?lock_timeout=7s", db.dsn());
    let mut sink = drive(&sink_at(&dsn, json!({ "options": { "statement_timeout": "45000" } })));
    sink.export(&three()).await;
    sink.export(&Snapshot::from_rows(three().rows().chain(many("a").rows()).cloned())).await;
    let sql = "SELECT how, timeouts, count(*), count(DISTINCT xmin::text) FROM inventory_items
               GROUP BY 1, 2 ORDER BY 1";
    assert_eq!(db.psql(sql), "COPY|45s7s|300|1\nINSERT|45s7s|3|1");

    let bad = db.sink(json!({ "options": { "statement_timeout": "soon" } }));
    assert_fails(drive(&bad).try_export(&three()).await, Terminal, "spec.options: invalid value");
}

#[tokio::test]
async fn a_role_in_the_options_owns_the_tables_and_passes_the_check() {
    let Some(db) = Postgres::start() else { return };
    let dsn = add_role(&db);
    db.psql("CREATE ROLE owner; GRANT owner TO kollect WITH INHERIT false; GRANT CREATE ON SCHEMA public TO owner");
    let mut sink = drive(&sink_at(&dsn, json!({ "options": { "role": "owner" } })));
    assert_eq!(sink.export(&three()).await.notes, [""; 0]);
    assert_eq!(sink.check().await, kollect_engine::Check::Intact);
    assert_eq!(
        db.psql("SELECT tableowner FROM pg_tables WHERE tablename = 'inventory_items'"),
        "owner"
    );
}

#[tokio::test]
async fn a_standby_is_waited_for() {
    let Some(db) = Postgres::start() else { return };
    db.psql("ALTER ROLE postgres SET default_transaction_read_only = on");
    assert_fails(local_sinks().probe(&db.sink(json!({}))).await, Transient, "read-only");
}

#[tokio::test]
async fn a_widened_view_keeps_its_grants_and_options() {
    let Some(db) = Postgres::start() else { return };
    let mut sink = db.drive(json!({ "views": true }), &home());
    sink.export(&three()).await;
    add_role(&db);
    db.psql(
        "GRANT SELECT ON inventory_items_v_apps TO kollect;
         ALTER VIEW inventory_items_v_apps SET (security_invoker = true)",
    );
    sink.export(&declaring(three(), &[("image", "string")])).await;
    let sql = "SELECT has_column_privilege('kollect', oid, 'image', 'SELECT'), reloptions
               FROM pg_class WHERE relname = 'inventory_items_v_apps'";
    assert_eq!(db.psql(sql), "t|{security_invoker=true}");
}

#[tokio::test]
async fn values_that_jsonb_spells_differently_are_not_rewritten() {
    let Some(db) = Postgres::start() else { return };
    let deep = (0..200).fold(json!(1), |inner, _| json!([inner]));
    let numbers = json!({ "zero": -0.0, "bb": [1e19, 1e300, -1e19, 1.0], "c": "\0\\u0000" });
    let snapshot =
        Snapshot::from_rows([row_with("a", &numbers), row_with("b", &json!({ "a": deep }))]);
    Driver::open(&db, &home()).export(&snapshot).await;
    let before = db.marks(&home());
    assert_eq!(effect(&Driver::open(&db, &home()).export(&snapshot).await), (0, 0));
    assert_eq!(db.marks(&home()), before);
}

#[tokio::test]
async fn the_documented_fleet_query_answers_its_question() {
    let Some(db) = Postgres::start() else { return };
    let ask = |comment| db.psql(documented(include_str!("../../../../../docs/fleets.md"), comment));
    for (cluster, image) in [("ap", "checkout:1"), ("eu", "checkout:2"), ("us", "checkout:2")] {
        let object = kollect_engine::ObjectId::new("shop", "checkout", "uid");
        let rows = Snapshot::from_rows([row_of("deployments", object, &json!({ "image": image }))]);
        let snapshot = declaring(rows, &[("image", "string")]);
        db.drive(json!({ "views": true }), &destination(cluster, "all")).export(&snapshot).await;
    }
    assert_eq!(ask("-- Which images of checkout run where?"), "checkout:1|ap\ncheckout:2|eu, us");
}

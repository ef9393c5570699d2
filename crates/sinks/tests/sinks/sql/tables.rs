//! The main table, the status table, and the settings.

use futures::future::join_all;
use kollect_engine::ErrorClass::{Conflict, Terminal};
use kollect_engine::{Backends, Check, Destination, ObjectId, Snapshot, SourceId, Writer};
use serde_json::json;

use super::Database;
use crate::suite::*;

pub async fn the_columns_hold_what_the_docs_say<D: Database>(db: &D) {
    let node = row_of("nodes", ObjectId::new("", "n1", "uid-n1"), &json!({}));
    let api = row_of("apps", ObjectId::new("web", "api", "uid-api"), &json!({}));
    let spec = json!({ "history": { "enabled": true } });
    db.drive(spec, &home()).starting_at(7).export(&Snapshot::from_rows([node, api])).await;

    let sql = format!(
        "SELECT inventory_namespace, inventory_name, target_name, source_uid, cluster,
         resource_namespace, {} FROM inventory_items ORDER BY 3",
        D::clock("exported_at")
    );
    assert_eq!(
        db.query(&sql),
        "shop|all|apps|uid-api|east|web|7\nshop|all|nodes|uid-n1|east|shop|7"
    );
    db.run(&D::documented("The tables").replace("inventory_items", "documented"));
    for suffix in ["", "_status", "_history", "_coverage_history"] {
        let columns = |table| db.columns(&format!("{table}{suffix}"));
        assert_eq!(columns("inventory_items"), columns("documented"));
    }
}

pub async fn status_is_renewed_once_per_interval_even_under_churn<D: Database>(db: &D) {
    let status = || {
        let [contact, checked] = ["last_contact", "checked_at"].map(D::clock);
        db.query(&format!(
            "SELECT target_name, writer, row_count, state, {contact}, {checked}
             FROM inventory_items_status"
        ))
    };
    let in_state = |mut snapshot: Snapshot, state, contact: Option<i64>| {
        let target = snapshot.targets.get_mut("apps").unwrap();
        (target.state, target.coverage.confirmed_at) = (state, contact.map(at));
        snapshot
    };
    let mut sink = db.drive(json!({}), &home());
    sink.export(&in_state(three(), "Collecting", Some(0))).await;
    sink.export(&in_state(deployments(&[("api", "api:2")]), "Collecting", Some(1))).await;
    assert_eq!(status(), "apps|uid-of-all-in-east|3|Collecting|0|0");

    sink.clock = 30;
    sink.export(&in_state(deployments(&[("api", "api:3")]), "Collecting", Some(29))).await;
    assert_eq!(status(), "apps|uid-of-all-in-east|1|Collecting|29|30");
    sink.export(&in_state(deployments(&[("api", "api:3")]), "Suspended", None)).await;
    sink.clock = 70;
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(status(), "apps|uid-of-all-in-east|1|Suspended|29|70");
}

pub async fn an_inventory_without_targets_still_has_its_writer(db: &impl Database) {
    let status = || db.query("SELECT target_name, row_count FROM inventory_items_status");
    let mut sink = db.drive(json!({}), &home());
    sink.export(&Snapshot::default()).await;
    assert_eq!(status(), "|0");
    sink.export(&three()).await;
    assert_eq!(status(), "apps|3");
    sink.retract().await;
    assert_eq!(status(), "");
}

pub async fn the_command_line_leaves_rows_of_an_unknown_writer(db: &impl Database) {
    db.drive(json!({}), &home()).export(&three()).await;
    db.run("DROP VIEW inventory_items_coverage; DROP TABLE inventory_items_status");
    let cautious = Destination { writer: Writer::CommandLine { take_over: false }, ..home() };
    let result = db.drive(json!({}), &cautious).try_export(&Snapshot::default()).await;
    assert_fails(result, Conflict, "--take-over");
    for writer in [cautious, rival()] {
        assert_eq!(db.drive(json!({}), &writer).retract().await.deleted, 0);
    }
    let strangers = deployments(&[("stranger", "s:1")]);
    assert_fails(
        db.drive(json!({}), &rival()).try_export(&strangers).await,
        Conflict,
        "none of its",
    );
    assert_eq!(effect(&db.drive(json!({}), &home()).export(&three()).await), (0, 0));
}

pub async fn a_status_table_without_source_is_used_as_it_is_or_gains_it(db: &impl Database) {
    db.drive(json!({}), &home()).export(&three()).await;
    for column in ["source", "process"] {
        db.run(&format!("ALTER TABLE inventory_items_status DROP COLUMN {column}"));
    }
    let existing = || json!({ "provisioning": { "mode": "existing" } });
    let strangers = deployments(&[("stranger", "s:1")]);
    assert_fails(
        db.drive(existing(), &rival()).try_export(&strangers).await,
        Conflict,
        "none of its",
    );
    let receipt = db.drive(existing(), &home()).export(&strangers).await;
    assert!(effect(&receipt) == (1, 3) && receipt.notes[0].contains("source is not recorded"));

    db.run("ALTER TABLE inventory_items_status ADD source text");
    assert_eq!(db.drive(json!({}), &home()).export(&strangers).await.notes, [""; 0]);
    assert_eq!(db.query("SELECT source FROM inventory_items_status"), "uid=cluster-east");
}

pub async fn another_process_that_wrote_meanwhile_brings_a_comparison(db: &impl Database) {
    let process = |started| {
        db.drive(json!({}), &Destination { started: Some(at(started)), ..home() })
            .starting_at(started)
    };
    let (ours, theirs) = (deployments(&[("api", "api:1")]), deployments(&[("api", "api:2")]));
    let mut original = process(0);
    original.export(&ours).await;
    process(1000).export(&theirs).await;
    original.clock = 1010;
    assert_eq!(original.check().await, Check::Drifted);
    original.export(&ours).await;
    assert_holds(db, &home(), &ours);
}

pub async fn a_refused_row_blocks_no_other(db: &impl Database) {
    let mut sink = db.drive(json!({ "history": { "enabled": true } }), &home());
    sink.export(&deployments(&[("held", "pinned"), ("old", "old:1")])).await;
    db.add_rules();
    let many = |image: &str| {
        let others = (0..400).map(|n| row(&format!("d{n}"), "fine"));
        Snapshot::from_rows(others.chain([row("d77x", image)]))
    };
    let names = |refused: &[String]| -> Vec<String> {
        refused.iter().map(|text| text.split_once(": ").unwrap().0.to_owned()).collect()
    };

    let receipt = sink.export(&many("bad")).await;
    assert_eq!(effect(&receipt), (400, 1));
    assert_eq!(names(&receipt.refused), ["shop/d77x", "shop/held"]);
    assert!(receipt.refused[0].contains("no such image"), "{receipt:?}");
    assert_eq!(sink.export(&many("bad")).await.refused, receipt.refused);
    assert_eq!(sink.compare(&many("bad")).await.refused, receipt.refused);
    assert_eq!(sink.check().await, Check::Intact);
    let current = "SELECT count(*) FROM inventory_items_history WHERE valid_to IS NULL";
    assert_eq!(db.query(current), "401");

    assert_eq!(names(&sink.export(&many("mended")).await.refused), ["shop/held"]);
    assert_eq!(db.items(&home()).len(), 402);

    let all_bad = Snapshot::from_rows((0..1001).map(|n| row(&format!("d{n}"), "bad")));
    assert_fails(sink.try_export(&all_bad).await, Terminal, "more than 1000 rows");
    assert_eq!(db.items(&home()).len(), 402);
}

pub async fn objects_with_one_uid_do_not_delete_each_other(db: &impl Database) {
    let twin = |name| row_of("apps", ObjectId::new("shop", name, "same"), &json!({}));
    let mut sink = db.drive(json!({}), &home());
    let receipt = sink.export(&Snapshot::from_rows([twin("a"), twin("b")])).await;
    assert_eq!(receipt.refused, ["shop/a: another object of target apps has its UID"]);
    assert_eq!(sink.check().await, Check::Intact);

    let survivor = Snapshot::from_rows([twin("a")]);
    assert_eq!(sink.export(&survivor).await.refused, [""; 0]);
    assert_holds(db, &home(), &survivor);
}

pub async fn existing_mode_creates_nothing_and_takes_the_documented_tables<D: Database>(db: &D) {
    let spec = json!({ "provisioning": { "mode": "existing" }, "history": { "enabled": true } });
    let export = async || db.drive(spec.clone(), &home()).try_export(&three()).await;
    let probe = async || local_sinks().probe(&db.sink(spec.clone())).await;
    local_sinks().probe(&db.sink(json!({}))).await.unwrap();
    assert_fails(export().await, Terminal, "provisioning.mode is existing");
    assert_fails(probe().await, Terminal, "provisioning.mode is existing");

    db.run(D::documented("The tables"));
    probe().await.unwrap();
    let notes = export().await.unwrap().notes;
    assert!(notes.len() == 1 && notes[0].contains("run: CREATE VIEW"), "{notes:?}");
    assert_holds(db, &home(), &three());

    db.run("DROP TABLE inventory_items_status");
    assert!(export().await.unwrap().notes[0].contains("inventory_items_status is missing"));
    db.run("DROP TABLE inventory_items_history");
    assert_fails(export().await, Terminal, "inventory_items_history");
}

pub async fn dropped_tables_are_made_again(db: &impl Database) {
    let mut sink = db.drive(json!({}), &home());
    sink.export(&three()).await;
    for table in ["inventory_items", "inventory_items_status"] {
        db.run(&format!("DROP VIEW inventory_items_coverage; DROP TABLE {table}"));
        assert_eq!(sink.check().await, Check::Drifted);
        sink.compare(&three()).await;
        assert_holds(db, &home(), &three());
        assert_eq!(db.query("SELECT row_count FROM inventory_items_status"), "3");
    }
}

pub async fn a_template_names_a_table_per_inventory(db: &impl Database) {
    let spec =
        json!({ "provisioning": { "naming": { "template": "{cluster}_{namespace}_{name}" } } });
    local_sinks().probe(&db.sink(spec.clone())).await.unwrap();
    let receipt = db.drive(spec, &destination("eu-1", "web-apps")).export(&three()).await;
    assert_eq!(db.query("SELECT count(*) FROM eu_1_shop_web_apps"), "3");
    assert!(receipt.location.ends_with("eu_1_shop_web_apps"), "{receipt:?}");
}

pub async fn a_path_template_moves_no_row_and_says_so(db: &impl Database) {
    let spec = json!({ "pathTemplate": "clusters/{cluster}/{namespace}/{name}.json" });
    assert!(db.drive(spec, &home()).export(&three()).await.notes[0].contains("spec.pathTemplate"));
    assert_holds(db, &home(), &three());
}

pub async fn names_and_labels_stay_text(db: &impl Database) {
    let template = r#"A"; DROP TABLE x; --'{namespace}{name}"#;
    let spec = json!({
        "provisioning": { "naming": { "template": template } },
        "history": { "enabled": true },
        "views": true,
    });
    let label = r#"e'a"st $1 ?1 %"#;
    let snapshot = Snapshot::from_rows([row_of("it's", ObjectId::new("a", "b", "c"), &json!({}))]);
    assert_eq!(db.drive(spec, &destination(label, "all")).export(&snapshot).await.notes, [""; 0]);
    let view = r#""A""; DROP TABLE x; --'shopall_history_v_it's""#;
    assert_eq!(db.query(&format!("SELECT cluster FROM {view}")), label);
}

/// Postgres would refuse the option as a setting that it does not know.
pub async fn a_sink_with_touch_unchanged_exports_as_without_it<D: Database>(db: &D) {
    let oldest =
        || db.query(&format!("SELECT min({}) FROM inventory_items", D::clock("exported_at")));
    let spec = json!({ "options": { "touchUnchanged": "true" } });
    local_sinks().probe(&db.sink(spec.clone())).await.unwrap();
    let mut sink = db.drive(spec, &home());
    assert_eq!(effect(&sink.export(&three()).await), (3, 0));
    sink.clock = 30;
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(effect(&sink.compare(&three()).await), (0, 0));
    assert_eq!(oldest(), "0");
}

pub async fn settings_that_cannot_be_honoured_are_refused(db: &impl Database) {
    let template = |text| json!({ "provisioning": { "naming": { "template": text } } });
    for (spec, field) in [
        (json!({ "views": true, "provisioning": { "mode": "existing" } }), "spec.views"),
        (json!({ "options": { "storageClass": "cold" } }), "storageClass"),
        (json!({ "serialization": { "compression": "gzip" } }), "spec.serialization.compression"),
        (json!({ "endpoint": "db.example" }), "spec.endpoint"),
        (template("{namespace}_{name}_{generation}"), "naming.template"),
        (template("{namespace}_{name}_{team}"), "{team}"),
    ] {
        assert_fails(local_sinks().probe(&db.sink(spec)).await, Terminal, field);
    }
}

pub async fn a_table_of_another_shape_is_left_alone(db: &impl Database) {
    db.run("CREATE TABLE inventory_items (sku text); INSERT INTO inventory_items VALUES ('nails')");
    let result = db.drive(json!({}), &home()).try_export(&three()).await;
    assert_fails(result, Terminal, "column inventory_namespace");
    assert_eq!(db.query("SELECT * FROM inventory_items"), "nails");
}

pub async fn a_fleet_can_start_at_once(db: &impl Database) {
    let start = async |cluster: usize| {
        let spec = json!({ "history": { "enabled": true }, "views": true });
        // Each label is used twice, by two clusters.
        let writer = Writer::Inventory(format!("writer-{cluster}"));
        let source = SourceId::parse(&format!("uid={cluster}"));
        let destination =
            Destination { writer, source, ..destination(&format!("c{}", cluster / 2), "all") };
        db.drive(spec, &destination).try_export(&three()).await
    };
    let results = join_all((0..12).map(start)).await;
    for pair in results.chunks(2) {
        let (lost, won) = if pair[0].is_ok() { (&pair[1], &pair[0]) } else { (&pair[0], &pair[1]) };
        assert_eq!(won.clone().unwrap().notes, [""; 0]);
        assert_fails(lost.clone(), Conflict, "spec.cluster");
    }
    assert_eq!(db.query("SELECT count(*) FROM inventory_items_history_v_apps"), "18");
}

//! `views`.

use kollect_engine::{Check, Column, ObjectId, Snapshot};
use serde_json::{Value, json};

use super::Database;
use crate::suite::*;

const FIXED: &str =
    "cluster inventory_namespace inventory_name api_group kind namespace name uid exported_at";

/// Declares the attributes of every target, as names and types.
pub fn declaring(mut snapshot: Snapshot, attributes: &[(&str, &str)]) -> Snapshot {
    let column = |(name, type_): &(&str, &str)| Column::new(name, type_);
    for target in snapshot.targets.values_mut() {
        target.columns = attributes.iter().map(column).collect();
    }
    snapshot
}

fn with_views() -> Value {
    json!({ "views": true })
}

pub async fn a_value_that_does_not_fit_reads_as_null<D: Database>(db: &D) {
    let types = ["string", "int", "float", "bool", "timestamp", "list", "map", ""];
    let values = json!({
        "big": u64::MAX, "bool": false, "feb30": "2026-02-30T00:00:00Z", "float": 1.5,
        "int": i64::MIN, "list": [], "map": {}, "now": "now", "null": null, "text": "12",
        "time": "2026-01-01T01:00:05.000+01:00", "tiny": 5e-324,
    });
    let rows = values.as_object().unwrap().iter().map(|(name, value)| {
        let attributes = types.iter().map(|type_| (format!("a{type_}"), value.clone())).collect();
        row_of("web-apps", ObjectId::new("shop", name, name), &attributes)
    });
    let names = types.map(|type_| format!("a{type_}"));
    let attributes: Vec<_> = names.iter().map(String::as_str).zip(types).collect();
    db.drive(with_views(), &home())
        .export(&declaring(Snapshot::from_rows(rows), &attributes))
        .await;

    let query = |select: &str, column: &str| {
        let view = "inventory_items_v_web_apps";
        db.query(&format!("SELECT {select} FROM {view} WHERE {column} IS NOT NULL ORDER BY name"))
            .replace('\n', " ")
    };
    assert_eq!(query("name", "astring"), "feb30 now text time");
    assert_eq!(query("aint", "aint"), i64::MIN.to_string());
    assert_eq!(query("name", "afloat"), "big float int tiny");
    assert_eq!(query("CAST(abool AS integer)", "abool"), "0");
    assert_eq!(query(&D::clock("atimestamp"), "atimestamp"), "5");
    assert_eq!(query("api_group, kind, namespace, alist", "alist"), "apps|Deployment|shop|[]");
    assert_eq!(query("amap", "amap"), "{}");
    assert_eq!(query("name", "a"), "big bool feb30 float int list map now text time tiny");
}

pub async fn views_only_gain_columns(db: &impl Database) {
    let columns = || db.columns("inventory_items_v_apps");
    let (mut east, mut west) =
        (db.drive(with_views(), &home()), db.drive(with_views(), &destination("west", "all")));
    east.export(&declaring(three(), &[("image", "string"), ("old", "int")])).await;
    west.export(&declaring(three(), &[("new", "bool"), ("image", "list")])).await;
    assert_eq!(east.check().await, Check::Intact);
    assert_eq!(columns(), format!("{FIXED} image old new image_list"));

    let mut edited = declaring(three(), &[("image", "string"), ("later", "")]);
    edited.targets.get_mut("apps").unwrap().resource_attribute = Some("resource".into());
    east.export(&edited).await;
    assert_eq!(columns(), format!("{FIXED} image old new image_list later resource"));

    db.run("DROP VIEW inventory_items_v_apps");
    east.check().await;
    assert_eq!(columns(), format!("{FIXED} image later resource"));
}

pub async fn any_attribute_name_gets_a_column(db: &impl Database) {
    let (long, longer) = ("x".repeat(70), "x".repeat(71));
    let names =
        ["name", "Image", "image", "a.b/c", "q\"'\\ */ <?1> $1", "nul\0", "😀", &long, &longer];
    let attributes = names.iter().zip(1..).map(|(name, number)| (*name, number)).collect();
    let declared: Vec<_> = names.iter().map(|name| (*name, "int")).collect();
    let snapshot = declaring(Snapshot::from_rows([row_with("api", &attributes)]), &declared);
    for _ in 0..2 {
        assert_eq!(db.drive(with_views(), &home()).export(&snapshot).await.notes, [""; 0]);
        let row = db.query("SELECT * FROM inventory_items_v_apps");
        assert_eq!(row.splitn(10, '|').last(), Some("1|2|3|4|5|6|7|8|9"));
    }
    assert_eq!(db.query("SELECT name, attr_name FROM inventory_items_v_apps"), "api|1");
}

pub async fn a_taken_view_name_is_reported_and_blocks_nothing(db: &impl Database) {
    db.run("CREATE VIEW inventory_items_v_apps AS SELECT 'mine' AS whose");
    let mut sink = db.drive(with_views(), &home());
    assert!(sink.export(&three()).await.notes[0].contains("inventory_items_v_apps"));
    assert_holds(db, &home(), &three());
    assert_eq!(db.query("SELECT * FROM inventory_items_v_apps"), "mine");
    assert_eq!(sink.check().await, Check::Intact);

    db.run("DROP VIEW inventory_items_v_apps");
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(sink.compare(&three()).await.notes, [""; 0]);
}

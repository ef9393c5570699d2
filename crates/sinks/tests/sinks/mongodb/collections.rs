//! What the collections hold, and collections that others have made.

use futures::future::join_all;
use kollect_engine::ErrorClass::Terminal;
use kollect_engine::{Check, Key, Snapshot, Writer};

use super::*;

const GO_INDEX: &str = "db.items.create_index([(field, 1) for field in
    ['inventory_namespace', 'inventory_name', 'target_name', 'source_uid']], unique=True)";
const INDEXES: &str = "[name for name in db.items.index_information() if name != '_id_']";
const COLLECTIONS: &str = "sorted(db.list_collection_names())";

#[tokio::test]
async fn documents_and_status_have_the_documented_fields_and_types() {
    let Some(db) = Database::start() else { return };
    let attributes =
        json!({ "a": 3, "b": i64::MIN, "c": u64::MAX, "d": 0.5, "e": { "$date": 1, "x.y/z": 2 } });
    let snapshot = Snapshot::from_rows([row_with("api", &attributes)]);
    let mut sink = db.drive(json!({}));
    sink.export(&snapshot).await;
    sink.clock = INTERVAL;
    assert_eq!(sink.check().await, Check::Intact);

    let mut expected = document(&home(), &item(&row_with("api", &attributes)));
    expected["resource_namespace"] = json!("shop");
    expected["exported_at"] = json!(at(0).as_second() as f64);
    assert_eq!(db.eval("db.items.find_one({}, {'_id': 0})"), expected);
    let types =
        "[type(it).__name__ for it in db.items.find_one()['payload']['attributes'].values()]";
    assert_eq!(db.eval(types), json!(["int", "Int64", "Decimal128", "float", "dict"]));
    let key = "inventory_namespace_1_inventory_name_1_cluster_1_target_name_1_source_uid_1";
    assert_eq!(db.eval(INDEXES), json!([key]));

    let status = db.eval("db.items_status.find_one()");
    let fields =
        ["cluster", "target_name", "writer", "row_count", "checked_at", "check_interval_seconds"];
    let checked_at = at(INTERVAL).as_second() as f64;
    assert_eq!(
        json!(fields.map(|field| &status[field])),
        json!(["east", "apps", "uid-of-all-in-east", 1, checked_at, 30.0])
    );
}

#[tokio::test]
async fn the_go_operators_collection_is_taken_over_in_place() {
    let Some(db) = Database::start() else { return };
    db.eval(GO_INDEX);
    let indexes = db.eval(INDEXES);
    let part = destination("east", "all.part-0001-of-0002");
    let counted = |name, count: Value| row_with(name, &json!({ "count": count }));
    for (to, name) in [
        (&home(), "same"),
        (&home(), "rounded"),
        (&part, "moved"),
        (&part, "gone"),
        (&part, "taken"),
        (&destination("west", "all"), "taken"),
    ] {
        let mut stored = item(&counted(name, json!(0)));
        stored["attributes"]["count"] = json!(9_007_199_254_740_992.0);
        db.python("db.items.insert_one(given)", &document(to, &stored));
    }

    let rows = [("same", 0), ("rounded", 1), ("moved", 0), ("taken", 0)];
    let snapshot =
        Snapshot::from_rows(rows.map(|(name, more)| counted(name, json!((1_i64 << 53) + more))));
    let receipt = db.drive(json!({})).export(&snapshot).await;
    assert_eq!(effect(&receipt), (2, 2));
    assert_eq!(receipt.refused, ["shop/taken: a unique index has another document with its key"]);
    assert_eq!((db.items(&part).len(), db.items(&destination("west", "all")).len()), (1, 1));
    assert_eq!(effect(&db.drive(json!({})).export(&snapshot).await), (0, 0));
    assert_eq!(db.eval(INDEXES), indexes);

    assert_eq!(effect(&db.drive(json!({})).retract().await), (0, 4));
    assert_eq!(db.eval("db.items.distinct('cluster')"), json!(["west"]));
}

#[tokio::test]
async fn the_documented_index_and_query_work() {
    let Some(db) = Database::start() else { return };
    let run = |comment| {
        let script = documented(include_str!("../../../../../docs/sinks/mongodb.md"), comment);
        let python =
            script.replace("createIndex", "create_index").replace("dropIndex", "drop_index");
        let python = python.replace(r#"{"unique": true}"#, "unique=True");
        db.eval(&python.replace("inventory_items", "items"))
    };
    db.eval(GO_INDEX);
    run("// Create the index");
    run("// Drop the old index");
    db.eval("db.create_collection('items_status')");
    let mut sink = db.drive(json!({ "provisioning": { "mode": "existing" } }));
    assert_eq!(sink.export(&deployments(&[("checkout", "checkout:2.0")])).await.notes, [""; 0]);
    Driver::open(&db, &destination("west", "all")).export(&three()).await;
    assert_eq!(run("// Which clusters run this image now?"), json!(["east"]));
}

#[tokio::test]
async fn a_refused_document_is_named_and_blocks_no_other() {
    let Some(db) = Database::start() else { return };
    db.eval(
        "db.create_collection('items', validator={'payload.attributes.image': {'$ne': 'bad'}})",
    );
    let nested = |levels| (0..levels).fold(json!(1), |inner, _| json!({ "a": inner }));
    let good = [row("api", "api:1"), row_with("nested", &nested(98))];
    let bad =
        [row("invalid", "bad"), row("large", &"x".repeat(16 << 20)), row_with("deep", &nested(99))];
    let mut sink = db.drive(json!({}));
    let receipt = sink.export(&Snapshot::from_rows(good.iter().chain(&bad).cloned())).await;
    assert_eq!(
        receipt.refused,
        [
            "shop/deep: it is nested more than 100 levels deep",
            "shop/invalid: the collection's validator refuses it",
            "shop/large: it is larger than a document's 16 MiB",
        ]
    );
    assert_holds(&db, &home(), &Snapshot::from_rows(good));
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(sink.export(&deployments(&[("invalid", "good")])).await.refused, [""; 0]);
}

#[tokio::test]
async fn a_document_that_a_text_index_cannot_hold_blocks_no_other() {
    let Some(db) = Database::start() else { return };
    db.eval("db.items.create_index([('$**', 'text')])");
    let speaking = |name, language: Value| row_with(name, &json!({ "language": language }));
    let rows = [speaking("a", json!(1)), speaking("b", json!("rust")), speaking("c", json!("en"))];
    let receipt = db.drive(json!({})).export(&Snapshot::from_rows(rows.clone())).await;
    let refused = ["a", "b"].map(|it| format!("shop/{it}: an index cannot hold one of its values"));
    assert_eq!(receipt.refused, refused);
    assert_holds(&db, &home(), &Snapshot::from_rows([rows[2].clone()]));
}

#[tokio::test]
async fn a_large_step_takes_several_commands() {
    let Some(db) = Database::start() else { return };
    let image = |number| if number % 500 == 0 { "x".repeat(4 << 20) } else { "small".to_owned() };
    let snapshot = Snapshot::from_rows((0..2500).map(|n| row(&format!("d{n}"), &image(n))));
    let mut sink = db.drive(json!({}));
    assert_eq!(effect(&sink.export(&snapshot).await), (2500, 0));
    assert_eq!(db.eval("db.items.count_documents({})"), 2500);
    assert_eq!(effect(&sink.export(&Snapshot::default()).await), (0, 2500));
}

#[tokio::test]
async fn existing_mode_creates_nothing_and_repairs_copies() {
    let Some(db) = Database::start() else { return };
    let existing = json!({ "provisioning": { "mode": "existing" } });
    assert_fails(local_sinks().probe(&db.sink(existing.clone())).await, Terminal, "does not exist");
    assert_fails(db.drive(existing.clone()).try_export(&three()).await, Terminal, "does not exist");
    local_sinks().probe(&db.sink(json!({}))).await.unwrap();
    assert_eq!(db.eval(COLLECTIONS), json!([]));

    for image in ["api:1", "api:0"] {
        db.python("db.items.insert_one(given)", &document(&home(), &item(&row("api", image))));
    }
    let mut sink = db.drive(existing);
    let notes = sink.export(&three()).await.notes.join("\n");
    assert!(
        notes.contains("items_status is missing") && notes.contains("no unique index"),
        "{notes}"
    );
    assert_holds(&db, &home(), &three());
    assert_eq!((db.eval(COLLECTIONS), db.eval(INDEXES)), (json!(["items"]), json!([])));

    db.eval("db.create_collection('items_status')");
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(sink.compare(&three()).await.notes.len(), 1);
}

#[tokio::test]
async fn a_dropped_collection_is_made_again_with_its_index() {
    let Some(db) = Database::start() else { return };
    let mut sink = db.drive(json!({}));
    sink.export(&three()).await;
    db.eval("db.items.drop()");
    assert_eq!(sink.check().await, Check::Drifted);
    let next = deployments(&[("api", "api:2"), ("web", "web:1")]);
    sink.export(&next).await;
    assert_holds(&db, &home(), &next);
    assert_eq!(db.eval(INDEXES).as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn a_template_names_the_collection_and_touch_unchanged_does_nothing() {
    let Some(db) = Database::start() else { return };
    let mut sink = db.drive(json!({
        "provisioning": { "naming": { "template": "{cluster}_{name}" } },
        "options": { "touchUnchanged": "true" },
    }));
    sink.export(&three()).await;
    assert_eq!(db.eval(COLLECTIONS), json!(["east_all", "east_all_status"]));
    assert_eq!(sink.check().await, Check::Intact);
    assert_eq!(effect(&sink.compare(&three()).await), (0, 0));
    assert_eq!(db.eval("db.east_all.distinct('exported_at')"), json!([at(0).as_second() as f64]));
}

#[tokio::test]
async fn a_fleet_can_start_at_once() {
    let Some(db) = Database::start() else { return };
    let fleet = ["a", "b", "c", "d"].map(|cluster| destination(cluster, "all"));
    let (mut drivers, snapshot) = (fleet.each_ref().map(|to| Driver::open(&db, to)), three());
    join_all(drivers.iter_mut().map(|driver| driver.export(&snapshot))).await;
    assert_eq!(db.eval("db.items.count_documents({})"), 12);
}

#[test]
fn settings_that_cannot_be_honoured_are_refused() {
    let sink = |database, spec| sink_at("mongodb://db.example/", database, spec);
    let template = json!({ "provisioning": { "naming": { "template": "system.{name}" } } });
    for (sink, text) in [
        (sink("a.b", json!({})), "spec.mongodb.database"),
        (sink("db", template), "spec.mongodb.collection"),
        (sink("db", json!({ "options": { "w": "1" } })), "spec.options.w"),
        (sink("db", json!({ "endpoint": "db.example" })), "spec.endpoint"),
    ] {
        assert_fails(local_sinks().open(&sink, home()), Terminal, text);
    }
}

#[tokio::test]
async fn a_part_is_listed_and_retracted_under_its_own_name_but_not_exported_to() {
    let Some(db) = Database::start() else { return };
    let part = destination("east", "all.part-0001-of-0002");
    db.python("db.items.insert_one(given)", &document(&part, &item(&row("api", "api:1"))));
    let mut reader = local_sinks().reader(&db.sink(json!({})), home()).unwrap();
    assert_eq!(reader.inventories().await.unwrap(), [Key::new("shop", &part.inventory_name)]);
    reader.read(&three(), Box::new(|held| panic!("{held:?}"))).await.unwrap();

    assert_fails(Driver::open(&db, &part).try_export(&three()).await, Terminal, "rename");
    let told = Destination { writer: Writer::CommandLine { take_over: true }, ..part };
    assert_eq!(effect(&Driver::open(&db, &told).retract().await), (0, 1));
}

#[tokio::test]
async fn documents_from_a_backup_are_noticed_by_the_next_check() {
    let Some(db) = Database::start() else { return };
    let mut sink = db.drive(json!({}));
    sink.export(&deployments(&[("api", "api:1")])).await;
    db.eval("list(db.items.aggregate([{'$out': 'backup'}]))");
    sink.export(&deployments(&[("api", "api:2")])).await;
    assert_eq!(sink.check().await, kollect_engine::Check::Intact);
    db.eval("list(db.backup.aggregate([{'$out': 'items'}]))");
    assert_eq!(sink.check().await, kollect_engine::Check::Drifted);
}

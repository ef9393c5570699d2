//! What every store does alike, and what those with a history do.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::mpsc;

use jiff::{Timestamp, ToSpan};
use kollect_answers::store::{
    Cursor, Entry, Field, Filter, Held, Kind, Order, Page, Part, SnapshotStore, Store, Window, open,
};
use kollect_answers::{DatabaseOptions, Question};
use kollect_engine::{
    Backends, Change, Coverage, CoverageState, Destination, Export, Row, Snapshot, Step,
};
use kollect_sinks::{SinkEnvironment, Sinks};
use kollect_testbed::Postgres;
use serde_json::{Value, json};
use tempfile::TempDir;

/// An attribute's name that would break a statement or a JSON path, were it not kept as text.
const ODD: &str = r#"a.b'"\[0]$"#;

fn row(target: &str, kind: &str, object: &str, attributes: Value) -> Row {
    let (namespace, name) = object.split_once('/').unwrap();
    let item = json!({"targetNamespace": "ops", "targetName": target, "namespace": namespace,
        "name": name, "version": "v1", "kind": kind, "uid": object, "attributes": attributes});
    Row::from_item(&item).unwrap()
}

fn part(cluster: &str, inventory: &str, rows: Vec<Row>, time: Timestamp) -> Part {
    let mut snapshot = Snapshot::from_rows(rows);
    for rows in snapshot.targets.values_mut() {
        rows.coverage = Coverage {
            state: CoverageState::Current,
            confirmed_at: Some(time),
            ..Coverage::default()
        }
        .as_sample();
    }
    Part { cluster: cluster.to_owned(), inventory: inventory.to_owned(), snapshot }
}

/// Names that a locale sorts in another way than bytes, and a Node, which has no namespace.
fn fleet() -> Vec<Part> {
    let pod = |object, attributes| row("pods", "Pod", object, attributes);
    let east = vec![
        pod("shop/a-c", json!({"team": "till", "size": 10, "ready": true})),
        pod("shop/ab", json!({"team": "Till", "size": 9, "ready": false})),
        pod("shop/Z", json!({"team": "till", "size": -2.5, ODD: "it's"})),
        pod("ops/é", json!({"team": ["till"], "size": "1 GB"})),
        row("nodes", "Node", "/node", Value::Null),
    ];
    let west = vec![pod("shop/web", json!({"team": null, "size": 9}))];
    vec![part("east", "ops/all", east, hour(0)), part("West", "ops/few", west, hour(0))]
}

fn hour(number: i64) -> Timestamp {
    "2020-01-01T00:00:00Z".parse::<Timestamp>().unwrap() + number.hours()
}

fn window(since: i64, until: i64) -> Window {
    Window { since: hour(since), until: hour(until), with_pods: true }
}

fn only(field: Field, values: &[&str]) -> Filter {
    Filter::default().with(field, values.iter().copied())
}

fn attribute(name: &str) -> Field {
    Field::Attribute(name.to_owned())
}

/// The names on one page, with `?` for a damaged row, and the cursor.
async fn page(
    store: &dyn Store,
    (filter, at): (&Filter, Option<Timestamp>),
    order: &Order,
    page: &Page,
) -> (Vec<String>, Option<Cursor>) {
    let (sender, names) = mpsc::channel();
    let visit = move |entry: Entry<Held>| match entry.value {
        Held::Row(row, _) => sender.send(row.object().name().to_owned()).unwrap(),
        Held::Damaged(_) => sender.send("?".to_owned()).unwrap(),
    };
    let next = store.rows(filter, at, order, page, Box::new(visit)).await.unwrap();
    (names.try_iter().collect(), next)
}

async fn names(store: &dyn Store, filter: &Filter, at: Option<Timestamp>) -> String {
    page(store, (filter, at), &Order::default(), &Page::default()).await.0.join(" ")
}

async fn rows_are_filtered_and_counted(store: &dyn Store) {
    for (filter, expected) in [
        (Filter::default(), "web node é Z a-c ab"),
        (only(Field::Cluster, &["West", "x' OR '1' = '1"]), "web"),
        (only(Field::Cluster, &[]), ""),
        // The column `resource_namespace` says `ops` for the Node too.
        (only(Field::Namespace, &["ops"]), "é"),
        (only(Field::Namespace, &[""]), "node"),
        (only(Field::Target, &["nodes"]), "node"),
        (only(Field::Inventory, &["ops/few", "none"]), "web"),
        (only(Field::Kind, &["Pod"]).with(Field::Name, ["node", "ab"]), "ab"),
        (only(Field::Name, &["Z", "ab"]).with(Field::Name, ["ab", "web"]), "ab"),
        (only(attribute("team"), &["till"]), "Z a-c"),
        (only(attribute("size"), &["9", "-2.5"]), "web Z ab"),
        (only(attribute("ready"), &["true"]), "a-c"),
        (only(attribute(ODD), &["it's"]), "Z"),
    ] {
        assert_eq!(names(store, &filter, None).await, expected, "{filter:?}");
        let count = store.count(&filter, None).await.unwrap();
        assert_eq!(count, expected.split_whitespace().count() as u64, "{filter:?}");
    }
    for (field, expected) in [
        (Field::Namespace, [("", 1), ("ops", 1), ("shop", 3)]),
        (attribute("team"), [("", 2), ("Till", 1), ("till", 2)]),
    ] {
        let counts = store.count_by(&only(Field::Cluster, &["east"]), None, &field).await.unwrap();
        assert_eq!(counts, BTreeMap::from(expected.map(|(text, count)| (text.to_owned(), count))));
    }
}

async fn pages_give_each_row_once_in_one_order(store: &dyn Store) {
    let all = (&Filter::default(), None);
    for (by, ascending) in [
        (None, "web node é Z a-c ab"),
        (Some(Field::Name), "Z a-c ab node web é"),
        (Some(attribute("team")), "web node é ab Z a-c"),
        (Some(attribute("size")), "Z web ab a-c node é"),
    ] {
        for (is_descending, limit) in [(false, 1), (false, 3), (true, 2), (true, 9)] {
            let order = Order { by: by.clone(), is_descending };
            let mut asked = Page { after: None, limit: NonZeroUsize::new(limit) };
            let mut found = Vec::new();
            while found.is_empty() || asked.after.is_some() {
                let (names, next) = page(store, all, &order, &asked).await;
                assert!(names.len() == limit || !names.is_empty() && next.is_none(), "{names:?}");
                found.extend(names);
                asked.after = next;
            }
            if is_descending {
                found.reverse();
            }
            assert_eq!(found.join(" "), ascending, "{order:?}");
        }
    }
    let forged = Page { after: Some(Cursor(vec!["x".to_owned(); 10])), limit: None };
    let refused = store.rows(all.0, None, &Order::default(), &forged, Box::new(drop)).await;
    assert_eq!(refused.unwrap_err().message, Cursor::invalid().message);
}

async fn behaves_as_a_store(store: &dyn Store) {
    rows_are_filtered_and_counted(store).await;
    pages_give_each_row_once_in_one_order(store).await;
    let sources = store.coverage(None).await.unwrap().sources.into_iter();
    let mut sources = Vec::from_iter(sources.map(|it| {
        assert_eq!(it.coverage.confirmed_at, Some(hour(0)));
        format!("{} {} {} {}", it.cluster, it.inventory, it.target, it.coverage.state)
    }));
    sources.sort();
    let expected =
        ["West ops/few pods sampled", "east ops/all nodes sampled", "east ops/all pods sampled"];
    assert_eq!(sources, expected);
}

async fn export(database: &DatabaseOptions, part: &Part, now: Timestamp) {
    let (namespace, name) = part.inventory.split_once('/').unwrap();
    let (sink, sinks) = (database.named_sink().unwrap(), Sinks::new(SinkEnvironment::trusted()));
    let mut sink =
        sinks.open(&sink.unwrap(), Destination::new(namespace, name, &part.cluster)).unwrap();
    let export = Export { snapshot: &part.snapshot, step: Step::Compare, generation: 0, now };
    sink.export(&export).await.unwrap();
}

async fn behaves_as_a_store_with_history(database: DatabaseOptions) -> Box<dyn Store> {
    for part in fleet() {
        export(&database, &part, hour(0)).await;
    }
    let question = Question { database: database.clone(), ..Question::default() };
    let store = open(&question, Kind::Database).await.unwrap().into_database().unwrap();
    let store: Box<dyn Store> = store;
    behaves_as_a_store(&*store).await;

    // A rollout and its rollback, and an object that goes and comes back.
    for (number, pods) in [(1, "web=1 db=1"), (2, "web=2"), (3, "web=1 db=2")] {
        let pod = |pod: &str| {
            let (name, image) = pod.split_once('=').unwrap();
            row("pods", "Pod", &format!("shop/{name}"), json!({"image": image}))
        };
        let part = part("north", "ops/all", pods.split(' ').map(pod).collect(), hour(number));
        export(&database, &part, hour(number)).await;
    }
    let north = only(Field::Cluster, &["north"]);
    for (number, expected) in [(0, ""), (1, "db web"), (2, "web"), (3, "db web")] {
        assert_eq!(names(&*store, &north, Some(hour(number))).await, expected);
    }
    assert_eq!(store.count(&only(attribute("image"), &["1"]), Some(hour(1))).await.unwrap(), 2);
    assert!(store.count(&north, Some(hour(-1))).await.unwrap_err().message.contains("starts at"));
    assert!(store.coverage(Some(hour(0))).await.unwrap().began_later.contains("north"));

    let image = |row: &Row| {
        let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap();
        format!("{}={}", row.object().name(), attributes["image"].as_str().unwrap())
    };
    let web = north.clone().with(Field::Inventory, ["ops/all"]).with(Field::Uid, ["shop/web"]);
    let mut asked = Page { after: None, limit: NonZeroUsize::new(2) };
    for expected in [
        vec![("web=1".to_owned(), hour(3), None), ("web=2".to_owned(), hour(2), Some(hour(3)))],
        vec![("web=1".to_owned(), hour(1), Some(hour(2)))],
    ] {
        let versions;
        (versions, asked.after) = store.versions(&web, &asked).await.unwrap();
        let versions = versions.iter().map(|it| &it.value);
        let found = versions.map(|it| (image(&it.row), it.valid_from, it.valid_to));
        assert_eq!(Vec::from_iter(found), expected);
    }
    assert_eq!(asked.after, None);

    for (filter, since, until, expected) in [
        (
            &Filter::default(),
            0,
            3,
            "1 +db=1, 1 +web=1, 2 -db=1, 2 web=1>web=2, 3 +db=2, 3 web=2>web=1",
        ),
        (&north, 1, 2, "2 -db=1, 2 web=1>web=2"),
        (&only(Field::Name, &["db"]), 1, 9, "2 -db=1, 3 +db=2"),
    ] {
        let (sender, changes) = mpsc::channel();
        let visit = move |Entry { cluster, inventory, value: (time, change) }| {
            assert_eq!((&*cluster, &*inventory), ("north", "ops/all"));
            let change = match change {
                Change::Added(row) => format!("+{}", image(&row)),
                Change::Removed(row) => format!("-{}", image(&row)),
                Change::Changed { before, after } => {
                    format!("{}>{}", image(&before), image(&after))
                }
            };
            sender.send(format!("{} {change}", -hour(0).duration_since(time).as_hours())).unwrap();
        };
        let damaged = store.changes(filter, window(since, until), Box::new(visit)).await;
        assert_eq!(damaged.unwrap(), 0);
        assert_eq!(Vec::from_iter(changes.try_iter()).join(", "), expected);
    }
    store
}

#[tokio::test]
async fn a_snapshot_is_a_store_and_says_that_it_has_no_past() {
    let (store, all) = (SnapshotStore(fleet()), Filter::default());
    behaves_as_a_store(&store).await;
    for error in [
        store.count(&all, Some(hour(0))).await.err(),
        store.coverage(Some(hour(0))).await.err(),
        store.versions(&all, &Page::default()).await.err(),
        store.changes(&all, window(0, 1), Box::new(drop)).await.err(),
    ] {
        assert!(error.unwrap().message.contains("has no past"));
    }
}

#[tokio::test]
async fn sqlite_is_a_store() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("rows.db");
    std::fs::write(&path, "").unwrap();
    let database = DatabaseOptions { sqlite: Some(path), ..DatabaseOptions::default() };
    behaves_as_a_store_with_history(database).await;
}

#[tokio::test]
async fn postgres_is_a_store_whatever_its_locale() {
    let Some(postgres) = Postgres::start() else { return };
    postgres.psql("CREATE DATABASE english TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'");
    let dsn = format!("{}english", postgres.dsn().trim_end_matches("postgres"));
    let database = DatabaseOptions { postgres: Some(dsn), ..DatabaseOptions::default() };
    let store = behaves_as_a_store_with_history(database).await;

    postgres
        .psql("\\c english\nUPDATE inventory_items SET payload = '7' WHERE source_uid = 'shop/ab'");
    let shop = only(Field::Cluster, &["east"]).with(Field::Namespace, ["shop"]);
    assert_eq!(names(&*store, &shop, None).await, "? Z a-c");
}

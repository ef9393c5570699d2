//! The views with a row per element of a list, and the workloads in them.

use std::time::Instant;

use kollect_api::Gvk;
use kollect_engine::{Column, ObjectId, Origin, Row, Snapshot};
use kollect_sinks::workload;
use serde_json::{Value, json};

use super::Database;
use crate::suite::*;

const FIXED: &str = "cluster inventory_namespace inventory_name api_group kind namespace name uid \
                     exported_at position";
const CONTAINERS: &str = "inventory_items_e_containers__containers";

fn kept() -> Value {
    json!({ "views": true, "history": { "enabled": true } })
}

fn list(name: &str, fields: &[(&str, &str)]) -> Column {
    let fields = fields.iter().map(|(name, type_)| Column::new(name, type_)).collect();
    Column { fields, ..Column::new(name, "list") }
}

fn declaring(rows: impl IntoIterator<Item = Row>, columns: &[Column]) -> Snapshot {
    let mut snapshot = Snapshot::from_rows(rows);
    snapshot.targets.values_mut().for_each(|target| target.columns = columns.into());
    snapshot
}

/// Rows of the target `containers`, each as `namespace Kind/name`, with its owner after that if it
/// has one. Pods have a container.
fn owned<T: AsRef<str>>(objects: impl IntoIterator<Item = T>) -> Snapshot {
    let row = |text: T| {
        let words = Vec::from_iter(text.as_ref().split(' '));
        let (kind, name) = words[1].split_once('/').unwrap();
        let mut attributes = json!({ "owner": words.get(2) });
        if kind == "Pod" {
            attributes["containers"] = json!([{ "repository": "library/nginx", "tag": "1.25" }]);
        }
        let gvk = Gvk { group: String::new(), version: "v1".into(), kind: kind.into() };
        let object = ObjectId::new(words[0], name, text.as_ref());
        Row::new(&Origin::new("shop", "containers", gvk), object, &attributes)
    };
    let containers = list("containers", &[("repository", "string"), ("tag", "string")]);
    declaring(objects.into_iter().map(row), &[Column::new("owner", "string"), containers])
}

pub async fn each_element_has_a_row_and_what_does_not_fit_reads_as_null(db: &impl Database) {
    let ports = json!([
        {"port": 80, "tls": true, "q\"": "odd"}, {"port": "http", "tls": 1, "q\"": 2},
        "text", "{\"port\": 1}", 7, null, [{"port": 1}],
    ]);
    let rows = [
        row_with("api", &json!({ "team": "shop", "ports": ports })),
        row_with("empty", &json!({ "ports": [] })),
        row_with("map", &json!({ "ports": { "a": { "port": 1 } } })),
        row_with("none", &json!({})),
        row_with("text", &json!({ "ports": "[{\"port\": 1}]" })),
    ];
    let ports = list("ports", &[("port", "int"), ("tls", "bool"), ("q\"", "string")]);
    let snapshot = declaring(rows, &[ports, Column::new("team", "string")]);
    assert_eq!(db.drive(kept(), &home()).export(&snapshot).await.notes, [""; 0]);

    assert_eq!(db.columns("inventory_items_e_apps__ports"), format!("{FIXED} team port tls q\""));
    for view in ["inventory_items_e_apps__ports", "inventory_items_history_e_apps__ports"] {
        let columns = r#"name, team, position, port, CAST(tls AS integer), "q""""#;
        let lines = db.query(&format!("SELECT {columns} FROM {view} ORDER BY position"));
        let rest = String::from_iter((2..=7).map(|at| format!("\napi|shop|{at}|||")));
        assert_eq!(lines, format!("api|shop|1|80|1|odd{rest}"));
    }
}

pub async fn any_name_of_a_list_or_field_gets_a_view_and_a_column(db: &impl Database) {
    let (long, longer) = ("x".repeat(70), "x".repeat(71));
    let keys = ["name", "team", "position", "Image", "image", "q\"'\\ */ $1", &long, &longer];
    let element = Value::from_iter(keys.iter().zip(1..).map(|(key, number)| (*key, number)));
    let lists = ["b", "B", "b_c", "_c", "b__c", "c", "q\"' */\0", &long, &longer];
    let mut attributes = Value::from_iter(lists.map(|name| (name, json!([element]))));
    attributes["team"] = "shop".into();
    attributes["position"] = "left".into();
    let mut columns = Vec::from(lists.map(|name| list(name, &keys.map(|key| (key, "int")))));
    columns.extend(["team", "position"].map(|name| Column::new(name, "string")));
    let row = |target| row_of(target, ObjectId::new("shop", "api", "uid"), &attributes);
    let snapshot = declaring(["a", "a-b", "a--b"].map(row), &columns);
    for _ in 0..2 {
        assert_eq!(db.drive(kept(), &home()).export(&snapshot).await.notes, [""; 0]);
    }
    let view = "inventory_items_e_a__b";
    assert!(db.query(&format!("SELECT * FROM {view}")).ends_with("|shop|left|1|2|3|4|5|6|7|8"));
    let columns = "name, b_name, team, b_team, position, attr_position, b_position";
    assert_eq!(db.query(&format!("SELECT {columns} FROM {view}")), "api|1|shop|2|1|left|3");
}

pub async fn views_of_elements_only_gain_columns(db: &impl Database) {
    let export = async |cluster, columns: &[Column]| {
        let snapshot = declaring([row_with("api", &json!({ "ports": [{ "port": 80 }] }))], columns);
        let receipt = db.drive(kept(), &destination(cluster, "all")).export(&snapshot).await;
        assert_eq!(receipt.notes, [""; 0]);
        db.columns("inventory_items_e_apps__ports").replace(FIXED, "")
    };
    assert_eq!(export("east", &[list("ports", &[("port", "int")])]).await, " port");
    assert_eq!(export("old", &[Column::new("ports", "list")]).await, " port");
    let [owner, port] = ["owner", "port"].map(|name| Column::new(name, "string"));
    let edited = [owner, port, list("ports", &[("port", "string")])];
    assert_eq!(export("west", &edited).await, " port workload owner attr_port port_string");
    let sql = "SELECT cluster, port, workload FROM inventory_items_e_apps__ports ORDER BY 1";
    assert_eq!(db.query(sql).replace("|80|Deployment/api", ""), "east\nold\nwest");
}

pub async fn the_view_and_the_resolver_find_the_same_workloads<D: Database>(db: &D) {
    let pods = [
        ("a Pod/alone", "Pod/alone"),
        ("a Pod/blank ", "Pod/blank"),
        ("a Pod/cron Job/nightly-1", "CronJob/nightly"),
        ("a Pod/cycle Loop/a", "Loop/b"),
        ("a Pod/executor Pod/cron", "CronJob/nightly"),
        ("a Pod/knative ReplicaSet/k", "Service/k"),
        ("a Pod/odd nonsense", "nonsense"),
        ("a Pod/rollout ReplicaSet/cart-1", "Rollout/cart"),
        ("a Pod/static Node/n1", "Pod/static"),
        ("a Pod/twice ReplicaSet/twice", "Deployment/Z"),
        ("a Pod/under-node Job/on-node", "Job/on-node"),
        ("b Pod/elsewhere Job/nightly-1", "Job/nightly-1"),
    ];
    let owners = [
        "a Job/nightly-1 CronJob/nightly",
        "a CronJob/nightly",
        "a Loop/a Loop/b",
        "a Loop/b Loop/a",
        "a ReplicaSet/k Deployment/k",
        "a Deployment/k Revision/k",
        "a Revision/k Configuration/k",
        "a Configuration/k Service/k",
        "a ReplicaSet/cart-1 Rollout/cart",
        "a ReplicaSet/twice",
        "a ReplicaSet/twice Deployment/a",
        "a ReplicaSet/twice Deployment/Z",
        "a Job/on-node Node/n1",
    ];
    let snapshot = owned(pods.iter().map(|pod| pod.0).chain(owners));
    db.drive(kept(), &home()).export(&snapshot).await;
    for other in [destination("west", "all"), destination("east", "other")] {
        db.drive(kept(), &other).export(&owned(["a Rollout/cart Fleet/all"])).await;
    }

    let (expected, target) = (pods.map(|pod| pod.1), &snapshot.targets["containers"]);
    let found = target.rows().filter(|it| it.gvk().kind == "Pod").map(|it| workload(it, target));
    assert_eq!(Vec::from_iter(found), expected);
    for view in [CONTAINERS, "inventory_items_history_e_containers__containers"] {
        let found = db.query(&format!("SELECT workload FROM {view} ORDER BY namespace, name"));
        assert_eq!(found, expected.join("\n"));
    }
    let documented = db.query(D::documented("Which workloads run nginx, in which version?"));
    assert!(documented.contains("east|a|Rollout/cart|1.25"), "{documented}");
}

pub async fn a_version_has_the_workload_of_its_time(db: &impl Database) {
    let mut sink = db.drive(kept(), &home());
    let [early, late] = ["a Pod/early Job/j", "a Pod/late Job/j"];
    for objects in [
        &[early][..],
        &[early, "a Job/j CronJob/old"],
        &[early],
        &["a Pod/orphan Job/j"],
        &[late, "a Job/j CronJob/new"],
    ] {
        sink.export(&owned(objects)).await;
    }
    let sql =
        "SELECT name, workload FROM inventory_items_history_e_containers__containers ORDER BY 1";
    assert_eq!(db.query(sql), "early|CronJob/old\nlate|CronJob/new\norphan|Job/j");
}

/// The tables are new, so the database has no statistics for them.
pub async fn workloads_take_time_in_proportion_to_the_rows(db: &impl Database) {
    let sets = (0..2_000).map(|n| format!("a ReplicaSet/r{n} Deployment/d{n}"));
    let pods = (0..6_000).map(|n| format!("a Pod/p{n} ReplicaSet/r{}", n / 3));
    db.drive(kept(), &home()).export(&owned(sets.chain(pods))).await;
    for view in [CONTAINERS, "inventory_items_history_e_containers__containers"] {
        let timed = |column: &str| {
            let own = "inventory_namespace || inventory_name <> '' AND cluster = 'east'";
            let groups = format!("SELECT {column} AS it FROM {view} WHERE {own} GROUP BY 1");
            let start = Instant::now();
            (db.query(&format!("SELECT count(it), max(it) FROM ({groups}) AS g")), start.elapsed())
        };
        let ((_, plain), (found, resolved)) = (timed("owner"), timed("workload"));
        assert_eq!(found, "2000|Deployment/d999");
        // Comparing each Pod with each ReplicaSet takes some hundred times as long.
        assert!(resolved < plain * 100, "{view}: {resolved:?} against {plain:?}");
    }
}

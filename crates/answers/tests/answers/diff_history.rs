//! Comparing two times of one database, which reads only what changed.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use kollect_answers::Question;
use kollect_answers::diff::{Request, diff};
use kollect_answers::store::{Entry, Field, Filter, Gathering, Held, Kind, open};
use kollect_engine::{Backends, Coverage, CoverageState, Destination, Export, Row, Snapshot, Step};
use kollect_sinks::{Side, SinkEnvironment, Sinks};
use serde_json::{Value, json};

use crate::fleet::{Fleet, minute};

const LAST_MINUTE: i64 = 8;

fn row(target: &str, kind: &str, object: &str, uid: u8, attributes: Value) -> Row {
    let (namespace, name) = object.split_once('/').unwrap();
    let item = json!({"targetNamespace": "ops", "targetName": target, "namespace": namespace,
        "name": name, "version": "v1", "kind": kind, "uid": format!("{object}-{uid}"),
        "attributes": attributes});
    Row::from_item(&item).unwrap()
}

/// Exports as a single run does, or else as a writer that follows its cluster.
async fn export(fleet: &Fleet, to: [&str; 2], number: i64, history: &Value, rows: Vec<Row>) {
    let ([cluster, inventory], now) = (to, minute(number));
    let mut snapshot = Snapshot::from_rows(rows);
    for rows in snapshot.targets.values_mut() {
        let coverage = Coverage {
            state: CoverageState::Current,
            confirmed_at: Some(now),
            ..Coverage::default()
        };
        rows.coverage = if cluster.starts_with("run") { coverage.as_sample() } else { coverage };
    }
    let mut sink = fleet.question.database.named_sink().unwrap().unwrap();
    sink.spec.history = serde_json::from_value(history.clone()).unwrap();
    let to = Destination::new("ops", inventory, cluster);
    let mut sink = Sinks::new(SinkEnvironment::trusted()).open(&sink, to).unwrap();
    sink.export(&Export { snapshot: &snapshot, step: Step::Compare, generation: 0, now })
        .await
        .unwrap();
}

/// Rows that change, change back, come and go, move to another target, and store a Helm release.
fn scripted(number: i64) -> Vec<Row> {
    let service =
        |target, object, value: bool| row(target, "Service", object, 0, json!({"on": value}));
    let mut rows = vec![
        service("apps", "shop/back", number == 4),
        service("apps", "shop/late", number >= 6),
        service("labels", "shop/late", false),
        service("labels", "shop/moved", false),
        service(if number < 2 { "apps" } else { "others" }, "shop/moved", true),
        service("others", "shop/still", true),
    ];
    rows.extend((number == 4).then(|| service("apps", "shop/brief", true)));
    let newest = number / 3;
    rows.extend((0..=newest).map(|revision| {
        let status = if revision == newest { "deployed" } else { "superseded" };
        let name = format!("shop/sh.helm.release.v1.web.v{}", revision + 1);
        row("releases", "Secret", &name, 0, json!({"chart": revision, "status": status}))
    }));
    rows
}

async fn write_history(fleet: &Fleet) {
    let (mut rng, mut states) = (Rng::with_seed(21), BTreeMap::new());
    for number in 0..=LAST_MINUTE {
        for (cluster, inventory, history) in [
            ("east", "all", json!({"enabled": true})),
            ("run", "all", json!({"enabled": true})),
            ("pruned", "all", json!({"enabled": true, "retention": "3m"})),
            ("twice", "all", json!({"enabled": true})),
            ("twice", "copy", json!({"enabled": true})),
            ("never", "all", json!({"enabled": false})),
            ("stopped", "all", json!({"enabled": number < 5})),
            ("run-stopped", "all", json!({"enabled": number < 5})),
            ("resumed", "all", json!({"enabled": !(3..6).contains(&number)})),
        ] {
            let mut rows = scripted(number);
            for index in 0..8 {
                let state = states.entry((cluster, index)).or_insert((0, 1));
                if inventory == "all" && rng.u8(..5) == 0 {
                    *state = (rng.u8(..5) / 4, rng.u8(..3));
                }
                let (object, (uid, size)) = (format!("team-{}/app-{index}", index % 2), *state);
                rows.extend(
                    (size > 0).then(|| row("apps", "Pod", &object, uid, json!({"size": size}))),
                );
            }
            if inventory == "all" || number % 2 == 0 {
                export(fleet, [cluster, inventory], number, &history, rows).await;
            }
        }
    }
}

/// All that `diff` finds, a line each.
async fn answer(sides: [String; 2], question: Question) -> Vec<String> {
    let request = Request { sides, question, ..Request::default() };
    let (report, found) = diff(&request, Vec::new(), Vec::push).await.unwrap();
    let found = found.iter();
    let found = found
        .map(|it| format!("{} {:?} {} {:?}", it.kind(), it.cluster, it.row.json(), it.changes));
    let coverage = report.coverage.iter().map(|it| it.to_json()["sources"].to_string());
    let summary =
        format!("{:?} {:?} {:?}", report.counts, report.verdict(), report.nothing_compared);
    found.chain(coverage).chain([summary]).collect()
}

#[tokio::test]
async fn two_times_of_one_database_differ_as_two_copies_of_it_do() {
    let fleets = Vec::from_iter(Fleet::both());
    for fleet in &fleets {
        write_history(fleet).await;
    }
    let copies = ["a.db", "b.db"].map(|name| fleets[0].folder.path().join(name));
    for copy in &copies {
        fs::copy(fleets[0].question.database.sqlite.as_ref().unwrap(), copy).unwrap();
    }
    let narrowings: [fn(&mut Question); 4] = [
        |_| (),
        |it| it.source.namespace = Some("team-1".to_owned()),
        |it| it.targets = vec!["apps".to_owned()],
        |it| it.clusters = vec!["east".to_owned()],
    ];
    let now = LAST_MINUTE + 1;
    for numbers in [[0, now], [3, now], [6, now], [now, 4], [8, now], [2, 5], [7, 3], [4, 4]] {
        let times = numbers.map(|it| if it == now { "now".into() } else { minute(it).to_string() });
        for narrow in narrowings {
            let narrowed = |mut question| {
                narrow(&mut question);
                question
            };
            let sides = [0, 1].map(|it| format!("{}@{}", copies[it].display(), times[it]));
            let in_full = answer(sides, narrowed(Question::default())).await;
            for fleet in &fleets {
                let sides = times.each_ref().map(|time| format!("@{time}"));
                let by_changes = answer(sides, narrowed(fleet.question.clone())).await;
                assert_eq!(by_changes, in_full, "minutes {numbers:?}");
            }
        }
    }
}

/// The rows of a cluster that a database gives, its count of the others, and the unread targets.
async fn differences(fleet: &Fleet, cluster: &str, later: Option<i64>) -> Option<String> {
    let store = open(&fleet.question, Kind::Database).await.unwrap().into_database().unwrap();
    let given = Gathering::new(Vec::new());
    let into = given.clone();
    let visit = move |entry: Entry<(Side, Held)>| {
        let (side, Held::Row(row, _)) = entry.value else { panic!("a row is damaged") };
        into.with(|it| it.push(format!("{side:?} {}", row.object().name())));
    };
    let filter = Filter::default().with(Field::Cluster, [cluster]);
    let reading = store.differences(&filter, minute(3), later.map(minute), Box::new(visit));
    let rest = reading.await.unwrap()?;
    let mut given = given.take();
    given.sort();
    let unread =
        Vec::from_iter(rest.unread.iter().flat_map(|it| it.values(&Field::Target).unwrap()));
    Some(format!("{}; {} unchanged; unread {unread:?}", given.join(", "), rest.unchanged))
}

#[tokio::test]
async fn a_database_gives_only_what_changed_while_its_history_follows_its_rows() {
    for fleet in Fleet::both() {
        for cluster in ["east", "run"] {
            let export = async |number, is_kept: bool| {
                let history = json!({"enabled": is_kept});
                export(&fleet, [cluster, "all"], number, &history, scripted(number)).await;
            };
            for number in 3..=6 {
                export(number, true).await;
            }
            assert_eq!(
                differences(&fleet, cluster, None).await.unwrap(),
                r#"Earlier back, Earlier late, Later back, Later late; 4 unchanged; unread ["releases"]"#
            );
            assert_eq!(
                differences(&fleet, cluster, Some(4)).await.unwrap(),
                r#"Earlier back, Later back, Later brief; 5 unchanged; unread ["releases"]"#
            );
            export(7, false).await;
            assert_eq!(differences(&fleet, cluster, None).await, None);
        }
    }
}

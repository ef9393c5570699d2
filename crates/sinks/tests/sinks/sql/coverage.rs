//! Coverage, its view and its history, and tables that someone else has changed.

use jiff::Timestamp;
use kollect_engine::CoverageState::{Current, Partial, Stale};
use kollect_engine::{Check, Coverage, Destination, Gap, Snapshot, Writer};
use serde_json::{Value, json};

use super::Database;
use crate::suite::*;

const HOUR: i64 = 3600;

fn with_history() -> Value {
    json!({ "history": { "enabled": true } })
}

/// The present, on the clock of [`at`].
fn now() -> i64 {
    Timestamp::now().as_second() - at(0).as_second()
}

/// A cluster's operator that started at this time.
fn operator(cluster: &str, started: i64) -> Destination {
    Destination { started: Some(at(started)), ..destination(cluster, "all") }
}

fn covered(mut snapshot: Snapshot, coverage: Coverage) -> Snapshot {
    let target = snapshot.targets.entry("apps".to_owned()).or_default();
    (target.state, target.coverage) = ("Collecting", coverage);
    snapshot
}

fn current(confirmed: i64) -> Coverage {
    let (confirmed_at, interval_seconds) = (Some(at(confirmed)), Some(INTERVAL as f64));
    Coverage { state: Current, confirmed_at, interval_seconds, ..Coverage::default() }
}

/// Exports at a time, with a confirmation of that time.
async fn confirm(sink: &mut Driver, time: i64, rows: Snapshot) {
    sink.clock = time;
    sink.export(&covered(rows, current(time))).await;
}

/// `cluster state [reasons]` of each source.
async fn states(db: &impl Database, time: Option<i64>) -> Vec<String> {
    let database = local_sinks().database(&db.sink(with_history()), home()).unwrap();
    let stored = database.coverage(time.map(at)).await.unwrap();
    let sources = stored.sources.iter().map(|source| {
        let reasons =
            String::from_iter(source.coverage.gaps.iter().map(|it| format!(" {}", it.reason)));
        format!("{} {}{reasons}", source.cluster, source.coverage.state)
    });
    sources.chain(stored.began_later.iter().map(|it| format!("{it} began later"))).collect()
}

fn periods<D: Database>(db: &D) -> Vec<String> {
    let [from, to] = ["valid_from", "valid_to"].map(D::clock);
    let sql = format!(
        "SELECT state, {from}, {to} FROM inventory_items_coverage_history ORDER BY valid_from"
    );
    db.query(&sql).lines().map(str::to_owned).collect()
}

pub async fn the_view_and_the_reader_work_out_the_same_states<D: Database>(db: &D) {
    let (now, gap) = (now(), Gap::new("ScopeForbidden", "it's refused"));
    let sample = |confirmed, interval_seconds| Coverage {
        interval_seconds,
        ..current(confirmed).as_sample()
    };
    for (cluster, time, coverage) in [
        ("a", now, current(now)),
        ("b", now - HOUR, current(now - HOUR)),
        ("c", now, current(now - HOUR)),
        ("d", now, Coverage { state: Partial, gaps: vec![gap.clone()], ..current(now) }),
        ("e", now, Coverage::with_gap(kollect_engine::CoverageState::Failed, gap)),
        ("f", now - 9 * HOUR, sample(now - 9 * HOUR, None)),
        ("g", now - 4 * HOUR, sample(now - 4 * HOUR, Some(HOUR as f64))),
    ] {
        let mut sink = db.drive(json!({}), &destination(cluster, "all")).starting_at(time);
        sink.export(&covered(three(), coverage)).await;
    }
    let run = Writer::CommandLine { take_over: false };
    for (cluster, time, writer, state) in [
        ("h", now, home().writer, "Collecting"),
        ("i", now - HOUR, home().writer, "Collecting"),
        ("j", now - HOUR, run, "Collecting"),
        ("k", now, home().writer, "ExtractionFailed"),
        ("l", now, home().writer, "KindNotServed"),
    ] {
        let to = Destination { writer, ..destination(cluster, "all") };
        confirm(&mut db.drive(json!({}), &to), time, three()).await;
        // Release 02e19fd renews a row and leaves the columns that it does not know.
        db.run(&format!(
            "UPDATE inventory_items_status SET state = '{state}', checked_at = '{:.6}'
             WHERE cluster = '{cluster}'",
            at(time + 1)
        ));
    }

    let view = db.query("SELECT cluster || ' ' || state FROM inventory_items_coverage ORDER BY 1");
    let expected = "a current,b stale,c stale,d partial,e failed,f sampled,g stale,\
        h current,i stale,j sampled,k partial,l stale";
    assert_eq!(view.replace('\n', ","), expected);
    let read = states(db, None).await;
    let read = read.iter().map(|line| Vec::from_iter(line.split(' ').take(2)).join(" "));
    assert_eq!(Vec::from_iter(read).join(","), expected);
    let gaps = "SELECT gaps -> 0 ->> 'message' FROM inventory_items_coverage WHERE cluster = 'd'";
    assert_eq!(db.query(gaps), "it's refused");

    db.run("DELETE FROM inventory_items_status WHERE cluster <> 'a'");
    assert_eq!(states(db, None).await[..2], ["a current", "b unrecorded"]);
}

pub async fn the_history_of_coverage_grows_only_with_changes_of_state(db: &impl Database) {
    let mut sink = db.drive(with_history(), &operator("east", 0));
    for step in 0..10 {
        confirm(&mut sink, step * INTERVAL, deployments(&[("api", &format!("api:{step}"))])).await;
    }
    assert_eq!(periods(db), ["current|0|"]);

    let gaps = vec![Gap::new("ClusterUnreachable", "no answer")];
    for time in [320, 400, 500] {
        sink.clock = time;
        sink.export(&covered(
            three(),
            Coverage { state: Stale, gaps: gaps.clone(), ..current(280) },
        ))
        .await;
    }
    confirm(&mut sink, 600, three()).await;
    assert_eq!(periods(db), ["current|0|280", "stale|280|600", "current|600|"]);
    assert_eq!(states(db, Some(279)).await, ["east current"]);
    assert_eq!(states(db, Some(290)).await, ["east stale ClusterUnreachable"]);
}

pub async fn a_writer_that_was_killed_leaves_a_gap_from_its_last_confirmation(db: &impl Database) {
    let mut first = db.drive(with_history(), &operator("east", 0));
    confirm(&mut first, 0, three()).await;
    confirm(&mut first, 30, three()).await;
    assert_eq!(states(db, Some(31)).await, ["east stale"]);

    confirm(&mut db.drive(with_history(), &operator("east", 40)), 45, three()).await;
    confirm(&mut db.drive(with_history(), &operator("west", 100)), 100, three()).await;
    assert_eq!(states(db, Some(29)).await, ["east current", "west began later"]);
    assert_eq!(states(db, Some(31)).await, ["east stale WriterSilent", "west began later"]);

    let forget = Destination { writer: Writer::CommandLine { take_over: true }, ..home() };
    db.drive(with_history(), &forget).starting_at(200).retract().await;
    assert_eq!(states(db, Some(201)).await, ["west stale"]);
    assert_eq!(states(db, None).await, ["west stale"]);
}

pub async fn a_past_time_gets_the_sample_before_it(db: &impl Database) {
    for time in [0, 10 * HOUR] {
        let sample = Coverage { interval_seconds: Some(HOUR as f64), ..current(time).as_sample() };
        db.drive(with_history(), &home()).starting_at(time).export(&covered(three(), sample)).await;
    }
    assert_eq!(states(db, Some(3 * HOUR)).await, ["east sampled"]);
    assert_eq!(states(db, Some(4 * HOUR)).await, ["east stale"]);
    assert_eq!(states(db, Some(11 * HOUR)).await, ["east sampled"]);
}

pub async fn a_time_that_retention_has_removed_is_not_whole(db: &impl Database) {
    let spec = json!({ "history": { "enabled": true, "retention": "60s" } });
    let mut sink = db.drive(spec, &operator("east", 0));
    for step in 0..5 {
        confirm(&mut sink, step * INTERVAL, deployments(&[("api", &format!("api:{step}"))])).await;
    }
    assert_eq!(states(db, Some(40)).await, ["east failed HistoryMissing"]);
    assert_eq!(states(db, Some(70)).await, ["east current"]);
}

pub async fn a_cluster_without_history_spoils_the_past(db: &impl Database) {
    confirm(&mut db.drive(with_history(), &operator("east", 0)), 0, three()).await;
    confirm(&mut db.drive(json!({}), &operator("west", 0)), 0, three()).await;
    assert_eq!(states(db, Some(0)).await[1..], ["west failed HistoryMissing"]);
}

pub async fn rows_from_a_backup_are_noticed_by_a_check_and_by_the_next_change(db: &impl Database) {
    let rows = |api, web| deployments(&[("api", api), ("web", web)]);
    let mut sink = db.drive(with_history(), &operator("east", 0));
    confirm(&mut sink, 0, rows("a1", "w1")).await;
    db.run("CREATE TABLE backup AS SELECT * FROM inventory_items");
    let restore = "DELETE FROM inventory_items; INSERT INTO inventory_items SELECT * FROM backup";
    confirm(&mut sink, 1, rows("a2", "w1")).await;
    // A row that came and went since must not hide the change before it.
    confirm(&mut sink, 2, deployments(&[("api", "a2"), ("web", "w1"), ("job", "j1")])).await;
    confirm(&mut sink, 3, rows("a2", "w1")).await;
    assert_eq!(sink.check().await, Check::Intact);

    db.run(restore);
    confirm(&mut sink, 10, rows("a2", "w2")).await;
    assert_holds(db, &home(), &rows("a2", "w2"));
    assert_eq!(states(db, Some(9)).await, ["east stale WriterSilent"]);

    let mut restarted = db.drive(with_history(), &operator("east", 20));
    confirm(&mut restarted, 20, rows("a2", "w2")).await;
    db.run(restore);
    assert_eq!(restarted.check().await, Check::Drifted);
}

pub async fn a_backup_is_noticed_whichever_row_of_a_step_has_left_since(db: &impl Database) {
    db.drive(json!({}), &home()).export(&three()).await;
    for left in ["j1", "j2"] {
        let mut sink = db.drive(json!({}), &home()).starting_at(10);
        sink.export(&deployments(&[("api", "a"), ("web", "w")])).await;
        db.run("CREATE TABLE backup AS SELECT * FROM inventory_items");
        sink.export(&deployments(&[("api", "a"), ("j1", "j"), ("j2", "j")])).await;
        sink.export(&deployments(&[("api", "a"), (left, "j")])).await;
        db.run(
            "DELETE FROM inventory_items; INSERT INTO inventory_items SELECT * FROM backup;
             DROP TABLE backup",
        );
        assert_eq!(sink.check().await, Check::Drifted);
        let notes = sink.compare(&three()).await.notes;
        assert!(notes[0].contains("not as the last export left them"), "{notes:?}");
    }
}

pub async fn rows_that_are_emptied_with_their_history_spoil_the_past(db: &impl Database) {
    confirm(&mut db.drive(with_history(), &operator("east", 0)), 0, three()).await;
    db.run("DELETE FROM inventory_items; DELETE FROM inventory_items_history");
    assert_eq!(states(db, Some(0)).await, ["east failed HistoryMissing"]);
    confirm(&mut db.drive(with_history(), &operator("east", 10)), 10, three()).await;
    assert_eq!(states(db, Some(0)).await, ["east failed HistoryMissing"]);

    // A first row is no sign of a loss.
    confirm(&mut db.drive(with_history(), &operator("west", 0)), 0, deployments(&[])).await;
    confirm(&mut db.drive(with_history(), &operator("west", 0)), 20, three()).await;
    assert_eq!(states(db, Some(10)).await[1..], ["west stale WriterSilent"]);
}

pub async fn rows_that_a_takeover_keeps_stay_as_stale_as_they_were(db: &impl Database) {
    confirm(&mut db.drive(json!({}), &home()), 0, three()).await;
    let run = Destination { writer: Writer::CommandLine { take_over: true }, ..home() };
    let mut other = covered(deployments(&[]), current(now()));
    let target = other.targets.remove("apps").unwrap();
    other.targets.insert("other".to_owned(), target);
    other.other_targets_unknown = true;
    db.drive(json!({}), &run).starting_at(now()).export(&other).await;
    assert_eq!(states(db, None).await, ["east stale", "east current"]);
}

pub async fn a_history_that_was_emptied_starts_again_and_spoils_the_past(db: &impl Database) {
    let mut sink = db.drive(with_history(), &operator("east", 0));
    confirm(&mut sink, 0, three()).await;
    db.run("DELETE FROM inventory_items_history");
    assert_eq!(states(db, Some(0)).await, ["east failed HistoryMissing"]);

    sink.clock = 10;
    let four =
        deployments(&[("api", "api:1"), ("cache", "redis:7"), ("web", "web:1"), ("new", "n")]);
    let receipt = sink.export(&covered(four.clone(), current(10))).await;
    assert!(receipt.notes[0].contains("it starts again now"), "{:?}", receipt.notes);
    assert_eq!(db.query("SELECT count(*) FROM inventory_items_history"), "4");
    confirm(&mut sink, 50, four).await;
    assert_eq!(states(db, Some(9)).await, ["east failed HistoryMissing"]);
    assert_eq!(states(db, Some(11)).await, ["east current"]);
}

pub async fn a_refused_row_makes_its_target_partial(db: &impl Database) {
    let mut sink = db.drive(json!({}), &home());
    confirm(&mut sink, now(), three()).await;
    db.add_rules();
    for (image, expected) in [("bad", "east partial RowsRefused"), ("api:2", "east current")] {
        confirm(&mut sink, now(), deployments(&[("api", image)])).await;
        assert_eq!(states(db, None).await, [expected]);
    }
}

pub async fn under_existing_mode_a_note_gives_the_statements_that_add_coverage(db: &impl Database) {
    confirm(&mut db.drive(with_history(), &operator("east", 0)), 0, three()).await;
    db.remove_coverage();
    let spec = json!({ "provisioning": { "mode": "existing" }, "history": { "enabled": true } });
    let mut sink = db.drive(spec, &operator("east", 10)).starting_at(now());
    let snapshot = covered(three(), current(now()));
    let notes = sink.export(&snapshot).await.notes;
    assert_eq!(states(db, None).await, ["east current"]);
    assert_eq!(states(db, Some(5)).await, ["east unrecorded"]);

    db.run(notes[0].split_once("run: ").unwrap().1);
    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(sink.compare(&snapshot).await.notes, [""; 0]);
    assert_eq!(db.query("SELECT state FROM inventory_items_coverage"), "current");
    assert_eq!(periods(db).len(), 1);
}

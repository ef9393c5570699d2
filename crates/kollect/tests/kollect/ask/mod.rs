//! `kollect ask`.

mod clusters;

use std::sync::LazyLock;

use jiff::{Timestamp, ToSpan};
use kollect_testbed::Postgres;
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{deployment, dsn_secret, postgres_sink, resource};
use crate::support::{Folder, Run};

const PRESETS: &str = "--preset containers,services,ingresses,gateway-routes,certificates,rbac";
const FILES: &str = "--from objects.yaml --cluster-name eu";

/// Puts in what the objects and the answers abbreviate.
fn expanded(text: &str) -> String {
    static START: LazyLock<Timestamp> = LazyLock::new(Timestamp::now);
    let in_hours = |hours: i64| format!("{:.0}", *START + hours.hours());
    text.replace("@LIMITS", "{limits: {cpu: 1, memory: 1Gi}}")
        .replace("@SOON", &in_hours(30 * 24 - 1))
        .replace("@LATER", &in_hours(30 * 24 + 1))
        .replace("@A", &format!("sha256:{}", "a".repeat(64)))
        .replace("@B", &format!("sha256:{}", "b".repeat(64)))
        .replace("@C", &format!("sha256:{}", "c".repeat(64)))
}

fn with_objects() -> Folder {
    let folder = Folder::new();
    folder.write("objects.yaml", expanded(include_str!("objects.yaml")));
    folder
}

/// Checks every expected answer on a source, and that `query` gives it from the printed SQL.
fn check_answers(folder: &Folder, source: &str, for_query: &str) {
    for case in expanded(include_str!("answers.txt")).split("== ").skip(1) {
        let (words, expected) = case.split_once('\n').unwrap();
        let asked = folder.run(&format!("ask {words} {source} -o csv")).succeeded();
        assert_eq!(asked.stdout, expected, "{words} {source}");
        let sql = folder.run(&format!("ask {words} {source} --sql")).succeeded().stdout;
        let queried = Run::of(&mut folder.command(&format!("query - {for_query} -o csv")), &sql);
        assert_eq!(queried.succeeded().stdout, expected, "{sql}");
    }
}

/// Exports the objects beside those of another cluster, and asks before and after they are gone.
fn check_database(sink: &str) {
    let (folder, stored) = (with_objects(), &format!("{PRESETS} --config sink.yaml --sink db"));
    folder.write("sink.yaml", sink);
    let export = |flags: &str| {
        folder.run(&format!("collect {PRESETS} --config sink.yaml --prune {flags}")).succeeded()
    };
    export(FILES);
    check_answers(&folder, stored, stored);

    export("--from objects.yaml --cluster-name us");
    let then = format!("{stored} --at {}", Timestamp::now());
    folder.write("objects.yaml", deployment("shop", "cart", "cart:3"));
    export(FILES);
    check_answers(&folder, &format!("{then} --cluster eu"), &then);
    let now = folder.run(&format!("ask unpinned {stored} --cluster eu")).succeeded().stdout;
    assert_eq!(now, "Found no container with an unpinned image. Covers eu in full.\n");

    // The 30 days start at the time that is asked about.
    for (time, expired) in [("2020-01-30T23:59:59Z", ""), ("2020-01-31T00:00:00Z", "no")] {
        let sql = folder.run(&format!("ask expiring {stored} --at {time} --sql")).stdout;
        let rows = json(Run::of(&mut folder.command(&format!("query - {stored} -o json")), &sql));
        assert_eq!(rows[0]["expired"].as_str().unwrap_or_default(), expired);
    }
    let sql = "SELECT DISTINCT tag FROM containers_containers_history WHERE repository = 'library/cart' ORDER BY 1";
    let tags = Run::of(folder.command(&format!("query {stored} -o csv")).arg(sql), "");
    assert_eq!(tags.succeeded().stdout, "tag\n1\n2\n3\n");
    let views = folder.run(&format!("query {stored} -o csv")).succeeded().stdout;
    assert!(views.contains("containers_containers,tag,string") && !views.contains("nodes"));
}

fn json(run: Run) -> Value {
    serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run:?}"))
}

fn check_sqlite(views: bool) {
    let spec = "type: sqlite, sqlite: {path: rows.db}, history: {enabled: true}";
    check_database(&resource("DatabaseSink", "db", &format!("{spec}, views: {views}")));
}

fn check_postgres(views: bool) {
    let postgres = or_skip!(Postgres::start());
    let sink = postgres_sink(&format!("history: {{enabled: true}}, views: {views}"));
    check_database(&(dsn_secret(&postgres.dsn()) + &sink.replacen("name: pg", "name: db", 1)));
}

#[test]
fn files_give_the_expected_answers() {
    check_answers(&with_objects(), FILES, &format!("{FILES} {PRESETS}"));
}

#[test]
fn sqlite_gives_them_with_views() {
    check_sqlite(true);
}

#[test]
fn sqlite_gives_them_without_views() {
    check_sqlite(false);
}

#[test]
fn postgres_gives_them_with_views() {
    check_postgres(true);
}

#[test]
fn postgres_gives_them_without_views() {
    check_postgres(false);
}

#[test]
fn the_questions_are_listed_and_an_answer_says_what_it_covers() {
    let folder = with_objects();
    assert_eq!(json(folder.run("ask -o json")).as_array().unwrap().len(), 7);
    folder.run("ask unpined").failed(2, &["a similar value exists: 'unpinned'"]);
    folder.run("ask cluster-admins --team till").failed(2, &["have no team"]);
    let table = folder.run("ask unowned --from objects.yaml").succeeded().stdout;
    let expected = "\
NAMESPACE   WORKLOAD
tools       CronJob/backup
tools       Pod/shell
tools       Runner/ci

Found 3 workloads without a team. Covers the source in full.
";
    assert_eq!(table, expected);
    let answer = json(folder.run(&format!("ask exposed {FILES} -o json")));
    let sources = answer["coverage"]["sources"].as_array().unwrap();
    let targets = Vec::from_iter(sources.iter().map(|it| &it["target"]));
    assert_eq!(targets, ["containers", "gateway-routes", "ingresses", "services"]);
    assert_eq!(answer["rows"][1]["hosts"], json!(["shop.example.com"]));
    folder.run(&format!("ask expiring {FILES}")).failed(0, &["no expiry is known of edge/new"]);

    folder.write("objects.yaml", deployment("shop", "cart", "cart:1"));
    folder.run(&format!("ask drift {FILES}")).failed(1, &["Not whole: eu has no Pods"]);
    folder.run(&format!("collect --preset containers {FILES} --sqlite db")).succeeded();
    folder.run("ask expiring --sqlite db").failed(2, &["`kollect presets certificates`"]);
}

#[test]
fn rows_that_lack_what_a_question_reads_are_a_gap_and_no_finding() {
    let folder = with_objects();
    let preset = folder.run("presets containers").succeeded().stdout;
    let older = preset.replace("labels\n", "other\n").replace("_limit,", "_other,");
    folder.write("older.yaml", older);
    folder.run(&format!("collect --config older.yaml {FILES} --sqlite db")).succeeded();
    let asked = folder.run("ask no-limits --sqlite db -o json");
    let asked = asked.failed(1, &["eu lacks attributes of target containers"]);
    assert_eq!(json(asked)["rows"], json!([]));
    assert_eq!(
        folder.run("ask unpinned --sqlite db -o ndjson").succeeded().stdout.lines().count(),
        3
    );

    // Only a statement that names the newer column gets it.
    let heading = |sql| {
        let run = Run::of(folder.command("query --sqlite db -o csv").arg(sql), "").succeeded();
        run.stdout.lines().next().unwrap().contains("pod_labels")
    };
    assert!(heading("SELECT * FROM containers WHERE pod_labels IS NULL"));
    assert!(!heading("SELECT * FROM containers"));
}

#[test]
fn each_template_of_an_operators_workload_counts_by_itself() {
    let folder = Folder::new();
    folder.write("objects.yaml", expanded(include_str!("operated.yaml")));
    for (words, expected) in [
        ("no-limits", "eu,db,Search/es,obs,app,app,\"cpu, memory\"\n"),
        ("drift", "eu,db,Search/es,obs,app,image,es:8.1,es:8.2,1,\n"),
        ("unpinned --team obs", "eu,db,Search/es,obs,app,${HOST}/es:latest\n"),
        (
            "cluster-admins -n db",
            "eu,Group/system:serviceaccounts,,ClusterRole/cluster-admin,all\n\
             eu,User/system:serviceaccount:db:ci,db,ClusterRole/cluster-admin,all\n",
        ),
    ] {
        let csv = folder.run(&format!("ask {words} {FILES} -o csv")).succeeded().stdout;
        assert_eq!(csv.split_once('\n').unwrap().1, expected, "{words}");
    }
}

#[test]
fn a_table_that_hides_a_view_is_named() {
    let (sqlite, folder) = (or_skip!(kollect_testbed::program("sqlite3")), with_objects());
    folder.run(&format!("collect {PRESETS} {FILES} --sqlite rows.db")).succeeded();
    let mut create = std::process::Command::new(sqlite);
    Run::of(create.arg(folder.path("rows.db")), "CREATE TABLE services (name text);").succeeded();
    folder.run("ask exposed --sqlite rows.db").failed(2, &["the table services hides"]);
}

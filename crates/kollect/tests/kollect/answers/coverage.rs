//! What `status`, `query` and `diff` say of a fleet that is not whole.

use jiff::Timestamp;
use kollect_testbed::{Postgres, program};
use serde_json::json;

use super::{json, names, query};
use crate::or_skip;
use crate::support::manifests::{deployment, dsn_secret, postgres_sink, profile, resource};
use crate::support::{Folder, Run};

/// Fails for the object `broken`.
const IMAGE: &str = "cel:object.metadata.name == 'broken' ? object.no.such : \
    object.spec.template.spec.containers[0].image";

/// Exports Deployments, each given as `namespace/name=image`, and gives a time just after that.
///
/// The target `image`, which only some clusters have, is named like a column of `apps`.
fn collect(folder: &Folder, sink: &str, cluster: &str, running: &str) -> Timestamp {
    let object = |text: &str| {
        let [namespace, name, image] = text.split(['/', '=']).collect::<Vec<_>>()[..] else {
            panic!("{text}")
        };
        deployment(namespace, name, image)
    };
    folder.write("objects.yaml", String::from_iter(running.split(' ').map(object)));
    let mut config = profile(IMAGE) + sink + &resource("Target", "apps", "profileRef: apps");
    if cluster == "east" {
        config += &resource("Target", "image", "profileRef: apps");
    }
    folder
        .write("config/all.yaml", config + &resource("Inventory", "all", "databaseSinkRefs: [pg]"));
    let source = "--config config --from objects.yaml --prune";
    let run = folder.run(&format!("collect {source} --cluster-name {cluster}"));
    assert_eq!(run.code, i32::from(running.contains("broken")), "{run:?}");
    Timestamp::now()
}

/// `sink` defines the sink `pg` on the table `items` of `schema`. `sql` runs on it.
fn a_fleet_says_what_it_covers(folder: &Folder, sink: &str, schema: &str, sql: impl Fn(&str)) {
    let database = "--config config --sink pg";
    let ask =
        |flags: &str, sql: &str| query(folder, &format!("{database} --format csv {flags}"), sql);
    let run = |words: &str| folder.run(&format!("{words} {database}"));
    let alone = collect(folder, sink, "east", "shop/cart=1 bank/pay=1");
    let whole = collect(folder, sink, "west", "shop/cart=1 shop/old=1 bank/pay=1");
    collect(folder, sink, "east", "shop/cart=1 bank/pay=1 bank/new=1");
    let gap = collect(folder, sink, "west", "shop/cart=1 bank/broken=1");

    let missing = "Not whole: west lacks rows in namespace bank\n";
    let table = run("status").failed(1, &[missing]).stdout;
    assert!(
        table.contains("partial") && table.contains("\nwest/apps: namespace bank: broken"),
        "{table}"
    );
    let status = json(run("status --format json --cluster west"), 1);
    assert_eq!(status["coverage"]["sources"][0]["gaps"][0]["namespace"], "bank");
    assert_eq!(
        (&status["coverage"]["whole"], &status["rows"][0]["state"]),
        (&json!(false), &json!("partial"))
    );
    for (format, start) in [
        ("csv", "cluster,inventory,"),
        ("markdown", "| cluster |"),
        ("ndjson", "{\"cluster\":\"east\""),
    ] {
        let run = run(&format!("status -n shop --format {format}")).failed(0, &["as of"]);
        assert!(run.stdout.starts_with(start), "{run:?}");
    }
    run(&format!("status --at {whole}")).succeeded();
    run(&format!("status --at {alone}")).failed(0, &["west began to report only after"]);
    run("status --target image").failed(1, &["west lacks target image"]);
    run("status --cluster east --max-age 0s").failed(1, &["east last confirmed"]);
    run("status --max-age soon").failed(2, &["not a duration"]);

    // A filter narrows the rows and the coverage alike, under every name.
    let count = |relation: &str| format!("SELECT count(*) AS n FROM {relation}");
    for (flags, relation, rows, code) in [
        ("", "apps", 4, 1),
        ("--cluster east", "apps", 3, 0),
        ("--cluster east", "items_v_apps", 3, 0),
        ("--cluster east -n bank", "items", 4, 0),
        ("-n shop", "apps_history", 3, 0),
        ("--cluster north'", "apps", 0, 1),
        ("--cluster west", "items_coverage", 1, 0),
        ("", "items_status", 3, 0),
        (&format!("--at {whole} --cluster west -n shop"), "apps", 2, 0),
        (&format!("--at {gap}"), "apps", 4, 1),
    ] {
        let answer = ask(flags, &count(relation)).failed(code, &[]);
        assert_eq!(answer.stdout, format!("n\n{rows}\n"), "{flags} {relation}");
    }
    ask("", "SELECT image FROM apps").failed(1, &[missing, "ExtractionFailed"]);
    ask("-n shop", "SELECT image FROM apps -- image").succeeded();
    ask("-n shop", "WITH image AS (SELECT * FROM apps) SELECT * FROM image").succeeded();
    ask("-n shop", &count("image")).failed(1, &["west lacks target image"]);

    // With a schema, a name shows the present whatever the time.
    ask(&format!("--at {whole}"), &count(&format!("{schema}.items"))).failed(1, &[missing]);

    sql("CREATE VIEW mine AS SELECT * FROM items_v_apps; CREATE TABLE teams (team text)");
    ask("", &count("mine")).failed(1, &[missing]);
    ask("-n shop", &count("apps, teams")).succeeded();
    for relation in ["mine", &format!("{schema}.items"), "apps, mine", "teams"] {
        assert_eq!(
            ask("--cluster east", &count(relation)).failed(2, &["cannot narrow"]).stdout,
            ""
        );
    }

    // `pay` may lie in the gap. `old` is in another namespace, and `new` in another cluster.
    let diff = |flags: &str, code| json(run(&format!("diff {flags} --format json")), code);
    for later in ["@now".to_owned(), format!("@{gap}")] {
        let found = diff(&format!("@{whole} {later} --target apps"), 1);
        assert_eq!(["added", "removed"].map(|kind| names(&found[kind])), ["new", "old"]);
        let coverage = &found["coverage"];
        assert_eq!([&coverage["before"]["whole"], &coverage["after"]["whole"]], [true, false]);
    }
    assert_eq!(diff(&format!("@{gap} @now"), 2)["result"], "unknown");
    assert_eq!(diff(&format!("@{gap} @now -n shop"), 0)["equal"], 3);
    assert_eq!(diff(&format!("@{gap} @now --cluster east --target image"), 0)["equal"], 3);
    diff(&format!("@{gap} @now --cluster east --max-age 0s"), 2);

    // The history tells what changed, so an edit by hand is no change.
    let damage = |table: &str, name: &str| {
        let row = format!("cluster = 'east' AND payload ->> 'name' = '{name}'");
        sql(&format!("UPDATE {table} SET payload = '[]' WHERE {row}"));
    };
    damage("items", "cart");
    assert_eq!(diff(&format!("@{gap} @now --cluster east"), 0)["equal"], 6);
    // A broken payload among the changes may be any row.
    damage("items", "new");
    damage("items_history", "new");
    let found = diff(&format!("@{whole} @now --cluster east"), 2);
    assert_eq!((names(&found["removed"]), &found["equal"]), (String::new(), &json!(2)));

    collect(folder, sink, "west", "shop/cart=1");
    let lacks = "the history of west may lack versions from before";
    ask("--cluster west", &count("apps_history")).failed(0, &[lacks]);
    assert!(!ask("--cluster east", &count("apps_history")).stderr.contains("may lack"));
    // A run for one namespace leaves the others as they were, and as of their time.
    let before = json(run("status --cluster east --target apps --format json"), 0);
    folder
        .run("collect --config config --from objects.yaml --prune -n shop --cluster-name east")
        .succeeded();
    let after = json(run("status --cluster east --target apps --format json"), 0);
    assert_eq!(after["rows"], before["rows"]);

    sql("DELETE FROM items_history WHERE cluster = 'west'");
    ask("--cluster west", &count("apps")).succeeded();
    ask("--cluster west", &count("apps_history")).failed(1, &["west has no history"]);

    for cluster in ["east", "west"] {
        run(&format!("forget --yes --cluster {cluster}")).succeeded();
    }
    ask("", &count("items")).failed(1, &["has reported nothing"]);
}

#[test]
fn postgres_says_what_it_covers() {
    let postgres = or_skip!(Postgres::start());
    let sink =
        dsn_secret(&postgres.dsn()) + &postgres_sink("history: {enabled: true}, views: true");
    let folder = Folder::new();
    a_fleet_says_what_it_covers(&folder, &sink, "public", |sql| drop(postgres.psql(sql)));

    collect(&folder, &sink, "east", "shop/cart=1");
    postgres.psql("CREATE ROLE viewer LOGIN PASSWORD 'x'; GRANT SELECT ON items_v_apps TO viewer");
    let dsn = format!("postgres://viewer:x@127.0.0.1:{}/postgres", postgres.port());
    let viewer = format!("--postgres {dsn} --table items");
    let answer = query(&folder, &viewer, "SELECT name FROM apps");
    assert_eq!(answer.failed(1, &["coverage cannot be read", "SELECT"]).stdout, "NAME\ncart\n");
    folder.run(&format!("status {viewer}")).failed(2, &["needs SELECT"]);
}

#[test]
fn sqlite_says_what_it_covers() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), Folder::new());
    let spec = "type: sqlite, sqlite: {path: rows.db, table: items}, history: {enabled: true}, views: true";
    a_fleet_says_what_it_covers(&folder, &resource("DatabaseSink", "pg", spec), "main", |sql| {
        Run::of(std::process::Command::new(&sqlite).arg(folder.path("rows.db")), sql).succeeded();
    });
}

#[test]
fn a_fresh_collection_is_current_and_then_nothing_is_said() {
    let folder = Folder::new();
    folder.write("objects.yaml", deployment("shop", "cart", "a|<b>"));
    let fresh = "--preset images --from objects.yaml";
    let answer = query(&folder, &format!("{fresh} --format markdown"), "SELECT images FROM images");
    assert_eq!((&*answer.stdout, &*answer.stderr), ("| images |\n| --- |\n| a\\|\\<b\\> |\n", ""));
    let status = json(folder.run(&format!("status {fresh} --format json")), 0);
    assert_eq!(status["coverage"]["sources"][0]["state"], "current");
    query(&folder, &format!("{fresh} --cluster east"), "SELECT 1").failed(2, &["NotReported"]);
    folder.run("status").failed(2, &["--sink", "--preset"]);
}

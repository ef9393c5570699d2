//! `-o`, `-A`, `-l` and times of day, as kubectl's users type them.

use jiff::Timestamp;
use kollect_testbed::{ControlPlane, wait_until};
use serde_json::Value;

use crate::or_skip;
use crate::support::manifests::{IMAGE, apps, deployment, namespace, profile, resource};
use crate::support::{Folder, Run, Terminal};

const SOURCE: &str = "--config config --from objects.yaml";

fn objects() -> String {
    let labelled = |(namespace, name, labels)| {
        let labels = format!("labels: {{{labels}}}, namespace:");
        deployment(namespace, name, &format!("example.com/{name}:1")).replace("namespace:", &labels)
    };
    let deployments = [
        ("bank", "ledger", "tier: db, env: prod"),
        ("shop", "cart", "tier: web, env: prod"),
        ("shop", "search", "tier: '', env: dev"),
        ("shop", "spare", ""),
    ];
    namespace("bank", "") + &namespace("shop", "") + &deployments.map(labelled).concat()
}

fn folder() -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    folder.write("objects.yaml", objects());
    folder
}

/// `arguments` are split at spaces, and `last` is not.
fn run_with(folder: &Folder, arguments: &str, last: &str) -> Run {
    Run::of(folder.command(arguments).arg(last), "")
}

/// Removes the times, which differ from run to run.
fn timeless(value: Value) -> Value {
    match value {
        Value::Array(list) => list.into_iter().map(timeless).collect(),
        Value::Object(map) => map.into_iter().map(|(name, it)| (name, timeless(it))).collect(),
        Value::String(text) if text.parse::<Timestamp>().is_ok() => Value::Null,
        other => other,
    }
}

#[test]
fn every_command_prints_json_the_same_as_yaml_and_wide() {
    let folder = folder();
    folder.run(&format!("collect {SOURCE} -o out --cluster-name eu")).succeeded();
    folder
        .write("later.yaml", objects().replace("cart:1", "\\e[2J\\n no").replace("spare", "yes1"));
    for command in [
        format!("collect {SOURCE}"),
        format!("query {SOURCE} -"),
        format!("query {SOURCE} -n none -"),
        "query --config config --from later.yaml -".to_owned(),
        "diff from:objects.yaml from:later.yaml --config config".to_owned(),
        "diff from:objects.yaml from:objects.yaml --config config".to_owned(),
        format!("status {SOURCE}"),
        format!("verify {SOURCE} -o out --cluster-name eu"),
        format!("explain deploy/cart -n shop {SOURCE}"),
        "forget --cluster eu -o out --dry-run".to_owned(),
        "validate --config config".to_owned(),
        "presets".to_owned(),
    ] {
        let sql = "SELECT name, image, 'no' AS name, 'a' || char(10, 10) || ' b' FROM apps";
        let print = |flag: &str| {
            let run = Run::of(&mut folder.command(&format!("{command} {flag}")), sql);
            assert!(run.code < 2 && !run.stdout.contains('\x1b'), "{command} {flag}: {run:?}");
            run.stdout
        };
        let json = |flag| timeless(serde_json::from_str(&print(flag)).unwrap());
        let mut yaml = serde_saphyr::from_multiple::<Value>(&print("-o=yaml")).unwrap();
        let yaml = if command.starts_with("collect") { yaml.into() } else { yaml.remove(0) };
        assert_eq!(timeless(yaml), json("-ojson"), "{command}");
        assert_eq!(json("--output json"), json("--format json"), "{command}");
        assert_eq!(print("-o wide").lines().next(), print("").lines().next(), "{command}");
    }
    assert!(["json", "yaml", "wide"].iter().all(|name| !folder.path(name).exists()));

    for command in ["crds", "presets images,nodes"] {
        let print = |flag| folder.run(&format!("{command} {flag}")).succeeded().stdout;
        let list: Value = serde_json::from_str(&print("-o json")).unwrap();
        let documents = serde_saphyr::from_multiple::<Value>(&print("")).unwrap();
        assert_eq!((&list["kind"], &list["items"]), (&"List".into(), &documents.into()));
        assert_eq!(print("-o yaml"), print(""));
        assert!(print("-o wide").starts_with("NAME  "));
    }
    folder.write("bad.yaml", resource("Target", "apps", ""));
    let invalid = folder.run("validate --config bad.yaml -o json").failed(2, &[]).stdout;
    let invalid: Value = serde_json::from_str(&invalid).unwrap();
    assert!(invalid["valid"] == false && invalid["errors"][0].is_string(), "{invalid}");
}

#[test]
fn a_format_takes_the_place_of_the_sinks_and_never_becomes_a_folder() {
    let folder = folder();
    let sink = resource("DatabaseSink", "db", "type: sqlite, sqlite: {path: rows.db}");
    folder.write("config/sink.yaml", sink);
    let collect = |flags: &str| folder.run(&format!("collect {SOURCE} {flags}"));
    assert_eq!(collect("-o ndjson").succeeded().items().len(), 4);
    for name in ["name", "jsonpath={.a/b}", "custom-columns=A:.a", "go-template={{.}}"] {
        collect(&format!("-o {name}")).failed(2, &["to jq", &format!("write ./{name}")]);
        folder.run(&format!("query {SOURCE} -o {name}")).failed(2, &["to jq"]);
    }
    collect("-o markdown").failed(2, &["prints table, csv"]);
    collect("-o json --format csv").failed(2, &["different formats"]);
    folder.run(&format!("serve {SOURCE} -o json")).failed(2, &["prints no rows"]);
    folder.run("forget --cluster eu -o config --config config").failed(2, &["none of --config"]);
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 2);

    assert_eq!(collect("-o ./json").succeeded().stdout, "");
    assert!(folder.read("json/inventory/default/apps.yaml").contains("cart:1"));
}

#[test]
fn wide_is_not_cut_to_the_terminal() {
    let folder = folder();
    for command in [format!("collect {SOURCE}"), format!("query {SOURCE} 'SELECT * FROM apps'")] {
        for (flag, is_whole) in [("", false), ("-o wide", true)] {
            let line = format!("$KOLLECT {command} {flag}");
            let (_, screen) = or_skip!(Terminal::run(&folder, 30, &line)).finish();
            assert_eq!(screen.contains("example.com/ledger:1"), is_whole, "{screen}");
        }
    }
}

#[test]
fn all_namespaces_wins_over_one() {
    let folder = folder();
    let count = |flags| folder.run(&format!("collect {SOURCE} {flags}")).succeeded().items().len();
    let flags = ["-n bank -o -", "-Ao -", "-A -n bank -o -", "-n bank --all-namespaces -o -"];
    assert_eq!(flags.map(count), [1, 4, 4, 4]);
    let counted =
        run_with(&folder, &format!("query {SOURCE} -n bank -A"), "SELECT count(*) FROM apps");
    assert!(counted.succeeded().stdout.ends_with("\n4\n"));
    assert_eq!(folder.run("presets nodes -n a -A").stdout, folder.run("presets nodes").stdout);
    folder.run("validate --config config -A").succeeded();
}

#[test]
fn a_selector_matches_what_kubectls_does() {
    let (cluster, folder) = (or_skip!(ControlPlane::start()), folder());
    cluster.apply(&objects());
    let live = format!("--config config --kubeconfig {}", cluster.kubeconfig().display());
    let names = r#"jsonpath={range .items[*]}{.metadata.namespace}/{.metadata.name}{"\n"}{end}"#;
    for selector in [
        "",
        "tier=web",
        "tier == web , env=prod",
        "tier!=db",
        "tier=",
        "tier",
        "! tier",
        "tier in (web, db),env",
        "tier notin(web,),!team",
        "tier in ()",
        "tier=web,tier=db",
        "tier=web,",
        "tier in web",
        "tier in (web",
        "tier=a b",
        "tier=(web)",
        "!tier=web",
        "=web",
    ] {
        let expected =
            cluster.try_kubectl(&["get", "deploy", "-A", "-l", selector, "-o", names], "");
        for source in [&live, SOURCE] {
            let run = run_with(&folder, &format!("collect {source} -o - -l"), selector);
            match &expected {
                Ok(names) => {
                    assert_eq!(run.succeeded().names(), Vec::from_iter(names.lines()), "{selector}")
                }
                Err(_) => drop(run.failed(2, &["--selector", "label"])),
            }
        }
    }
}

#[test]
fn a_selector_adds_to_each_targets_own_and_to_each_rule() {
    let folder = folder();
    let rule =
        |labels| format!("{{gvk: {{group: apps, version: v1, kind: Deployment}}, {labels}}}");
    let rules = [rule("matchLabels: {tier: db}"), rule("matchLabels: {env: dev}")].join(", ");
    let not_db = "labelSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}";
    for (spec, expected) in
        [(not_db.to_owned(), "shop/cart"), (format!("resourceRules: [{rules}]"), "bank/ledger")]
    {
        let target = resource("Target", "apps", &format!("profileRef: apps, {spec}"));
        folder.write("config/all.yaml", profile(IMAGE) + &target);
        let run = |command| folder.run(&format!("{command} {SOURCE} -l env=prod"));
        assert_eq!(run("collect -o -").succeeded().names(), [expected]);
        assert!(run("explain deploy/search -n shop").failed(1, &[]).stdout.contains("env=dev"));
    }
    folder
        .write("config/all.yaml", profile(IMAGE) + &resource("Target", "apps", "labelSelector: 1"));
    folder.run(&format!("collect {SOURCE} -l env")).failed(2, &["labelSelector"]);
}

#[test]
fn a_selector_neither_writes_nor_reads_stored_rows() {
    let folder = folder();
    folder.run(&format!("collect {SOURCE} --sqlite rows.db")).succeeded();
    let run = |command: &str| folder.run(&format!("{command} -l tier=db"));
    for export in ["--sqlite rows.db --prune", "-o out", "-o out --watch"] {
        run(&format!("collect {SOURCE} {export}")).failed(2, &["goes with no export"]);
    }
    let verify = format!("verify {SOURCE} --sqlite rows.db");
    let diff = "diff rows.db from:objects.yaml --config config";
    for command in ["query --sqlite rows.db", "status --sqlite rows.db", diff, &verify] {
        run(command).failed(2, &["stored rows have no labels"]);
    }
    folder.run(diff).failed(0, &["4 equal"]);
    run("diff from:objects.yaml from:objects.yaml --config config").failed(0, &["1 equal"]);
    let mistyped = "diff from:objects.yaml from:objects.yaml --config config -l teir=db";
    folder.run(mistyped).failed(2, &["nothing was compared"]);
}

#[test]
fn a_time_of_day_is_local_and_the_latest_such() {
    let folder = folder();
    let run = |command: &str| Run::of(folder.command(command).env("TZ", "EAST-3"), "");
    run(&format!("collect {SOURCE} --sqlite rows.db")).succeeded();
    let between = Timestamp::from_second(Timestamp::now().as_second() + 1).unwrap();
    wait_until("the next second", || Timestamp::now() > between);
    folder.write("objects.yaml", objects().replace("cart:1", "cart:2"));
    run(&format!("collect {SOURCE} --sqlite rows.db")).succeeded();

    let local = between.to_zoned(jiff::tz::offset(3).to_time_zone()).strftime("%T").to_string();
    run(&format!("diff @{local} @now --sqlite rows.db")).failed(1, &["1 changed"]);
    let status = run(&format!("status --sqlite rows.db --at {local} -o json")).succeeded().stdout;
    assert!(status.contains(&between.to_string()), "{status}");
}

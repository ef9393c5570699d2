//! Faults that an answer must not pass over, each with a real API server and Postgres.

use std::process::Command;

use jiff::Timestamp;
use kollect_testbed::{Process, Proxy, Reply, program, wait_for_eq, wait_until};
use serde_json::Value;

use crate::or_skip;
use crate::support::manifests::{
    IMAGE, apps, deployment, dsn_secret, git_sink, inventory, namespace, postgres_sink, profile,
    resource,
};
use crate::support::{Run, World};

const HISTORY: &str = "history: {enabled: true}, views: true";
const IMAGES: &str = "SELECT cluster, name, image FROM apps ORDER BY 1, 2";

/// Two Deployments, and an inventory that goes to Git and to Postgres with history.
fn start() -> Option<World> {
    let world = World::start()?;
    let secret = dsn_secret(&world.postgres.dsn());
    world.apply(&[namespace("shop", ""), namespace("payments", "")]);
    world.apply(&[deployment("shop", "cart", "cart:1"), deployment("payments", "pay", "pay:1")]);
    let sinks = postgres_sink(HISTORY) + &git_sink(&world.git.url(), "");
    world.apply(&[apps(), secret, sinks, inventory("exportMinInterval: 2s")]);
    Some(world)
}

/// Runs a command on the table.
fn ask(world: &World, arguments: &str, sql: Option<&str>) -> Run {
    let mut command = world.folder.command(arguments);
    Run::of(command.args(["--table", "items", "--postgres", &world.postgres.dsn()]).args(sql), "")
}

fn query(world: &World, flags: &str) -> Run {
    ask(world, &format!("query --format csv {flags}"), Some(IMAGES))
}

/// Waits for a whole answer, and gives its rows.
#[track_caller]
fn whole_answer(world: &World, flags: &str) -> String {
    let mut rows = String::new();
    let outcome = || {
        let run = query(world, flags);
        rows = Vec::from_iter(run.stdout.lines().skip(1)).join(" ");
        if run.code == 0 { String::new() } else { run.stderr }
    };
    wait_for_eq("what keeps the answer from being whole", outcome, "");
    rows
}

fn sources(world: &World, flags: &str) -> Value {
    let printed = ask(world, &format!("status --format json {flags}"), None).stdout;
    serde_json::from_str::<Value>(&printed).unwrap_or_default()["coverage"]["sources"].clone()
}

#[track_caller]
fn wait_for_states(world: &World, expected: &[&str]) {
    let sql = "SELECT cluster || ' ' || state FROM items_coverage ORDER BY 1";
    wait_for_eq("the coverage view", || world.query(sql), expected);
}

fn confirmed_at(world: &World) -> Timestamp {
    sources(world, "")[0]["confirmedAt"].as_str().unwrap().parse().unwrap()
}

/// A time that a later confirmation has covered.
fn confirmed_time(world: &World) -> Timestamp {
    let time = Timestamp::now();
    wait_until("a newer confirmation", || confirmed_at(world) > time);
    time
}

fn operator_with(world: &World, kubeconfig: &std::path::Path) -> Process {
    let flags = "--allow-loopback-sinks --cluster-name prod";
    world.folder.spawn(&format!("operator --kubeconfig {} {flags}", kubeconfig.display()))
}

fn prod(world: &World) -> Process {
    let operator = operator_with(world, world.cluster.kubeconfig());
    wait_for_states(world, &["prod current"]);
    operator
}

#[test]
fn a_killed_operator_spoils_answers_about_its_cluster_until_it_is_forgotten() {
    let world = or_skip!(start());
    let mut operators = ["a", "b", "c"].map(|it| world.operator(&format!("--cluster-name {it}")));
    wait_for_states(&world, &["a current", "b current", "c current"]);
    operators[2].kill();
    wait_for_states(&world, &["a current", "b current", "c stale"]);

    let answer = query(&world, "").failed(1, &["Not whole:", "c last confirmed"]);
    assert!(answer.stdout.contains("c,cart,cart:1"), "{}", answer.stdout);
    assert_eq!(whole_answer(&world, "--cluster a"), "a,cart,cart:1 a,pay,pay:1");
    let manual = include_str!("../../../../docs/coverage.md");
    let (_, sql) = manual.split_once("-- Which clusters are not whole?").unwrap();
    let sql = sql.split_once("```").unwrap().0.replace("inventory_items", "items");
    wait_until("the manual's answer", || world.postgres.psql(&sql).starts_with("c|stale|"));

    ask(&world, "forget --cluster c --yes", None).succeeded();
    assert!(!whole_answer(&world, "").contains("c,cart"));
}

#[test]
fn a_target_that_is_refused_in_a_namespace_is_partial_there() {
    let world = or_skip!(start());
    world.cluster.apply(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: own}\nrules:
- {apiGroups: [kollect.dev, events.k8s.io, networking.k8s.io], resources: ['*'], verbs: ['*']}
- {apiGroups: [''], resources: [namespaces, secrets, events], verbs: ['*']}",
    );
    world.kubectl("create clusterrolebinding own --clusterrole=own --user=alice");
    world.kubectl("create clusterrole apps --verb=list,watch --resource=deployments.apps");
    world.kubectl("-n shop create rolebinding apps --clusterrole=apps --user=alice");
    let target = "profileRef: apps, includedNamespaces: [shop, payments]";
    world.apply(&[resource("Target", "apps", target)]);
    let _operator = operator_with(&world, &world.cluster.kubeconfig_for("alice"));

    let message = world.wait_for_condition("ktgt/apps", "Degraded", "True/ScopeForbidden");
    assert!(message.contains("payments"), "{message}");
    wait_for_states(&world, &["prod partial"]);
    assert_eq!(sources(&world, "")[0]["gaps"][0]["namespace"], "payments");
    query(&world, "").failed(1, &["prod may not list namespace payments"]);
    ask(&world, "diff cluster:prod cluster:prod", None).failed(2, &["payments"]);
    assert_eq!(whole_answer(&world, "-n shop"), "prod,cart,cart:1");

    world.kubectl("-n payments create rolebinding apps --clusterrole=apps --user=alice");
    assert_eq!(whole_answer(&world, ""), "prod,cart,cart:1 prod,pay,pay:1");
}

#[test]
fn a_time_at_which_the_cluster_was_cut_off_is_not_whole() {
    let world = or_skip!(start());
    let proxy = Proxy::start(&world.cluster);
    let _operator = operator_with(&world, &proxy.kubeconfig(world.cluster.kubeconfig()));
    wait_for_states(&world, &["prod current"]);
    let before = confirmed_time(&world);

    proxy.always(|_| true, Reply::Status(503));
    proxy.cut_watches();
    world.apply(&[deployment("shop", "cart", "cart:2")]);
    let during = Timestamp::now();
    wait_for_states(&world, &["prod stale"]);
    proxy.heal();
    wait_for_eq("the table", || world.table(), ["cart=cart:2", "pay=pay:1"]);
    wait_for_states(&world, &["prod current"]);
    let after = confirmed_time(&world);

    let answer = query(&world, &format!("--at {during}")).failed(1, &["Not whole:", "prod"]);
    assert!(answer.stdout.contains("cart:1"));
    assert!(query(&world, &format!("--at {before}")).succeeded().stdout.contains("cart:1"));
    assert!(query(&world, &format!("--at {after}")).succeeded().stdout.contains("cart:2"));
    ask(&world, &format!("diff @{before} @{during}"), None).failed(2, &["prod"]);
}

#[test]
fn a_git_revision_from_while_a_target_failed_is_never_equal_to_another() {
    let world = or_skip!(start());
    let _operator = prod(&world);
    wait_until("the document", || world.document("prod").len() == 2);
    let commit_after = |edit: String| {
        let head = || world.git.git(&["rev-parse", "main"]).trim().to_owned();
        let before = head();
        world.apply(&[edit]);
        wait_until("a commit", || head() != before);
        (before, head())
    };
    let (first, failing) = commit_after(profile("cel:object.spec.mistyped"));
    commit_after(profile(IMAGE));

    let repository = world.git.path().display();
    let diff =
        |a: &str, b: &str| world.folder.run(&format!("diff git:{a} git:{b} --repo {repository}"));
    diff(&first, &failing).failed(2, &["Not whole", "prod"]);
    wait_for_eq("the diff after the repair", || diff(&first, "main").code, 0);
}

#[test]
fn a_frozen_api_server_confirms_nothing() {
    let world = or_skip!(start());
    let _operator = prod(&world);
    confirmed_time(&world);
    let frozen = world.cluster.freeze_api_server();
    let frozen_at = Timestamp::now();

    let state = "SELECT state FROM items_status";
    wait_for_eq("the status table", || world.query(state), ["ClusterUnreachable"]);
    wait_for_states(&world, &["prod stale"]);
    assert!(confirmed_at(&world) < frozen_at);
    query(&world, "").failed(1, &["Not whole:", "prod"]);

    drop(frozen);
    whole_answer(&world, "");
    world.wait_for_condition("ktgt/apps", "Ready", "True/Collecting");
}

#[test]
fn a_restored_backup_is_noticed_and_repaired() {
    let world = or_skip!(start());
    let operator = prod(&world);
    let mut dump = Command::new(or_skip!(program("pg_dump")));
    let dump = Run::of(dump.args(["--data-only", "--inserts", &world.postgres.dsn()]), "");
    let backup = dump.succeeded().stdout;
    world.apply(&[deployment("shop", "cart", "cart:2")]);
    wait_for_eq("the table", || world.table(), ["cart=cart:2", "pay=pay:1"]);
    let changed = Timestamp::now();

    let statements =
        backup.lines().filter(|line| line.starts_with("INSERT") || line.contains("setval"));
    world.postgres.psql(&format!(
        "BEGIN; TRUNCATE items_status, items, items_history, items_coverage_history; {} COMMIT",
        String::from_iter(statements)
    ));
    wait_for_eq("the table", || world.table(), ["cart=cart:2", "pay=pay:1"]);
    assert!(operator.log().contains("not as the last export left them"), "{}", operator.log());
    query(&world, &format!("--at {changed}")).failed(1, &["Not whole:"]);
}

#[test]
fn a_history_that_is_emptied_or_dropped_is_told_of_and_answers_about_it_are_not_whole() {
    let world = or_skip!(start());
    let operator = prod(&world);
    for (times, loss) in [(1, "TRUNCATE items_history"), (2, "DROP TABLE items_history CASCADE")] {
        let before = confirmed_time(&world);
        world.postgres.psql(loss);
        let told = || operator.log().matches("the history lacked the stored rows").count();
        wait_for_eq("the warnings", told, times);
        wait_for_eq(
            "the versions",
            || world.query("SELECT count(*) FROM items_history_v_apps"),
            ["2"],
        );
        query(&world, &format!("--at {before}")).failed(1, &["Not whole:", "history"]);
        let after = confirmed_time(&world);
        assert_eq!(
            whole_answer(&world, &format!("--at {after}")),
            "prod,cart,cart:1 prod,pay,pay:1"
        );
    }
}

#[test]
fn an_idle_cluster_stays_current_with_no_row_no_commit_and_no_history() {
    let world = or_skip!(start());
    let _operator = prod(&world);
    wait_until("the document", || world.document("prod").len() == 2);
    world.audit_writes();
    let stored = || {
        let tables = ["items_history", "items_coverage_history"];
        let counts = tables.map(|table| world.query(&format!("SELECT count(*) FROM {table}")));
        (counts, world.git.git(&["rev-parse", "main"]))
    };
    let before = stored();
    (0..3).for_each(|_| _ = confirmed_time(&world));
    assert_eq!((stored(), world.writes()), (before, Vec::new()));
    assert_eq!(sources(&world, "")[0]["state"], "current");
}

#[test]
fn a_target_that_collect_could_not_list_is_on_record_beside_the_others() {
    let world = or_skip!(start());
    let kind = "targetGVK: {group: example.com, version: v1, kind: Widget}";
    let widgets = resource("Profile", "widgets", kind)
        + &resource("Target", "widgets", "profileRef: widgets");
    world.folder.write("config.yaml", apps() + &widgets);
    let kubeconfig = world.cluster.kubeconfig().display();
    let collect = format!("collect --config config.yaml --kubeconfig {kubeconfig}");
    let states = |file: &str| {
        let printed = world.folder.run(&format!("status --sqlite {file} --format json")).stdout;
        let sources =
            serde_json::from_str::<Value>(&printed).unwrap_or_default()["coverage"]["sources"]
                .take();
        let state = |it: &Value| {
            format!("{} {}", it["target"].as_str().unwrap(), it["state"].as_str().unwrap())
        };
        Vec::from_iter(sources.as_array().into_iter().flatten().map(state))
    };
    world.folder.run(&format!("{collect} --sqlite once.db")).failed(1, &["Widget"]);
    assert_eq!(states("once.db"), ["apps sampled", "widgets failed"]);
    let _watch = world.folder.spawn(&format!("{collect} --sqlite followed.db --watch"));
    wait_for_eq("the states", || states("followed.db"), ["apps current", "widgets failed"]);
}

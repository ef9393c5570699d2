//! `kollect collect --from`, which needs no server.

use std::process::Stdio;

use kollect_testbed::{program, wait_until};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{
    IMAGE, apps, deployment, inventory, postgres_sink, profile, resource,
};
use crate::support::{Folder, Run};

const COLLECT: &str = "collect --config config --from objects.yaml";
const EXPORT: &str = "out/inventory/default/apps.yaml";

fn shop() -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    folder.write(
        "objects.yaml",
        deployment("shop", "web", "web:1") + &deployment("shop", "cart", "cart:1"),
    );
    folder
}

#[test]
fn the_readmes_example_fills_git_and_sqlite_once() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), Folder::new());
    let example = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/quickstart");
    std::os::unix::fs::symlink(example, folder.path("example")).unwrap();
    let collect = "collect --config example/config --from example/cluster.yaml --print";

    let first = folder.run(collect).succeeded();
    assert!(first.stdout.contains(
        "payments     StatefulSet   postgres     payments     3          postgres:17.6\n"
    ));
    assert_eq!(first.stderr.matches("10 written, 0 deleted").count(), 2, "{}", first.stderr);
    assert!(!first.stderr.contains("warning"), "{}", first.stderr);
    let sql = "SELECT name FROM inventory_items_v_workloads WHERE images LIKE '%envoy%' ORDER BY 1";
    assert_eq!(folder.sqlite(&sqlite, "out/inventory.db", sql), "checkout\nledger");
    assert!(
        folder
            .git("out/inventory.git", "show main:prod-eu/default/platform.yaml")
            .contains("team: storefront")
    );

    assert_eq!(folder.run(collect).succeeded().stderr.matches("no row changed").count(), 2);
    assert_eq!(folder.git("out/inventory.git", "rev-list --count main"), "1");
}

#[test]
fn a_dry_run_warns_of_a_refused_setting_and_of_an_inventory_without_a_sink() {
    let folder = shop();
    let configure = |more: &str| {
        let spec = format!("type: sqlite, sqlite: {{path: rows.db}}, {more}");
        let inventory = resource("Inventory", "all", "databaseSinkRefs: [file]");
        folder.write("config/export.yaml", resource("DatabaseSink", "file", &spec) + &inventory);
    };
    let told = |flags: &str| folder.run(&format!("{COLLECT} --dry-run {flags}")).succeeded().stderr;
    configure("");
    assert!(!told("").contains("warning"), "{}", told(""));
    assert!(told("--preset workloads").contains("workloads names no sink"));
    assert!(!told("--preset workloads --print").contains("names no sink"));

    configure("options: {a: b}");
    assert!(told("").contains("default/all to database/file would fail: spec.options.a"));
    assert!(!folder.path("rows.db").exists());
}

#[test]
fn a_dry_run_tells_of_a_partial_export_as_something_that_has_not_happened() {
    let folder = shop();
    folder.run(&format!("{COLLECT} --output out")).succeeded();
    folder.write("objects.yaml", deployment("shop", "web", "web:1"));
    let run = folder.run(&format!("{COLLECT} --output out --dry-run")).succeeded();
    assert!(run.stderr.contains("would be partial: 1 stored row(s)"), "{}", run.stderr);
}

#[test]
fn yaml_is_the_record_of_json_whatever_its_rows_hold() {
    let (folder, long) = (shop(), "word ".repeat(40));
    let images = ["a\n  items: []\n\n", &long, "\u{202e}", "- x"].into_iter().enumerate();
    let image = |(index, image): (usize, &str)| {
        let containers = json!([{"name": "app", "image": image}]);
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": format!("app-{index}")},
            "spec": {"template": {"spec": {"containers": containers}}}})
    };
    for items in [Vec::from_iter(images.map(image)), Vec::new()] {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        folder.write("odd.json", list.to_string());
        let [mut yaml, mut json] = ["yaml", "ndjson"].map(|format| {
            let run = folder.run(&format!("collect --config config --from odd.json -o {format}"));
            serde_saphyr::from_str::<Value>(&run.succeeded().stdout).unwrap()
        });
        for record in [&mut yaml, &mut json] {
            record["envelope"]["exportedAt"].take();
            record["envelope"]["coverage"]["apps"]["confirmedAt"].take();
        }
        assert_eq!(yaml["envelope"]["itemCount"], items.len());
        assert_eq!(yaml, json);
    }
}

#[test]
fn every_format_prints_the_same_rows() {
    let folder = shop();
    let print = |flags: &str| folder.run(&format!("{COLLECT} {flags}")).succeeded().stdout;
    assert_eq!(
        print(""),
        "NAMESPACE   NAME   IMAGE\nshop        cart   cart:1\nshop        web    web:1\n"
    );

    let record: Value = serde_json::from_str(&print("--output -")).unwrap();
    assert_eq!(record["path"], "inventory/default/apps.yaml");
    let items = &record["envelope"]["items"];
    assert_eq!(items[1]["attributes"], json!({"image": "web:1"}));
    let indented = print("--output - --format json");
    assert!(indented.starts_with("[\n  {\n    \"context\": \"\",\n"), "{indented}");
    assert_eq!(serde_json::from_str::<Value>(&indented).unwrap()[0]["envelope"]["items"], *items);
    assert_eq!(
        serde_saphyr::from_str::<Value>(&print("--format yaml")).unwrap()["envelope"]["items"],
        *items
    );
    let uid = items[0]["uid"].as_str().unwrap();
    assert_eq!(
        print("--format csv --cluster-name eu").lines().nth(1).unwrap(),
        format!("eu,default,apps,shop,cart,apps,v1,Deployment,{uid},cart:1")
    );
    folder.run(&format!("{COLLECT} --output out --format csv")).failed(2, &["--print"]);
}

#[test]
fn cluster_data_cannot_steer_a_terminal_or_a_spreadsheet() {
    let folder = shop();
    folder.write(
        "objects.yaml",
        deployment("shop", "web", "IMAGE").replace("IMAGE", r#"=cmd|\"a,b\"\e[2J"#),
    );
    assert!(folder.run(COLLECT).succeeded().stdout.ends_with("=cmd|\"a,b\"\\u{1b}[2J\n"));
    assert!(
        folder
            .run(&format!("{COLLECT} --format csv"))
            .succeeded()
            .stdout
            .contains(",\"'=cmd|\"\"a,b\"\"")
    );
}

#[test]
fn standard_input_is_read_and_must_not_be_empty() {
    let folder = shop();
    let pipe = |input: &str| {
        Run::of(&mut folder.command("collect --config config --from - --output -"), input)
    };
    assert_eq!(pipe(&folder.read("objects.yaml")).succeeded().names(), ["shop/cart", "shop/web"]);
    pipe("\n").failed(2, &["<stdin> holds no Kubernetes object"]);
}

#[test]
fn mistakes_are_named_with_their_place_and_leave_the_last_export() {
    let folder = shop();
    let collect = format!("{COLLECT} --output out");
    folder.run(&collect).succeeded();
    let (exported, objects) = (folder.read(EXPORT), folder.read("objects.yaml"));
    let target = resource("Target", "apps", "profileRef: apps");
    let mistakes: [(&str, String, &[&str]); 11] = [
        (
            "config/all.yaml",
            apps()
                + &resource("Inventory", "apps", "")
                    .replace("{name: apps}", "{name: apps, namespace: other}"),
            &["it holds no KollectTarget"],
        ),
        (
            "objects.yaml",
            "{apiVersion: v1, kind: list, items: [{metadata: {name: web}}]}".to_owned(),
            &["objects.yaml:"],
        ),
        ("objects.yaml", objects.clone() + "---\nkind: [unclosed\n", &["objects.yaml:"]),
        ("config/all.yaml", apps() + "\tspec: {", &["config/all.yaml:"]),
        (
            "config/all.yaml",
            profile("cel:object.spec.(") + &target,
            &["config/all.yaml:2", "KollectProfile default/apps", "spec.attributes[0].path"],
        ),
        (
            "config/all.yaml",
            profile("cel:object.spec.absent") + &target,
            &["2 resource(s) failed", "attribute \"image\""],
        ),
        (
            "config/all.yaml",
            target.clone(),
            &["config/all.yaml:2", "KollectProfile default/apps does not exist"],
        ),
        ("config/all.yaml", apps() + &target, &["is also defined at config/all.yaml:7"]),
        (
            "config/all.yaml",
            apps().replace("KollectTarget", "KollectTaget"),
            &["there is no kind \"KollectTaget\""],
        ),
        (
            "config/all.yaml",
            profile(IMAGE) + &resource("Target", "apps", "profileRef: apps, names: web"),
            &["spec.names"],
        ),
        (
            "config/all.yaml",
            apps() + &resource("Inventory", "apps", "targetRefs: [aps]"),
            &["there is no KollectTarget aps"],
        ),
    ];
    for (file, content, message) in mistakes {
        let good = folder.read(file);
        folder.write(file, content);
        folder.run(&collect).failed(2, message);
        assert_eq!(folder.read(EXPORT), exported);
        folder.write(file, good);
    }
}

#[test]
fn a_missing_sink_or_secret_is_named() {
    let folder = shop();
    folder.write("config/sinks.yaml", postgres_sink("") + &inventory(""));
    folder.run(COLLECT).failed(
        2,
        &["KollectSnapshotSink default/git does not exist", "Secret default/pg is not in --config"],
    );
}

#[test]
fn an_object_that_starts_failing_keeps_its_row_while_others_change() {
    let folder = shop();
    folder.run(&format!("{COLLECT} --output out")).succeeded();
    let broken = deployment("shop", "web", "x").replace(r#"[{name: app, image: "x"}]"#, "[]");
    folder.write("objects.yaml", broken + &deployment("shop", "cart", "cart:2"));
    folder
        .run(&format!("{COLLECT} --output out"))
        .failed(1, &["in shop/web", "1 left as they were"]);
    let file = folder.read(EXPORT);
    assert!(file.contains("web:1") && file.contains("cart:2"), "{file}");
}

#[test]
fn an_unknown_field_draws_a_warning_with_the_nearest_known_one() {
    let folder = shop();
    folder.write(
        "config/all.yaml",
        profile(IMAGE) + &resource("Target", "apps", "profileRef: apps, labelSelecter: {}"),
    );
    let warning = folder.run(COLLECT).succeeded().stderr;
    assert!(
        warning.contains("config/all.yaml:7")
            && warning.contains("labelSelecter")
            && warning.contains("labelSelector"),
        "{warning}"
    );
}

#[test]
fn without_an_inventory_each_target_gets_its_own_file_in_the_sink() {
    let folder = shop();
    let elsewhere = resource("Target", "second", "profileRef: apps")
        .replace("{name: second}", "{name: second, namespace: team}");
    folder.write(
        "config/more.yaml",
        elsewhere
            + &resource("SnapshotSink", "git", "type: git, endpoint: 'file:repo.git', cluster: eu"),
    );
    folder.write("config/spare/old.yaml", resource("Target", "old", "profileRef: gone"));
    assert!(
        folder.run(COLLECT).succeeded().stderr.contains("KollectTarget default/old is passed over")
    );
    for path in ["default/apps", "team/second"] {
        let envelope: Value = serde_json::from_str(
            &folder.git("repo.git", &format!("show main:inventory/{path}.yaml")),
        )
        .unwrap();
        assert_eq!(
            (&envelope["cluster"], &envelope["itemCount"], &envelope["generation"]),
            (&json!("eu"), &json!(2), &Value::Null)
        );
    }
}

#[test]
fn an_export_per_target_does_not_take_an_operators_rows() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), shop());
    folder.write(
        "config/sink.yaml",
        resource("DatabaseSink", "db", "type: sqlite, sqlite: {path: rows.db}"),
    );
    folder.run(COLLECT).succeeded();
    let mut edit = std::process::Command::new(&sqlite);
    Run::of(
        edit.arg(folder.path("rows.db")),
        "UPDATE inventory_items_status SET writer = 'a-uid';",
    )
    .succeeded();
    folder.write("objects.yaml", deployment("shop", "cart", "cart:1"));
    folder.run(COLLECT).failed(2, &["--take-over"]);
    assert_eq!(folder.sqlite(&sqlite, "rows.db", "SELECT count(*) FROM inventory_items"), "2");
}

#[test]
fn watch_follows_files_and_outlasts_a_broken_one() {
    let folder = shop();
    let mut watch = folder.spawn(&format!("{COLLECT} --output out --watch"));
    watch.wait_until("the first export", || folder.read(EXPORT).contains("web:1"));
    folder.write("objects.yaml", "kind: [unclosed\n");
    wait_until("the error", || watch.log().contains("the rows stay as they were"));
    assert!(folder.read(EXPORT).contains("web:1"));

    folder.write("objects.yaml", deployment("shop", "cart", "cart:2"));
    watch.wait_until("the change", || folder.read(EXPORT).contains("cart:2"));
    assert!(!folder.read(EXPORT).contains("web:1"));
    assert!(watch.terminate().success());
}

#[test]
fn watch_does_not_write_a_failing_target_as_empty() {
    let folder = shop();
    folder.write(
        "config/all.yaml",
        profile("cel:object.absent") + &resource("Target", "apps", "profileRef: apps"),
    );
    let mut watch = folder.spawn(&format!("{COLLECT} --output out --watch"));
    wait_until("the error", || watch.log().contains("ExtractionFailed"));
    assert_eq!(watch.terminate().code(), Some(2));
    assert!(!folder.path(EXPORT).exists());
}

#[test]
fn values_at_the_limits_are_read_back_from_git_or_refused() {
    let folder = shop();
    let sink = resource(
        "SnapshotSink",
        "git",
        "type: git, endpoint: 'file:repo.git', serialization: {format: yaml}",
    );
    let target = resource("Target", "apps", "profileRef: apps");
    folder.write("config/all.yaml", profile("cel:[2e19, -1e19, 1.5e20]") + &target + &sink);
    folder.run(COLLECT).succeeded();
    folder.run(&format!("{COLLECT} -n other")).succeeded();
    assert_eq!(folder.git("repo.git", "rev-list --count main"), "1");

    folder.write("config/all.yaml", profile("$.spec") + &target + &sink);
    let nested = format!("{}1{}", "[".repeat(101), "]".repeat(101));
    folder.write("objects.yaml", format!(r#"{{"apiVersion":"apps/v1","kind":"Deployment","metadata":{{"name":"deep"}},"spec":{nested}}}"#));
    folder.run(COLLECT).failed(2, &["nested more than 100 levels"]);
}

#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let folder = Folder::new();
    let mut crds =
        folder.command("crds").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(crds.stdout.take());
    let output = crds.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

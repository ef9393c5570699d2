//! `kollect diff`.

use serde_json::{Value, json};

use super::{apps, collect, json, names, query, shop};
use crate::support::Folder;
use crate::support::manifests::resource;

const BEFORE: &str = "cart=cart:1 old=old:1 web=web:1";
const AFTER: &str = "cart=cart:2 new=new:1 web=web:1";

#[track_caller]
fn assert_the_difference(folder: &Folder, sides: &str) {
    let found: Value = json(folder.run(&format!("diff {sides} --format json")), 1);
    let rows = ["added", "removed", "changed"].map(|kind| names(&found[kind]));
    assert_eq!(rows, ["new", "old", "cart"], "{sides}");
    let change = json!([{"path": "image", "before": "cart:1", "after": "cart:2"}]);
    assert_eq!(found["changed"][0]["changes"], change, "{sides}");
    assert_eq!((&found["equal"], &found["unknown"]), (&json!(1), &json!([])), "{sides}");
}

#[test]
fn folders_files_printed_records_and_manifests_are_compared_attribute_by_attribute() {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    for (name, running) in [("a", BEFORE), ("b", AFTER)] {
        collect(&folder, running, &format!("--output {name} --cluster-name {name}"));
        folder.write(&format!("{name}/README.yaml"), "what: no export");
        folder.write(&format!("{name}-objects.yaml"), folder.read("objects.yaml"));
        for format in ["ndjson", "json", "yaml"] {
            let print =
                format!("collect --config config --from objects.yaml -o - --format {format}");
            folder.write(&format!("{name}.{format}"), folder.run(&print).succeeded().stdout);
        }
    }
    for sides in [
        "a b",
        "a/inventory/default/apps.yaml b",
        "a.ndjson b.json",
        "a.yaml b.ndjson",
        "a from:b-objects.yaml --config config",
    ] {
        assert_the_difference(&folder, sides);
    }
    let text = "~ Deployment shop/cart (target apps)\n      image: \"cart:1\" -> \"cart:2\"\n\
        + Deployment shop/new (target apps)\n- Deployment shop/old (target apps)\n";
    assert_eq!(folder.run("diff a b").failed(1, &["1 added, 1 removed, 1 changed"]).stdout, text);
    assert!(!folder.run("diff a b --ignore image").stdout.contains("cart"));
    assert_eq!(folder.run("diff a a.json").succeeded().stdout, "");
    folder.run("diff a b -n other").failed(2, &["nothing was compared"]);

    folder.run("diff a c").failed(2, &["cannot read c"]);
    folder.run("diff a b-objects.yaml").failed(2, &["no export", "from:PATH"]);
    folder.run("diff a@1h b").failed(2, &["only a SQLite file"]);
    // Half of a file does not mean that the other rows are gone.
    let file = "b/inventory/default/apps.yaml";
    folder.write(file, &folder.read(file)[..300]);
    assert_eq!(folder.run("diff a b").failed(2, &["cannot be read"]).stdout, "");
}

/// The opt-in stores what an earlier release stored without it.
#[test]
fn a_credential_that_was_stored_counts_as_a_difference_but_is_not_shown() {
    let folder = Folder::new();
    let opt_in = "metadata: {annotations: {kollect.dev/allow-secret-extraction: 'true'}, ";
    folder.write("config/all.yaml", apps().replacen("metadata: {", opt_in, 1));
    let running = "cart=oci://me:hunter2@hub/cart";
    let then = collect(&folder, running, "--sqlite rows.db");
    assert!(
        query(&folder, "--sqlite rows.db", "SELECT image FROM apps").stdout.contains("hunter2")
    );
    folder.write("config/all.yaml", apps());
    collect(&folder, running, "--sqlite rows.db");

    let sides = format!("diff rows.db@{then} rows.db");
    for run in [
        folder.run(&sides).failed(1, &["1 changed"]),
        folder.run(&format!("{sides} --format json")).failed(1, &["1 changed"]),
        folder.run(&format!("diff rows.db rows.db@{then} --format json")).failed(1, &["1 changed"]),
        query(&folder, &format!("--sqlite rows.db --at {then}"), "SELECT image FROM apps"),
        query(&folder, "--sqlite rows.db --format json", "SELECT * FROM inventory_items_history"),
    ] {
        let shown = &run.stdout;
        assert!(
            shown.contains("oci://me:[redacted]@hub/cart") && !shown.contains("hunter2"),
            "{run:?}"
        );
    }
}

#[test]
fn revisions_of_a_repository_and_times_in_a_database_are_compared() {
    let folder = Folder::new();
    let git = |name, more| {
        resource("SnapshotSink", name, &format!("type: git, endpoint: 'file:{name}', {more}"))
    };
    let lite = "type: sqlite, sqlite: {path: rows.db}, history: {enabled: true}";
    let refs = "snapshotSinkRefs: [whole, tree], databaseSinkRefs: [lite]";
    let config = [
        apps(),
        git("whole", "pathTemplate: '{cluster}/{namespace}/{name}{extension}'"),
        git("tree", "layout: {mode: split, content: attributes}"),
        resource("DatabaseSink", "lite", lite),
        resource("Inventory", "all", refs),
    ];
    folder.write("config/all.yaml", config.concat());
    let then = collect(&folder, BEFORE, "--cluster-name east");
    collect(&folder, AFTER, "--cluster-name east");
    for sides in [
        "git:HEAD~1 git:main --repo whole",
        "git:HEAD~1 git:HEAD:east/shop --repo tree",
        &format!("rows.db@{then} rows.db"),
        &format!("@{then} @now --config config"),
    ] {
        assert_the_difference(&folder, sides);
    }
    folder.git(".", "clone --quiet tree checkout");
    assert_the_difference(&folder, "git:HEAD~1 checkout/east --repo tree");
    folder.run("diff git:main@0s git:HEAD --repo tree").succeeded();
    folder.run("diff git:main@2d git:HEAD --repo tree").failed(2, &["no commit as old"]);
    folder.run("diff git:nowhere git:HEAD --repo tree").failed(2, &["nowhere"]);
    folder.run("diff rows.db@2d rows.db").failed(2, &["the history starts at"]);
    folder.run("diff rows.db@tuesday rows.db").failed(2, &["is not a time"]);

    // In a fleet's database, each cluster is compared with itself unless two are named.
    let alone = jiff::Timestamp::now();
    folder.write("config/all.yaml", config.concat().replace("whole, tree", ""));
    collect(&folder, BEFORE, "--cluster-name west");
    assert_the_difference(&folder, "cluster:west cluster:east --sqlite rows.db");
    let grown = json(folder.run(&format!("diff rows.db@{alone} rows.db --format json")), 1);
    assert_eq!((names(&grown["added"]), &grown["equal"]), ("cart old web".to_owned(), &json!(3)));
    assert_eq!(grown["added"][0]["cluster"], "west");
    folder
        .run("diff cluster:north cluster:east --sqlite rows.db")
        .failed(2, &["north has reported nothing"]);
}

#[test]
fn a_printed_path_can_be_ignored() {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    collect(&folder, "cart=cart:1", "--output a");
    let export = folder.read("a/inventory/default/apps.yaml");
    let other = export.replace(r#""app":"cart""#, r#""app":"till""#);
    folder.write("b.json", other.replace(r#""uid":""#, r#""uid":"0"#));
    folder.run("diff a b.json --ignore labels.ap,item.uid").failed(1, &["1 changed"]);
    folder.run("diff a b.json --ignore labels.app,item.uid").succeeded();
}

#[test]
fn a_target_that_failed_is_a_doubt_in_what_it_exported() {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    for flags in ["--output good", "--output out", "--sqlite rows.db"] {
        collect(&folder, "cart=cart:1", &format!("{flags} --cluster-name east"));
    }
    collect(&folder, "cart=cart:1", "--output narrow -n shop");
    folder.run("diff good narrow").succeeded();

    let failing = "cel:object.metadata.name == 'web' ? object.no.such : 'cart:1'";
    let path = "'$.spec.template.spec.containers[0].image'";
    folder.write("config/all.yaml", apps().replace(path, &format!("{failing:?}")));
    folder.write("objects.yaml", shop("cart=cart:1 web=web:1"));
    let run = |flags: &str| {
        let source = "--config config --from objects.yaml --cluster-name east";
        folder.run(&format!("collect {source} {flags}")).stdout
    };
    run("--output out");
    run("--sqlite rows.db");
    folder.write("printed.ndjson", run("--output -"));
    for side in ["out", "printed.ndjson", "rows.db", "rows.db@now"] {
        folder.run(&format!("diff good {side}")).failed(2, &["target apps"]);
    }
    query(&folder, "--sqlite rows.db", "SELECT 1").failed(1, &["ExtractionFailed"]);
    folder.run("forget --cluster east --output out --dry-run").succeeded();

    folder.write("config/all.yaml", apps());
    collect(&folder, "cart=cart:1", "--output out --cluster-name east");
    folder.run("diff good out").succeeded();
}

#[test]
fn containers_are_compared_by_name_so_that_a_sidecar_hides_no_other_change() {
    let folder = Folder::new();
    let (before, app) = (shop("cart=cart:1"), "{name: app, ");
    let with_proxy =
        |it: &str| it.replace(app, &format!("{{name: proxy, image: 'envoy:1'}}, {app}"));
    folder.write("a.yaml", &before);
    folder.write("b.yaml", with_proxy(&shop("cart=cart:2")));
    folder.write("c.yaml", with_proxy(&before));
    let diff = |words: &str| folder.run(&format!("diff --preset containers {words}"));

    let text = r#"~ Deployment shop/cart (target containers)
      containers[app].image: "cart:1" -> "cart:2"
      containers[app].tag: "1" -> "2"
      containers[proxy].image: (none) -> "envoy:1"
"#;
    assert_eq!(diff("from:a.yaml from:b.yaml").failed(1, &["1 changed"]).stdout, text);
    let gone = json(diff("from:c.yaml from:a.yaml -o json"), 1);
    let change = json!([{"path": "containers[proxy].image", "before": "envoy:1"}]);
    assert_eq!(gone["changed"][0]["changes"], change);
    for path in ["containers[proxy]", "containers[proxy].image"] {
        diff(&format!("from:a.yaml from:c.yaml --ignore {path}")).succeeded();
    }
}

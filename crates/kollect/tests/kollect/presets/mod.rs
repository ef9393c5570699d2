//! The built-in profiles.

mod cases;
mod clusters;

use kollect_testbed::program;
use serde_json::{Map, Value, json};

use crate::or_skip;
use crate::support::{Folder, Run};

const OBJECTS: &str = include_str!("objects.yaml");
const CUSTOM: &str = include_str!("custom.yaml");

fn expected_rows() -> Value {
    serde_saphyr::from_str(include_str!("rows.yaml")).unwrap()
}

fn with_objects() -> Folder {
    let folder = Folder::new();
    folder.write("objects.yaml", [OBJECTS, CUSTOM].join("---\n"));
    folder
}

fn all_names(folder: &Folder) -> String {
    let list = folder.run("presets").succeeded().stdout;
    let names = Vec::from_iter(list.lines().skip(1).filter_map(|line| line.split(' ').next()));
    assert_eq!(names.len(), 17);
    names.join(",")
}

/// By target and `Kind/name`, without the attributes that are null.
fn rows(run: &Run) -> Value {
    let mut rows = json!({});
    for item in run.items() {
        let text = |field: &str| item[field].as_str().unwrap();
        let attributes = item["attributes"].as_object().unwrap().clone().into_iter();
        rows[text("targetName")][format!("{}/{}", text("kind"), text("name"))] =
            Map::from_iter(attributes.filter(|(_, value)| !value.is_null())).into();
    }
    rows
}

#[test]
fn each_gives_its_rows_and_so_do_its_printed_manifests() {
    let folder = with_objects();
    let names = all_names(&folder);
    let built_in = folder.run(&format!("collect --preset {names} --from objects.yaml --output -"));
    let built_in = built_in.succeeded();
    assert_eq!(built_in.stderr, "");
    for (preset, expected) in expected_rows().as_object().unwrap() {
        assert_eq!(&rows(&built_in)[preset], expected, "{preset}");
    }

    folder.write("config/all.yaml", folder.run(&format!("presets {names}")).succeeded().stdout);
    let validated = folder.run("validate --strict --config config").succeeded();
    assert!(!validated.stderr.contains("warning"), "{}", validated.stderr);
    let printed = folder.run("collect --config config --from objects.yaml --output -").succeeded();
    assert_eq!(printed.items(), built_in.items());

    folder.run("collect --preset image").failed(2, &["a similar value exists: 'images'"]);
    folder.run("collect --from objects.yaml").failed(2, &["--preset", "--config"]);
}

#[test]
fn their_views_are_typed() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), with_objects());
    folder
        .run("collect --preset nodes --preset workloads --from objects.yaml --sqlite db")
        .succeeded();
    let query = |sql| folder.sqlite(&sqlite, "db", sql);
    assert_eq!(query("SELECT cpus * 2, memory_bytes >> 30 FROM inventory_items_v_nodes"), "7.0|16");
    assert_eq!(
        query("SELECT team, sum(replicas - ready) FROM inventory_items_v_workloads GROUP BY 1"),
        "platform|1\nstorefront|3"
    );
}

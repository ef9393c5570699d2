//! Objects as real clusters and repositories hold them.

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_testbed::{program, wait_for_eq};
use serde_json::{Map, Value, json};

use super::{CUSTOM, OBJECTS, all_names, rows};
use crate::or_skip;
use crate::support::{Folder, repository};

fn entries(map: &Value) -> &Map<String, Value> {
    map.as_object().unwrap()
}

#[test]
fn each_case_gives_its_rows() {
    let inputs = repository().join("crates/kollect/tests/kollect/presets/cases");
    let cases: Value = serde_saphyr::from_str(include_str!("cases.yaml")).unwrap();
    assert_eq!(entries(&cases).len(), inputs.read_dir().unwrap().count());
    let folder = Folder::new();
    for (case, presets) in entries(&cases) {
        folder.write("in.yaml", std::fs::read(inputs.join(format!("{case}.yaml"))).unwrap());
        for (preset, expected) in entries(presets) {
            let run = folder.run(&format!("collect --preset {preset} --from in.yaml --output -"));
            let mut got = rows(&run.succeeded())[preset].take();
            for (object, attributes) in got.as_object_mut().unwrap() {
                let matters = |name: &String| expected[object].get(name).is_some();
                attributes.as_object_mut().unwrap().retain(|name, _| matters(name));
            }
            assert_eq!(&got, expected, "{case} with {preset}");
        }
    }
}

/// The pointer of each list and map below the object's `metadata`, `spec` and `status`.
fn collections(value: &Value, pointer: &str, found: &mut Vec<(String, String)>) {
    let items = value.as_array().into_iter().flatten().enumerate();
    items.for_each(|(index, item)| collections(item, &format!("{pointer}/{index}"), found));
    for (key, item) in value.as_object().into_iter().flatten() {
        let is_required = pointer.is_empty() && ["metadata", "spec"].contains(&key.as_str());
        // A role's rules are copied as they are.
        if (item.is_array() || item.is_object()) && !is_required && !pointer.starts_with("/rules") {
            found.push((pointer.to_owned(), key.clone()));
        }
        collections(item, &format!("{pointer}/{}", key.replace('/', "~1")), found);
    }
}

#[test]
fn a_null_list_or_map_is_an_absent_one() {
    let (mut with_null, mut without) = (String::new(), String::new());
    for object in serde_saphyr::from_multiple::<Value>(&[OBJECTS, CUSTOM].join("---\n")).unwrap() {
        let mut found = Vec::new();
        collections(&object, "", &mut found);
        for (index, (parent, key)) in found.iter().enumerate() {
            let mut copy = object.clone();
            let name = format!("{}-{index}", object["metadata"]["name"].as_str().unwrap());
            copy["metadata"]["name"] = name.into();
            copy.pointer_mut(parent).unwrap()[key] = Value::Null;
            with_null += &format!("{copy}\n");
            copy.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(key);
            without += &format!("{copy}\n");
        }
    }
    let folder = Folder::new();
    let collect = format!("collect --preset {} --from in.json --output -", all_names(&folder));
    let [with_null, without] = [with_null, without].map(|input| {
        folder.write("in.json", input);
        rows(&folder.run(&collect).succeeded())
    });
    for (preset, expected) in entries(&without) {
        assert_eq!(&with_null[preset], expected, "{preset}");
    }
    assert!(entries(&without["containers"]).len() > 50);
}

/// The revisions of one release, numbered from 1, as Helm's ConfigMap driver stores them.
fn revisions(release: &str, statuses: &[&str]) -> String {
    let revision = |(status, number): (&&str, u8)| {
        let stored = json!({"name": release, "version": number, "info": {"status": status}});
        let labels = json!({"owner": "helm", "name": release, "status": status, "version": number.to_string()});
        let name = format!("sh.helm.release.v1.{release}.v{number}");
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "labels": labels},
            "data": {"release": BASE64_STANDARD.encode(stored.to_string())}});
        format!("{map}\n")
    };
    statuses.iter().zip(1..).map(revision).collect()
}

#[test]
fn a_helm_release_has_its_newest_revision_and_the_one_that_is_deployed() {
    let (sqlite, folder) = (or_skip!(program("sqlite3")), Folder::new());
    let others = [
        revisions("gone", &["failed", "uninstalled"]),
        revisions("back", &["deployed", "uninstalled", "failed"]),
        revisions("many", &[["failed"; 9].as_slice(), &["deployed"]].concat()),
    ];
    let write = |statuses| folder.write("in.json", others.concat() + &revisions("cart", statuses));
    let query = "SELECT release || revision FROM inventory_items_v_helm_releases ORDER BY 1";
    let stored = || folder.sqlite(&sqlite, "db", query).replace('\n', " ");
    let query_is = |expected: &str| wait_for_eq("the revisions", stored, expected);

    write(&["superseded", "deployed", "failed", "pending-upgrade"]);
    let _watch = folder.spawn("collect --preset helm-releases --from in.json --sqlite db --watch");
    query_is("back3 cart2 cart4 many10");
    // Deleting the revision of an upgrade that hangs is the usual remedy.
    write(&["superseded", "deployed", "failed"]);
    query_is("back3 cart2 cart3 many10");
    write(&["superseded", "superseded", "failed", "deployed"]);
    query_is("back3 cart4 many10");
}

#[test]
fn every_preset_takes_the_team_from_the_keys_that_are_given() {
    let folder = Folder::new();
    let annotated = OBJECTS.replace(
        "  labels: {team: storefront, pod-",
        "  annotations: {example.com/team-name: till}\n  labels: {pod-",
    );
    folder.write("in.yaml", [&annotated, CUSTOM].join("---\n"));
    let collect = format!("collect --preset {} --from in.yaml --output -", all_names(&folder));
    let teams = |keys: &str| {
        let all = rows(&folder.run(&format!("{collect} {keys}")).succeeded());
        let teams = entries(&all).values().flat_map(|rows| entries(rows).values());
        Vec::from_iter(teams.filter_map(|row| Some(row["team"].as_str()?.to_owned())))
    };
    let (usual, given) = (teams(""), teams("--team-key example.com/team-name,team"));
    assert!(usual.iter().all(|team| team == "platform"), "{usual:?}");
    assert_eq!(given.iter().filter(|team| *team == "platform").count(), usual.len());
    assert!(given.iter().filter(|team| *team == "till").count() > 40, "{given:?}");
}

#[test]
fn a_presets_custom_kinds_are_namespaced_in_files_that_name_no_namespace() {
    let folder = Folder::new();
    let placeless = CUSTOM.replace(", namespace: shop}", "}").replace(", namespace: argocd}", "}");
    folder.write("in.yaml", placeless);
    let collect =
        format!("collect --preset {} --from in.yaml -n bank --output -", all_names(&folder));
    let names = folder.run(&collect).succeeded().names();
    assert!(names.len() > 15 && names.iter().all(|name| name.starts_with("bank/")), "{names:?}");

    folder.write("in.yaml", OBJECTS);
    let run = folder.run("collect --preset certificates --from in.yaml");
    run.failed(0, &["the input holds no cert-manager.io/* Certificate"]);
}

#[test]
fn neither_explain_nor_a_selector_takes_a_past_helm_revision_for_current() {
    let folder = Folder::new();
    folder.write("in.json", revisions("cart", &["failed", "deployed", "failed"]));
    let explain = |number| {
        folder.run(&format!(
            "explain --preset helm-releases --from in.json cm/sh.helm.release.v1.cart.v{number}"
        ))
    };
    assert_eq!([1, 2, 3].map(|number| explain(number).code), [1, 0, 0]);
    assert!(explain(1).stdout.contains("excluded: it is a past revision"));
    let collect = |labels| {
        folder.run(&format!("collect --preset helm-releases --from in.json -o ndjson -l {labels}"))
    };
    collect("status=failed").failed(2, &["past ones pass for current"]);
    assert_eq!(collect("name=cart").succeeded().items().len(), 2);
}

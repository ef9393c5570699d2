//! What `collect` leaves in files, a stream or its output about what it did not collect.

use kollect_testbed::{GitRepo, wait_for_eq};
use serde_json::{Value, json};

use super::{json, shop};
use crate::support::Folder;
use crate::support::manifests::{apps, deployment, git_sink, resource};

const COLLECT: &str = "collect --config config --from objects.yaml --prune --cluster-name east";
const DOCUMENT: &str = "east/default/numbers.ndjson";

/// The target `apps`, and `numbers`, which fails on every image that is no number.
fn two_targets(sinks: &str) -> Folder {
    let spec = "targetGVK: {group: apps, version: v1, kind: Deployment}, \
        attributes: [{name: number, path: 'cel:int(object.spec.template.spec.containers[0].image)'}]";
    let numbers = resource("Profile", "numbers", spec)
        + &resource("Target", "numbers", "profileRef: numbers");
    let folder = Folder::new();
    folder.write("config/all.yaml", apps() + &numbers + sinks);
    folder.write("objects.yaml", shop("cart=x web=x"));
    folder
}

fn envelope(folder: &Folder, name: &str) -> Value {
    serde_json::from_str(&folder.read(&format!("out/inventory/default/{name}"))).unwrap()
}

#[test]
fn an_inventory_that_collects_nothing_is_on_record_and_never_looks_empty() {
    let repo = GitRepo::bare();
    let folder = two_targets(&git_sink(&repo.url(), ""));
    let collect = |running: &str, code: i32| {
        folder.write("objects.yaml", shop(running));
        for destination in ["", "--output out"] {
            folder.run(&format!("{COLLECT} {destination}")).failed(code, &[]);
        }
        folder.run("status --config config --sink git").failed(code, &[]);
        let revisions = format!("diff git:main git:main --repo {}", repo.path().display());
        for diff in [&revisions, "diff out out"] {
            folder.run(diff).failed(2 * code, &[]);
        }
    };
    let has = |name: &str| folder.path("out/inventory/default").join(name).exists();

    collect("cart=x web=x", 1);
    assert_eq!((repo.file(DOCUMENT), has("numbers.yaml")), (None, false));
    assert_eq!(envelope(&folder, "numbers.failed")["incomplete"], json!(["numbers"]));
    let commits = repo.commit_count();
    collect("cart=x web=x", 1);
    assert_eq!(repo.commit_count(), commits);

    collect("cart=1 web=2", 0);
    assert!(!has("numbers.failed"));
    let stored =
        || (repo.file(DOCUMENT).unwrap(), envelope(&folder, "numbers.yaml")["items"].take());
    let before = stored();
    collect("cart=x", 1);
    assert_eq!(stored(), before);
}

#[cfg(all(feature = "buckets", feature = "nats"))]
#[test]
fn a_bucket_and_a_stream_record_an_inventory_that_collects_nothing() {
    use kollect_testbed::{Minio, Nats, ObjectServer};

    let (minio, nats) = (crate::or_skip!(Minio::start()), crate::or_skip!(Nats::start("")));
    minio.create_bucket("data");
    let keys = format!("accessKeyID: {}, secretAccessKey: {}", Minio::KEY_ID, minio.secret_key());
    let bucket = format!("type: s3, endpoint: '{}/data', secretRef: {{name: keys}}", minio.url());
    let stream = format!("nats: {{url: 'nats://{}', stream: rows, subject: rows}}", nats.address);
    let sinks = [
        format!(
            "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: keys}}\nstringData: {{{keys}}}\n"
        ),
        resource("SnapshotSink", "s3", &bucket),
        resource("EventSink", "nats", &format!("type: nats, mode: Changes, {stream}")),
    ];
    let folder = two_targets(&sinks.concat());
    folder.run(COLLECT).failed(1, &[]);
    for sink in ["s3", "nats"] {
        folder.run(&format!("status --config config --sink {sink}")).failed(1, &["Not whole"]);
    }
    let keys = Vec::from_iter(minio.list("data").into_keys().filter(|it| it.contains("numbers")));
    assert_eq!(keys, [".kollect/east/default/numbers/s3.record"]);

    minio.put("data", &keys[0], b"");
    folder.run("status --config config --sink s3").failed(1, &["east cannot be read in full"]);
    folder.write("objects.yaml", shop("cart=1 web=2"));
    folder.run(COLLECT).succeeded();
    folder.run("status --config config --sink s3").succeeded();
}

#[test]
fn watch_records_an_inventory_that_collects_nothing() {
    let repo = GitRepo::bare();
    let folder = two_targets(&git_sink(&repo.url(), ""));
    let _watch = folder.spawn(&format!("{COLLECT} --watch"));
    let lines = || folder.run("status --config config --sink git --format ndjson").stdout;
    wait_for_eq("the sources", || lines().lines().count(), 2);
    assert_eq!(repo.file(DOCUMENT), None);

    folder.write("objects.yaml", shop("cart=1"));
    wait_for_eq("the document", || repo.file(DOCUMENT).is_some(), true);
}

#[test]
fn printed_records_name_the_targets_that_collected_nothing() {
    let folder = two_targets("");
    for format in ["ndjson", "json", "yaml"] {
        let run = folder.run(&format!("{COLLECT} --output - --format {format}")).failed(1, &[]);
        folder.write("printed", &run.stdout);
        folder.run("diff printed printed").failed(2, &["Not whole", "namespace shop"]);
        folder.run("diff printed printed --target apps").succeeded();
    }
    let record = json(folder.run(&format!("{COLLECT} --output -")), 1);
    assert_eq!([&record["targetName"], &record["failed"][0]["targetName"]], ["apps", "numbers"]);
}

fn three_namespaces(repo: &GitRepo) -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps() + &git_sink(&repo.url(), ""));
    folder.write("objects.yaml", ["a", "b", "c"].map(|it| deployment(it, "web", "1")).concat());
    folder
}

#[test]
fn runs_for_one_namespace_each_add_up() {
    let repo = GitRepo::bare();
    let folder = three_namespaces(&repo);
    for flags in ["-n a", "-n b", "-n a --output out", "-n b --output out"] {
        folder.run(&format!("{COLLECT} {flags}")).succeeded();
    }
    let status = json(folder.run("status --config config --sink git --format json"), 0);
    for it in
        [&status["coverage"]["sources"][0], &envelope(&folder, "apps.yaml")["coverage"]["apps"]]
    {
        assert_eq!(
            (&it["state"], &it["includedNamespaces"]),
            (&json!("sampled"), &json!(["a", "b"]))
        );
    }
}

#[test]
fn a_run_for_one_namespace_leaves_a_folder_without_coverage_unrecorded() {
    let folder = three_namespaces(&GitRepo::bare());
    folder.run(&format!("{COLLECT} --output out")).succeeded();
    let mut earlier = envelope(&folder, "apps.yaml");
    earlier.as_object_mut().unwrap().remove("coverage").unwrap();
    folder.write("out/inventory/default/apps.yaml", earlier.to_string());

    folder.run(&format!("{COLLECT} --output out -n a")).succeeded();
    folder.run("diff out out").failed(0, &["unrecorded"]);
}

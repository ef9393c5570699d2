//! Secrets stay secret, and Helm's releases are read from them all the same.

mod scrubbing;

use std::process::Command;

use kollect_testbed::{program, wait_for_eq, wait_until};
use serde_json::json;

use crate::or_skip;
use crate::support::manifests::{inventory, resource};
use crate::support::{Run, World};

const PLAIN: &str = "hunter2-pin";
const ENCODED: &str = "aHVudGVyMi1waW4=";
const OPT_IN: &str = "kollect.dev/allow-secret-extraction: 'true'";

fn annotated(manifest: String, annotations: &str) -> String {
    manifest.replacen("metadata: {", &format!("metadata: {{annotations: {{{annotations}}}, "), 1)
}

/// A profile and a target of one name. The target selects only the Secret `vault`.
fn attempt(name: &str, kind: &str, profile_fields: &str, annotations: &str) -> String {
    let profile = resource(
        "Profile",
        name,
        &format!("targetGVK: {{version: v1, kind: {kind}}}, {profile_fields}"),
    );
    annotated(profile, annotations)
        + &resource("Target", name, &format!("profileRef: {name}, names: [vault]"))
}

fn reading(path: &str) -> String {
    format!("attributes: [{{name: image, path: {path:?}}}]")
}

/// `kubectl apply` also copies the values into the last-applied annotation.
fn vault() -> String {
    format!(
        "---\napiVersion: v1\nkind: Secret\nmetadata: {{name: vault}}\nstringData: {{pin: {PLAIN}}}\n"
    )
}

/// Each of these is valid, and would show the values if it could see them.
fn attempts() -> String {
    let paths = [
        "{@}",
        "$.*",
        "$..pin",
        "$.metadata.annotations",
        "{.metadata.annotations.*}",
        "cel:object",
        "cel:object['da' + 'ta']",
        "cel:object.map(key, object[key])",
        "cel:int(object.metadata.annotations['kubectl.kubernetes.io/last-applied-configuration'])",
    ];
    let kinds = ["Secret", "secret", "SECRET"].iter().cycle();
    let by_path = paths
        .iter()
        .zip(kinds)
        .enumerate()
        .map(|(n, (path, kind))| attempt(&format!("path-{n}"), kind, &reading(path), ""));
    let whole = "export: {mode: Resource, include: All, prune: {defaults: false}}";
    let by_rule = |name: &str, policy: &str| {
        resource(
            "Target",
            name,
            &format!(
                "profileRef: maps, resourceRules: [{{gvk: {{group: core, version: v1, kind: secret}}, matchPolicy: {policy:?}}}]"
            ),
        )
    };
    by_path.collect::<String>()
        + &attempt("whole", "Secret", whole, "kollect.dev/allow-full-resource-export: 'true'")
        + &attempt("maps", "ConfigMap", &reading("$.data"), "")
        + &by_rule("by-rule", "object.metadata.name == 'vault'")
        + &by_rule("guess", &format!("object.data.pin == '{ENCODED}'"))
}

#[track_caller]
fn assert_hidden(text: &str) {
    assert!(!text.contains(PLAIN) && !text.contains(ENCODED), "{text}");
}

#[test]
fn without_the_opt_in_no_spelling_shows_a_secrets_values() {
    let world = or_skip!(World::start());
    let refused = attempt("refused", "secret", &reading("{.data.pin}"), "");
    world.apply(&[vault(), attempts(), refused, world.sinks(""), inventory("")]);
    let operator = world.operator("");
    assert!(
        world
            .wait_for_condition("ktgt/refused", "Degraded", "True/InvalidProfile")
            .contains("allow-secret-extraction")
    );
    let targets = || world.query("SELECT target_name FROM items ORDER BY 1").join(" ");
    wait_for_eq(
        "the rows",
        targets,
        "by-rule path-0 path-1 path-2 path-3 path-4 path-5 path-7 whole",
    );
    world.wait_for_condition("ktgt/path-8", "Degraded", "True/ExtractionFailed");
    wait_until("the document", || world.git.git(&["log", "-p", "--all"]).contains("by-rule"));

    assert_hidden(&world.postgres.psql("SELECT items::text FROM items"));
    assert_hidden(&world.git.git(&["log", "-p", "--all"]));
    assert_hidden(&world.kubectl("get ktgt,kprof,kinv -o jsonpath={.items[*].status}"));
    assert_hidden(&world.kubectl("get events -o json"));
    assert_hidden(&operator.log());

    world.folder.write("config/all.yaml", attempts());
    world.folder.write("objects.yaml", vault());
    for source in [
        "--from objects.yaml".to_owned(),
        format!("--kubeconfig {}", world.cluster.kubeconfig().display()),
    ] {
        let run = world
            .folder
            .run(&format!("collect --config config --output - {source}"))
            .failed(1, &["path-8"]);
        assert!(
            run.items().len() >= 9 && run.items().iter().all(|item| item["targetName"] != "guess")
        );
        assert_hidden(&(run.stdout + &run.stderr));
    }
}

#[test]
fn the_opt_in_gives_the_values_and_withdrawing_it_takes_them_back() {
    let world = or_skip!(World::start());
    world.apply(&[
        vault(),
        attempt("pins", "Secret", &reading("$.data.pin"), OPT_IN),
        world.sinks(""),
        inventory(""),
    ]);
    let _operator = world.operator("");
    world.wait_for_both(&[&format!("vault={ENCODED}")]);
    world.kubectl("annotate kprof/pins kollect.dev/allow-secret-extraction-");
    world.wait_for_both(&[]);
}

#[test]
fn releases_that_helm_stored_give_a_row_per_revision() {
    let (helm, world) = (or_skip!(program("helm")), or_skip!(World::start()));
    let folder = &world.folder;
    folder.write("chart/templates/map.yaml", "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ledger}\ndata: {tag: {{ .Values.tag | quote }}}\n");
    for (verb, version) in [("install", "1.0.0"), ("upgrade", "1.1.0")] {
        folder.write(
            "chart/Chart.yaml",
            format!("apiVersion: v2\nname: books\nversion: {version}\nappVersion: v{version}\n"),
        );
        let mut command = Command::new(&helm);
        command
            .env("HOME", folder.path(""))
            .env("KUBECONFIG", world.cluster.kubeconfig())
            .args([verb, "ledger"])
            .arg(folder.path("chart"));
        Run::of(command.args(["--set", &format!("tag=t{version},dbPassword={PLAIN}")]), "")
            .succeeded();
    }
    let collect = |fields: &[&str], annotations: &str| {
        let attributes = Vec::from_iter(
            fields.iter().map(|field| format!("{{name: {field}, path: 'helm:release.{field}'}}")),
        );
        let spec = format!(
            "targetGVK: {{version: v1, kind: Secret}}, attributes: [{}]",
            attributes.join(", ")
        );
        let target = resource(
            "Target",
            "helm",
            "profileRef: helm, labelSelector: {matchLabels: {owner: helm}}",
        );
        folder.write(
            "config/all.yaml",
            annotated(resource("Profile", "helm", &spec), annotations) + &target,
        );
        folder.run(&format!(
            "collect --config config --output - --kubeconfig {}",
            world.cluster.kubeconfig().display()
        ))
    };

    let items = collect(
        &["releaseName", "chartName", "chartVersion", "appVersion", "revision", "status"],
        "",
    )
    .succeeded()
    .items();
    let revision = |revision: u8, version: &str, status: &str| json!({"releaseName": "ledger", "chartName": "books", "chartVersion": version, "appVersion": format!("v{version}"), "revision": revision, "status": status});
    let attributes = Vec::from_iter(items.iter().map(|item| item["attributes"].clone()));
    assert_eq!(attributes, [revision(1, "1.0.0", "superseded"), revision(2, "1.1.0", "deployed")]);

    collect(&["config"], "").failed(2, &["allow-secret-extraction"]);
    collect(&["manifest"], OPT_IN).failed(2, &["spec.attributes[0].path"]);
    assert_eq!(
        collect(&["config"], OPT_IN).succeeded().items()[1]["attributes"]["config"],
        json!({"tag": "t1.1.0", "dbPassword": {"reason": "sensitive-key", "redacted": true}})
    );
}

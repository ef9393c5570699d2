//! `kollect explain`.

use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{IMAGE, apps, deployment, namespace, profile, resource};
use crate::support::{Folder, World};

fn labelled(manifest: String, labels: &str) -> String {
    manifest.replacen("metadata: {", &format!("metadata: {{labels: {{{labels}}}, "), 1)
}

fn account(folder: &Folder, arguments: &str) -> Value {
    let run = folder.run(&format!("explain {arguments} --format json"));
    let accounts: Value = serde_json::from_str(&run.stdout).expect(&run.stderr);
    assert_eq!(run.code, i32::from(accounts[0]["inInventory"] != true), "{}", run.stderr);
    accounts[0].clone()
}

fn of_target<'a>(account: &'a Value, key: &str) -> &'a Value {
    account["targets"].as_array().unwrap().iter().find(|it| it["target"] == key).unwrap()
}

const RULE: &str = "gvk: {group: apps, version: v1, kind: Deployment}";

#[test]
fn it_names_what_decided_and_agrees_with_collect_on_every_object() {
    let rules = format!(
        "resourceRules: [{{gvk: {{version: v1, kind: Pod}}}}, {{{RULE}, matchLabels: {{tier: db}}}}, \
         {{{RULE}, namespaceSelector: {{matchLabels: {{env: dev}}}}}}, {{{RULE}, matchPolicy: object.spec.paused}}, \
         {{{RULE}, matchPolicy: \"object.metadata.name == 'eager'\"}}]"
    );
    let filters = [
        ("plain", "", "it passes every filter"),
        ("included", "includedNamespaces: [lab]", "shop is not in spec.includedNamespaces (lab)"),
        ("excluded", "excludedNamespaces: [shop]", "shop is in spec.excludedNamespaces"),
        (
            "selected",
            "namespaceSelector: {matchLabels: {env: dev}}",
            "wants env=dev, and namespace shop has env=prod",
        ),
        (
            "deselected",
            "namespaceExcludeSelector: {matchLabels: {env: prod}}",
            "matches spec.namespaceExcludeSelector (env=prod)",
        ),
        (
            "labels",
            "labelSelector: {matchLabels: {tier: db}}",
            "spec.labelSelector wants tier=db, and it has no label tier",
        ),
        ("names", "names: [shy]", "not in spec.names (shy)"),
        ("opt-in", "watchMode: OptIn", "spec.watchMode is OptIn"),
        ("paused", "suspend: true", "spec.suspend is true"),
        (
            "rules",
            &rules,
            "spec.resourceRules[1] wants tier=db, and it has no label tier; \
            spec.resourceRules[2].namespaceSelector wants env=dev, and the namespace has env=prod; \
            spec.resourceRules[3].matchPolicy fails, which counts as false: no such key: `paused`",
        ),
    ];
    let folder = Folder::new();
    let targets = filters
        .map(|(name, spec, _)| resource("Target", name, &format!("profileRef: apps, {spec}")));
    folder.write(
        "config/all.yaml",
        profile(IMAGE) + &targets.concat() + &resource("Inventory", "all", ""),
    );
    folder.write("config/scope.yaml", resource("Scope", "limits", "deniedNamespaces: [vault]"));
    let objects = [
        ("shop", "cart", ""),
        ("shop", "shy", "kollect.dev/watch: disabled"),
        ("quiet", "web", ""),
        ("quiet", "eager", "kollect.dev/watch: enabled"),
        ("lab", "db", "tier: db"),
        ("vault", "keys", ""),
    ];
    let namespaces = namespace("shop", "env: prod")
        + &namespace("lab", "env: dev")
        + &namespace("quiet", "kollect.dev/watch: disabled");
    let deployments =
        objects.map(|(home, name, labels)| labelled(deployment(home, name, "app:1"), labels));
    folder.write("objects.yaml", namespaces + &deployments.concat());

    let source = "--config config --from objects.yaml";
    let rows = folder.run(&format!("collect {source} --output -")).items();
    let accounts = objects
        .map(|(home, name, _)| account(&folder, &format!("deploy/{name} -n {home} {source}")));
    for (account, (target, ..)) in accounts.iter().flat_map(|it| filters.map(|filter| (it, filter)))
    {
        let has_row =
            rows.iter().any(|row| row["name"] == account["name"] && row["targetName"] == target);
        let verdict = &of_target(account, &format!("default/{target}"))["verdict"];
        assert_eq!(verdict == "collected", has_row, "{target}: {account}");
    }
    let says = |object: usize, target: &str, words: &str| {
        let reason =
            of_target(&accounts[object], &format!("default/{target}"))["reason"].as_str().unwrap();
        assert!(reason.contains(words), "{words:?} is not in {reason:?}");
    };
    filters.iter().for_each(|(target, _, words)| says(0, target, words));
    says(1, "plain", "it has the label kollect.dev/watch=disabled");
    says(2, "plain", "namespace quiet has the label kollect.dev/watch=disabled");
    says(3, "rules", "spec.resourceRules[4] matches");
    says(5, "plain", "KollectScope default/limits does not allow namespace vault");

    folder
        .run(&format!("explain deploy/cart {source}"))
        .failed(2, &["no Deployment default/cart", "--namespace"]);
    folder.run(&format!("explain svc/cart {source}")).failed(2, &["pods, deployments.apps"]);
    folder.run("explain cart").failed(2, &["deployment/cart"]);
}

#[test]
fn each_attribute_shows_its_value_or_error_and_a_secret_stays_guarded() {
    let folder = Folder::new();
    let attributes = "[{name: broken, path: 'cel:object.nothing'}, {name: spare, path: 'cel:object.nothing', optional: true}, \
        {name: absent, path: $.spec}, {name: note, path: $.metadata.annotations.note}, {name: whole, path: 'cel:object'}]";
    let secrets = resource(
        "Profile",
        "secrets",
        &format!("targetGVK: {{version: v1, kind: Secret}}, attributes: {attributes}"),
    );
    folder.write(
        "config/all.yaml",
        apps() + &secrets + &resource("Target", "secrets", "profileRef: secrets"),
    );
    folder.write("objects.yaml", r#"{apiVersion: v1, kind: Secret, metadata: {name: pin, annotations: {note: "a\e[2J"}}, data: {code: aHVudGVyMg==}}"#);
    let text =
        folder.run("explain secrets/pin --config config --from objects.yaml").failed(1, &[]).stdout;
    for line in [
        "Secret default/pin is not in the inventory.",
        "KollectTarget default/secrets (profile secrets)",
        "  failing: attribute \"broken\": no such key",
        "    broken   error: no such key",
        "    spare    (left out, as it is optional) no such key",
        "    absent   (no value)",
        "    note     a\\u{1b}[2J",
        "    whole    {\"apiVersion\":\"v1\"",
        "Targets of other kinds: default/apps",
    ] {
        assert!(text.lines().any(|it| it.starts_with(line)), "{line:?} is not in:\n{text}");
    }
    assert!(!text.contains("aHVudGVyMg") && !text.contains('\x1b'), "{text}");
}

#[test]
fn without_a_config_it_follows_the_clusters_resources_and_the_operators_word() {
    let world = or_skip!(World::start());
    world.apply(&[
        namespace("shop", ""),
        deployment("shop", "cart", "cart:1"),
        deployment("default", "web", "web:1"),
        apps(),
    ]);
    let kubeconfig = format!("--kubeconfig {}", world.cluster.kubeconfig().display());
    let explain = |object: &str| account(&world.folder, &format!("{object} {kubeconfig}"));
    let obstacles = explain("deploy/web")["targets"][0]["obstacles"].to_string();
    assert!(
        obstacles.contains("no operator has acted")
            && obstacles.contains("no KollectInventory holds"),
        "{obstacles}"
    );

    world.apply(&[resource("Inventory", "all", "")]);
    let _operator = world.operator("--default-excluded-namespaces shop");
    world.wait_for_condition("kollecttarget/apps", "Ready", "True/Collecting");
    assert_eq!(
        explain("deployments.apps/web")["targets"],
        json!([{"target": "default/apps", "profile": "apps", "coverage": "current", "verdict": "collected", "reason": "it passes every filter",
            "inventories": ["default/all"], "obstacles": [], "attributes": [{"name": "image", "optional": false, "value": "web:1"}]}])
    );
    let excluded = &explain("Deployment/cart -n shop")["targets"][0];
    assert!(
        excluded["reason"].as_str().unwrap().contains("--default-excluded-namespaces"),
        "{excluded}"
    );
    assert_eq!(explain("ns/shop")["targetsOfOtherKinds"], json!(["default/apps"]));
    assert_eq!(explain("ns/shop --preset namespaces")["inInventory"], true);
    world
        .folder
        .run(&format!("explain deploy/gone {kubeconfig}"))
        .failed(2, &["there is no Deployment default/gone"]);
    world
        .folder
        .run(&format!("explain deploiment/web {kubeconfig}"))
        .failed(2, &["deployments.apps"]);
}

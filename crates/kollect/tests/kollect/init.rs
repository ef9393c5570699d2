//! `kollect init`.

use std::os::unix::fs::PermissionsExt;

use kollect_testbed::ControlPlane;
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{deployment, namespace};
use crate::support::{Folder, Terminal};

const SECRET: &str = "---\n{apiVersion: v1, kind: Secret, metadata: {name: pin, namespace: team-a}, stringData: {code: hunter2}}\n";

fn teams() -> Option<(ControlPlane, Folder)> {
    let (cluster, folder) = (ControlPlane::start()?, Folder::new());
    let cart = deployment("team-a", "cart", "cart:1")
        .replace("name: app,", "name: app, env: [{name: DSN, value: hunter2}],")
        .replace(
            "{name: cart,",
            "{name: cart, labels: {app.kubernetes.io/version: v7, apiToken: hunter2},",
        );
    let (a, b) = (namespace("team-a", "tier: gold"), namespace("team-b", ""));
    let others = deployment("team-b", "web", "web:1") + &deployment("default", "other", "other:1");
    cluster.apply(&(a + &b + &cart + &others + SECRET));
    folder.write(".kube/config", std::fs::read(cluster.kubeconfig()).unwrap());
    Some((cluster, folder))
}

fn attributes(folder: &Folder, config: &str) -> Vec<Value> {
    folder.run(&format!("validate --strict --config {config}")).succeeded();
    let items = folder.run(&format!("collect --config {config} --output -")).succeeded().items();
    items.iter().map(|item| item["attributes"].clone()).collect()
}

#[test]
fn flags_and_prompts_write_a_profile_that_collects() {
    let (_cluster, folder) = or_skip!(teams());
    by_flags(&folder);
    secrets_need_consent(&folder);
    by_prompts(&folder);
}

fn by_flags(folder: &Folder) {
    folder.run("init").failed(2, &["not a terminal", "--kind"]);
    folder.run("init --kind nodes -n team-a").failed(2, &["in no namespace"]);
    let init = |flags: &str| {
        folder.run(&format!("init --kind deploy --namespace-selector tier=gold {flags}"))
    };
    let suggestions = init("--suggest").succeeded().stdout;
    assert!(
        !suggestions.contains("hunter2") && !folder.path("collect-config").exists(),
        "{suggestions}"
    );
    let names =
        Vec::from_iter(suggestions.lines().skip(1).filter_map(|line| line.split(' ').next()));
    init(&format!("--output-dir every -a {}", names.join(" -a "))).succeeded();
    let every = &attributes(folder, "every")[0];
    assert!(names.iter().all(|name| !every[name].is_null()), "{every}");
    assert_eq!(every["labels_version"], "v7");

    assert!(init("").succeeded().stdout.contains("kollect collect --config ./collect-config"));
    let usual = &attributes(folder, "collect-config")[0];
    assert_eq!((&usual["image"], &usual["replicas"]), (&json!(["cart:1"]), &json!(1)));
    let mode = folder.path("collect-config/target.yaml").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);

    init("--output-dir narrow -l tier!=db -l !team,app=cart -A -n team-a").succeeded();
    let target: Value = serde_saphyr::from_str(&folder.read("narrow/target.yaml")).unwrap();
    let expressions = json!([
        {"key": "tier", "operator": "NotIn", "values": ["db"]},
        {"key": "team", "operator": "DoesNotExist"},
    ]);
    assert_eq!(
        target["spec"]["labelSelector"],
        json!({"matchLabels": {"app": "cart"}, "matchExpressions": expressions})
    );
    assert!(target["spec"]["includedNamespaces"].is_null(), "{target}");

    init("-a imgae").failed(2, &["not a suggestion", "image"]);
    init("-a x=cel:objet").failed(2, &["attribute x"]);
    init("-a image -a twice=cel:object.spec.replicas*2")
        .failed(2, &["profile.yaml exists", "--force"]);
    init("-a image -a twice=cel:object.spec.replicas*2 --force").succeeded();
    assert_eq!(attributes(folder, "collect-config"), [json!({"image": ["cart:1"], "twice": 2})]);
}

fn secrets_need_consent(folder: &Folder) {
    let init = |flags: &str| {
        folder.run(&format!(
            "init --kind secrets --names pin --sample pin --output-dir secrets {flags}"
        ))
    };
    let suggestions = init("--suggest").succeeded().stdout;
    assert!(
        suggestions.contains("$.data.code") && !suggestions.contains("aHVudGVy"),
        "{suggestions}"
    );
    init("").succeeded();
    assert!(!folder.read("secrets/profile.yaml").contains("allow-secret-extraction"));
    init("-a code --force").failed(2, &["--allow-secret-extraction"]);
    init("-a code --force --allow-secret-extraction").succeeded();
    assert_eq!(attributes(folder, "secrets"), [json!({"code": "aHVudGVyMg=="})]);
}

fn by_prompts(folder: &Folder) {
    let before = folder.read("collect-config/profile.yaml");
    for replace in ["", "yes"] {
        let mut terminal = or_skip!(Terminal::run(folder, 120, "NO_COLOR=1 $KOLLECT init"));
        for (question, answer) in [
            ("Read from context", ""),
            ("Which kind", "deploiments"),
            ("it has: deployments.apps", "deploy"),
            ("Which namespaces?", "2"),
            ("Namespaces:", ""),
            ("give at least one", "team-a"),
            ("Which objects?", "9"),
            ("from 1 to 3", ""),
            ("from a live object?", "y"),
            ("Which one?", ""),
            ("Use Deployment team-a/cart?", ""),
            ("containers[*].image = cart:1", "5"),
            ("One of your own", "wanted=$.spec.replicas"),
            ("One of your own", ""),
            ("Name of the profile", "carts"),
            ("Write these files?", ""),
            ("profile.yaml?", replace),
        ] {
            terminal.answer(question, answer);
        }
        if !replace.is_empty() {
            terminal.answer("target.yaml?", replace);
        }
        let (code, screen) = terminal.finish();
        assert!(!screen.contains('\x1b') && !screen.contains("hunter2"), "{screen}");
        assert_eq!(code, if replace.is_empty() { 2 } else { 0 }, "{screen}");
        assert_eq!(folder.read("collect-config/profile.yaml") == before, replace.is_empty());
    }
    assert_eq!(attributes(folder, "collect-config"), [json!({"image": ["cart:1"], "wanted": 1})]);

    let mut terminal = or_skip!(Terminal::run(folder, 120, "exec $KOLLECT init --output-dir none"));
    for (question, answer) in
        [("Read from", ""), ("Which kind", ""), ("Which namespaces?", "4"), ("Pattern", "team-*")]
    {
        terminal.answer(question, answer);
    }
    terminal.expect("team-a, team-b");
    terminal.press("Keep this list?", "\x03");
    assert_eq!(terminal.finish().0, 2);
    assert!(!folder.path("none").exists());
}

//! A folder in which some files cannot be read.

use std::fs;
use std::os::unix::fs::symlink;

use kollect_testbed::wait_until;
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{IMAGE, apps, deployment, inventory, namespace, profile, resource};
use crate::support::{Folder, Run, World};

const COLLECT: &str = "collect --config config --from tree";
const EXPORT: &str = "out/inventory/default/apps.yaml";
const LOCKED: &[u8] = b"\0GITCRYPT\0\x80\x81";
const CIPHERTEXT: &str = "ENC[AES256_GCM,data:b25l,iv:AAAA,tag:AAAA,type:str]";

fn shop() -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", apps());
    folder.write("tree/cart.yaml", deployment("shop", "cart", "cart:1"));
    folder.write("tree/web.yaml", deployment("shop", "web", "web:1"));
    folder
}

/// The manifest with each of `values` as SOPS leaves it.
fn encrypted(manifest: &str, values: &[&str]) -> String {
    let encrypt = |text: String, value: &&str| text.replace(value, &format!("'{CIPHERTEXT}'"));
    values.iter().fold(manifest.to_owned(), encrypt) + &format!("sops:\n  mac: {CIPHERTEXT}\n")
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_keeps_its_rows() {
    let folder = shop();
    let prune = format!("{COLLECT} --output out --prune");
    folder.run(&prune).succeeded();
    let web = deployment("shop", "web", "web:2");
    let readable_start = web.clone() + &deployment("shop", "cart", "wrong:1") + "---\na: [";
    let damages: [(Vec<u8>, &str); 9] = [
        (LOCKED.into(), "not UTF-8"),
        (readable_start.into(), "invalid YAML"),
        (web.replace("\"web:2\"", "{{ .Values.image }}").into(), "render it first"),
        (encrypted(&web, &["apps/v1", "Deployment", "web"]).into(), "encrypted with SOPS"),
        (encrypted(&web, &["shop"]).into(), "encrypted with SOPS"),
        (json!({"data": CIPHERTEXT, "sops": {}}).to_string().into(), "encrypted with SOPS"),
        ("$ANSIBLE_VAULT;1.1;AES256\n3132\n".into(), "not a Kubernetes object"),
        (r#"[{"metadata": {"name": "web"}, "spec": {}}]"#.into(), "has no kind"),
        ((web.clone() + &web.replace("---\n", "")).into(), "given twice"),
    ];
    for (index, (content, cause)) in damages.into_iter().enumerate() {
        let image = format!("cart:v{index}");
        folder.write("tree/cart.yaml", deployment("shop", "cart", &image));
        folder.write("tree/web.yaml", content);
        folder.run(&prune).failed(1, &["tree/web.yaml:", cause, "1 written, 0 deleted"]);
        let export = folder.read(EXPORT);
        assert!(export.contains(&image) && export.contains("web:1"), "{cause}: {export}");
        folder.run("collect --config config --from tree/web.yaml").failed(2, &[cause]);
    }

    fs::remove_file(folder.path("tree/web.yaml")).unwrap();
    for link in ["tree/web.yaml", "tree/unmounted"] {
        symlink("nowhere", folder.path(link)).unwrap();
        folder.run(&prune).failed(1, &[link, "1 left as they were"]);
        fs::remove_file(folder.path(link)).unwrap();
    }
    folder.run(&prune).failed(0, &["0 written, 1 deleted"]);
}

#[test]
fn a_tree_with_nothing_readable_and_a_damaged_configuration_are_refused() {
    let folder = shop();
    folder.write("config/locked.yaml", LOCKED);
    folder.run(COLLECT).failed(2, &["config/locked.yaml:1"]);
    folder.write("config/locked.yaml", "# unlocked");
    folder.write("tree/cart.yaml", LOCKED);
    folder.write("tree/web.yaml", LOCKED);
    let named = ["nothing could be read", "tree/cart.yaml:1", "unread: tree/web.yaml"];
    folder.run(&format!("{COLLECT} --output out --prune")).failed(2, &named);
    assert!(!folder.path(EXPORT).exists());
}

#[test]
fn an_object_with_encrypted_values_is_collected_unless_they_are_read() {
    let folder = shop();
    let secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {a: b64}\n";
    let web = deployment("shop", "web", "web:1");
    let elsewhere = encrypted(&(web.clone() + "  paused: never\n"), &["never"]);
    folder.write("tree/web.yaml", elsewhere + &encrypted(secret, &["login", "b64"]));
    let collect = || folder.run(&format!("{COLLECT} --output -"));
    assert_eq!(collect().succeeded().items()[1]["attributes"], json!({"image": "web:1"}));

    folder.write("tree/web.yaml", encrypted(&web, &["\"web:1\""]));
    let run = collect().failed(1, &["tree/web.yaml:2: values that are collected are encrypted"]);
    assert_eq!(run.names(), ["shop/cart"]);
}

#[test]
fn an_encrypted_label_does_not_delete_the_row_that_it_selects() {
    let folder = shop();
    let target =
        resource("Target", "apps", "profileRef: apps, labelSelector: {matchLabels: {a: yes1}}");
    folder.write("config/all.yaml", profile(IMAGE) + &target);
    let labelled =
        |name| deployment("shop", name, "app:1").replace("shop}", "shop, labels: {a: yes1}}");
    folder.write("tree/cart.yaml", labelled("cart"));
    folder.write("tree/web.yaml", labelled("web"));
    let prune = format!("{COLLECT} --output out --prune");
    folder.run(&prune).failed(0, &["2 written"]);
    folder.write("tree/web.yaml", encrypted(&labelled("web"), &["yes1"]));
    folder.run(&prune).failed(1, &["no row changed, 1 left as they were"]);
}

#[test]
fn an_unread_file_does_not_hide_a_failing_object() {
    let folder = shop();
    folder.write("tree/locked.yaml", LOCKED);
    folder.write("tree/web.yaml", deployment("shop", "web", "web:1").replace("containers", "x"));
    let image = profile("cel:object.spec.template.spec.containers[0].image");
    folder.write("config/all.yaml", image + &resource("Target", "apps", "profileRef: apps"));
    folder.run(COLLECT).failed(1, &["tree/locked.yaml:1", "ExtractionFailed"]);
}

#[test]
fn every_answer_says_what_is_unread_within_bounds() {
    let folder = shop();
    (0..150).for_each(|index| folder.write(&format!("tree/locked-{index:03}.yaml"), LOCKED));
    let named = ["tree/locked-000.yaml:1", "50 more files or folders"];
    let status = folder.run("status --config config --from tree --format json").failed(1, &named);
    let status: Value = serde_json::from_str(&status.stdout).unwrap();
    let source = &status["coverage"]["sources"][0];
    assert_eq!(source["state"], "partial");
    assert_eq!(source["gaps"].as_array().unwrap().len(), 12);

    let mut query = folder.command("query --config config --from tree");
    let query = Run::of(query.arg("SELECT image FROM apps"), "").failed(1, &named);
    assert!(query.stdout.contains("cart:1") && query.stderr.contains("Not whole"), "{query:?}");
    let diff = folder.run("diff from:tree from:tree --config config");
    assert!(diff.code != 0 && diff.stderr.contains(named[0]), "{diff:?}");
    let explain = folder.run("explain deployment/gone -n shop --config config --from tree");
    explain.failed(2, &["unless it is in tree/locked-000.yaml"]);
}

#[test]
fn no_sink_loses_a_row_to_prune_and_each_records_the_gap() {
    let world = or_skip!(World::start());
    let folder = &world.folder;
    folder.write("config/all.yaml", [apps(), world.sinks(""), inventory("")].concat());
    folder.write("tree/cart.yaml", deployment("shop", "cart", "cart:1"));
    folder.write("tree/web.yaml", deployment("shop", "web", "web:1"));
    folder.run(&format!("{COLLECT} --prune")).succeeded();

    let anew =
        deployment("shop", "cart", "cart:2").replace("name: cart,", "name: cart, uid: anew,");
    folder.write("tree/cart.yaml", anew);
    folder.write("tree/web.yaml", LOCKED);
    folder.run(&format!("{COLLECT} --prune")).failed(1, &["tree/web.yaml"]);
    world.wait_for_both(&["cart=cart:2", "web=web:1"]);
    for sink in ["pg", "git"] {
        let status = folder.run(&format!("status --config config --sink {sink}")).failed(1, &[]);
        assert!(format!("{status:?}").contains("tree/web.yaml"), "{status:?}");
    }
    folder.run("verify --config config --from tree").failed(2, &["tree/web.yaml"]);

    // It starts without the row, which only the sinks have.
    let mut serve = folder.spawn("serve --config config --from tree --prune --port 0");
    folder.write("tree/cart.yaml", deployment("shop", "cart", "cart:3"));
    world.wait_for_both(&["cart=cart:3", "web=web:1"]);
    fs::remove_file(folder.path("tree/web.yaml")).unwrap();
    world.wait_for_both(&["cart=cart:3"]);
    assert!(serve.terminate().success());
}

#[test]
fn watch_keeps_what_a_file_held_and_follows_the_others() {
    for prune in ["", "--prune"] {
        let folder = shop();
        let target = "profileRef: apps, namespaceSelector: {matchLabels: {team: a}}";
        folder.write("config/all.yaml", profile(IMAGE) + &resource("Target", "apps", target));
        let web = deployment("shop", "web", "web:1");
        folder.write("tree/web.yaml", namespace("shop", "team: a") + &web);
        let mut watch = folder.spawn(&format!("{COLLECT} --output out --watch {prune}"));
        watch.wait_until("the first export", || folder.read(EXPORT).contains("web:1"));

        folder.write("tree/web.yaml", LOCKED);
        for image in ["cart:2", "cart:3"] {
            folder.write("tree/cart.yaml", deployment("shop", "cart", image));
            watch.wait_until("the change", || folder.read(EXPORT).contains(image));
            assert!(folder.read(EXPORT).contains("web:1"));
        }
        assert_eq!(watch.log().matches("tree/web.yaml:1").count(), 1, "{}", watch.log());

        folder.write("tree/web.yaml", namespace("shop", "team: a"));
        watch.wait_until("the deletion", || !folder.read(EXPORT).contains("web:1"));
        wait_until("the recovery", || watch.log().contains("is collecting again"));
        assert!(watch.terminate().success());
    }
}

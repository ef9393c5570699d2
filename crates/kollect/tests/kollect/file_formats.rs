//! What other tools write: dumps, support bundles and old manifests.

use serde_json::{Value, json};

use crate::support::manifests::{apps, deployment, profile, resource};
use crate::support::{Folder, Run};

const COLLECT: &str = "collect --config config --output - --from";

fn configured(config: &str) -> Folder {
    let folder = Folder::new();
    folder.write("config/all.yaml", config);
    folder
}

/// Reads `input` from a file, as a pipe is read in another way.
fn collect(input: impl AsRef<[u8]>) -> Run {
    let folder = configured(&apps());
    folder.write("input", input);
    folder.run(&format!("{COLLECT} input"))
}

fn pipe(config: &str, input: &str) -> Run {
    Run::of(&mut configured(config).command(&format!("{COLLECT} -")), input)
}

/// A Deployment without its type.
fn item(name: &str) -> Value {
    let spec = json!({"template": {"spec": {"containers": [{"name": "app", "image": "app:1"}]}}});
    json!({"metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn typed(name: &str) -> Value {
    let mut object = item(name);
    (object["apiVersion"], object["kind"]) = ("apps/v1".into(), "Deployment".into());
    object
}

fn list(name: &str) -> Value {
    json!({"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [item(name)]})
}

#[test]
fn nothing_is_read_from_the_logs_in_a_cluster_info_dump() {
    let marker = |word, pod| format!("==== {word} logs for container app of pod shop/{pod} ====\n");
    let (start, end) = (marker("START", "cart-0"), marker("END", "cart-0"));
    let yaml = |name| format!("---\n{}", serde_saphyr::to_string(&list(name)).unwrap());
    let json = |name| format!("{:#}\n", list(name));
    for print in [&json as &dyn Fn(&'static str) -> String, &yaml] {
        // The length puts the END line across two reads.
        let log = [marker("END", "other"), print("logged"), "x".repeat(4090)].concat();
        let logs = format!("{start}{log}{end}{start}{end}");
        let dump = [print("cart"), logs, print("ledger")].concat();
        let dump = dump + "Cluster info dumped to standard output\n";
        let binary = dump.bytes().map(|byte| if byte == b'x' { 0xff } else { byte });
        for run in [collect(Vec::from_iter(binary)), pipe(&apps(), &dump.replace('\n', "\r\n"))] {
            assert_eq!(run.succeeded().names(), ["shop/cart", "shop/ledger"]);
        }
        let place = format!("input:{}: ", dump.lines().count() + 2);
        collect(dump + "---\n{\"a\": 1}").failed(2, &[&place]);
        collect(print("cart") + &start + &log).failed(2, &["the dump is truncated"]);
    }
}

#[test]
fn what_helm_prints_before_a_chart_from_a_registry_is_passed_over() {
    let pulled =
        format!("Pulled: example.com/charts/cart:1.0.0\nDigest: sha256:{}\n", "a".repeat(64));
    let chart = |name| pulled.clone() + &deployment("shop", name, "app:1");
    let both = pipe(&apps(), &(chart("cart") + "---\n" + &chart("web")));
    assert_eq!(both.succeeded().names(), ["shop/cart", "shop/web"]);
    collect(&pulled).failed(2, &["holds no Kubernetes object"]);
    collect(chart("cart").replace("Digest", "Error")).failed(2, &["input:2: this is not a"]);
}

#[test]
fn lists_without_a_kind_are_opened() {
    let inner = json!({"items": [typed("cart")], "metadata": {}});
    let empty = json!({"items": null, "metadata": {}});
    let all = json!({"apiVersion": "v1", "kind": "List", "items": [empty, inner]});
    for value in [all, inner] {
        for text in [value.to_string(), serde_saphyr::to_string(&value).unwrap()] {
            assert_eq!(collect(text).succeeded().names(), ["shop/cart"]);
        }
    }
    collect(json!({"items": [item("cart")]}).to_string()).failed(2, &["has no kind"]);
    let page = json!({"items": [typed("cart")], "metadata": {"continue": "x"}});
    collect(page.to_string()).failed(2, &["only one page"]);
}

#[test]
fn a_lone_dash_in_brackets_is_text() {
    let config = profile("$.spec") + &resource("Target", "apps", "profileRef: apps");
    let input = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: cart}\n\
        spec:\n  a: [--input, -]\n  b: [-,-, {c: -}, ' -]']\n  d: |-\n    cut [-]\n";
    let spec = json!({"a": ["--input", "-"], "b": ["-", "-", {"c": "-"}, " -]"], "d": "cut [-]"});
    assert_eq!(pipe(&config, input).succeeded().items()[0]["attributes"]["image"], spec);
}

#[test]
fn a_kind_that_left_the_group_extensions_is_the_same_kind() {
    let old = |name| deployment("shop", name, "old:1").replace("apps/v1", "extensions/v1beta1");
    let input = old("cart") + &old("web") + &deployment("shop", "web", "new:1");
    let old_profile = apps().replace("group: apps", "group: extensions");
    assert_ne!(old_profile, apps());
    for config in [apps(), old_profile] {
        let items = pipe(&config, &input).failed(0, &["replaces the same one"]).items();
        let images = Vec::from_iter(items.iter().map(|it| &it["attributes"]["image"]));
        assert_eq!(images, ["old:1", "new:1"]);
    }
    let ingress =
        "{apiVersion: extensions/v1beta1, kind: Ingress, metadata: {name: cart}, spec: {}}";
    let folder = Folder::new();
    folder.write("input", ingress);
    let run = folder.run("collect --preset ingresses --output - --from input");
    assert_eq!(run.succeeded().names(), ["default/cart"]);
}

#[test]
fn a_support_bundle_is_read_by_its_layout() {
    let folder = configured(&apps());
    let write = |name: &str, value: Value| {
        folder.write(&format!("bundle/cluster-resources/{name}"), value.to_string());
    };
    write("deployments/shop.json", json!([item("cart")]));
    write("deployments/bank.json", json!({"metadata": {}, "items": [item("ledger")]}));
    write("deployments/new.json", list("web"));
    write("deployments/none.json", json!(null));
    write("namespaces.json", json!({"metadata": {"name": "shop", "uid": "u"}, "spec": {}}));
    write("statefulsets/shop.json", json!([item("database")]));
    write("resources.json", json!([{"kind": "APIResourceList", "groupVersion": "v1"}]));
    write("image-pull-secrets/shop/pull.json", json!({"kind": "hunter2"}));
    let redacted = deployment("shop", "hidden", "a").replace("\"a\"", "***HIDDEN***:5000/app");
    folder.write("bundle/redacted.yaml", redacted);
    folder.write("bundle/cluster-resources/custom-resources/widgets.x.io/shop.yaml", "a: [");
    write("pods-errors.json", json!({"shop": "forbidden"}));
    write("custom-resources/custom-resources-errors.json", json!({"widgets.x.io": "forbidden"}));
    let collect = || folder.run(&format!("{COLLECT} bundle"));
    let run = collect().succeeded();
    assert_eq!(run.names(), ["shop/cart", "shop/hidden", "shop/ledger", "shop/web"]);
    assert_eq!(run.items()[1]["attributes"]["image"], "***HIDDEN***:5000/app");
    assert_eq!(run.stderr, "");

    write("deployments-errors.json", json!({"secret": "forbidden"}));
    write("unheard-of/shop.json", json!([item("other")]));
    let named =
        ["deployments-errors.json:1: the support bundle lacks", "shop.json:1: this object has no"];
    assert_eq!(collect().failed(1, &named).names().len(), 4);
    write("namespaces-errors.json", json!(["forbidden"]));
    collect().failed(1, &["namespaces-errors.json:1: the support bundle lacks"]);
    let images = folder.run("collect --preset images --from bundle");
    images
        .failed(1, &["cluster has of: CronJob, DaemonSet, Job, ReplicaSet, ReplicationController"]);
}

#[test]
fn a_folder_that_only_has_the_name_of_a_bundles_hides_nothing() {
    let folder = configured(&apps());
    folder.write("tree/cluster-resources/services/cart.json", typed("cart").to_string());
    assert_eq!(folder.run(&format!("{COLLECT} tree")).succeeded().names(), ["shop/cart"]);
}

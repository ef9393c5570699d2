//! The presets on a real API server.

use std::process::Command;

use kollect_testbed::{program, wait_for_eq};
use serde_json::{Value, json};

use super::{CUSTOM, all_names, expected_rows, rows};
use crate::or_skip;
use crate::support::manifests::{deployment, dsn_secret, namespace, postgres_sink};
use crate::support::{Run, World};

const OF_CUSTOM_KINDS: [&str; 5] = [
    "argo-applications",
    "certificates",
    "flux-helm-releases",
    "flux-kustomizations",
    "gateway-routes",
];

fn collect(world: &World, flags: &str) -> Run {
    let kubeconfig = world.cluster.kubeconfig().display();
    world.folder.run(&format!("collect --output - --kubeconfig {kubeconfig} {flags}"))
}

/// A CRD without a schema for each kind among the objects.
fn crds_for(objects: &str) -> String {
    let crd = |object: Value| {
        let (group, version) = object["apiVersion"].as_str().unwrap().split_once('/').unwrap();
        let plural = object["kind"].as_str().unwrap().to_lowercase() + "s";
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": object["kind"], "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
        });
        format!("---\n{crd}\n")
    };
    serde_saphyr::from_multiple(objects).unwrap().into_iter().map(crd).collect()
}

#[test]
fn all_run_without_the_crds_of_their_kinds_and_with_them() {
    let (helm, world) = (or_skip!(program("helm")), or_skip!(World::start()));
    let folder = &world.folder;
    for (verb, version, driver) in [
        ("install", "1.0.0", "secret"),
        ("upgrade", "1.1.0", "secret"),
        ("install", "0.9.0", "configmap"),
    ] {
        let chart = format!("apiVersion: v2\nname: books\nversion: {version}\nappVersion: v7\n");
        folder.write("chart/Chart.yaml", chart);
        let mut command = Command::new(&helm);
        command.env("HOME", folder.path("")).env("KUBECONFIG", world.cluster.kubeconfig());
        command.env("HELM_DRIVER", driver).args([verb, driver]).arg(folder.path("chart"));
        Run::of(&mut command, "").succeeded();
    }
    world.kubectl("label secret sh.helm.release.v1.secret.v1 status=deployed --overwrite");
    let kubeconfig = world.cluster.kubeconfig().display();
    let explain = format!("explain --preset helm-releases --kubeconfig {kubeconfig}");
    let code =
        |number| folder.run(&format!("{explain} secret/sh.helm.release.v1.secret.v{number}")).code;
    assert_eq!([code(1), code(2)], [1, 0]);
    let all = format!("--preset {}", all_names(folder));
    let run = collect(&world, &all).succeeded();
    assert_eq!(run.stderr, "");
    let mut without = rows(&run);
    assert!(OF_CUSTOM_KINDS.iter().all(|preset| without.get(preset).is_none()));
    for release in without["helm-releases"].as_object_mut().unwrap().values_mut() {
        assert!(release.as_object_mut().unwrap().remove("deployed").unwrap().is_string());
    }
    let release = |name: &str, version: &str, revision: u8| {
        json!({"release": name, "chart": "books", "chart_version": version, "app_version": "v7",
            "revision": revision, "status": "deployed", "release_namespace": "default"})
    };
    assert_eq!(
        without["helm-releases"],
        json!({"Secret/sh.helm.release.v1.secret.v2": release("secret", "1.1.0", 2),
            "ConfigMap/sh.helm.release.v1.configmap.v1": release("configmap", "0.9.0", 1)})
    );
    assert_eq!(
        without["rbac"]["ClusterRoleBinding/cluster-admin"]["subjects"],
        json!(["Group/system:masters"])
    );
    assert_eq!(
        without["crds"]["CustomResourceDefinition/kollecttargets.kollect.dev"]["storage"],
        "v1alpha1"
    );
    assert_eq!(without["services"]["Service/kubernetes"]["ports"], json!(["443/TCP"]));

    world.apply(&[
        crds_for(CUSTOM),
        namespace("shop", "team: storefront"),
        namespace("argocd", ""),
    ]);
    world.cluster.wait_for_crds();
    world.cluster.apply(CUSTOM);
    let run = collect(&world, &all).succeeded();
    assert_eq!(run.stderr, "");
    let (with, expected) = (rows(&run), expected_rows());
    for preset in OF_CUSTOM_KINDS {
        assert_eq!(with[preset], expected[preset], "{preset}");
    }
    assert_eq!(with["images"]["Rollout/search"], expected["images"]["Rollout/search"]);
    assert_eq!(with["containers"]["Rollout/search"]["changed_by"], "kubectl-client-side-apply");
    assert_eq!(with["resources"]["HTTPRoute/front"]["team"], "storefront");
}

#[test]
fn the_operator_exports_one_past_the_size_gates() {
    let world = or_skip!(World::start());
    let large = (0..10).map(|n| deployment("default", &format!("app-{n}"), &"x".repeat(200_000)));
    let manifests = world.folder.run("presets images -n default").succeeded().stdout;
    let bound = manifests + "  databaseSinkRefs: [pg]\n";
    world.apply(&[large.collect(), bound, dsn_secret(&world.postgres.dsn()), postgres_sink("")]);
    let _operator = world.operator("");
    wait_for_eq("the rows", || world.query("SELECT count(*) FROM items"), ["10"]);
}

#[test]
fn a_pods_row_is_written_for_its_digest_and_its_end_and_for_no_other_status() {
    let world = or_skip!(World::start());
    let manifests = world.folder.run("presets containers -n default").succeeded().stdout;
    let bound = manifests + "  databaseSinkRefs: [pg]\n";
    world.apply(&[deployment("default", "cart", "cart:1"), bound]);
    world.apply(&[dsn_secret(&world.postgres.dsn()), postgres_sink("")]);
    world.kubectl("run web --image=nginx:1.25");
    let _operator = world.operator("");
    wait_for_eq("the rows", || world.query("SELECT count(*) FROM items"), ["2"]);
    world.audit_writes();
    let report = |status: Value| {
        let patch = json!({"status": status});
        world.kubectl(&format!(
            "patch pod web --subresource=status --field-manager=kubelet -p {patch}"
        ));
    };
    let running = |restarts: u8, digest: &str| {
        json!({"phase": "Running", "containerStatuses": [{"name": "web", "image": "nginx:1.25", "ready": restarts > 0,
            "restartCount": restarts, "imageID": format!("docker.io/library/nginx@{digest}")}]})
    };
    let attribute = |name: &str, path: &str| {
        world.query(&format!(
            "SELECT payload #>> '{{attributes,{path}}}' FROM items WHERE payload ->> 'name' = '{name}'"
        ))
    };
    let digest = format!("sha256:{}", "a".repeat(64));
    report(running(0, &digest));
    wait_for_eq("the digest", || attribute("web", "containers,0,digest"), [digest.as_str()]);
    report(running(1, &digest));
    report(json!({"conditions": [{"type": "Ready", "status": "True"}], "podIP": "10.1.0.4"}));
    world.kubectl("set image deployment/cart *=cart:2");
    wait_for_eq("the tool", || attribute("cart", "changed_by"), ["kubectl-set"]);
    report(json!({"phase": "Succeeded"}));
    wait_for_eq("the writes", || world.writes(), ["DELETE web", "UPDATE cart", "UPDATE web"]);
}

#[test]
fn a_namespace_that_may_not_be_read_costs_the_team_and_not_the_rows() {
    let world = or_skip!(World::start());
    world.apply(&[namespace("shop", "team: storefront"), deployment("shop", "cart", "cart:1")]);
    let kinds = "deploy,sts,ds,rs,rc,jobs,cronjobs";
    world.kubectl(&format!("-n shop create role lister --verb=list --resource={kinds}"));
    world.kubectl("-n shop create rolebinding lister --role=lister --user=alice");
    let kubeconfig = world.cluster.kubeconfig_for("alice");
    let collect = format!("collect -n shop --output - --kubeconfig {}", kubeconfig.display());
    let run = world.folder.run(&format!("{collect} --preset images"));
    let run = run.failed(0, &["may not read Namespace shop, so a team"]);
    assert_eq!(rows(&run), json!({"images": {"Deployment/cart": {"images": ["cart:1"]}}}));

    // Any other use of its labels would give wrong values.
    let manifests = world.folder.run("presets images").succeeded().stdout;
    let own = manifests.replace("cel:team", "cel:namespaceObject.metadata.labels.?tier");
    world.folder.write("own.yaml", own);
    world.folder.run(&format!("{collect} --config own.yaml")).failed(2, &["whose labels"]);
}

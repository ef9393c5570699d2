//! An upgrade from the Go operator's chart.

use kollect_testbed::{ControlPlane, wait_for_eq, wait_until};
use serde_json::{Value, json};

use super::{Release, Replica, arguments, container, pod_kubeconfig};
use crate::or_skip;
use crate::support::curl::get;
use crate::support::{Folder, repository};

/// What a user of the Go chart has set.
const VALUES: &str = "
allowPrivateSinks: true
createNamespace: true
scrubKeys: [pin, iban]
defaultExcludedNamespaces: [kube-system]
resourcesProfile: large
leaderElection: {leaseDuration: 90s}
extraArgs: [--max-export-bytes=2000000]
metrics:
  bindAddress: ':9090'
  secure: false
  serviceMonitor: {enabled: true, labels: {release: monitoring}}
  prometheusRule: {enabled: true, additionalRules: [{alert: Own, expr: vector(1)}]}
";

/// The CRD of another project, which takes any content.
fn foreign_crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
            "versions": [
                {"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}},
            ],
        },
    })
}

#[test]
fn a_release_of_the_go_chart_is_upgraded_in_place_and_its_old_crds_are_reported() {
    let (cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    let release = or_skip!(Release::new(&folder, "prod", "default"));
    let helm = |verb, arguments: &str| release.helm(Some(cluster.kubeconfig()), verb, arguments);
    let mut crds = kollect_api::crds();
    let inventory = crds.iter_mut().find(|crd| crd["spec"]["names"]["kind"] == "KollectInventory");
    let schema = &mut inventory.unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["spec"]["properties"].as_object_mut().unwrap().remove("deletionPolicy");
    crds.extend(["Issuer", "Certificate"].map(|kind| foreign_crd("cert-manager.io", kind)));
    let monitoring = ["ServiceMonitor", "PrometheusRule"];
    crds.extend(monitoring.map(|kind| foreign_crd("monitoring.coreos.com", kind)));
    let crds = json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string();
    cluster.try_kubectl(&["create", "-f", "-"], &crds).unwrap();
    cluster.wait_for_crds();

    folder.write("values.yaml", VALUES);
    let go_chart = repository().join("crates/kollect/tests/kollect/chart/go_chart");
    std::os::unix::fs::symlink(go_chart, folder.path("go")).unwrap();
    helm("install", "go -f values.yaml --set pprof.enabled=true").succeeded();
    let kept = "deployment,service,serviceaccount,validatingwebhookconfiguration";
    let identities = || cluster.kubectl(&["get", kept, "-o", "jsonpath={.items[*].metadata.uid}"]);
    let certificates = || cluster.kubectl(&["get", "certificates,issuers", "-o", "name"]);
    let before = identities();

    // This brings the Go chart's defaults in place of ours, and some of those do not exist here.
    let removed = ["controller", "mode", "oauth2Proxy", "pprof", "sinkDefaults"];
    let refusal = helm("upgrade", "chart --reuse-values").failed(1, &["helm get values --all"]);
    let mut all: Value =
        serde_json::from_str(&helm("get values", "--all -o json").succeeded().stdout).unwrap();
    for name in removed {
        assert!(refusal.stderr.contains(&format!("  {name}: remove it")), "{}", refusal.stderr);
        all.as_object_mut().unwrap().remove(name);
    }
    all["largeCluster"].as_object_mut().unwrap().remove("controller");
    folder.write("all.json", all.to_string());
    // The other defaults are kept, with cert-manager among them, and can be reused from now on.
    helm("upgrade", "chart -f all.json --set image.repository=kollect").succeeded();
    helm("upgrade", "chart --reuse-values").succeeded();
    assert_eq!(identities(), before);
    assert_eq!(
        certificates(),
        "certificate.cert-manager.io/prod-kollect-serving-cert\n\
         issuer.cert-manager.io/prod-kollect-selfsigned-issuer\n"
    );
    let reused = release.deployment(&cluster);
    assert!(arguments(&reused).contains("--webhook-cert-path="), "{reused}");
    folder.run(&format!("operator {} --version", arguments(&reused))).succeeded();

    helm("upgrade", "chart -f values.yaml").succeeded();
    assert_eq!((identities(), certificates()), (before, String::new()));
    let upgraded = release.deployment(&cluster);
    for flag in ["--scrub-keys=pin,iban", "--allow-private-sinks", "-lease-duration=90s"] {
        assert!(arguments(&upgraded).contains(flag), "{upgraded}");
    }
    assert_eq!(container(&upgraded)["resources"]["limits"]["memory"], "4Gi");
    assert_eq!(container(&upgraded)["ports"][1]["containerPort"], 9090);
    let monitor = cluster.get_json(&["servicemonitor", "prod-kollect-controller-manager"]);
    assert_eq!(monitor["metadata"]["labels"]["release"], "monitoring");
    let rules = cluster.get_json(&["prometheusrule", "prod-kollect"]);
    let rules = rules["spec"]["groups"][0]["rules"].as_array().unwrap();
    assert_eq!(rules[0]["alert"], "KollectClusterNotWhole");
    assert_eq!(rules.last().unwrap()["alert"], "Own");

    let kubeconfig = pod_kubeconfig(&cluster, &folder, &upgraded);
    let replica = Replica::start(&folder, &kubeconfig, &upgraded, "");
    let outdated = || {
        let scrape = get(replica.metrics, "/metrics").body;
        scrape.lines().find_map(|line| line.strip_prefix("kollect_outdated_crds ")?.parse().ok())
    };
    wait_until("the warning", || {
        replica.process.log().contains("(KollectInventory: spec.deletionPolicy)")
    });
    assert_eq!(outdated(), Some(1.0));
    let apply = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
    cluster.try_kubectl(&apply, &folder.run("crds").stdout).unwrap();
    wait_for_eq("the outdated CRDs", outdated, Some(0.0));
}

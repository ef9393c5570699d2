//! What the chart holds and renders, with no cluster.

use std::fs;

use serde_json::{Value, json};

use super::{Release, arguments, container};
use crate::or_skip;
use crate::support::{Folder, repository};

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn render(release: &Release<'_>, values: &str) -> Vec<Value> {
    release.folder.write("values.yaml", values);
    let manifests = release.helm(None, "template", "chart -f values.yaml").succeeded().stdout;
    serde_saphyr::from_multiple(&manifests).unwrap()
}

fn find<'a>(objects: &'a [Value], kind: &str) -> Option<&'a Value> {
    objects.iter().find(|object| object["kind"] == kind)
}

#[test]
fn the_chart_has_the_binarys_crds_and_version() {
    assert!(
        read("charts/kollect/crds/kollect.yaml") == Folder::new().run("crds").succeeded().stdout,
        "run: cargo run -q -p kollect -- crds >charts/kollect/crds/kollect.yaml"
    );
    let chart: Value = serde_saphyr::from_str(&read("charts/kollect/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
}

#[test]
fn every_value_is_in_the_schema_and_the_docs() {
    fn check(values: &Value, schema: &Value, path: &str, docs: &str) {
        for (name, value) in values.as_object().unwrap() {
            let (path, schema) = (format!("{path}{name}"), &schema["properties"][name]);
            assert!(schema.is_object(), "{path} is not in values.schema.json");
            if schema["properties"].is_object() {
                check(value, schema, &format!("{path}."), docs);
            } else {
                let names = [format!("`{path}`"), format!("`.{name}`")];
                assert!(names.iter().any(|it| docs.contains(it)), "{path} is not in values.md");
            }
        }
    }
    let values = serde_saphyr::from_str(&read("charts/kollect/values.yaml")).unwrap();
    let schema = serde_json::from_str(&read("charts/kollect/values.schema.json")).unwrap();
    check(&values, &schema, "", &read("docs/values.md"));
}

#[test]
fn values_reach_the_objects_and_bad_ones_are_refused() {
    let folder = Folder::new();
    let release = or_skip!(Release::new(&folder, "kollect", "123"));
    let objects = render(
        &release,
        "
clusterName: 'eu:1#a'
defaultOversize: Allow
confineTargets: true
teamKeys: [example.com/owner, team]
allowSinkCidrs: [100.64.0.0/10]
allowCrossNamespaceSecrets: true
dataVolume: {emptyDir: {}}
log: {level: warn, format: json}
podLabels: {team: a, control-plane: mine}
nodeSelector: {pool: system}
featureGates: {inventoryHttp: {enabled: true, port: 9000, tlsSecretName: '123'}}
service: {extraPorts: [9001]}
metrics: {dashboard: {enabled: true}}
webhooks: {certManager: {create: false}}
",
    );
    for object in &objects {
        let labels = json!({
            "helm.sh/chart": concat!("kollect-", env!("CARGO_PKG_VERSION")),
            "app.kubernetes.io/name": "kollect",
            "app.kubernetes.io/version": env!("CARGO_PKG_VERSION"),
            "app.kubernetes.io/managed-by": "Helm",
            "control-plane": "controller-manager",
        });
        for (label, value) in labels.as_object().unwrap() {
            assert_eq!(object["metadata"]["labels"][label], *value, "{object}");
        }
    }
    let deployment = find(&objects, "Deployment").unwrap();
    let flags = arguments(deployment);
    folder.run(&format!("operator {flags} --version")).succeeded();
    for flag in ["--cluster-name=eu:1#a", "--data-dir=/data", "--inventory-http-port=9000"] {
        assert!(flags.contains(flag), "{flags}");
    }
    assert!(flags.contains("--team-key=example.com/owner,team"), "{flags}");
    let (pod, own_secret) = (&deployment["spec"]["template"], "webhook-server-cert");
    assert_eq!(deployment["metadata"]["namespace"], "123");
    assert_eq!(container(deployment)["image"], concat!("kollect:v", env!("CARGO_PKG_VERSION")));
    assert_eq!(container(deployment)["command"], json!(["kollect", "operator"]));
    let before_stop = &container(deployment)["lifecycle"]["preStop"];
    assert_eq!(before_stop["exec"]["command"], json!(["sleep", "2"]));
    assert_eq!(pod["metadata"]["labels"]["control-plane"], "controller-manager");
    assert_eq!(pod["spec"]["nodeSelector"]["pool"], "system");
    assert_eq!(
        pod["spec"]["volumes"][1]["secret"],
        json!({"secretName": own_secret, "optional": true})
    );
    let ports = find(&objects, "Service").unwrap()["spec"]["ports"].as_array().unwrap();
    assert_eq!(Vec::from_iter(ports.iter().map(|it| it["port"].clone())), [8081, 8443, 9000, 9001]);
    assert_eq!([&ports[2]["appProtocol"], &ports[3]["appProtocol"]], ["https"; 2]);
    let (volume, mount) = (&pod["spec"]["volumes"][2], &container(deployment)["volumeMounts"][2]);
    assert_eq!((&volume["name"], &volume["secret"]["secretName"]), (&mount["name"], &json!("123")));
    let mounted = format!("--inventory-http-cert-path={}", mount["mountPath"].as_str().unwrap());
    assert!(flags.contains(&mounted) && !flags.contains("-plain"), "{flags}");
    let dashboard = &find(&objects, "ConfigMap").unwrap()["data"]["kollect.json"];
    assert_eq!(*dashboard, read("charts/kollect/files/dashboard.json"));
    assert!(find(&objects, "PodDisruptionBudget").is_none());

    let values = "
webhooks: {caBundle: YQ==}
featureGates: {inventoryHttp: {plain: true}}
service: {extraPorts: [9001]}
";
    let objects = render(&release, values);
    assert!(arguments(find(&objects, "Deployment").unwrap()).contains("--inventory-http-plain"));
    assert!(!objects.iter().any(|object| object.to_string().contains("appProtocol")));
    let hooks = find(&objects, "ValidatingWebhookConfiguration").unwrap();
    assert_eq!(hooks["metadata"]["annotations"], json!({"kollect.dev/ca-bundle": "external"}));
    let all = hooks["webhooks"].as_array().unwrap().iter();
    let always_called = all.filter(|it| it["matchConditions"].is_null()).map(|it| &it["name"]);
    assert_eq!(
        Vec::from_iter(always_called),
        ["vkollectscope.kb.io", "vkollectclusterscope.kb.io"]
    );

    let bare = "{webhooks: {enabled: false}, metrics: {enabled: false}, rbac: {create: false}}";
    let objects = render(&release, bare);
    let kinds = Vec::from_iter(objects.iter().map(|object| object["kind"].clone()));
    assert_eq!(kinds, ["ServiceAccount", "Role", "RoleBinding", "Service", "Deployment"]);
    assert_eq!(
        arguments(find(&objects, "Deployment").unwrap()),
        "--health-probe-bind-address=:8081 --leader-elect --validating-webhooks-enabled=false"
    );

    for (bad, name) in [
        ("replicaCount=two", "replicaCount"),
        ("leaderElection.leaseDuration=soon", "leaseDuration"),
        ("featureGates.inventoryHttp.authMode=open", "authMode"),
        ("rbac.extraRead[0].resources={pods}", "apiGroups"),
        ("controller.collectDispatchWorkers=4", "controller: remove it"),
        ("largeCluster.controller.collectDispatchWorkers=8", "largeCluster.controller: remove it"),
        ("pprof=false", "pprof: remove it"),
        ("sinkDefaults.connectionTest=false", "spec.connectionTest"),
    ] {
        release.helm(None, "template", &format!("chart --set {bad}")).failed(1, &[name]);
    }
}

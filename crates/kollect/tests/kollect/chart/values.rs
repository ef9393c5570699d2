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
fn every_value_is_in_the_schema() {
    fn check(values: &Value, schema: &Value, path: &str) {
        for (name, value) in values.as_object().unwrap() {
            let (path, schema) = (format!("{path}{name}"), &schema["properties"][name]);
            assert!(schema.is_object(), "{path} is not in values.schema.json");
            if schema["properties"].is_object() {
                check(value, schema, &format!("{path}."));
            }
        }
    }
    let values = serde_saphyr::from_str(&read("charts/kollect/values.yaml")).unwrap();
    let schema = serde_json::from_str(&read("charts/kollect/values.schema.json")).unwrap();
    check(&values, &schema, "");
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
    assert_eq!(
        hooks["metadata"]["annotations"],
        json!({"kollect.dev/ca-bundle": "external", "admissions.enforcer/disabled": "true"})
    );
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
        ("presets={images,image}", "no preset \"image\"; choose from argo-applications, "),
        ("sink.postgres.secretName=db", "clusterName must"),
        ("sink.postgres.secret=db", "secret"),
        ("sink.git.secretName=git", "sink.git.url must"),
        ("presets={nodes},watchNamespaces={shop}", "watchNamespaces must include 123"),
        ("presets={nodes},tenantMode=true", "nodes collects cluster-scoped kinds"),
        ("pprof=false", "pprof: remove it"),
        ("sinkDefaults.connectionTest=false", "spec.connectionTest"),
    ] {
        release.helm(None, "template", &format!("chart --set {bad}")).failed(1, &[name]);
    }
}

#[test]
fn the_pods_suit_the_managed_clusters() {
    let folder = Folder::new();
    let release = or_skip!(Release::new(&folder, "kollect", "kollect-system"));
    let values = "
metrics: {serviceMonitor: {enabled: true}}
extraContainers: [{name: proxy, image: proxy}]
";
    for (more, port) in [("", 10250), ("webhooks: {port: 9443}", 9443)] {
        let objects = render(&release, &format!("{values}{more}"));
        let named = |kind: &str, name: &str| {
            objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap()
        };
        let deployment = find(&objects, "Deployment").unwrap();
        assert_eq!(deployment["spec"]["template"]["spec"]["containers"][1]["name"], "proxy");
        assert!(arguments(deployment).contains(&format!("--webhook-port={port}")));
        let target = &named("Service", "kollect-webhook-service")["spec"]["ports"][0]["targetPort"];
        let mut ports = container(deployment)["ports"].as_array().unwrap().iter();
        assert_eq!(ports.find(|it| it["name"] == *target).unwrap()["containerPort"], port);

        // OpenShift refuses a ServiceMonitor that names a file.
        let endpoint = &find(&objects, "ServiceMonitor").unwrap()["spec"]["endpoints"][0];
        assert!(!endpoint.to_string().contains("File"), "{endpoint}");
        let token = &endpoint["authorization"]["credentials"];
        let secret = named("Secret", token["name"].as_str().unwrap());
        assert_eq!(
            [&secret["type"], &token["key"]],
            ["kubernetes.io/service-account-token", "token"]
        );
        let account = &secret["metadata"]["annotations"]["kubernetes.io/service-account.name"];
        named("ServiceAccount", account.as_str().unwrap());
        assert_eq!(
            named("ClusterRoleBinding", "kollect-metrics-reader")["subjects"][1]["name"],
            *account
        );
    }
}

#[test]
fn presets_are_the_binarys_and_get_only_the_reads_that_they_need() {
    let folder = Folder::new();
    let release = or_skip!(Release::new(&folder, "kollect", "kollect-system"));
    let printed: Value =
        serde_json::from_str(&folder.run("presets -o json").succeeded().stdout).unwrap();
    let all =
        Vec::from_iter(printed.as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap()));
    let objects = render(&release, &format!("presets: {all:?}"));
    let printed = folder.run(&format!("presets {}", all.join(","))).succeeded().stdout;
    for mut wanted in serde_saphyr::from_multiple::<Value>(&printed).unwrap() {
        if wanted["kind"] == "KollectInventory" {
            wanted["spec"]["deletionPolicy"] = "Retain".into();
        }
        let name = |it: &Value| (it["kind"].clone(), it["metadata"]["name"].clone());
        let made = objects.iter().find(|it| name(it) == name(&wanted)).unwrap();
        assert_eq!(made["spec"], wanted["spec"]);
        assert_eq!(made["metadata"]["annotations"], wanted["metadata"]["annotations"]);
    }

    let reads = |values: &str| {
        let objects = render(&release, values);
        let is_manager = |it: &&Value| {
            ["kollect-manager", "kollect-sink-secrets"]
                .map(Value::from)
                .contains(&it["metadata"]["name"])
        };
        let rules =
            objects.iter().filter(is_manager).filter_map(|it| it["rules"].as_array()).flatten();
        let rules = rules.filter(|it| {
            it["verbs"].to_string().contains("list") && it["apiGroups"][0] != "kollect.dev"
        });
        let names = |it: &Value| it.get("resourceNames").unwrap_or(&it["resources"]).clone();
        let mut all = Vec::from_iter(
            rules.flat_map(|it| serde_json::from_value::<Vec<String>>(names(it)).unwrap()),
        );
        all.sort();
        all.join(" ")
    };
    assert_eq!(
        reads("{}"),
        "certificates configmaps deployments namespaces secrets servicecidrs services"
    );
    assert_eq!(reads("presets: [nodes, ingresses]"), "ingresses namespaces nodes servicecidrs");
    assert_eq!(reads("presets: [helm-releases]"), "configmaps namespaces secrets servicecidrs");
    let with_sink = "{presets: [services], clusterName: a,
        sink: {postgres: {secretName: db, spec: {tls: {caSecretRef: {name: ca}}}}}}";
    assert_eq!(reads(with_sink), "ca db namespaces servicecidrs services");

    // `get` on everything would include nodes/proxy and pods/exec.
    let everything =
        "{presets: [resources], rbac: {extraRead: [{apiGroups: [''], resources: ['*']}]}}";
    let objects = render(&release, everything);
    let rules = objects.iter().filter_map(|it| it["rules"].as_array()).flatten();
    let verbs = rules.filter(|it| it["resources"][0] == "*").map(|it| &it["verbs"]);
    assert_eq!(Vec::from_iter(verbs), [&json!(["list", "watch"]); 2]);
}

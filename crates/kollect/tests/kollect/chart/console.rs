//! The fleet console, as the manual's values deploy it.

use kollect_testbed::{ControlPlane, Postgres, Process, free_port};
use serde_json::json;

use super::{Release, arguments, container};
use crate::or_skip;
use crate::support::curl::get;
use crate::support::manifests::{deployment, dsn_secret, postgres_sink};
use crate::support::{Folder, repository};

fn write_values(folder: &Folder) {
    let page = std::fs::read_to_string(repository().join("docs/console.md")).unwrap();
    folder
        .write("values.yaml", page.split_once("```yaml\n").unwrap().1.split("```").next().unwrap());
}

#[test]
fn it_has_replicas_without_rights_and_its_arguments_start_it() {
    let (cluster, postgres, folder) =
        (or_skip!(ControlPlane::start()), or_skip!(Postgres::start()), Folder::new());
    let release = or_skip!(Release::new(&folder, "kollect", "default"));
    write_values(&folder);
    let install = "chart --skip-crds --values values.yaml --set console.table=items";
    release.helm(Some(cluster.kubeconfig()), "install", install).succeeded();
    let object = |kind| cluster.get_json(&[kind, "kollect-console"]);
    let console = object("deployment");
    let pod = &console["spec"]["template"];
    assert_eq!(
        [&console["spec"]["replicas"], &pod["spec"]["automountServiceAccountToken"]],
        [&json!(2), &json!(false)]
    );
    assert_eq!(object("service")["spec"]["selector"], pod["metadata"]["labels"]);
    assert_eq!(object("pdb")["spec"]["selector"]["matchLabels"], pod["metadata"]["labels"]);
    assert_eq!(release.deployment(&cluster)["metadata"]["name"], "kollect-controller-manager");
    assert_eq!(
        object("ingress")["spec"]["tls"],
        json!([{"hosts": ["kollect.example.com"], "secretName": "kollect-example-com"}])
    );
    let rights = |name: &str| {
        cluster.kubectl(&[
            "auth",
            "can-i",
            "--list",
            "--as",
            &format!("system:serviceaccount:default:{name}"),
        ])
    };
    assert_eq!(rights(pod["spec"]["serviceAccountName"].as_str().unwrap()), rights("nobody"));

    folder.write("objects.yaml", deployment("shop", "web", "web:1"));
    folder.write(
        "config.yaml",
        crate::support::manifests::apps() + &dsn_secret(&postgres.dsn()) + &postgres_sink(""),
    );
    folder.run("collect --config config.yaml --from objects.yaml").succeeded();
    folder.write("access.yaml", object("configmap")["data"]["access.yaml"].as_str().unwrap());
    let port = free_port();
    let words = arguments(&console)
        .replace("/etc/kollect/console/", "")
        .replace(":8082", &format!("127.0.0.1:{port}"));
    let (mut command, secret) = (
        folder.command(&format!("serve {words}")),
        json!({"dsn": postgres.dsn(), "session-key": "k".repeat(64)}),
    );
    for variable in container(&console)["env"].as_array().unwrap() {
        let value = secret[variable["valueFrom"]["secretKeyRef"]["key"].as_str().unwrap()].as_str();
        command.envs(variable["name"].as_str().zip(value));
    }
    let probe = container(&console)["readinessProbe"]["httpGet"]["path"].as_str().unwrap();
    let mut server = Process::spawn(command, folder.path("console.log"));
    server.wait_until("the probe", || get(port, probe).status == 200);
    assert_eq!(get(port, "/console/api/about").status, 401);
}

#[test]
fn it_takes_a_gateway_or_its_own_certificate_and_names_what_is_missing() {
    let folder = Folder::new();
    let release = or_skip!(Release::new(&folder, "kollect", "default"));
    write_values(&folder);
    let render = |set: &str| {
        release.helm(None, "template", &format!("chart --values values.yaml --set {set}"))
    };
    assert!(!render("console.enabled=false").succeeded().stdout.contains("kollect-console"));
    let route = render("console.httpRoute.enabled=true,console.httpRoute.parentRefs[0].name=edge")
        .succeeded()
        .stdout;
    assert!(
        route.contains("kind: HTTPRoute")
            && route.contains("- name: edge")
            && route.contains("--behind-proxy")
    );
    let own = render("console.ingress.enabled=false,console.tlsSecretName=pair").succeeded().stdout;
    assert!(
        own.contains("--tls-cert-path")
            && own.contains("scheme: HTTPS")
            && !own.contains("--behind-proxy")
    );
    for (set, cause) in [
        ("console.ingress.enabled=false", "the console needs TLS"),
        ("console.secretName=", "console.secretName must name"),
        ("console.oidc.issuer=", "console.oidc.issuer must be"),
        ("console.access.rules=null", "console.access.rules must say"),
        ("console.access.rules[0].namespace=shop", "namespace"),
        ("console.publicUrl=https://example.com/kollect", "has a path"),
        ("console.httpRoute.enabled=true", "parentRefs must name"),
    ] {
        render(set).failed(1, &[cause]);
    }
}

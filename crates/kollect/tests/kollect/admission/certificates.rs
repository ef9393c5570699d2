//! The operator's own certificate, and a mounted one.

use std::process::Command;

use kollect_testbed::{Process, free_port, program, wait_for_eq, wait_until};
use serde_json::Value;

use crate::or_skip;
use crate::support::curl::{curl, get};
use crate::support::manifests::resource;
use crate::support::webhooks::{CONFIGURATION, configuration, dry_run, flags, wait_until_called};
use crate::support::{Run, World};

const SECRET: &str = "kollect-webhook-certificate";

/// The rights of `docs/operator.md` that the webhooks and their certificate need.
const RIGHTS: &str = "
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
- {apiGroups: [kollect.dev], resources: ['*'], verbs: [list, watch]}
- {apiGroups: [''], resources: [namespaces], verbs: [list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- apiGroups: ['']
  resources: [secrets]
  resourceNames: [kollect-webhook-certificate]
  verbs: [get, list, watch, patch]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [kollect-validating-webhook-configuration]
  verbs: [get, list, watch, patch]
";

#[test]
fn certificates_are_shared_renewed_and_reloaded() {
    let world = or_skip!(World::start());
    replicas_share_and_renew_their_own(&world);
    a_mounted_one_is_reloaded(&world);
}

fn secret_text(world: &World, key: &str) -> String {
    let template = format!("go-template={{{{index .data \"{key}\" | base64decode}}}}");
    world.cluster.try_kubectl(&["get", "secret", SECRET, "-o", &template], "").unwrap_or_default()
}

fn bundles(world: &World) -> Vec<Value> {
    let configuration = world.get(&format!("validatingwebhookconfiguration/{CONFIGURATION}"));
    let hooks = configuration["webhooks"].as_array().unwrap().iter();
    hooks.map(|hook| hook["clientConfig"]["caBundle"].clone()).collect()
}

/// The certificate that a new connection is shown, as `openssl` prints it.
fn shown(port: u16) -> String {
    let mut openssl = Command::new(program("openssl").unwrap());
    openssl.args(["s_client", "-connect", &format!("127.0.0.1:{port}")]);
    Run::of(&mut openssl, "").stdout
}

fn shows(port: u16, certificate: &str) -> bool {
    certificate.contains("CERTIFICATE") && shown(port).contains(certificate.trim())
}

fn replicas_share_and_renew_their_own(world: &World) {
    let (ports, probes) = ([free_port(), free_port()], free_port());
    world.cluster.apply(RIGHTS);
    world.kubectl("create clusterrolebinding operator --clusterrole operator --user alice");
    world.cluster.apply(&configuration(&ports).to_string());
    let replica = |port: u16, more: &str| -> Process {
        let kubeconfig = world.cluster.kubeconfig_for("alice");
        let (kubeconfig, flags) = (kubeconfig.display(), flags(port));
        world.operator(&format!(
            "--kubeconfig {kubeconfig} {flags} --webhook-cert-validity 24s {more}"
        ))
    };
    let probing = format!("--health-probe-bind-address 127.0.0.1:{probes}");
    let replicas = [replica(ports[0], &probing), replica(ports[1], "")];
    for replica in &replicas {
        wait_until("the remedy", || replica.log().contains("create that Secret, with no data"));
    }
    let obstacle = "the webhooks have no trusted certificate; see the log";
    wait_for_eq("readiness", || get(probes, "/readyz").body, obstacle);

    // Both wake at once, and race.
    world.kubectl(&format!("create secret generic {SECRET}"));
    wait_for_eq("readiness", || get(probes, "/readyz").status, 200);
    let sound = [
        resource("Profile", "a", "targetGVK: {version: v1, kind: Pod}"),
        resource("Target", "a", "profileRef: a"),
    ];
    let call_both =
        || sound.iter().try_for_each(|it| dry_run(&world.cluster, "default", it).map(drop));
    wait_until_called(&world.cluster);
    wait_for_eq("both replicas to be trusted", call_both, Ok(()));
    let first = secret_text(world, "tls.crt");
    assert!(ports.iter().all(|port| shows(*port, &first)));

    // The API server keeps its connections, so new ones are tried as well, by the Service's name.
    let bundle_file = world.folder.path("bundle.pem");
    wait_until("both replicas to renew", || {
        assert_eq!(call_both(), Ok(()));
        world.folder.write("bundle.pem", secret_text(world, "ca.crt"));
        for port in ports {
            let url = format!("https://kollect-webhook-service.default.svc:{port}/");
            let options =
                ["--connect-to", "::127.0.0.1:", "--cacert", bundle_file.to_str().unwrap()];
            let answer = curl(&url, &options, "");
            assert_eq!(answer.status, 404, "{answer:?}");
        }
        let renewed = secret_text(world, "tls.crt");
        renewed != first && ports.iter().all(|port| shows(*port, &renewed))
    });
    assert_eq!(call_both(), Ok(()));

    // As `helm upgrade --force` does.
    world.cluster.try_kubectl(&["replace", "-f", "-"], &configuration(&ports).to_string()).unwrap();
    wait_until("the bundle to return", || {
        let stored = world.get(&format!("secret/{SECRET}"))["data"]["ca.crt"].clone();
        bundles(world).iter().all(|bundle| *bundle == stored)
    });

    let damage = r#"{"stringData": {"tls.key": "damaged"}}"#;
    world.cluster.kubectl(&["patch", "secret", SECRET, "--type=merge", "-p", damage]);
    wait_until("a new key", || secret_text(world, "tls.key").contains("PRIVATE KEY"));
    wait_for_eq("both replicas to be trusted", call_both, Ok(()));
    assert!(replicas.iter().all(|replica| !replica.log().contains("PRIVATE KEY")));

    for name in ["cert-manager.io/inject-ca-from-secret", "kollect.dev/ca-bundle"] {
        let mut foreign = configuration(&ports);
        foreign["metadata"]["annotations"][name] = "external".into();
        world.cluster.try_kubectl(&["replace", "-f", "-"], &foreign.to_string()).unwrap();
        let remedy = format!("remove the annotation {name}");
        wait_until("both replicas to yield", || {
            replicas.iter().all(|it| it.log().contains(&remedy))
        });
        assert!(bundles(world).iter().all(Value::is_null));
    }
}

fn a_mounted_one_is_reloaded(world: &World) {
    let make = |name: &str| {
        let mut openssl = Command::new(program("openssl").unwrap());
        openssl.current_dir(world.folder.path("")).args(
            format!(
                "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN={name} -addext \
                 subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
            )
            .split(' '),
        );
        Run::of(&mut openssl, "").succeeded();
        (world.folder.read(&format!("{name}.crt")), world.folder.read(&format!("{name}.key")))
    };
    let (old, new) = (make("old"), make("new"));
    let port = free_port();
    let mounted = format!("{} --webhook-cert-path mount --webhook-cert-key key.pem", flags(port));
    let mut unmounted = world.operator(&mounted);
    assert_eq!(unmounted.wait().code(), Some(1));
    assert!(unmounted.log().contains("cannot use mount/tls.crt with mount/key.pem"));

    let trusted = Run::of(Command::new("base64").arg("-w0"), &(old.0.clone() + &new.0)).stdout;
    let mut hooks = configuration(&[port]);
    for hook in hooks["webhooks"].as_array_mut().unwrap() {
        hook["clientConfig"]["caBundle"] = trusted.as_str().into();
    }
    world.cluster.try_kubectl(&["replace", "-f", "-"], &hooks.to_string()).unwrap();
    world.folder.write("mount/tls.crt", &old.0);
    world.folder.write("mount/key.pem", &old.1);
    let operator = world.operator(&format!("{mounted} --enable-http2"));
    wait_until_called(&world.cluster);
    assert!(shows(port, &old.0));

    world.folder.write("mount/tls.crt", &new.0);
    wait_until("the mismatch", || operator.log().contains("the key is not the certificate's"));
    assert!(shows(port, &old.0));
    world.folder.write("mount/key.pem", &new.1);
    wait_until("the new certificate", || shows(port, &new.0));
    assert!(bundles(world).iter().all(|bundle| *bundle == trusted));

    let url = format!("https://127.0.0.1:{port}/validate-kollect-dev-v1alpha1-kollectscope");
    for body in
        ["", "[]", r#"{"request": 1}"#, r#"{"request": {"uid": "1", "kind": {"kind": "Pod"}}}"#]
    {
        let answer = curl(&url, &["--insecure", "--json", "@-"], body);
        assert!(answer.head.starts_with("HTTP/2 400"), "{answer:?}");
    }
}

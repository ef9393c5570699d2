//! A kubeconfig that works with kubectl works here, and a certificate that it refuses is refused.

use std::process::Command;

use kollect_testbed::{ControlPlane, Process, free_port, program};
use serde_json::{Value, json};

use crate::or_skip;
use crate::support::manifests::{apps, deployment, namespace, resource};
use crate::support::{Folder, Run};

/// A folder whose `config` collects the Namespace `default`, which every cluster has.
fn folder() -> Folder {
    let (folder, kind) = (Folder::new(), "targetGVK: {version: v1, kind: Namespace}");
    let attributes = "attributes: [{name: phase, path: $.status.phase}]";
    let profile = resource("Profile", "ns", &format!("{kind}, {attributes}"));
    let target = resource("Target", "ns", "profileRef: ns, names: [default]");
    folder.write("config/all.yaml", profile + &target);
    folder
}

/// Runs kubectl and then Kollect, with this value of `KUBECONFIG`.
fn both(folder: &Folder, list: &str) -> [Run; 2] {
    let mut kubectl = Command::new(program("kubectl").unwrap());
    kubectl.current_dir(folder.path("")).env_clear().env("HOME", folder.path(""));
    kubectl.args(["get", "--raw", "/api/v1/namespaces/default"]);
    [kubectl, folder.command("collect --config config")]
        .map(|mut command| Run::of(command.env("KUBECONFIG", list), ""))
}

#[track_caller]
fn assert_works(folder: &Folder, list: &str, case: &str) {
    for run in both(folder, list) {
        assert!(run.code == 0 && run.stdout.contains("Active"), "{case}: {run:?}");
    }
}

fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "current-context": "shop",
        "contexts": [{"name": "shop", "context": {"cluster": "shop", "user": "me"}}],
        "clusters": [{"name": "shop", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
    })
}

fn of_admin(cluster: &ControlPlane) -> Value {
    let server = json!({"server": cluster.url(), "certificate-authority": cluster.ca_file()});
    kubeconfig(&server, &json!({"token": cluster.admin_token()}))
}

fn openssl(folder: &Folder, arguments: &str) -> String {
    let mut openssl = Command::new(program("openssl").unwrap());
    openssl.current_dir(folder.path("")).args(arguments.split_whitespace());
    Run::of(&mut openssl, "").succeeded().stdout
}

#[test]
fn entries_may_lack_whatever_kubectl_does_without() {
    let (cluster, folder) = (or_skip!(ControlPlane::shared()), folder());
    let mut config = of_admin(cluster);
    let unused = json!({
        "contexts": [{"name": "a", "context": {"user": "me"}}, {"name": "b", "context": null}, {}],
        "clusters": [{"name": "a"}, {"name": "b", "cluster": {"certificate-authority": "gone"}}],
        "users": [
            {"name": "a", "user": {"auth-provider": {"name": "gcp", "config": null}}},
            {"name": "b", "user": {"exec": {"interactiveMode": "", "provideClusterInfo": null}}},
            {"name": "c", "user": {"auth-provider": {}}},
            null,
        ],
    });
    for (list, entries) in unused.as_object().unwrap() {
        config[list].as_array_mut().unwrap().extend(entries.as_array().unwrap().clone());
    }
    config["preferences"] = Value::Null;
    config["unknown"] = json!([1]);
    config["contexts"][0]["context"]["namespace"] = Value::Null;
    config["clusters"][0]["cluster"]["extensions"] = json!([{"name": "minikube"}]);
    let version = "client.authentication.k8s.io/v1beta1";
    let status = json!({"token": cluster.admin_token()});
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    let script = format!("[ \"${{EMPTY-unset}}\" = '' ] && echo '{credential}'");
    config["users"][0]["user"] = json!({"token": null, "as-groups": null, "exec": {
        "apiVersion": version, "command": "/bin/sh", "args": ["-c", script, null],
        "env": [{"name": "EMPTY", "value": null}], "interactiveMode": "", "provideClusterInfo": null,
    }});
    folder.write("kubeconfig", config.to_string());
    assert_works(&folder, "kubeconfig", "nulls");
    let refused = folder.run("collect --config config --kubeconfig kubeconfig --context a");
    refused.failed(2, &["context \"a\" names no cluster"]);
}

#[test]
fn files_may_be_written_and_spread_in_any_way_that_kubectl_reads() {
    let (cluster, folder) = (or_skip!(ControlPlane::shared()), folder());
    let config = of_admin(cluster);
    let yaml = serde_saphyr::to_string(&config).unwrap();
    let utf16 = format!("\u{feff}{yaml}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let wrapped = openssl(&folder, &format!("base64 -in {}", cluster.ca_file().display()));
    let mut inline = config.clone();
    inline["clusters"][0]["cluster"] =
        json!({"server": format!("{}/", cluster.url()), "certificate-authority-data": wrapped});
    for (case, content) in [
        ("tabs", format!("{config:#}").replace("  ", "\t").into_bytes()),
        ("windows", format!("\u{feff}{}", yaml.replace('\n', "\r\n")).into_bytes()),
        ("utf-16", utf16),
        ("repeated key", format!("current-context: old\n{yaml}").into_bytes()),
        ("wrapped base64", inline.to_string().into_bytes()),
    ] {
        folder.write("kubeconfig", content);
        assert_works(&folder, "kubeconfig", case);
    }

    let piped =
        Run::of(&mut folder.command("collect --config config --kubeconfig /dev/stdin"), &yaml);
    assert!(piped.succeeded().stdout.contains("Active"));

    let server = json!({"server": cluster.url(), "certificate-authority": "../ca.crt"});
    let mut first = kubeconfig(&server, &json!({"tokenFile": "token"}));
    first["contexts"] = Value::Null;
    folder.write("ca.crt", std::fs::read(cluster.ca_file()).unwrap());
    folder.write("deep/token", format!("{}\n", cluster.admin_token()));
    folder.write("deep/first", first.to_string());
    folder.write("second", kubeconfig(&json!({}), &json!({"token": "outranked"})).to_string());
    folder.write("empty", "");
    folder.write("comment", "# nothing yet\n");
    assert_works(&folder, "missing:empty::comment:deep/first:second", "a list");
}

#[cfg(feature = "sqlite")]
#[test]
fn a_contexts_name_may_have_a_slash_or_an_at_sign() {
    let (cluster, folder) = (or_skip!(ControlPlane::start()), Folder::new());
    cluster.apply(&(namespace("shop", "") + &deployment("shop", "cart", "cart:1")));
    let (mut config, eks) = (of_admin(&cluster), "arn:aws:eks:eu-west-1:1:cluster/prod");
    let context = |name| json!({"name": name, "context": {"cluster": "shop", "user": "me"}});
    config["contexts"] = json!(["admin@prod", "me@example.com@stage", eks].map(context));
    config["current-context"] = eks.into();
    folder.write(".kube/config", config.to_string());
    folder.write("config/all.yaml", apps());
    for run in both(&folder, ".kube/config") {
        run.succeeded();
    }

    folder.run("collect --config config --context * --sqlite i.db").succeeded();
    let diff = |side: &str| folder.run(&format!("diff cluster:admin@prod {side} --sqlite i.db"));
    for label in ["me@example.com@stage", "admin@prod@now", "admin@prod@0s", eks] {
        diff(&format!("cluster:{label}")).failed(0, &["1 equal"]);
    }
    diff("cluster:admin@prod@9999-01-01").failed(2, &["in the future"]);
    diff("cluster:admin@prod@tuesday").failed(2, &["admin@prod@tuesday"]);
}

/// The server's certificates, each for the host of its name: how it is signed, and its extensions.
const CERTIFICATES: [(&str, &str, &str); 5] = [
    ("own", "-signkey server.key", "basicConstraints=critical,CA:true"),
    ("issued", "-CA ca.crt -CAkey ca.key", "extendedKeyUsage=serverAuth"),
    ("expired", "-signkey server.key -days 0", "basicConstraints=critical,CA:true"),
    ("for-clients", "-signkey server.key", "basicConstraints=CA:true\nextendedKeyUsage=clientAuth"),
    ("usual", "-CA ca.crt -CAkey ca.key", ""),
];

/// An API server that takes the client certificates of `ca.crt`, and shows the one of
/// [`CERTIFICATES`] that is asked for, or else the last.
fn start_with_certificates(folder: &Folder) -> Option<(String, [Process; 2])> {
    let (mut server, mut etcd) =
        (Command::new(program("kube-apiserver")?), Command::new(program("etcd")?));
    program("kubectl").and(program("openssl"))?;
    for name in ["ca", "server"] {
        openssl(folder, &format!("ecparam -name prime256v1 -genkey -noout -out {name}.key"));
    }
    openssl(folder, "req -x509 -key ca.key -subj /CN=ca -out ca.crt");
    openssl(folder, "req -new -key server.key -subj /CN=server -out server.csr");
    for (name, signer, extensions) in CERTIFICATES {
        folder.write("extensions", format!("subjectAltName=DNS:{name}.test\n{extensions}\n"));
        openssl(
            folder,
            &format!("x509 -req -in server.csr {signer} -extfile extensions -out {name}.crt"),
        );
        server.arg(format!("--tls-sni-cert-key={name}.crt,server.key:{name}.test"));
    }
    let [store, peer, port] = [(); 3].map(|()| free_port());
    let etcd_flags = format!(
        "--data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:{store} \
         --advertise-client-urls=http://127.0.0.1:{store} --listen-peer-urls=http://127.0.0.1:{peer}"
    );
    let server_flags = format!(
        "--etcd-servers=http://127.0.0.1:{store} --secure-port={port} --bind-address=127.0.0.1 \
         --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --client-ca-file=ca.crt \
         --tls-cert-file=usual.crt --tls-private-key-file=server.key --authorization-mode=RBAC \
         --service-account-issuer=https://127.0.0.1 --service-account-key-file=server.key \
         --service-account-signing-key-file=server.key --service-cluster-ip-range=10.0.0.0/16"
    );
    let start = |command: &mut Command, flags: String, log| {
        Process::spawn(
            command.current_dir(folder.path("")).args(flags.split(' ')),
            folder.path(log),
        )
    };
    let etcd = start(&mut etcd, etcd_flags, "etcd.log");
    let server = start(&mut server, server_flags, "server.log");
    Some((format!("https://127.0.0.1:{port}"), [server, etcd]))
}

#[test]
fn certificates_are_judged_as_kubectl_judges_them() {
    let folder = folder();
    let (url, [mut server, _etcd]) = or_skip!(start_with_certificates(&folder));
    let write = |authority: &str, host: &str, user: &Value| {
        let cluster = json!({
            "server": url,
            "certificate-authority": format!("{authority}.crt"),
            "tls-server-name": format!("{host}.test"),
        });
        folder.write("kubeconfig", kubeconfig(&cluster, user).to_string());
    };

    let user = json!({"client-certificate": "me.crt", "client-key": "me.key"});
    for key in [
        "genrsa -traditional -out me.key 2048",
        "genpkey -algorithm ed25519 -out me.key",
        // It puts a block of parameters before the key.
        "ecparam -name prime256v1 -genkey -out me.key",
    ] {
        openssl(&folder, key);
        openssl(&folder, "req -new -key me.key -subj /CN=me/O=system:masters -out me.csr");
        // Before OpenSSL 3.2, a certificate without extensions is of X.509 version 1.
        openssl(&folder, "x509 -req -in me.csr -CA ca.crt -CAkey ca.key -out me.crt");
        write("ca", "usual", &user);
        server.wait_until("the API server", || both(&folder, "kubeconfig")[0].code == 0);
        assert_works(&folder, "kubeconfig", key);
    }
    folder.write("me.pem", folder.read("me.crt") + &folder.read("me.key"));
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "./gone"});
    write(
        "ca",
        "usual",
        &json!({"client-certificate": "me.pem", "client-key": "me.pem", "exec": plugin}),
    );
    assert_works(&folder, "kubeconfig", "one file, beside a plugin");

    folder.write("extensions", "extendedKeyUsage=clientAuth");
    let issued =
        openssl(&folder, "x509 -req -in me.csr -CA ca.crt -CAkey ca.key -extfile extensions");
    let status = json!({"clientCertificateData": issued, "clientKeyData": openssl(&folder, "pkey -in me.key")});
    let version = &plugin["apiVersion"];
    folder.write(
        "credential",
        json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string(),
    );
    write(
        "ca",
        "usual",
        &json!({"exec": {"apiVersion": version, "command": "/bin/cat", "args": ["credential"]}}),
    );
    assert_works(&folder, "kubeconfig", "a plugin's certificate");

    let junk = "-----BEGIN CERTIFICATE-----\nAQID\n-----END CERTIFICATE-----\n";
    folder.write(
        "bundle.crt",
        junk.to_owned() + &folder.read("issued.crt") + &folder.read("own.crt"),
    );
    for (authority, host) in [("own", "own"), ("issued", "issued"), ("bundle", "own")] {
        write(authority, host, &user);
        assert_works(&folder, "kubeconfig", authority);
    }
    for (authority, host, cause) in [
        ("own", "issued", "no trusted authority"),
        ("issued", "usual", "no trusted authority"),
        ("ca", "own", "from a trusted authority"),
        ("usual", "another", "not valid for name"),
        ("expired", "expired", "has expired"),
        ("for-clients", "for-clients", "not for a server"),
    ] {
        write(authority, host, &user);
        let [kubectl, kollect] = both(&folder, "kubeconfig");
        kubectl.failed(1, &["x509"]);
        let refusal = kollect.failed(2, &[cause, "check the kubeconfig's certificate-authority"]);
        assert!(!refusal.stderr.contains("network"), "{refusal:?}");
    }
}

//! Who must speak TLS. Every request goes to the test's own operator at 127.0.0.1.

use std::process::Command;

use kollect_testbed::{free_port, program, wait_for_eq};

use super::{serving, world};
use crate::or_skip;
use crate::support::Run;
use crate::support::curl::curl;
use crate::support::manifests::resource;

/// An address of this machine that is not loopback, for a client to send from.
fn own_address() -> Option<String> {
    let addresses = Command::new(program("hostname")?).arg("-I").output().unwrap().stdout;
    let addresses = String::from_utf8(addresses).unwrap();
    addresses.split_whitespace().find(|address| address.contains('.')).map(str::to_owned)
}

#[test]
fn every_port_speaks_tls_and_plain_http_only_to_loopback() {
    let world = or_skip!(world());
    let endpoint = free_port();
    let spec = format!("targetRefs: [blog], httpEndpoint: {{enabled: true, port: {endpoint}}}");
    world.apply(&[resource("Inventory", "blog", &spec)]);
    let ask = |scheme: &str, port: u16, options: &[&str]| {
        let options = [options, &["--oauth2-bearer", world.cluster.admin_token()]].concat();
        curl(&format!("{scheme}://127.0.0.1:{port}/inventory"), &options, "")
    };
    let own_address = own_address();

    let (mut operator, admin) = serving(&world, "");
    for port in [admin.port, endpoint] {
        wait_for_eq("a port-forward's request", || ask("http", port, &[]).status, 200);
        assert!(ask("https", port, &["--insecure"]).body.contains("nginx:1.27"));
        let Some(source) = &own_address else { continue };
        assert_eq!(ask("https", port, &["--insecure", "--interface", source]).status, 200);
        let refusal = ask("http", port, &["--interface", source]);
        assert!(refusal.status == 400 && refusal.body.contains("use https://"), "{refusal:?}");
    }
    operator.terminate();

    let kubeconfig = world.cluster.kubeconfig().display();
    let unmounted = format!("operator --kubeconfig {kubeconfig} --inventory-http-cert-path .");
    world.folder.run(&unmounted).failed(1, &["the read API: cannot use ./tls.crt"]);
    let arguments = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=a \
                     -addext subjectAltName=IP:127.0.0.1 -keyout tls.key -out tls.crt";
    let mut openssl = Command::new(program("openssl").unwrap());
    Run::of(openssl.current_dir(world.folder.path("")).args(arguments.split(' ')), "").succeeded();
    let (_operator, admin) = serving(&world, "--inventory-http-cert-path . --inventory-http-plain");
    let mounted = world.folder.path("tls.crt");
    for port in [admin.port, endpoint] {
        let verified = || ask("https", port, &["--cacert", mounted.to_str().unwrap()]).status;
        wait_for_eq("the mounted certificate", verified, 200);
        let Some(source) = &own_address else { continue };
        assert_eq!(ask("http", port, &["--interface", source]).status, 200);
    }
}

//! HTTPS and SSH against Gitea.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use kollect_engine::{Receipt, SinkError};
use kollect_testbed::{Gitea, program};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;

use super::isolation::in_own_process;
use super::*;
use crate::guard::answering;

fn logged_in(endpoint: &str, spec: Value, credentials: &[(&str, &str)]) -> ResolvedSink {
    let mut sink = sink_at(endpoint, spec);
    sink.secrets.credentials = secret(credentials);
    sink
}

async fn export(sinks: &Sinks, sink: &ResolvedSink, image: &str) -> Result<Receipt, SinkError> {
    Driver::new(sinks.open(sink, home())?).try_export(&deployments(&[("api", image)])).await
}

#[tokio::test]
async fn https_needs_the_right_authority_credentials_and_rights() {
    let Some(gitea) = Gitea::shared_with_tls() else { return };
    let url = gitea.create_repository("https");
    let trusting = || json!({ "tls": { "caBundle": BASE64_STANDARD.encode(gitea.ca()) } });
    let [token, read_only] =
        ["write:repository", "read:repository"].map(|scope| gitea.token(scope));

    let failures = [
        (logged_in(&url, json!({}), &[("token", &token)]), "tls.caBundle"),
        (logged_in(&url, trusting(), &[]), "refused the credentials"),
        (logged_in(&url, trusting(), &[("token", "wrong-token")]), "refused the credentials"),
        (logged_in(&url, trusting(), &[("token", &read_only)]), "write access"),
        (
            logged_in(&url.replace("https.git", "no.git"), trusting(), &[("token", &token)]),
            "no such repository",
        ),
    ];
    for (sink, cause) in failures {
        assert_fails(operator().probe(&sink).await, Terminal, cause);
        let message = assert_fails(export(&operator(), &sink, "api:0").await, Terminal, cause);
        assert!([&token, &read_only, "wrong-token"].iter().all(|secret| !message.contains(secret)));
    }

    let with_token =
        logged_in(&url.replace("://", "://ignored:hunter2@"), trusting(), &[("token", &token)]);
    let password = [("username", Gitea::USER), ("password", gitea.password())];
    let mut with_password =
        logged_in(&url, json!({ "tls": {}, "git": { "forceBasicAuth": true } }), &password);
    with_password.secrets.ca = secret(&[("ca.crt", &gitea.ca())]);
    let insecure = logged_in(&url, json!({ "tls": { "insecureSkipVerify": true } }), &password);
    for (sink, image) in [(&with_token, "api:1"), (&with_password, "api:2"), (&insecure, "api:3")] {
        operator().probe(sink).await.unwrap();
        assert!(!export(&operator(), sink, image).await.unwrap().location.contains("hunter2"));
        assert!(gitea.file("https", DOCUMENT).unwrap().contains(image));
    }

    let protections = format!("repos/{}/https/branch_protections", Gitea::USER);
    gitea.api("POST", &protections, &json!({ "rule_name": "main" }));
    assert_fails(
        export(&operator(), &with_token, "api:4").await,
        Terminal,
        "protected branch main",
    );
    gitea.api("PATCH", &format!("{protections}/main"), &json!({ "enable_push": true }));
    export(&operator(), &with_token, "api:4").await.unwrap();
}

#[tokio::test]
async fn ssh_needs_a_known_host_and_an_accepted_key() {
    let Some(gitea) = Gitea::shared_with_tls() else { return };
    gitea.create_repository("ssh");
    // Only the guard's answer leads to the server, and the host key is filed under the name.
    let url = gitea.ssh_url("ssh").replace("127.0.0.1", "gitea.localhost");
    let sinks = || operator().with_resolver(answering(&[&["127.0.0.1"]]));
    let (key, known_hosts) = (gitea.ssh_key(), gitea.known_hosts("gitea.localhost"));
    let sink = |key: &str, known_hosts: &str| {
        logged_in(&url, json!({}), &[("ssh-privatekey", key), ("known_hosts", known_hosts)])
    };

    let folder = tempfile::tempdir().unwrap();
    let stranger = folder.path().join("key");
    let mut keygen = Command::new(program("ssh-keygen").unwrap());
    assert!(
        keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-f"])
            .arg(&stranger)
            .status()
            .unwrap()
            .success()
    );
    let failures = [
        (sink(&key, ""), "under known_hosts"),
        (sink(&key, &gitea.known_hosts("127.0.0.1")), "host key is not in known_hosts"),
        (sink("not a key", &known_hosts), "without a passphrase"),
        (sink(&fs::read_to_string(stranger).unwrap(), &known_hosts), "refused the credentials"),
    ];
    for (sink, cause) in failures {
        assert_fails(export(&sinks(), &sink, "api:0").await, Terminal, cause);
    }

    let insecure =
        logged_in(&url, json!({ "tls": { "insecureSkipVerify": true } }), &[("identity", &key)]);
    for (sink, image) in [(sink(key.trim(), &known_hosts), "api:1"), (insecure, "api:2")] {
        sinks().probe(&sink).await.unwrap();
        export(&sinks(), &sink, image).await.unwrap();
        assert!(gitea.file("ssh", DOCUMENT).unwrap().contains(image));
    }
}

#[tokio::test]
async fn ssh_goes_on_to_the_next_address_when_one_refuses_or_stays_silent() {
    let Some(gitea) = Gitea::shared_with_tls() else { return };
    gitea.create_repository("failover");
    let url = gitea.ssh_url("failover").replace("127.0.0.1", "gitea.localhost");
    let port = url::Url::parse(&url).unwrap().port().unwrap();
    // Only Linux has every address of 127.0.0.0/8.
    let Ok(slow) = std::net::TcpListener::bind(("127.0.0.3", port)) else { return };
    let (key, known_hosts) = (gitea.ssh_key(), gitea.known_hosts("gitea.localhost"));
    let sink = logged_in(&url, json!({}), &[("identity", &key), ("known_hosts", &known_hosts)]);
    let at = |addresses: &[&str]| operator().with_resolver(answering(&[addresses]));

    let outcome = export(&at(&["127.0.0.2", "127.0.0.4"]), &sink, "api:0").await;
    assert_fails(outcome, Transient, "connect to host 127.0.0.4");
    export(&at(&["127.0.0.2", "127.0.0.3", "127.0.0.1"]), &sink, "api:1").await.unwrap();
    assert!(gitea.file("failover", DOCUMENT).unwrap().contains("api:1"));

    // With no other that answers, the silent one is dialled again, and this time hangs up.
    drop(slow.accept());
    let second_call = std::thread::spawn(move || drop([slow.accept(), slow.accept()]));
    let outcome = export(&at(&["127.0.0.3", "127.0.0.2"]), &sink, "api:2").await;
    assert_fails(outcome, Transient, "127.0.0.3");
    second_call.join().unwrap();
}

#[tokio::test]
async fn clusters_that_race_for_a_protected_branch_all_land() {
    let Some(gitea) = Gitea::shared_with_tls() else { return };
    let url = gitea.create_repository("fleet");
    let protections = format!("repos/{}/fleet/branch_protections", Gitea::USER);
    gitea.api("POST", &protections, &json!({ "rule_name": "main", "enable_push": true }));
    let spec = json!({
        "pathTemplate": "{cluster}/{namespace}/{name}.yaml",
        "tls": { "caBundle": BASE64_STANDARD.encode(gitea.ca()) },
    });
    let sink = logged_in(&url, spec, &[("token", &gitea.token("write:repository"))]);

    let (names, mut clusters) = (["a", "b", "c", "d"], tokio::task::JoinSet::new());
    for cluster in names {
        let mut sink = Driver::new(operator().open(&sink, destination(cluster, "all")).unwrap());
        clusters.spawn(async move { sink.export(&three()).await });
    }
    clusters.join_all().await;
    for cluster in names {
        assert!(gitea.file("fleet", &format!("{cluster}/shop/all.yaml")).is_some());
    }
}

/// Answers every request with `response`, and records the requests' heads.
fn mock_server(response: String) -> (u16, Arc<Mutex<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, requests) = (listener.local_addr().unwrap().port(), Arc::<Mutex<String>>::default());
    let log = Arc::clone(&requests);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            log.lock()
                .unwrap()
                .extend(lines.take_while(|line| !line.is_empty()).map(|line| line + "\n"));
            let _ = stream.write_all(response.as_bytes());
        }
    });
    (port, requests)
}

fn response(status: &str, header: &str, body: &str) -> String {
    format!(
        "HTTP/1.1 {status}\r\n{header}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
        body.len()
    )
}

#[tokio::test]
async fn git_dials_the_checked_address_and_follows_no_redirect() {
    let (elsewhere, diverted) = mock_server(response("404 Not Found", "A: b", ""));
    let location =
        format!("Location: http://127.0.0.1:{elsewhere}/a.git/info/refs?service=git-upload-pack");
    let (port, requests) = mock_server(response("302 Found", &location, ""));
    let sink =
        logged_in(&format!("http://pinned.localhost:{port}/a.git"), json!({}), &[("token", "t")]);

    let sinks = operator().with_resolver(answering(&[&["127.0.0.1"]]));
    assert_fails(export(&sinks, &sink, "api:1").await, Terminal, "redirects");
    let header = format!("Authorization: Basic {}", BASE64_STANDARD.encode("x-access-token:t"));
    assert!(requests.lock().unwrap().contains(&header));
    assert_eq!(*diverted.lock().unwrap(), "");

    // curl by itself takes any `.localhost` name for 127.0.0.1, so only the pin makes this miss.
    requests.lock().unwrap().clear();
    let sinks = operator().with_resolver(answering(&[&["::1"]]));
    let Ok(ipv6) = TcpListener::bind(("::1", port)) else { return };
    thread::spawn(move || ipv6.incoming().for_each(drop));
    assert_fails(export(&sinks, &sink, "api:1").await, Transient, "cannot fetch");
    assert_eq!(*requests.lock().unwrap(), "");
}

#[tokio::test]
async fn an_outage_is_transient_whatever_the_server_says() {
    let body = "Authentication failed, returned error: 401, token s3cr3t";
    let (port, _) = mock_server(response("503 Unavailable", "Content-Type: text/plain", body));
    let sink =
        logged_in(&format!("http://127.0.0.1:{port}/a.git"), json!({}), &[("token", "s3cr3t")]);
    assert_fails(export(&operator(), &sink, "api:1").await, Transient, "token ***");
}

#[tokio::test]
async fn the_operator_ignores_proxy_variables() {
    let (proxy, _) = mock_server(response("502 Bad Gateway", "A: b", ""));
    let proxy = format!("http://127.0.0.1:{proxy}");
    let Some(_) = in_own_process(&[("http_proxy", &proxy), ("no_proxy", ""), ("NO_PROXY", "")])
    else {
        return;
    };
    let (port, _) = mock_server(response("403 Forbidden", "A: b", ""));
    let sink =
        logged_in(&format!("http://127.0.0.1:{port}/a.git"), json!({}), &[("token", "s3cr3t")]);
    assert_fails(operator().probe(&sink).await, Terminal, "403");
    assert_fails(local_sinks().probe(&sink).await, Transient, "502");
}

#[tokio::test]
async fn only_the_command_line_uses_the_users_own_set_up() {
    let variables = [
        ("GIT_CONFIG_COUNT", "1"),
        ("GIT_CONFIG_KEY_0", "http.userAgent"),
        ("GIT_CONFIG_VALUE_0", "mine"),
    ];
    let Some(home_folder) = in_own_process(&variables) else { return };
    let (port, requests) =
        mock_server(response("401 Unauthorized", "WWW-Authenticate: Basic realm=\"a\"", ""));
    fs::write(home_folder.join(".gitconfig"), "[credential]\nhelper = store\n").unwrap();
    fs::write(home_folder.join(".git-credentials"), format!("http://me:stored@127.0.0.1:{port}\n"))
        .unwrap();
    let sink = sink_at(&format!("http://127.0.0.1:{port}/a.git"), json!({}));
    let mut with_secret = sink.clone();
    with_secret.secrets.credentials = secret(&[("token", "t")]);

    let cases = [
        (operator(), &sink, false),
        (local_sinks(), &with_secret, false),
        (local_sinks(), &sink, true),
    ];
    for (sinks, sink, expected) in cases {
        assert_fails(export(&sinks, sink, "api:1").await, Terminal, "refused the credentials");
        let requests = requests.lock().unwrap();
        assert_eq!(requests.contains(&BASE64_STANDARD.encode("me:stored")), expected);
        assert_eq!(requests.contains("User-Agent: mine"), expected);
    }
}

/// A certificate and its key, to serve as the server's, the client's and the authority.
pub fn self_signed() -> Option<[String; 2]> {
    let request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out certificate \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:false";
    let folder = tempfile::tempdir().unwrap();
    let mut openssl = Command::new(program("openssl")?);
    assert!(
        openssl.current_dir(&folder).args(request.split(' ')).output().unwrap().status.success()
    );
    Some(["certificate", "key"].map(|name| fs::read_to_string(folder.path().join(name)).unwrap()))
}

/// Demands a client certificate, and passes each connection on to a plain HTTP server.
pub async fn demanding_proxy(certificate: &str, key: &str, upstream: u16) -> u16 {
    let certificate = CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap();
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider))
        .build()
        .unwrap();
    let config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(
            vec![certificate],
            PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap(),
        );
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config.unwrap()));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let accepting = acceptor.accept(stream);
            tokio::spawn(async move {
                let mut client = accepting.await?;
                let mut server = tokio::net::TcpStream::connect(("127.0.0.1", upstream)).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    port
}

#[tokio::test]
async fn a_client_certificate_is_presented() {
    let Some(gitea) = Gitea::start() else { return };
    let Some([certificate, key]) = self_signed() else { return };
    let port = demanding_proxy(&certificate, &key, gitea.port()).await;

    gitea.create_repository("mutual");
    let url = format!("https://127.0.0.1:{port}/{}/mutual.git", Gitea::USER);
    let spec = json!({ "tls": { "caBundle": BASE64_STANDARD.encode(&certificate) } });
    let mut sink = logged_in(&url, spec, &[("token", &gitea.token("write:repository"))]);
    assert!(export(&operator(), &sink, "api:1").await.is_err());

    sink.secrets.client = secret(&[("tls.crt", &certificate), ("tls.key", &key)]);
    export(&operator(), &sink, "api:1").await.unwrap();
    assert!(gitea.file("mutual", DOCUMENT).unwrap().contains("api:1"));
}

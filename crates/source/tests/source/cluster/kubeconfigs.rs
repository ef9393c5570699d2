//! Kubeconfigs that kubectl takes, and what is said of those that cannot work.

use std::fs;

use kollect_source::cluster::{Cluster, ConnectOptions};
use kollect_testbed::{WebResponse, WebServer};
use serde_json::{Value, json};

fn server() -> WebServer {
    WebServer::start(|_| WebResponse { body: b"{}".to_vec(), ..WebResponse::status(200) })
}

/// Makes one request. The files `bare` and `line` beside the kubeconfig each hold a token.
async fn request(cluster: Value, user: Value) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = json!({
        "current-context": "shop",
        "contexts": [{"name": "shop", "context": {"cluster": "shop", "user": "me"}}],
        "clusters": [{"name": "shop", "cluster": cluster}],
        "users": [{"name": "me", "user": user}],
    });
    fs::write(folder.path().join("config"), kubeconfig.to_string()).unwrap();
    fs::write(folder.path().join("bare"), "from-bare").unwrap();
    fs::write(folder.path().join("line"), "from-line\r\n").unwrap();
    let options = ConnectOptions { kubeconfig: Some(folder.path().join("config")), context: None };
    let cluster = Cluster::connect(&options).await.map_err(|error| error.to_string())?;
    cluster.get("/version").await.map_err(|error| error.to_string())
}

#[tokio::test]
async fn the_token_is_the_one_that_kubectl_sends() {
    let server = server();
    let cluster =
        json!({"server": server.url(""), "certificate-authority": "", "tls-server-name": ""});
    for (user, token) in [
        (json!({"tokenFile": "line"}), "from-line"),
        (json!({"token": "inline", "tokenFile": "bare"}), "from-bare"),
        (json!({"token": "inline", "tokenFile": "missing"}), "inline"),
        (json!({"token": "inline\n"}), "inline"),
        (json!({"token": "", "tokenFile": "bare", "as": "", "client-key-data": ""}), "from-bare"),
    ] {
        assert_eq!(request(cluster.clone(), user.clone()).await, Ok(json!({})), "{user}");
        let sent = server.requests().pop().unwrap();
        assert_eq!(sent.header("authorization"), format!("Bearer {token}"), "{user}");
        assert!(!sent.headers.contains_key("impersonate-user"), "{user}");
    }
}

#[tokio::test]
async fn a_server_without_a_scheme_gets_plain_http_and_no_credentials() {
    let server = server();
    let cluster = json!({"server": format!("127.0.0.1:{}/prefix/", server.port())});
    assert_eq!(request(cluster, json!({"token": "inline", "as": "alice"})).await, Ok(json!({})));
    let sent = server.requests().pop().unwrap();
    assert_eq!((&*sent.target, sent.header("impersonate-user")), ("/prefix/version", "alice"));
    assert!(!sent.headers.contains_key("authorization"));
}

#[tokio::test]
async fn a_refusal_names_its_cause_and_no_password() {
    let server = server();
    let (address, usual) =
        (format!("127.0.0.1:{}", server.port()), json!({"server": server.url("")}));
    let proxy = format!("ftp://me:hunter2@{address}");
    for (cluster, user, expected) in [
        (
            json!({"server": address, "insecure-skip-tls-verify": true}),
            json!({}),
            "begin it with https://",
        ),
        (usual.clone(), json!({"exec": {"args": "hunter2"}}), "`exec.args` of the user \"me\""),
        (usual.clone(), json!({"client-certificate-data": "hunter2"}), "is not base64"),
        (json!({"server": server.url(""), "proxy-url": proxy}), json!({}), "proxy's URL"),
        (json!({"server": server.url(""), "proxy-url": "me:hunter2@a b"}), json!({}), "not a URL"),
        (
            json!({"server": server.url(""), "certificate-authority": "gone"}),
            json!({}),
            "authority",
        ),
        (json!({}), json!({}), "cluster url is missing"),
        (usual.clone(), json!({"client-certificate": "missing.crt"}), "missing.crt"),
        (usual, json!({"exec": {"command": "./missing"}}), "plugin cannot be started"),
    ] {
        let refusal = request(cluster, user).await.unwrap_err();
        assert!(refusal.contains(expected) && !refusal.contains("hunter2"), "{refusal}");
    }
    assert!(server.requests().is_empty());
}

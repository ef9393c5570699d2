//! Turns a kubeconfig's context into the client's settings.
//!
//! kube's own conversion cannot be kept from reading `NO_PROXY`, and fails on entries that kubectl
//! passes over, such as the empty one in `,localhost`.

use http::Uri;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, KubeconfigError};
use pem::Pem;
use serde::Deserialize;

use super::kubeconfig::Kubeconfig;
use super::{ConnectError, proxy};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: Option<String>,
}

pub(super) fn settings(kubeconfig: &Kubeconfig, name: &str) -> Result<kube::Config, ConnectError> {
    let context: Context = kubeconfig.entry("context", name)?.unwrap_or_default();
    let cluster: Cluster = kubeconfig.entry("cluster", &context.cluster)?.ok_or_else(|| {
        ConnectError::Kubeconfig(format!(
            "the kubeconfig's context {name:?} names no cluster that it has; set one with \
             `kubectl config set-context`"
        ))
    })?;
    let mut user: AuthInfo = kubeconfig.entry("user", &context.user)?.unwrap_or_default();
    // This conversion loads the authority's certificates, from a file or from base64.
    let loaded = ExecAuthCluster::try_from(&cluster)?;

    let mut server = cluster.server.ok_or(KubeconfigError::MissingClusterUrl)?;
    let lacks_scheme = !server.contains("://");
    if lacks_scheme {
        if loaded.certificate_authority_data.is_some()
            || loaded.insecure_skip_tls_verify == Some(true)
        {
            return Err(ConnectError::Kubeconfig(format!(
                "the server of the kubeconfig's context {name:?} has no scheme; begin it with https://"
            )));
        }
        // kubectl takes it for plain HTTP, as `kubectl proxy` serves.
        server.insert_str(0, "http://");
    }
    let server: Uri = server.parse().map_err(KubeconfigError::ParseClusterUrl)?;
    // kubectl sends no credentials without TLS. Here a tunnel on this machine may still get them.
    if lacks_scheme || server.scheme_str() != Some("https") && !proxy::is_this_machine(&server) {
        let AuthInfo {
            impersonate,
            impersonate_uid,
            impersonate_groups,
            impersonate_user_extra,
            ..
        } = user;
        user = AuthInfo {
            impersonate,
            impersonate_uid,
            impersonate_groups,
            impersonate_user_extra,
            ..AuthInfo::default()
        };
    }
    // kubectl runs no plugin for a user who has a certificate.
    user.exec
        .take_if(|_| user.client_certificate.is_some() || user.client_certificate_data.is_some());

    let mut config = kube::Config::new(server);
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref())?;
    config.root_cert =
        loaded.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user;
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    Ok(config)
}

fn certificates(text: &[u8]) -> Result<Vec<Vec<u8>>, ConnectError> {
    let blocks = pem::parse_many(text).map_err(KubeconfigError::ParseCertificates)?;
    Ok(blocks.into_iter().filter(|it| it.tag() == "CERTIFICATE").map(Pem::into_contents).collect())
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};
    use serde_json::json;

    use super::*;

    #[test]
    fn every_setting_of_the_context_reaches_the_client() {
        let authority =
            "\u{feff}-----BEGIN CERTIFICATE-----\r\nAQID\r\n-----END CERTIFICATE-----\r\n";
        let cluster = json!({
            "server": "https://192.0.2.1:6443",
            "certificate-authority-data": BASE64_STANDARD.encode(authority),
            "insecure-skip-tls-verify": true,
            "disable-compression": true,
            "tls-server-name": "api.shop.test",
            "proxy-url": "socks5://proxy.test:1080",
        });
        let context = json!({"cluster": "shop", "user": "me", "namespace": "web"});
        let user = json!({"exec": {"command": "login", "provideClusterInfo": true}});
        let kubeconfig = json!({
            "contexts": [{"name": "prod", "context": context}],
            "clusters": [{"name": "bank", "cluster": {}}, {"name": "shop", "cluster": cluster}],
            "users": [{"name": "me", "user": user}],
        });
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig.to_string()).unwrap();
        let config = settings(&Kubeconfig::read(&[file.path().into()]).unwrap(), "prod").unwrap();
        assert_eq!(config.cluster_url, "https://192.0.2.1:6443/");
        assert_eq!(config.default_namespace, "web");
        assert_eq!(config.root_cert, Some(vec![vec![1, 2, 3]]));
        assert!(config.accept_invalid_certs && config.disable_compression);
        assert_eq!(config.tls_server_name.as_deref(), Some("api.shop.test"));
        assert_eq!(config.proxy_url.unwrap().host(), Some("proxy.test"));
        let told = config.auth_info.exec.unwrap().cluster.unwrap();
        assert_eq!(told.server.as_deref(), Some("https://192.0.2.1:6443"));
    }

    #[test]
    fn no_credential_goes_to_another_machine_without_tls() {
        for (server, has_token) in [
            ("https://api.shop.test", true),
            ("http://127.0.0.1:8001", true),
            ("http://api.shop.test", false),
            ("http://192.0.2.1", false),
        ] {
            let kubeconfig = json!({
                "contexts": [{"name": "prod", "context": {"cluster": "shop", "user": "me"}}],
                "clusters": [{"name": "shop", "cluster": {"server": server}}],
                "users": [{"name": "me", "user": {"token": "t"}}],
            });
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, kubeconfig.to_string()).unwrap();
            let config =
                settings(&Kubeconfig::read(&[file.path().into()]).unwrap(), "prod").unwrap();
            assert_eq!(config.auth_info.token.is_some(), has_token, "{server}");
        }
    }
}

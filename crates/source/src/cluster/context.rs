//! Turns a kubeconfig's context into the client's settings.
//!
//! kube's own conversion cannot be kept from reading `NO_PROXY`, and fails on entries that kubectl
//! passes over, such as the empty one in `,localhost`.

use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};
use pem::Pem;

use super::{ConnectError, proxy};

pub(super) fn settings(kubeconfig: Kubeconfig, name: &str) -> Result<kube::Config, ConnectError> {
    let Kubeconfig { contexts, clusters, auth_infos, .. } = kubeconfig;
    let context = contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| KubeconfigError::LoadContext(name.to_owned()))?;
    let cluster =
        clusters.into_iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster);
    let cluster = cluster.ok_or(KubeconfigError::LoadClusterOfContext(context.cluster))?;
    let user = auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    // This conversion loads the authority's certificates, from a file or from base64.
    let loaded = ExecAuthCluster::try_from(&cluster)?;

    let mut config = kube::Config::new(server(cluster.server.as_deref(), name)?);
    config.default_namespace = context.namespace.unwrap_or(config.default_namespace);
    config.proxy_url = proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref())?;
    config.root_cert =
        loaded.certificate_authority_data.as_deref().map(certificates).transpose()?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or(false);
    config.disable_compression = cluster.disable_compression.unwrap_or(false);
    config.tls_server_name = cluster.tls_server_name;
    config.auth_info = user.and_then(|it| it.auth_info).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|it| it.provide_cluster_info) {
        plugin.cluster = Some(loaded);
    }
    Ok(config)
}

fn server(address: Option<&str>, context: &str) -> Result<http::Uri, ConnectError> {
    let address = address.ok_or(KubeconfigError::MissingClusterUrl)?;
    let server: http::Uri = address.parse().map_err(KubeconfigError::ParseClusterUrl)?;
    // kube would panic at the first request.
    if server.scheme().is_none() {
        return Err(ConnectError::Kubeconfig(format!(
            "the server of the kubeconfig's context {context:?} has no scheme; begin it with https://"
        )));
    }
    Ok(server)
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
        let config = settings(serde_json::from_value(kubeconfig).unwrap(), "prod").unwrap();
        assert_eq!(config.cluster_url, "https://192.0.2.1:6443/");
        assert_eq!(config.default_namespace, "web");
        assert_eq!(config.root_cert, Some(vec![vec![1, 2, 3]]));
        assert!(config.accept_invalid_certs && config.disable_compression);
        assert_eq!(config.tls_server_name.as_deref(), Some("api.shop.test"));
        assert_eq!(config.proxy_url.unwrap().host(), Some("proxy.test"));
        let told = config.auth_info.exec.unwrap().cluster.unwrap();
        assert_eq!(told.server.as_deref(), Some("https://192.0.2.1:6443"));
    }
}

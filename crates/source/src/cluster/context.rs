//! Turns a kubeconfig's context into the client's settings.
//!
//! kube's own conversion cannot be kept from reading `NO_PROXY`, and fails on entries that kubectl
//! passes over, such as the empty one in `,localhost`.

use kube::config::{ExecAuthCluster, Kubeconfig, KubeconfigError};
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;

use super::kubeconfig::explain;
use super::{ConnectError, proxy};

pub(super) fn settings(kubeconfig: Kubeconfig, name: &str) -> Result<kube::Config, ConnectError> {
    let Kubeconfig { contexts, clusters, auth_infos, .. } = kubeconfig;
    let context = contexts.into_iter().find(|it| it.name == name).and_then(|it| it.context);
    let context = context.ok_or_else(|| explain(KubeconfigError::LoadContext(name.to_owned())))?;
    let cluster = clusters.into_iter().find(|it| it.name == context.cluster);
    let cluster = cluster
        .and_then(|it| it.cluster)
        .ok_or_else(|| explain(KubeconfigError::LoadClusterOfContext(context.cluster)))?;
    let user = auth_infos.into_iter().find(|it| Some(&it.name) == context.user.as_ref());
    // This has the authority's certificates, whether from a file or from base64.
    let loaded = ExecAuthCluster::try_from(&cluster).map_err(explain)?;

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
    let address = address.ok_or_else(|| explain(KubeconfigError::MissingClusterUrl))?;
    let server: http::Uri =
        address.parse().map_err(|cause| explain(KubeconfigError::ParseClusterUrl(cause)))?;
    // kube would panic at the first request.
    if server.scheme().is_none() {
        return Err(ConnectError::Kubeconfig(format!(
            "the server of the kubeconfig's context {context:?} has no scheme; begin it with https://"
        )));
    }
    Ok(server)
}

fn certificates(pem: &[u8]) -> Result<Vec<Vec<u8>>, ConnectError> {
    let read = CertificateDer::pem_slice_iter(pem).map(|it| it.map(|der| der.to_vec()));
    read.collect::<Result<_, _>>().map_err(|_| {
        ConnectError::Kubeconfig(
            "the kubeconfig's certificate-authority is not valid PEM; get the cluster's again"
                .to_owned(),
        )
    })
}

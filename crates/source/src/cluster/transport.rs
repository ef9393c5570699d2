//! Puts a client together from kube's layers. kube's own builder takes no TLS settings but its own.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri};
use hyper::rt::{Read, Write};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use tower::{BoxError, Service, ServiceBuilder};

use super::{ApiError, tls};

/// Loads the credentials, which may run a plugin, and connects to nothing yet.
pub(super) fn client(config: &kube::Config) -> Result<kube::Client, ApiError> {
    let tls = tls::client_config(config)?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(proxy) = &config.proxy_url else { return client_over(tcp, tls, config) };
    match (proxy.scheme_str(), login(proxy)) {
        (Some("socks5" | "socks5h"), login) => {
            let mut socks = SocksV5::new(proxy.clone(), tcp);
            if let Some((user, password)) = login {
                socks = socks.with_auth(user, password);
            }
            client_over(socks, tls, config)
        }
        (Some("http" | "https"), login) => {
            let mut tunnel = Tunnel::new(proxy.clone(), with_tls(tcp, tls.clone(), config)?);
            let login = login.map(|(user, word)| BASE64_STANDARD.encode(format!("{user}:{word}")));
            if let Some(Ok(header)) = login.map(|it| HeaderValue::try_from(format!("Basic {it}"))) {
                tunnel = tunnel.with_auth(header);
            }
            client_over(tunnel, tls, config)
        }
        _ => Err(ApiError::Transport(
            "its proxy's URL must begin with http://, https:// or socks5://".to_owned(),
        )),
    }
}

/// The user and the password in a proxy's URL.
fn login(proxy: &Uri) -> Option<(String, String)> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    Some((decode(user), decode(password)))
}

/// Adds TLS to the connections to `https://` addresses.
fn with_tls<C>(
    connector: C,
    tls: ClientConfig,
    config: &kube::Config,
) -> Result<HttpsConnector<C>, ApiError> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http();
    if let Some(name) = &config.tls_server_name {
        let name = name.clone().try_into().map_err(|_| {
            ApiError::Certificate(format!("tls-server-name {name:?} is not a host name"))
        })?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    Ok(builder.enable_http1().wrap_connector(connector))
}

fn client_over<C>(
    connector: C,
    tls: ClientConfig,
    config: &kube::Config,
) -> Result<kube::Client, ApiError>
where
    C: Service<Uri> + Clone + Send + Sync + 'static,
    C::Response: Connection + Read + Write + Send + Unpin + 'static,
    C::Future: Send + 'static,
    C::Error: Into<BoxError>,
{
    let mut connector = TimeoutConnector::new(with_tls(connector, tls, config)?);
    connector.set_connect_timeout(config.connect_timeout);
    let http: Client<_, Body> =
        Client::builder(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(kube::Client::new(service, &config.default_namespace))
}

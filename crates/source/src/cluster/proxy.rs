//! Chooses the proxy to the API server by kubectl's rules. kube's matcher for `NO_PROXY` fails on a
//! malformed entry, and hyper-util's knows neither ports nor `*.`.

use std::net::IpAddr;

use http::Uri;
use kollect_api::Cidr;

use super::ConnectError;

/// The proxy to use. `own` is the cluster's `proxy-url`, to which `NO_PROXY` does not apply.
pub(super) fn choose(server: &Uri, own: Option<&str>) -> Result<Option<Uri>, ConnectError> {
    let (origin, proxy) = match (own, variable("HTTPS_PROXY")) {
        (Some(own), _) => ("the kubeconfig's proxy-url", own.to_owned()),
        (None, Some(proxy)) if !is_exempt(server, &variable("NO_PROXY").unwrap_or_default()) => {
            ("HTTPS_PROXY", if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
        }
        _ => return Ok(None),
    };
    // The URL may hold a password, so it is not quoted.
    proxy.parse().map(Some).map_err(|cause| {
        ConnectError::Kubeconfig(format!(
            "{origin} is not a URL ({cause}); write one such as http://proxy.example.com:3128"
        ))
    })
}

fn variable(name: &str) -> Option<String> {
    let set = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    set(name).or_else(|| set(&name.to_ascii_lowercase()))
}

/// Whether the server is dialled directly. An empty or malformed entry covers nothing.
fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = host_of(server);
    let ip = host.parse::<IpAddr>().ok();
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let covers = |entry: &str| {
        let entry = entry.strip_prefix("https://").map_or(entry, |url| url.trim_end_matches('/'));
        let place = entry.strip_suffix(port.as_str()).filter(|_| entry.parse::<Cidr>().is_err());
        let place = place.unwrap_or(entry).trim_matches(['[', ']']);
        match (ip, place.strip_prefix("*.").or_else(|| place.strip_prefix('.'))) {
            _ if entry == "*" => true,
            (Some(ip), _) => place.parse::<Cidr>().is_ok_and(|range| range.contains(ip)),
            (None, Some(parent)) => is_below(&host, parent),
            (None, None) => host == place || is_below(&host, place),
        }
    };
    server.scheme_str() != Some("https")
        || is_this_machine(server)
        || no_proxy.to_ascii_lowercase().split(',').map(str::trim).any(covers)
}

/// Whether the server is at a loopback address.
pub(super) fn is_this_machine(server: &Uri) -> bool {
    let host = host_of(server);
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback())
}

fn host_of(server: &Uri) -> String {
    server.host().unwrap_or_default().trim_matches(['[', ']']).to_ascii_lowercase()
}

fn is_below(host: &str, parent: &str) -> bool {
    !parent.is_empty() && host.strip_suffix(parent).is_some_and(|start| start.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn this_machine_and_what_no_proxy_covers_are_reached_directly() {
        for (server, no_proxy, expected) in [
            ("https://127.0.0.1:6443", "", true),
            ("https://[::1]:6443", "", true),
            ("https://localhost:6443", "", true),
            ("http://api.shop.test", "", true),
            ("https://api.shop.test", "", false),
            ("https://api.shop.test.", ",", false),
            ("https://api.shop.test", "bank.test, Shop.test", true),
            ("https://api.shop.test", ",a b,10.0.0.0/99,,shop.test,", true),
            ("https://api.shop.test", "bank.test,*", true),
            ("https://api.shop.test", "*.shop.test", true),
            ("https://api.shop.test", ".shop.test", true),
            ("https://shop.test", ".shop.test", false),
            ("https://api.shop.test:6443", "shop.test:6443", true),
            ("https://api.shop.test", "shop.test:6443", false),
            ("https://api.shop.test:6443", "https://api.shop.test:6443/", true),
            ("https://api.workshop.test", "shop.test", false),
            ("https://192.0.2.1", "2.1", false),
            ("https://192.0.2.1", "192.0.2.0/24", true),
            ("https://192.0.2.1", "192.0.2.1:443", true),
            ("https://192.0.2.1:6443", "192.0.2.1:443", false),
            ("https://[2001:db8::1]", "[2001:db8::1]:443", true),
            ("https://[2001:db8::1]", "2001:db8::1:443", false),
            ("https://[2001:db8::1]", "2001:db8::/32", true),
        ] {
            let is_direct = is_exempt(&Uri::from_static(server), no_proxy);
            assert_eq!(is_direct, expected, "{server} with {no_proxy}");
        }
    }
}

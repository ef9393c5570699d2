//! The proxy that sinks which speak HTTP go through.

use std::fmt;
use std::str::FromStr;

use url::{Position, Url};

/// An HTTP proxy, as `http://[user:password@]host[:port]`. `Debug` leaves the login out.
#[derive(Clone, PartialEq, Eq)]
pub struct Proxy(Url);

/// The text is not a proxy's URL. It is not quoted, since it may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("write the proxy as http://host:port or http://user:password@host:port")]
pub struct InvalidProxy;

impl FromStr for Proxy {
    type Err = InvalidProxy;

    /// Refuses `https://`, since each sink's own `tls` would decide whether to trust the proxy.
    fn from_str(text: &str) -> Result<Self, InvalidProxy> {
        let url = Url::parse(text.trim()).map_err(|_| InvalidProxy)?;
        let is_plain = url.scheme() == "http" && &url[Position::BeforePath..] == "/";
        if is_plain { Ok(Self(url)) } else { Err(InvalidProxy) }
    }
}

impl Proxy {
    /// The whole URL, always with a port, since Git would assume 1080.
    pub(crate) fn url_with_login(&self) -> String {
        format!("{}:{}", &self.0[..Position::AfterHost], self.0.port().unwrap_or(80))
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0[Position::BeforeHost..Position::AfterPort])
    }
}

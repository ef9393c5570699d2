//! Addresses to listen at.

use std::fmt;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::str::FromStr;

use socket2::SockRef;
use tokio::net::{TcpListener, TcpSocket};

const BACKLOG: u32 = 1024;

/// `:8081` for every interface, `host:8081` for one, or `0` for none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BindAddress {
    /// Nothing is served.
    Off,
    /// This port on every interface, in IPv4 and IPv6.
    Everywhere(u16),
    /// A name or an IP address, and a port.
    Host(String, u16),
}

impl BindAddress {
    /// The address of `port` at `host`. An empty or unspecified `host` means every interface.
    pub fn new(host: &str, port: u16) -> Self {
        match host.trim_matches(['[', ']']) {
            "" | "0.0.0.0" | "::" => Self::Everywhere(port),
            host => Self::Host(host.to_owned(), port),
        }
    }

    /// The port, unless the address is off.
    pub fn port(&self) -> Option<u16> {
        match self {
            Self::Off => None,
            Self::Everywhere(port) | Self::Host(_, port) => Some(*port),
        }
    }

    pub(super) async fn bind(&self) -> io::Result<Option<TcpListener>> {
        let socket = match self {
            Self::Off => return Ok(None),
            Self::Host(host, port) => TcpListener::bind((host.as_str(), *port)).await?,
            Self::Everywhere(port) => match dual_stack(*port) {
                // The host may have no IPv6.
                Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                    TcpListener::bind((Ipv4Addr::UNSPECIFIED, *port)).await?
                }
                bound => bound?,
            },
        };
        Ok(Some(socket))
    }
}

fn dual_stack(port: u16) -> io::Result<TcpListener> {
    let socket = TcpSocket::new_v6()?;
    SockRef::from(&socket).set_only_v6(false)?;
    socket.set_reuseaddr(true)?;
    socket.bind((Ipv6Addr::UNSPECIFIED, port).into())?;
    socket.listen(BACKLOG)
}

impl FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if matches!(text, "" | "0") {
            return Ok(Self::Off);
        }
        let is_host = |host: &str| {
            !host.contains(['/', ' '])
                && (!host.contains(':') || host.starts_with('[') && host.ends_with(']'))
        };
        text.rsplit_once(':')
            .filter(|(host, _)| is_host(host))
            .and_then(|(host, port)| Some(Self::new(host, port.parse().ok()?)))
            .ok_or("write :PORT, HOST:PORT or [IPV6]:PORT, or 0 for off")
    }
}

impl fmt::Display for BindAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Off => f.write_str("0"),
            Self::Everywhere(port) => write!(f, ":{port}"),
            Self::Host(host, port) if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Host(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

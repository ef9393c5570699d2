//! Ranges of IP addresses.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::{Arc, PoisonError, RwLock};

use ipnet::IpNet;

/// A range of addresses, such as `10.0.0.0/8`. A lone address is a range of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cidr(IpNet);

/// A text that is not a range of addresses.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not an address range: write one such as 10.0.0.0/8 or fd00::/8")]
pub struct CidrError(String);

impl Cidr {
    pub(crate) const fn v4([a, b, c, d]: [u8; 4], prefix: u8) -> Self {
        Self(IpNet::new_assert(IpAddr::V4(Ipv4Addr::new(a, b, c, d)), prefix))
    }

    pub(crate) const fn v6([a, b, c, d, e, f, g, h]: [u16; 8], prefix: u8) -> Self {
        Self(IpNet::new_assert(IpAddr::V6(Ipv6Addr::new(a, b, c, d, e, f, g, h)), prefix))
    }

    /// Whether `ip` is in the range. An IPv4 range holds no IPv6 address, and the reverse.
    pub fn contains(&self, ip: IpAddr) -> bool {
        self.0.contains(&ip)
    }
}

impl FromStr for Cidr {
    type Err = CidrError;

    fn from_str(text: &str) -> Result<Self, CidrError> {
        // `ipnet` reads `010` as ten and other programs as eight, so only the standard library,
        // which refuses it, reads the address.
        let range = match text.trim().split_once('/') {
            Some((address, prefix)) => (address.parse().ok().zip(prefix.parse().ok()))
                .and_then(|(address, prefix)| IpNet::new(address, prefix).ok()),
            None => text.trim().parse::<IpAddr>().ok().map(IpNet::from),
        };
        range.map(Self).ok_or_else(|| CidrError(text.to_owned()))
    }
}

/// Ranges that can be replaced while they are in use. Clones share them.
#[derive(Clone, Debug, Default)]
pub struct SharedCidrs(Arc<RwLock<Vec<Cidr>>>);

impl SharedCidrs {
    /// Replaces the ranges, for every clone.
    pub fn set(&self, ranges: Vec<Cidr>) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = ranges;
    }

    pub(crate) fn get(&self) -> Vec<Cidr> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl PartialEq for SharedCidrs {
    fn eq(&self, other: &Self) -> bool {
        self.get() == other.get()
    }
}

impl Eq for SharedCidrs {}

//! IP addresses and CIDR ranges.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;

use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::Val;

pub(super) const FUNCTIONS: &[Function] = &[
    global("ip", 1..=1, |args, _| parse_ip(args[0].as_str()?).map(Val::Ip)),
    global("isIP", 1..=1, |args, _| Ok(Val::Bool(parse_ip(args[0].as_str()?).is_ok()))),
    global("ip.isCanonical", 1..=1, |args, _| {
        let text = args[0].as_str()?;
        Ok(Val::Bool(parse_ip(text)?.to_string() == text))
    }),
    method("family", 0..=0, |args, _| Ok(Val::Int(if ip(&args[0])?.is_ipv4() { 4 } else { 6 }))),
    method("isUnspecified", 0..=0, |args, _| Ok(Val::Bool(ip(&args[0])?.is_unspecified()))),
    method("isLoopback", 0..=0, |args, _| Ok(Val::Bool(ip(&args[0])?.is_loopback()))),
    method("isLinkLocalUnicast", 0..=0, |args, _| Ok(Val::Bool(is_link_local(ip(&args[0])?)))),
    method("isLinkLocalMulticast", 0..=0, |args, _| {
        Ok(Val::Bool(match ip(&args[0])? {
            IpAddr::V4(address) => matches!(address.octets(), [224, 0, 0, _]),
            IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
        }))
    }),
    method("isGlobalUnicast", 0..=0, |args, _| {
        let address = ip(&args[0])?;
        let is_special =
            address.is_unspecified() || address.is_loopback() || address.is_multicast();
        Ok(Val::Bool(!is_special && !is_link_local(address) && address != Ipv4Addr::BROADCAST))
    }),
    global("cidr", 1..=1, |args, _| parse_cidr(args[0].as_str()?).map(Val::Cidr)),
    global("isCIDR", 1..=1, |args, _| Ok(Val::Bool(parse_cidr(args[0].as_str()?).is_ok()))),
    method("ip", 0..=0, |args, _| Ok(Val::Ip(cidr(&args[0])?.addr()))),
    method("prefixLength", 0..=0, |args, _| Ok(Val::Int(cidr(&args[0])?.prefix_len().into()))),
    method("masked", 0..=0, |args, _| Ok(Val::Cidr(cidr(&args[0])?.trunc()))),
    method("containsIP", 1..=1, |args, _| {
        let address = ip(&args[1]).or_else(|_| parse_ip(args[1].as_str()?))?;
        Ok(Val::Bool(cidr(&args[0])?.contains(&address)))
    }),
    method("containsCIDR", 1..=1, |args, _| {
        let inner = cidr(&args[1]).or_else(|_| parse_cidr(args[1].as_str()?))?;
        Ok(Val::Bool(cidr(&args[0])?.contains(&inner)))
    }),
];

/// Like Kubernetes, and unlike `IpNet`'s own parser, refuses leading zeros.
fn parse_cidr(text: &str) -> Outcome<IpNet> {
    let parsed = text.split_once('/').and_then(|(address, digits)| {
        let length = digits.parse().ok().filter(|length: &u8| length.to_string() == digits)?;
        IpNet::new(parse_ip(address).ok()?, length).ok()
    });
    parsed.ok_or_else(|| fault("not a CIDR range such as `10.0.0.0/8`; test with `isCIDR()`"))
}

/// Like Kubernetes, refuses an IPv4 address mapped into IPv6.
fn parse_ip(text: &str) -> Outcome<IpAddr> {
    let address = text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address);
    address.ok_or_else(|| fault("not an IP address; test with `isIP()`"))
}

fn ip(value: &Val<'_>) -> Outcome<IpAddr> {
    if let Val::Ip(address) = value { Ok(*address) } else { Err(Fault::Mismatch) }
}

fn cidr(value: &Val<'_>) -> Outcome<IpNet> {
    if let Val::Cidr(cidr) = value { Ok(*cidr) } else { Err(Fault::Mismatch) }
}

fn is_link_local(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

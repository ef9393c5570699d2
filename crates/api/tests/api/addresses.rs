//! The policy judges text; these tests open no connection.

use kollect_api::{AddressPolicy, AddressRefused, Cidr};

const PUBLIC: &[&str] = &[
    "git.example.com",
    "postgres.db.svc",
    "localhost.example.com",
    "192.0.2.1",
    "172.32.0.1",
    "34.118.223.255",
    "34.118.240.0",
    "100.128.0.1",
    "2001:db8::1",
    "64:ff9b::192.0.2.1",
];
const PRIVATE: &[&str] = &[
    "10.0.0.1",
    "172.31.255.255",
    "192.168.1.1",
    "34.118.224.0",
    "34.118.239.255",
    "fd12::1",
    "[::ffff:10.0.0.1]",
    "64:ff9b::10.0.0.1",
    "2002:a00:1::",
];
const LOOPBACK: &[&str] = &[
    "localhost",
    "LocalHost.",
    "db.localhost",
    "localhost.localdomain",
    "127.9.9.9",
    "127.1",
    "2130706433",
    "0x7f.0.0.1",
    "::1",
    "[::1%25lo]",
    "::ffff:127.0.0.1",
];
const RESERVED: &[&str] = &[
    "0.0.0.0",
    "0.1.2.3",
    "::",
    "100.64.0.1",
    "169.254.1.1",
    "198.19.0.1",
    "224.0.0.1",
    "240.0.0.1",
    "255.255.255.255",
    "fe80::1%eth0",
    "ff02::1",
    "64:ff9b:1::192.0.2.1",
];
const METADATA: &[&str] = &[
    "metadata",
    "Metadata.Google.Internal.",
    "instance-data.ec2.internal",
    "169.254.169.254",
    "169.254.170.2",
    "100.100.100.200",
    "168.63.129.16",
    "192.0.0.192",
    "fd00:ec2::254",
    "fd00:ec2::254%eth0",
    "fd20:ce::254",
    "::ffff:169.254.169.254",
    "64:ff9b::a9fe:a9fe",
    "64:ff9b:1::a9fe:a9fe",
    "2852039166",
];

#[track_caller]
fn assert_allows(policy: AddressPolicy, allowed: &[&[&str]]) {
    for class in [PUBLIC, PRIVATE, LOOPBACK, RESERVED, METADATA] {
        for host in class {
            assert_eq!(policy.check_host(host).is_ok(), allowed.contains(&class), "{host}");
        }
    }
}

fn with_ranges(ranges: &[&str]) -> AddressPolicy {
    let allowed_cidrs = ranges.iter().map(|range| range.parse().unwrap()).collect();
    AddressPolicy { allowed_cidrs, ..AddressPolicy::default() }
}

#[test]
fn each_setting_opens_its_own_class_and_none_opens_metadata() {
    let none = AddressPolicy::default;
    assert_allows(none(), &[PUBLIC]);
    assert_allows(AddressPolicy { allow_private: true, ..none() }, &[PUBLIC, PRIVATE]);
    assert_allows(AddressPolicy { allow_loopback: true, ..none() }, &[PUBLIC, LOOPBACK]);
    let all_but_metadata = [PUBLIC, PRIVATE, LOOPBACK, RESERVED];
    assert_allows(AddressPolicy { unrestricted: true, ..none() }, &all_but_metadata);
    assert_allows(with_ranges(&["0.0.0.0/0", "::/0"]), &all_but_metadata);
}

#[test]
fn the_ranges_of_services_count_as_private_and_open_nothing_else() {
    let closed = AddressPolicy::default();
    let open = AddressPolicy { allow_private: true, ..closed.clone() };
    let ranges = ["203.0.113.0/24", "2001:db8:5::/108", "100.64.0.0/10", "127.0.0.0/8"];
    closed.service_cidrs.set(ranges.iter().map(|range| range.parse().unwrap()).collect());
    for host in ["203.0.113.7", "::ffff:203.0.113.7", "2001:db8:5::7", "100.64.0.1"] {
        assert!(matches!(closed.check_host(host), Err(AddressRefused::Private(_))), "{host}");
        assert_eq!(open.check_host(host), Ok(()));
    }
    for host in LOOPBACK.iter().chain(METADATA).chain(&["64:ff9b:1::203.0.113.7"]) {
        assert!(open.check_host(host).is_err(), "{host}");
    }
}

#[test]
fn a_refusal_names_the_flag_that_would_allow_it() {
    for (class, remedy) in [
        (PRIVATE, "--allow-private-sinks"),
        (LOOPBACK, "--allow-loopback-sinks"),
        (RESERVED, "reserved address; list it in the operator's --allow-sink-cidrs"),
        (METADATA, "no setting"),
    ] {
        for host in class {
            let refusal = AddressPolicy::default().check_host(host).unwrap_err().to_string();
            assert!(refusal.contains(remedy), "{host}: {refusal}");
        }
    }
}

#[test]
fn a_listed_range_opens_only_itself() {
    let policy = with_ranges(&["100.64.0.0/23", "10.0.0.7"]);
    let allowed = ["100.64.1.255", "::ffff:100.64.0.1", "10.0.0.7", "100.64.2.0", "10.0.0.8"]
        .map(|ip| policy.check_ip(ip.parse().unwrap()).is_ok());
    assert_eq!(allowed, [true, true, true, false, false]);
    assert_eq!(policy.check_local_file(), Err(AddressRefused::LocalFile));
}

#[test]
fn a_malformed_range_is_refused() {
    for text in [
        "",
        "10.0.0.0/",
        "10.0.0.0/33",
        "::/129",
        "10.0/8",
        "010.0.0.0/8",
        "example.com/8",
        "10.0.0.0/-1",
    ] {
        assert!(text.parse::<Cidr>().is_err(), "{text}");
    }
}

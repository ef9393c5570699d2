//! Hands out loopback ports that no other test will take.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;
use std::sync::Mutex;

/// Below the ports that systems give to outgoing connections, so that the port of a stopped
/// server is still free when the server restarts.
const PORTS: Range<u16> = 15_000..30_000;

/// The UDP port of the same number is the claim on a TCP port: the kernel grants it to one
/// process only, and releases it however that process ends.
static CLAIMS: Mutex<Vec<UdpSocket>> = Mutex::new(Vec::new());

/// A free TCP port on 127.0.0.1, which no other caller gets for as long as this process lives.
pub fn free_port() -> u16 {
    for _ in PORTS {
        let address = (Ipv4Addr::LOCALHOST, fastrand::u16(PORTS));
        if let Ok(claim) = UdpSocket::bind(address)
            && TcpListener::bind(address).is_ok()
        {
            CLAIMS.lock().unwrap().push(claim);
            return address.1;
        }
    }
    panic!("no free port in {PORTS:?} on 127.0.0.1");
}

//! A request as the proxy saw it.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpStream;
use std::time::Instant;

/// An entry in the proxy's log. It holds no header, and so no credential.
#[derive(Clone, Debug)]
pub struct Request {
    /// The path, without the query.
    pub path: String,
    /// When it arrived.
    pub at: Instant,
    query: String,
}

impl Request {
    /// A parameter of the query, still percent-encoded.
    pub fn parameter(&self, name: &str) -> Option<&str> {
        self.query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether it asks what a group or one of its versions serves.
    pub fn is_discovery(&self) -> bool {
        self.path.matches('/').count() <= if self.path.starts_with("/apis") { 3 } else { 2 }
    }

    /// Whether it asks for any page of a list.
    pub fn is_list(&self) -> bool {
        self.parameter("limit").is_some()
    }

    /// Whether it asks for a page after the first.
    pub fn is_later_page(&self) -> bool {
        self.parameter("continue").is_some()
    }

    /// Whether it opens a watch.
    pub fn is_watch(&self) -> bool {
        self.parameter("watch").is_some()
    }

    /// Also gives the bytes to send on. They ask for HTTP/1.0 and no compression, so that the
    /// answer is the bare body up to the end of the connection.
    pub(super) fn read(client: &TcpStream) -> Option<(Self, Vec<u8>)> {
        let mut reader = BufReader::new(client);
        let mut lines = reader.by_ref().lines().map_while(Result::ok);
        let first = lines.next()?;
        let target = first.split(' ').nth(1)?;
        let mut head = first.replace("HTTP/1.1", "HTTP/1.0") + "\r\n";
        let mut length = 0;
        for line in lines.take_while(|line| !line.is_empty()) {
            let (name, value) = line.split_once(':')?;
            if name.eq_ignore_ascii_case("content-length") {
                length = value.trim().parse().ok()?;
            }
            if !name.eq_ignore_ascii_case("accept-encoding") {
                head += &format!("{line}\r\n");
            }
        }
        let mut raw = (head + "\r\n").into_bytes();
        reader.take(length).read_to_end(&mut raw).ok()?;
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        Some((Self { path: path.to_owned(), at: Instant::now(), query: query.to_owned() }, raw))
    }
}

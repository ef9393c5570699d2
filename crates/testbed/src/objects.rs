//! Looks into an object store with a client that shares no code with the sinks.

use std::collections::BTreeMap;

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

/// A server with buckets. Keys are whole names, and failures panic.
pub trait ObjectServer {
    /// Creates an empty bucket.
    fn create_bucket(&self, bucket: &str);

    /// Every key, each with a mark that changes whenever the object is written.
    fn list(&self, bucket: &str) -> BTreeMap<String, String>;

    /// An object's content.
    fn get(&self, bucket: &str, key: &str) -> Vec<u8>;

    /// Creates or replaces an object.
    fn put(&self, bucket: &str, key: &str, content: &[u8]);

    /// Removes an object.
    fn delete(&self, bucket: &str, key: &str);
}

/// HMAC-SHA256, with which both S3 and Azure sign requests.
pub(crate) fn hmac(key: &[u8], text: &str) -> Vec<u8> {
    Hmac::<Sha256>::new_from_slice(key).unwrap().chain_update(text).finalize().into_bytes().to_vec()
}

/// Percent-encodes all of a key but its slashes.
pub(crate) fn escaped(key: &str) -> String {
    let escape = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    key.bytes().map(escape).collect()
}

/// Each `entry` element of an XML listing, whole, under the text of its `name` element.
pub(crate) fn listing(xml: &[u8], entry: &str, name: &str) -> BTreeMap<String, String> {
    let inside = |text: &str, tag: &str| -> Vec<String> {
        let (start, end) = (format!("<{tag}>"), format!("</{tag}>"));
        text.split(&start).skip(1).map(|rest| rest.split(&end).next().unwrap().into()).collect()
    };
    let entries = inside(&String::from_utf8_lossy(xml), entry);
    entries.into_iter().map(|entry| (inside(&entry, name).remove(0), entry)).collect()
}

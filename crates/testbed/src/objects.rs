//! Looks into an object store through `curl`, which shares no code with the sinks.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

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

/// `curl` with none of the user's settings.
pub(crate) fn curl(program: &Path, method: &str, url: &str) -> Command {
    let mut curl = Command::new(program);
    curl.args(["--disable", "--silent", "--show-error", "--fail", "--noproxy", "*"]);
    curl.args(["--http1.1", "--max-time", "60", "--request", method, url]);
    curl
}

/// The body of a successful answer.
pub(crate) fn send(curl: &mut Command, content: Option<&[u8]>) -> Result<Vec<u8>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    if let Some(content) = content {
        fs::write(&file, content).unwrap();
        curl.args(["--header", "Content-Type: application/octet-stream", "--data-binary"]);
        curl.arg(format!("@{}", file.path().display()));
    }
    let output = curl.output().unwrap();
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into_owned())
    }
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

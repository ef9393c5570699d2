//! Microsoft's emulator of Azure Blob Storage.

use std::collections::BTreeMap;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::TempDir;

use crate::http::is_listening;
use crate::objects::{ObjectServer, escaped, hmac, listing};
use crate::{Process, WebRequest, free_port, program, temp_dir};

const ACCOUNT: &str = "keeper";
const SIGNED_VERSION: &str = "2019-12-12";
const EXPIRY: &str = "2100-01-01T00:00:00Z";

/// Azurite on 127.0.0.1, with one storage account that it keeps in memory.
#[derive(Debug)]
pub struct Azurite {
    server: Option<Process>,
    folder: TempDir,
    port: u16,
    url: String,
    account_key: String,
    full_access: String,
}

impl Azurite {
    /// Starts a server that speaks plain HTTP.
    pub fn start() -> Option<Self> {
        let (script, node, port) = (program("azurite-blob")?, program("node")?, free_port());
        let mut azurite = Self {
            server: None,
            port,
            folder: temp_dir("azurite"),
            url: format!("http://127.0.0.1:{port}/{ACCOUNT}"),
            // Any 32 letters and digits are base64.
            account_key: format!("{:032x}", fastrand::u128(..)),
            full_access: String::new(),
        };
        azurite.full_access = azurite.sas_token("rwdlc");
        let mut command = Command::new(node);
        command.arg(script).current_dir(azurite.folder.path());
        command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", azurite.account_key));
        command.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]);
        command.args(["--silent", "--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        let mut server = Process::spawn(command, azurite.folder.path().join("log"));
        server.wait_until("Azurite", || is_listening(port));
        azurite.server = Some(server);
        Some(azurite)
    }

    /// The account's URL, which a container's name is added to.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The account's key.
    pub fn account_key(&self) -> &str {
        &self.account_key
    }

    /// A shared access signature for the account, with permissions such as `rl`.
    pub fn sas_token(&self, permissions: &str) -> String {
        let text = format!("{ACCOUNT}\n{permissions}\nb\nsco\n\n{EXPIRY}\n\n\n{SIGNED_VERSION}\n");
        let signature = hmac(&BASE64_STANDARD.decode(&self.account_key).unwrap(), &text);
        let signature = escaped(&BASE64_STANDARD.encode(signature));
        format!("sv={SIGNED_VERSION}&ss=b&srt=sco&sp={permissions}&se={EXPIRY}&sig={signature}")
    }

    /// Takes a snapshot of a blob.
    pub fn snapshot(&self, container: &str, key: &str) {
        self.send(self.request(
            "PUT",
            &format!("{container}/{}?comp=snapshot&", escaped(key)),
            b"",
        ));
    }

    /// A signed request. `path` ends where another query parameter can follow.
    fn request(&self, method: &str, path: &str, content: &[u8]) -> WebRequest {
        WebRequest::new(method, &format!("/{ACCOUNT}/{path}{}", self.full_access), content)
            .with_header("content-type", "application/octet-stream")
    }

    fn send(&self, request: WebRequest) -> Vec<u8> {
        request.send(self.port).unwrap().expect_success()
    }

    fn blob(&self, method: &str, container: &str, key: &str, content: &[u8]) -> Vec<u8> {
        let request = self.request(method, &format!("{container}/{}?", escaped(key)), content);
        self.send(request.with_header("x-ms-blob-type", "BlockBlob"))
    }
}

impl ObjectServer for Azurite {
    fn create_bucket(&self, bucket: &str) {
        self.send(self.request("PUT", &format!("{bucket}?restype=container&"), b""));
    }

    fn list(&self, bucket: &str) -> BTreeMap<String, String> {
        let request = self.request("GET", &format!("{bucket}?restype=container&comp=list&"), b"");
        listing(&self.send(request), "Blob", "Name")
    }

    fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.blob("GET", bucket, key, b"")
    }

    fn put(&self, bucket: &str, key: &str, content: &[u8]) {
        self.blob("PUT", bucket, key, content);
    }

    fn delete(&self, bucket: &str, key: &str) {
        self.blob("DELETE", bucket, key, b"");
    }
}

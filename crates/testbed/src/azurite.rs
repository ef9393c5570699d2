//! Microsoft's emulator of Azure Blob Storage.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::command::try_run;
use crate::objects::{ObjectServer, curl, escaped, listing, send};
use crate::{Process, free_port, program};

const ACCOUNT: &str = "keeper";
const SIGNED_VERSION: &str = "2019-12-12";
const EXPIRY: &str = "2100-01-01T00:00:00Z";

/// Azurite on 127.0.0.1, with one storage account that it keeps in memory.
#[derive(Debug)]
pub struct Azurite {
    server: Option<Process>,
    folder: TempDir,
    curl: PathBuf,
    node: PathBuf,
    url: String,
    account_key: String,
    full_access: String,
}

impl Azurite {
    /// Starts a server that speaks plain HTTP.
    pub fn start() -> Option<Self> {
        let (script, port) = (program("azurite-blob")?, free_port());
        let mut azurite = Self {
            server: None,
            curl: program("curl")?,
            node: program("node")?,
            folder: TempDir::with_prefix("kollect-azurite-").unwrap(),
            url: format!("http://127.0.0.1:{port}/{ACCOUNT}"),
            // Any 32 letters and digits are base64.
            account_key: format!("{:032x}", fastrand::u128(..)),
            full_access: String::new(),
        };
        azurite.full_access = azurite.sas_token("rwdlc");
        let mut command = Command::new(&azurite.node);
        command.arg(script).current_dir(azurite.folder.path());
        command.env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{}", azurite.account_key));
        command.args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"]);
        command.args(["--silent", "--blobHost", "127.0.0.1", "--blobPort", &port.to_string()]);
        let mut server = Process::spawn(command, azurite.folder.path().join("log"));
        server.wait_until("Azurite", || azurite.request("GET", "?comp=list&", None).is_ok());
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
        let sign = "const [key, text] = JSON.parse(fs.readFileSync(0));
            encodeURIComponent(require('crypto').createHmac('sha256', Buffer.from(key, 'base64'))
                .update(text).digest('base64'))";
        let text = format!("{ACCOUNT}\n{permissions}\nb\nsco\n\n{EXPIRY}\n\n\n{SIGNED_VERSION}\n");
        let input = serde_json::json!([self.account_key, text]).to_string();
        let signature = try_run(Command::new(&self.node).args(["-p", sign]), &input).unwrap();
        let signature = signature.trim();
        format!("sv={SIGNED_VERSION}&ss=b&srt=sco&sp={permissions}&se={EXPIRY}&sig={signature}")
    }

    /// Takes a snapshot of a blob.
    pub fn snapshot(&self, container: &str, key: &str) {
        let (account, key, signature) = (&self.url, escaped(key), &self.full_access);
        // With a blob type, Azurite would take this for an upload.
        let url = format!("{account}/{container}/{key}?comp=snapshot&{signature}");
        send(&mut curl(&self.curl, "PUT", &url), Some(b"")).unwrap();
    }

    /// `path` ends where another query parameter can follow.
    fn request(&self, method: &str, path: &str, content: Option<&[u8]>) -> Result<Vec<u8>, String> {
        let url = format!("{}/{path}{}", self.url, self.full_access);
        send(
            curl(&self.curl, method, &url).args(["--header", "x-ms-blob-type: BlockBlob"]),
            content,
        )
    }

    fn blob(&self, method: &str, container: &str, key: &str, content: Option<&[u8]>) -> Vec<u8> {
        self.request(method, &format!("{container}/{}?", escaped(key)), content).unwrap()
    }
}

impl ObjectServer for Azurite {
    fn create_bucket(&self, bucket: &str) {
        self.request("PUT", &format!("{bucket}?restype=container&"), Some(b"")).unwrap();
    }

    fn list(&self, bucket: &str) -> BTreeMap<String, String> {
        let xml = self.request("GET", &format!("{bucket}?restype=container&comp=list&"), None);
        listing(&xml.unwrap(), "Blob", "Name")
    }

    fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.blob("GET", bucket, key, None)
    }

    fn put(&self, bucket: &str, key: &str, content: &[u8]) {
        self.blob("PUT", bucket, key, Some(content));
    }

    fn delete(&self, bucket: &str, key: &str) {
        self.blob("DELETE", bucket, key, None);
    }
}

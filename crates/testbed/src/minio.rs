//! A server of Amazon's S3 protocol.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use crate::command::remove_variables;
use crate::objects::{ObjectServer, curl, escaped, listing, send};
use crate::{Process, certificates, free_port, program, temp_dir};

/// MinIO on 127.0.0.1, with one user and one encryption key.
#[derive(Debug)]
pub struct Minio {
    server: Option<Process>,
    folder: TempDir,
    curl: PathBuf,
    url: String,
    region: &'static str,
    secret_key: String,
}

impl Minio {
    /// The user's access key ID.
    pub const KEY_ID: &str = "keeper";
    /// The name of the key for `aws:kms` encryption.
    pub const KMS_KEY: &str = "inventory-key";

    /// Starts a server in `us-east-1` that speaks plain HTTP.
    pub fn start() -> Option<Self> {
        Self::launch("http", "us-east-1")
    }

    /// Starts a server that speaks HTTPS, with a certificate for `localhost` and `127.0.0.1`.
    pub fn start_with_tls(region: &'static str) -> Option<Self> {
        Self::launch("https", region)
    }

    /// The URL that a bucket's name is added to.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The user's secret access key.
    pub fn secret_key(&self) -> &str {
        &self.secret_key
    }

    /// The certificate authority, in PEM.
    pub fn ca(&self) -> String {
        fs::read_to_string(self.folder.path().join("ca.crt")).unwrap()
    }

    /// An object's HTTP headers, in lower case.
    pub fn headers(&self, bucket: &str, key: &str) -> String {
        let mut head = self.signed("HEAD", &format!("{bucket}/{}", escaped(key)));
        String::from_utf8(send(head.arg("--head"), None).unwrap()).unwrap().to_lowercase()
    }

    fn signed(&self, method: &str, path: &str) -> Command {
        let mut curl = curl(&self.curl, method, &format!("{}/{path}", self.url));
        curl.current_dir(self.folder.path()).args(["--config", "login"]);
        curl.args(["--aws-sigv4", &format!("aws:amz:{}:s3", self.region)]);
        curl.args(["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
        curl
    }

    fn object(&self, method: &str, bucket: &str, key: &str, content: Option<&[u8]>) -> Vec<u8> {
        send(&mut self.signed(method, &format!("{bucket}/{}", escaped(key))), content).unwrap()
    }

    fn launch(scheme: &str, region: &'static str) -> Option<Self> {
        let (binary, openssl, port) = (program("minio")?, program("openssl")?, free_port());
        let mut minio = Self {
            server: None,
            curl: program("curl")?,
            folder: temp_dir("minio"),
            url: format!("{scheme}://127.0.0.1:{port}"),
            region,
            secret_key: format!("sk{:016x}", fastrand::u64(..)),
        };
        let folder = minio.folder.path();
        let mut login = format!("user = {}:{}\n", Self::KEY_ID, minio.secret_key);
        fs::create_dir(folder.join("certs")).unwrap();
        if scheme == "https" {
            certificates::issue(&openssl, folder);
            fs::rename(folder.join("server.crt"), folder.join("certs/public.crt")).unwrap();
            fs::rename(folder.join("server.key"), folder.join("certs/private.key")).unwrap();
            login += "cacert = ca.crt\n";
        }
        fs::write(folder.join("login"), login).unwrap();

        let mut command = Command::new(binary);
        remove_variables(&mut command, "MINIO_");
        command.current_dir(folder).env("HOME", folder).envs([
            ("MINIO_ROOT_USER", Self::KEY_ID),
            ("MINIO_ROOT_PASSWORD", &minio.secret_key),
            ("MINIO_SITE_REGION", region),
            ("MINIO_KMS_SECRET_KEY", &format!("{}:{}=", Self::KMS_KEY, "A".repeat(43))),
            ("MINIO_UPDATE", "off"),
            ("MINIO_BROWSER", "off"),
        ]);
        command.args(["server", "data", "--quiet", "--certs-dir", "certs", "--address"]);
        command.arg(format!("127.0.0.1:{port}"));
        let mut server = Process::spawn(command, folder.join("log"));
        server.wait_until("MinIO", || send(&mut minio.signed("GET", ""), None).is_ok());
        minio.server = Some(server);
        Some(minio)
    }
}

impl ObjectServer for Minio {
    fn create_bucket(&self, bucket: &str) {
        send(&mut self.signed("PUT", bucket), Some(b"")).unwrap();
    }

    fn list(&self, bucket: &str) -> BTreeMap<String, String> {
        listing(&send(&mut self.signed("GET", bucket), None).unwrap(), "Contents", "Key")
    }

    fn get(&self, bucket: &str, key: &str) -> Vec<u8> {
        self.object("GET", bucket, key, None)
    }

    fn put(&self, bucket: &str, key: &str, content: &[u8]) {
        self.object("PUT", bucket, key, Some(content));
    }

    fn delete(&self, bucket: &str, key: &str) {
        self.object("DELETE", bucket, key, None);
    }
}

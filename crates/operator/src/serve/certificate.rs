//! A listener's certificate, which can be swapped while it serves.

use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use kollect_engine::Task;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio::time::sleep;

use super::issue;

/// How often the files are read. They are polled, since the kubelet swaps a link to update them.
const RELOAD_PERIOD: Duration = Duration::from_secs(1);
/// Ten years: nobody can verify a self-signed certificate, so nothing is gained when it expires.
const SELF_SIGNED_VALIDITY: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// What a listener shows to new connections. Clones share it. Handshakes fail until it is set.
#[derive(Clone, Default)]
pub struct Certificate {
    slot: Arc<Slot>,
    _reloading: Option<Arc<Task>>,
}

#[derive(Debug, Default)]
struct Slot(RwLock<Option<Arc<CertifiedKey>>>);

/// A certificate chain and its key, in PEM.
#[derive(Clone, Debug)]
pub struct CertificateFiles {
    /// The chain, with the server's certificate first.
    pub chain: PathBuf,
    /// The private key.
    pub key: PathBuf,
}

impl Certificate {
    /// A new self-signed certificate for `localhost`.
    pub fn self_signed() -> Result<Self, String> {
        let names = ["localhost", "127.0.0.1", "::1"].map(str::to_owned);
        let issued = issue(&names, SELF_SIGNED_VALIDITY)?;
        let certificate = Self::default();
        certificate.set(&issued.chain, &issued.key)?;
        Ok(certificate)
    }

    /// Loads the files, and again whenever they change to a pair that fits together.
    pub async fn from_files(files: CertificateFiles) -> Result<Self, String> {
        let slot = Arc::new(Slot::default());
        let content = files.read().await;
        files.load(&content, &slot)?;
        let reloading = Task::spawn(files.reload(content, Arc::clone(&slot)));
        Ok(Self { slot, _reloading: Some(Arc::new(reloading)) })
    }

    /// The certificate in these files, or without any a self-signed one.
    pub async fn from_files_or_self_signed(
        files: Option<CertificateFiles>,
    ) -> Result<Self, String> {
        match files {
            Some(files) => Self::from_files(files).await,
            None => Self::self_signed(),
        }
    }

    /// Swaps in a chain and its key, both in PEM. After an error the old ones stay.
    pub fn set(&self, chain: &str, key: &str) -> Result<(), String> {
        self.slot.set(chain, key)
    }

    pub(super) fn server_config(&self, http2: bool) -> Result<ServerConfig, String> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| format!("cannot set up TLS: {error}"))?
            .with_no_client_auth()
            .with_cert_resolver(Arc::clone(&self.slot) as _);
        let protocols = http2.then_some("h2").into_iter().chain(["http/1.1"]);
        config.alpn_protocols = protocols.map(Vec::from).collect();
        Ok(config)
    }
}

impl Slot {
    fn set(&self, chain: &str, key: &str) -> Result<(), String> {
        let pair = Arc::new(parse_pair(chain, key)?);
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Some(pair);
        Ok(())
    }
}

impl ResolvesServerCert for Slot {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// Parses a chain and its key. The PEM parser's messages are dropped, since they may quote the key.
pub(crate) fn parse_pair(chain: &str, key: &str) -> Result<CertifiedKey, String> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(chain.as_bytes()).collect();
    let chain =
        chain.ok().filter(|it| !it.is_empty()).ok_or("the certificate is not complete PEM")?;
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
        .map_err(|_| "the key is not complete, unencrypted PEM")?;
    CertifiedKey::from_der(chain, key, &default_provider()).map_err(|error| match error {
        rustls::Error::InconsistentKeys(_) => "the key is not the certificate's".to_owned(),
        other => other.to_string(),
    })
}

/// The chain and the key, or why they cannot be read.
type Content = Result<(String, String), String>;

impl CertificateFiles {
    /// The files of these names in `folder`.
    pub fn new(folder: &Path, chain: &str, key: &str) -> Self {
        Self { chain: folder.join(chain), key: folder.join(key) }
    }

    async fn read(&self) -> Content {
        let read = async |path: &PathBuf| match tokio::fs::read(path).await {
            Ok(bytes) => Ok(String::from_utf8_lossy(&bytes).replace('\u{feff}', "")),
            Err(error) => Err(error.to_string()),
        };
        Ok((read(&self.chain).await?, read(&self.key).await?))
    }

    fn load(&self, content: &Content, slot: &Slot) -> Result<(), String> {
        content.clone().and_then(|(chain, key)| slot.set(&chain, &key)).map_err(|cause| {
            let (chain, key) = (self.chain.display(), self.key.display());
            format!("cannot use {chain} with {key}: {cause}; put a certificate and its key there")
        })
    }

    async fn reload(self, mut last: Content, slot: Arc<Slot>) {
        loop {
            sleep(RELOAD_PERIOD).await;
            let content = self.read().await;
            if content == last {
                continue;
            }
            match self.load(&content, &slot) {
                Ok(()) => tracing::info!(file = %self.chain.display(), "reloaded the certificate"),
                Err(error) => tracing::warn!("keeping the old certificate: {error}"),
            }
            last = content;
        }
    }
}

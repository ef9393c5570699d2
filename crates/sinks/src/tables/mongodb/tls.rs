//! Hands `spec.tls` to the driver, which takes certificates only as files.

use std::io::Write;
use std::path::PathBuf;

use kollect_engine::SinkError;
use mongodb::options::{Tls, TlsOptions};
use tempfile::NamedTempFile;

use crate::net::tls::{TlsSettings, Verification};

/// The driver's TLS options, and the private files that they name. Dropping it deletes them.
#[derive(Default)]
pub(super) struct TlsFiles {
    pub tls: Option<Tls>,
    files: Vec<NamedTempFile>,
}

impl TlsFiles {
    /// Writes the files, which blocks. `settings` override the URI, and any of them turns TLS on.
    pub fn write(from_uri: Option<Tls>, settings: &TlsSettings) -> Result<Self, SinkError> {
        let mut written = Self::default();
        let mut options = match from_uri {
            Some(Tls::Enabled(options)) => options,
            _ if *settings != TlsSettings::default() => TlsOptions::default(),
            _ => return Ok(written),
        };
        // The driver skips what it cannot parse, and its errors may quote the key.
        settings.client_config(Verification::Nothing)?;
        if settings.insecure {
            options.allow_invalid_certificates = Some(true);
        }
        let authorities = match &settings.authorities {
            None if options.ca_file_path.is_none() => system_authorities(),
            given => given.clone(),
        };
        if let Some(pem) = authorities {
            options.ca_file_path = Some(written.add(&pem)?);
        }
        if let Some(identity) = &settings.identity {
            let pem = [identity.certificate.as_slice(), &identity.key].concat();
            options.cert_key_file_path = Some(written.add(&pem)?);
        }
        written.tls = Some(Tls::Enabled(options));
        Ok(written)
    }

    fn add(&mut self, pem: &[u8]) -> Result<PathBuf, SinkError> {
        let file = NamedTempFile::new().and_then(|mut file| file.write_all(pem).map(|()| file));
        let file = file.map_err(|error| {
            SinkError::transient(format!("cannot write a temporary file for TLS: {error}"))
        })?;
        let path = file.path().to_owned();
        self.files.push(file);
        Ok(path)
    }
}

/// The system's authorities. The driver's built-in list lacks what the machine's owner has added.
fn system_authorities() -> Option<Vec<u8>> {
    let certificates = rustls_native_certs::load_native_certs().certs;
    let blocks = certificates.iter().map(|it| pem::Pem::new("CERTIFICATE", it.to_vec()));
    Some(pem::encode_many(&Vec::from_iter(blocks)).into_bytes()).filter(|pem| !pem.is_empty())
}

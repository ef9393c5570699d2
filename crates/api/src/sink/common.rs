//! Blocks of settings that every sink kind has.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::{FieldError, SecretRef};

objects! {
    /// How a sink's server is verified.
    pub struct Tls {
        /// Base64 of the PEM certificates of the authorities to trust. Default: the system's.
        #[schemars(extend("format" = "byte"))]
        ca_bundle?: String,
        /// A Secret with those certificates under `tls.crt`, `ca.crt`, `ca.pem` or
        /// `ca-DATE.crt`.
        ca_secret_ref?: Option<SecretRef>,
        /// A Secret with a client certificate under `tls.crt` and its key under `tls.key`, or
        /// under `user.crt` and `user.key`.
        client_secret_ref?: Option<SecretRef>,
        /// Accepts any server certificate and any SSH host key, so that whoever can intercept the
        /// connection can read the credentials and the data.
        insecure_skip_verify?: bool,
    }

    /// How exports are encoded.
    pub struct Serialization {
        /// `git` and `gitlab` write `yaml` (their default), `json` or `ndjson`. `s3`, `gcs` and
        /// `azureblob` write `json` (their default), `ndjson`, `csv` or `parquet`. `http` sends `json`
        /// (its default) or `ndjson`. All other types write `json`.
        format?: Option<Format>,
        /// Compresses what is written, where the backend can. Default: `none`.
        compression?: Option<Compression>,
    }

    /// Whether Kollect creates the destination.
    pub struct Provisioning {
        /// `ensure` (the default) creates the table, collection, stream or branch if it is missing,
        /// but never a bucket or topic. `existing` creates nothing and fails if it is missing.
        mode?: Option<ProvisioningMode>,
        /// Derives the destination's name from the inventory.
        naming?: Option<Naming>,
    }

    /// How a destination is named.
    pub struct Naming {
        /// The name of each inventory's table or collection, in place of the one in the backend's
        /// block. It must contain `{namespace}` and `{name}`, and also takes `{cluster}`. A `-` in
        /// their values becomes `_`. Only for databases.
        template?: String,
    }
}

choices! {
    /// What becomes of exported data when its inventory is deleted.
    #[derive(Default)]
    pub enum DeletionPolicy {
        /// It is removed from the sinks.
        #[default]
        Delete = "Delete",
        /// It stays.
        Retain = "Retain",
    }

    /// An encoding of rows.
    pub enum Format {
        /// One JSON document.
        Json = "json",
        /// One YAML document.
        Yaml = "yaml",
        /// Apache Parquet.
        Parquet = "parquet",
        /// Comma-separated values.
        Csv = "csv",
        /// One JSON document per line.
        Ndjson = "ndjson",
    }

    /// A compression algorithm.
    #[derive(Default)]
    pub enum Compression {
        /// Uncompressed.
        #[default]
        None = "none",
        /// gzip.
        Gzip = "gzip",
        /// Snappy.
        Snappy = "snappy",
        /// Zstandard.
        Zstd = "zstd",
    }

    /// Whether a missing destination is created.
    #[derive(Default)]
    pub enum ProvisioningMode {
        /// It is created.
        #[default]
        Ensure = "ensure",
        /// It is an error.
        Existing = "existing",
    }
}

impl Tls {
    /// The PEM text in `ca_bundle`; empty when that is unset.
    pub fn ca_bundle_pem(&self) -> Result<Vec<u8>, FieldError> {
        // `base64` wraps its output, and YAML block scalars keep the line breaks.
        let unwrapped: String = self.ca_bundle.split_ascii_whitespace().collect();
        BASE64_STANDARD.decode(unwrapped).map_err(|_| {
            FieldError::new("spec.tls.caBundle", "is not base64; encode it with `base64 < ca.pem`")
        })
    }
}

impl Format {
    /// The file name extension, with its dot.
    pub const fn extension(self) -> &'static str {
        match self {
            Self::Json => ".json",
            Self::Yaml => ".yaml",
            Self::Parquet => ".parquet",
            Self::Csv => ".csv",
            Self::Ndjson => ".ndjson",
        }
    }
}

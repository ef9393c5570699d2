//! A Secret that a sink names.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::metadata::SharedWith;
use crate::{Key, SecretData};

/// What reading a Secret gave.
#[derive(Clone, Debug, PartialEq)]
pub enum SecretState {
    /// It exists.
    Found {
        /// Its values.
        data: SecretData,
        /// The other namespaces whose sinks may use it.
        shared_with: SharedWith,
    },
    /// Why there is nothing to use, as the end of a sentence about the Secret.
    Unavailable(String),
}

impl SecretState {
    /// Reads a `v1` Secret. `stringData` wins over `data`, as it does on the API server.
    pub fn of(secret: &Value) -> Self {
        let entries = |section: &str| secret[section].as_object().into_iter().flatten();
        let mut values = BTreeMap::new();
        for (key, value) in entries("data") {
            let encoded = value.as_str().map(|text| text.replace(['\r', '\n'], ""));
            let Some(Ok(bytes)) = encoded.map(|text| STANDARD.decode(text)) else {
                return Self::Unavailable(format!(
                    "has a `data.{key}` that is not base64; put plain text under `stringData`"
                ));
            };
            values.insert(key.clone(), bytes);
        }
        for (key, value) in entries("stringData") {
            let Some(text) = value.as_str() else {
                return Self::Unavailable(format!(
                    "has a `stringData.{key}` that is not a string; put it in quotes"
                ));
            };
            values.insert(key.clone(), text.as_bytes().to_vec());
        }
        Self::Found {
            data: SecretData { name: Key::of(secret).to_string(), values },
            shared_with: SharedWith::of(secret),
        }
    }
}

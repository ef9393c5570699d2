//! Which credentials a sink uses.

use kollect_api::SinkType;
use kollect_engine::{ResolvedSink, SecretData, SinkError};

use super::endpoint::Endpoint;
use crate::files::Result;
use crate::net::login::refuse_unused_credentials;

const KEY_ID: &[&str] = &["accessKeyID", "AWS_ACCESS_KEY_ID"];
const SECRET_KEY: &[&str] = &["secretAccessKey", "AWS_SECRET_ACCESS_KEY"];
const SESSION_TOKEN: &[&str] = &["sessionToken", "AWS_SESSION_TOKEN"];

/// A bucket sink's credentials. They have no `Debug`, so that no log can show them.
pub(super) enum Login {
    /// What the process was given: variables, a workload identity or its machine's role.
    Ambient,
    /// Amazon's access keys, or Google's HMAC keys.
    Keys { id: String, secret: String, session_token: Option<String> },
    /// The JSON of a Google service account's key.
    ServiceAccount(String),
    /// The key of an Azure storage account.
    AccountKey(String),
    /// The query of a signed Azure URL.
    SharedAccessSignature(String),
    /// An application in Microsoft Entra ID.
    ServicePrincipal { tenant: String, client: String, secret: String, authority: Option<String> },
}

impl Login {
    pub(super) fn of(
        sink: &ResolvedSink,
        endpoint: &Endpoint,
        may_use_ambient: bool,
    ) -> Result<Self> {
        let secret = sink.secrets.credentials.as_ref();
        if let Some(login) = secret.map(|it| Self::read(it, endpoint.type_)).transpose()?.flatten()
        {
            return Ok(login);
        }
        let keys = keys_of(endpoint.type_);
        refuse_unused_credentials(sink, &[], keys)?;
        // Whoever chooses the authority can pass for the provider.
        let chooses_trust = sink.spec.tls.as_ref().is_some_and(|tls| {
            tls.insecure_skip_verify || !tls.ca_bundle.is_empty() || tls.ca_secret_ref.is_some()
        });
        // A user who writes the sink for their own process chooses where its credentials go.
        if endpoint.is_providers_own() && !chooses_trust || may_use_ambient && secret.is_none() {
            return Ok(Self::Ambient);
        }
        Err(SinkError::terminal(match secret {
            Some(secret) => format!("spec.secretRef: Secret {} needs {keys}", secret.name),
            None => format!(
                "the operator's own cloud credentials go only to that provider's own endpoints, \
                 verified by the system's authorities, and so not to {endpoint}; set spec.secretRef to a Secret with \
                 {keys}"
            ),
        }))
    }

    /// Reads the credentials in a Secret. Gives `None` if it has none of the keys.
    fn read(secret: &SecretData, type_: SinkType) -> Result<Option<Self>> {
        let wrong = |cause: String| {
            SinkError::terminal(format!("spec.secretRef: Secret {} {cause}", secret.name))
        };
        // These values go into headers.
        let optional = |keys: &[&str]| match secret.text(keys) {
            Some(text) if !text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                Err(wrong(format!("has more than one line of ASCII text under {}", keys[0])))
            }
            text => Ok(text.map(str::to_owned)),
        };
        let required =
            |keys: &[&str]| optional(keys)?.ok_or_else(|| wrong(format!("lacks {}", keys[0])));
        let has = |keys: &[&str]| secret.text(keys).is_some();

        Ok(Some(match (type_, secret.text(&["credentials.json"])) {
            (SinkType::Azureblob, _) if has(&["accountKey"]) => {
                Self::AccountKey(required(&["accountKey"])?)
            }
            (SinkType::Azureblob, _) if has(&["sasToken"]) => {
                Self::SharedAccessSignature(required(&["sasToken"])?)
            }
            (SinkType::Azureblob, _) if has(&["tenantID", "clientID", "clientSecret"]) => {
                Self::ServicePrincipal {
                    tenant: required(&["tenantID"])?,
                    client: required(&["clientID"])?,
                    secret: required(&["clientSecret"])?,
                    authority: optional(&["authorityHost"])?,
                }
            }
            (SinkType::S3 | SinkType::Gcs, _) if has(KEY_ID) || has(SECRET_KEY) => Self::Keys {
                id: required(KEY_ID)?,
                secret: required(SECRET_KEY)?,
                session_token: optional(SESSION_TOKEN)?,
            },
            (SinkType::Gcs, Some(key)) => Self::ServiceAccount(key.to_owned()),
            _ => return Ok(None),
        }))
    }
}

/// What a Secret must hold, for messages.
pub(super) fn keys_of(type_: SinkType) -> &'static str {
    match type_ {
        SinkType::Azureblob => "accountKey, or sasToken, or tenantID, clientID and clientSecret",
        SinkType::Gcs => "credentials.json, or accessKeyID and secretAccessKey",
        _ => "accessKeyID and secretAccessKey",
    }
}

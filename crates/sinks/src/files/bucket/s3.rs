//! Amazon's protocol, which Google also speaks to holders of HMAC keys.

use std::sync::Arc;

use kollect_engine::SinkError;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey, AwsCredentialProvider};

use super::connector::{Connector, retries, storage_retries};
use super::endpoint::amazon_domain;
use super::failure::malformed_login;
use super::login::Login;
use super::settings::Settings;
use crate::files::Result;

pub(super) fn connect(settings: &Settings) -> Result<AmazonS3> {
    let Settings { endpoint, options, .. } = settings;
    let server = match endpoint.is_virtual_hosted {
        true => endpoint.server.replacen("://", &format!("://{}.", endpoint.bucket), 1),
        false => endpoint.server.clone(),
    };
    let mut builder = AmazonS3Builder::new()
        .with_endpoint(server)
        .with_virtual_hosted_style_request(endpoint.is_virtual_hosted)
        .with_bucket_name(&endpoint.bucket)
        .with_region(&options.region)
        // Google and some others lack it.
        .with_disable_bulk_delete(true)
        .with_retry(storage_retries(settings))
        .with_http_connector(Connector::storage(settings));
    let mut by_name = vec![
        ("aws_server_side_encryption", options.encryption.as_ref()),
        ("aws_sse_kms_key_id", options.kms_key.as_ref()),
    ];
    if let Login::Keys { id, secret, session_token } = &settings.login {
        builder = builder.with_access_key_id(id).with_secret_access_key(secret);
        by_name.push(("aws_session_token", session_token.as_ref()));
    } else {
        builder = builder.with_credentials(own_credentials(settings)?);
    }
    let refused = |error| SinkError::terminal(format!("spec.options: {error}"));
    for (name, value) in by_name {
        if let Some(value) = value {
            builder = builder.with_config(name.parse().map_err(refused)?, value);
        }
    }
    builder.build().map_err(refused)
}

/// The process's credentials. Nothing else is taken from the environment, so no variable redirects
/// a sink.
fn own_credentials(settings: &Settings) -> Result<AwsCredentialProvider> {
    let mut builder = AmazonS3Builder::from_env();
    if builder.get_config_value(&AmazonS3ConfigKey::StsEndpoint).is_none() {
        // Never the sink's region: whoever writes a sink must not choose where the token goes.
        let region = builder.get_config_value(&AmazonS3ConfigKey::Region);
        let region = region.as_deref().unwrap_or("us-east-1");
        let service = format!("https://sts.{region}.{}", amazon_domain(region));
        builder = builder.with_config(AmazonS3ConfigKey::StsEndpoint, service);
    }
    let source = builder
        .with_bucket_name(&settings.endpoint.bucket)
        .with_retry(retries())
        .with_http_connector(Connector::own_identity(settings)?)
        .build()
        .map_err(|_| malformed_login(settings, "check the variables that start with AWS_"))?;
    Ok(Arc::clone(source.credentials()))
}

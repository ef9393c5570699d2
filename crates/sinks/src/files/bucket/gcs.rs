//! Google's own protocol and credentials.

use std::sync::Arc;

use object_store::gcp::{GcpCredentialProvider, GoogleCloudStorage, GoogleCloudStorageBuilder};

use super::connector::{Connector, retries, storage_retries};
use super::failure::malformed_login;
use super::login::Login;
use super::settings::Settings;
use crate::files::Result;

pub(super) fn connect(settings: &Settings) -> Result<GoogleCloudStorage> {
    let builder = GoogleCloudStorageBuilder::new()
        .with_base_url(&settings.endpoint.server)
        .with_bucket_name(&settings.endpoint.bucket)
        .with_retry(storage_retries(settings))
        .with_http_connector(Connector::storage(settings));
    let builder = match &settings.login {
        // The key signs its own tokens, so no address inside it is ever dialled.
        Login::ServiceAccount(key) => builder.with_service_account_key(key),
        _ => builder.with_credentials(own_credentials(settings)?),
    };
    let remedy = "credentials.json must be a service account's key file";
    builder.build().map_err(|_| malformed_login(settings, remedy))
}

/// The process's credentials. Nothing else is taken from the environment, so no variable redirects
/// a sink.
fn own_credentials(settings: &Settings) -> Result<GcpCredentialProvider> {
    let remedy =
        "the Application Default Credentials must be a service_account or authorized_user file";
    let source = GoogleCloudStorageBuilder::from_env()
        .with_bucket_name(&settings.endpoint.bucket)
        .with_retry(retries())
        .with_http_connector(Connector::own_identity(settings)?)
        .build()
        .map_err(|_| malformed_login(settings, remedy))?;
    Ok(Arc::clone(source.credentials()))
}

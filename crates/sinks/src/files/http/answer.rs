//! Says what a receiver's status means. Its body is never shown, since it may echo a credential.

use std::time::Duration;

use kollect_engine::SinkError;
use reqwest::{Response, StatusCode};

use super::settings::Settings;
use crate::files::Result;
use crate::net::http::{is_transient, read_body, refusal, shown};

/// How much of an answer is read, so that the connection can carry the next part.
const BODY_BYTES: usize = 64 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(1);

/// Checks the answer to an export.
pub(super) async fn to_export(settings: &Settings, response: Response) -> Result<()> {
    if !response.status().is_success() {
        return Err(refused(settings, &response));
    }
    let _ = tokio::time::timeout(BODY_PATIENCE, read_body(response, BODY_BYTES)).await;
    Ok(())
}

/// Checks the answer to `HEAD`. Few receivers serve it, so only what would also stop an export
/// fails.
pub(super) fn to_probe(settings: &Settings, response: &Response) -> Result<()> {
    let fails = match response.status() {
        StatusCode::UNAUTHORIZED => settings.signing_key.is_none(),
        StatusCode::PROXY_AUTHENTICATION_REQUIRED => true,
        StatusCode::NOT_IMPLEMENTED => false,
        status => status.is_redirection() || is_transient(status),
    };
    if fails { Err(refused(settings, response)) } else { Ok(()) }
}

fn refused(settings: &Settings, response: &Response) -> SinkError {
    let remedy = match response.status().as_u16() {
        401 | 403 => "it refuses the credentials; check the sink's Secret",
        404 | 410 => "check the path in spec.endpoint",
        405 => "check spec.http.method",
        413 => "set maxExportBytes on the inventory's reference to this sink, to send parts",
        415 => "check spec.serialization",
        _ => "see the receiver's log",
    };
    refusal(&shown(&settings.url), response.status(), response.headers(), remedy)
}

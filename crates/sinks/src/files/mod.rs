//! Sinks that store an inventory as files: Git, GitLab, buckets, folders and HTTP.
//!
//! [`protocol`] decides which files to write and delete. Each backend only stores them.

#[cfg(feature = "buckets")]
pub(crate) mod bucket;
#[cfg(feature = "http")]
mod compression;
mod disk;
pub(crate) mod exports;
pub(crate) mod folder;
pub(crate) mod git;
#[cfg(feature = "http")]
pub(crate) mod gitlab;
#[cfg(feature = "http")]
pub(crate) mod http;
mod protocol;

use kollect_api::SinkSpec;
use kollect_engine::SinkError;

type Result<T, E = SinkError> = std::result::Result<T, E>;

/// The trimmed text of a setting, or the default if it is blank.
fn or<'a>(text: &'a str, default: &'a str) -> &'a str {
    if text.trim().is_empty() { default } else { text.trim() }
}

/// Fails if `provisioning.naming` is set, which no store of files uses. `remedy` says what does
/// name things there.
fn refuse_naming(spec: &SinkSpec, remedy: &str) -> Result<()> {
    if spec.naming_template().is_some() {
        let message = format!("spec.provisioning.naming.template: {remedy}; remove the field");
        return Err(SinkError::terminal(message));
    }
    Ok(())
}

/// Whether a spreadsheet takes a CSV cell for a formula, unless an apostrophe is put before it.
pub fn looks_like_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r'])
}

/// Parses an endpoint that must be an `http://` or `https://` URL.
fn web_url(endpoint: &str) -> Option<url::Url> {
    url::Url::parse(endpoint.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

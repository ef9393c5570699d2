//! The repository that `spec.endpoint` names.

use std::fmt;
use std::path::{Path, PathBuf};

use kollect_engine::SinkError;
use url::Url;

use crate::files::Result;

/// A repository's address, without credentials.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Remote {
    /// A server that speaks HTTP or HTTPS.
    Http { url: String, host: String, port: u16 },
    /// A server that speaks SSH. `url` has no user: that is given to `ssh` apart.
    Ssh { url: String, host: String, port: u16, user: Option<String> },
    /// An absolute path.
    Local(PathBuf),
}

impl Remote {
    /// Parses an endpoint into the repository and the branch of its `#branch=` fragment, or an
    /// empty one. Errors do not quote the endpoint, which may hold a password.
    pub(super) fn parse(endpoint: &str, allow_relative: bool) -> Result<(Self, String)> {
        let (address, fragment) = endpoint.trim().split_once('#').unwrap_or((endpoint.trim(), ""));
        let (_, branch) = url::form_urlencoded::parse(fragment.as_bytes())
            .find(|(key, _)| key == "branch")
            .unwrap_or_default();
        if address.is_empty() || address.contains(char::is_control) {
            return Err(refuse(
                "give the repository's URL, such as https://example.com/team/inventory.git",
            ));
        }
        // Git's own rule: it is a path unless a colon comes before the first slash.
        let remote = match address.split_once(':').filter(|(before, _)| !before.contains('/')) {
            None => Self::local(Path::new(address), allow_relative)?,
            Some((_, rest)) if rest.starts_with("//") => Self::url(address)?,
            Some((scheme, path)) if scheme.eq_ignore_ascii_case("file") => {
                Self::local(Path::new(path), allow_relative)?
            }
            Some(_) => Self::scp_like(address)?,
        };
        Ok((remote, branch.into_owned()))
    }

    fn local(path: &Path, allow_relative: bool) -> Result<Self> {
        if path.is_relative() && !allow_relative {
            return Err(refuse(
                "the operator takes no relative path; write file:///path/to/repository",
            ));
        }
        std::path::absolute(path).map(Self::Local).map_err(|error| refuse(&error.to_string()))
    }

    fn url(address: &str) -> Result<Self> {
        let mut url =
            Url::parse(address).map_err(|error| refuse(&format!("is not a URL: {error}")))?;
        if url.scheme() == "file" {
            return url.to_file_path().map(Self::Local).map_err(|()| {
                refuse("write file:///absolute/path, or file:relative/path on the command line")
            });
        }
        if url.query().is_some() {
            return Err(refuse("must have no query; put a token in the Secret"));
        }
        let user = Some(url.username().to_owned()).filter(|user| !user.is_empty());
        let _ = (url.set_password(None), url.set_username(""));
        let host = checked_host(url.host_str().unwrap_or_default())?;
        match (url.scheme(), url.port_or_known_default()) {
            ("http" | "https", Some(port)) => Ok(Self::Http { url: url.into(), host, port }),
            ("ssh", port) => {
                Ok(Self::Ssh { url: url.into(), host, port: port.unwrap_or(22), user })
            }
            _ => Err(refuse(
                "must start with https://, http://, ssh:// or file:, or be user@host:path",
            )),
        }
    }

    fn scp_like(address: &str) -> Result<Self> {
        let (user, rest) = match address.split_once('@') {
            Some((user, rest)) if !user.contains([':', '/']) => (Some(user.to_owned()), rest),
            _ => (None, address),
        };
        let host_length = rest.find("]:").map_or(rest.find(':').unwrap_or(0), |at| at + 1);
        let host = checked_host(&rest[..host_length])?;
        let path = &rest[host_length + 1..];
        // `name::address` would start a remote helper, and `user:password@host` shows a secret.
        if path.is_empty() || path.starts_with([':', '-']) || path.contains('@') {
            return Err(refuse("write a URL, or user@host:path"));
        }
        Ok(Self::Ssh { url: format!("{host}:{path}"), host, port: 22, user })
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Http { url, .. } | Self::Ssh { url, .. } => f.write_str(url),
            Self::Local(path) => path.display().fmt(f),
        }
    }
}

/// Fails unless the host name is plain: it goes into the `ssh` command line, which a shell reads.
fn checked_host(host: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ".-_:[]".contains(c);
    if host.is_empty() || host.starts_with('-') || !host.chars().all(is_plain) {
        return Err(refuse("has no valid host name"));
    }
    Ok(host.to_ascii_lowercase())
}

fn refuse(cause: &str) -> SinkError {
    SinkError::terminal(format!("spec.endpoint: {cause}"))
}

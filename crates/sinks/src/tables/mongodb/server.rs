//! The URI in a sink's Secret, checked without I/O.

use kollect_engine::{ResolvedSink, SinkError};
use mongodb::options::{
    Acknowledgment, AuthMechanism, ConnectionString, HostInfo, ServerAddress, Tls,
};

use crate::Guard;
use crate::net::tls::TlsSettings;

const URI_KEYS: [&str; 4] = ["uri", "url", "connectionString", "MONGODB_URI"];
/// Options of other drivers, for which this one would refuse the URI. They change nothing stored.
const IGNORED_OPTIONS: [&str; 2] = ["compressors", "timeoutMS"];

/// Where to connect, and as whom. It has no `Debug`, because it holds credentials.
#[derive(Clone, PartialEq)]
pub(super) struct Server {
    pub uri: ConnectionString,
    pub tls: TlsSettings,
}

impl Server {
    pub fn of(sink: &ResolvedSink, guard: &Guard) -> Result<Self, SinkError> {
        let secret = sink.secrets.credentials.as_ref().ok_or_else(|| {
            SinkError::terminal("spec.mongodb.databaseRef: name a Secret with the URI")
        })?;
        let wrong = |cause: &str| {
            SinkError::terminal(format!("spec.mongodb.databaseRef: Secret {} {cause}", secret.name))
        };
        let text = secret.text(&URI_KEYS);
        let text = text.ok_or_else(|| wrong(&format!("needs {}", URI_KEYS.join(" or "))))?;
        // The driver's reason could quote a piece of the password.
        let mut uri =
            ConnectionString::parse(without_ignored_options(text).as_str()).map_err(|_| {
                wrong(
                    "has no usable URI; write mongodb://user:password@host/?option=value, with the \
                 password percent-encoded, and only options and mechanisms that the docs list",
                )
            })?;
        #[allow(deprecated, reason = "other drivers take it, and every step has a deadline anyway")]
        let _ = uri.socket_timeout.take();
        // A comparison with a secondary that lags would write the wrong difference.
        uri.read_preference = None;
        // Other drivers read 0 as no limit, and this one refuses it.
        uri.max_pool_size = uri.max_pool_size.filter(|size| *size > 0);

        let has_login = (uri.credential.as_ref())
            .is_some_and(|login| login.username.is_some() || login.mechanism.is_some());
        let is_password = |key: &&String| {
            key.to_lowercase().contains("password") && secret.text(&[key]).is_some()
        };
        if let Some(key) = secret.values.keys().find(is_password).filter(|_| !has_login) {
            return Err(wrong(&format!(
                "has a URI without a login, and {key} is not read; write mongodb://user:password@host"
            )));
        }

        let tls = TlsSettings::of(sink)?;
        if let Some(cause) = unusable(&uri, &tls) {
            return Err(wrong(&format!("has a URI with {cause}")));
        }
        if let Some(setting) = local_setting(&uri) {
            guard.check_local_file().map_err(|refusal| {
                wrong(&format!(
                    "has a URI with {setting}, which is for the command line: {refusal}"
                ))
            })?;
        }
        Ok(Self { uri, tls })
    }
}

fn without_ignored_options(uri: &str) -> String {
    let Some((address, query)) = uri.split_once('?') else { return uri.to_owned() };
    let is_kept = |option: &&str| {
        let name = option.split('=').next().unwrap_or_default();
        !IGNORED_OPTIONS.iter().any(|ignored| ignored.eq_ignore_ascii_case(name))
    };
    let kept = Vec::from_iter(query.split('&').filter(is_kept));
    if kept.is_empty() { address.to_owned() } else { format!("{address}?{}", kept.join("&")) }
}

fn unusable(uri: &ConnectionString, tls: &TlsSettings) -> Option<&'static str> {
    use AuthMechanism::{MongoDbX509, Plain, ScramSha1, ScramSha256};
    let mechanism = uri.credential.as_ref().and_then(|login| login.mechanism.as_ref());
    let acknowledgment = uri.write_concern.as_ref().and_then(|concern| concern.w.as_ref());
    // The other mechanisms would present this process's own identity to the server.
    if !matches!(mechanism, None | Some(ScramSha1 | ScramSha256 | MongoDbX509 | Plain)) {
        Some("an authMechanism other than SCRAM-SHA-256, SCRAM-SHA-1, MONGODB-X509 or PLAIN")
    } else if acknowledgment == Some(&Acknowledgment::Nodes(0)) {
        Some("w=0, under which a failed write goes unnoticed; remove it")
    } else if uri.tls == Some(Tls::Disabled) && *tls != TlsSettings::default() {
        Some("tls=false; remove that, or spec.tls")
    } else {
        None
    }
}

/// What in the URI would use this machine's files, or a way out that the guard does not see.
fn local_setting(uri: &ConnectionString) -> Option<&'static str> {
    let is_socket = |host: &ServerAddress| !matches!(host, ServerAddress::Tcp { .. });
    match (&uri.host_info, &uri.tls) {
        _ if uri.socks5_proxy.is_some() => Some("proxyHost"),
        (HostInfo::HostIdentifiers(hosts), _) if hosts.iter().any(is_socket) => {
            Some("a Unix socket")
        }
        (_, Some(Tls::Enabled(files))) if files.ca_file_path.is_some() => {
            Some("tlsCAFile in place of spec.tls")
        }
        (_, Some(Tls::Enabled(files))) if files.cert_key_file_path.is_some() => {
            Some("tlsCertificateKeyFile in place of spec.tls")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_that_only_other_drivers_know_are_dropped() {
        for (given, kept) in [
            ("mongodb://db/?compressors=zstd,zlib&w=2&timeoutms=5", "mongodb://db/?w=2"),
            ("mongodb://db/?timeoutMS=5", "mongodb://db/"),
            ("mongodb://db/?connectTimeoutMS=5", "mongodb://db/?connectTimeoutMS=5"),
        ] {
            assert_eq!(without_ignored_options(given), kept);
            assert!(ConnectionString::parse(kept).is_ok(), "{kept}");
        }
    }
}

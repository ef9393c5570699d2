//! How setting up the client, or a request to the API server, can fail.

use std::error::Error;
use std::io;
use std::iter::successors;
use std::time::Duration;

use kollect_engine::{Problem, reason};
use kube::client::AuthError;
use kube::config::KubeconfigError;
use rustls::CertificateError;

use crate::list_scanner::ScanError;

/// The client could not be set up.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    /// The kubeconfig is missing or wrong.
    #[error("{0}")]
    Kubeconfig(String),
    /// Its credentials do not work.
    #[error("the kubeconfig's cluster or user cannot be used: {0}")]
    Client(#[from] ApiError),
}

impl From<KubeconfigError> for ConnectError {
    fn from(error: KubeconfigError) -> Self {
        Self::Kubeconfig(match error {
            KubeconfigError::ReadConfig(cause, path) => format!(
                "cannot read the kubeconfig {}: {cause}; name one with --kubeconfig or KUBECONFIG",
                path.display()
            ),
            other => format!("the kubeconfig cannot be used: {other}"),
        })
    }
}

/// A failed request. No variant holds a credential or an object's content.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    /// The server refused, in a response or inside a watch.
    #[error("the API server answered {code}: {message}")]
    Status {
        /// The HTTP status.
        code: u16,
        /// The server's own words.
        message: String,
    },
    /// The connection stayed open, but nothing came for this long.
    #[error("the API server cannot be reached: no answer within {} s", .0.as_secs())]
    Silent(Duration),
    /// There was no connection, or it broke off.
    #[error("the API server cannot be reached: {0}")]
    Transport(String),
    /// The server's certificate is not one that the client trusts.
    #[error("the API server's certificate is not trusted: {0}")]
    Certificate(String),
    /// The client could not get credentials.
    #[error("no credentials for the API server: {0}")]
    Credentials(String),
    /// The answer was not what was asked for.
    #[error("the API server's answer is malformed: {0}")]
    Malformed(String),
    /// An object has a namespace though its kind should have none, or the other way round.
    #[error("the kind has changed between namespaced and cluster-scoped")]
    Rescoped,
}

impl ApiError {
    /// Whether the server answered with this HTTP status.
    pub fn is(&self, status: u16) -> bool {
        matches!(self, Self::Status { code, .. } if *code == status)
    }

    /// Whether to report this without a retry first: it will recur until a person acts, or it has
    /// lasted a whole deadline already.
    pub(super) fn is_persistent(&self) -> bool {
        matches!(
            self,
            Self::Status { code: 400..=405, .. } | Self::Credentials(_) | Self::Silent(_)
        )
    }

    /// The error with its remedy, for a request about `what`.
    pub fn problem(&self, what: &str) -> Problem {
        let (reason, remedy) = match self {
            Self::Status { code: 401, .. } | Self::Credentials(_) => {
                (reason::UNAUTHORIZED, "renew the token or the kubeconfig's credentials")
            }
            Self::Status { code: 403, .. } => {
                (reason::SCOPE_FORBIDDEN, "grant list and watch with a Role or ClusterRole")
            }
            Self::Status { code: 404 | 405, .. } => {
                (reason::KIND_NOT_SERVED, "install its CRD or API service")
            }
            Self::Transport(_) | Self::Silent(_) => {
                (reason::CLUSTER_UNREACHABLE, "check the server's address and the network")
            }
            Self::Certificate(_) => (
                reason::CLUSTER_UNREACHABLE,
                "check the kubeconfig's certificate-authority and tls-server-name",
            ),
            _ => (
                reason::CLUSTER_UNREACHABLE,
                "check the health of the API server and of the kind's API service",
            ),
        };
        Problem::new(reason, format!("cannot read {what}: {self}; {remedy}"))
    }
}

impl From<ScanError> for ApiError {
    fn from(error: ScanError) -> Self {
        Self::Malformed(error.to_string())
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        let causes = || successors(Some(&error as &dyn Error), |&cause| cause_of(cause));
        if let Some(cause) = causes().find_map(|cause| cause.downcast_ref::<AuthError>()) {
            return Self::Credentials(without_plugin_output(cause));
        }
        match causes().find_map(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(fault)) => Self::Certificate(in_words(fault)),
            _ => Self::Transport(causes().last().unwrap_or(&error).to_string()),
        }
    }
}

/// The next cause. The `source` of an I/O error would pass over the error that it wraps.
fn cause_of<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => error.source(),
    }
}

/// What is wrong with a certificate. For these, rustls gives only the name of a variant.
fn in_words(fault: &CertificateError) -> String {
    match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "no trusted authority has issued it".to_owned()
        }
        CertificateError::Expired => "it has expired".to_owned(),
        CertificateError::NotValidYet => "it is not valid yet".to_owned(),
        CertificateError::InvalidPurpose => "it is not for a server".to_owned(),
        CertificateError::Other(cause) => {
            format!("it is no server's certificate from a trusted authority ({cause})")
        }
        other => other.to_string(),
    }
}

/// The error's text. kube's own would quote what a credential plugin printed.
fn without_plugin_output(error: &AuthError) -> String {
    let plugin = "the kubeconfig's credential plugin";
    match error {
        AuthError::AuthExecRun { out, .. } => format!("{plugin} failed with {}", out.status),
        AuthError::AuthExecParse(_) | AuthError::AuthExec(_) => format!("{plugin} gave no token"),
        AuthError::AuthExecStart(cause) => format!(
            "{plugin} cannot be started: {cause}; install the command that \
             `kubectl config view --minify` shows"
        ),
        other => other.to_string(),
    }
}

//! Says what a failed handshake means.

use rustls::AlertDescription as Alert;

/// What to change in `spec.tls`, if that is where the cause is.
pub(crate) fn tls_remedy(error: &rustls::Error) -> Option<&'static str> {
    match error {
        rustls::Error::InvalidCertificate(_) => {
            Some("the server's certificate is not trusted; set tls.caBundle or tls.caSecretRef")
        }
        rustls::Error::AlertReceived(
            Alert::CertificateRequired
            | Alert::BadCertificate
            | Alert::CertificateExpired
            | Alert::CertificateRevoked
            | Alert::CertificateUnknown
            | Alert::UnknownCA,
        ) => Some("the client certificate is missing or was refused; check tls.clientSecretRef"),
        _ => None,
    }
}

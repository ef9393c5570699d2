//! The flags of the ports: probes, metrics, webhooks and the read API.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, ValueEnum, value_parser};
use kollect_api::GoDuration;
use kollect_operator::serve::{BindAddress, CertificateFiles, PlainPeers};
use kollect_operator::{OwnCertificate, Servers, read_api};

use crate::flags::BOOL;

const PROBE_PORT: u16 = 8081;
const WEBHOOK_PORT: u16 = 9443;
/// Where manifests usually mount the webhooks' certificate, under the folder for temporary files.
const USUAL_WEBHOOK_FOLDER: &str = "k8s-webhook-server/serving-certs";
/// The least `--webhook-cert-validity`: certificates count in seconds, and renewal takes several.
const SHORTEST_VALIDITY: Duration = Duration::from_secs(10);

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Probes and metrics")]
pub struct Flags {
    /// Where /healthz and /readyz are served; 0 is off [default: :8081 in a pod, else 0]
    #[arg(long, value_name = "ADDRESS")]
    health_probe_bind_address: Option<BindAddress>,
    /// Where /metrics is served, such as :8443; 0 is off
    #[arg(long, value_name = "ADDRESS", default_value = "0")]
    metrics_bind_address: BindAddress,
    /// Serve metrics over HTTPS, and only to tokens that RBAC lets get /metrics. A token is
    /// remembered for a minute, a permission for five, and a refusal for 30s
    #[arg(long, value_name = BOOL, action = ArgAction::Set, default_value = "true")]
    metrics_secure: bool,
    /// The folder with the metrics certificate, reloaded on change [default: a self-signed one]
    #[arg(long, value_name = "DIR")]
    metrics_cert_path: Option<PathBuf>,
    /// The certificate's file in it
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    metrics_cert_name: String,
    /// The key's file in it
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    metrics_cert_key: String,
    /// Offer HTTP/2 for secure metrics and webhooks
    #[arg(long)]
    enable_http2: bool,

    #[command(flatten)]
    webhooks: Webhooks,
    #[command(flatten)]
    read_api: ReadApi,
}

#[derive(Args)]
#[command(next_help_heading = "Webhooks")]
struct Webhooks {
    /// Serve the admission webhooks [default: in a pod, or with --webhook-port or
    /// --webhook-cert-path]
    #[arg(long, value_name = BOOL)]
    validating_webhooks_enabled: Option<bool>,
    /// Their port [default: 9443]
    #[arg(long, value_name = "PORT", value_parser = value_parser!(u16).range(1..))]
    webhook_port: Option<u16>,
    /// The address to listen at [default: all]
    #[arg(long, value_name = "HOST")]
    webhook_bind_host: Option<String>,
    /// The folder with a mounted certificate, reloaded on change [default:
    /// $TMPDIR/k8s-webhook-server/serving-certs if it has one, else the operator makes its own]
    #[arg(long, value_name = "DIR")]
    webhook_cert_path: Option<PathBuf>,
    /// The certificate's file in it
    #[arg(long, value_name = "FILE", default_value = "tls.crt")]
    webhook_cert_name: String,
    /// The key's file in it
    #[arg(long, value_name = "FILE", default_value = "tls.key")]
    webhook_cert_key: String,
    /// The Service that the operator's own certificate is for
    #[arg(long, value_name = "NAME", default_value = "kollect-webhook-service")]
    webhook_service_name: String,
    /// The Secret in which the replicas share that certificate
    #[arg(long, value_name = "NAME", default_value = "kollect-webhook-certificate")]
    webhook_secret_name: String,
    /// The ValidatingWebhookConfiguration whose caBundle is kept current
    #[arg(long, value_name = "NAME", default_value = "kollect-validating-webhook-configuration")]
    webhook_configuration_name: String,
    /// How long that certificate lasts, at least 10s; it is renewed after half of it
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = validity)]
    webhook_cert_validity: Duration,
}

#[derive(Args)]
#[command(next_help_heading = "Read API")]
struct ReadApi {
    /// Serve every inventory's rows, and the console, over HTTPS
    #[arg(long)]
    inventory_http_enabled: bool,
    /// The port for that
    #[arg(long, value_name = "PORT", default_value_t = 8082)]
    inventory_http_port: u16,
    /// The folder with the read API's tls.crt and tls.key [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    inventory_http_cert_path: Option<PathBuf>,
    /// Answer plain HTTP from every address, as behind a mesh [default: from loopback only]
    #[arg(long)]
    inventory_http_plain: bool,
    /// How callers are checked
    #[arg(long, value_name = "MODE", default_value = "kubernetes", ignore_case = true)]
    inventory_auth_mode: AuthMode,
    /// How long the answer about a caller is remembered; 0 asks every time
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    inventory_auth_cache_ttl: GoDuration,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum AuthMode {
    // By their bearer token and RBAC.
    Kubernetes,
    #[value(alias = "none")]
    Disabled,
}

fn validity(text: &str) -> Result<Duration, String> {
    let validity = text.parse::<GoDuration>().map_err(|error| error.to_string())?.get();
    if validity < SHORTEST_VALIDITY {
        return Err(format!("it must be at least {}", GoDuration::from(SHORTEST_VALIDITY)));
    }
    Ok(validity)
}

impl Flags {
    /// The flags with their defaults filled in, some of which differ in a pod.
    pub fn servers(self, in_pod: bool) -> Servers {
        let Self { webhooks, read_api, .. } = self;
        let usual_probes =
            if in_pod { BindAddress::Everywhere(PROBE_PORT) } else { BindAddress::Off };
        let usual_folder = std::env::temp_dir().join(USUAL_WEBHOOK_FOLDER);
        Servers {
            probes: self.health_probe_bind_address.unwrap_or(usual_probes),
            metrics: self.metrics_bind_address,
            metrics_secure: self.metrics_secure,
            metrics_certificate: self.metrics_cert_path.map(|folder| {
                CertificateFiles::new(&folder, &self.metrics_cert_name, &self.metrics_cert_key)
            }),
            webhooks: webhooks.address(in_pod),
            webhook_certificate: CertificateFiles::new(
                webhooks.webhook_cert_path.as_ref().unwrap_or(&usual_folder),
                &webhooks.webhook_cert_name,
                &webhooks.webhook_cert_key,
            ),
            own_webhook_certificate: webhooks.webhook_cert_path.is_none().then_some(
                OwnCertificate {
                    service: webhooks.webhook_service_name,
                    secret: webhooks.webhook_secret_name,
                    configuration: webhooks.webhook_configuration_name,
                    validity: webhooks.webhook_cert_validity,
                },
            ),
            http2: self.enable_http2,
            read_api: read_api::Options {
                port: read_api.inventory_http_enabled.then_some(read_api.inventory_http_port),
                certificate: (read_api.inventory_http_cert_path)
                    .map(|folder| CertificateFiles::new(&folder, "tls.crt", "tls.key")),
                plain_peers: match read_api.inventory_http_plain {
                    true => PlainPeers::All,
                    false => PlainPeers::Loopback,
                },
                checks_callers: read_api.inventory_auth_mode == AuthMode::Kubernetes,
                cache_ttl: read_api.inventory_auth_cache_ttl.get(),
            },
        }
    }
}

impl Webhooks {
    fn address(&self, in_pod: bool) -> BindAddress {
        let is_implied = in_pod || self.webhook_port.is_some() || self.webhook_cert_path.is_some();
        if !self.validating_webhooks_enabled.unwrap_or(is_implied) {
            return BindAddress::Off;
        }
        let host = self.webhook_bind_host.as_deref().unwrap_or_default();
        BindAddress::new(host, self.webhook_port.unwrap_or(WEBHOOK_PORT))
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn ports_open_by_default_only_in_a_pod() {
        for (words, in_pod, expected) in [
            ("", false, "0 0"),
            ("", true, ":8081 :9443"),
            ("--validating-webhooks-enabled", false, "0 :9443"),
            (
                "--webhook-cert-path certs --health-probe-bind-address [::1]:1",
                false,
                "[::1]:1 :9443",
            ),
            ("--validating-webhooks-enabled=false --health-probe-bind-address 0", true, "0 0"),
        ] {
            let command = Flags::augment_args(Command::new("test").no_binary_name(true));
            let matches =
                command.mut_args(crate::flags::switch).get_matches_from(words.split_whitespace());
            let Servers { probes, webhooks, .. } =
                Flags::from_arg_matches(&matches).unwrap().servers(in_pod);
            assert_eq!(format!("{probes} {webhooks}"), expected, "{words}");
        }
    }
}

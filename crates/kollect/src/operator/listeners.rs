//! The ports that every replica opens: probes, metrics and webhooks.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use clap::{ArgAction, Args, value_parser};
use kollect_api::GoDuration;
use kollect_engine::Settings;
use kollect_operator::admission::{self, CertificateRenewer, OwnCertificate};
use kollect_operator::serve::{BindAddress, Certificate, CertificateFiles, Listener, Options};
use kollect_operator::{OperatorState, health};
use kollect_source::cluster::Cluster;

use super::go_syntax::{is_deployed, path};
use crate::policy::BOOL;

const PROBE_PORT: u16 = 8081;
const WEBHOOK_PORT: u16 = 9443;
/// Under the folder for temporary files, where manifests for the Go operator mount it.
const USUAL_WEBHOOK_CERTIFICATE: &str = "k8s-webhook-server/serving-certs";
/// Certificates count in whole seconds, and a renewal takes several steps.
const SHORTEST_VALIDITY: Duration = Duration::from_secs(10);
const CLOSING_PATIENCE: Duration = Duration::from_secs(1);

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
    /// Serve metrics over HTTPS, and only to tokens that RBAC lets get /metrics
    #[arg(long, value_name = BOOL, action = ArgAction::Set, default_value = "true")]
    metrics_secure: bool,
    /// The folder with the metrics certificate [default: a self-signed one]
    #[arg(long, value_name = "DIR")]
    metrics_cert_path: Option<String>,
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
    /// The folder with a mounted certificate [default: the operator makes its own]
    #[arg(long, value_name = "DIR")]
    webhook_cert_path: Option<String>,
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
    /// How long that certificate lasts; it is renewed after half of it
    #[arg(long, value_name = "DURATION", default_value = "8760h", value_parser = validity)]
    webhook_cert_validity: Duration,
}

fn validity(text: &str) -> Result<Duration, String> {
    let validity = text.parse::<GoDuration>().map_err(|error| error.to_string())?.get();
    if validity < SHORTEST_VALIDITY {
        return Err(format!("it must be at least {}", GoDuration::from(SHORTEST_VALIDITY)));
    }
    Ok(validity)
}

pub(super) fn files(folder: &Path, chain: &str, key: &str) -> CertificateFiles {
    CertificateFiles { chain: folder.join(chain), key: folder.join(key) }
}

impl Flags {
    /// The ports that are opened, each with what it serves.
    pub fn ports(&self) -> BTreeMap<u16, &'static str> {
        let addresses = [
            (self.probe_address(is_deployed()), "probes"),
            (self.metrics_bind_address.clone(), "metrics"),
            (self.webhooks.address(is_deployed()), "webhooks"),
        ];
        addresses.into_iter().filter_map(|(address, what)| Some((address.port()?, what))).collect()
    }

    fn probe_address(&self, is_deployed: bool) -> BindAddress {
        let usual =
            if is_deployed { BindAddress::Everywhere(PROBE_PORT) } else { BindAddress::Off };
        self.health_probe_bind_address.clone().unwrap_or(usual)
    }

    async fn open_metrics(
        &self,
        cluster: &Cluster,
        state: &OperatorState,
    ) -> Result<Option<Listener>, String> {
        if self.metrics_bind_address == BindAddress::Off {
            return Ok(None);
        }
        let mounted = path(self.metrics_cert_path.as_deref())
            .map(|folder| files(&folder, &self.metrics_cert_name, &self.metrics_cert_key));
        let certificate = match mounted {
            _ if !self.metrics_secure => None,
            Some(files) if files.chain.exists() => Some(Certificate::from_files(files).await?),
            absent => {
                if let Some(file) = absent.as_ref().map(|files| files.chain.display()) {
                    tracing::warn!("{file} is missing, so metrics get a self-signed certificate");
                }
                Some(Certificate::self_signed()?)
            }
        };
        let router = health::metrics(state.clone(), self.metrics_secure.then(|| cluster.clone()));
        let options = Options { certificate, http2: self.enable_http2, ..Options::default() };
        Listener::start("metrics", &self.metrics_bind_address, router, options).await
    }
}

impl Webhooks {
    fn address(&self, is_deployed: bool) -> BindAddress {
        let is_implied = is_deployed
            || self.webhook_port.is_some()
            || path(self.webhook_cert_path.as_deref()).is_some();
        if !self.validating_webhooks_enabled.unwrap_or(is_implied) {
            return BindAddress::Off;
        }
        let host = self.webhook_bind_host.as_deref().unwrap_or_default();
        BindAddress::new(host, self.webhook_port.unwrap_or(WEBHOOK_PORT))
    }

    /// The mounted certificate, or else the operator's own with its keeper.
    async fn certificate(
        &self,
        cluster: &Cluster,
    ) -> Result<(Certificate, Option<CertificateRenewer>), String> {
        let named = path(self.webhook_cert_path.as_deref());
        let usual = env::temp_dir().join(USUAL_WEBHOOK_CERTIFICATE);
        let folder = named.as_ref().unwrap_or(&usual);
        let files = files(folder, &self.webhook_cert_name, &self.webhook_cert_key);
        if named.is_some() || files.chain.exists() {
            return Ok((Certificate::from_files(files).await?, None));
        }
        let wanted = OwnCertificate {
            service: self.webhook_service_name.clone(),
            secret: self.webhook_secret_name.clone(),
            configuration: self.webhook_configuration_name.clone(),
            validity: self.webhook_cert_validity,
        };
        let renewer = CertificateRenewer::start(cluster.clone(), wanted);
        Ok((renewer.certificate(), Some(renewer)))
    }
}

pub struct Listeners {
    is_stopping: Arc<AtomicBool>,
    open: Vec<Listener>,
    _renewer: Arc<Option<CertificateRenewer>>,
}

impl Listeners {
    pub async fn open(
        flags: &Flags,
        cluster: &Cluster,
        settings: &Settings,
        state: &OperatorState,
    ) -> Result<Self, String> {
        let (mut open, mut renewer) = (Vec::new(), None);
        let address = flags.webhooks.address(is_deployed());
        if address != BindAddress::Off {
            let certificate;
            (certificate, renewer) = flags.webhooks.certificate(cluster).await?;
            let options = Options {
                certificate: Some(certificate),
                http2: flags.enable_http2,
                bounds: admission::bounds(),
                ..Options::default()
            };
            let router = admission::router(cluster.clone(), settings.clone());
            open.extend(Listener::start("webhooks", &address, router, options).await?);
        }
        open.extend(flags.open_metrics(cluster, state).await?);

        // Last, so that no probe is answered before the other ports are open.
        let (is_stopping, renewer) = (Arc::<AtomicBool>::default(), Arc::new(renewer));
        let probes = health::probes({
            let (is_stopping, renewer, state) =
                (is_stopping.clone(), renewer.clone(), state.clone());
            move || obstacle(&is_stopping, (*renewer).as_ref(), &state)
        });
        let address = flags.probe_address(is_deployed());
        open.extend(Listener::start("probes", &address, probes, Options::default()).await?);
        Ok(Self { is_stopping, open, _renewer: renewer })
    }

    /// From now on the replica is not ready, but still answers.
    pub fn begin_stopping(&self) {
        self.is_stopping.store(true, Ordering::Relaxed);
    }

    pub async fn close(self) {
        self.begin_stopping();
        for listener in self.open {
            listener.stop(CLOSING_PATIENCE).await;
        }
    }
}

fn obstacle(
    is_stopping: &AtomicBool,
    renewer: Option<&CertificateRenewer>,
    state: &OperatorState,
) -> Option<&'static str> {
    if is_stopping.load(Ordering::Relaxed) {
        Some("stopping")
    } else if !state.is_ready() {
        Some("the configuration has not been listed; see the log")
    } else if renewer.is_some_and(|renewer| !renewer.is_ready()) {
        Some("the webhooks have no trusted certificate; see the log")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    #[test]
    fn ports_open_by_default_only_when_deployed() {
        for (words, is_deployed, expected) in [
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
                command.mut_args(crate::policy::switch).get_matches_from(words.split_whitespace());
            let flags = Flags::from_arg_matches(&matches).unwrap();
            let (probes, webhooks) =
                (flags.probe_address(is_deployed), flags.webhooks.address(is_deployed));
            assert_eq!(format!("{probes} {webhooks}"), expected, "{words}");
        }
    }
}

//! One replica of the operator: the controller and the servers beside it, from start to stop.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use kollect_engine::{Settings, Task};
use kollect_sinks::Sinks;
use kollect_source::cluster::Cluster;

use crate::admission::{self, CertificateRenewer, OwnCertificate};
use crate::serve::{self, BindAddress, Certificate, CertificateFiles, Listener};
use crate::state::OperatorState;
use crate::{Election, controller, health, read_api};

/// How long a port's requests in progress get to end when the replica stops.
const STOP_GRACE: Duration = Duration::from_secs(1);

/// What a replica serves, whether it leads or not.
pub struct Servers {
    /// Where `/healthz` and `/readyz` are served.
    pub probes: BindAddress,
    /// Where `/metrics` is served.
    pub metrics: BindAddress,
    /// Whether metrics need HTTPS, and a token that RBAC allows.
    pub metrics_secure: bool,
    /// The certificate for that. If there is none at the start, a self-signed one is used.
    pub metrics_certificate: Option<CertificateFiles>,
    /// Where the admission webhooks are served.
    pub webhooks: BindAddress,
    /// Where their certificate is mounted, if it is.
    pub webhook_certificate: CertificateFiles,
    /// The certificate to make if none is mounted. Without this, a missing one is an error.
    pub own_webhook_certificate: Option<OwnCertificate>,
    /// Whether secure metrics and the webhooks offer HTTP/2.
    pub http2: bool,
    /// How the read API is served.
    pub read_api: read_api::Options,
}

/// Opens the ports and runs the controller until `shutdown` resolves. Fails when a port or a
/// certificate cannot be used, or the lease is lost.
pub async fn run_replica(
    cluster: Cluster,
    settings: Settings,
    sinks: Arc<Sinks>,
    election: Option<Election>,
    servers: Servers,
    shutdown: impl Future<Output = ()>,
) -> Result<(), String> {
    let state = OperatorState::default();
    let (webhooks, _renewer) = servers.open_webhooks(&cluster, &settings, &state).await?;
    let metrics = servers.open_metrics(&cluster, &state).await?;
    let others = [
        (&servers.probes, "probes"),
        (&servers.metrics, "metrics"),
        (&servers.webhooks, "webhooks"),
    ];
    let reserved = others.iter().filter_map(|(at, what)| Some((at.port()?, *what))).collect();
    let _read_api =
        read_api::start(servers.read_api, reserved, &cluster, &state, Arc::clone(&sinks)).await?;
    // Last, so that no probe is answered before the other ports are open.
    let router = health::probes(state.clone());
    let probes = Listener::start("probes", &servers.probes, router, Default::default()).await?;

    let shutdown = async {
        shutdown.await;
        state.is_stopping.store(true, Ordering::Relaxed);
    };
    let outcome = controller::run(cluster, settings, sinks, election, &state, shutdown).await;
    state.is_stopping.store(true, Ordering::Relaxed);
    // Only now, because the controller's own last writes pass through its webhooks.
    for listener in [webhooks, metrics, probes].into_iter().flatten() {
        listener.stop(STOP_GRACE).await;
    }
    outcome
}

impl Servers {
    /// Gives the listener, and the task that renews its certificate unless that is mounted.
    async fn open_webhooks(
        &self,
        cluster: &Cluster,
        settings: &Settings,
        state: &OperatorState,
    ) -> Result<(Option<Listener>, Option<Task>), String> {
        if self.webhooks == BindAddress::Off {
            return Ok((None, None));
        }
        let (certificate, renewer) = match &self.own_webhook_certificate {
            Some(wanted) if !self.webhook_certificate.chain.exists() => {
                let is_awaited = Arc::clone(&state.awaits_certificate);
                let renewer = CertificateRenewer::new(cluster.clone(), wanted.clone(), is_awaited);
                (renewer.certificate.clone(), Some(Task::spawn(renewer.run())))
            }
            _ => (Certificate::from_files(self.webhook_certificate.clone()).await?, None),
        };
        let options = serve::Options { limits: admission::limits(), ..self.tls(certificate) };
        let router = admission::router(cluster.clone(), settings.clone());
        Ok((Listener::start("webhooks", &self.webhooks, router, options).await?, renewer))
    }

    async fn open_metrics(
        &self,
        cluster: &Cluster,
        state: &OperatorState,
    ) -> Result<Option<Listener>, String> {
        let mut options = serve::Options::default();
        if self.metrics_secure && self.metrics != BindAddress::Off {
            let mut files = self.metrics_certificate.clone();
            if let Some(missing) = files.take_if(|files| !files.chain.exists()) {
                let file = missing.chain.display();
                tracing::warn!("{file} is missing, so metrics get a self-signed certificate");
            }
            options = self.tls(Certificate::from_files_or_self_signed(files).await?);
        }
        let router = health::metrics(state.clone(), self.metrics_secure.then(|| cluster.clone()));
        Listener::start("metrics", &self.metrics, router, options).await
    }

    fn tls(&self, certificate: Certificate) -> serve::Options {
        serve::Options { certificate: Some(certificate), http2: self.http2, ..Default::default() }
    }
}

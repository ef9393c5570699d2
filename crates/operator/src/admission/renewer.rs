//! Makes, shares and renews the webhooks' certificate, and has the API server trust it.
//!
//! Every replica does the same, leader or not. Each write names the resource version that it was
//! decided on, so of two that race one fails, reads again, and adopts the other's work.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::http::Uri;
use kollect_engine::{Backoff, Task, identity_fields};
use kollect_source::cluster::{ApiError, Cluster, Query, mirror};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::certificate_secret::{CertificateSecret, KeyPair};
use crate::serve::Certificate;

/// How long a successor's authority is published before it is used, so that every API server
/// has seen it.
const NOTICE: Duration = Duration::from_secs(60);
/// The same when the current certificate lacks a name, so that calls are failing meanwhile.
const SHORT_NOTICE: Duration = Duration::from_secs(1);
/// The least time between steps, which limits the writes should something keep undoing them.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// The most time between steps. Timers stand still on a suspended machine, but certificates age.
const LONGEST_PAUSE: Duration = Duration::from_secs(10 * 60);
/// How the annotations start which say that something else sets the `caBundle`.
const FOREIGN_BUNDLE: [&str; 2] = ["cert-manager.io/inject-", "kollect.dev/ca-bundle"];

/// Where the operator's own certificate goes, and what it is for.
#[derive(Clone, Debug)]
pub struct OwnCertificate {
    /// The webhooks' Service, in the operator's namespace.
    pub service: String,
    /// The Secret that the replicas share, in the operator's namespace.
    pub secret: String,
    /// The ValidatingWebhookConfiguration.
    pub configuration: String,
    /// How long each certificate lasts.
    pub validity: Duration,
}

/// Keeps the operator's own certificate current, for as long as [`run`](Self::run) is polled.
pub(crate) struct CertificateRenewer {
    /// The certificate for the listener. It is empty until the first step.
    pub certificate: Certificate,
    /// True until a certificate has been set and published.
    is_awaited: Arc<AtomicBool>,
    cluster: Cluster,
    wanted: OwnCertificate,
    secrets: Query,
    configurations: Query,
    served: Option<KeyPair>,
    /// The successor, and since when this replica has known its authority to be published.
    announced: Option<(KeyPair, Instant)>,
}

enum StepError {
    /// Another replica wrote first.
    Conflict,
    Failure(String),
}

impl From<String> for StepError {
    fn from(failure: String) -> Self {
        Self::Failure(failure)
    }
}

impl CertificateRenewer {
    pub fn new(cluster: Cluster, wanted: OwnCertificate, is_awaited: Arc<AtomicBool>) -> Self {
        is_awaited.store(true, Ordering::Relaxed);
        let admission = "admissionregistration.k8s.io";
        Self {
            certificate: Certificate::default(),
            is_awaited,
            secrets: Query::new("", "v1", "secrets").in_namespace(cluster.namespace()),
            configurations: Query::new(admission, "v1", "validatingwebhookconfigurations"),
            cluster,
            wanted,
            served: None,
            announced: None,
        }
    }

    /// Takes a step whenever one is due or either object changes. Failures are logged and retried.
    pub async fn run(mut self) {
        let changed = Arc::new(Notify::new());
        let watched = [
            (&self.secrets, &self.wanted.secret),
            (&self.configurations, &self.wanted.configuration),
        ];
        let _watches = watched.map(|(query, name)| {
            let (query, changed) = (query.clone().named(name), Arc::clone(&changed));
            let wake = move |_| changed.notify_one();
            Task::spawn(mirror(self.cluster.clone(), query, identity_fields(), wake))
        });
        let mut backoff = Backoff::new(SHORTEST_PAUSE, Duration::from_secs(10));
        let mut logged = None;
        loop {
            let pause = match self.step().await {
                Ok(pause) => {
                    backoff.reset();
                    logged = None;
                    pause.min(LONGEST_PAUSE)
                }
                Err(StepError::Conflict) => Duration::ZERO,
                Err(StepError::Failure(failure)) => {
                    if logged.as_ref() != Some(&failure) {
                        tracing::warn!("the webhooks' certificate: {failure}");
                    }
                    logged = Some(failure);
                    backoff.fail()
                }
            };
            sleep(SHORTEST_PAUSE).await;
            let _ = timeout(pause, changed.notified()).await;
        }
    }

    /// Does what is due, and says how soon there will be more.
    async fn step(&mut self) -> Result<Duration, StepError> {
        // In this order, so that a bundle is never written over one from a newer Secret.
        let configuration = self.read(&self.configurations, &self.wanted.configuration).await?;
        let secret = self.read(&self.secrets, &self.wanted.secret).await?;
        if let Some(annotation) = foreign_bundle(&configuration) {
            return Err(StepError::Failure(format!(
                "something else sets the caBundle of {}; mount its certificate at \
                 --webhook-cert-path, or remove the annotation {annotation}",
                self.wanted.configuration
            )));
        }
        let (names, validity) = (self.names(&configuration), self.wanted.validity);
        let stored = CertificateSecret::of(&secret);
        let notice = match &stored.current {
            Some(current) if current.covers(&names) => NOTICE.min(validity / 10),
            _ => SHORT_NOTICE,
        };
        let is_published = stale_hooks(&configuration, &stored).is_empty();
        self.announced
            .take_if(|(pair, _)| !is_published || stored.successor.as_ref() != Some(pair));
        let may_switch = self.announced.as_ref().is_some_and(|(_, at)| at.elapsed() >= notice);

        let mut certificates = stored.clone();
        certificates.advance(&names, validity, may_switch)?;
        if certificates != stored || secret["data"]["ca.crt"] != certificates.bundle() {
            self.store(&secret, &certificates).await?;
        }
        self.serve(&certificates)?;
        self.publish(&configuration, &certificates).await?;
        if self.is_awaited.swap(false, Ordering::Relaxed) && configuration.is_null() {
            tracing::warn!(
                "there is no ValidatingWebhookConfiguration {}, so no webhook is called; create \
                 it, or correct --webhook-configuration-name",
                self.wanted.configuration
            );
        }
        let Some(successor) = certificates.successor.clone() else {
            return Ok(certificates.time_to_renewal(&names, validity));
        };
        let (_, at) = self.announced.get_or_insert_with(|| (successor, Instant::now()));
        Ok(notice.saturating_sub(at.elapsed()))
    }

    /// The Service's names, and every name by which the configuration calls us.
    fn names(&self, configuration: &Value) -> Vec<String> {
        let own = format!("{}.{}.svc", self.wanted.service, self.cluster.namespace());
        let mut names = BTreeSet::from([format!("{own}.cluster.local"), own]);
        for client in hooks(configuration).map(|hook| &hook["clientConfig"]) {
            let service = &client["service"];
            if let Some((name, namespace)) =
                service["name"].as_str().zip(service["namespace"].as_str())
            {
                names.insert(format!("{name}.{namespace}.svc"));
            }
            let url = client["url"].as_str().and_then(|url| url.parse::<Uri>().ok());
            let host = url.as_ref().and_then(Uri::host);
            names.extend(host.map(|host| host.trim_matches(['[', ']']).to_owned()));
        }
        names.into_iter().collect()
    }

    /// Gets an object, or null if there is none.
    async fn read(&self, query: &Query, name: &str) -> Result<Value, StepError> {
        let found = self.cluster.find(&query.object_path(name)).await;
        found.map(Option::unwrap_or_default).map_err(|error| step_error("get", name, &error))
    }

    /// Creates or patches the Secret.
    async fn store(
        &self,
        secret: &Value,
        certificates: &CertificateSecret,
    ) -> Result<(), StepError> {
        let (name, mut data) = (&self.wanted.secret, certificates.data());
        if secret.is_null() {
            data.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
            let metadata = json!({"name": name, "labels": {"app.kubernetes.io/name": "kollect"}});
            let secret =
                json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            let created = self.cluster.post(&self.secrets.path(), &secret).await;
            return created.map(drop).map_err(|error| step_error("create", name, &error));
        }
        let version = &secret["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version}, "data": data});
        let patched = self.cluster.patch(&self.secrets.object_path(name), &patch).await;
        patched.map(drop).map_err(|error| step_error("patch", name, &error))
    }

    /// Gives the listener the current certificate, if it has another.
    fn serve(&mut self, certificates: &CertificateSecret) -> Result<(), String> {
        if let Some(pair) = &certificates.current
            && self.served.as_ref() != Some(pair)
        {
            self.certificate.set(&pair.chain, &pair.key)?;
            self.served = Some(pair.clone());
            tracing::info!(secret = self.wanted.secret, "loaded the webhooks' certificate");
        }
        Ok(())
    }

    /// Puts the authorities into every hook's `caBundle`.
    async fn publish(
        &self,
        configuration: &Value,
        certificates: &CertificateSecret,
    ) -> Result<(), StepError> {
        let stale = stale_hooks(configuration, certificates);
        if stale.is_empty() {
            return Ok(());
        }
        let (name, bundle) = (&self.wanted.configuration, certificates.bundle());
        let version = &configuration["metadata"]["resourceVersion"];
        let guard = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
        let set = |index| {
            let path = format!("/webhooks/{index}/clientConfig/caBundle");
            json!({"op": "add", "path": path, "value": bundle})
        };
        let patch: Value = [guard].into_iter().chain(stale.into_iter().map(set)).collect();
        let patched = self.cluster.patch(&self.configurations.object_path(name), &patch).await;
        patched.map_err(|error| step_error("patch", name, &error))?;
        tracing::info!(configuration = name, "published the webhooks' caBundle");
        Ok(())
    }
}

/// The annotation which says that something else sets the `caBundle`, if there is one.
fn foreign_bundle(configuration: &Value) -> Option<&String> {
    let mut names = configuration["metadata"]["annotations"].as_object()?.keys();
    names.find(|name| FOREIGN_BUNDLE.iter().any(|start| name.starts_with(start)))
}

fn hooks(configuration: &Value) -> impl Iterator<Item = &Value> {
    configuration["webhooks"].as_array().into_iter().flatten()
}

/// The positions of the hooks with another bundle than the Secret's.
fn stale_hooks(configuration: &Value, certificates: &CertificateSecret) -> Vec<usize> {
    let bundle = certificates.bundle();
    let is_stale = |(_, hook): &(usize, &Value)| hook["clientConfig"]["caBundle"] != bundle;
    hooks(configuration).enumerate().filter(is_stale).map(|(index, _)| index).collect()
}

fn step_error(verb: &str, name: &str, error: &ApiError) -> StepError {
    let remedy = match verb {
        _ if error.is(409) => return StepError::Conflict,
        _ if !error.is(403) => "",
        "create" => "; create that Secret, with no data",
        _ => "; grant that, or mount a certificate at --webhook-cert-path",
    };
    StepError::Failure(format!("cannot {verb} {name}: {error}{remedy}"))
}

//! Turns a host name into the addresses that a sink may dial.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use async_trait::async_trait;
use kollect_api::AddressPolicy;
use kollect_engine::{ResolvedSink, SinkError};
use tracing::debug;

use crate::Proxy;

/// Looks host names up.
#[async_trait]
pub trait Resolver: Send + Sync {
    /// Every address of `host`, in the order to try them.
    async fn lookup(&self, host: &str) -> io::Result<Vec<IpAddr>>;
}

struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn lookup(&self, host: &str) -> io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// Applies the address policy at the moment of connecting.
///
/// A backend calls [`resolve`](Self::resolve) for every new connection and dials only what it
/// returns, never the name. A name that changes its answer therefore gains nothing.
#[derive(Clone)]
pub struct Guard {
    policy: Arc<AddressPolicy>,
    resolver: Arc<dyn Resolver>,
    proxy: Option<Proxy>,
    host_check: HostCheck,
}

/// A backend's own rule for host names, which applies beside the policy.
type HostCheck = fn(&str) -> Result<(), SinkError>;

impl Guard {
    /// Uses the system's resolver.
    pub fn new(policy: AddressPolicy) -> Self {
        let resolver = Arc::new(SystemResolver);
        Self { policy: Arc::new(policy), resolver, proxy: None, host_check: |_| Ok(()) }
    }

    /// Looks host names up with `resolver` instead.
    pub fn with_resolver(self, resolver: Arc<dyn Resolver>) -> Self {
        Self { resolver, ..self }
    }

    pub(crate) fn with_proxy(self, proxy: Option<Proxy>) -> Self {
        Self { proxy, ..self }
    }

    /// The guard of one sink, which may be allowed more than others.
    pub(crate) fn for_sink(&self, sink: &ResolvedSink) -> Self {
        let policy = self.policy.for_sink(sink.spec.type_.family(), &sink.namespace, &sink.name);
        Self { policy: Arc::new(policy), ..self.clone() }
    }

    #[cfg(feature = "kafka")]
    pub(crate) fn with_host_check(self, host_check: HostCheck) -> Self {
        Self { host_check, ..self }
    }

    /// What it allows. Only sinks with equal policies may share a connection.
    pub(crate) fn policy(&self) -> &Arc<AddressPolicy> {
        &self.policy
    }

    /// The proxy that HTTP requests go through, once `resolve` has allowed their destination.
    pub(crate) fn proxy(&self) -> Option<&Proxy> {
        self.proxy.as_ref()
    }

    /// The addresses to dial, in order and never none. Fails if any answer is refused.
    pub async fn resolve(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, SinkError> {
        self.policy.check_host(host).map_err(refused)?;
        (self.host_check)(host)?;
        let answers = match host.trim_matches(['[', ']']).parse() {
            Ok(literal) => vec![literal],
            Err(_) => self.lookup(host).await?,
        };
        for answer in &answers {
            self.policy
                .check_ip(*answer)
                .map_err(|refusal| refused(format!("will not connect to {host}: {refusal}")))?;
        }
        Ok(answers.into_iter().map(|ip| SocketAddr::new(ip, port)).collect())
    }

    async fn lookup(&self, host: &str) -> Result<Vec<IpAddr>, SinkError> {
        let answers = self.resolver.lookup(host).await;
        debug!(host, ?answers, "looked up");
        let cause = match answers {
            Ok(answers) if !answers.is_empty() => return Ok(answers),
            Ok(_) => "it has no address".to_owned(),
            Err(error) => error.to_string(),
        };
        Err(SinkError::transient(format!("cannot resolve {host}: {cause}")))
    }

    /// Whether a sink may use a path on this machine, such as a Unix socket or a `file://` remote.
    pub fn check_local_file(&self) -> Result<(), SinkError> {
        self.policy.check_local_file().map_err(refused)
    }
}

fn refused(refusal: impl Display) -> SinkError {
    debug!(%refusal, "address refused");
    SinkError::terminal(refusal.to_string())
}

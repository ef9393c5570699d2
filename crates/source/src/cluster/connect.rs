//! Finds the cluster and its credentials the way kubectl does.

use std::path::PathBuf;

use super::kubeconfig::{Kubeconfig, listed_files, usual_file};
use super::{ConnectError, context};

/// Which cluster to talk to.
#[derive(Clone, Debug, Default)]
pub struct ConnectOptions {
    /// The kubeconfig file. Default: `KUBECONFIG`, the pod's service account, or `~/.kube/config`.
    pub kubeconfig: Option<PathBuf>,
    /// The context's name. Default: the current context.
    pub context: Option<String>,
}

impl ConnectOptions {
    /// Options that prefer `~/.kube/config` to the pod's service account, as kubectl does. A job in
    /// one cluster may have been given that file for another.
    pub fn like_kubectl(kubeconfig: Option<PathBuf>, context: Option<String>) -> Self {
        let usual = || usual_file().filter(|file| listed_files().is_empty() && file.is_file());
        Self { kubeconfig: kubeconfig.or_else(usual), context }
    }

    /// The names of all contexts in the kubeconfig.
    pub fn contexts(&self) -> Result<Vec<String>, ConnectError> {
        Ok(self.read()?.contexts())
    }

    /// The context that a connection would use, or `None` for the pod's service account.
    pub fn chosen_context(&self) -> Result<Option<String>, ConnectError> {
        match self.in_cluster() {
            Some(_) => Ok(None),
            None => self.choose(&self.read()?).map(Some),
        }
    }

    /// The pod's service account, unless a kubeconfig or a context was named.
    fn in_cluster(&self) -> Option<kube::Config> {
        let explicit =
            self.kubeconfig.is_some() || self.context.is_some() || !listed_files().is_empty();
        if explicit { None } else { kube::Config::incluster().ok() }
    }

    fn read(&self) -> Result<Kubeconfig, ConnectError> {
        let files = self.kubeconfig.clone().map_or_else(listed_files, |file| vec![file]);
        Kubeconfig::read(&files)
    }

    /// The name of the context to use, which must exist.
    fn choose(&self, kubeconfig: &Kubeconfig) -> Result<String, ConnectError> {
        let names = kubeconfig.contexts();
        let context = self.context.as_deref().or(kubeconfig.current_context());
        context
            .filter(|name| names.iter().any(|known| known == name))
            .map(str::to_owned)
            .ok_or_else(|| {
                let known = kollect_engine::summarize(&names, ", ");
                ConnectError::Kubeconfig(match context {
                    Some(name) => {
                        format!("the kubeconfig has no context {name:?}; it has: {known}")
                    }
                    None => {
                        format!("the kubeconfig has no current context; choose one of: {known}")
                    }
                })
            })
    }
}

/// The client's settings, and the name of the context that they came from.
pub(super) fn configure(options: &ConnectOptions) -> Result<(kube::Config, String), ConnectError> {
    if let Some(config) = options.in_cluster() {
        return Ok((config, String::new()));
    }
    let kubeconfig = options.read()?;
    let context = options.choose(&kubeconfig)?;
    let mut config = context::settings(&kubeconfig, &context)?;
    if let Ok(pod) = kube::Config::incluster() {
        config.default_namespace = pod.default_namespace;
    }
    Ok((config, context))
}

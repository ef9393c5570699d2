//! Resolves `--context` against the kubeconfig.

use std::collections::BTreeSet;

use anyhow::bail;
use kollect_engine::summarize;
use kollect_source::cluster::ConnectOptions;

use crate::config::SourceOptions;
use crate::glob::Glob;

/// How to reach each context that the options name, or else the current one.
pub fn choose(source: &SourceOptions) -> anyhow::Result<Vec<ConnectOptions>> {
    let wanted = &source.contexts;
    let options = |context| ConnectOptions::like_kubectl(source.kubeconfig.clone(), context);
    // `--context "$UNSET"` must not stand for whichever context is current.
    if wanted.iter().any(|name| name.trim().is_empty()) {
        bail!("--context has an empty name; name a context, or drop the flag for the current one");
    }
    if wanted.is_empty() {
        return Ok(vec![options(options(None).chosen_context()?)]);
    }
    let known = options(None).contexts()?;
    let mut chosen = BTreeSet::new();
    for name in wanted.iter().map(|name| name.trim()) {
        let pattern = Glob::new(name)?;
        let matched = Vec::from_iter(known.iter().filter(|known| pattern.matches(known)));
        if matched.is_empty() && !name.contains(['*', '?']) {
            bail!("the kubeconfig has no context {name:?}; it has: {}", summarize(&known, ", "));
        } else if matched.is_empty() {
            tracing::warn!("no context matches {name:?}");
        }
        chosen.extend(matched);
    }
    if chosen.is_empty() {
        bail!("--context matches no context; the kubeconfig has: {}", summarize(&known, ", "));
    }
    Ok(chosen.into_iter().map(|name| options(Some(name.clone()))).collect())
}

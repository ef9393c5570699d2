//! Tells why an object is or is not collected, by the collector's own judgement.

#[cfg(feature = "cluster")]
mod cluster;
mod files;
mod report;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::anyhow;
use kollect_api::{Gvk, TargetStatus};
use kollect_engine::{Config, Key, Plan};

pub use self::report::{Report, TargetReport};
use crate::config::{ExportOptions, SourceOptions};
use crate::session::{self, Failure, Session, Source};

/// The object to explain.
pub struct Request {
    /// Its kind, as kubectl names it.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Where it is. Without files or presets, the configuration is the cluster's own.
    pub source: SourceOptions,
}

/// The configuration that decides about the object.
struct Resources {
    /// One for each operator, or one for files and presets.
    configs: Vec<Config>,
    /// Whether inventories were written down. Without any, each target is exported by itself.
    has_inventories: bool,
    /// What the operator says of each target, when the resources are the cluster's. It is `None`
    /// until the operator has seen the target as it is now.
    statuses: BTreeMap<Key, Option<TargetStatus>>,
}

/// The object that was asked about.
struct Object {
    gvk: Gvk,
    key: Key,
    /// Whether its kind can be watched and it has a UID, without which no pattern collects it.
    suits_patterns: bool,
    /// Whether it stores a revision of a Helm release that is past.
    is_past_revision: bool,
    /// The object at each version that a target asks for, or why it cannot be read at that one.
    versions: BTreeMap<String, Result<serde_json::Value, String>>,
}

/// The versions at which targets ask for this kind.
fn versions_for(configs: &[Config], gvk: &Gvk) -> BTreeSet<Gvk> {
    let of = |config| {
        let targets = Plan::of(config).targets.into_keys();
        targets.filter_map(move |target| Config::version_for(config, &target, gvk))
    };
    configs.iter().flat_map(of).collect()
}

/// Explains the object once for each context.
pub async fn explain(request: &Request) -> anyhow::Result<Vec<Result<Report, Failure>>> {
    let mut reports = Vec::new();
    for (context, source, resources) in configured_sources(&request.source)? {
        let found = match (source, resources) {
            (Source::Files(files), Some(resources)) => files::find(&files, resources, request),
            (Source::Files(_), None) => {
                Err(anyhow!("--from needs --config or --preset to say what is collected"))
            }
            #[cfg(feature = "cluster")]
            (Source::Cluster(to), resources) => cluster::find(&to, resources, request).await,
        };
        let report = found.map(|(object, resources)| Report::of(&object, &resources, &context));
        reports.push(report.map_err(|cause| Failure { context, cause }));
    }
    Ok(reports)
}

/// Each context and its source, with the resources of files and presets if there are any.
fn configured_sources(
    options: &SourceOptions,
) -> anyhow::Result<Vec<(String, Source, Option<Resources>)>> {
    if !options.has_config() {
        let sources = session::sources(options)?.into_iter();
        return Ok(sources.map(|(context, source)| (context, source, None)).collect());
    }
    // Here the namespace says where the object is, and replaces no target's namespaces.
    let options = SourceOptions { namespace: None, ..options.clone() };
    let parts = |Session { context, source, pipeline, has_inventories, .. }| {
        let (configs, statuses) = (vec![pipeline.into_config()], BTreeMap::new());
        (context, source, Some(Resources { configs, has_inventories, statuses }))
    };
    Ok(session::open(&options, &ExportOptions::none())?.into_iter().map(parts).collect())
}

//! Resources as the plan reads them: expressions compiled, and cluster kinds as namespaced ones.

use std::sync::Arc;

use kollect_api::{
    ClusterInventorySpec, Gvk, InventorySpec, KollectProfile, Metric, ResourceRule, TargetSpec,
};
use kollect_extract::{Extractor, ExtractorSpec, Path, Predicate};

use super::Settings;
use crate::{Column, Key};

/// Compiled code that compares by the source that it was compiled from.
#[derive(Debug)]
pub(crate) struct Compiled<Source, Code> {
    pub source: Source,
    pub code: Code,
}

impl<Source: PartialEq, Code> PartialEq for Compiled<Source, Code> {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

/// What turns an object into a row's attributes.
pub(crate) type SharedExtractor = Arc<Compiled<ExtractorSpec, Extractor>>;

#[derive(Debug)]
pub(crate) struct Profile {
    pub gvk: Gvk,
    /// Its extractor, and the one that it would have without the Secret opt-in. `None` when an
    /// expression does not compile, which validation reports.
    pub extractors: Option<(SharedExtractor, SharedExtractor)>,
    pub columns: Arc<[Column]>,
    pub resource_attribute: Option<Arc<str>>,
    pub allows_secrets: bool,
    pub allows_secret_export: bool,
    /// Whether a path would name a Secret's data, were the profile applied to Secrets.
    pub names_secret_data: bool,
    pub metrics: Arc<[Metric]>,
}

impl Profile {
    pub fn compile(profile: &KollectProfile, settings: &Settings) -> Self {
        let mut source = profile.extractor_spec(&settings.scrub_keys);
        source.team_keys.clone_from(&settings.team_keys);
        let resource_attribute = source.resource.as_ref().map(|export| export.key.as_str().into());
        let extractor = compile_extractor(source.clone());
        let without_opt_in = if source.allows_secrets {
            compile_extractor(ExtractorSpec { allows_secrets: false, ..source })
        } else {
            extractor.clone()
        };
        let attributes = || profile.spec.attributes.iter();
        let mut paths = attributes().filter_map(|it| Path::compile(&it.path).ok());
        let columns = attributes().map(|it| Column {
            fields: it.fields.iter().map(|field| Column::new(&field.name, &field.type_)).collect(),
            ..Column::new(&it.name, &it.type_)
        });
        Self {
            gvk: profile.spec.target_gvk.clone(),
            columns: columns.collect(),
            resource_attribute,
            extractors: extractor.zip(without_opt_in),
            allows_secrets: profile.allows_secret_extraction(),
            allows_secret_export: profile.allows_full_resource_export(),
            names_secret_data: paths.any(|path| path.names_secret_data()),
            metrics: profile.spec.metrics.as_slice().into(),
        }
    }
}

fn compile_extractor(source: ExtractorSpec) -> Option<SharedExtractor> {
    Extractor::compile(&source).ok().map(|code| Arc::new(Compiled { source, code }))
}

#[derive(Debug)]
pub(crate) struct Target {
    pub spec: TargetSpec,
    pub profile: Key,
    /// Each of `spec.resourceRules` with its `matchPolicy`, if it has one that compiles.
    pub rules: Vec<Arc<Compiled<ResourceRule, Option<Predicate>>>>,
}

impl Target {
    pub fn compile(spec: TargetSpec, profile_namespace: &str) -> Self {
        let compile = |rule: &ResourceRule| {
            let policy = Some(rule.match_policy.trim()).filter(|policy| !policy.is_empty());
            let code = policy.and_then(|policy| Predicate::compile(policy).ok());
            Arc::new(Compiled { source: rule.clone(), code })
        };
        let profile = Key::new(profile_namespace, &spec.profile_ref);
        Self { rules: spec.resource_rules.iter().map(compile).collect(), profile, spec }
    }
}

#[derive(Debug)]
pub(crate) struct Inventory {
    pub spec: InventorySpec,
    /// The whole spec of a cluster inventory.
    pub rollup: Option<ClusterInventorySpec>,
    /// Whether `spec.exportMinInterval` was written down, and is not the default.
    pub declares_interval: bool,
}

impl Inventory {
    /// The profile that replaces those of its targets.
    pub fn profile(&self) -> Option<Key> {
        let profile = self.rollup.as_ref()?.profile_ref.as_ref()?;
        Some(Key::new(&profile.namespace, &profile.name))
    }
}

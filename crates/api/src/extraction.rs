//! A profile in the terms of `kollect-extract`, and its permissions on Secrets.

use kollect_extract::{AttributeSpec, ExtractorSpec, Include, Path, ResourceExport};

use crate::profile::default_copy_key;
use crate::{Export, ExportInclude, ExportMode, KollectProfile, keys};

impl KollectProfile {
    /// What to extract from each object. `extra_scrub_keys` are the operator's own. It has no
    /// team keys, which are the operator's too.
    pub fn extractor_spec(&self, extra_scrub_keys: &[String]) -> ExtractorSpec {
        let export = self.spec.export.as_ref();
        let prune = export.and_then(|export| export.prune.as_ref());
        let own_scrub_keys = prune.into_iter().flat_map(|prune| &prune.scrub_keys);
        let attributes = self.spec.attributes.iter().map(|attribute| AttributeSpec {
            name: attribute.name.clone(),
            path: attribute.path.clone(),
            optional: attribute.optional,
            as_list: attribute.type_ == "list",
        });
        ExtractorSpec {
            attributes: attributes.collect(),
            resource: export
                .filter(|export| export.mode == ExportMode::Resource)
                .map(resource_export),
            scrub_keys: extra_scrub_keys.iter().chain(own_scrub_keys).cloned().collect(),
            team_keys: Vec::new(),
            allows_secrets: self.allows_secret_extraction(),
        }
    }

    /// Whether it carries the annotation that lets it read a Secret's data.
    pub fn allows_secret_extraction(&self) -> bool {
        self.opts_in(keys::ALLOW_SECRET_EXTRACTION)
    }

    /// Whether it carries the annotation that lets it export Secrets in mode `Resource`.
    pub fn allows_full_resource_export(&self) -> bool {
        self.opts_in(keys::ALLOW_FULL_RESOURCE_EXPORT)
    }

    /// The positions of the attributes that name a Secret's data without the annotation.
    pub(crate) fn attributes_lacking_opt_in(&self) -> impl Iterator<Item = usize> {
        let guarded = self.spec.target_gvk.is_secret() && !self.allows_secret_extraction();
        self.spec.attributes.iter().enumerate().filter_map(move |(index, attribute)| {
            (guarded && Path::compile(&attribute.path).ok()?.names_secret_data()).then_some(index)
        })
    }

    fn opts_in(&self, annotation: &str) -> bool {
        self.metadata.annotations.get(annotation).is_some_and(|value| value == "true")
    }
}

pub(crate) fn resource_export(export: &Export) -> ResourceExport {
    let prune = export.prune.clone().unwrap_or_default();
    ResourceExport {
        key: if export.as_.trim().is_empty() { default_copy_key() } else { export.as_.clone() },
        include: match export.include {
            ExportInclude::MetadataOnly => Include::MetadataOnly,
            ExportInclude::SpecOnly => Include::SpecOnly,
            ExportInclude::StatusOnly => Include::StatusOnly,
            ExportInclude::SpecAndStatus => Include::SpecAndStatus,
            ExportInclude::All => Include::All,
        },
        dedupe_identity: export.dedupe_identity.unwrap_or(true),
        prune_defaults: prune.defaults.unwrap_or(true),
        json_pointers: prune.json_pointers,
        json_paths: prune.json_paths,
        cel: prune.cel,
    }
}

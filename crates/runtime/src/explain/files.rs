//! Finds the object in manifest files.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{anyhow, bail};
use kollect_api::Gvk;
use kollect_engine::{HelmRevision, Key, Namespace, Plan, summarize};
use kollect_extract::Fields;
use kollect_source::files::Unread;

use super::{Object, Request, Resources, versions_for};
use crate::kinds::{self, NamedKind};
use crate::session::Files;

pub(super) fn find(
    files: &Files,
    mut resources: Resources,
    wanted: &Request,
) -> anyhow::Result<(Object, Resources)> {
    let named = BTreeSet::from_iter(resources.configs.iter().flat_map(|config| {
        Plan::of(config).targets.into_keys().flat_map(|key| config.kinds_of(&key))
    }));
    // Patterns stand for the kinds that the files hold.
    let mut read = Vec::from_iter(named.into_iter().cloned());
    let is_called = |gvk: &Gvk| NamedKind::guess(gvk).is_called(&wanted.kind);
    let mut named = Vec::from_iter(read.iter().filter(|it| !it.is_pattern()).map(NamedKind::guess));
    let known = summarize(read.iter().map(|it| NamedKind::guess(it).full_name()), ", ");
    read.retain(|gvk| gvk.is_pattern() || is_called(gvk));
    let namespace = wanted.source.namespace.as_deref().unwrap_or("default");
    let mut manifests = files.read(&read, &Fields::everything(), namespace)?;
    named.extend(manifests.kinds().iter().map(NamedKind::guess));
    let Some(NamedKind { gvk, .. }) = kinds::find(&named, &wanted.kind)?.cloned() else {
        if read.iter().any(|gvk| gvk.kind == Gvk::ANY || is_called(gvk)) {
            bail!("the input holds no kind called {:?} that a target collects", wanted.kind);
        }
        bail!("no target collects a kind called {:?}; they collect: {known}", wanted.kind);
    };
    let key = Key::new(if manifests.is_namespaced(&gvk) { namespace } else { "" }, &wanted.name);
    let (mut found, mut revisions) = (None, Vec::new());
    manifests.for_each(&gvk, &mut |object| {
        let own = Key::of(&object);
        revisions.extend(HelmRevision::of(&object).filter(|_| own.namespace == key.namespace));
        if own == key {
            found = Some(object);
        }
    })?;
    let object = found.ok_or_else(|| {
        let unread = Unread::paths(manifests.unread());
        let doubt = if unread.is_empty() { unread } else { format!(", unless it is in {unread}") };
        anyhow!("the input holds no {} {key}{doubt}; check the name and --namespace", gvk.kind)
    })?;
    for config in &mut resources.configs {
        config.namespaces = Arc::new(manifests.namespaces().map(Namespace::of).collect());
    }
    // Files hold an object at one version, which stands for all.
    let versions = versions_for(&resources.configs, &gvk).into_iter();
    let versions = versions.map(|own| (own.version, Ok(object.clone()))).collect();
    let is_past_revision = HelmRevision::of(&object).is_some_and(|it| it.is_past(&revisions));
    Ok((Object { gvk, key, suits_patterns: true, is_past_revision, versions }, resources))
}

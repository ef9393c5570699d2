//! A target joined with its profile and scopes.

use std::sync::Arc;

use kollect_api::{FieldError, Gvk, keys};
use kollect_extract::SecretAccess;

use crate::config::{Entry, Profile, Target};
use crate::select::{Ceiling, Feed, Fuse, NamespaceFilter, Selection};
use crate::{Column, Config, GroupKind, Key, Origin, Problem, reason};

/// What one target is to collect.
#[derive(Debug, PartialEq)]
pub struct TargetPlan {
    /// With a problem the target collects nothing, and keeps the rows that it has.
    pub(crate) collection: Result<Collection, Problem>,
    /// Binds the rows that are kept, too.
    pub(crate) ceiling: Arc<Ceiling>,
    pub(crate) secret_opt_in: SecretOptIn,
    pub(crate) only_namespace: Option<Arc<str>>,
    /// The name of its profile.
    pub profile: String,
    /// Things that are accepted but may not be what was meant.
    pub warnings: Vec<String>,
}

impl TargetPlan {
    /// Why the target cannot collect.
    pub fn problem(&self) -> Option<&Problem> {
        self.collection.as_ref().err()
    }
}

/// What the profile says about reading Secrets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SecretOptIn {
    /// It gives the opt-in, or there is no readable profile to withdraw it.
    NotWithdrawn,
    Absent,
    /// Absent, although a path names a Secret's data.
    AbsentButNeeded,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Collection {
    pub filter: NamespaceFilter,
    pub feeds: Vec<Arc<Feed>>,
    pub columns: Arc<[Column]>,
    pub resource_attribute: Option<Arc<str>>,
    /// It names something that a scope forbids; the rest is collected.
    pub denied: Option<Problem>,
    /// A scope forbids one of its kinds, which so has no feed.
    pub lacks_a_kind: bool,
}

pub(super) fn plan(config: &Config, key: &Key, entry: &Entry<Target>) -> TargetPlan {
    let ceiling = super::ceiling(config, &key.namespace);
    let profile_key =
        entry.value.as_ref().map(|target| Key::new(&key.namespace, &target.spec.profile_ref));
    let profile_entry = profile_key.as_ref().and_then(|profile| config.profiles.get(profile));
    let profile = profile_entry.and_then(|entry| entry.value.as_ref());

    let mut warnings: Vec<String> =
        entry.findings.warnings.iter().map(FieldError::to_string).collect();
    let profile_warnings = profile_entry.iter().flat_map(|entry| &entry.findings.warnings);
    warnings.extend(profile_warnings.map(|warning| format!("profile {warning}")));
    if profile.is_some_and(|profile| profile.has_metrics) {
        warnings.push("profile spec.metrics: this version serves no metrics".to_owned());
    }

    TargetPlan {
        collection: ceiling.clone().and_then(|ceiling| collection(config, key, entry, &ceiling)),
        ceiling: ceiling.unwrap_or_default(),
        secret_opt_in: match profile {
            Some(profile) if !profile.allows_secrets && profile.names_secret_data => {
                SecretOptIn::AbsentButNeeded
            }
            Some(profile) if !profile.allows_secrets => SecretOptIn::Absent,
            _ => SecretOptIn::NotWithdrawn,
        },
        only_namespace: config.settings.only_namespace.as_deref().map(Arc::from),
        profile: profile_key.map(|profile| profile.name).unwrap_or_default(),
        warnings,
    }
}

fn collection(
    config: &Config,
    key: &Key,
    entry: &Entry<Target>,
    ceiling: &Arc<Ceiling>,
) -> Result<Collection, Problem> {
    if entry.metadata.deletion_timestamp.is_some() {
        return Err(Problem::new(reason::DELETED, "the target is being deleted"));
    }
    let target = entry.valid()?;
    if target.spec.suspend {
        return Err(Problem::new(
            reason::SUSPENDED,
            "spec.suspend is true; unset it to collect again",
        ));
    }
    let profile_key = Key::new(&key.namespace, &target.spec.profile_ref);
    let invalid_profile = |cause: &str| {
        let message = format!("KollectProfile {profile_key} is invalid: {cause}");
        Problem::new(reason::INVALID_PROFILE, message)
    };
    let Some(profile) = config.profiles.get(&profile_key) else {
        let message = format!(
            "KollectProfile {profile_key} does not exist; create it, or correct spec.profileRef"
        );
        return Err(Problem::new(reason::PROFILE_NOT_FOUND, message));
    };
    let profile = profile.valid().map_err(|invalid| invalid_profile(&invalid.message))?;
    let extractor =
        profile.extractor.as_ref().ok_or_else(|| invalid_profile("it does not compile"))?;

    let filter = NamespaceFilter::new(&target.spec, &config.settings);
    let (permitted, forbidden): (Vec<&Gvk>, Vec<&Gvk>) =
        kinds(target, profile)?.into_iter().partition(|gvk| ceiling.permits_gvk(gvk));
    let feed = |gvk: &Gvk| {
        let kind = GroupKind::of(gvk);
        Arc::new(Feed {
            target: key.clone(),
            origin: Origin::new(&key.namespace, &key.name, gvk.clone()),
            extractor: Arc::clone(extractor),
            access: match (gvk.is_secret(), profile.allows_secrets) {
                (false, _) => SecretAccess::NotSecret,
                (true, false) => SecretAccess::Guarded,
                (true, true) => SecretAccess::Allowed,
            },
            selection: selection(target, &kind),
            watch_mode: target.spec.watch_mode,
            as_itself: kind.is_namespace().then(|| (filter.clone(), Arc::clone(ceiling))),
            max_row_bytes: config.settings.max_row_bytes,
            fuse: Fuse::default(),
        })
    };
    Ok(Collection {
        feeds: permitted.into_iter().map(feed).collect(),
        columns: Arc::clone(&profile.columns),
        resource_attribute: profile.resource_attribute.clone(),
        denied: denial(target, ceiling, &forbidden),
        lacks_a_kind: !forbidden.is_empty(),
        filter,
    })
}

/// The kinds of the rules, or the profile's own.
fn kinds<'a>(target: &'a Target, profile: &'a Profile) -> Result<Vec<&'a Gvk>, Problem> {
    if target.rules.is_empty() {
        return Ok(vec![&profile.gvk]);
    }
    let mut kinds: Vec<&Gvk> = Vec::new();
    for (index, rule) in target.spec.resource_rules.iter().enumerate() {
        let invalid = |cause: String| {
            Problem::new(reason::INVALID_SPEC, format!("spec.resourceRules[{index}].gvk: {cause}"))
        };
        if rule.gvk.is_secret()
            && profile.resource_attribute.is_some()
            && !profile.allows_secret_export
        {
            return Err(invalid(format!(
                "Resource export of Secret requires annotation \"{}\": \"true\" on the profile",
                keys::ALLOW_FULL_RESOURCE_EXPORT
            )));
        }
        match kinds.iter().find(|earlier| GroupKind::of(earlier) == GroupKind::of(&rule.gvk)) {
            None => kinds.push(&rule.gvk),
            Some(earlier) if earlier.version == rule.gvk.version => {}
            Some(earlier) => {
                return Err(invalid(format!(
                    "an earlier rule collects {earlier}, and an object has one row; use one version"
                )));
            }
        }
    }
    Ok(kinds)
}

fn selection(target: &Target, kind: &GroupKind) -> Selection {
    if target.rules.is_empty() {
        let names = target.spec.names.iter().cloned().collect();
        return Selection::Plain { names, labels: target.spec.label_selector.clone() };
    }
    let rules = target.rules.iter().filter(|rule| GroupKind::of(&rule.source.gvk) == *kind);
    Selection::Rules(rules.cloned().collect())
}

fn denial(target: &Target, ceiling: &Ceiling, forbidden: &[&Gvk]) -> Option<Problem> {
    if let Some(gvk) = forbidden.first() {
        let message = format!(
            "a KollectScope does not allow {gvk}; add it to allowedGVKs, or collect another kind"
        );
        return Some(Problem::new(reason::SCOPE_GVK_DENIED, message));
    }
    let namespace =
        target.spec.included_namespaces.iter().find(|name| !ceiling.permits_namespace(name))?;
    let message = format!(
        "a KollectScope does not allow namespace {namespace}; remove it from spec.includedNamespaces"
    );
    Some(Problem::new(reason::SCOPE_NAMESPACE_DENIED, message))
}

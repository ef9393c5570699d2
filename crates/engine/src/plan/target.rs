//! A target joined with its profile and scopes.

use std::collections::BTreeSet;
use std::sync::Arc;

use kollect_api::{FieldError, Gvk, Metric, keys};
use kollect_extract::SecretAccess;

use crate::allowed_scope::AllowedScope;
use crate::config::{Entry, Profile, Target};
use crate::select::{CircuitBreaker, Feed, NamespaceFilter, OptInLimit, Patterns, Selection};
use crate::{Column, Config, GroupKind, Key, Origin, Problem, reason};

/// What one target is to collect.
#[derive(Clone, Debug, PartialEq)]
pub struct TargetPlan {
    /// What it collects, or why it is stopped. A stopped target keeps the rows that it has.
    pub(crate) collection: Result<Collection, Problem>,
    /// What its scopes allow. That limits the rows of a stopped target too.
    pub(crate) allowed_scope: Arc<AllowedScope>,
    pub(crate) secret_opt_in: SecretOptIn,
    /// Set when its profile gives the Secret opt-in, but that does not hold in every namespace.
    pub(crate) opt_in_limit: Option<OptInLimit>,
    /// Its profile lacks the opt-in for exporting whole Secrets.
    pub(crate) forbids_secret_copies: bool,
    pub(crate) only_namespace: Option<Arc<str>>,
    /// The name of its profile.
    pub profile: String,
    pub(crate) profile_namespace: String,
    /// The series that its profile asks for.
    pub metrics: Arc<[Metric]>,
    /// No request may span namespaces.
    pub(crate) namespace_by_namespace: bool,
    /// Things that are accepted but may not be what was meant.
    pub warnings: Vec<String>,
}

impl TargetPlan {
    /// Why the target cannot collect.
    pub fn problem(&self) -> Option<&Problem> {
        self.collection.as_ref().err()
    }

    /// The same plan, but that it collects nothing.
    pub(crate) fn stopped_by(&self, problem: Problem) -> Self {
        Self { collection: Err(problem), ..self.clone() }
    }

    /// Whether it leaves out the past revisions of Helm releases.
    pub fn keeps_current_helm_revisions(&self) -> bool {
        let mut feeds = self.collection.iter().flat_map(Collection::feeds_and_template);
        feeds.any(|feed| feed.current_helm_revisions)
    }

    /// The kinds that it collects by name.
    pub fn kinds(&self) -> impl Iterator<Item = &Gvk> {
        self.collection.iter().flat_map(|it| &it.feeds).map(|feed| feed.origin.gvk())
    }
}

/// The namespaces that these targets name, if each one that collects names its own.
pub(crate) fn named_namespaces<'a>(
    targets: impl Iterator<Item = &'a TargetPlan>,
) -> Option<BTreeSet<&'a str>> {
    let mut names = BTreeSet::new();
    for collection in targets.flat_map(|target| &target.collection) {
        let included = Some(&collection.filter.included).filter(|list| !list.is_empty())?;
        names.extend(included.iter().map(String::as_str));
    }
    Some(names)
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

/// What a target that is not stopped selects and extracts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Collection {
    pub filter: NamespaceFilter,
    /// One for each kind that it names.
    pub feeds: Vec<Arc<Feed>>,
    pub patterns: Option<Arc<Patterns>>,
    pub columns: Arc<[Column]>,
    pub resource_attribute: Option<Arc<str>>,
    /// It names something that a scope forbids; the rest is collected.
    pub denied: Option<Problem>,
    /// Whether a scope forbids one of its kinds, which then has no feed.
    pub lacks_a_kind: bool,
}

impl Collection {
    /// The feeds of the named kinds, and the template of those that patterns match.
    pub fn feeds_and_template(&self) -> impl Iterator<Item = &Arc<Feed>> {
        self.feeds.iter().chain(self.patterns.iter().map(|patterns| &patterns.template))
    }
}

/// Plans one target. With `replacement`, that profile's attributes are read in place of its own.
pub(super) fn plan(
    config: &Config,
    key: &Key,
    entry: &Entry<Target>,
    replacement: Option<&Key>,
) -> TargetPlan {
    let own = entry.value.as_ref().map(|target| &target.profile);
    let profile_key = replacement.or(own);
    let profile_entry = profile_key.and_then(|profile| config.profiles.get(profile));
    let profile = profile_entry.and_then(|entry| entry.value.as_ref());
    let mut allowed = config.allowed_for_target(key).map(Arc::new);
    // An invalid target may have a mistyped reference, which must not cost its rows.
    let mut named = own.into_iter().chain(replacement).filter(|_| entry.valid().is_ok());
    let refusal = named.find_map(|profile| allowed.as_ref().ok()?.refuses_reference(profile));
    if let Ok(allowed) = &mut allowed {
        Arc::make_mut(allowed).permits_no_rows = refusal.is_some();
    }

    let mut warnings: Vec<String> =
        entry.findings.warnings.iter().map(FieldError::to_string).collect();
    let profile_warnings = profile_entry.iter().flat_map(|entry| &entry.findings.warnings);
    warnings.extend(profile_warnings.map(|warning| format!("profile {warning}")));

    TargetPlan {
        collection: match refusal {
            Some(refusal) => Err(Problem::new(reason::SCOPE_NAMESPACE_DENIED, refusal)),
            None => allowed.clone().and_then(|it| collection(config, key, entry, replacement, &it)),
        },
        allowed_scope: allowed.unwrap_or_default(),
        secret_opt_in: match profile {
            Some(profile) if !profile.allows_secrets && profile.names_secret_data => {
                SecretOptIn::AbsentButNeeded
            }
            Some(profile) if !profile.allows_secrets => SecretOptIn::Absent,
            _ => SecretOptIn::NotWithdrawn,
        },
        opt_in_limit: profile.and_then(|profile| opt_in_limit(config, key, profile)),
        forbids_secret_copies: profile.is_some_and(|profile| !profile.allows_secret_export),
        only_namespace: config.settings.only_namespace.as_deref().map(Arc::from),
        profile: profile_key.map(|profile| profile.name.clone()).unwrap_or_default(),
        profile_namespace: profile_key.map(|it| it.namespace.clone()).unwrap_or_default(),
        metrics: profile.map(|profile| Arc::clone(&profile.metrics)).unwrap_or_default(),
        namespace_by_namespace: config.settings.tenant_mode,
        warnings,
    }
}

fn collection(
    config: &Config,
    key: &Key,
    entry: &Entry<Target>,
    replacement: Option<&Key>,
    allowed_scope: &Arc<AllowedScope>,
) -> Result<Collection, Problem> {
    if entry.metadata.deletion_timestamp.is_some() {
        return Err(Problem::new(reason::DELETED, "the target is being deleted"));
    }
    let target = entry.valid()?;
    if target.spec.suspend {
        let message = "spec.suspend is true; unset it to collect again";
        return Err(Problem::new(reason::SUSPENDED, message));
    }
    let own = usable_profile(config, &target.profile)?;
    let profile = replacement.map_or(Ok(own), |replacement| usable_profile(config, replacement))?;
    let (extractor, without_opt_in) = (profile.extractors.as_ref())
        .ok_or_else(|| Problem::new(reason::INVALID_PROFILE, "the profile does not compile"))?;

    let filter = NamespaceFilter::new(&target.spec, &config.settings);
    let refusal = |gvk: &Gvk| {
        let needs_wide_list = config.settings.tenant_mode && GroupKind::of(gvk).is_namespace();
        let tenant = "the operator's --tenant-mode cannot list Namespaces; collect another kind";
        allowed_scope.refuses_gvk(gvk).or_else(|| needs_wide_list.then(|| tenant.to_owned()))
    };
    let (patterns, kinds): (Vec<&Gvk>, Vec<&Gvk>) =
        kinds(target, &own.gvk, profile)?.into_iter().partition(|gvk| gvk.is_pattern());
    let (permitted, forbidden): (Vec<&Gvk>, Vec<&Gvk>) =
        kinds.into_iter().partition(|gvk| refusal(gvk).is_none());
    let denied_kind = forbidden.iter().find_map(|gvk| refusal(gvk));
    let mut named = target.spec.included_namespaces.iter();
    let denied_namespace = named.find_map(|name| allowed_scope.refuses_namespace(name));
    let template = Feed {
        target: key.clone(),
        origin: Origin::new(key.resource_namespace(), &key.name, Gvk::default()),
        extractor: Arc::clone(extractor),
        opt_in_limit: opt_in_limit(config, key, profile),
        extractor_without_opt_in: Arc::clone(without_opt_in),
        access: if profile.allows_secrets { SecretAccess::Allowed } else { SecretAccess::Guarded },
        selection: selection(target),
        watch_mode: target.spec.watch_mode,
        current_helm_revisions: target.spec.current_helm_revisions,
        is_matched: false,
        namespace_rules: Some((filter.clone(), Arc::clone(allowed_scope))),
        max_row_bytes: config.settings.max_row_bytes,
        breaker: CircuitBreaker::default(),
    };
    let excluded = Vec::from_iter(target.spec.excluded_kinds.iter().map(Gvk::from));
    let feed = |gvk: &Gvk| {
        let is_excluded = excluded.iter().any(|it| it.matches_kind(&gvk.group, &gvk.kind));
        Arc::new(template.for_kind(gvk, is_excluded))
    };
    let feeds = permitted.into_iter().map(feed).collect();
    let patterns = (!patterns.is_empty()).then(|| Patterns {
        gvks: patterns.into_iter().cloned().collect(),
        excluded,
        template: Arc::new(Feed { is_matched: true, ..template }),
        filter: filter.clone(),
        allowed_scope: Arc::clone(allowed_scope),
        would_copy_secrets: profile.resource_attribute.is_some() && !profile.allows_secret_export,
        tenant_mode: config.settings.tenant_mode,
    });
    Ok(Collection {
        feeds,
        patterns: patterns.map(Arc::new),
        columns: Arc::clone(&profile.columns),
        resource_attribute: profile.resource_attribute.clone(),
        denied: (denied_kind.map(|why| Problem::new(reason::SCOPE_GVK_DENIED, why)))
            .or(denied_namespace.map(|why| Problem::new(reason::SCOPE_NAMESPACE_DENIED, why))),
        lacks_a_kind: !forbidden.is_empty(),
        filter,
    })
}

fn opt_in_limit(config: &Config, target: &Key, profile: &Profile) -> Option<OptInLimit> {
    OptInLimit::of(target, &config.settings).filter(|_| profile.allows_secrets)
}

pub(super) fn usable_profile<'a>(config: &'a Config, key: &Key) -> Result<&'a Profile, Problem> {
    let Some(profile) = config.profiles.get(key) else {
        let message =
            format!("KollectProfile {key} does not exist; create it, or correct spec.profileRef");
        return Err(Problem::new(reason::PROFILE_NOT_FOUND, message));
    };
    profile.valid().map_err(|cause| {
        Problem::new(reason::INVALID_PROFILE, format!("KollectProfile {key} is invalid: {cause}"))
    })
}

/// The kinds and patterns of the target's rules, or else `own`. Fails if `profile` may not be applied to one.
fn kinds<'a>(target: &'a Target, own: &'a Gvk, profile: &Profile) -> Result<Vec<&'a Gvk>, Problem> {
    let leaks = |gvk: &Gvk| {
        gvk.is_secret() && profile.resource_attribute.is_some() && !profile.allows_secret_export
    };
    let leak = format!(
        "Resource export of Secret requires annotation \"{}\": \"true\" on the profile",
        keys::ALLOW_FULL_RESOURCE_EXPORT
    );
    if target.rules.is_empty() {
        let invalid = Problem::new(reason::INVALID_PROFILE, leak);
        return if leaks(own) { Err(invalid) } else { Ok(vec![own]) };
    }
    let mut kinds: Vec<&Gvk> = Vec::new();
    for (index, rule) in target.spec.resource_rules.iter().enumerate() {
        let invalid = |cause: String| {
            Problem::new(reason::INVALID_SPEC, format!("spec.resourceRules[{index}].gvk: {cause}"))
        };
        if leaks(&rule.gvk) {
            return Err(invalid(leak));
        }
        let is_same = |earlier: &&&Gvk| {
            !earlier.is_pattern() && GroupKind::of(earlier) == GroupKind::of(&rule.gvk)
        };
        match kinds.iter().find(is_same).filter(|_| !rule.gvk.is_pattern()) {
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

fn selection(target: &Target) -> Selection {
    if target.rules.is_empty() {
        let names = target.spec.names.iter().cloned().collect();
        return Selection::Plain { names, labels: target.spec.label_selector.clone() };
    }
    Selection::Rules(target.rules.clone())
}

//! Decides which objects of one kind a target selects.

use std::collections::BTreeSet;
use std::sync::Arc;

use kollect_api::{Gvk, LabelSelector, ResourceRule, WatchMode};
use kollect_extract::{EvalError, Fields, Predicate, SecretAccess, Subject};
use serde_json::Value;

use super::namespace_filter::Marker;
use super::{CircuitBreaker, NamespaceFilter, OptInLimit};
use crate::allowed_scope::AllowedScope;
use crate::config::{Compiled, SharedExtractor};
use crate::metadata::{SHARED_WITH, label, name};
use crate::{GroupKind, Key, Namespace, Origin};

/// How one target selects and extracts the objects of one kind. Equal feeds give equal rows, so an
/// edit that leaves a feed equal needs no new list.
#[derive(Debug, PartialEq)]
pub(crate) struct Feed {
    pub target: Key,
    pub origin: Arc<Origin>,
    pub extractor: SharedExtractor,
    /// Where the Secret opt-in holds. Elsewhere no Secret is selected, and other kinds get
    /// `extractor_without_opt_in`.
    pub opt_in_limit: Option<OptInLimit>,
    pub extractor_without_opt_in: SharedExtractor,
    pub access: SecretAccess,
    pub selection: Selection,
    pub watch_mode: WatchMode,
    pub current_helm_revisions: bool,
    /// Whether the target collects the kind by a pattern, and does not name it.
    pub is_matched: bool,
    /// Set for the kind Namespace, whose objects must pass the target's rules for namespaces.
    pub namespace_rules: Option<(NamespaceFilter, Arc<AllowedScope>)>,
    pub max_row_bytes: usize,
    pub breaker: CircuitBreaker,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selection {
    /// By `spec.names`, of which none allows all, and `spec.labelSelector`.
    Plain { names: BTreeSet<String>, labels: Option<LabelSelector> },
    /// By any of the `spec.resourceRules` for this feed's kind.
    Rules(Vec<Arc<Compiled<ResourceRule, Option<Predicate>>>>),
}

/// All that a feed's rows depend on in one namespace. While it stays equal, so do they.
#[derive(Debug, PartialEq)]
pub(crate) struct Placement {
    marker: Marker,
    /// Indexes of the rules whose `namespaceSelector` matches.
    pub(super) rules: Vec<usize>,
    /// The namespace itself, if an expression reads `namespaceObject`.
    namespace: Option<Arc<Namespace>>,
    /// The feed's limit on the opt-in, unless that admits the whole namespace.
    opt_in_limit: Option<OptInLimit>,
}

/// How the watch markers leave an object out.
pub(super) enum Unwatched {
    OptedOut,
    NamespaceOptedOut,
    NotOptedIn,
}

pub(super) fn has_labels_of(rule: &ResourceRule, object: &Value) -> bool {
    let get = |key: &str| label(object, key);
    rule.match_labels.iter().all(|(key, value)| get(key) == Some(value))
        && rule.match_expressions.iter().all(|requirement| requirement.matches(get))
}

impl Placement {
    pub fn namespace_object(&self) -> Option<&Value> {
        self.namespace.as_ref().map(|namespace| &namespace.object)
    }

    /// Whether the namespace's watch marker leaves its objects out.
    pub fn has_opted_out(&self) -> bool {
        self.marker == Marker::Disabled
    }

    /// Whether the rows depend on a Namespace that could not be read.
    pub fn lacks_namespace(&self) -> bool {
        self.namespace.as_ref().is_some_and(|namespace| namespace.is_unread)
    }

    /// Whether the opt-in holds here only for objects that are shared one by one.
    pub fn limits_opt_in(&self) -> bool {
        self.opt_in_limit.is_some()
    }

    /// The limit that keeps the opt-in from this object, if one does.
    fn limit_on(&self, object: &Value) -> Option<&OptInLimit> {
        self.opt_in_limit.as_ref().filter(|limit| !limit.admits_object(object))
    }
}

impl Feed {
    /// Makes one kind's feed from a template, which has all of a target's rules, its rules for
    /// namespaces, and its access to Secrets. Rules with a pattern do not apply to a kind that
    /// `is_excluded`.
    pub fn for_kind(&self, gvk: &Gvk, is_excluded: bool) -> Self {
        let applies = |own: &Gvk| {
            own.matches_kind(&gvk.group, &gvk.kind) && !(is_excluded && own.is_pattern())
        };
        let selection = match &self.selection {
            Selection::Rules(rules) => Selection::Rules(
                rules.iter().filter(|it| applies(&it.source.gvk)).cloned().collect(),
            ),
            plain => plain.clone(),
        };
        let is_namespace = GroupKind::of(gvk).is_namespace();
        Self {
            target: self.target.clone(),
            origin: Origin::new(self.target.resource_namespace(), &self.target.name, gvk.clone()),
            extractor: Arc::clone(&self.extractor),
            opt_in_limit: self.opt_in_limit.clone(),
            extractor_without_opt_in: Arc::clone(&self.extractor_without_opt_in),
            access: if gvk.is_secret() { self.access } else { SecretAccess::NotSecret },
            selection,
            namespace_rules: self.namespace_rules.as_ref().filter(|_| is_namespace).cloned(),
            breaker: CircuitBreaker::default(),
            ..*self
        }
    }

    /// What the feed's rows depend on in a namespace, or `None` if no rule applies there.
    /// Cluster-scoped objects pass no namespace.
    pub fn place(&self, namespace: Option<&Arc<Namespace>>) -> Option<Placement> {
        let applies = |rule: &ResourceRule| match (&rule.namespace_selector, namespace) {
            (Some(selector), Some(namespace)) => namespace.has_labels(selector),
            _ => true,
        };
        let rules: Vec<usize> =
            (0..self.rules().len()).filter(|&index| applies(&self.rules()[index].source)).collect();
        if rules.is_empty() && !self.rules().is_empty() {
            return None;
        }
        let read = self.extractor.code.reads_namespace()
            || self.policies().any(Predicate::reads_namespace);
        Some(Placement {
            marker: namespace
                .map_or(Marker::Unset, |namespace| Marker::of_namespace(&namespace.object)),
            rules,
            namespace: namespace.filter(|_| read).cloned(),
            opt_in_limit: (self.opt_in_limit.clone())
                .filter(|limit| !namespace.is_some_and(|it| limit.admits_namespace(it))),
        })
    }

    /// The selectors by which its rules and its watch mode choose among namespaces.
    pub fn namespace_selectors(&self) -> impl Iterator<Item = String> {
        let of_rules = self.rules().iter().map(|rule| {
            Some(rule.source.namespace_selector.as_ref().filter(|it| !it.is_empty())?.to_query())
        });
        let of_rules = of_rules.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty());
        let opt_in = format!("{}={}", kollect_api::keys::WATCH, kollect_api::keys::ENABLED);
        let opt_in = (self.watch_mode != WatchMode::All).then_some(opt_in);
        of_rules.map(|all| all.join(" or ")).into_iter().chain(opt_in)
    }

    /// The limit that leaves this Secret out. No expression may then see it, since whether a
    /// `matchPolicy` holds or fails would tell of its values.
    pub fn withholds<'a>(
        &self,
        object: &Value,
        placement: &'a Placement,
    ) -> Option<&'a OptInLimit> {
        placement.limit_on(object).filter(|_| self.origin.gvk().is_secret())
    }

    /// The extractor with the opt-in where that holds, and else the one without.
    pub fn extractor_for(&self, object: &Value, placement: &Placement) -> &SharedExtractor {
        match placement.limit_on(object) {
            Some(_) => &self.extractor_without_opt_in,
            None => &self.extractor,
        }
    }

    /// Whether the object is selected. Fails only if a `matchPolicy` reached the cost limit.
    pub fn selects(&self, object: &Value, placement: &Placement) -> Result<bool, EvalError> {
        let Some((filter, allowed)) = &self.namespace_rules else {
            return self.selects_placed(object, placement);
        };
        let (own_name, itself) = Namespace::of(object);
        let passes = filter.matches(object) && allowed.permits_namespace(&own_name);
        let placement = self.place(Some(&itself)).filter(|_| passes);
        placement.map_or(Ok(false), |placement| self.selects_placed(object, &placement))
    }

    pub(super) fn unwatched(&self, object: &Value, placement: &Placement) -> Option<Unwatched> {
        match (Marker::of_object(object), placement.marker) {
            (Marker::Disabled, _) => Some(Unwatched::OptedOut),
            (Marker::Enabled, _) | (Marker::Unset, Marker::Enabled) => None,
            (Marker::Unset, Marker::Disabled) => Some(Unwatched::NamespaceOptedOut),
            (Marker::Unset, Marker::Unset) => {
                (self.watch_mode != WatchMode::All).then_some(Unwatched::NotOptedIn)
            }
        }
    }

    fn selects_placed(&self, object: &Value, placement: &Placement) -> Result<bool, EvalError> {
        if self.unwatched(object, placement).is_some() {
            return Ok(false);
        }
        let get = |key: &str| label(object, key);
        if let Selection::Plain { names, labels } = &self.selection {
            return Ok((names.is_empty() || names.contains(name(object)))
                && labels.as_ref().is_none_or(|selector| selector.matches(get)));
        }
        let subject = Subject::new(object, placement.namespace_object(), self.access);
        let mut outcome = Ok(false);
        for rule in placement.rules.iter().filter_map(|&index| self.rules().get(index)) {
            if !has_labels_of(&rule.source, object) {
                continue;
            }
            match rule.code.as_ref().map_or(Ok(true), |policy| policy.matches(&subject)) {
                Ok(true) => return Ok(true),
                Err(error) if error.is_cost_limit() => outcome = Err(error),
                // Policies such as `object.spec.paused` rely on a missing key counting as false.
                Ok(false) | Err(_) => {}
            }
        }
        outcome
    }

    /// Adds what selection and extraction read.
    pub fn add_fields(&self, fields: &mut Fields) {
        fields.merge(self.extractor.code.fields());
        self.policies().for_each(|policy| fields.merge(policy.fields()));
        fields.add(&["metadata", "labels"]);
        if self.opt_in_limit.is_some() {
            fields.merge(self.extractor_without_opt_in.code.fields());
            fields.add(&SHARED_WITH);
        }
        if self.namespace_rules.is_some() {
            fields.merge(&Namespace::fields());
        }
    }

    /// A selector that the API server can apply without hiding anything from this feed.
    pub fn server_side_selector(&self) -> String {
        match (&self.selection, self.rules()) {
            (Selection::Plain { labels: Some(selector), .. }, _) => selector.to_query(),
            (_, [only]) => {
                let ResourceRule { match_labels, match_expressions, .. } = only.source.clone();
                LabelSelector { match_labels, match_expressions }.to_query()
            }
            _ => String::new(),
        }
    }

    /// Whether its rows could hold a Secret's values, given the opt-in.
    pub fn reads_secret_data(&self) -> bool {
        self.access != SecretAccess::NotSecret && self.extractor.code.reads_secret_data()
    }

    pub fn reads_namespace_labels(&self) -> bool {
        self.selects_by_namespace() || self.extractor.code.needs_namespace()
    }

    pub fn selects_by_namespace(&self) -> bool {
        self.rules().iter().any(|rule| rule.source.namespace_selector.is_some())
            || self.watch_mode != WatchMode::All
            || self.policies().any(Predicate::reads_namespace)
    }

    pub fn has_policies(&self) -> bool {
        self.policies().next().is_some()
    }

    pub(super) fn rules(&self) -> &[Arc<Compiled<ResourceRule, Option<Predicate>>>] {
        match &self.selection {
            Selection::Rules(rules) => rules,
            Selection::Plain { .. } => &[],
        }
    }

    fn policies(&self) -> impl Iterator<Item = &Predicate> {
        self.rules().iter().filter_map(|rule| rule.code.as_ref())
    }
}

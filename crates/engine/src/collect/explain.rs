//! What a target makes of one object, and why.
//!
//! The verdict comes from the collector's own code, so the two cannot disagree. Only then is a
//! reason looked for.

use std::collections::BTreeMap;

use kollect_api::Gvk;
use kollect_extract::{AttributeSpec, Extractor, ExtractorSpec, Subject};
use serde_json::Value;

use super::kind_status::{GroupStatus, KindStatus, KindStatuses};
use super::observed::Outcome;
use super::target::TargetState;
use super::{Discovered, KindId, ObservedObject};
use crate::select::Candidate;
use crate::{Config, GroupKind, Key, Namespace, Plan, ServedKind, metadata};

/// What becomes of the object's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It has a current one.
    Collected,
    /// It has none.
    Excluded,
    /// The object or the whole target fails. A row that it had stays as it was.
    Failing,
}

/// What one target makes of one object.
#[derive(Debug)]
pub struct Explanation {
    /// The outcome.
    pub verdict: Verdict,
    /// The rule, label or scope that decided.
    pub reason: String,
    /// In the profile's order. Only an object that is selected has any.
    pub attributes: Vec<Evaluation>,
}

/// One attribute, evaluated by itself.
#[derive(Debug)]
pub struct Evaluation {
    /// Its name.
    pub name: String,
    /// Whether the row does without it on an error.
    pub optional: bool,
    /// Its value, scrubbed as in a row, or the error.
    pub outcome: Result<Value, String>,
}

impl Config {
    /// Explains what a target makes of a whole object, which is at the
    /// [version](Self::version_for) that it asks for. `plan` is this configuration's, and holds the object's namespace.
    pub fn explain(&self, plan: &Plan, target: &Key, gvk: &Gvk, object: &Value) -> Explanation {
        let bare = |verdict, reason| Explanation { verdict, reason, attributes: Vec::new() };
        let Some(planned) = plan.targets.get(target) else {
            return bare(Verdict::Excluded, "the target does not exist".to_owned());
        };
        let (collection, target) = match (&planned.collection, self.target(target)) {
            (Ok(collection), Some(target)) => (collection, target),
            (outcome, _) => {
                let problem = outcome.as_ref().err().map(|problem| problem.message.clone());
                return bare(Verdict::Failing, problem.unwrap_or_default());
            }
        };
        let observed = ObservedObject::of(object.clone());
        let name = observed.id.namespace();
        let status = KindStatus { namespaced: Some(!name.is_empty()), ..KindStatus::default() };
        let mut state = TargetState::new(planned);
        let served =
            ServedKind { gvk: gvk.clone(), plural: String::new(), namespaced: !name.is_empty() };
        let groups = collection.patterns.iter().flat_map(|it| it.groups()).map(|group| {
            let answer = Some(Discovered { kinds: vec![served.clone()], ..Discovered::default() });
            (group, GroupStatus { answer, ..GroupStatus::default() })
        });
        let kinds = BTreeMap::from([(KindId::of(gvk), status)]);
        state.configure(&self.namespaces, &KindStatuses { kinds, groups: groups.collect() });
        let Some(placed) = state.feeds.iter().find(|placed| placed.kind == KindId::of(gvk)) else {
            let refusal = (planned.allowed_scope.refuses_gvk(gvk))
                .or_else(|| collection.patterns.as_ref()?.judge(&served).err());
            return bare(
                Verdict::Excluded,
                refusal.unwrap_or_else(|| format!("it does not collect {gvk}")),
            );
        };
        let part = placed.parts.as_ref().and_then(|parts| parts.get(name));
        let outcome = part.map(|part| observed.evaluate(part, &mut Vec::new()));

        let feed = &placed.feed;
        let namespace = match GroupKind::of(gvk).is_namespace() {
            true => Some(Namespace::of(object).1),
            false => self.namespaces.get(name).cloned(),
        };
        let placement = feed.place(namespace.as_ref());
        let (namespace, placement) =
            (namespace.as_ref().map(|namespace| &namespace.object), placement.as_ref());
        let candidate = Candidate { feed, target, object, namespace, placement };
        let (verdict, reason) = match outcome {
            Some(Outcome::Row { .. }) => (Verdict::Collected, candidate.why()),
            Some(Outcome::Failed(problem)) => (Verdict::Failing, problem.message),
            Some(Outcome::Absent) | None => {
                let allowed = &planned.allowed_scope;
                let reason = match namespace {
                    None => allowed.refuses_cluster_scoped(gvk),
                    Some(it) => {
                        collection.filter.why_not(it, target, &self.settings).or_else(|| {
                            let scope = allowed.limit_on_namespace(metadata::name(it))?;
                            Some(format!("{scope} does not allow namespace {}", metadata::name(it)))
                        })
                    }
                };
                return bare(Verdict::Excluded, reason.unwrap_or_else(|| candidate.why_not()));
            }
        };
        let extractor = part.map(|part| feed.extractor_for(object, &part.placement));
        let subject = Subject::new(object, namespace, feed.access);
        let attributes = extractor.map(|it| evaluate(&it.source, &subject)).unwrap_or_default();
        Explanation { verdict, reason, attributes }
    }
}

/// Evaluates each attribute by itself, since a row's extraction stops at its first error and hides
/// those of optional attributes.
fn evaluate(profile: &ExtractorSpec, subject: &Subject<'_>) -> Vec<Evaluation> {
    let empty = || ExtractorSpec { attributes: Vec::new(), resource: None, ..profile.clone() };
    let alone = |name: &str, optional: bool, spec: ExtractorSpec| {
        let mut json = Vec::new();
        let outcome = match Extractor::compile(&spec).ok()?.extract(subject, &mut json) {
            Ok(_) => Ok(serde_json::from_slice::<Value>(&json).ok()?.get_mut(name)?.take()),
            Err(error) => Err(error.cause().to_string()),
        };
        Some(Evaluation { name: name.to_owned(), optional, outcome })
    };
    let attributes = profile.attributes.iter().filter_map(|attribute| {
        let attributes = vec![AttributeSpec { optional: false, ..attribute.clone() }];
        alone(&attribute.name, attribute.optional, ExtractorSpec { attributes, ..empty() })
    });
    let copy = profile.resource.iter().filter_map(|export| {
        alone(&export.key, false, ExtractorSpec { resource: Some(export.clone()), ..empty() })
    });
    attributes.chain(copy).collect()
}

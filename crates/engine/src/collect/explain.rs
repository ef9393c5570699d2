//! What a target makes of one object, and why.
//!
//! The verdict comes from placing and judging the object as the collector does, so the two cannot
//! disagree. Only then is a reason looked for.

use std::collections::BTreeMap;

use kollect_api::Gvk;
use kollect_extract::{AttributeSpec, Extractor, ExtractorSpec, Subject};
use serde_json::Value;

use super::contact::Contact;
use super::observed::Outcome;
use super::target::TargetState;
use super::{KindId, ObservedObject};
use crate::config::Target;
use crate::plan::Collection;
use crate::{Config, GroupKind, Key, Namespace, Plan, TargetPlan};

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

/// One target's account of one object.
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
    /// `plan` is this configuration's, which holds the object's namespace. `object` is whole, and
    /// of one of the target's [kinds](Self::kinds_of).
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
        let namespace = observed.id.namespace();
        let contact = Contact { namespaced: Some(!namespace.is_empty()), ..Contact::default() };
        let mut state = TargetState::new(planned);
        state.configure(planned, &self.namespaces, &BTreeMap::from([(KindId::of(gvk), contact)]));
        let Some(placed) = state.feeds.iter().find(|placed| placed.kind == KindId::of(gvk)) else {
            let refusal = planned.allowed_scope.refuses_gvk(gvk);
            return bare(
                Verdict::Excluded,
                refusal.unwrap_or_else(|| format!("it does not collect {gvk}")),
            );
        };
        let part = placed.parts.as_ref().and_then(|parts| parts.get(namespace));
        let outcome = part.map(|part| observed.judge(part, &mut Vec::new()));

        let feed = &placed.feed;
        let home = match GroupKind::of(gvk).is_namespace() {
            true => Some(Namespace::of(object).1),
            false => self.namespaces.get(namespace).cloned(),
        };
        let placement = feed.place(home.as_ref());
        let (home, placement) = (home.as_ref().map(|home| &home.object), placement.as_ref());
        let (verdict, reason) = match outcome {
            Some(Outcome::Row { .. }) => {
                (Verdict::Collected, feed.why(object, home, placement, target))
            }
            Some(Outcome::Failed(problem)) => (Verdict::Failing, problem.message),
            Some(Outcome::Absent) | None => {
                let reason = self.why_not_watched(planned, collection, target, gvk, home);
                let reason =
                    reason.unwrap_or_else(|| feed.why_not(object, home, placement, target));
                return bare(Verdict::Excluded, reason);
            }
        };
        let extractor = part.map(|part| feed.extractor_for(object, &part.placement));
        let subject = Subject::new(object, home, feed.access);
        let attributes = extractor.map(|it| evaluate(&it.source, &subject)).unwrap_or_default();
        Explanation { verdict, reason, attributes }
    }

    /// Why the target does not look where the object is.
    fn why_not_watched(
        &self,
        planned: &TargetPlan,
        collection: &Collection,
        target: &Target,
        gvk: &Gvk,
        namespace: Option<&Value>,
    ) -> Option<String> {
        let Some(namespace) = namespace else {
            return planned.allowed_scope.refuses_cluster_scoped(gvk);
        };
        collection.filter.why_not(namespace, target, &self.settings).or_else(|| {
            let name = namespace["metadata"]["name"].as_str()?;
            let scope = planned.allowed_scope.refuser_of_namespace(name)?;
            Some(format!("{scope} does not allow namespace {name}"))
        })
    }
}

/// A row's extraction stops at its first error, and hides those of optional attributes.
fn evaluate(profile: &ExtractorSpec, subject: &Subject<'_>) -> Vec<Evaluation> {
    let empty = || ExtractorSpec { attributes: Vec::new(), resource: None, ..profile.clone() };
    let alone = |name: &str, optional: bool, spec: ExtractorSpec| {
        let mut json = Vec::new();
        let outcome = match Extractor::compile(&spec).ok()?.extract(subject, &mut json) {
            Ok(_) => Ok(serde_json::from_slice::<Value>(&json).ok()?.get_mut(name)?.take()),
            Err(error) => {
                let message = error.to_string();
                Err(message
                    .strip_prefix(&format!("attribute \"{name}\": "))
                    .unwrap_or(&message)
                    .to_owned())
            }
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

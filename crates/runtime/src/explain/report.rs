//! What each target and inventory makes of the object.

use kollect_api::{ConditionStatus, CoverageGap, TargetStatus};
use kollect_engine::{Config, Explanation, Intent, Key, Plan, Verdict, reason};

use super::{Object, Resources};
use crate::status::conditions::{DEGRADED, SINK_REACHABLE, find};

/// A gap with one of these reasons keeps no object out that the target's own judgement collects.
const SPARE_OTHER_OBJECTS: [&str; 5] = [
    reason::EXTRACTION_FAILED,
    reason::LISTING,
    reason::ROW_TOO_LARGE,
    reason::SCOPE_GVK_DENIED,
    reason::SCOPE_NAMESPACE_DENIED,
];

/// What becomes of one object in one context.
pub struct Report {
    /// The kubeconfig's context.
    pub context: String,
    /// The object's kind.
    pub kind: String,
    /// The object's namespace and name.
    pub key: Key,
    /// Whether some target collects it for some inventory.
    pub in_inventory: bool,
    /// The targets that may concern it.
    pub targets: Vec<TargetReport>,
    /// The targets that collect other kinds only.
    pub unconcerned: Vec<Key>,
}

/// What one target makes of the object.
pub struct TargetReport {
    /// The target.
    pub key: Key,
    /// The name of its profile.
    pub profile: String,
    /// The verdict, its reason and the attributes.
    pub explanation: Explanation,
    /// The state of its coverage, if an operator reports it.
    pub coverage: Option<String>,
    /// The inventories that hold the row.
    pub inventories: Vec<Key>,
    /// What else stands between the object and a sink.
    pub obstacles: Vec<String>,
}

impl Report {
    pub(super) fn of(object: &Object, resources: &Resources, context: &str) -> Self {
        let (mut targets, mut unconcerned) = (Vec::new(), Vec::new());
        for config in &resources.configs {
            let plan = Plan::of(config);
            for key in plan.targets.keys().filter(|key| !is_replaced(&plan, key)) {
                match TargetReport::of(object, resources, config, &plan, key) {
                    Some(report) => targets.push(report),
                    None => unconcerned.push(key.resource()),
                }
            }
        }
        targets.sort_by(|a, b| a.key.cmp(&b.key));
        unconcerned.sort();
        let in_inventory = targets.iter().any(|target| {
            target.explanation.verdict == Verdict::Collected
                && !(resources.has_inventories && target.inventories.is_empty())
                && !resources.statuses.get(&target.key).is_some_and(Option::is_none)
        });
        let (context, kind, key) =
            (context.to_owned(), object.gvk.kind.clone(), object.key.clone());
        Self { context, kind, key, in_inventory, targets, unconcerned }
    }
}

/// Whether a cluster target is held only with an inventory's profile in place of its own.
fn is_replaced(plan: &Plan, target: &Key) -> bool {
    let members = || plan.inventories.values().map(|inventory| &inventory.members);
    members().any(|members| members.holds(target))
        && !members().any(|members| members.targets.contains(target))
}

impl TargetReport {
    /// `None` for a target that is known not to name the kind.
    fn of(
        object: &Object,
        resources: &Resources,
        config: &Config,
        plan: &Plan,
        key: &Key,
    ) -> Option<Self> {
        let planned = plan.targets.get(key)?;
        let status = resources.statuses.get(&key.resource());
        let coverage = status.and_then(|status| status.as_ref()?.coverage.as_ref());
        let failing =
            |reason| Explanation { verdict: Verdict::Failing, reason, attributes: Vec::new() };
        let excluded = |reason| Explanation { verdict: Verdict::Excluded, ..failing(reason) };
        let explanation = match config.version_for(key, &object.gvk) {
            Some(gvk) => match (object.versions.get(&gvk.version)?, config.kinds_of(key).contains(&&gvk)) {
                (Ok(_), false) if !object.suits_patterns => excluded(
                    "`*` matches only objects that can be watched and have a UID; name its kind and version".to_owned(),
                ),
                (Ok(_), _) if object.is_past_revision && planned.keeps_current_helm_revisions() => excluded(
                    "it is a past revision of its Helm release, and spec.currentHelmRevisions is set".to_owned(),
                ),
                (Ok(value), _) => config.explain(plan, key, &gvk, value),
                (Err(cause), false) => excluded(cause.clone()),
                (Err(cause), true) => failing(cause.clone()),
            },
            None if config.kinds_of(key).is_empty() => failing(planned.problem()?.message.clone()),
            None => return None,
        };
        let mut report = Self {
            key: key.resource(),
            profile: planned.profile.clone(),
            explanation,
            coverage: coverage.map(|coverage| coverage.state.clone()),
            inventories: Vec::new(),
            obstacles: Vec::new(),
        };
        if report.explanation.verdict == Verdict::Collected
            && let Some(status) = status
        {
            report.apply_status(status.as_ref(), &object.gvk.kind, &object.key.namespace);
        }
        if report.explanation.verdict == Verdict::Collected && resources.has_inventories {
            report.follow_to_inventories(plan, key, &object.key.namespace);
        }
        Some(report)
    }

    /// Corrects the verdict by the target's status, which shows what the operator cannot read.
    fn apply_status(&mut self, status: Option<&TargetStatus>, kind: &str, namespace: &str) {
        let Some(status) = status else {
            let obstacle =
                "no operator has acted on this version of the target; check that one is running";
            return self.obstacles.push(obstacle.to_owned());
        };
        let degraded = find(&status.conditions, DEGRADED);
        let unreachable = find(&status.conditions, SINK_REACHABLE)
            .filter(|it| it.status == ConditionStatus::False);
        for fault in degraded.iter().chain(&unreachable) {
            self.obstacles
                .push(format!("the operator reports {}: {}", fault.reason, fault.message));
        }
        let is_spared = |why: &str| SPARE_OTHER_OBJECTS.contains(&why);
        let keeps_out = |gap: &CoverageGap| match (&*gap.namespace, &*gap.kind) {
            _ if is_spared(&gap.reason) => false,
            // This gap stands for the namespaces that the list of gaps has no room for.
            ("", "") if gap.reason == reason::SCOPE_FORBIDDEN => {
                status.forbidden_namespaces.iter().any(|it| it == namespace)
            }
            (place, of) => ["", namespace].contains(&place) && ["", kind].contains(&of),
        };
        let is_collecting = match &status.coverage {
            Some(coverage) => !coverage.gaps.iter().any(keeps_out),
            // An outdated CRD drops the coverage.
            None => degraded.is_none_or(|it| is_spared(&it.reason)),
        };
        let is_effective = status.effective_namespaces.iter().any(|it| it == namespace);
        let Explanation { verdict, reason, .. } = &mut self.explanation;
        if !is_collecting {
            *verdict = Verdict::Failing;
            *reason = "the target selects it, but the operator cannot collect it".to_owned();
        } else if !namespace.is_empty() && !is_effective {
            *verdict = Verdict::Excluded;
            *reason = format!(
                "namespace {namespace} is not in status.effectiveNamespaces; see the operator's \
                 --default-included-namespaces, --default-excluded-namespaces, --confine-targets and --tenant-mode"
            );
        }
    }

    fn follow_to_inventories(&mut self, plan: &Plan, target: &Key, namespace: &str) {
        let kind = self.key.inventory_kind();
        let holders = plan.inventories.iter().filter(|(_, it)| it.members.targets.contains(target));
        if holders.clone().next().is_none() {
            self.obstacles.push(format!(
                "no {kind} holds this target; create one beside it, or correct spec.targetRefs or spec.targetSelector"
            ));
        }
        for (key, inventory) in holders {
            match &inventory.intent {
                _ if !inventory.members.takes_namespace(namespace) => self.obstacles.push(format!(
                    "{kind} {key} leaves namespace {namespace} out, by spec.namespaces or spec.namespaceSelector"
                )),
                Intent::Pause(problem) => self.obstacles.push(format!("{kind} {key} is not exported: {problem}")),
                Intent::Retract => self.obstacles.push(format!("{kind} {key} is being deleted")),
                Intent::Export => self.inventories.push(key.clone()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_object_fails_in_each_forbidden_namespace_however_many_there_are() {
        let names = Vec::from_iter((0..9).map(|number| format!("n{number}")));
        let gaps = json!([
            {"namespace": "n0", "kind": "Secret", "reason": "ScopeForbidden"},
            {"namespace": "n1", "kind": "Pod", "reason": "ScopeForbidden"},
            {"reason": "ScopeForbidden"},
        ]);
        let status = json!({
            "coverage": {"state": "partial", "gaps": gaps},
            "effectiveNamespaces": names, "forbiddenNamespaces": names[1..],
        });
        let status: TargetStatus = serde_json::from_value(status).unwrap();
        for namespace in &names {
            let explanation = Explanation {
                verdict: Verdict::Collected,
                reason: String::new(),
                attributes: Vec::new(),
            };
            let mut report = TargetReport {
                key: Key::default(),
                profile: String::new(),
                explanation,
                coverage: None,
                inventories: Vec::new(),
                obstacles: Vec::new(),
            };
            report.apply_status(Some(&status), "Pod", namespace);
            assert_eq!(report.explanation.verdict == Verdict::Collected, namespace == "n0");
        }
    }
}

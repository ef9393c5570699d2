//! What each target and inventory makes of the object.

use kollect_engine::{Explanation, Intent, Key, Plan, Verdict, reason};
use serde_json::Value;

use super::{Case, version_for};

/// A target that is degraded for one of these still collects whatever else it selects.
const SPARE_OTHER_OBJECTS: [&str; 4] = [
    reason::EXTRACTION_FAILED,
    reason::ROW_TOO_LARGE,
    reason::SCOPE_GVK_DENIED,
    reason::SCOPE_NAMESPACE_DENIED,
];

pub struct Account {
    pub context: String,
    pub kind: String,
    pub key: Key,
    /// Whether some target collects it for some inventory.
    pub in_inventory: bool,
    pub targets: Vec<TargetAccount>,
    /// The targets that collect other kinds only.
    pub unconcerned: Vec<Key>,
}

pub struct TargetAccount {
    pub key: Key,
    pub profile: String,
    pub explanation: Explanation,
    /// The inventories that hold the row.
    pub inventories: Vec<Key>,
    /// What else stands between the object and a sink.
    pub obstacles: Vec<String>,
}

impl Account {
    pub fn of(case: &Case, context: &str) -> Self {
        let plan = Plan::of(&case.config);
        let (mut targets, mut unconcerned) = (Vec::new(), Vec::new());
        for key in plan.targets.keys().filter(|key| !is_replaced(&plan, key)) {
            match TargetAccount::of(case, &plan, key) {
                Some(account) => targets.push(account),
                None => unconcerned.push(key.resource()),
            }
        }
        let in_inventory = targets.iter().any(|target| {
            target.explanation.verdict == Verdict::Collected
                && !(case.has_inventories && target.inventories.is_empty())
                && !case.statuses.get(&target.key).is_some_and(Value::is_null)
        });
        let (context, kind, key) = (context.to_owned(), case.gvk.kind.clone(), case.key.clone());
        Self { context, kind, key, in_inventory, targets, unconcerned }
    }
}

/// Whether a cluster target is held only with an inventory's profile in place of its own.
fn is_replaced(plan: &Plan, target: &Key) -> bool {
    let members = || plan.inventories.values().map(|inventory| &inventory.members);
    members().any(|members| members.holds(target))
        && !members().any(|members| members.targets.contains(target))
}

/// Whether a message such as "RBAC refuses the list in a, b; …" names this namespace.
fn refuses(message: &str, namespace: &str) -> bool {
    let list = message.split_once(" list in ").map_or("", |(_, rest)| rest);
    list.split(';')
        .take(1)
        .flat_map(|list| list.split([',', ' ']))
        .any(|name| !name.is_empty() && name == namespace)
}

impl TargetAccount {
    /// `None` for a target that is known not to name the kind.
    fn of(case: &Case, plan: &Plan, key: &Key) -> Option<Self> {
        let (config, planned) = (&case.config, plan.targets.get(key)?);
        let failing =
            |reason| Explanation { verdict: Verdict::Failing, reason, attributes: Vec::new() };
        let explanation = match version_for(config, key, &case.gvk) {
            Some(gvk) => match case.versions.get(&gvk.version)? {
                Ok(object) => config.explain(plan, key, gvk, object),
                Err(cause) => failing(cause.clone()),
            },
            None if config.kinds_of(key).is_empty() => failing(planned.problem()?.message.clone()),
            None => return None,
        };
        let mut account = Self {
            key: key.resource(),
            profile: planned.profile.clone(),
            explanation,
            inventories: Vec::new(),
            obstacles: Vec::new(),
        };
        if account.explanation.verdict == Verdict::Collected
            && let Some(status) = case.statuses.get(&account.key)
        {
            account.heed(status, &case.key.namespace);
        }
        if account.explanation.verdict == Verdict::Collected && case.has_inventories {
            account.follow_to_inventories(plan, key, &case.key.namespace);
        }
        Some(account)
    }

    /// The operator's flags and rights are not in any resource, but show in the target's status.
    fn heed(&mut self, status: &Value, namespace: &str) {
        if status.is_null() {
            let obstacle =
                "no operator has acted on this version of the target; check that one is running";
            return self.obstacles.push(obstacle.to_owned());
        }
        let mut is_collecting = true;
        for condition in status["conditions"].as_array().into_iter().flatten() {
            let text = |field: &str| condition[field].as_str().unwrap_or_default();
            let is_bad = matches!(
                (text("type"), text("status"), text("reason")),
                ("Degraded", "True", _)
                    | ("SinkReachable", "False", _)
                    | ("Synced", "True", reason::SCOPE_FORBIDDEN)
            );
            if is_bad {
                self.obstacles.push(format!(
                    "the operator reports {}: {}",
                    text("reason"),
                    text("message")
                ));
            }
            is_collecting &= match (text("type"), text("reason")) {
                ("Degraded", cause) => !is_bad || SPARE_OTHER_OBJECTS.contains(&cause),
                ("Synced", reason::SCOPE_FORBIDDEN) => !refuses(text("message"), namespace),
                _ => true,
            };
        }
        let mut effective = status["effectiveNamespaces"].as_array().into_iter().flatten();
        let (verdict, reason) = if !is_collecting {
            (
                Verdict::Failing,
                "the target selects it, but the operator cannot collect it".to_owned(),
            )
        } else if !namespace.is_empty() && !effective.any(|name| name == namespace) {
            let reason = format!(
                "namespace {namespace} is not in status.effectiveNamespaces; see the operator's \
                 --default-included-namespaces, --default-excluded-namespaces, --confine-targets and --tenant-mode"
            );
            (Verdict::Excluded, reason)
        } else {
            return;
        };
        (self.explanation.verdict, self.explanation.reason) = (verdict, reason);
    }

    fn follow_to_inventories(&mut self, plan: &Plan, target: &Key, namespace: &str) {
        let kind = self.key.inventory_kind();
        let mut holders = plan
            .inventories
            .iter()
            .filter(|(_, it)| it.members.targets.contains(target))
            .peekable();
        if holders.peek().is_none() {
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

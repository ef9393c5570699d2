//! What the rows should be, by docs/selection.md. It uses nothing of the engine.

use std::time::Duration;

use crate::cluster::{Cluster, ObjectKind, State};
use crate::manifests::{Expression, HOME, InventorySpec, Manifests, Profile, TARGETS};

pub const GRACE: Duration = Duration::from_secs(30);

/// A target's name and an object's UID.
pub type RowKey = (&'static str, usize);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Attribute {
    Number(u8),
    Text(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// The row is live, and is to have this value.
    Row(Attribute),
    /// Its value cannot be told. If it is stored, it stays.
    Kept,
    /// It may go, but the engine may be unable to find that out.
    Either,
    /// It is to go.
    Gone,
}

pub struct Model<'a> {
    pub cluster: &'a Cluster,
    pub manifests: &'a Manifests,
    pub inventory: &'a InventorySpec,
}

impl Model<'_> {
    /// The fate of a row if its object is in this state, before deduplication.
    pub fn verdict(&self, (name, uid): RowKey, state: Option<State>) -> Verdict {
        let (manifests, object) = (self.manifests, &self.cluster.objects[uid]);
        let namespace = self.cluster.namespaces.get(object.namespace);
        let is_prod = namespace.is_some_and(|namespace| namespace.env == "prod");
        let namespaced = object.kind != ObjectKind::Node;
        if !allows(&self.inventory.targets, name)
            || manifests.denied == Some(object.namespace)
            || namespaced && self.inventory.only_prod && !is_prod
        {
            return Verdict::Gone;
        }

        let held = if state.is_some() { Verdict::Kept } else { Verdict::Either };
        let Some(target) = manifests.targets.get(name) else {
            let lingers = manifests.departures.get(name).is_some_and(|at| at.elapsed() < GRACE);
            return if lingers { held } else { Verdict::Gone };
        };
        let own = self.profile(target.profile).filter(|_| !target.suspended && !target.invalid);
        let applied = self.profile(self.inventory.profile.unwrap_or(target.profile));
        let (Some(own), Some(applied)) = (own, applied) else { return held };

        let in_reach = !namespaced
            || allows(&target.included, object.namespace) && (is_prod || !target.only_prod);
        let kinds = if target.rules.is_empty() { &[own.kind] } else { target.rules };
        if kinds == [ObjectKind::Mistyped] {
            return if in_reach { held } else { Verdict::Either };
        }
        let selected = |state: &State| {
            in_reach
                && kinds.contains(&object.kind)
                && !namespace.is_some_and(|namespace| namespace.opted_out)
                && (state.tier == "web" || !target.only_web)
        };
        let Some(state) = state.filter(selected) else { return Verdict::Gone };
        let value = match applied.expression {
            Expression::First => state.first.map(Attribute::Number),
            Expression::Second => Some(Attribute::Number(state.second)),
            Expression::NamespaceLabel => namespace.map(|namespace| Attribute::Text(namespace.env)),
            Expression::FailsForAll | Expression::DoesNotCompile => None,
        };
        value.map_or(Verdict::Kept, Verdict::Row)
    }

    /// What a sink is to hold once nothing is in the way any more.
    pub fn in_the_end(&self, (name, uid): RowKey) -> Verdict {
        let of = |name| self.verdict((name, uid), self.cluster.objects[uid].now());
        let rivals = TARGETS.into_iter().filter(|rival| self.inventory.dedupe && *rival > name);
        rivals.fold(of(name), |own, rival| match (own, of(rival)) {
            (Verdict::Gone, _) | (_, Verdict::Gone) => own,
            (Verdict::Row(_), Verdict::Row(_)) => Verdict::Gone,
            _ => Verdict::Either,
        })
    }

    pub fn json(&self, (target, uid): RowKey, value: Attribute) -> String {
        let object = &self.cluster.objects[uid];
        let (namespace, name, kind) = (object.namespace, object.name, object.kind.name());
        let home = if self.manifests.cluster_kinds { namespace } else { HOME };
        let value = match value {
            Attribute::Number(number) => number.to_string(),
            Attribute::Text(text) => format!("{text:?}"),
        };
        format!(
            r#"{{"targetNamespace":"{home}","targetName":"{target}","namespace":"{namespace}","name":"{name}","version":"v1","kind":"{kind}","uid":"{uid}","attributes":{{"value":{value}}}}}"#
        )
    }

    fn profile(&self, name: &str) -> Option<&Profile> {
        let compiles = |profile: &&Profile| profile.expression != Expression::DoesNotCompile;
        self.manifests.profiles.get(name).filter(compiles)
    }
}

fn allows(list: &[&str], name: &str) -> bool {
    list.is_empty() || list.contains(&name)
}

//! What the rows should be, by docs/selection.md. It uses nothing of the engine.

use std::time::Duration;

use jiff::SignedDuration;

use crate::cluster::{Cluster, Namespaces, ObjectKind, State};
use crate::manifests::{
    Expression, HOME, InventorySpec, Manifests, Profile, SinkKind, TARGETS, Target,
};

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

impl Verdict {
    pub fn may_go(self) -> bool {
        matches!(self, Self::Gone | Self::Either)
    }
}

pub struct Model<'a> {
    pub cluster: &'a Cluster,
    pub namespaces: &'a Namespaces,
    pub manifests: &'a Manifests,
    pub inventory: &'a InventorySpec,
}

impl Model<'_> {
    /// The fate of a row if its object is in this state, before deduplication.
    pub fn verdict(&self, key: RowKey, state: Option<State>) -> Verdict {
        if self.inventory_takes(key) { self.target_gives(key, state) } else { Verdict::Gone }
    }

    /// Whether the inventory holds the row, should its target have it.
    pub fn inventory_takes(&self, (name, uid): RowKey) -> bool {
        let object = &self.cluster.objects[uid];
        allows(&self.inventory.targets, name)
            && (!self.inventory.only_prod
                || object.kind == ObjectKind::Node
                || self.namespaces.get(object.namespace).is_some_and(|it| it.env == "prod"))
    }

    /// The fate of the row in its target.
    pub fn target_gives(&self, (name, uid): RowKey, state: Option<State>) -> Verdict {
        let (manifests, object) = (self.manifests, &self.cluster.objects[uid]);
        let namespace = self.namespaces.get(object.namespace);
        let is_prod = namespace.is_some_and(|namespace| namespace.env == "prod");
        let namespaced = object.kind != ObjectKind::Node;
        if manifests.denied == Some(object.namespace) {
            return Verdict::Gone;
        }

        let held = if state.is_some() { Verdict::Kept } else { Verdict::Either };
        let Some(target) = manifests.targets.get(name) else {
            let lingers = manifests.departures.get(name).is_some_and(|at| at.elapsed() < GRACE);
            return if lingers { held } else { Verdict::Gone };
        };
        let Some((kinds, applied)) = self.collection(target) else { return held };

        let in_reach = !namespaced
            || allows(&target.included, object.namespace) && (is_prod || !target.only_prod);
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
        let of = |name| self.in_its_own_right((name, uid));
        self.rivals(name).fold(of(name), |own, rival| match (own, of(rival)) {
            (Verdict::Gone, _) | (_, Verdict::Gone) => own,
            (Verdict::Row(_), Verdict::Row(_)) => Verdict::Gone,
            _ => Verdict::Either,
        })
    }

    /// Whether the target is in the inventory, and its configuration lets it be whole there.
    pub fn is_healthy(&self, name: &'static str) -> bool {
        let member = |name| {
            self.manifests.targets.get(name).filter(|_| allows(&self.inventory.targets, name))
        };
        let works = |name: &'static str, target: &Target| {
            let fails = |(uid, _)| self.in_its_own_right((name, uid)) == Verdict::Kept;
            self.collection(target).is_some_and(|(kinds, _)| kinds != [ObjectKind::Mistyped])
                && !self.manifests.denied.is_some_and(|denied| target.included.contains(&denied))
                && !self.cluster.living().any(fails)
        };
        member(name).is_some_and(|target| works(name, target))
            && self.rivals(name).all(|rival| member(rival).is_none_or(|it| works(rival, it)))
    }

    /// How often the sink is to be confirmed, in seconds.
    pub fn interval(&self, sink: SinkKind) -> Option<f64> {
        let seconds = |text: &str| text.parse::<SignedDuration>().unwrap().as_secs_f64();
        let interval = if self.inventory.interval == "0s" { "1h" } else { self.inventory.interval };
        Some(seconds(interval).max(seconds(self.manifests.sinks.get(&sink)?)))
    }

    /// The targets that deduplication prefers to this one.
    pub fn rivals(&self, name: &'static str) -> impl Iterator<Item = &'static str> {
        TARGETS.into_iter().filter(move |rival| self.inventory.dedupe && *rival > name)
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

    fn in_its_own_right(&self, key: RowKey) -> Verdict {
        self.verdict(key, self.cluster.objects[key.1].now())
    }

    /// The target's kinds and the profile that is applied to them, unless it is stopped.
    fn collection(&self, target: &Target) -> Option<(&[ObjectKind], &Profile)> {
        let own = self.profile(target.profile).filter(|_| !target.suspended && !target.invalid)?;
        let kinds =
            if target.rules.is_empty() { std::slice::from_ref(&own.kind) } else { target.rules };
        Some((kinds, self.profile(self.inventory.profile.unwrap_or(target.profile))?))
    }

    fn profile(&self, name: &str) -> Option<&Profile> {
        let compiles = |profile: &&Profile| profile.expression != Expression::DoesNotCompile;
        self.manifests.profiles.get(name).filter(compiles)
    }
}

fn allows(list: &[&str], name: &str) -> bool {
    list.is_empty() || list.contains(&name)
}

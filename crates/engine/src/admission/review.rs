//! The verdict of admission: a resource's own rules, and then those of the scopes over it.

use std::sync::Arc;

use kollect_api::{ClusterInventorySpec, FieldError, GoDuration, Kind};
use serde_json::Value;

use crate::allowed_scope::AllowedScope;
use crate::config::{Inventory, Target, key_of};
use crate::{Config, Findings, Key};

impl Config {
    /// What [`review`](Self::review) looks at besides the object. A key without a name stands for
    /// every resource of the kind in that namespace.
    pub fn review_needs(kind: Kind, object: &Value) -> Vec<(Kind, Key)> {
        let (key, spec) = (key_of(kind, object), &object["spec"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let scopes_in = |namespace: &str| (Kind::Scope, Key::new(namespace, ""));
        let cluster_scopes = (Kind::ClusterScope, Key::default());
        let mut needs = match kind {
            Kind::Target => {
                let profile = Key::new(&key.namespace, &text(&spec["profileRef"]));
                vec![scopes_in(&key.namespace), (Kind::Profile, profile)]
            }
            Kind::ClusterTarget => {
                let profile = &spec["profileRef"];
                let profile = Key::new(&text(&profile["namespace"]), &text(&profile["name"]));
                vec![cluster_scopes, (Kind::Profile, profile)]
            }
            Kind::ClusterInventory => {
                let sink_namespace = text(&spec["sinkNamespace"]);
                let rollup = ClusterInventorySpec { sink_namespace, ..Default::default() };
                vec![cluster_scopes, scopes_in(&rollup.effective_sink_namespace())]
            }
            Kind::Inventory | Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
                vec![scopes_in(&key.namespace)]
            }
            Kind::Profile | Kind::ConnectionTest | Kind::Scope | Kind::ClusterScope => Vec::new(),
        };
        // A reference that is blank or has a slash is refused before any scope matters.
        needs.retain(|(kind, key)| {
            let is_plain = |part: &str| !part.trim().is_empty() && !part.contains('/');
            match kind {
                Kind::Profile => is_plain(&key.namespace) && is_plain(&key.name),
                Kind::Scope => is_plain(&key.namespace),
                _ => true,
            }
        });
        needs
    }

    /// Checks an object by itself and against the loaded scopes and profiles, without adding it.
    pub fn review(&self, kind: Kind, object: &Value) -> Findings {
        let key = key_of(kind, object);
        let mut alone = Self { settings: Arc::clone(&self.settings), ..Self::default() };
        let mut findings = alone.insert(kind, object);
        if self.settings.tenant_mode && matches!(kind, Kind::ClusterTarget | Kind::ClusterInventory)
        {
            let message = format!(
                "{kind} {:?} is not supported when the operator runs in tenantMode: use the \
                 namespaced kind, or an operator without --tenant-mode",
                key.name
            );
            findings.errors.insert(0, FieldError::new("kind", message));
        }
        if !findings.errors.is_empty() {
            return findings;
        }
        let target = alone.targets.values().find_map(|entry| entry.value.as_ref());
        let inventory = alone.inventories.values().find_map(|entry| entry.value.as_ref());
        let sink = alone.sinks.values().find_map(|entry| entry.value.as_ref());
        let errors = if let Some(target) = target {
            self.allowed_for_target(&key).map(|allowed| self.target_errors(target, &allowed))
        } else if let Some(inventory) = inventory {
            let allowed = self.allowed_for_inventory(&key, Some(inventory));
            allowed.map(|allowed| inventory_errors(&key, inventory, &allowed))
        } else if let Some(sink) = sink {
            let allowed = self.allowed_in(&key.namespace);
            allowed.map(|it| Vec::from_iter(too_often("spec", sink.export_min_interval, &it)))
        } else {
            Ok(Vec::new())
        };
        findings.errors =
            errors.unwrap_or_else(|broken| vec![FieldError::new("spec", broken.message)]);
        findings
    }

    fn target_errors(&self, target: &Target, allowed: &AllowedScope) -> Vec<FieldError> {
        let mut errors = Vec::new();
        let mut refuse = |field: String, refusal: Option<String>| {
            errors.extend(refusal.map(|message| FieldError::new(field, message)));
        };
        refuse("spec.profileRef.namespace".into(), allowed.refuses_reference(&target.profile));
        for (index, rule) in target.spec.resource_rules.iter().enumerate() {
            refuse(format!("spec.resourceRules[{index}].gvk"), allowed.refuses_naming(&rule.gvk));
        }
        let profile = self.profiles.get(&target.profile).and_then(|entry| entry.value.as_ref());
        if let Some(profile) = profile.filter(|_| target.rules.is_empty()) {
            refuse("spec.profileRef".into(), allowed.refuses_naming(&profile.gvk));
        }
        for (index, name) in target.spec.included_namespaces.iter().enumerate() {
            refuse(format!("spec.includedNamespaces[{index}]"), allowed.refuses_namespace(name));
        }
        errors
    }
}

fn inventory_errors(key: &Key, inventory: &Inventory, allowed: &AllowedScope) -> Vec<FieldError> {
    let spec = &inventory.spec;
    let mut errors = Vec::from_iter(too_often("spec", Some(spec.export_min_interval), allowed));
    let refusal = inventory.profile().and_then(|profile| allowed.refuses_reference(&profile));
    errors.extend(refusal.map(|message| FieldError::new("spec.profileRef.namespace", message)));
    let mut earlier = Vec::new();
    for (family, reference) in spec.sink_refs() {
        let index = earlier.iter().filter(|earlier| **earlier == family).count();
        earlier.push(family);
        let field = format!("spec.{family}SinkRefs[{index}]");
        let sink = Key::of_sink(reference, key);
        let refusals = [
            ("namespace", allowed.refuses_reference(&sink)),
            ("name", allowed.refuses_sink(family, &sink)),
        ];
        for (part, refusal) in refusals {
            errors.extend(refusal.map(|why| FieldError::new(format!("{field}.{part}"), why)));
        }
        errors.extend(too_often(&field, reference.export_min_interval, allowed));
    }
    errors
}

fn too_often(
    parent: &str,
    interval: Option<GoDuration>,
    allowed: &AllowedScope,
) -> Option<FieldError> {
    let refusal = allowed.refuses_interval(interval?)?;
    Some(FieldError::new(format!("{parent}.exportMinInterval"), refusal))
}

//! What the new operator would plan and collect.

use std::collections::{BTreeMap, BTreeSet};

use kollect_api::Kind;
use kollect_engine::{Collector, Config, Key, Plan, Settings, TargetRows, Task};
use kollect_source::cluster::{Cluster, Follow, collect};
use serde_json::Value;

use super::installation::{Installation, Live};
use super::probes::{Probe, Probes};

pub struct Forecast<'a> {
    pub installation: &'a Installation,
    pub config: Config,
    pub invalid: BTreeSet<(Kind, Key)>,
    pub plan: Plan,
    /// The plan once every Secret is shared, so that one run shows all that is wrong with a sink.
    pub plan_with_secrets: Plan,
    pub collector: Collector,
    /// By profile.
    pub probes: BTreeMap<Key, Vec<Probe>>,
}

impl<'a> Forecast<'a> {
    /// Each target gets a twin that reads what its probes need. Both are served by one list, so
    /// they see the same objects.
    pub async fn make(cluster: Cluster, installation: &'a Installation) -> Self {
        let settings = installation.settings.clone();
        let (config, invalid) = installation.config(settings.clone());
        let unconfined =
            Settings { allow_cross_namespace_secrets: true, confine_secrets: false, ..settings };
        let (mut with_twins, _) = installation.config(unconfined);
        let (mut probes, mut twinned) = (BTreeMap::new(), BTreeSet::new());
        for profile in &installation.resources {
            let Some(Probes { all, twin }) = profile.decoded().map(|it| Probes::of(&it)) else {
                continue;
            };
            probes.insert(profile.key.clone(), all);
            if let Some(twin) = twin.and_then(|twin| serde_json::to_value(twin).ok()) {
                with_twins.insert(Kind::Profile, &renamed(twin, &["/metadata/name"]));
                twinned.insert(&profile.key);
            }
        }
        for target in installation.resources.iter().filter(|it| it.kind.is_target()) {
            if installation.profile_of(target).is_some_and(|it| twinned.contains(&it.key)) {
                let names = ["/metadata/name", "/spec/profileRef", "/spec/profileRef/name"];
                with_twins.insert(target.kind, &renamed(target.object.clone(), &names));
            }
        }

        let (plan, collector) = (Plan::of(&config), Collector::default());
        // A twin sees what the Go operator saw, and its target only what the operator will.
        let mut plan_with_secrets = Plan::of(&with_twins);
        plan_with_secrets.targets.extend(plan.targets.clone());
        collector.configure(&plan_with_secrets);
        let _source = Task::spawn(collect(cluster, collector.clone(), Follow::Once));
        collector.settled().await;
        Self { installation, config, invalid, plan, plan_with_secrets, collector, probes }
    }

    pub fn rows(&self, target: &Key) -> TargetRows {
        let snapshot = self.collector.snapshot(std::slice::from_ref(target));
        snapshot.targets.into_values().next().unwrap_or_default()
    }

    pub fn twin_rows(&self, target: &Live) -> TargetRows {
        self.rows(&Key::new(&target.key.namespace, &twin_name(&target.key.name)))
    }
}

/// The API server accepts no such name, so it is free.
fn twin_name(name: &str) -> String {
    format!("{name}:twin")
}

fn renamed(mut object: Value, pointers: &[&str]) -> Value {
    for pointer in pointers {
        if let Some(Value::String(name)) = object.pointer_mut(pointer) {
            *name = twin_name(name);
        }
    }
    object
}

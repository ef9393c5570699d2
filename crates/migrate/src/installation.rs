//! The Go operator's resources, and what they name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::bail;
use kollect_api::{Kind, Resource, Spec};
use kollect_engine::{Config, Key, Namespaces, SecretState, Settings};
use kollect_runtime::config::{Input, Installed};
use kollect_source::cluster::Cluster;
use serde_json::Value;

/// A resource with the status that the Go operator gave it.
pub struct Live {
    pub kind: Kind,
    pub key: Key,
    pub object: Value,
}

impl Live {
    /// `None` if it is of another kind, or does not decode.
    pub fn decoded<S: Spec>(&self) -> Option<Resource<S>> {
        (self.kind == S::KIND).then(|| Some(kollect_api::decode(&self.object).ok()?.resource))?
    }

    pub fn status(&self) -> &Value {
        &self.object["status"]
    }

    pub fn count(&self, status_field: &str) -> Option<usize> {
        self.status()[status_field].as_u64()?.try_into().ok()
    }

    /// Why the Go operator says that it does not work.
    pub fn degraded(&self) -> Option<&str> {
        let mut conditions = self.status()["conditions"].as_array()?.iter();
        conditions.find(|it| it["type"] == "Degraded" && it["status"] == "True")?["reason"].as_str()
    }
}

pub struct Installation {
    pub settings: Settings,
    pub resources: Vec<Live>,
    namespaces: Namespaces,
    secrets: BTreeMap<Key, SecretState>,
    /// The Secrets that this user may not read.
    pub hidden_secrets: BTreeSet<Input>,
}

impl Installation {
    /// Reads what an operator with these settings would.
    pub async fn read(cluster: &Cluster, settings: Settings) -> anyhow::Result<Self> {
        let mut inputs = Input::resources(&Kind::ALL, &settings);
        // Tenant mode refuses the cluster kinds, which is worth a finding if they can be seen.
        let unseen =
            Kind::ALL.into_iter().filter(|kind| settings.tenant_mode && !kind.is_namespaced());
        let optional = Vec::from_iter(unseen.map(|kind| Input::Resources(kind, String::new())));
        let lists = inputs.len();
        inputs.extend(Input::namespaces(&settings));

        let mut installed = Installed::new(settings.clone());
        installed.read(cluster, optional).await?;
        let refused = installed.read(cluster, inputs).await?;
        // An earlier release has fewer kinds.
        if let Some((input, error)) = refused.iter().find(|(_, error)| !error.is(404)) {
            bail!("context {}: {}", cluster.context(), input.unreadable(cluster, error));
        } else if refused.len() == lists {
            let context = cluster.context();
            bail!("context {context} has no Kollect CRDs; choose the Go operator's with --context");
        }
        let secrets = Input::secrets(&mut installed.config);
        let hidden = installed.read(cluster, secrets).await?.into_iter();
        let live = |(kind, object)| Live { kind, key: Key::of(&object), object };
        let mut resources = Vec::from_iter(installed.resources.into_iter().map(live));
        resources.sort_by_key(|resource| resource.kind);
        Ok(Self {
            settings,
            resources,
            namespaces: installed.config.namespaces,
            secrets: installed.config.secrets,
            hidden_secrets: hidden.map(|(input, _)| input).collect(),
        })
    }

    /// The configuration under these settings, and the resources that are invalid in it.
    pub fn config(&self, settings: Settings) -> (Config, BTreeSet<(Kind, Key)>) {
        let mut config = Config::new(settings);
        (config.namespaces, config.secrets) = (Arc::clone(&self.namespaces), self.secrets.clone());
        let mut invalid = BTreeSet::new();
        for Live { kind, key, object } in &self.resources {
            if !config.insert(*kind, object).errors.is_empty() {
                invalid.insert((*kind, key.clone()));
            }
        }
        (config, invalid)
    }

    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Live> {
        self.resources.iter().find(|resource| resource.kind == kind && resource.key == *key)
    }

    /// The profile that a target of either kind names.
    pub fn profile_of(&self, target: &Live) -> Option<&Live> {
        let reference = &target.object["spec"]["profileRef"];
        let key = match reference.as_str() {
            Some(name) => Key::new(&target.key.namespace, name),
            None => Key::new(reference["namespace"].as_str()?, reference["name"].as_str()?),
        };
        self.get(Kind::Profile, &key)
    }
}

//! Decides one admission request.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use kollect_api::{Kind, keys};
use kollect_engine::{Config, Key, Settings};
use kollect_extract::Fields;
use kollect_runtime::config::resource_query;
use kollect_source::cluster::{ApiError, Cluster, list_objects};
use serde_json::Value;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout_at};

use super::denial;
use super::rights::Rights;

/// The time for one review. The API server waits 10 s, and our answer says more than its timeout.
const DEADLINE: Duration = Duration::from_secs(8);

/// Accepts or refuses a write to one of Kollect's resources.
pub(super) struct Validator {
    pub cluster: Cluster,
    pub settings: Settings,
}

/// How much of a request is checked.
#[derive(Clone, Copy, PartialEq)]
enum Check {
    Nothing,
    /// The caller's rights, but not whether the object is valid.
    Rights,
    Everything,
}

impl Validator {
    /// The warnings of an accepted object, or why it is refused.
    pub async fn review(&self, kind: Kind, mut request: Value) -> Result<Vec<String>, String> {
        let object = request["object"].take();
        let key = Key::of(&object);
        let check = match request["operation"].as_str() {
            Some("CREATE") => Check::Everything,
            Some("UPDATE") => Check::of_update(kind, &request["oldObject"], &object),
            _ => Check::Nothing,
        };
        // Another install, with other settings, may be in charge of another namespace.
        if check == Check::Nothing || kind.is_namespaced() && !self.watches(&key.namespace) {
            return Ok(Vec::new());
        }
        let deadline = Instant::now() + DEADLINE;
        let mut needs = BTreeSet::from_iter(Config::review_needs(kind, &object));
        needs.extend(Config::rights_needs(kind, &key));
        let (context, failure) = match in_time(deadline, self.look_up_all(needs)).await {
            Ok(context) => (context, None),
            Err(failure) => (Vec::new(), Some(failure)),
        };
        let unchecked = |cause| format!("{kind} {:?} cannot be checked: {cause}", key.name);
        let mut config = Config::new(self.settings.clone());
        let reviewed = off_the_runtime(move || {
            insert_all(&mut config, &context);
            let findings = config.review(kind, &object);
            config.insert(kind, &object);
            (config, findings)
        });
        let (config, findings) = reviewed.await.map_err(unchecked)?;
        if check == Check::Everything && !findings.errors.is_empty() {
            return Err(denial::text(kind, &key.name, &findings.errors));
        }
        if let Some(failure) = failure {
            return Err(unchecked(failure));
        }
        let lacking = self.lacking_right(config, kind, &key, &request["userInfo"]);
        if let Some(reason) = in_time(deadline, lacking).await.map_err(unchecked)? {
            return Err(format!("{kind} {:?} is forbidden: {reason}", key.name));
        }
        let warnings = findings.unknown_fields.iter().chain(&findings.warnings);
        // The API server drops a warning with a control character in it.
        Ok(warnings.map(|warning| warning.to_string().replace(char::is_control, " ")).collect())
    }

    /// The first thing that the resource would have the operator read and `user` may not. `config`
    /// holds the resource as it is to be.
    async fn lacking_right(
        &self,
        mut config: Config,
        kind: Kind,
        key: &Key,
        user: &Value,
    ) -> Result<Option<String>, String> {
        let mut rights = Rights::new(&self.cluster, &self.settings, user);
        for secret in config.secrets_named_by(kind, key) {
            if let Some(reason) = rights.check_secret(&secret).await? {
                return Ok(Some(reason));
            }
        }
        // One list for each namespace, however many profiles are needed there.
        let wanted = config.profiles_needed(kind, key);
        let places = wanted.iter().map(|profile| (Kind::Profile, Key::new(&profile.namespace, "")));
        let places: BTreeSet<(Kind, Key)> = places.collect();
        let mut profiles = self.look_up_all(places).await?;
        profiles.retain(|(_, profile)| wanted.contains(&Key::of(profile)));
        let config = off_the_runtime(move || {
            insert_all(&mut config, &profiles);
            config
        });
        for lists in config.await?.lists_behind(kind, key).map_err(|broken| broken.message)? {
            if let Some(reason) = rights.check_target(&lists).await? {
                return Ok(Some(reason));
            }
        }
        Ok(None)
    }

    fn watches(&self, namespace: &str) -> bool {
        let watched = self.settings.watched_namespaces();
        watched.is_empty() || watched.iter().any(|name| name == namespace)
    }

    /// Reads resources from the API server, not a cache, so a scope applied a moment ago counts.
    async fn look_up(&self, kind: Kind, key: &Key) -> Result<Vec<(Kind, Value)>, String> {
        let is_ours = match kind.is_namespaced() {
            true => self.watches(&key.namespace),
            false => !self.settings.tenant_mode,
        };
        if !is_ours {
            return Ok(Vec::new());
        }
        let query = resource_query(kind, &key.namespace);
        // A list by name needs no verb that the operator's watches do not.
        let query = if key.name.is_empty() { query } else { query.named(&key.name) };
        match list_objects(&self.cluster, &query, &Fields::everything()).await {
            Ok(objects) => Ok(objects.into_iter().map(|object| (kind, object)).collect()),
            Err(error) => Err(error.problem(kind.plural()).message),
        }
    }

    async fn look_up_all(
        &self,
        needs: BTreeSet<(Kind, Key)>,
    ) -> Result<Vec<(Kind, Value)>, String> {
        let lookups = Vec::from_iter(needs.iter().map(|(kind, key)| self.look_up(*kind, key)));
        Ok(try_join_all(lookups).await?.into_iter().flatten().collect())
    }
}

async fn in_time<T>(
    deadline: Instant,
    work: impl Future<Output = Result<T, String>>,
) -> Result<T, String> {
    timeout_at(deadline, work).await.map_err(|_| ApiError::Silent(DEADLINE).to_string())?
}

/// Runs `work` on a blocking thread, since compiling someone's expressions can take long.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    spawn_blocking(work).await.map_err(|error| error.to_string())
}

fn insert_all(config: &mut Config, resources: &[(Kind, Value)]) {
    for (kind, object) in resources {
        config.insert(*kind, object);
    }
}

impl Check {
    /// How much of an update is checked. An object that was stored before a rule applied to it must
    /// still be possible to manage and to delete.
    fn of_update(kind: Kind, old: &Value, new: &Value) -> Self {
        let entries = |object: &Value, field: &str| {
            object["metadata"][field].as_object().cloned().unwrap_or_default()
        };
        let (mut before, after) = (entries(old, "annotations"), entries(new, "annotations"));
        if !after.contains_key(keys::TEST_CONNECTION) {
            before.remove(keys::TEST_CONNECTION);
        }
        if old["spec"] == new["spec"]
            && before == after
            && entries(old, "labels") == entries(new, "labels")
        {
            return Self::Nothing;
        }
        if !old["metadata"]["deletionTimestamp"].is_string() {
            return Self::Everything;
        }
        // Anyone can hold their own resource with a finalizer. Until it is gone, a scope, a profile
        // or a sink is in force, and the read API serves an inventory's rows.
        let picks_other_rows = ["targetRefs", "targetSelector", "profileRef"]
            .into_iter()
            .any(|field| old["spec"][field] != new["spec"][field]);
        match kind {
            Kind::Scope | Kind::ClusterScope => Self::Everything,
            Kind::Profile | Kind::SnapshotSink | Kind::DatabaseSink | Kind::EventSink => {
                Self::Rights
            }
            Kind::Inventory | Kind::ClusterInventory if picks_other_rows => Self::Rights,
            _ => Self::Nothing,
        }
    }
}

//! `--from` as the source.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use kollect_api::Gvk;
use kollect_engine::{
    Collector, Config, GroupKind, Listing, Namespace, ObservedObject, Plan, SourceId, Task,
    WatchScope,
};
use kollect_extract::Fields;
use kollect_source::files::{Input, Manifests, fingerprint};
use tokio::sync::watch;

use super::Flags;
use crate::print::note;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Files {
    inputs: Vec<Input>,
    default_namespace: String,
    /// A preset names every kind that might be there; a target of the user's, those that should be.
    expects_every_kind: bool,
}

impl Files {
    pub fn new(flags: &Flags) -> Self {
        let is_stdin = |path: &Path| path == Path::new("-");
        let inputs = flags
            .from
            .iter()
            .map(|path| if is_stdin(path) { Input::Stdin } else { Input::Path(path.clone()) });
        let default_namespace = flags.namespace.clone().unwrap_or_else(|| "default".to_owned());
        Self {
            inputs: inputs.collect(),
            default_namespace,
            expects_every_kind: !flags.config.is_empty(),
        }
    }

    /// The objects of these kinds. Those that name no namespace are in `default_namespace`.
    pub fn read(
        &self,
        kinds: &[Gvk],
        fields: &Fields,
        default_namespace: &str,
    ) -> anyhow::Result<Manifests> {
        let manifests = Manifests::read(&self.inputs, kinds, fields, default_namespace)?;
        manifests.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));
        Ok(manifests)
    }

    /// Makes the collector hold what the files hold. Input with an error changes nothing.
    pub fn load(&self, config: &mut Config, collector: &Collector) -> anyhow::Result<Plan> {
        let wanted = Plan::of(config);
        let kinds = Vec::from_iter(wanted.kinds());
        let mut manifests = self.read(&kinds, &wanted.fields(), &self.default_namespace)?;

        config.namespaces = Arc::new(manifests.namespaces().map(Namespace::of).collect());
        config.source = SourceId::files();
        if let Some(seen) = &mut config.seen {
            seen.undefined_namespaces = Arc::new(manifests.undefined_namespaces().clone());
        }
        collector.configure(&Plan::of(config));
        let demands = || Arc::clone(&collector.demands().borrow());
        for (kind, demand) in demands().iter() {
            collector.discovered(kind, manifests.is_namespaced(&demand.gvk));
        }
        let mut absent = Vec::new();
        for demand in demands().values() {
            let mut listing = Listing::full(collector, demand, &WatchScope::Cluster);
            let (kind, mut found) = (GroupKind::of(&demand.gvk), false);
            manifests.for_each(&demand.gvk, &mut |object| {
                found = true;
                let observed = ObservedObject::of(object);
                if let Some(seen) = &mut config.seen {
                    seen.insert(&kind, observed.id.namespace(), observed.id.name());
                }
                listing.accept(&observed);
            })?;
            listing.finish();
            if !found {
                absent.push(demand.gvk.clone());
            }
        }
        if self.expects_every_kind || absent.len() == demands().len() {
            absent.iter().for_each(|gvk| note(format_args!("warning: the input holds no {gvk}")));
        }
        // Only now that the collector has their rows may the sinks hear which objects were seen.
        Ok(Plan::of(config))
    }

    /// Loads the files now, and again whenever they change.
    pub fn follow(
        self,
        mut config: Config,
        collector: Collector,
        plans: watch::Sender<Plan>,
    ) -> anyhow::Result<Task> {
        if self.inputs.contains(&Input::Stdin) {
            bail!("cannot follow standard input; give --from a file or folder");
        }
        let mut seen = self.fingerprint();
        plans.send_replace(self.load(&mut config, &collector)?);
        Ok(Task::spawn(async move {
            loop {
                self.changed(&mut seen).await;
                match self.load(&mut config, &collector) {
                    Ok(plan) => drop(plans.send_replace(plan)),
                    Err(error) => note(format_args!("error: {error}; the rows stay as they were")),
                }
            }
        }))
    }

    /// A digest of the files' names, sizes and times; `None` while they cannot be read.
    fn fingerprint(&self) -> Option<u64> {
        fingerprint(&self.inputs).ok()
    }

    /// Waits until the files differ from `seen` and have stopped changing.
    async fn changed(&self, seen: &mut Option<u64>) {
        let mut previous = *seen;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let now = self.fingerprint();
            if now != *seen && now == previous {
                *seen = now;
                return;
            }
            previous = now;
        }
    }
}

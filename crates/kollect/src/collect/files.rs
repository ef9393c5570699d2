//! `--from` as the source.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use kollect_engine::{Collector, Config, Listing, Namespace, Plan, Reach, Sighting};
use kollect_source::files::{Input, Manifests, fingerprint};

use super::Flags;
use crate::print::note;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Files {
    inputs: Vec<Input>,
    default_namespace: String,
}

impl Files {
    pub fn new(flags: &Flags) -> anyhow::Result<Self> {
        let is_stdin = |path: &Path| path == Path::new("-");
        if flags.watch && flags.from.iter().any(|path| is_stdin(path)) {
            bail!("--watch cannot follow standard input; give --from a file or folder");
        }
        let inputs = flags
            .from
            .iter()
            .map(|path| if is_stdin(path) { Input::Stdin } else { Input::Path(path.clone()) });
        let default_namespace = flags.namespace.clone().unwrap_or_else(|| "default".to_owned());
        Ok(Self { inputs: inputs.collect(), default_namespace })
    }

    /// Makes the collector hold what the files hold. Input with an error changes nothing.
    pub fn load(&self, config: &mut Config, collector: &Collector) -> anyhow::Result<Plan> {
        let wanted = Plan::of(config);
        let kinds = Vec::from_iter(wanted.kinds());
        let mut manifests =
            Manifests::read(&self.inputs, &kinds, &wanted.fields(), &self.default_namespace)?;
        manifests.warnings().iter().for_each(|warning| note(format_args!("warning: {warning}")));

        config.namespaces = Arc::new(manifests.namespaces().map(Namespace::of).collect());
        let plan = Plan::of(config);
        collector.configure(&plan);
        let demands = || Arc::clone(&collector.demands().borrow());
        for (kind, demand) in demands().iter() {
            collector.discovered(kind, manifests.is_namespaced(&demand.gvk));
        }
        for demand in demands().values() {
            let mut listing = Listing::full(collector, demand, &Reach::Cluster);
            let mut found = false;
            manifests.for_each(&demand.gvk, &mut |object| {
                found = true;
                listing.accept(&Sighting::of(object));
            })?;
            listing.finish();
            if !found {
                note(format_args!("warning: the input holds no {}", demand.gvk));
            }
        }
        Ok(plan)
    }

    /// A digest of the files' names, sizes and times; `None` while they cannot be read.
    pub fn fingerprint(&self) -> Option<u64> {
        fingerprint(&self.inputs).ok()
    }

    /// Waits until the files differ from `seen` and have stopped changing.
    pub async fn changed(&self, seen: &mut Option<u64>) {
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

//! A session that goes on following its source.

use std::sync::Arc;

use kollect_engine::{Backends, Collector, Plan, Task};
use tokio::sync::watch;

use super::{Failure, Session, Source};

/// Its collector is kept up to date until it is dropped.
pub struct Live {
    /// As in [`Session`].
    pub context: String,
    /// As [`Session::cluster_name`].
    pub cluster_name: String,
    /// A target whose first lists are still running has `listing` in its report.
    pub collector: Collector,
    /// Changes with the namespaces, which a cluster inventory's members depend on.
    pub plan: watch::Receiver<Plan>,
    /// As in [`Session`].
    pub backends: Arc<dyn Backends>,
    _source: Task,
}

impl Session {
    /// It fails only at the start. Later faults are outlasted, and show in the targets' reports.
    pub async fn follow(self) -> Result<Live, Failure> {
        let cluster_name = self.cluster_name().to_owned();
        let Self { context, config, plan, collector, backends, source, .. } = self;
        let (plans, plan) = watch::channel(plan);
        let outcome = match source {
            Source::Files(files) => files.follow(config, collector.clone(), plans),
            #[cfg(feature = "cluster")]
            Source::Cluster(options) => {
                super::cluster::follow(&options, config, collector.clone(), plans).await
            }
        };
        let failure = |cause| Failure { context: context.clone(), cause };
        let _source = outcome.map_err(failure)?;
        let first_plan = plan.borrow().clone();
        super::preview::check_sources(&backends, &first_plan, None).await.map_err(failure)?;
        Ok(Live { context, cluster_name, collector, plan, backends, _source })
    }
}

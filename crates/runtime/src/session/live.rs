//! A session that goes on following its source, and exports what changes.

use std::sync::Arc;
use std::time::Duration;

use kollect_engine::Bindings;

use super::{Failure, Session, Source};
use crate::pipeline::Pipeline;
use crate::state::PipelineState;

const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(10);

/// Gives the pipeline what has changed in the source besides a cluster's objects.
type Poll = Box<dyn FnMut(&mut Pipeline) + Send>;

/// A session that collects and exports until it is stopped or dropped.
pub struct Live {
    /// Its context and state.
    pub session: Session,
    poll: Poll,
}

impl Session {
    /// Starts following. It fails only at the start: later faults are outlasted, and show in the
    /// health.
    pub async fn follow(mut self) -> Result<Live, Failure> {
        match self.start().await {
            Ok(poll) => Ok(Live { session: self, poll }),
            Err(cause) => Err(Failure { context: self.context, cause }),
        }
    }

    async fn start(&mut self) -> anyhow::Result<Poll> {
        let poll: Poll = match &self.source {
            Source::Files(files) => Box::new(files.clone().follow(&mut self.pipeline)?),
            #[cfg(feature = "cluster")]
            Source::Cluster(to) => Box::new(super::cluster::follow(to, &mut self.pipeline).await?),
        };
        self.check_owners(false).await?;
        let bindings = Bindings::new(self.state().collector.clone(), self.sinks.clone());
        self.pipeline.start_exporting(bindings);
        Ok(poll)
    }
}

impl Live {
    /// Takes in changed files and Namespaces, and starts the exports that are ready. Call it
    /// several times a second.
    pub fn refresh(&mut self) -> &Arc<PipelineState> {
        (self.poll)(&mut self.session.pipeline);
        self.session.pipeline.reconcile();
        self.session.state()
    }

    /// Stops collecting, sends what is waiting, and gives the last state.
    pub async fn stop(mut self) -> Arc<PipelineState> {
        drop(self.poll);
        self.session.pipeline.stop_exporting(SHUTDOWN_PATIENCE).await;
        Arc::clone(self.session.state())
    }
}

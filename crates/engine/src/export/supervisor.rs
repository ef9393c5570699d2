//! Starts a binding afresh after a panic, which a backend's library may raise as well as our code.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use tokio::sync::watch;

use super::binding::{Binding, Shared};
use super::{BindingReport, BindingState};
use crate::{BindingPlan, Problem, reason};

const PAUSE_AFTER_PANIC: Duration = Duration::from_secs(30);

/// Runs a binding. After a panic it reports that and starts a new one, so that a report of success
/// does not stand for ever.
pub(super) async fn run(
    shared: Shared,
    plans: watch::Receiver<Arc<BindingPlan>>,
    report: watch::Sender<BindingReport>,
) {
    while panics(Binding::new(shared.clone(), plans.clone(), report.clone()).run()).await {
        let message = "the export crashed and is tried again; please report it, with the log";
        let state = BindingState::Failed(Problem::new(reason::RECONCILE_PANIC, message));
        report.send_modify(|report| _ = report.update(state, plans.borrow().generation, None));
        shared.news.send_replace(());
        tokio::time::sleep(PAUSE_AFTER_PANIC).await;
    }
}

async fn panics(work: impl Future<Output = ()>) -> bool {
    let mut work = pin!(work);
    poll_fn(|context| match catch_unwind(AssertUnwindSafe(|| work.as_mut().poll(context))) {
        Ok(progress) => progress.map(|()| false),
        Err(_) => Poll::Ready(true),
    })
    .await
}

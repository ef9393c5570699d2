//! A KollectConnectionTest's status.

use kollect_api::ConnectionTestStatus;
use kollect_engine::{Key, format_time};
use kollect_runtime::status::conditions::{CONNECTION_VERIFIED, Conditions, READY};

use super::View;
use crate::resources::Resource;

pub(super) fn status(
    view: &View,
    key: &Key,
    resource: &Resource,
    stored: &ConnectionTestStatus,
) -> Option<ConnectionTestStatus> {
    let finished = view.tests.finished(key)?;
    let mut conditions = Conditions::new(resource.metadata.generation, &stored.conditions);
    let passed = "the connection test passed";
    match &finished.result {
        Ok(()) => conditions.set(CONNECTION_VERIFIED, true, "ConnectionOK", passed),
        Err(problem) => conditions.set_problem(CONNECTION_VERIFIED, false, problem),
    }
    let profile_problem = view.pipeline.plan.tests.get(key)?.profile_problem.as_ref();
    match finished.result.as_ref().err().or(profile_problem) {
        None => conditions.set(READY, true, "ProbeSucceeded", passed),
        Some(problem) => conditions.set_problem(READY, false, problem),
    }
    Some(ConnectionTestStatus {
        conditions: conditions.finish(),
        observed_generation: Some(resource.metadata.generation),
        completed: true,
        completed_at: format_time(finished.at),
        latency_ms: finished.latency.and_then(|latency| latency.as_millis().try_into().ok()),
    })
}

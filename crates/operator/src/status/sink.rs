//! The status of the three sink kinds.

use kollect_api::{Condition, Preview, SinkStatus};
use kollect_engine::{Problem, reason};
use kollect_runtime::status::conditions::{CONNECTION_VERIFIED, Conditions, READY, now};

use super::View;
use crate::resources::{Id, Resource};

const UNTESTED: &str = "the settings are valid; spec.connectionTest is off";

pub(super) fn status(
    view: &View,
    id: &Id,
    resource: &Resource,
    stored: &SinkStatus,
) -> Option<SinkStatus> {
    let preview = view.previews.get(id).map(|fresh| {
        let dated = |rendered_at: String| Preview { rendered_at, ..fresh.clone() };
        let same = stored.preview.clone().filter(|old| *old == dated(old.rendered_at.clone()));
        same.unwrap_or_else(|| dated(now()))
    });
    let conditions = conditions(view, id, resource, stored);
    (conditions.is_some() || preview != stored.preview).then(|| SinkStatus {
        conditions: conditions.unwrap_or_else(|| stored.conditions.clone()),
        preview,
        operator: None,
    })
}

/// `None` while there is no verdict yet.
fn conditions(
    view: &View,
    id: &Id,
    resource: &Resource,
    stored: &SinkStatus,
) -> Option<Vec<Condition>> {
    let sink = view.pipeline.plan.sinks.get(&(id.0.sink_family()?, id.1.clone()))?;
    let mut conditions = Conditions::new(resource.metadata.generation, &stored.conditions);
    let mut fail = |problem: &Problem| {
        conditions.degrade(problem);
        conditions.set_problem(CONNECTION_VERIFIED, false, problem);
    };
    match (sink, view.probes.result(id)) {
        (Err(problem), _) if problem.reason == reason::SECRET_PENDING => return None,
        (Ok(_), Some(None)) => return None,
        (Err(problem), _) => fail(problem),
        (Ok(_), Some(Some(Err(problem)))) => fail(&problem),
        (Ok(_), Some(Some(Ok(())))) => {
            for type_ in [READY, CONNECTION_VERIFIED] {
                conditions.set(type_, true, "ConnectionOK", "the connection test passed");
            }
        }
        (Ok(_), None) => conditions.set(READY, true, "Valid", UNTESTED),
    }
    let tls = sink.as_ref().ok().and_then(|sink| sink.spec.tls.as_ref());
    if tls.is_some_and(|tls| tls.insecure_skip_verify) {
        let message =
            "the server's identity is not checked; give tls.caBundle or tls.caSecretRef instead";
        conditions.set("TLSInsecure", true, "InsecureSkipVerify", message);
    }
    conditions.warn(resource.findings.warnings.iter().map(ToString::to_string).collect());
    Some(conditions.finish())
}

//! The status of the three sink kinds.

use kollect_api::SinkStatus;
use kollect_engine::{Problem, reason};

use super::View;
use super::conditions::{Conditions, READY};
use crate::resources::{Id, Resource};

const CONNECTION_VERIFIED: &str = "ConnectionVerified";

pub(super) fn status(
    view: &View<'_>,
    id: &Id,
    resource: &Resource,
    stored: &SinkStatus,
) -> Option<SinkStatus> {
    let (_, sink) =
        view.plan.sinks.iter().find(|((family, key), _)| family.kind() == id.0 && *key == id.1)?;
    let mut conditions = Conditions::new(resource, &stored.conditions);
    let mut fail = |problem: &Problem| {
        conditions.degrade(problem);
        conditions.set_problem(CONNECTION_VERIFIED, false, problem);
    };
    match (sink, view.probes.outcome(id)) {
        (Err(problem), _) if problem.reason == reason::SECRET_PENDING => return None,
        (Ok(_), Some(None)) => return None,
        (Err(problem), _) => fail(problem),
        (Ok(_), Some(Some(Err(error)))) => {
            fail(&Problem::new("ConnectionTestFailed", error.message))
        }
        (Ok(_), Some(Some(Ok(())))) => {
            for type_ in [READY, CONNECTION_VERIFIED] {
                conditions.set(type_, true, "ConnectionOK", "the connection test passed");
            }
        }
        (Ok(_), None) => conditions.set(
            READY,
            true,
            "Valid",
            "the settings are valid; spec.connectionTest is off",
        ),
    }
    if sink
        .as_ref()
        .is_ok_and(|sink| sink.spec.tls.as_ref().is_some_and(|tls| tls.insecure_skip_verify))
    {
        let message =
            "the server's identity is not checked; give tls.caBundle or tls.caSecretRef instead";
        conditions.set("TLSInsecure", true, "InsecureSkipVerify", message);
    }
    conditions.warn(resource.findings.warnings.iter().map(ToString::to_string).collect());
    Some(SinkStatus { conditions: conditions.finish(), preview: None })
}

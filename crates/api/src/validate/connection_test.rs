//! Rules for KollectConnectionTest.

use super::{Limits, Verdict};
use crate::{KollectConnectionTest, SinkFamily};

pub(crate) fn check(test: &KollectConnectionTest, _: &Limits, verdict: &mut Verdict) {
    let sink = &test.spec.sink_ref;
    let members = [&sink.snapshot_sink_ref, &sink.database_sink_ref, &sink.event_sink_ref];
    let mut set = SinkFamily::ALL.into_iter().zip(members).filter(|(_, name)| !name.is_empty());
    match (set.next(), set.next()) {
        (Some((family, name)), None) => {
            verdict.plain_name(&format!("spec.sinkRef.{family}SinkRef"), name);
        }
        _ => verdict.error(
            "spec.sinkRef",
            "must set exactly one of snapshotSinkRef, databaseSinkRef and eventSinkRef",
        ),
    }
    if !test.spec.profile_ref.is_empty() {
        verdict.plain_name("spec.profileRef", &test.spec.profile_ref);
    }
}

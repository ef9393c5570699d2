//! Events mark transitions only, so an idle operator records none.

use kollect_api::{Condition, ConditionStatus, Kind};
use kollect_runtime::status::conditions::{DEGRADED, READY, SHARD_WARNING, SINK_REACHABLE, find};

use crate::writer::Event;

/// What a change of conditions deserves.
pub(super) fn of(kind: Kind, before: &[Condition], now: &[Condition]) -> Vec<Event> {
    if !kind.is_target() && !kind.is_inventory() {
        return Vec::new();
    }
    let had = |reason: &str| faults(kind, before).any(|fault| fault.reason == reason);
    let new = faults(kind, now).filter(|fault| !had(&fault.reason));
    let mut events = Vec::from_iter(new.map(|fault| Event::warning(&fault.reason, &fault.message)));
    if let (None, Some(ready)) = (healthy(kind, before), healthy(kind, now)) {
        let reason = if ready.reason == "Exported" { "ExportSucceeded" } else { &ready.reason };
        events.push(Event { is_warning: false, ..Event::warning(reason, &ready.message) });
    }
    events
}

fn faults(kind: Kind, conditions: &[Condition]) -> impl Iterator<Item = &Condition> {
    let degraded = find(conditions, DEGRADED);
    // A degraded inventory has said all there is to say about its sinks.
    let unreachable = unreachable(conditions).filter(|_| kind.is_target() || degraded.is_none());
    [degraded, unreachable, find(conditions, SHARD_WARNING)].into_iter().flatten()
}

fn unreachable(conditions: &[Condition]) -> Option<&Condition> {
    find(conditions, SINK_REACHABLE).filter(|it| it.status == ConditionStatus::False)
}

/// The `Ready` condition, if all is well.
fn healthy(kind: Kind, conditions: &[Condition]) -> Option<&Condition> {
    let is_well = faults(kind, conditions).all(|fault| fault.type_ == SHARD_WARNING);
    find(conditions, READY).filter(|ready| is_well && ready.status == ConditionStatus::True)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each condition is `Type/Status/Reason`, and each Event `Reason`, with `!` for a warning.
    fn events(kind: Kind, before: &[&str], now: &[&str]) -> Vec<String> {
        let condition = |text: &&str| {
            let parts = Vec::from_iter(text.split('/'));
            let fields = json!({
                "type": parts[0], "status": parts[1], "reason": parts[2],
                "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z",
            });
            serde_json::from_value::<Condition>(fields).unwrap()
        };
        let [before, now] = [before, now].map(|all| Vec::from_iter(all.iter().map(condition)));
        let name = |event: Event| event.reason + if event.is_warning { "!" } else { "" };
        of(kind, &before, &now).into_iter().map(name).collect()
    }

    #[test]
    fn each_transition_is_told_once() {
        let large = ["Ready/True/Exported", "ExportShardWarning/True/ApproachingExportCap"];
        assert_eq!(
            events(Kind::Inventory, &[], &large),
            ["ApproachingExportCap!", "ExportSucceeded"]
        );
        assert_eq!(events(Kind::Inventory, &large, &large), [""; 0]);
        let down = ["Degraded/True/Progressing", "SinkReachable/False/ExportFailed", large[1]];
        assert_eq!(events(Kind::Inventory, &large, &down), ["Progressing!"]);
        assert_eq!(events(Kind::Inventory, &down, &large), ["ExportSucceeded"]);

        let well = ["Ready/True/Collecting"];
        let ailing = ["Degraded/True/ScopeForbidden", "SinkReachable/False/SinkNotFound"];
        assert_eq!(events(Kind::Target, &well, &ailing), ["ScopeForbidden!", "SinkNotFound!"]);
        assert_eq!(events(Kind::Target, &ailing, &well), ["Collecting"]);
    }
}

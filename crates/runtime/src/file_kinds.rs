//! Lets patterns match the kinds that files hold.

use jiff::Timestamp;
use kollect_api::Gvk;
use kollect_engine::{Collector, Discovered, ServedKind};
use kollect_source::files::Manifests;

/// Tells the collector which kinds the files held at `time`. `wanted` is what they were read for.
///
/// Files hold an object at one version, which stands for any that a pattern asks for.
pub(crate) fn discover(
    collector: &Collector,
    manifests: &Manifests,
    wanted: &[Gvk],
    time: Timestamp,
) {
    let mut answer = Discovered::default();
    for found in manifests.kinds() {
        let asked = wanted.iter().filter(|it| it.matches_kind(&found.group, &found.kind));
        let versions = [&found].into_iter().chain(asked).filter(|it| it.version != Gvk::ANY);
        answer.kinds.extend(versions.map(|it| ServedKind {
            gvk: Gvk { version: it.version.clone(), ..found.clone() },
            plural: String::new(),
            namespaced: manifests.is_namespaced(&found),
        }));
    }
    let groups = collector.group_demands().borrow().clone();
    for (group, demand) in groups {
        collector.set_discovered(&group, demand.epoch, time, Ok(answer.clone()));
    }
}

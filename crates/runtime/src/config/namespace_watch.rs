//! Tells when the watch on Namespaces has failed for so long that a new one would go unnoticed.

use kollect_engine::{Problem, reason};
use kollect_source::cluster::{ApiError, MirrorEvent};

use super::input::Input;

/// One more than a kind's watch takes, so that an outage of the whole server is told by those.
const FAILURES_BEFORE_REPORT: u32 = 3;

/// The failures of the watch on Namespaces since it last listed them.
#[derive(Default)]
pub struct NamespaceWatch {
    failures: u32,
    problem: Option<Problem>,
}

impl NamespaceWatch {
    /// Takes the watch's next event.
    pub fn note(&mut self, event: &MirrorEvent) {
        let MirrorEvent::Failed(error) = event else { return *self = Self::default() };
        self.failures = self.failures.saturating_add(1);
        if self.failures >= FAILURES_BEFORE_REPORT || matches!(error, ApiError::Silent(_)) {
            let cause = error.problem(&Input::Namespaces.to_string());
            let reason = match cause.reason {
                same @ (reason::CLUSTER_UNREACHABLE | reason::UNAUTHORIZED) => same,
                _ => reason::SOURCE_UNREADABLE,
            };
            let message = format!("{cause}. Until then, new and changed namespaces go unnoticed");
            self.problem = Some(Problem::new(reason, message));
        }
    }

    /// The collector's source error. Set it after the plan has the Namespaces of these events.
    pub fn problem(&self) -> Option<Problem> {
        self.problem.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_count_only_while_no_list_succeeds() {
        let failed = MirrorEvent::Failed(ApiError::Status { code: 403, message: String::new() });
        let (listed, mut watch) = (MirrorEvent::Listed(Vec::new()), NamespaceWatch::default());
        let events = [&failed, &failed, &listed, &failed, &failed, &failed, &failed, &listed];
        let reported = events.map(|event| {
            watch.note(event);
            watch.problem().is_some()
        });
        assert_eq!(reported, [false, false, false, false, false, true, true, false]);
    }
}

//! The coverage of each cluster over time.

use std::time::Duration;

use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, SinkError, SourceCoverage};
use kollect_sinks::{Entry, Field, Store, Window};
use serde::Serialize;

use super::causes;
use crate::Question;

/// A time in which a source of a cluster had one state. Those of several sources may overlap.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct CoverageSpan {
    /// The cluster label, or empty.
    pub cluster: String,
    /// The state.
    pub state: CoverageState,
    /// Why it was not whole, with the remedy.
    pub cause: Option<String>,
    /// Its start.
    pub from: Timestamp,
    /// Its end.
    pub to: Timestamp,
}

/// The spans from `since` to the question's time, by cluster and with the worst state last.
pub async fn coverage_spans(
    store: &dyn Store,
    question: &Question,
    since: Timestamp,
) -> Result<Vec<CoverageSpan>, SinkError> {
    let (now, filter, mut spans) = (Timestamp::now(), question.filter(), Vec::new());
    let until = question.at.unwrap_or(now);
    for entry in store.periods(Window { since, until, with_pods: false }).await? {
        let Entry { cluster, value: (target, mut period), .. } = entry;
        let is_wanted = target.is_empty() || filter.admits(&Field::Target, &target);
        if !is_wanted || !filter.admits(&Field::Cluster, &cluster) {
            continue;
        }
        period.coverage.narrow(|namespace| filter.admits(&Field::Namespace, namespace));
        let mut add = |coverage: Coverage, from: Timestamp, to: Timestamp| {
            let (state, source) =
                (coverage.state, SourceCoverage { coverage, ..Default::default() });
            let (cause, from, to) =
                (causes(&source).into_iter().next(), from.max(since), to.min(until));
            spans.extend((from < to).then(|| CoverageSpan {
                cluster: cluster.clone(),
                state,
                cause,
                from,
                to,
            }));
        };
        let (coverage, end) = (period.coverage, period.valid_to.unwrap_or(now));
        // A writer that is silent has not ended its period, and a sample may become overdue in one.
        let aged = coverage.clone().at(end);
        let has_lapsed =
            aged.state != coverage.state && (coverage.is_sample || period.valid_to.is_none());
        let lapse = if has_lapsed { lapse(&coverage).max(period.valid_from) } else { end };
        add(coverage, period.valid_from, lapse);
        add(aged, lapse, end);
    }
    spans.sort();
    spans.dedup_by(|next, last| {
        let is_alike =
            (&next.cluster, next.state, &next.cause) == (&last.cluster, last.state, &last.cause);
        let joins = is_alike && next.from <= last.to;
        last.to = if joins { last.to.max(next.to) } else { last.to };
        joins
    });
    Ok(spans)
}

/// When coverage that was not confirmed again became stale.
fn lapse(coverage: &Coverage) -> Timestamp {
    let confirmed = coverage.confirmed_at.unwrap_or_default();
    let seconds = coverage.interval_seconds.filter(|_| coverage.is_sample).unwrap_or_default();
    let grace = Duration::try_from_secs_f64(seconds * f64::from(Coverage::INTERVALS));
    confirmed.checked_add(grace.unwrap_or_default()).unwrap_or(confirmed)
}

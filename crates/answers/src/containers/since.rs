//! Since when a workload has had an image without a break.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_engine::SinkError;
use kollect_sinks::{ContainerQuery, Field, POD, Search, Store, When, Window};

use super::pattern::ImagePattern;
use super::version::Match;
use super::workloads::{Container, Found, Span, Workloads};

/// The most rows for which the history of Pods is read. A mesh's sidecar may be in millions of them.
const MOST_TRACED: usize = 5000;

/// What tells the rows of `where` apart, in the order in which they are sorted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct UseKey {
    pub cluster: String,
    pub namespace: String,
    pub kind: String,
    pub name: String,
    pub container: Option<String>,
    pub image: String,
}

impl UseKey {
    pub fn new(found: &Found<'_>, container: &Container) -> Self {
        Self {
            cluster: found.cluster.to_owned(),
            namespace: found.namespace.to_owned(),
            kind: found.kind.to_owned(),
            name: found.name.to_owned(),
            container: container.name.clone(),
            image: container.image.clone(),
        }
    }
}

/// The rows whose times are wanted.
pub(super) struct Sought<'a> {
    /// In order.
    pub keys: Vec<&'a UseKey>,
    /// The names of the objects that ask for their images.
    pub askers: BTreeSet<String>,
    /// Whether a container that only Pods have, such as a mesh's proxy, can do without a time.
    pub only_asked: bool,
}

/// The time for each key that the history has up to the time of `query`. It also counts the keys
/// that it gave up on.
///
/// Pods have most of the versions, so theirs are read only where the workload's do not settle it:
/// where it does not ask for the image, or did so before a break that Pods may have bridged.
pub(super) async fn find(
    store: &dyn Store,
    query: &ContainerQuery,
    pattern: &ImagePattern,
    Sought { keys, askers, only_asked }: Sought<'_>,
) -> Result<(Vec<Option<Timestamp>>, usize), SinkError> {
    // A writer's clock may be ahead, so the present has no end.
    let until = if let When::At(time) = query.when { time } else { Timestamp::MAX };
    let past = ContainerQuery { when: When::Until(until), ..query.clone() };
    let mut spans = BTreeMap::from_iter(keys.into_iter().map(|key| (key, Vec::new())));
    if !askers.is_empty() {
        let query = ContainerQuery { search: Search::Names(askers), ..past.clone() };
        add_spans(&Workloads::read(store, &query, None).await?, pattern, &mut spans);
    }

    let is_open = |spans: &mut Vec<Span>| {
        !(only_asked && spans.is_empty())
            && start(spans, until).is_none_or(|since| spans.iter().any(|span| span.0 < since))
    };
    let open = Vec::from_iter(spans.iter_mut().filter_map(|(key, it)| is_open(it).then_some(*key)));
    let gives_up = open.len() > MOST_TRACED;
    if gives_up {
        open.iter().for_each(|key| spans.get_mut(key).into_iter().for_each(Vec::clear));
    } else if !open.is_empty() {
        let filter = (past.filter.clone().with(Field::Kind, [POD]))
            .with(Field::Cluster, open.iter().map(|key| &key.cluster))
            .with(Field::Namespace, open.iter().map(|key| &key.namespace));
        let pods = Workloads::read(store, &ContainerQuery { filter, ..past }, None).await?;
        add_spans(&pods, pattern, &mut spans);
    }
    let times = spans.values_mut().map(|spans| start(spans, until)).collect();
    let window = Window { since: until, until, with_pods: false };
    let has_history = async || store.periods(window).await.is_ok_and(|it| !it.is_empty());
    Ok((times, if gives_up && has_history().await { open.len() } else { 0 }))
}

fn add_spans(past: &Workloads, pattern: &ImagePattern, to: &mut BTreeMap<&UseKey, Vec<Span>>) {
    for found in past.iter() {
        for container in found.containers.iter().filter(|it| pattern.judge(it) != Match::No) {
            if let Some(spans) = to.get_mut(&UseKey::new(&found, container)) {
                spans.extend(found.spans);
            }
        }
    }
}

/// The start of the unbroken run of spans that lasts beyond `until`, if there is one.
fn start(spans: &mut [Span], until: Timestamp) -> Option<Timestamp> {
    spans.sort_unstable();
    let joined = spans.iter().copied().reduce(|run, next| match run.1 {
        Some(end) if end < next.0 => next,
        end => (run.0, end.zip(next.1).map(|(a, b)| a.max(b))),
    });
    joined.filter(|(_, end)| end.is_none_or(|end| end > until)).map(|(start, _)| start)
}

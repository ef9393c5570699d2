//! What a person should know of an answer, although it makes the answer no less whole.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use kollect_engine::{CoverageState, NamespaceLimits, SourceCoverage, format_time, summarize};
use kollect_sinks::PastGap;

use super::words::{span, subject};

/// The most sets of left-out namespaces that a note spells out.
const MOST_LIMITS: usize = 2;

/// A line for each kind of thing to know. `namespace` is the only one that was asked about.
pub(super) fn of(
    sources: &[SourceCoverage],
    began_later: &BTreeSet<String>,
    namespace: Option<&str>,
    at: Timestamp,
) -> Vec<String> {
    let later = (!began_later.is_empty()).then(|| {
        let clusters = summarize(began_later.iter().map(|it| subject(it)), ", ");
        format!("{clusters} began to report only after that time")
    });
    let notes = [samples(sources, at), unrecorded(sources), later, left_out(sources, namespace)];
    notes.into_iter().flatten().collect()
}

pub(super) fn past_gaps(gaps: &[PastGap]) -> Option<String> {
    let end = format_time(gaps.iter().map(|gap| gap.ended_at).max()?);
    let clusters = summarize(BTreeSet::from_iter(gaps.iter().map(|it| subject(&it.cluster))), ", ");
    Some(format!(
        "the history of {clusters} may lack versions from before {end}; the table \
         `_coverage_history` has the times and causes"
    ))
}

fn clusters<'a>(sources: impl Iterator<Item = &'a SourceCoverage>) -> BTreeSet<&'a str> {
    sources.map(|source| subject(&source.cluster)).collect()
}

fn samples(sources: &[SourceCoverage], at: Timestamp) -> Option<String> {
    let samples = sources.iter().filter(|SourceCoverage { coverage, .. }| {
        coverage.state == CoverageState::Sampled
            || coverage.state == CoverageState::Partial && coverage.is_sample
    });
    let oldest = samples.clone().filter_map(|source| source.coverage.confirmed_at).min()?;
    let (clusters, time) = (clusters(samples), format_time(oldest));
    let verb = if clusters.len() == 1 { "is" } else { "are samples, the oldest" };
    let age = span(oldest, at);
    Some(format!("{} {verb} as of {time} ({age} old)", summarize(clusters, ", ")))
}

fn unrecorded(sources: &[SourceCoverage]) -> Option<String> {
    let is_unrecorded = |it: &&SourceCoverage| it.coverage.state == CoverageState::Unrecorded;
    let clusters = summarize(clusters(sources.iter().filter(is_unrecorded)), ", ");
    (!clusters.is_empty())
        .then(|| format!("coverage is unrecorded for {clusters}, so a gap there would not show"))
}

fn left_out(sources: &[SourceCoverage], namespace: Option<&str>) -> Option<String> {
    // Tenants may each have a target of one name, for their own namespaces.
    let takes_it = |it: &&SourceCoverage| {
        namespace.is_some_and(|namespace| !it.coverage.limits.leaves_out(namespace))
    };
    let taken = sources.iter().filter(takes_it).map(|it| (&it.cluster, &it.target));
    let (taken, mut targets) = (BTreeSet::from_iter(taken), BTreeMap::<_, BTreeSet<_>>::new());
    for SourceCoverage { cluster, target, coverage, .. } in sources {
        let words = match namespace {
            None => coverage.limits.to_string(),
            Some(name) if !taken.contains(&(cluster, target)) => format!("namespace {name}"),
            Some(name) if coverage.limits.leaves_out(name) => continue,
            // Whether a selector matches the namespace is not recorded.
            Some(_) => {
                let namespace_selectors = coverage.limits.namespace_selectors.clone();
                NamespaceLimits { namespace_selectors, ..NamespaceLimits::default() }.to_string()
            }
        };
        if !words.is_empty() {
            targets.entry(words).or_default().insert((target, cluster));
        }
    }
    let several = clusters(sources.iter()).len();
    let phrase = |(words, sources): (&String, &BTreeSet<(&String, &String)>)| {
        let names = BTreeSet::from_iter(sources.iter().map(|it| it.0));
        let (noun, verb) =
            if names.len() == 1 { ("target", "leaves") } else { ("targets", "leave") };
        let clusters = BTreeSet::from_iter(sources.iter().map(|it| subject(it.1)));
        let of = (clusters.len() < several).then(|| format!(" of {}", summarize(clusters, ", ")));
        format!("{noun} {}{} {verb} out {words}", summarize(names, ", "), of.unwrap_or_default())
    };
    let mut phrases = Vec::from_iter(targets.iter().take(MOST_LIMITS).map(phrase));
    if targets.len() > MOST_LIMITS {
        phrases.push("`kollect status --format json` has the rest".to_owned());
    }
    (!phrases.is_empty()).then(|| format!("by design, {}", phrases.join("; ")))
}

//! What an answer covers: the sources that its question needs, each in the state that counts for it.

mod notes;
mod spans;
mod words;

use std::collections::BTreeSet;

use jiff::Timestamp;
use kollect_engine::{
    Coverage, CoverageState, Gap, Row, SinkError, SourceCoverage, format_time, reason,
};
use kollect_sinks::{CONTAINERS, Field, PastGap, StoredCoverage};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

pub use self::spans::{CoverageSpan, coverage_spans};
pub use self::words::causes;
pub(crate) use self::words::{count, subject};
use crate::Question;

/// What an answer covers.
#[derive(Debug)]
pub struct AnswerCoverage {
    /// The time that the answer is about.
    pub at: Timestamp,
    /// By cluster, inventory and target. One that stands for something missing has no inventory.
    pub sources: Vec<SourceCoverage>,
    /// What a person should know even of a whole answer.
    pub notes: Vec<String>,
    /// The time up to which changes were left out, since they were too many to hold.
    pub dropped_until: Option<Timestamp>,
    is_past: bool,
}

impl AnswerCoverage {
    /// Narrows what a store has recorded to a question, and adds what that needs and the store
    /// lacks. `at` is the question's time, or else when the record was read.
    pub fn new(
        recorded: Result<StoredCoverage, SinkError>,
        question: &Question,
        at: Timestamp,
    ) -> Self {
        let is_past = question.at.is_some();
        let StoredCoverage { mut sources, mut began_later } = match recorded {
            Ok(recorded) => recorded,
            Err(error) => {
                let message = format!("its coverage cannot be read: {error}");
                let sources = vec![missing("", "", reason::SOURCE_UNREADABLE, message)];
                return Self { at, sources, notes: Vec::new(), dropped_until: None, is_past };
            }
        };
        let filter = question.filter();
        sources.retain(|source| filter.admits(&Field::Cluster, &source.cluster));
        began_later.retain(|cluster| filter.admits(&Field::Cluster, cluster));
        let reporting = BTreeSet::from_iter(sources.iter().map(|source| source.cluster.clone()));
        sources.retain(|it| is_of_every_target(it) || filter.admits(&Field::Target, &it.target));
        for SourceCoverage { coverage, .. } in &mut sources {
            coverage.narrow(|namespace| filter.admits(&Field::Namespace, namespace));
            question.max_age.into_iter().for_each(|limit| coverage.limit_age(limit, at));
        }

        let needed = |field| filter.values(&field).into_iter().flatten();
        let present = BTreeSet::from_iter(sources.iter().map(|it| (&it.cluster, &it.target)));
        let (mut lacking, every_target) = (Vec::new(), String::new());
        for cluster in reporting.iter().filter(|it| !present.contains(&(*it, &every_target))) {
            for target in needed(Field::Target).filter(|it| !present.contains(&(cluster, *it))) {
                let message = "the cluster reports no such target; add it to an inventory of this \
                               sink there, or leave the cluster out with --cluster";
                lacking.push(missing(cluster, target, reason::TARGET_MISSING, message));
            }
        }
        for cluster in needed(Field::Cluster).filter(|it| !reporting.contains(*it)) {
            let message = match began_later.contains(cluster) {
                true => "it began to report only after that time; ask about a later one",
                false => "nothing has this cluster label; `kollect status` lists those there are",
            };
            lacking.push(missing(cluster, "", reason::NOT_REPORTED, message));
        }
        sources.append(&mut lacking);
        if sources.is_empty() {
            let message = "no cluster has exported here; check that this is the right sink";
            sources.push(missing("", "", reason::NOT_REPORTED, message));
        }
        sources.sort_by(|a, b| name(a).cmp(&name(b)));
        let notes = notes::of(&sources, &began_later, question.source.namespace.as_deref(), at);
        let mut covered = Self { at, sources, notes, dropped_until: None, is_past };
        if !question.teams.is_empty() {
            covered.require_teams();
        }
        covered
    }

    /// Whether nothing that the question needs is missing or old.
    pub fn is_whole(&self) -> bool {
        self.faulty().next().is_none()
    }

    /// What is missing, by cluster, in one line of bounded length. `None` if the answer is whole.
    pub fn summary(&self) -> Option<String> {
        (!self.is_whole()).then(|| words::summary(&self.sources, self.at, self.is_past))
    }

    /// The cause and the remedy for the first source that is not whole.
    pub fn first_cause(&self) -> Option<String> {
        let source = self.faulty().next()?;
        Some(format!("{}{}", words::prefix(source), causes(source).first()?))
    }

    /// The member `coverage` of an answer in JSON.
    pub fn to_json(&self) -> Value {
        let sources = Vec::from_iter(self.sources.iter().map(source_json));
        json!({"whole": self.is_whole(), "at": self.at, "sources": sources, "notes": self.notes})
    }

    /// Notes that the versions of some times may be missing. Every restart of a writer leaves such
    /// a time, and the statement may not ask about it, so the answer stays whole.
    pub(crate) fn note_past_gaps(&mut self, mut gaps: Vec<PastGap>, question: &Question) {
        let filter = question.filter();
        gaps.retain(|PastGap { cluster, target, .. }| {
            filter.admits(&Field::Cluster, cluster)
                && (target.is_empty() || filter.admits(&Field::Target, target))
        });
        self.notes.extend(notes::past_gaps(&gaps));
    }

    /// Adds that something could not be read, so that any row of a cluster may be missing. The empty
    /// label stands for every cluster.
    pub fn add_damage(&mut self, cluster: &str, message: &str) {
        let found = self.sources.binary_search_by(|other| name(other).cmp(&[cluster, "", ""]));
        let place = found.unwrap_or_else(|place| {
            let source = SourceCoverage { cluster: cluster.to_owned(), ..Default::default() };
            self.sources.insert(place, source);
            place
        });
        let coverage = &mut self.sources[place].coverage;
        // What it reported may be just what is damaged.
        coverage.gaps.retain(|gap| gap.reason != reason::NOT_REPORTED);
        coverage.add_gap(Gap::new(reason::SOURCE_UNREADABLE, message));
    }

    /// Whether a row that the answer lacks may lie in a gap. Without `cluster`, in any cluster.
    ///
    /// If no target has the name of the row's, those that `may_stand_in` accepts could hold it.
    pub(crate) fn may_lack(
        &self,
        cluster: Option<&str>,
        row: &Row,
        may_stand_in: impl Fn(&str) -> bool,
    ) -> bool {
        let sources = cluster.map_or(&self.sources[..], |it| self.of(it));
        let has_target = sources.iter().any(|source| source.target == row.target_name());
        let is_blanket = |it: &&SourceCoverage| it.inventory.is_empty() && it.target.is_empty();
        let may_hold = |it: &&SourceCoverage| {
            is_of_every_target(it)
                || it.target == row.target_name()
                || !has_target && may_stand_in(&it.target)
        };
        let mut sources =
            sources.iter().filter(may_hold).chain(self.of("").iter().filter(is_blanket));
        sources.any(|it| may_lack(&it.coverage, |gap| lies_in(row, gap)))
    }

    /// Whether a cluster has a gap in a namespace. `None` stands for any.
    pub(crate) fn has_gap(&self, cluster: Option<&str>, namespace: Option<&str>) -> bool {
        let is_meant = |it: &&SourceCoverage| {
            cluster.is_none_or(|cluster| it.cluster == cluster) || name(it) == ["", "", ""]
        };
        let concerns =
            |gap: &Gap| gap.namespace.as_deref().zip(namespace).is_none_or(|(a, b)| a == b);
        self.faulty().filter(is_meant).any(|it| may_lack(&it.coverage, concerns))
    }

    /// Whether each source of a cluster leaves a namespace out by design.
    pub(crate) fn leaves_out(&self, cluster: &str, namespace: &str) -> bool {
        self.of(cluster).iter().all(|it| it.coverage.limits.leaves_out(namespace))
    }

    fn of(&self, cluster: &str) -> &[SourceCoverage] {
        let rest = &self.sources[self.sources.partition_point(|it| *it.cluster < *cluster)..];
        &rest[..rest.partition_point(|it| it.cluster == cluster)]
    }

    /// The labels of the clusters that the question is about.
    pub fn clusters(&self) -> BTreeSet<&str> {
        let named = self.sources.iter().filter(|it| name(it) != ["", "", ""]);
        named.map(|it| it.cluster.as_str()).collect()
    }

    /// Adds a gap to each cluster that is not among those with Pods.
    pub(crate) fn require_pods(&mut self, with_pods: &BTreeSet<String>) {
        let message =
            "only Pods tell which digest runs; ask a cluster, or add its Pods to the files";
        for SourceCoverage { cluster, target, coverage, .. } in &mut self.sources {
            if target == CONTAINERS && coverage.state.is_whole() && !with_pods.contains(cluster) {
                coverage.add_gap(Gap::new(reason::NO_PODS, message));
            }
        }
    }

    /// Adds a gap for each Namespace that a writer could not read, and whose team its rows lack.
    pub(crate) fn require_teams(&mut self) {
        for SourceCoverage { coverage, .. } in &mut self.sources {
            for name in coverage.unread_namespaces.clone() {
                let message = format!("the team of Namespace {name} is not seen; grant get on it");
                let gap = Gap::new(reason::NAMESPACE_UNREAD, message);
                coverage.add_gap(Gap { namespace: Some(name), ..gap });
            }
        }
    }

    /// The line that ends an answer: `totals`, which is a sentence without its full stop, and then
    /// how many of the clusters it covers.
    pub fn closing_line(&self, totals: &str) -> String {
        let clusters = Vec::from_iter(self.clusters());
        let whole = clusters.iter().filter(|it| !self.has_gap(Some(it), None)).count();
        let extent = match (&clusters[..], self.is_whole()) {
            ([only], true) => format!("Covers {} in full", subject(only)),
            ([only], false) => format!("Does not cover {} in full", subject(only)),
            ([], _) => "Covers no cluster".to_owned(),
            ([_, _], true) => "Covers both clusters".to_owned(),
            (all, true) => format!("Covers all {} clusters", all.len()),
            (all, false) if whole == 0 => format!("Covers none of {} clusters in full", all.len()),
            (all, false) => format!("Covers only {whole} of {} clusters in full", all.len()),
        };
        let time = self.is_past.then(|| format!(" at {}", format_time(self.at)));
        format!("{totals}. {extent}{}.", time.unwrap_or_default())
    }

    fn faulty(&self) -> impl Iterator<Item = &SourceCoverage> {
        self.sources.iter().filter(|source| !source.coverage.state.is_whole())
    }
}

impl Serialize for AnswerCoverage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json().serialize(serializer)
    }
}

/// Whether a gap concerns a row's namespace and kind.
pub(crate) fn lies_in(row: &Row, gap: &Gap) -> bool {
    gap.namespace.as_deref().is_none_or(|it| it == row.object().namespace())
        && gap.kind.as_deref().is_none_or(|it| it == row.gvk().kind)
}

/// Whether something may be missing, given which gaps concern it.
fn may_lack(coverage: &Coverage, concerns: impl Fn(&Gap) -> bool) -> bool {
    match coverage.state {
        CoverageState::Partial => coverage.gaps.is_empty() || coverage.gaps.iter().any(concerns),
        state => !state.is_whole(),
    }
}

/// One of the `sources` of an answer in JSON.
pub fn source_json(source: &SourceCoverage) -> Value {
    let SourceCoverage { cluster, inventory, target, coverage } = source;
    let mut object = json!(coverage.limits);
    let members = [
        ("cluster", json!(cluster)),
        ("inventory", json!(inventory)),
        ("target", json!(target)),
        ("state", json!(coverage.state)),
        ("confirmedAt", json!(coverage.confirmed_at)),
        ("gaps", json!(coverage.gaps)),
    ];
    members.into_iter().for_each(|(name, value)| object[name] = value);
    if !coverage.unread_namespaces.is_empty() {
        object["unreadNamespaces"] = json!(coverage.unread_namespaces);
    }
    object
}

/// Whether a source stands for targets that it does not name.
fn is_of_every_target(SourceCoverage { target, coverage, .. }: &SourceCoverage) -> bool {
    target.is_empty() && coverage.gaps.iter().all(|gap| gap.reason != reason::NO_TARGETS)
}

fn name(source: &SourceCoverage) -> [&str; 3] {
    [&source.cluster, &source.inventory, &source.target]
}

/// A source that stands for something that is not there.
fn missing(
    cluster: &str,
    target: &str,
    reason: &str,
    message: impl Into<String>,
) -> SourceCoverage {
    let coverage = Coverage::with_gap(CoverageState::Failed, Gap::new(reason, message));
    let (cluster, target) = (cluster.to_owned(), target.to_owned());
    SourceCoverage { cluster, inventory: String::new(), target, coverage }
}

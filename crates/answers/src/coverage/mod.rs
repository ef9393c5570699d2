//! What an answer covers: the sources that its question needs, each in the state that counts for it.

mod notes;
mod words;

use std::collections::BTreeSet;

use jiff::Timestamp;
use kollect_engine::{Coverage, CoverageState, Gap, Row, SinkError, SourceCoverage, reason};
use kollect_sinks::{Field, PastGap, StoredCoverage};
use serde_json::{Value, json};

pub use self::words::causes;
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
                return Self { at, sources, notes: Vec::new(), is_past };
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
        Self { at, sources, notes, is_past }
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

    /// Adds that something is damaged, so that any row of a cluster may be missing. The empty label
    /// stands for every cluster.
    pub(crate) fn add_damage(&mut self, cluster: &str, message: &str) {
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
        let of = |cluster: &str| {
            let rest = &self.sources[self.sources.partition_point(|it| *it.cluster < *cluster)..];
            &rest[..rest.partition_point(|it| it.cluster == cluster)]
        };
        let sources = cluster.map_or(&self.sources[..], of);
        let has_target = sources.iter().any(|source| source.target == row.target_name());
        let is_blanket = |it: &&SourceCoverage| it.inventory.is_empty() && it.target.is_empty();
        let may_hold = |it: &&SourceCoverage| {
            is_of_every_target(it)
                || it.target == row.target_name()
                || !has_target && may_stand_in(&it.target)
        };
        let covers = |gap: &Gap| {
            gap.namespace.as_deref().is_none_or(|it| it == row.object().namespace())
                && gap.kind.as_deref().is_none_or(|it| it == row.gvk().kind)
        };
        let mut sources = sources.iter().filter(may_hold).chain(of("").iter().filter(is_blanket));
        sources.any(|SourceCoverage { coverage, .. }| match coverage.state {
            CoverageState::Partial => coverage.gaps.is_empty() || coverage.gaps.iter().any(covers),
            state => !state.is_whole(),
        })
    }

    fn faulty(&self) -> impl Iterator<Item = &SourceCoverage> {
        self.sources.iter().filter(|source| !source.coverage.state.is_whole())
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

//! `bom`: a bill of materials of clusters, their workloads, and the images of those.

mod cyclonedx;
mod reference;

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use kollect_engine::{SinkError, summarize};
use kollect_extract::Image;
use kollect_sinks::{CONTAINERS, Store};

use super::workloads::{Found, Workloads, query_of, report_damage};
use crate::coverage::{count, subject};
use crate::source::Source;
use crate::{AnswerCoverage, Question};

/// A bill of materials. It serializes as CycloneDX 1.6, one component at a time.
pub struct Bom {
    /// What it covers.
    pub coverage: AnswerCoverage,
    /// A line for people: the totals, and how much it covers.
    pub summary: String,
    /// The flags that narrowed it, each without its dashes and with one value.
    narrowing: Vec<(&'static str, String)>,
    contents: Contents,
}

#[derive(Default)]
struct Contents {
    /// By cluster label, and then in the order of their namespaces, kinds and names.
    workloads: BTreeMap<String, Vec<Workload>>,
    /// Each as [`reference::in_full`] writes it.
    images: IndexSet<String>,
    with_pods: BTreeSet<String>,
    damaged: BTreeSet<String>,
}

struct Workload {
    namespace: String,
    kind: String,
    name: String,
    team: Option<String>,
    pods: u32,
    /// Places in [`Contents::images`].
    images: Vec<usize>,
}

/// An object of a workload, or those of its Pods that are alike.
struct Part<'a> {
    /// The cluster, the namespace, the kind and the name.
    workload: [&'a str; 4],
    inventory: &'a str,
    team: &'a str,
    pods: u32,
    /// Places among the pairs of image and digest that were seen, which a fleet repeats often.
    images: Vec<usize>,
}

impl Bom {
    /// Whether it has no workload.
    pub fn is_empty(&self) -> bool {
        self.contents.workloads.is_empty()
    }
}

/// Lists every workload that a question is about, with the images that it asks for or runs.
pub async fn bom(question: &Question) -> anyhow::Result<Bom> {
    let (mut source, mut contents) =
        (Source::open(question, &[CONTAINERS]).await?, Contents::default());
    while let Some(store) = source.next().await {
        contents.add(&*store, &source.question).await?;
    }
    let mut coverage = source.coverage()?;
    report_damage(&contents.damaged, &mut coverage);
    coverage.notes.extend(contents.notes());
    let summary = coverage.closing_line(&contents.totals());
    Ok(Bom { coverage, summary, narrowing: narrowing(question), contents })
}

fn narrowing(Question { clusters, teams, source, .. }: &Question) -> Vec<(&'static str, String)> {
    let selector = (!source.selector.is_empty()).then(|| source.selector.to_query());
    let flags = [
        ("cluster", &clusters[..]),
        ("namespace", source.namespace.as_slice()),
        ("team", teams),
        ("selector", selector.as_slice()),
    ];
    flags.iter().flat_map(|(flag, values)| values.iter().map(|it| (*flag, it.clone()))).collect()
}

impl Contents {
    async fn add(&mut self, store: &dyn Store, question: &Question) -> Result<(), SinkError> {
        let read = Workloads::read(store, &query_of(question), None).await?;
        self.damaged.extend(read.damaged.iter().cloned());
        self.with_pods.extend(store.clusters_with_pods(question.at).await?);

        let mut seen = IndexSet::new();
        let mut parts = Vec::from_iter(read.iter().map(|found| Part::new(found, &mut seen)));
        let references = Vec::from_iter(
            seen.iter().map(|(image, digest)| reference::in_full(image, digest.as_deref())),
        );
        parts.sort_unstable_by_key(|it| it.workload);
        for parts in parts.chunk_by(|a, b| a.workload == b.workload) {
            let team = parts.iter().map(|it| it.team).filter(|it| !it.is_empty()).min();
            if !question.admits_team(team.unwrap_or_default()) {
                continue;
            }
            // An image stands without a digest only if no container of the workload has one for it.
            let places = || parts.iter().flat_map(|it| it.images.iter().copied());
            let with_digest = places().map(|it| &seen[it]).filter(|(_, digest)| digest.is_some());
            let with_digest = BTreeSet::from_iter(with_digest.map(|(image, _)| image));
            let listed =
                places().filter(|&it| seen[it].1.is_some() || !with_digest.contains(&seen[it].0));
            let listed = BTreeSet::from_iter(listed.map(|it| &references[it]));
            let images =
                listed.into_iter().map(|it| self.images.insert_full(it.clone()).0).collect();

            let [cluster, namespace, kind, name] = parts[0].workload.map(str::to_owned);
            let (team, pods) = (team.map(str::to_owned), pods(parts));
            let workload = Workload { namespace, kind, name, team, pods, images };
            self.workloads.entry(cluster).or_default().push(workload);
        }
        Ok(())
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let clusters = self.workloads.keys().filter(|it| !self.with_pods.contains(*it));
        let clusters = summarize(clusters.map(|it| subject(it)), ", ");
        let no_pods = (!clusters.is_empty()).then(|| {
            format!("there are no Pods in {clusters}, so only the digests that are pinned show")
        });
        let invalid = self.images.iter().filter(|it| Image::parse(it).is_none());
        let invalid = BTreeSet::from_iter(invalid.map(|it| reference::or_quotes(it)));
        let invalid = (!invalid.is_empty()).then(|| {
            let images = summarize(invalid, ", ");
            format!("these are no valid images, so they have no package URL: {images}")
        });
        no_pods.into_iter().chain(invalid)
    }

    fn totals(&self) -> String {
        match self.workloads.values().map(Vec::len).sum() {
            0 => "No workload was found".to_owned(),
            all => format!("{} with {}", count(all, "workload"), count(self.images.len(), "image")),
        }
    }
}

impl<'a> Part<'a> {
    fn new(found: Found<'a>, seen: &mut IndexSet<(String, Option<String>)>) -> Self {
        let Found { cluster, inventory, namespace, kind, name, team, pods, .. } = found;
        let images = found.containers.iter().map(|it| (it.image.clone(), it.digest.clone()));
        let images = images.map(|it| seen.insert_full(it).0).collect();
        Self { workload: [cluster, namespace, kind, name], inventory, team, pods, images }
    }
}

/// How many Pods a workload has. Two inventories may hold the same ones.
fn pods(parts: &[Part<'_>]) -> u32 {
    let mut by_inventory = BTreeMap::<&str, u32>::new();
    parts.iter().for_each(|it| *by_inventory.entry(it.inventory).or_default() += it.pods);
    by_inventory.into_values().max().unwrap_or_default()
}

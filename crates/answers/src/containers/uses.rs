//! `where`: the workloads that ask for an image or run it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::bail;
use jiff::Timestamp;
use kollect_engine::summarize;
use kollect_extract::Image;
use kollect_sinks::{CONTAINERS, ContainerQuery, Search, Store};
use serde::Serialize;

use super::pattern::{ImagePattern, split_image};
use super::since::{self, Sought, UseKey};
use super::version::Match;
use super::workloads::{Workloads, query_of, report_damage};
use crate::coverage::count;
use crate::source::Source;
use crate::{Answered, ObjectName, Question};

/// One container of one workload with one image.
#[derive(Debug, Serialize)]
pub struct ImageUse {
    /// The cluster label, or empty.
    pub cluster: String,
    /// The workload's namespace.
    pub namespace: String,
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
    /// The workload's team, or else that of its Pods.
    pub team: Option<String>,
    /// The container's name.
    pub container: Option<String>,
    /// As it is written.
    pub image: String,
    /// `None`, as are the next two, if the image is no valid reference.
    pub registry: Option<String>,
    /// The path in the registry.
    pub repository: Option<String>,
    /// `None` also for an image that has only a digest.
    pub tag: Option<String>,
    /// Those that the image pins and that its Pods run.
    pub digests: BTreeSet<String>,
    /// How many Pods run it. `None` where the source has no Pods.
    pub pods: Option<u32>,
    /// When the history first shows it there without a break.
    pub since: Option<Timestamp>,
    /// Whether its tag is known to meet the pattern.
    #[serde(rename = "match")]
    pub matches: Match,
    /// The names of its Pods, in an answer about one workload.
    #[serde(rename = "podNames", skip_serializing_if = "BTreeSet::is_empty")]
    pub pod_names: BTreeSet<Box<str>>,
}

impl ImageUse {
    /// The members of its JSON, in order.
    pub const MEMBERS: [&str; 14] = [
        "cluster",
        "namespace",
        "kind",
        "name",
        "team",
        "container",
        "image",
        "registry",
        "repository",
        "tag",
        "digests",
        "pods",
        "since",
        "match",
    ];

    fn workload(&self) -> [&str; 4] {
        [&self.cluster, &self.namespace, &self.kind, &self.name]
    }
}

/// What the rows of a workload's container and of its Pods add up to.
#[derive(Default)]
struct Tally<'a> {
    teams: BTreeSet<&'a str>,
    digests: BTreeSet<String>,
    /// By inventory, since two may hold the same Pods.
    pods: BTreeMap<&'a str, u32>,
    pod_names: BTreeSet<Box<str>>,
    askers: Vec<&'a str>,
    is_unsure: bool,
}

/// What has been found in the stores so far.
#[derive(Default)]
struct Findings {
    rows: Vec<ImageUse>,
    /// The images that have the name and still do not match, or else have a name like it.
    near_misses: BTreeSet<String>,
    invalid_images: BTreeSet<String>,
    unknown_digests: u32,
    /// The rows whose `since` was not worked out.
    untraced: usize,
    with_pods: BTreeSet<String>,
    damaged: BTreeSet<String>,
    notes: Vec<String>,
}

/// Finds the containers whose image matches, or may match.
pub async fn where_is(
    question: &Question,
    pattern: &ImagePattern,
) -> anyhow::Result<Answered<ImageUse>> {
    let (mut source, mut findings) =
        (Source::open(question, &[CONTAINERS]).await?, Findings::default());
    while let Some(store) = source.next().await {
        findings.add(&*store, &source.question, pattern).await?;
    }
    let mut coverage = source.coverage()?;
    report_damage(&findings.damaged, &mut coverage);
    if pattern.has_digest() {
        coverage.require_pods(&findings.with_pods);
    }
    coverage.notes.extend(findings.notes());
    let totals = findings.totals(pattern);
    Ok(Answered::new(findings.rows, &totals, coverage))
}

impl Findings {
    async fn add(
        &mut self,
        store: &dyn Store,
        question: &Question,
        pattern: &ImagePattern,
    ) -> anyhow::Result<()> {
        let query = ContainerQuery { search: pattern.search(), ..query_of(question) };
        let workloads = Workloads::read_for(store, &query, question).await?;
        if let Some(most) = question.most_rows.filter(|_| workloads.is_cut()) {
            bail!(
                "{pattern} may be in over {most} workloads; name a cluster or a namespace, or run `kollect where`"
            );
        }
        self.damaged.extend(workloads.damaged.iter().cloned());
        let mut tallies = self.tally(&workloads, question, pattern);
        tallies.retain(|_, it| question.admits_team(it.teams.first().unwrap_or(&"")));

        if pattern.has_digest() || tallies.keys().any(|it| !self.with_pods.contains(&it.cluster)) {
            self.with_pods.extend(store.clusters_with_pods(question.at).await?);
        }
        let askers = tallies.values().flat_map(|it| &it.askers).map(|&name| name.to_owned());
        let past = question.stores.as_ref().map_or(store, |it| &*it.past);
        let sought = Sought {
            keys: tallies.keys().collect(),
            askers: askers.collect(),
            only_asked: question.object.is_some(),
        };
        let finding = since::find(past, &query, pattern, sought);
        let found = match &question.stores {
            Some(stores) => stores.beside_present(finding, &mut self.notes).await?,
            None => Some(finding.await?),
        };
        let (times, untraced) = found.unwrap_or_else(|| (vec![None; tallies.len()], 0));
        self.untraced += untraced;
        for ((key, tally), since) in tallies.into_iter().zip(times) {
            let (image, pods) = (Image::parse(&key.image), tally.pods.into_values().max());
            self.rows.push(ImageUse {
                registry: image.as_ref().map(|it| it.registry.to_owned()),
                tag: image.as_ref().and_then(|it| it.tag.map(str::to_owned)),
                repository: image.map(|it| it.repository),
                pods: pods.filter(|_| self.with_pods.contains(&key.cluster)),
                team: tally.teams.first().map(|&team| team.to_owned()),
                digests: tally.digests,
                matches: if tally.is_unsure { Match::Unknown } else { Match::Yes },
                since,
                pod_names: tally.pod_names,
                cluster: key.cluster,
                namespace: key.namespace,
                kind: key.kind,
                name: key.name,
                container: key.container,
                image: key.image,
            });
        }

        let has_nothing = self.rows.is_empty() && self.near_misses.is_empty();
        if let Some(keyword) = pattern.keyword().filter(|_| has_nothing) {
            let search = Search::Image(keyword.to_owned());
            let query = ContainerQuery { search, only_images: true, ..query };
            let alike = Workloads::read(store, &query, None).await?;
            for found in alike.iter().filter(|it| question.admits_team(it.team)) {
                let images = found.containers.iter().filter(|it| !pattern.has_name(&it.image));
                let names = images.map(|it| split_image(&it.image).0);
                self.near_misses.extend(names.filter(|it| it.contains(keyword)).map(str::to_owned));
            }
        }
        Ok(())
    }

    fn tally<'a>(
        &mut self,
        workloads: &'a Workloads,
        question: &Question,
        pattern: &ImagePattern,
    ) -> BTreeMap<UseKey, Tally<'a>> {
        let mut tallies = BTreeMap::<_, Tally<'_>>::new();
        for found in workloads.iter() {
            if found.pods > 0 && !self.with_pods.contains(found.cluster) {
                self.with_pods.insert(found.cluster.to_owned());
            }
            let is_other = |it: &ObjectName| it.kind != found.kind || it.name != found.name;
            if question.object.as_ref().is_some_and(is_other) {
                continue;
            }
            for container in found.containers.iter() {
                let matches = pattern.judge(container);
                if matches != Match::No {
                    let tally = tallies.entry(UseKey::new(&found, container)).or_default();
                    tally.teams.extend(Some(found.team).filter(|it| !it.is_empty()));
                    tally.digests.extend(container.digest.clone());
                    *tally.pods.entry(found.inventory).or_default() += found.pods;
                    tally.pod_names.extend(found.pod_names.iter().cloned());
                    tally.askers.extend(found.asked_by);
                    tally.is_unsure = matches == Match::Unknown;
                } else if !question.admits_team(found.team) {
                    // The summary and the notes tell nothing of other teams.
                } else if pattern.has_name(&container.image) {
                    let is_unknown = pattern.has_digest() && container.digest.is_none();
                    self.unknown_digests += if is_unknown { found.pods } else { 0 };
                    self.near_misses.extend(pattern.keyword().map(|_| container.image.clone()));
                } else if Image::parse(&container.image).is_none() {
                    self.invalid_images.insert(container.image.clone());
                }
            }
        }
        tallies
    }

    fn notes(&self) -> impl Iterator<Item = String> {
        let invalid = (!self.invalid_images.is_empty()).then(|| {
            let images = summarize(&self.invalid_images, ", ");
            format!("these are no valid images, so what they stand for is unknown: {images}")
        });
        let digests = (self.unknown_digests > 0).then(|| {
            format!(
                "the digest of {} is unknown: not started yet, or not pulled from a registry",
                count(self.unknown_digests as usize, "container")
            )
        });
        let untraced = (self.untraced > 0).then(|| {
            format!(
                "`since` is left out of {} rows, as it would take the history of all their Pods; \
                 narrow with --cluster or --namespace",
                self.untraced
            )
        });
        invalid.into_iter().chain(digests).chain(untraced).chain(self.notes.clone())
    }

    fn totals(&self, pattern: &ImagePattern) -> String {
        let rows = &self.rows;
        if rows.is_empty() {
            let near = summarize(&self.near_misses, ", ");
            let near = if near.is_empty() { near } else { format!(". Near misses: {near}") };
            return format!("No workload was found with {pattern}{near}");
        }
        let workloads = rows.chunk_by(|a, b| a.workload() == b.workload());
        // A Pod has each container once, with one of that container's images.
        let pods_of = |workload: &[ImageUse]| {
            let containers = workload.chunk_by(|a, b| a.container == b.container);
            containers.map(|images| images.iter().filter_map(|it| it.pods).sum::<u32>()).max()
        };
        let pods = workloads.clone().filter_map(pods_of).sum::<u32>() as usize;
        let clusters = BTreeSet::from_iter(rows.iter().map(|it| &it.cluster)).len();
        let teams = BTreeSet::from_iter(rows.iter().filter_map(|it| it.team.as_ref())).len();
        let unsure = workloads.clone().filter(|it| it.iter().all(|it| it.matches != Match::Yes));
        let parts = [
            Some(count(workloads.count(), "workload")),
            rows.iter()
                .any(|it| it.pods.is_some())
                .then(|| format!(" with {}", count(pods, "Pod"))),
            (teams > 0).then(|| format!(", of {}", count(teams, "team"))),
            (clusters > 1).then(|| format!(", in {clusters} clusters")),
            Some(unsure.count())
                .filter(|it| *it > 0)
                .map(|it| format!("; for {it} the tag does not tell")),
        ];
        parts.into_iter().flatten().collect()
    }
}

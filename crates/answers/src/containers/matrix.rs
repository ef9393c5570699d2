//! `versions`: a matrix of each workload's repositories against clusters, namespaces or a label.

use std::collections::btree_map::Entry::Vacant;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;
use std::hash::Hash;
use std::str::FromStr;
use std::sync::Arc;

use kollect_engine::SinkError;
use kollect_extract::Image;
use kollect_runtime::Glob;
use kollect_sinks::{CONTAINERS, ContainerQuery, Entry, Field, Held, Order, Page, Store};
use serde::Serialize;
use serde_json::Value;

use super::pattern::{ImagePattern, split_image};
use super::workloads::{Found, Workloads, query_of, report_damage};
use crate::coverage::count;
use crate::source::Source;
use crate::store::Gathering;
use crate::{AnswerCoverage, Answered, Question};

/// The preset that has the labels of Namespaces.
const NAMESPACES: &str = "namespaces";

/// About how many cells take the memory of one row of another answer.
const CELLS_IN_A_ROW: usize = 20;

/// What the columns stand for.
#[derive(Clone, Default, PartialEq)]
pub enum By {
    /// A column per cluster.
    #[default]
    Cluster,
    /// A column per namespace, in any cluster.
    Namespace,
    /// A column per value of this label: on the workload, or else on its Namespace.
    Label(String),
}

impl FromStr for By {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text, text.strip_prefix("label:")) {
            ("cluster", _) => Ok(Self::Cluster),
            ("namespace", _) => Ok(Self::Namespace),
            (_, Some(key)) => kollect_api::label_key(key).map(Self::Label),
            _ => Err("write cluster, namespace or label:KEY".to_owned()),
        }
    }
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Cluster => "cluster",
            Self::Namespace => "namespace",
            Self::Label(key) => key,
        })
    }
}

/// Which lines and columns the matrix has.
#[derive(Default)]
pub struct VersionsRequest {
    /// Workloads or repositories, with wildcards. Without any, all count.
    pub names: Vec<String>,
    /// The columns.
    pub by: By,
    /// Whether only the lines that differ count.
    pub only_skew: bool,
}

/// The answer, with its columns.
pub struct Matrix {
    /// Each column, and whether it is whole. The empty one has what lacks the label.
    pub columns: BTreeMap<Arc<str>, bool>,
    /// The lines.
    pub answered: Answered<MatrixLine>,
}

/// One repository of one workload.
#[derive(Debug, Serialize)]
pub struct MatrixLine {
    /// The workload's kind.
    pub kind: String,
    /// The workload's name.
    pub name: String,
    /// Its namespace, if the columns are clusters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The repository, in any registry.
    pub repository: String,
    /// The tags that are asked for or run, or the digest of an image without one. A column that
    /// lacks the workload is left out, and one that may lack it only by a gap is `None`.
    pub versions: Versions,
    /// Whether the columns that are known differ.
    pub skew: bool,
}

/// The tags in each column.
type Versions = BTreeMap<Arc<str>, Option<Tags>>;
/// In order.
type Tags = Arc<[Arc<str>]>;
/// The namespace, name and kind of a workload, and a repository.
type LineKey = (Option<String>, String, String, String);
/// A label's value, by cluster and namespace.
type NamespaceLabels = BTreeMap<(String, String), String>;

#[derive(Default)]
struct Cells {
    lines: BTreeMap<LineKey, Versions>,
    columns: BTreeSet<Arc<str>>,
    /// Each column, tag and cell once, since a fleet repeats them.
    texts: HashSet<Arc<str>>,
    tags: HashSet<Tags>,
}

/// Sets the tags of each workload's repositories side by side.
pub async fn versions(question: &Question, request: &VersionsRequest) -> anyhow::Result<Matrix> {
    let key = if let By::Label(key) = &request.by { Some(key.as_str()) } else { None };
    let presets = if key.is_some() { &[CONTAINERS, NAMESPACES][..] } else { &[CONTAINERS] };
    let name = |text: &String| anyhow::Ok((Glob::new(text)?, text.parse::<ImagePattern>().ok()));
    let names = request.names.iter().map(name).collect::<anyhow::Result<Vec<_>>>()?;
    let is_named = |found: &Found<'_>, image: &str| {
        let has_name = |it: &ImagePattern| it.is_only_a_name() && it.has_name(image);
        let mut names = names.iter();
        let is_called = |it: &Glob| {
            it.matches(found.name) || it.matches(&format!("{}/{}", found.kind, found.name))
        };
        names.len() == 0 || names.any(|it| is_called(&it.0) || it.1.iter().any(has_name))
    };

    let mut source = Source::open(question, presets).await?.in_parts();
    let (mut cells, mut damaged) = (Cells::default(), BTreeSet::new());
    while let Some(store) = source.next().await {
        let query = ContainerQuery { only_images: true, ..query_of(&source.question) };
        let workloads = Workloads::read(&*store, &query, key).await?;
        let labels = namespace_labels(&*store, question, key).await?;
        for found in workloads.iter().filter(|it| question.admits_team(it.team)) {
            let column = match request.by {
                By::Cluster => found.cluster,
                By::Namespace => found.namespace,
                By::Label(_) if !found.label.is_empty() => found.label,
                By::Label(_) => {
                    let place = (found.cluster.to_owned(), found.namespace.to_owned());
                    labels.get(&place).map_or("", |value| value)
                }
            };
            for container in found.containers.iter().filter(|it| is_named(&found, &it.image)) {
                cells.add(&found, column, &container.image, &request.by);
            }
        }
        damaged.extend(workloads.damaged);
    }
    let mut coverage = source.coverage()?;
    report_damage(&damaged, &mut coverage);
    cells.into_matrix(request, coverage, question.most_rows)
}

async fn namespace_labels(
    store: &dyn Store,
    question: &Question,
    key: Option<&str>,
) -> Result<NamespaceLabels, SinkError> {
    let Some(key) = key.map(str::to_owned) else { return Ok(NamespaceLabels::new()) };
    let filter = question.filter().without(&Field::Namespace).with(Field::Target, [NAMESPACES]);
    let labels = Gathering::new(NamespaceLabels::new());
    let all = labels.clone();
    let visit = move |Entry { cluster, value, .. }| {
        let Held::Row(row, _) = value else { return };
        let attributes: Value = serde_json::from_str(row.attributes_json()).unwrap_or_default();
        if let Some(value) = attributes["labels"][&key].as_str() {
            all.with(|it| it.insert((cluster, row.object().name().to_owned()), value.to_owned()));
        }
    };
    store.rows(&filter, question.at, &Order::default(), &Page::default(), Box::new(visit)).await?;
    Ok(labels.take())
}

impl Cells {
    fn add(&mut self, found: &Found<'_>, column: &str, image: &str, by: &By) {
        let (repository, version) = match Image::parse(image) {
            Some(it) => (it.repository, it.tag.or(it.digest).unwrap_or_default()),
            None => {
                let (name, rest) = split_image(image);
                let repository = Image::parse(name).map_or(name.to_owned(), |it| it.repository);
                (repository, if rest.is_empty() { image } else { rest })
            }
        };
        let [column, version] = [column, version].map(|text| shared(&mut self.texts, text));
        self.columns.insert(Arc::clone(&column));
        let namespace = (*by == By::Cluster).then(|| found.namespace.to_owned());
        let key = (namespace, found.name.to_owned(), found.kind.to_owned(), repository);
        let cell = self.lines.entry(key).or_default().entry(column).or_default();
        let known = cell.as_deref().unwrap_or_default();
        if let Err(place) = known.binary_search(&version) {
            let tags = [&known[..place], &[version], &known[place..]].concat();
            *cell = Some(shared(&mut self.tags, &tags[..]));
        }
    }

    fn into_matrix(
        mut self,
        request: &VersionsRequest,
        coverage: AnswerCoverage,
        most_rows: Option<usize>,
    ) -> anyhow::Result<Matrix> {
        let by = &request.by;
        if *by == By::Cluster {
            self.columns.extend(coverage.clusters().into_iter().map(Arc::from));
        }
        // A mistyped key would pass for a fleet in which nothing differs.
        let lacks_label = matches!(by, By::Label(_)) && self.columns.iter().eq([&Arc::from("")]);
        if lacks_label && request.only_skew && coverage.is_whole() {
            anyhow::bail!(
                "none of these workloads has the label {by}, nor has its Namespace, so nothing was \
                 compared; name another label, or compare clusters or namespaces"
            );
        }
        let has_gap = |column: &str, namespace: Option<&str>| match by {
            By::Cluster => coverage.has_gap(Some(column), namespace),
            By::Namespace => coverage.has_gap(None, Some(column)),
            By::Label(_) => !coverage.is_whole(),
        };
        let columns = self.columns.into_iter().map(|it| (Arc::clone(&it), !has_gap(&it, None)));
        let (columns, total) = (BTreeMap::from_iter(columns), self.lines.len());
        // A column with a gap has a cell in every line.
        let cells = self.lines.values().map(BTreeMap::len).sum::<usize>()
            + total * columns.values().filter(|it| !**it).count();
        if let Some(most) = most_rows.map(|it| it * CELLS_IN_A_ROW).filter(|most| cells > *most) {
            anyhow::bail!(
                "the matrix has over {most} cells; name a namespace or a team, or run `kollect versions`"
            );
        }
        let mut lines = Vec::new();
        for ((namespace, name, kind, repository), mut versions) in self.lines {
            // Most namespaces lack most workloads, and one without the label is in no value of it.
            let is_expected = *by != By::Namespace && versions.keys().any(|it| !it.is_empty());
            let mut skew = versions.values().any(|it| Some(it) != versions.values().next());
            for (column, is_whole) in &columns {
                let Vacant(blank) = versions.entry(Arc::clone(column)) else { continue };
                let is_left_out = namespace.iter().any(|it| coverage.leaves_out(column, it));
                if is_left_out || !is_whole && has_gap(column, namespace.as_deref()) {
                    blank.insert(None);
                } else {
                    skew |= is_expected && !column.is_empty();
                }
            }
            lines.push(MatrixLine { kind, name, namespace, repository, versions, skew });
        }
        let skewed = lines.iter().filter(|it| it.skew).count();
        lines.retain(|it| it.skew || !request.only_skew);
        let (images, by) = (count(total, "image"), count(columns.len(), by.noun()));
        let totals = match (total, skewed) {
            (0, _) if request.names.is_empty() => "No workload was found".to_owned(),
            (0, _) => format!("No workload or repository is called {}", request.names.join(" or ")),
            (_, 0) => format!("{images} of workloads in {by}, and none differs"),
            (_, 1) => format!("{images} of workloads in {by}, and 1 differs"),
            _ => format!("{images} of workloads in {by}, and {skewed} differ"),
        };
        Ok(Matrix { columns, answered: Answered::new(lines, &totals, coverage) })
    }
}

/// The one copy of a value.
fn shared<T: ?Sized + Eq + Hash>(known: &mut HashSet<Arc<T>>, value: &T) -> Arc<T>
where
    Arc<T>: for<'a> From<&'a T>,
{
    known.get(value).cloned().unwrap_or_else(|| {
        let value = Arc::from(value);
        known.insert(Arc::clone(&value));
        value
    })
}

impl By {
    fn noun(&self) -> &'static str {
        match self {
            Self::Cluster => "cluster",
            Self::Namespace => "namespace",
            Self::Label(_) => "column",
        }
    }
}

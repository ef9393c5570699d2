//! The rows that were added, removed and changed between two sides.

mod history;
mod pairs;
mod place;
mod releases;
mod side;
mod sorted;

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use kollect_runtime::difference::Verdict;

pub use self::pairs::{Counts, Difference};
use self::side::Side;
use crate::{AnswerCoverage, Question};

/// What to compare.
#[derive(Default)]
pub struct Request {
    /// The earlier and the later side, as `kollect diff` takes them.
    pub sides: [String; 2],
    /// The repository of `git:` sides.
    pub repository: PathBuf,
    /// Attributes and paths that do not count.
    pub ignored: Vec<String>,
    /// The rows that count on both sides, the database of `@TIME` and `cluster:` sides, and what
    /// `context:` and `from:` sides collect.
    pub question: Question,
}

/// How two sides differ.
pub struct Report {
    /// The number of rows of each kind.
    pub counts: Counts,
    /// What the earlier and the later side cover.
    pub coverage: [AnswerCoverage; 2],
    /// Set if whole sides gave nothing to compare. A mistyped namespace would pass for equal.
    pub nothing_compared: Option<String>,
}

impl Report {
    /// Whether every difference was found.
    pub fn is_whole(&self) -> bool {
        self.coverage.iter().all(AnswerCoverage::is_whole) && self.nothing_compared.is_none()
    }

    /// Whether the sides are equal.
    pub fn verdict(&self) -> Verdict {
        let Counts { added, removed, changed, .. } = self.counts;
        Verdict::of(added + removed + changed > 0, !self.is_whole())
    }
}

/// Compares both sides as their rows arrive. It gives each difference to `visit` with `output`, in
/// the order of the objects, and at the end gives `output` back.
pub async fn diff<T: Send + 'static>(
    request: &Request,
    mut output: T,
    visit: fn(&mut T, Difference),
) -> anyhow::Result<(Report, T)> {
    let Request { sides: [before, after], repository, ignored, question } = request;
    if !question.source.from.is_empty() {
        bail!("--from would hold for both sides; write a side as from:PATH");
    }
    let open = async |text: &str| {
        Side::open(text, question, repository).await.map_err(|error| anyhow!("{text}: {error}"))
    };
    let mut sides: [Side; 2] = tokio::try_join!(open(before), open(after))?.into();
    let left_out = Side::start(&mut sides).await?;
    let (ignored, source) = (ignored.clone(), &question.source);
    let narrowing = match &source.namespace {
        _ if !source.selector.is_empty() => Some("that --selector matches".to_owned()),
        namespace => namespace.as_ref().map(|only| format!("in namespace {only}")),
    };
    let comparing = tokio::task::spawn_blocking(move || {
        let mut counts = pairs::compare(&mut sides, &ignored, &mut |it| visit(&mut output, it))?;
        counts.equal += left_out;
        let coverage = sides.map(|side| side.coverage);
        let mut report = Report { counts, coverage, nothing_compared: None };
        report.nothing_compared = narrowing
            .filter(|_| counts == Counts::default() && report.is_whole())
            .map(|only| format!("neither side has a row {only}, so nothing was compared"));
        Ok((report, output))
    });
    comparing.await?
}

//! The rows that were added, removed and changed between two sides.

mod pairs;
mod place;
mod side;

use std::path::PathBuf;

use anyhow::{anyhow, bail};
use kollect_runtime::config::{OperatorOptions, SourceOptions};
use kollect_runtime::difference::Verdict;

pub use self::pairs::Difference;
use self::side::Side;
use crate::database::DatabaseOptions;

/// What to compare.
#[derive(Default)]
pub struct Request {
    /// The earlier and the later side, as `kollect diff` takes them.
    pub sides: [String; 2],
    /// The repository of `git:` sides.
    pub repository: PathBuf,
    /// Attributes and paths that do not count.
    pub ignored: Vec<String>,
    /// The database of `@TIME` and `cluster:` sides.
    pub database: DatabaseOptions,
    /// What `context:` and `from:` sides collect, and the only namespace that counts.
    pub source: SourceOptions,
    /// How the operator runs, when the database is one of its sinks.
    pub operator: OperatorOptions,
}

/// How two sides differ.
pub struct Report {
    /// In the order of their objects.
    pub differences: Vec<Difference>,
    /// The number of rows that are the same on both sides.
    pub equal: usize,
    /// Why there may be more differences.
    pub doubts: Vec<String>,
}

impl Report {
    /// Whether the sides are equal.
    pub fn verdict(&self) -> Verdict {
        Verdict::of(!self.differences.is_empty(), !self.doubts.is_empty())
    }
}

/// Reads both sides and compares them.
pub async fn diff(request: &Request) -> anyhow::Result<Report> {
    if !request.source.from.is_empty() {
        bail!("--from would hold for both sides; write a side as from:PATH");
    }
    let read = async |text: &str| {
        Side::read(text, request).await.map_err(|error| anyhow!("{text}: {error}"))
    };
    let (before, after) = tokio::try_join!(read(&request.sides[0]), read(&request.sides[1]))?;
    let (differences, equal) = pairs::compare(&before, &after, &request.ignored);
    let sides = request.sides.iter().zip([&before, &after]);
    let mut doubts = Vec::from_iter(
        sides.flat_map(|(name, side)| side.doubts().map(move |it| format!("{name}: {it}"))),
    );
    // A mistyped namespace would otherwise pass for equal.
    if let Some(only) = &request.source.namespace
        && before.rows.is_empty()
        && after.rows.is_empty()
    {
        doubts.push(format!("neither side has a row in namespace {only}, so nothing was compared"));
    }
    Ok(Report { differences, equal, doubts })
}

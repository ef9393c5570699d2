//! Built-in questions. Each is SQL on the views of the presets.

mod doubts;
mod questions;
mod reading;
mod statement;

use std::collections::BTreeSet;

use anyhow::anyhow;
use jiff::Timestamp;
use kollect_engine::SourceCoverage;
use kollect_sinks::{SqlDialect, StoredCoverage};
use serde_json::{Map, Value};

pub use self::questions::{BuiltIn, QUESTIONS};
use self::questions::{ROUTES, Subject};
use self::reading::Reading;
use crate::coverage::count;
use crate::store::{Kind, open};
use crate::{AnswerCoverage, Answered, Question};

/// The answer to a built-in question.
pub struct Asked {
    /// The members of every row, in the order in which a table has them.
    pub columns: Vec<String>,
    /// The rows, and what they cover of the targets that the question reads.
    pub answered: Answered<Map<String, Value>>,
}

/// Answers the built-in question of this name.
pub async fn ask(question: &Question, name: &str) -> anyhow::Result<Asked> {
    let asked = find(name, question)?;
    let (mut question, kind) = question.needing(&asked.presets())?;
    let (reading, mut recorded) = Reading::open(asked, &question, kind).await?;
    let at = question.at.unwrap_or_else(Timestamp::now);
    let sql = statement::of(asked, &question, reading.database.dialect());
    let (columns, rows) = reading.select(&sql).await?;
    let rows = rows.into_iter().map(|cells| columns.iter().cloned().zip(cells).collect());
    let rows = Vec::from_iter(rows);

    if let Ok(StoredCoverage { sources, .. }) = &mut recorded {
        doubts::add_unfit_rows(sources, asked, &reading).await?;
        if asked.reads_every_namespace() {
            narrow(sources, asked, question.source.namespace.take(), &rows);
        }
    }
    let mut coverage = AnswerCoverage::new(recorded, &question, at);
    match asked.subject {
        Subject::Pods => {
            coverage.require_pods(&reading.database.clusters_with_pods(question.at).await?)
        }
        Subject::Teams => coverage.require_teams(),
        Subject::Certificates => {
            coverage.notes.extend(doubts::undated_certificates(&reading, &question).await?)
        }
        Subject::Workloads | Subject::Routes | Subject::Bindings => {}
    }
    let (noun, rest) = asked.row;
    let totals = match rows.len() {
        0 => format!("Found no {noun}{rest}"),
        rows => format!("Found {}{rest}", count(rows, noun)),
    };
    Ok(Asked { columns, answered: Answered::new(rows, &totals, coverage) })
}

/// The statement that [`ask`] runs, in the dialect of the question's source. No row is read.
pub async fn sql(question: &Question, name: &str) -> anyhow::Result<String> {
    let asked = find(name, question)?;
    let dialect = match question.needing(&asked.presets())? {
        (_, Kind::Fresh) => SqlDialect::Sqlite,
        (question, kind) => open(&question, kind).await?.into_database()?.dialect(),
    };
    Ok(statement::of(asked, question, dialect))
}

/// The built-in question of this name. It fails if `question` narrows it in a way that it cannot be.
fn find(name: &str, question: &Question) -> anyhow::Result<&'static BuiltIn> {
    let asked = QUESTIONS.iter().find(|it| it.name == name).ok_or_else(|| {
        let names = Vec::from_iter(QUESTIONS.iter().map(|it| it.name));
        anyhow!("there is no question {name:?}; ask one of {}", names.join(", "))
    })?;
    anyhow::ensure!(
        question.teams.is_empty() || ![Subject::Teams, Subject::Bindings].contains(&asked.subject),
        "the rows of {name} have no team; drop --team, or narrow with --cluster or --namespace"
    );
    Ok(asked)
}

/// Drops the gaps that cannot change the answer to a question that read every namespace.
///
/// No cluster-wide binding is in a namespace. A route to `namespace` may be in any, but Services and
/// workloads count only there and where its own routes lead.
fn narrow(
    sources: &mut [SourceCoverage],
    asked: &BuiltIn,
    namespace: Option<String>,
    rows: &[Map<String, Value>],
) {
    let reached = rows.iter().filter_map(|row| row.get("namespace")?.as_str());
    let reached = BTreeSet::from_iter(reached.chain(namespace.as_deref()));
    for SourceCoverage { target, coverage, .. } in sources {
        if asked.subject == Subject::Bindings {
            coverage.narrow(|_| false);
        } else if namespace.is_some() && ![ROUTES.preset, ""].contains(&&**target) {
            coverage.narrow(|name| reached.contains(name));
        }
    }
}

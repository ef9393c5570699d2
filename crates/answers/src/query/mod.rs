//! Read-only SQL on a database of rows, or on a fresh collection.

mod fresh;
pub(crate) mod past;
pub mod stand_ins;

use anyhow::bail;
use jiff::Timestamp;
use kollect_sinks::{Answer, Database, Filter, Listener, Reads, StandIns};

pub(crate) use self::fresh::Fresh;
use crate::store::{Kind, Opened, open};
use crate::{AnswerCoverage, Question};

/// Gives the answer to one `SELECT` to `listener`, and returns what it covers. The targets that
/// count are those that the statement reads.
///
/// `None` if it reads no rows, but only what a database records about them.
pub async fn query(
    question: &Question,
    sql: &str,
    listener: Listener,
) -> anyhow::Result<Option<AnswerCoverage>> {
    let reads_past = question.at.is_some() || sql.to_ascii_lowercase().contains("_history");
    let listener = if reads_past { past::scrubbing(listener) } else { listener };
    match open(question, kind(question)?).await? {
        Opened::Fresh(mut collection) => {
            let fresh = Fresh::collect(&mut collection).await?;
            let (recorded, now) = (Ok(collection.coverage()), Timestamp::now());
            collection.check_has_collected(question)?;
            // Only what counts was collected.
            let (filter, stand_ins) = (Filter::default(), stand_ins::for_targets(&recorded)?);
            let reads = fresh.database()?.select(sql, &filter, None, &stand_ins, listener).await?;
            Ok(Some(AnswerCoverage::new(recorded, &of_targets(question, &reads), now)))
        }
        stored => query_stored(&*stored.into_database()?, question, sql, listener).await,
    }
}

async fn query_stored(
    database: &dyn Database,
    question: &Question,
    sql: &str,
    listener: Listener,
) -> anyhow::Result<Option<AnswerCoverage>> {
    let (recorded, now) = (database.coverage(question.at).await, Timestamp::now());
    let stand_ins = stand_ins::for_targets(&recorded)?;
    let reads = database.select(sql, &question.filter(), question.at, &stand_ins, listener).await?;
    if reads.only_coverage {
        return Ok(None);
    }
    let mut question = of_targets(question, &reads);
    let mut covered = AnswerCoverage::new(recorded, &question, question.at.unwrap_or(now));
    // A statement that reads both the present and the history needs both to be whole.
    if covered.is_whole() && question.at.map_or(reads.history, |_| reads.present) {
        question.at = question.at.xor(Some(now));
        let other = AnswerCoverage::new(database.coverage(question.at).await, &question, now);
        covered = if other.is_whole() { covered } else { other };
    }
    if reads.history {
        covered.note_past_gaps(database.past_gaps().await?, &question);
    }
    Ok(Some(covered))
}

/// The question, about the targets that a statement reads.
fn of_targets(question: &Question, reads: &Reads) -> Question {
    Question { targets: Vec::from_iter(reads.targets.iter().cloned()), ..question.clone() }
}

/// Gives `listener` a row for each column of each view and table.
pub async fn list_views(question: &Question, listener: Listener) -> anyhow::Result<()> {
    let relations = match kind(question)? {
        Kind::Fresh => {
            Fresh::without_rows(&question.source)
                .await?
                .database()?
                .relations(&StandIns::new())
                .await?
        }
        kind => {
            let database = open(question, kind).await?.into_database()?;
            database.relations(&stand_ins::for_targets(&database.coverage(None).await)?).await?
        }
    };
    let mut answers = vec![Answer::Columns(["view", "column", "type"].map(str::to_owned).into())];
    for relation in relations {
        let line = |(name, type_): (String, String)| {
            Answer::Row(vec![relation.name.as_str().into(), name.into(), type_.into()])
        };
        answers.extend(relation.columns.into_iter().map(line));
    }
    let _ = answers.into_iter().try_for_each(listener);
    Ok(())
}

fn kind(question: &Question) -> anyhow::Result<Kind> {
    question.database.check_table()?;
    if !question.database.names_one() && question.at.is_none() && !question.source.has_config() {
        bail!(
            "say what to collect, with --preset NAME or --config DIR, or name a database with \
             --sink NAME or --sqlite FILE"
        );
    }
    Ok(if question.is_fresh()? { Kind::Fresh } else { Kind::Database })
}

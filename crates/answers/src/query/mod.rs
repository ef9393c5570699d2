//! Read-only SQL on a database of rows, or on a fresh collection.

mod fresh;
mod past;

use anyhow::bail;
use jiff::Timestamp;
use kollect_runtime::config::{OperatorOptions, SourceOptions};
use kollect_sinks::{Answer, Database, Listener};

use self::fresh::Fresh;
use crate::database::DatabaseOptions;
use crate::status;

/// A question in SQL.
#[derive(Default)]
pub struct Request {
    /// One `SELECT`. Without it, the answer lists the views and their columns.
    pub sql: Option<String>,
    /// The time whose rows are meant, if it is not the present.
    pub at: Option<Timestamp>,
    /// The database. If none is named, `source` is collected afresh.
    pub database: DatabaseOptions,
    /// What to collect, or where sinks are configured.
    pub source: SourceOptions,
    /// How the operator runs, when the database is one of its sinks.
    pub operator: OperatorOptions,
}

/// Gives the answer to `listener`, and returns the reasons why it may lack rows.
pub async fn query(request: &Request, listener: Listener) -> anyhow::Result<Vec<String>> {
    let Request { sql, at, database, source, operator } = request;
    database.check_table()?;
    if !database.names_one() && at.is_none() {
        if !source.has_config() {
            bail!(
                "say what to collect, with --preset NAME or --config DIR, or name a database with \
                 --sink NAME or --sqlite FILE"
            );
        }
        let fresh = Fresh::collect(source, sql.is_some()).await?;
        ask(&*fresh.database()?, request, listener).await?;
        return Ok(fresh.doubts);
    }

    let chooses_sinks = database.named_sink()?.is_none() && !source.has_config();
    if source.namespace.is_some()
        || !source.from.is_empty()
        || !source.contexts.is_empty() && !chooses_sinks
    {
        bail!(
            "--context, --from and --namespace narrow a fresh collection; in a database, say \
             WHERE cluster = '…' AND namespace = '…'"
        );
    }
    if source.settings.cluster_name.is_some() {
        bail!("--cluster-name labels a fresh collection; in a database, say WHERE cluster = '…'");
    }
    let database = database.open(source, operator).await?;
    ask(&*database, request, listener).await?;
    // The states of the targets have no history.
    let is_of_present_rows = sql.is_some() && at.is_none();
    Ok(if is_of_present_rows { status::doubts(&*database, None).await } else { Vec::new() })
}

async fn ask(database: &dyn Database, request: &Request, listener: Listener) -> anyhow::Result<()> {
    if let Some(sql) = &request.sql {
        let reads_past = request.at.is_some() || sql.to_ascii_lowercase().contains("_history");
        let listener = if reads_past { past::scrubbing(listener) } else { listener };
        return Ok(database.select(sql, request.at, listener).await?);
    }
    let mut answers = vec![Answer::Columns(["view", "column", "type"].map(str::to_owned).into())];
    for relation in database.relations().await? {
        let line = |(name, type_): (String, String)| {
            Answer::Row(vec![relation.name.as_str().into(), name.into(), type_.into()])
        };
        answers.extend(relation.columns.into_iter().map(line));
    }
    let _ = answers.into_iter().try_for_each(listener);
    Ok(())
}

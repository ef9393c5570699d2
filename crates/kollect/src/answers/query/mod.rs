//! `kollect query`: read-only SQL on a database of rows, or on a fresh collection.

mod fresh;
mod output;
mod past;

use std::io::Read;
use std::process::ExitCode;

use anyhow::bail;
use clap::Args;
use jiff::Timestamp;
use kollect_sinks::Database;
use serde_json::{Value, json};

use self::fresh::Fresh;
use self::output::{Format, Output};
use super::database::DatabaseFlags;
use super::stores::OperatorFlags;
use super::{status, time};
use crate::print::note;
use crate::session;

/// The exit code when the answer lacks a context or a target.
const INCOMPLETE: u8 = 1;

const AFTER_HELP: &str = "\
Each target has a view of its name, with `_` for `-`, and a typed column per attribute. A fresh
collection is queried in SQLite's dialect.

Examples:
  kollect query --preset images                       list the views and their columns
  kollect query --preset images --context 'prod-*' \\
    \"SELECT cluster, team, name FROM images WHERE images LIKE '%nginx:1.25%'\"
  kollect query --sqlite inventory.db --at '2026-03-01 14:30' 'SELECT * FROM images'
  kollect query --sink warehouse --format csv 'SELECT cluster, count(*) FROM apps GROUP BY 1'

Exit codes:
  0  the answer is whole
  1  a context or a target failed or is suspended, and the answer may lack its rows
  2  there is no answer";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("namespace", |it| it.help("Collect this namespace only")))]
pub struct Flags {
    /// One SELECT, or - to read it from standard input [default: list the views]
    sql: Option<String>,
    /// The rows of that time: 2026-03-01T14:30:00Z, a local date and time, or how long ago (90m, 2d)
    #[arg(long, value_name = "TIME", value_parser = time::parse, requires = "sql")]
    at: Option<Timestamp>,
    /// How the answer is printed
    #[arg(long, default_value = "table")]
    format: Format,

    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    source: session::Flags,
    #[command(flatten)]
    operator: OperatorFlags,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    flags.database.check_table()?;
    let sql = flags.sql.as_deref().map(statement).transpose()?;
    if !flags.database.names_one() && flags.at.is_none() {
        if !flags.source.has_config() {
            bail!(
                "say what to collect, with --preset NAME or --config DIR, or name a database with \
                 --sink NAME or --sqlite FILE"
            );
        }
        let fresh = Fresh::collect(&flags.source, sql.is_some()).await?;
        ask(&*fresh.database()?, sql, &flags).await?;
        return Ok(ExitCode::from(if fresh.is_whole { 0 } else { INCOMPLETE }));
    }
    let source = &flags.source;
    let chooses_sinks = flags.database.described()?.is_none() && !source.has_config();
    if source.namespace.is_some()
        || !source.from.is_empty()
        || !source.context.is_empty() && !chooses_sinks
    {
        bail!(
            "--context, --from and --namespace narrow a fresh collection; in a database, say \
             WHERE cluster = '…' AND namespace = '…'"
        );
    }
    if !source.collection.settings().cluster_name.is_empty() {
        bail!("--cluster-name labels a fresh collection; in a database, say WHERE cluster = '…'");
    }
    let database = flags.database.open(source, &flags.operator).await?;
    // The states of the targets have no history.
    let is_of_present_rows = sql.is_some() && flags.at.is_none();
    ask(&*database, sql, &flags).await?;
    let doubts =
        if is_of_present_rows { status::doubts(&*database, None).await } else { Vec::new() };
    doubts.iter().for_each(|doubt| note(format_args!("error: {doubt}")));
    Ok(ExitCode::from(if doubts.is_empty() { 0 } else { INCOMPLETE }))
}

fn statement(argument: &str) -> anyhow::Result<String> {
    let mut sql = argument.to_owned();
    if argument == "-" {
        sql.clear();
        std::io::stdin().read_to_string(&mut sql)?;
    }
    match sql.trim_start_matches('\u{feff}').trim() {
        "" => bail!("the SQL is empty; leave it out to list the views"),
        sql => Ok(sql.to_owned()),
    }
}

async fn ask(database: &dyn Database, sql: Option<String>, flags: &Flags) -> anyhow::Result<()> {
    let output = Output::new(flags.format);
    if let Some(sql) = sql {
        let reads_past = flags.at.is_some() || sql.to_ascii_lowercase().contains("_history");
        let listener =
            if reads_past { past::scrubbing(output.listener()) } else { output.listener() };
        database.select(&sql, flags.at, listener).await?;
        return output.finish();
    }
    let relations = database.relations().await?;
    let mut lines = Vec::new();
    for relation in relations {
        let columns = relation.columns.into_iter();
        let line = |(name, type_)| vec![json!(relation.name), Value::String(name), json!(type_)];
        lines.extend(columns.map(line));
    }
    output.print(&["view", "column", "type"], lines)
}

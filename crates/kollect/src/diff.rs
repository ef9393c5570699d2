//! `kollect diff`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;
use kollect_answers::diff::{Difference, Request, diff};
use kollect_runtime::difference;
use serde_json::{Value, json};

use crate::flags::{DatabaseFlags, OperatorFlags, SourceFlags};
use crate::print::answer::{Format, exit_code, show, show_json, write_change};
use crate::print::{Style, printable};

const KINDS: [&str; 3] = ["added", "removed", "changed"];

const AFTER_HELP: &str = "\
Each side is one of:
  PATH                    an export, a folder of exports, or a SQLite file
  FILE@TIME               a SQLite file's rows at that time
  @TIME                   the rows in the database of --sqlite, --postgres or --sink
  cluster:LABEL[@TIME]    one cluster's rows in that database
  git:REV[:PATH][@TIME]   a commit of --repo, or the one that a branch had at that time
  context:NAME            a fresh collection with --config or --preset
  from:PATH               the same, from manifests

TIME is `now`, `yesterday`, how long ago (90m, 2d), 2026-03-01T14:30:00Z, or a local date and time.

Examples:
  kollect diff inventory.db@yesterday inventory.db
  kollect diff context:staging context:prod --preset images
  kollect diff git:HEAD~5 git:HEAD --repo inventory/
  kollect diff cluster:prod@2h cluster:prod --postgres '${env:DATABASE_URL}' --format json

Exit codes:
  0  equal
  1  different
  2  could not tell";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("from", |it| it.hide(true)))]
#[command(mut_arg("namespace", |it| it.help("Only the objects of this namespace")))]
#[command(mut_arg("context", |it| it.help("The context whose sinks --sink chooses from")))]
pub struct Flags {
    /// The earlier side
    #[arg(value_name = "A")]
    before: String,
    /// The later side
    #[arg(value_name = "B")]
    after: String,
    /// The repository of `git:` sides
    #[arg(long, value_name = "DIR", default_value = ".")]
    repo: PathBuf,
    /// Attributes that do not count, or paths as diff prints them; may be a list
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    ignore: Vec<String>,
    /// How the result is printed
    #[arg(long, default_value = "text")]
    format: Format,

    #[command(flatten)]
    database: DatabaseFlags,
    #[command(flatten)]
    source: SourceFlags,
    #[command(flatten)]
    operator: OperatorFlags,
}

pub async fn run(flags: Flags) -> anyhow::Result<ExitCode> {
    let source = flags.source.options();
    let request = Request {
        sides: [flags.before, flags.after],
        repository: flags.repo,
        ignored: flags.ignore,
        database: flags.database.options(),
        operator: flags.operator.options(&source.settings),
        source,
    };
    let report = diff(&request).await?;
    let (verdict, differences, equal, doubts) =
        (report.verdict(), report.differences, report.equal, report.doubts);
    let of_kind = |kind: &'static str| differences.iter().filter(move |it| it.kind() == kind);
    if flags.format == Format::Json {
        let mut document = json!({"result": verdict.name(), "equal": equal, "unknown": doubts});
        KINDS.into_iter().for_each(|kind| document[kind] = of_kind(kind).map(to_json).collect());
        show_json(&document)?;
    } else {
        show(|out| differences.iter().try_for_each(|it| write(it, out)))?;
    }
    doubts.iter().for_each(|doubt| tracing::error!("{doubt}"));
    let counts = KINDS.map(|kind| format!("{} {kind}", of_kind(kind).count())).join(", ");
    let caveat = if doubts.is_empty() { "" } else { ", and could not tell about the rest" };
    tracing::info!("{counts}, {equal} equal{caveat}");
    Ok(exit_code(verdict))
}

fn write(difference: &Difference, out: &mut dyn Write) -> io::Result<()> {
    let (sign, style) = match difference.kind() {
        "added" => ('+', Style::Good),
        "removed" => ('-', Style::Bad),
        _ => ('~', Style::Doubtful),
    };
    let cluster = difference.cluster.as_ref().map(|it| format!("{it}: ")).unwrap_or_default();
    let line = format!("{sign} {cluster}{}", difference::title(&difference.row));
    writeln!(out, "{}", style.paint(&printable(&line)))?;
    difference.changes.iter().try_for_each(|it| write_change(it, out, |a, b| format!("{a} -> {b}")))
}

fn to_json(difference: &Difference) -> Value {
    let mut item = difference::item(&difference.row);
    if let Some(cluster) = difference.cluster.as_deref() {
        item["cluster"] = cluster.into();
    }
    if !difference.changes.is_empty() {
        let changes = difference.changes.iter();
        item["changes"] = changes.map(|it| it.to_json(["before", "after"])).collect();
    }
    item
}

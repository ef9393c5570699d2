//! Opens the database that a question is about.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc;

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use kollect_api::{SinkFamily, SinkType};
use kollect_engine::{Destination, ResolvedSink, SecretData, SinkError, summarize};
use kollect_runtime::config::{OperatorOptions, SourceOptions, variable_name};
use kollect_runtime::session::configured_sinks;
use kollect_sinks::{Answer, Database, SinkEnvironment, Sinks};
use serde_json::{Value, json};

const DEFAULT_TABLE: &str = "inventory_items";

/// Names a database: directly, or as a configured sink.
#[derive(Clone, Default)]
pub struct DatabaseOptions {
    /// A SQLite file.
    pub sqlite: Option<PathBuf>,
    /// A Postgres connection string, or `${env:NAME}`.
    pub postgres: Option<String>,
    /// The table in either.
    pub table: Option<String>,
    /// The table's schema in Postgres.
    pub schema: Option<String>,
    /// The name of a configured sink, with or without its namespace.
    pub sink: Option<String>,
}

impl DatabaseOptions {
    pub(crate) fn names_one(&self) -> bool {
        self.sqlite.is_some() || self.postgres.is_some() || self.sink.is_some()
    }

    /// Fails on a table or schema without its database, where nothing else can name one.
    pub fn check_table(&self) -> anyhow::Result<()> {
        if self.schema.is_some() && self.postgres.is_none() {
            bail!("--schema needs --postgres");
        }
        if self.table.is_some() && self.sqlite.is_none() && self.postgres.is_none() {
            bail!("--table needs --sqlite or --postgres; a configured sink names its own table");
        }
        Ok(())
    }

    /// The sink that `sqlite` or `postgres` stands for.
    pub fn named_sink(&self) -> anyhow::Result<Option<ResolvedSink>> {
        if let Some(path) = &self.sqlite {
            return self.of_file(path).map(Some);
        }
        let Some(dsn) = &self.postgres else { return Ok(None) };
        let dsn = match variable_name(dsn) {
            Some(name) => std::env::var(name)
                .map_err(|_| anyhow!("--postgres: the environment variable {name} is unset"))?,
            None => dsn.clone(),
        };
        let block = json!({"databaseRef": {"name": "--postgres"}, "table": self.table(),
            "schema": self.schema.as_deref().unwrap_or_default()});
        let values = [("dsn".to_owned(), dsn.into_bytes())].into();
        let spec = json!({"type": "postgres", "postgres": block, "history": {"enabled": true}});
        let mut sink = ResolvedSink::ad_hoc("postgres", serde_json::from_value(spec)?);
        sink.secrets.credentials = Some(SecretData { name: "--postgres".to_owned(), values });
        Ok(Some(sink))
    }

    pub(crate) fn of_file(&self, path: &Path) -> anyhow::Result<ResolvedSink> {
        if !path.is_file() {
            bail!("{} is not a file", path.display());
        }
        let block = json!({"path": path.to_string_lossy(), "table": self.table()});
        let spec = json!({"type": "sqlite", "sqlite": block, "history": {"enabled": true}});
        Ok(ResolvedSink::ad_hoc("sqlite", serde_json::from_value(spec)?))
    }

    /// The database that is named, or else the only one that is configured.
    pub(crate) async fn open(
        &self,
        source: &SourceOptions,
        operator: &OperatorOptions,
    ) -> anyhow::Result<Box<dyn Database>> {
        if let Some(sink) = self.named_sink()? {
            return open_named(&sink);
        }
        let (plan, sinks) = configured_sinks(source, operator).await?;
        let takes_sql =
            |sink: &ResolvedSink| matches!(sink.spec.type_, SinkType::Postgres | SinkType::Sqlite);
        let mut found = Vec::new();
        for (family, key) in plan.sinks.keys().filter(|(it, _)| *it == SinkFamily::Database) {
            match (&self.sink, plan.sink(*family, key)) {
                (Some(name), sink) if key.is_called(name) => found.push(sink?),
                (None, Ok(sink)) if takes_sql(&sink) => found.push(sink),
                _ => {}
            }
        }
        // Without inventories, a sink is copied into the namespace of each target.
        found.dedup_by(|a, b| a.spec == b.spec && source.has_config());
        let names = Vec::from_iter(found.iter().map(|it| format!("{}/{}", it.namespace, it.name)));
        let sink = match (&found[..], &self.sink) {
            ([sink], _) => sink,
            ([], Some(name)) => bail!("there is no database sink {name}"),
            ([], None) => {
                bail!("name a database, with --sqlite FILE, --postgres DSN or --sink NAME")
            }
            _ => bail!("choose a database with --sink: {}", summarize(names, ", ")),
        };
        // A table may be named after its inventory.
        let binding = plan.bindings().find(|binding| binding.sink() == Ok(sink));
        let destination = binding.map_or(Destination::any(""), |it| it.destination().clone());
        Ok(sinks.database(sink, destination)?)
    }

    fn table(&self) -> &str {
        self.table.as_deref().unwrap_or(DEFAULT_TABLE)
    }
}

/// Runs a `SELECT`, and keeps what `convert` makes of each row.
pub(crate) async fn select_rows<T: Send + 'static>(
    database: &dyn Database,
    sql: &str,
    at: Option<Timestamp>,
    convert: fn(Vec<Value>) -> T,
) -> Result<Vec<T>, SinkError> {
    let (sender, rows) = mpsc::channel();
    let listener = move |answer| {
        if let Answer::Row(cells) = answer {
            let _ = sender.send(convert(cells));
        }
        ControlFlow::Continue(())
    };
    database.select(sql, at, Box::new(listener)).await?;
    Ok(rows.try_iter().collect())
}

/// Opens a database that the user named directly.
pub(crate) fn open_named(sink: &ResolvedSink) -> anyhow::Result<Box<dyn Database>> {
    Ok(Sinks::new(SinkEnvironment::trusted()).database(sink, Destination::any(""))?)
}

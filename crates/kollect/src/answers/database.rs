//! The flags that name a database, and the sink that they stand for.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use clap::Args;
use kollect_api::{SinkFamily, SinkType};
use kollect_engine::{Credentials, Plan, ResolvedSink, SecretData, summarize};
use kollect_sinks::Database;
use serde_json::{Value, json};

use super::stores::{OperatorFlags, Stores, any_inventory, destination};
use crate::session;

const DEFAULT_TABLE: &str = "inventory_items";

#[derive(Args)]
#[group(skip)]
#[command(next_help_heading = "Database")]
pub struct DatabaseFlags {
    /// A SQLite file
    #[arg(long, value_name = "FILE", group = "database")]
    sqlite: Option<PathBuf>,
    /// A Postgres connection string, or '${env:NAME}' to keep it out of the process list
    #[arg(long, value_name = "DSN", group = "database")]
    postgres: Option<String>,
    /// The table in that database [default: inventory_items]
    #[arg(long, value_name = "NAME", conflicts_with = "sink")]
    table: Option<String>,
    /// The table's schema in Postgres [default: public]
    #[arg(long, value_name = "NAME", requires = "postgres")]
    schema: Option<String>,
    /// A sink of --config, or without that of the cluster
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with = "database")]
    pub sink: Option<String>,
}

impl DatabaseFlags {
    pub fn names_one(&self) -> bool {
        self.sqlite.is_some() || self.postgres.is_some() || self.sink.is_some()
    }

    /// For commands in which no other argument can name a database.
    pub fn check_table(&self) -> anyhow::Result<()> {
        if self.schema.is_some() && self.postgres.is_none() {
            bail!("--schema needs --postgres");
        }
        if self.table.is_some() && self.sqlite.is_none() && self.postgres.is_none() {
            bail!("--table needs --sqlite or --postgres; a configured sink names its own table");
        }
        Ok(())
    }

    /// The sink that `--sqlite` or `--postgres` describes.
    pub fn described(&self) -> anyhow::Result<Option<ResolvedSink>> {
        if let Some(path) = &self.sqlite {
            return self.of_file(path).map(Some);
        }
        let Some(dsn) = &self.postgres else { return Ok(None) };
        let dsn = match session::variable_name(dsn) {
            Some(name) => std::env::var(name)
                .map_err(|_| anyhow!("--postgres: the environment variable {name} is unset"))?,
            None => dsn.clone(),
        };
        let block = json!({"databaseRef": {"name": "--postgres"}, "table": self.table(),
            "schema": self.schema.as_deref().unwrap_or_default()});
        let values = [("dsn".to_owned(), dsn.into_bytes())].into();
        let spec = json!({"type": "postgres", "postgres": block, "history": {"enabled": true}});
        let mut sink = sink_of("postgres", spec)?;
        sink.secrets.credentials = Some(SecretData { name: "--postgres".to_owned(), values });
        Ok(Some(sink))
    }

    pub fn of_file(&self, path: &Path) -> anyhow::Result<ResolvedSink> {
        if !path.is_file() {
            bail!("{} is not a file", path.display());
        }
        let block = json!({"path": path.to_string_lossy(), "table": self.table()});
        sink_of("sqlite", json!({"type": "sqlite", "sqlite": block, "history": {"enabled": true}}))
    }

    /// The database that the flags name, or else the only one that is configured.
    pub async fn open(
        &self,
        source: &session::Flags,
        operator: &OperatorFlags,
    ) -> anyhow::Result<Box<dyn Database>> {
        let nobody = destination(&any_inventory(), "");
        if let Some(sink) = self.described()? {
            return Ok(Stores::own().sinks.database(&sink, nobody)?);
        }
        let (plan, stores) = configured(source, operator).await?;
        let takes_sql =
            |sink: &ResolvedSink| matches!(sink.spec.type_, SinkType::Postgres | SinkType::Sqlite);
        let mut found = Vec::new();
        for (family, key) in plan.sinks.keys().filter(|(it, _)| *it == SinkFamily::Database) {
            match (&self.sink, plan.sink(*family, key)) {
                (Some(name), sink) if is_called(&key.namespace, &key.name, name) => {
                    found.push(sink?)
                }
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
        stores.check_reachable(sink)?;
        // A table may be named after its inventory.
        let mut bindings = plan.inventories.values().flat_map(|inventory| &inventory.bindings);
        let binding = bindings.find(|binding| binding.sink() == Ok(sink));
        Ok(stores.sinks.database(sink, binding.map_or(nobody, |it| it.destination().clone()))?)
    }

    fn table(&self) -> &str {
        self.table.as_deref().unwrap_or(DEFAULT_TABLE)
    }
}

/// The plan of `--config`, or else of the one cluster, with nothing collected.
pub async fn configured(
    source: &session::Flags,
    operator: &OperatorFlags,
) -> anyhow::Result<(Plan, Stores)> {
    if source.has_config() {
        return Ok((session::plan_of_config(source, &session::Exports::default())?, Stores::own()));
    }
    let mut sessions = session::open_installed(source, &operator.installation).await?;
    match (sessions.pop(), sessions.is_empty()) {
        (Some(session), true) => Ok((session?.plan, Stores::of_operator(operator))),
        _ => bail!("--context matches several contexts; name the one whose sinks are meant"),
    }
}

/// Whether `wanted` is this name, with or without its namespace.
pub fn is_called(namespace: &str, name: &str, wanted: &str) -> bool {
    wanted == name || wanted.split_once('/') == Some((namespace, name))
}

/// A sink that no manifest describes.
pub fn sink_of(name: &str, spec: Value) -> anyhow::Result<ResolvedSink> {
    Ok(ResolvedSink {
        namespace: "default".to_owned(),
        name: name.to_owned(),
        spec: serde_json::from_value(spec)?,
        secrets: Credentials::default(),
    })
}

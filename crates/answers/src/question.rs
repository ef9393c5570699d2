//! What every reading command is told: where the rows are, and which of them are meant.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{anyhow, bail};
use jiff::Timestamp;
use kollect_engine::{ResolvedSink, SecretData};
use kollect_runtime::config::{OperatorOptions, SourceOptions, variable_name};
use kollect_sinks::{Field, Filter};
use serde_json::json;

use crate::stores::Stores;

const DEFAULT_TABLE: &str = "inventory_items";

/// Where to read, and which rows count.
#[derive(Clone, Default)]
pub struct Question {
    /// The database or sink.
    pub database: DatabaseOptions,
    /// What to collect, or where sinks are configured, and the only namespace that counts.
    pub source: SourceOptions,
    /// How the operator runs, when the sink is one of its own.
    pub operator: OperatorOptions,
    /// The only clusters that count. Without any, all do.
    pub clusters: Vec<String>,
    /// The only targets that count. Without any, all do.
    pub targets: Vec<String>,
    /// The only teams that count. Without any, all do. It is no part of [`Self::filter`], since a
    /// Pod goes by the team of its workload.
    pub teams: Vec<String>,
    /// The time that is meant, if it is not the present.
    pub at: Option<Timestamp>,
    /// How long before that time a confirmation may be.
    pub max_age: Option<Duration>,
    /// The only workload that `where` finds, or the only object whose changes count.
    pub object: Option<ObjectName>,
    /// What to read in place of a database or a source.
    pub stores: Option<Stores>,
    /// About the most rows that an answer holds. `changes` then keeps the newest, and `where` and
    /// `versions` refuse.
    pub most_rows: Option<usize>,
    /// How long a database may work on one statement.
    pub time_limit: Option<Duration>,
}

/// An object, in whichever cluster and however often it was made.
#[derive(Clone)]
pub struct ObjectName {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl Question {
    /// The rows that count.
    pub fn filter(&self) -> Filter {
        let lists = [
            (Field::Cluster, &self.clusters[..]),
            (Field::Target, &self.targets),
            (Field::Namespace, self.source.namespace.as_slice()),
        ];
        let given = lists.into_iter().filter(|(_, values)| !values.is_empty());
        given.fold(Filter::default(), |filter, (field, values)| filter.with(field, values))
    }

    /// Whether a team counts. The empty name stands for none.
    pub(crate) fn admits_team(&self, team: &str) -> bool {
        self.teams.is_empty() || self.teams.iter().any(|it| it == team)
    }

    /// Whether it asks for a fresh collection. It fails on a flag that would then, or otherwise,
    /// have no effect.
    pub(crate) fn is_fresh(&self) -> anyhow::Result<bool> {
        let Self { database, source, .. } = self;
        if !database.names_one() && self.at.is_none() && source.has_config() {
            return database.check_table().map(|()| true);
        }
        self.check_stored().map(|()| false)
    }

    /// Fails on a flag that has no effect on stored rows.
    pub fn check_stored(&self) -> anyhow::Result<()> {
        let Self { database, source, .. } = self;
        database.check_table()?;
        if !database.names_one() && !source.has_config() && !source.from.is_empty() {
            bail!("--from needs --preset NAME or --config DIR, to say what to collect");
        }
        source.refuse_selector_on_stored_rows()?;
        let locates_sink = database.sink.is_some() || !database.names_one() && !source.has_config();
        if !source.from.is_empty() || !source.contexts.is_empty() && !locates_sink {
            bail!(
                "--context and --from choose what to collect afresh; to narrow what is stored, \
                 say --cluster LABEL"
            );
        }
        if source.settings.cluster_name.is_some() {
            bail!(
                "--cluster-name labels a fresh collection; to narrow what is stored, say \
                 --cluster LABEL"
            );
        }
        Ok(())
    }
}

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
    /// Whether any of the flags names a database or a sink.
    pub fn names_one(&self) -> bool {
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
            if !path.is_file() {
                bail!("{} is not a file", path.display());
            }
            let block = json!({"path": path.to_string_lossy(), "table": self.table()});
            let spec = json!({"type": "sqlite", "sqlite": block, "history": {"enabled": true}});
            return Ok(Some(ResolvedSink::ad_hoc("sqlite", serde_json::from_value(spec)?)));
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

    fn table(&self) -> &str {
        self.table.as_deref().unwrap_or(DEFAULT_TABLE)
    }
}

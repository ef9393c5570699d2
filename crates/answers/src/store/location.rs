//! Opens what a question is about.

use anyhow::bail;
use kollect_api::{SinkFamily, SinkType};
use kollect_engine::{Destination, Key, ResolvedSink, summarize};
use kollect_runtime::session::configured_sinks;
use kollect_sinks::{Database, Reader, SinkEnvironment, Sinks};

use super::collection::Collection;
use crate::{Question, stores};

/// What a command is to read.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A fresh collection.
    Fresh,
    /// The Postgres or SQLite database that is named, or else the only one that is configured.
    Database,
    /// The same of every sink that can be read back. About the past, only a database can be asked.
    AnySink,
}

/// What [`open`] found. Nothing has been read from it yet.
pub enum Opened {
    /// What collects, and then gives a store.
    Fresh(Collection),
    /// A store that also takes SQL.
    Database(Box<dyn Database>),
    /// Another sink, which has only its present coverage to tell.
    Sink(Box<dyn Reader>),
}

impl Opened {
    /// The database, which is what [`Kind::Database`] opens.
    pub fn into_database(self) -> anyhow::Result<Box<dyn Database>> {
        let Self::Database(database) = self else { bail!("this source takes no SQL") };
        Ok(database)
    }
}

/// Opens the source that a question names.
pub async fn open(question: &Question, kind: Kind) -> anyhow::Result<Opened> {
    if kind == Kind::Fresh {
        return Ok(Opened::Fresh(Collection::new(question)?));
    }
    let Question { database, source, operator, time_limit, .. } = question;
    if let Some(sink) = database.named_sink()? {
        let sinks = Sinks::new(SinkEnvironment::trusted());
        return Ok(Opened::Database(stores::database(
            &sinks,
            &sink,
            Destination::any(""),
            *time_limit,
        )?));
    }

    let needs_sql = kind == Kind::Database || question.at.is_some();
    let (plan, sinks) = configured_sinks(source, operator).await?;
    let (mut found, mut names) = (Vec::new(), Vec::new());
    for (family, key) in plan.sinks.keys() {
        let sink = match (&database.sink, plan.sink(*family, key)) {
            (Some(name), sink) if is_called(name, *family, key) => sink?,
            (None, Ok(sink)) if takes_sql(&sink) || !needs_sql && sink.spec.can_be_read_back() => {
                sink
            }
            _ => continue,
        };
        found.push((*family, key, sink));
    }
    // Without inventories, a sink is copied into the namespace of each target.
    found.dedup_by(|a, b| a.2.spec == b.2.spec && source.has_config());
    if needs_sql && found.iter().any(|(.., sink)| takes_sql(sink)) {
        found.retain(|(.., sink)| takes_sql(sink));
    }
    for (family, key, _) in &found {
        let is_shared = found.iter().any(|other| other.1 == *key && other.0 != *family);
        names.push(if is_shared { format!("{family}/{key}") } else { key.to_string() });
    }
    let sink = match (&found[..], &database.sink) {
        ([(.., sink)], _) => sink,
        ([], Some(name)) => bail!("there is no sink {name}"),
        ([], None) if needs_sql => {
            bail!("name a database, with --sqlite FILE, --postgres DSN or --sink NAME")
        }
        ([], None) => bail!("there is no sink that can be read back"),
        _ => bail!("choose one with --sink: {}", summarize(names, ", ")),
    };
    // A table may be named after its inventory.
    let binding = plan.bindings().find(|binding| binding.sink() == Ok(sink));
    let destination = binding.map_or(Destination::any(""), |it| it.destination().clone());
    Ok(match needs_sql || takes_sql(sink) {
        true => Opened::Database(stores::database(&sinks, sink, destination, *time_limit)?),
        false => Opened::Sink(sinks.reader(sink, destination)?),
    })
}

/// Whether a person means a sink by this text. Its family tells apart two that share a name.
fn is_called(text: &str, family: SinkFamily, key: &Key) -> bool {
    key.is_called(text) || text == format!("{family}/{key}")
}

fn takes_sql(sink: &ResolvedSink) -> bool {
    matches!(sink.spec.type_, SinkType::Postgres | SinkType::Sqlite)
}

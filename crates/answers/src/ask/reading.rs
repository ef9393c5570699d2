//! The database that a built-in question runs on.

use std::ops::ControlFlow;
use std::sync::mpsc;

use jiff::Timestamp;
use kollect_engine::{Gap, SinkError, reason};
use kollect_sinks::{Answer, Database, Filter, Listener, StandIns, StoredCoverage};
use serde_json::Value;

use super::questions::{BuiltIn, ROUTES, Subject};
use crate::Question;
use crate::query::{Fresh, past, stand_ins};
use crate::store::{Collection, Kind, open};

/// The columns and the rows of a result.
pub(super) type Table = (Vec<String>, Vec<Vec<Value>>);

/// A stored or a freshly collected database, with the views that one question needs.
pub(super) struct Reading {
    pub database: Box<dyn Database>,
    filter: Filter,
    at: Option<Timestamp>,
    stand_ins: StandIns,
    _fresh: Option<Fresh>,
}

impl Reading {
    /// Opens the source of a question that names its targets, and reads its coverage.
    pub async fn open(
        asked: &BuiltIn,
        question: &Question,
        kind: Kind,
    ) -> anyhow::Result<(Self, Result<StoredCoverage, SinkError>)> {
        let mut wide = question.clone();
        let is_widened = wide.source.namespace.take_if(|_| asked.reads_every_namespace()).is_some();
        let (database, recorded, fresh) = if kind == Kind::Fresh {
            let may_lack_rights = is_widened && question.source.from.is_empty();
            let (fresh, recorded) = match collect(&wide).await {
                Err(_) if may_lack_rights && asked.subject == Subject::Routes => {
                    collect_one_namespace(question).await?
                }
                collected => collected?,
            };
            (fresh.database()?, Ok(recorded), Some(fresh))
        } else {
            let database = open(question, kind).await?.into_database()?;
            let recorded = database.coverage(question.at).await;
            (database, recorded, None)
        };
        recorded.iter().try_for_each(|it| question.check_targets(it))?;
        let stand_ins = stand_ins::named(|name| asked.presets().contains(&name))?;
        let relations = database.relations(&stand_ins).await?;
        for view in asked.presets().iter().map(|it| it.replace('-', "_")) {
            let is_hidden = relations.iter().any(|it| {
                it.name.ends_with(&format!("_v_{view}")) && !it.name.contains("_history_v_")
            });
            anyhow::ensure!(
                !is_hidden,
                "the table {view} hides Kollect's view of that name; rename it, or move it to another schema"
            );
        }
        let (filter, at) = (wide.filter(), question.at);
        Ok((Self { database, filter, at, stand_ins, _fresh: fresh }, recorded))
    }

    /// Runs a statement as `query` would.
    pub async fn select(&self, sql: &str) -> anyhow::Result<Table> {
        let (sender, answers) = mpsc::channel();
        let listener: Listener = Box::new(move |answer| match sender.send(answer) {
            Ok(()) => ControlFlow::Continue(()),
            Err(_) => ControlFlow::Break(()),
        });
        let listener = if self.at.is_some() { past::scrubbing(listener) } else { listener };
        self.database.select(sql, &self.filter, self.at, &self.stand_ins, listener).await?;
        let mut table = Table::default();
        for answer in answers.try_iter() {
            match answer {
                Answer::Columns(names) => table.0 = names,
                Answer::Row(cells) => table.1.push(cells),
            }
        }
        Ok(table)
    }
}

async fn collect(question: &Question) -> anyhow::Result<(Fresh, StoredCoverage)> {
    let mut collection = Collection::new(question)?;
    let fresh = Fresh::collect(&mut collection).await?;
    collection.check_has_collected(question)?;
    Ok((fresh, collection.coverage()))
}

/// Collects for a user who may read no more than their own namespace.
async fn collect_one_namespace(question: &Question) -> anyhow::Result<(Fresh, StoredCoverage)> {
    let (fresh, mut recorded) = collect(question).await?;
    let message = "other namespaces could not be read, so routes from and to them are not \
                   followed; ask for the right to list them";
    for source in recorded.sources.iter_mut().filter(|it| it.target == ROUTES.preset) {
        source.coverage.add_gap(Gap::new(reason::SCOPE_FORBIDDEN, message));
    }
    Ok((fresh, recorded))
}

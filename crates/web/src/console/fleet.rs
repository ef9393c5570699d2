//! The console of a database, or of several clusters that this process follows.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use axum::Router;
use axum::http::HeaderMap;
use axum::routing::get;
use kollect_answers::store::Store;
use kollect_answers::stores::{Restricted, Stores};
use kollect_engine::{Coverage, CoverageState, Gap, reason};
use kollect_runtime::PipelineState;
use kollect_sinks::Sinks;

use super::live::{self, Shown};
use super::source::{Opened, Source};
use crate::cache::Cache;
use crate::error::{Error, Result};
use crate::history::keeps_history;
use crate::host::Guard;
use crate::layers;
use crate::query::{Parameters, Scope};
use crate::sign_in::SignIn;
use crate::view::View;

const TEAMS_PODS: &str = "a Pod is counted only if it has your team itself, or by its Namespace";

/// Where a fleet's rows are.
pub enum FleetRows {
    /// In a database.
    Stored(Arc<dyn Store>),
    /// In memory.
    Followed(Arc<Clusters>),
}

/// Who may read them.
pub enum Gate {
    /// Whoever the guard does not refuse, and then all.
    Token(Guard),
    /// Whoever signs in, and then what the access file gives them.
    SignIn(Arc<SignIn>),
}

/// A cluster's pipeline, and why it could not be started.
type Followed = (Arc<PipelineState>, Option<String>);

/// The newest state of each cluster that is followed.
pub struct Clusters {
    sinks: Arc<Sinks>,
    states: Mutex<BTreeMap<String, Followed>>,
}

impl Clusters {
    /// `sinks` opens those that keep history.
    pub fn new(sinks: Arc<Sinks>) -> Self {
        Self { sinks, states: Mutex::default() }
    }

    /// Serves this state of a cluster. `failure` says why it is not collected yet.
    pub fn show(&self, label: &str, state: &Arc<PipelineState>, failure: Option<String>) {
        let mut states = self.states.lock().unwrap_or_else(PoisonError::into_inner);
        states.insert(label.to_owned(), (Arc::clone(state), failure));
    }

    fn open(&self, target: &str) -> Result<Opened> {
        let states = self.states.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut shown = Vec::new();
        for (label, (state, failure)) in &states {
            let mut view = View::of(&Scope::default(), state)?;
            if let Some(failure) = failure {
                let gap = Gap::new(reason::CLUSTER_UNREACHABLE, failure);
                for rows in view.snapshots.values_mut().flat_map(|it| it.targets.values_mut()) {
                    rows.coverage = Coverage::with_gap(CoverageState::Failed, gap.clone());
                }
            }
            let histories = state.plan.bindings().filter(|it| keeps_history(it)).cloned().collect();
            shown.push(Shown { label, plan: &state.plan, view, histories });
        }
        Ok(live::open(&shown, "", target, &self.sinks))
    }
}

struct Fleet {
    rows: FleetRows,
    gate: Gate,
}

#[async_trait]
impl Source for Fleet {
    async fn open(&self, headers: &HeaderMap, parameters: &Parameters<'_>) -> Result<Opened> {
        let person = match &self.gate {
            Gate::Token(guard) => {
                guard(headers).map_or(Ok(None), |it| Err(Error::Refused(Box::new(it))))?
            }
            Gate::SignIn(sign_in) => Some(sign_in.person(headers)?),
        };
        let mut opened = match &self.rows {
            FleetRows::Stored(store) => Opened::new(Stores::of(Arc::clone(store))),
            FleetRows::Followed(clusters) => clusters.open(parameters.get("target"))?,
        };
        let Some(person) = person else { return Ok(opened) };
        opened.user = Some(person.name);
        if let Some(rules) = person.rules {
            let names_teams = rules.iter().any(|rule| rule.values(&Restricted::team()).is_some());
            (opened.rights, opened.is_restricted) = (format!("{rules:?}"), true);
            (opened.past_note, opened.pods_note) = (None, names_teams.then_some(TEAMS_PODS));
            opened.stores = opened.stores.restricted(rules);
        }
        Ok(opened)
    }
}

/// The console alone, without the read API, whose rows do not name their cluster.
pub fn fleet_router(rows: FleetRows, gate: Gate) -> Router {
    let cache = Cache::new(matches!(rows, FleetRows::Followed(_)));
    let sign_in =
        if let Gate::SignIn(it) = &gate { Arc::clone(it).router() } else { Router::new() };
    // It says nothing of the database: a replica without one still has that to tell.
    let router = super::router(Arc::new(Fleet { rows, gate }), cache)
        .route("/healthz", get(async || "ok\n"));
    layers::around(router.merge(sign_in), "no such path; this server has only the console, at /")
}

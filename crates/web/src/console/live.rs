//! The rows of running pipelines as stores: the present from memory, and the past from a sink.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use axum::http::HeaderMap;
use kollect_answers::store::{Field, Filter, Part, SnapshotStore, Store};
use kollect_answers::stores::{self, Restricted, Stores};
use kollect_engine::{BindingPlan, Key, Plan, Snapshot, summarize};
use kollect_sinks::{CONTAINERS, Database, Sinks};

use super::source::{Opened, Source};
use crate::ReadApi;
use crate::cache::TIME_LIMIT;
use crate::error::Result;
use crate::history;
use crate::query::{Parameters, Scope};
use crate::view::View;

/// What one cluster has to show.
pub(super) struct Shown<'a> {
    pub label: &'a str,
    pub plan: &'a Plan,
    pub view: View,
    /// The bindings whose history the caller may read.
    pub histories: Vec<Arc<BindingPlan>>,
}

#[async_trait]
impl Source for ReadApi {
    async fn open(&self, headers: &HeaderMap, parameters: &Parameters<'_>) -> Result<Opened> {
        let scope = Scope::of_console(parameters, self.port);
        self.authorize(headers, scope.need()).await?;
        let pipeline = self.pipeline()?;
        let (plan, view) = (&*pipeline.plan, View::of(&scope, &pipeline)?);
        let histories = history::readable(self, headers, plan, &scope).await;
        let rights = format!("{scope:?} {:?}", Vec::from_iter(histories.iter().map(|it| &it.id)));
        let labelled = histories
            .first()
            .or(plan.bindings().find(|it| scope.takes_inventory(&it.id.inventory)))
            .cloned();
        let label = labelled.as_ref().map_or("", |it| it.cluster());
        let shown = [Shown { label, plan, view, histories }];
        let opened = open(&shown, &scope.namespace, parameters.get("target"), self.host.sinks());
        Ok(Opened { rights, has_overview: true, ..opened })
    }
}

/// The stores of some clusters. `namespace`, unless it is empty, is the only one that the caller may
/// see of cluster targets. The past is read from one sink, which has the `target` if one does.
pub(super) fn open(shown: &[Shown<'_>], namespace: &str, target: &str, sinks: &Sinks) -> Opened {
    let rule = |owner: &Key, inventory: String| {
        let rule = Filter::default().with(Field::Inventory, [inventory]);
        let is_shared = owner.namespace.is_empty() && !namespace.is_empty();
        if is_shared { rule.with(Field::Namespace, [namespace]) } else { rule }
    };
    let (mut parts, mut rules, mut columns) = (Vec::new(), Vec::new(), BTreeMap::new());
    for Shown { label, view, .. } in shown {
        for (key, rows) in view.targets() {
            // Not as it is stored, which for a cluster target is like one in a namespace `cluster`.
            let inventory = format!("{}/{}", key.namespace, key.name);
            rules.push(rule(&key, inventory.clone()));
            View::add_columns(columns.entry(key.name.clone()).or_default(), rows);
            let snapshot =
                Snapshot { targets: [(key.name, rows.clone())].into(), ..Snapshot::default() };
            parts.push(Part { cluster: (*label).to_owned(), inventory, snapshot });
        }
    }
    let mut present: Arc<dyn Store> = Arc::new(SnapshotStore(parts));
    if !namespace.is_empty() {
        present = Arc::new(Restricted::new(present, rules.into()));
    }
    let mut opened = Opened {
        is_live: true,
        is_restricted: !namespace.is_empty(),
        has_past: false,
        columns,
        ..Opened::new(Stores::of(present))
    };

    let all = || shown.iter().flat_map(|it| it.histories.iter().map(move |binding| (it, binding)));
    let holds = |shown: &Shown<'_>, binding: &BindingPlan, name: &str| {
        let owner = &binding.id.inventory;
        shown
            .plan
            .inventories
            .get(owner)
            .is_some_and(|it| it.members.holds(&Key::new(&owner.namespace, name)))
    };
    let target = if target.is_empty() { CONTAINERS } else { target };
    let Some((_, chosen)) = all().find(|(it, binding)| holds(it, binding, target)).or(all().next())
    else {
        return opened;
    };
    let database = chosen.sink().ok().and_then(|sink| {
        stores::database(sinks, sink, chosen.destination().clone(), Some(TIME_LIMIT)).ok()
    });
    let Some(database) = database else { return opened };
    let kept = || all().filter(|(_, binding)| binding.sink() == chosen.sink());
    let rules = kept().map(|(_, it)| {
        rule(&it.id.inventory, it.destination().inventory()).with(Field::Cluster, [it.cluster()])
    });
    opened.stores.past =
        Arc::new(Restricted::new(Arc::<dyn Database>::from(database), rules.collect()));
    opened.has_past = true;
    let targets = shown.iter().flat_map(|it| it.view.targets().map(|(key, _)| key));
    let unkept = targets.filter(|key| {
        !kept().any(|(it, binding)| {
            binding.id.inventory.namespace == key.namespace && holds(it, binding, &key.name)
        })
    });
    let unkept = summarize(BTreeSet::from_iter(unkept.map(|key| key.to_string())), ", ");
    opened.past_note = (!unkept.is_empty()).then(|| {
        format!("the past is read from {}, which does not get target {unkept}", chosen.id)
    });
    opened
}

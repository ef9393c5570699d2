//! Which targets a request is about, and their rows at one moment.

use std::collections::{BTreeMap, BTreeSet};

use kollect_engine::{
    Change, Column, Intent, InventoryPlan, Key, Plan, Row, Snapshot, TargetRows, reason,
};
use kollect_runtime::PipelineState;

use crate::Need;
use crate::error::{Error, Result};
use crate::query::{Scope, Selection};

const DEFAULT_ENDPOINT_PORT: u16 = 8082;

/// The port on which an inventory asks to be served.
pub fn endpoint_port(inventory: &InventoryPlan) -> Option<u16> {
    let port = inventory.http_endpoint.as_ref()?.port;
    port.map_or(Some(DEFAULT_ENDPOINT_PORT), |port| port.try_into().ok()).filter(|port| *port != 0)
}

/// The inventories that exist for callers of a port.
pub(crate) fn inventories_on(
    plan: &Plan,
    port: Option<u16>,
) -> impl Iterator<Item = (&Key, &InventoryPlan)> {
    plan.inventories.iter().filter(move |(_, it)| port.is_none() || endpoint_port(it) == port)
}

/// The rows of a scope's targets. Those of cluster targets are not yet narrowed to its namespace.
#[derive(Default)]
pub(crate) struct View {
    /// The rows, by the namespace of their targets, which is empty for cluster targets.
    pub snapshots: BTreeMap<String, Snapshot>,
    /// The inventories that were asked for, by name or by their port.
    pub inventories: Vec<Key>,
    /// The smallest `spec.maxExportBytes` among them.
    pub max_bytes: Option<u64>,
    /// The targets whose coverage is not whole.
    pub incomplete: Vec<String>,
}

impl View {
    pub fn of(
        scope: &Scope,
        PipelineState { plan, collector, .. }: &PipelineState,
    ) -> Result<Self> {
        let mut view = Self::default();
        if scope.inventory.is_none() && scope.port.is_none() {
            let keys = plan.own_targets().filter(|key| scope.takes_owner(key));
            let keys = Vec::from_iter(keys.cloned());
            for keys in keys.chunk_by(|a, b| a.namespace == b.namespace) {
                view.snapshots.insert(keys[0].namespace.clone(), collector.snapshot(keys));
            }
        } else {
            let served = inventories_on(plan, scope.port);
            for (key, inventory) in served.filter(|(key, _)| scope.takes_inventory(key)) {
                if let Intent::Pause(problem) = &inventory.intent
                    && problem.reason == reason::INVALID_SPEC
                    && inventory.members.targets.is_empty()
                {
                    return Err(Error::unavailable(format!(
                        "inventory {key} is invalid: {problem}"
                    )));
                }
                let snapshot = view.snapshots.entry(key.namespace.clone()).or_default();
                snapshot.targets.extend(collector.rows_of(&inventory.members).targets);
                view.inventories.push(key.clone());
                view.max_bytes = view.max_bytes.into_iter().chain(inventory.max_export_bytes).min();
            }
        }
        if scope.inventory.is_some() && view.inventories.is_empty() {
            let Need { kind, namespace, name } = scope.need();
            let place = if scope.port.is_some() { " on this port" } else { "" };
            return Err(Error::not_found(format!(
                "there is no {kind} {}{place}",
                Key::new(namespace, name)
            )));
        }
        // A reader of one namespace neither sees nor waits for cluster targets that do not select
        // it, and the gaps in other namespaces are not theirs.
        if let Some(snapshot) = view.snapshots.get_mut("").filter(|_| !scope.namespace.is_empty()) {
            snapshot.targets.retain(|name, rows| {
                rows.coverage.narrow(|namespace| namespace == scope.namespace);
                rows.in_namespace(&scope.namespace).next().is_some()
                    || collector.may_select(&Key::new("", name), &scope.namespace)
            });
        }
        if !scope.target.is_empty() {
            for snapshot in view.snapshots.values_mut() {
                snapshot.targets.retain(|name, _| *name == scope.target);
            }
        }
        view.incomplete = view.targets_that(|rows| !rows.coverage.state.is_whole());
        Ok(view)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.snapshots.values().flat_map(Snapshot::rows)
    }

    /// The changes that `selection` takes, removals first. The search stops after `most`, so that a
    /// caller who only asks whether there are that many never pays for all of them.
    pub fn changes_since(&self, earlier: &Self, selection: &Selection, most: usize) -> Vec<Change> {
        let none = Snapshot::default();
        let namespaces = BTreeSet::from_iter(earlier.snapshots.keys().chain(self.snapshots.keys()));
        let all = namespaces.into_iter().flat_map(|namespace| {
            let [before, now] =
                [earlier, self].map(|it| it.snapshots.get(namespace).unwrap_or(&none));
            now.walk_changes_since(before)
        });
        let mut changes =
            Vec::from_iter(all.filter_map(|it| selection.filter_change(it)).take(most));
        changes.sort_by_key(|change| !matches!(change, Change::Removed(_)));
        changes
    }

    /// The targets whose first list is running.
    pub fn listing(&self) -> Vec<String> {
        self.targets_that(|rows| rows.state == reason::LISTING)
    }

    /// The targets that are stopped for their size, and so have no rows here.
    pub fn over_budget(&self) -> Vec<String> {
        self.targets_that(|rows| rows.state == reason::ROW_BUDGET_EXCEEDED)
    }

    /// The attributes of the targets, each once, in the order of their profiles.
    pub fn columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        self.targets().for_each(|(_, rows)| Self::add_columns(&mut columns, rows));
        columns
    }

    /// Adds those of a target's attributes that are not there yet.
    pub fn add_columns(columns: &mut Vec<Column>, rows: &TargetRows) {
        let resource = rows.resource_attribute.as_deref().map(|name| Column::new(name, "map"));
        for column in rows.columns.iter().cloned().chain(resource) {
            if columns.iter().all(|known| known.name != column.name) {
                columns.push(column);
            }
        }
    }

    pub fn targets(&self) -> impl Iterator<Item = (Key, &TargetRows)> {
        self.snapshots.iter().flat_map(|(namespace, snapshot)| {
            snapshot.targets.iter().map(move |(name, rows)| (Key::new(namespace, name), rows))
        })
    }

    fn targets_that(&self, holds: impl Fn(&TargetRows) -> bool) -> Vec<String> {
        self.targets().filter(|(_, rows)| holds(rows)).map(|(key, _)| key.to_string()).collect()
    }
}

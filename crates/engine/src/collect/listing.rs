//! A list in progress. Only one that finishes deletes the rows of objects that it did not see.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use jiff::Timestamp;

use super::demand::{Part, Routes};
use super::observed::Outcome;
use super::{Collector, Demand, KindId, ObservedObject, WatchScope};
use crate::ObjectId;

/// Feeds the objects of one list to the collector.
pub struct Listing {
    collector: Collector,
    routes: Routes,
    /// What a full list confirms: its kind and scope, as of when it was asked for.
    confirms: Option<(KindId, WatchScope, Timestamp)>,
    /// Per part, by its address, the objects that have a row or fail. A part that had no rows when
    /// the list began has nothing to delete, and no entry.
    seen: HashMap<usize, HashSet<ObjectId>>,
    /// Objects that the watch reported meanwhile. The list is older, so it leaves them alone.
    touched: HashSet<ObjectId>,
    scratch: Vec<u8>,
}

impl Listing {
    /// Lists every part within `scope`, while no watch is running. Call it before the request.
    pub fn full(collector: &Collector, demand: &Demand, scope: &WatchScope) -> Self {
        let confirms = Some((demand.id.clone(), scope.clone(), collector.now()));
        Self { confirms, ..Self::of(collector, demand, scope, |_| true) }
    }

    /// Makes a full list confirm this earlier time, for objects that have been read already.
    pub fn as_of(self, time: Timestamp) -> Self {
        Self { confirms: self.confirms.map(|(kind, scope, _)| (kind, scope, time)), ..self }
    }

    /// Lists the parts that are new, beside a watch whose events go to [`touch`](Self::touch) too.
    pub fn backfill(collector: &Collector, demand: &Demand, scope: &WatchScope) -> Self {
        Self::of(collector, demand, scope, |part| !part.is_listed())
    }

    fn of(
        collector: &Collector,
        demand: &Demand,
        scope: &WatchScope,
        wanted: fn(&Part) -> bool,
    ) -> Self {
        let routes = demand.within(scope).map(|(namespace, parts)| {
            (Arc::clone(namespace), parts.iter().filter(|part| wanted(part)).cloned().collect())
        });
        let routes = Routes::from_iter(routes);
        let filled =
            routes.values().flatten().filter(|it| it.may_have_rows.load(Ordering::Relaxed));
        Self {
            collector: collector.clone(),
            seen: filled.map(|part| (Arc::as_ptr(part).addr(), HashSet::new())).collect(),
            routes,
            confirms: None,
            touched: HashSet::new(),
            scratch: Vec::new(),
        }
    }

    /// Leaves this object to the watch from now on.
    pub fn touch(&mut self, object: &ObjectId) {
        self.touched.insert(object.clone());
    }

    /// Takes the next object of the list.
    pub fn accept(&mut self, observed: &ObservedObject) {
        let Some(parts) = self.routes.get(observed.id.namespace()) else { return };
        if self.touched.contains(&observed.id) {
            return;
        }
        let mut outcomes = self.collector.evaluate(parts, observed, &mut self.scratch);
        outcomes.retain(|(_, outcome)| !matches!(outcome, Outcome::Absent));
        for (part, _) in &outcomes {
            if let Some(seen) = self.seen.get_mut(&Arc::as_ptr(part).addr()) {
                seen.insert(observed.id.clone());
            }
        }
        self.collector.record(&observed.id, outcomes, false);
    }

    /// Ends a complete list: deletes the rows of objects that it lacked, and makes its parts known.
    pub fn finish(self) {
        let parts = self.routes.values().flatten();
        self.collector.delete_missing(parts, self.confirms, |part, object| {
            let seen = self.seen.get(&Arc::as_ptr(part).addr());
            self.touched.contains(object) || seen.is_none_or(|seen| seen.contains(object))
        });
    }
}

//! A comparison for a store that may hold a key twice, and whose rows are not renamed in place.

use std::collections::{HashMap, HashSet};

use kollect_engine::{Destination, Row, SinkError, Snapshot};

use super::plan::{Removal, key};
use super::{Plan, Planner, Stored, Write};

/// An item as a store gives it back.
pub(crate) struct StoredItem {
    /// The inventory's own name, or that of one of its parts.
    pub inventory_name: String,
    pub target_name: String,
    pub uid: String,
    /// JSON text.
    pub payload: String,
}

/// Builds a plan that also leaves each row once, under the inventory's own name.
///
/// A row that is stored twice gets a [`Write::Delete`] and then a [`Write::Add`].
pub(crate) struct Survey<'a> {
    planner: Planner<'a>,
    inventory_name: String,
    rows: HashMap<(&'a str, &'a str), &'a Row>,
    /// Inventory name, target name and UID.
    seen: HashSet<[String; 3]>,
    doubled: HashSet<(&'a str, &'a str)>,
}

impl<'a> Survey<'a> {
    /// With `touch`, unchanged rows get a new export time.
    pub fn new(snapshot: &'a Snapshot, destination: &Destination, touch: bool) -> Self {
        Self {
            planner: Planner::new(snapshot, touch),
            inventory_name: destination.inventory_name.clone(),
            rows: snapshot.rows().map(|row| (key(row), row)).collect(),
            seen: HashSet::new(),
            doubled: HashSet::new(),
        }
    }

    /// See [`Planner::meet`].
    pub fn meet(&mut self, item: StoredItem, holds: impl FnOnce(&str, &Row) -> bool) {
        let StoredItem { inventory_name, target_name, uid, payload } = item;
        let rows: &HashMap<(&str, &str), &'a Row> = &self.rows;
        let live = rows.get(&(&target_name, &uid)).copied();
        let identity = [inventory_name, target_name, uid];
        let [inventory_name, target_name, uid] = &identity;
        let part_name = Some(inventory_name.as_str()).filter(|name| *name != self.inventory_name);
        let stored = Stored { part_name, target_name, uid, payload: &payload };
        match (self.seen.contains(&identity), part_name) {
            (false, None) => self.planner.meet(&stored, holds),
            (false, Some(_)) => self.planner.discard(&stored, live.is_some()),
            (true, None) => self.doubled.extend(live.map(key)),
            (true, Some(_)) => {}
        }
        self.seen.insert(identity);
    }

    pub fn finish(self) -> Plan<'a> {
        let mut plan = self.planner.finish();
        if self.doubled.is_empty() {
            return plan;
        }
        plan.writes.retain(|write| match write {
            Write::Update(row) | Write::Touch(row) => !self.doubled.contains(&key(row)),
            Write::Add(_) | Write::Delete(_) => true,
        });
        for row in self.doubled.iter().filter_map(|key| self.rows.get(key)) {
            plan.writes.extend([Write::Delete(Removal::of(row)), Write::Add(row)]);
        }
        plan.ordered()
    }
}

/// Whether `name` is `<inventory>.part-0001-of-0002`, as the Go operator named a large export.
pub(crate) fn is_part_of(name: &str, inventory: &str) -> bool {
    without_part(name) == Some(inventory)
}

/// Another inventory would take such an inventory's rows for leftovers of its own.
pub(crate) fn refuse_part_name(destination: &Destination) -> Result<(), SinkError> {
    without_part(&destination.inventory_name).map_or(Ok(()), |whole| {
        Err(SinkError::terminal(format!(
            "rows stored under {} count as a part of inventory {whole}; rename the inventory",
            destination.inventory_name
        )))
    })
}

/// The inventory of which `name` is a part, if it is one.
pub(crate) fn without_part(name: &str) -> Option<&str> {
    let (whole, suffix) = name.rsplit_once(".part-")?;
    let (index, total) = suffix.split_once("-of-")?;
    let is_number = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    (is_number(index) && is_number(total)).then_some(whole)
}

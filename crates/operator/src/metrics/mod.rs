//! The Prometheus series.
//!
//! What happened is counted in [`Meters`] as it happens. What describes the present is read from
//! the board at each scrape, so it is never stale and goes with its resource.

mod bindings;
mod faults;
mod meters;
mod process;
mod profiles;
mod series;
mod sums;
mod targets;
mod traffic;

use std::sync::{Mutex, MutexGuard, PoisonError};

use kollect_api::Kind;
use prometheus_client::encoding::prometheus_text::encode;

pub(crate) use self::meters::Meters;
use self::series::{Series, controller, labels};
use crate::OperatorState;
use crate::election::LEASE;

/// What one scrape leaves for the next.
#[derive(Default)]
struct Memory {
    contacts: targets::Contacts,
    faults: faults::Faults,
    profiles: profiles::Profiles,
}

impl OperatorState {
    /// Every series, in Prometheus' text format. It may read every row, so it can block.
    pub fn metrics_text(&self) -> String {
        let (meters, mut present) = (&self.meters, Series::default());
        process::describe(&mut present, meters.started);
        meters.traffic.describe(&mut present);
        let leading = present.gauges("leader_election_master_status", "1 on the leader, else 0");
        leading.get_or_create(&labels([("name", LEASE)])).set(self.is_leading().into());
        let rows = present.gauge("kollect_collect_items_total", "Rows of all targets");

        // A standby has the same rows, and a sum over the replicas would count them twice.
        if let Some(published) = self.now().filter(|published| published.leading) {
            let Memory { contacts, faults, profiles } = &mut *lock(&meters.memory);
            let targets = targets::read(&published.pipeline.plan, &self.collector);
            rows.set(targets.iter().map(|target| target.rows.len()).sum::<usize>() as f64);
            contacts.describe(&mut present, &targets);
            profiles.describe(&mut present, &targets);
            let bindings = bindings::read(&published);
            bindings::describe(&mut present, &bindings, meters);
            faults.count(meters, &targets, &bindings);

            let help = "Targets that are listing, and inventories whose export is overdue";
            let depth = present.gauges("kollect_workqueue_depth", help);
            for kind in Kind::ALL.into_iter().filter(|it| it.is_target() || it.is_inventory()) {
                depth.get_or_create(&controller(kind)).set(0.0);
            }
            for kind in targets::listing(&targets).chain(bindings::overdue(&bindings)) {
                depth.get_or_create(&controller(kind)).inc();
            }
        }

        let mut text = String::new();
        for series in [&meters.series, &present] {
            // Writing to a string cannot fail.
            let _ = encode(&mut text, series.registry());
        }
        text
    }

    /// Sets `kollect_inventory_items_total` to the number of rows in a page of the read API.
    pub fn note_page(&self, rows: usize) {
        self.meters.last_page.set(rows as f64);
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

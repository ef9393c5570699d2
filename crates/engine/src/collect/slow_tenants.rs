//! Finds the tenants whose expressions slow a shared watch down.
//!
//! The cost limit bounds one evaluation, but not how many a tenant asks for. Going by time can err
//! on a busy machine, so the only consequence is harmless: the tenant gets a watch of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::KindId;

/// An object that takes one tenant's targets longer is slow. Ordinary profiles take far less.
pub(super) const SLOW: Duration = Duration::from_millis(2);
/// The longest that a tenant may delay a shared watch.
const LONGEST_DELAY: Duration = Duration::from_secs(1);
/// The delay shrinks by one part in so many of the time that passes.
const SHARE: u32 = 20;

/// The delay that each tenant causes on each kind. A tenant is a namespace that has targets.
#[derive(Default)]
pub(super) struct SlowTenants {
    delays: BTreeMap<(String, KindId), (Duration, Instant)>,
    own_watches: BTreeMap<String, BTreeSet<KindId>>,
}

impl SlowTenants {
    /// Adds to the tenant's delay, and says whether that has just got it a watch of its own.
    pub fn add_delay(&mut self, tenant: &str, kind: &KindId, took: Duration) -> bool {
        let now = Instant::now();
        let (delay, since) =
            self.delays.entry((tenant.to_owned(), kind.clone())).or_insert((Duration::ZERO, now));
        *delay = delay.saturating_sub((now - *since) / SHARE) + took;
        *since = now;
        *delay > LONGEST_DELAY
            && self.own_watches.entry(tenant.to_owned()).or_default().insert(kind.clone())
    }

    /// The kinds that this tenant watches by itself.
    pub fn own_watches(&self, tenant: &str) -> BTreeSet<KindId> {
        self.own_watches.get(tenant).cloned().unwrap_or_default()
    }

    pub fn retain(&mut self, tenants: &BTreeSet<&str>) {
        self.delays.retain(|(tenant, _), _| tenants.contains(tenant.as_str()));
        self.own_watches.retain(|tenant, _| tenants.contains(tenant.as_str()));
    }
}

//! The limits on an inventory's size.

use jiff::Timestamp;

use crate::{Envelope, Problem, Snapshot, reason};

const LIFT: &str = "set spec.oversize: Allow on the inventory to export it as it is";

/// Decides whether a snapshot is small enough to export.
#[derive(Clone, Debug, PartialEq)]
pub struct SizeGates {
    pub(super) max_rows: usize,
    /// The largest payload. `None` with `oversize: Allow`, which lifts the inline cap too.
    pub(super) max_bytes: Option<u64>,
    pub(super) generation: i64,
}

impl SizeGates {
    /// The most that goes to a sink other than an object store, and where the warning starts.
    pub const INLINE_CAP: u64 = 1 << 20;

    /// The size of the snapshot's envelope, unless size does not matter to this inventory.
    pub fn gated_bytes(&self, snapshot: &Snapshot) -> Option<u64> {
        let envelope = Envelope {
            generation: self.generation,
            part: None,
            exported_at: Timestamp::UNIX_EPOCH,
            cluster: "",
            incomplete: &[],
            coverage: None,
        };
        self.max_bytes.map(|_| envelope.size(snapshot.len(), snapshot.items_bytes()))
    }

    /// Fails if the snapshot is too large. `takes_large_payloads` says that the sink is an object store.
    pub fn admit(&self, snapshot: &Snapshot, takes_large_payloads: bool) -> Result<(), Problem> {
        // The messages leave out the current size, or each change would rewrite the status.
        if snapshot.len() > self.max_rows {
            let message = format!(
                "the inventory has more than {} rows; split it with spec.targetRefs, \
                 or raise --max-inventory-rows",
                self.max_rows
            );
            return Err(Problem::new(reason::TOO_MANY_ROWS, message));
        }
        let (Some(bytes), Some(max_bytes)) = (self.gated_bytes(snapshot), self.max_bytes) else {
            return Ok(());
        };
        if bytes > max_bytes {
            let message = format!(
                "the payload exceeds maxExportBytes ({max_bytes}); {LIFT}, or split targets or trim attributes"
            );
            return Err(Problem::new(reason::PAYLOAD_TOO_LARGE, message));
        }
        if bytes > Self::INLINE_CAP && !takes_large_payloads {
            let message = format!(
                "the payload exceeds the inline cap of {} bytes, past which only object stores take it; \
                 {LIFT}, or reduce it",
                Self::INLINE_CAP
            );
            return Err(Problem::new(reason::SPILL_REQUIRED, message));
        }
        Ok(())
    }
}

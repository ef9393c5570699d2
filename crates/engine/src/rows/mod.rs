//! Rows, the snapshots that hold them, and the envelope that carries them.

mod comparison;
mod envelope;
mod key;
mod order;
mod pattern;
mod row;
mod seen;
mod snapshot;
mod unknown;

pub use comparison::{Comparison, RowStatus, StoredRow};
pub use envelope::{Envelope, Part, checksum, format_time};
pub use key::RowKey;
pub use pattern::{RowPattern, Values};
pub use row::{ObjectId, Origin, Row};
pub use seen::Seen;
pub use snapshot::{Change, Column, Snapshot, TargetRows};
pub(crate) use unknown::KindGap;
pub use unknown::{GroupKind, Unknown};

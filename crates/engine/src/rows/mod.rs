//! Rows, the snapshots that hold them, and the envelope that carries them.

mod comparison;
mod envelope;
mod key;
mod object_id;
mod order;
mod origin;
mod pattern;
mod row;
mod seen;
mod snapshot;
mod unknown;

pub use comparison::{Comparison, RowStatus};
pub use envelope::{Envelope, Part, checksum, format_time};
pub use key::RowKey;
pub use object_id::ObjectId;
pub use origin::Origin;
pub use pattern::{RowPattern, Values};
pub use row::{Row, StoredRow};
pub use seen::Seen;
pub use snapshot::{Change, Column, Snapshot, TargetRows};
pub use unknown::Unknown;
pub(crate) use unknown::{KindGap, Rollup};

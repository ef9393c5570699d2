//! One way to read rows, their history and their coverage, wherever they are.
//!
//! [`Store`] is defined in `kollect_sinks`, where Postgres and SQLite implement it beside the
//! statements that write.

mod collection;
mod gathering;
mod location;
mod snapshot;

pub use kollect_sinks::{
    Cursor, Entry, EntryVisitor, Field, Filter, Held, Order, Page, Store, StoredCoverage, Window,
};

pub use self::collection::Collection;
pub use self::gathering::Gathering;
pub use self::location::{Kind, Opened, open};
pub use self::snapshot::{Part, SnapshotStore};

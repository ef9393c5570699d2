//! The backends that store inventories.
//!
//! [`Sinks`] opens a sink of any type. Each backend has a folder of its own, and reaches the
//! network only at addresses that the [`Guard`] has checked.

#![cfg_attr(
    not(feature = "default"),
    allow(
        dead_code,
        unused_imports,
        reason = "the full build finds shared code that no backend uses"
    )
)]

mod backend;
mod blocking;
mod containers;
mod coverage;
mod database;
mod environment;
mod files;
mod filter;
mod net;
mod parts;
mod preview;
mod reader;
mod registry;
mod shared;
mod store;
mod streams;
mod tables;
mod workload;

pub use containers::{
    CONTAINERS, ContainerQuery, ContainerRow, ContainerVisitor, POD, Search, When,
};
pub use database::{Answer, Database, Listener, PastGap, Reads, Relation, SqlDialect, StandIns};
pub use environment::{LocalFiles, SinkEnvironment};
pub use files::exports::{Exported, RowVisitor, read_path, read_revision};
pub use files::looks_like_formula;
pub use filter::{Cursor, Field, Filter, Order, Page};
pub use net::guard::{Guard, Resolver};
pub use net::proxy::{InvalidProxy, Proxy};
pub use reader::{Fidelity, Held, Reader, Reading, Visitor};
pub use registry::Sinks;
pub use store::{Entry, EntryVisitor, Remainder, Side, Store, StoredCoverage, Window};
pub use workload::{MAX_OWNERS, NODE, OWNER, has_workloads, workload};

//! The read API and the console, over the engine's snapshots.
//!
//! A [`Host`] supplies the plan and the rows, and authorizes callers; [`ReadApi`] turns that into
//! routes. It opens no port. A request works on a snapshot, so no caller can hold up collection or
//! an export.

mod api;
mod backlog;
mod chunks;
mod console;
mod counts;
mod cursor;
mod error;
mod field;
mod filter;
mod history;
mod host;
mod index;
mod local;
mod loopback;
mod overview;
mod page;
mod query;
mod routes;
mod spreadsheet;
mod status;
mod stream;
mod view;

pub use api::{MOST_STREAMS, ReadApi};
pub use host::{Host, Need, Reported};
pub use local::LocalHost;
pub use loopback::only_as_localhost;
pub use view::endpoint_port;

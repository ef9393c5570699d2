//! The read API over the engine's snapshots, and the console over any store.
//!
//! A [`Host`] supplies the plan and the rows, and authorizes callers; [`ReadApi`] turns that into
//! routes. It opens no port. A request works on a snapshot, so no caller can hold up collection or
//! an export. [`fleet_router`] serves the console alone, for a database or several clusters.

mod api;
mod backlog;
mod cache;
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
mod layers;
mod local;
mod loopback;
mod overview;
mod page;
mod query;
mod routes;
mod sheet;
mod sign_in;
mod spreadsheet;
mod status;
mod stream;
mod view;

pub use api::{MOST_STREAMS, ReadApi};
pub use cache::TIME_LIMIT;
pub use console::{Clusters, FleetRows, Gate, fleet_router};
pub use host::{Guard, Host, Need, Reported};
pub use local::LocalHost;
pub use loopback::only_as_localhost;
pub use sign_in::{Access, SignIn, SignInOptions};
pub use view::endpoint_port;

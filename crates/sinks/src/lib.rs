//! The backends that store inventories.
//!
//! [`Sinks`] opens a sink of any type. Each backend has a folder of its own, and reaches the
//! network only at addresses that the [`Guard`] has checked.

mod backends;
mod directory;
mod document;
mod environment;
mod git;
mod guard;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tls;

pub use backends::Sinks;
pub use directory::directory_sink;
pub use environment::{LocalFiles, SinkEnvironment};
pub use guard::{Guard, Resolver};

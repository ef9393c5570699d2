//! Sinks that store one record per row: Postgres, SQLite, MongoDB and BigQuery.
//!
//! [`sink`] has the sequence of an export, a check and a retraction, and [`reader`] reads the rows
//! back. Both work on the traits in [`store`], which each database implements, and [`backend`]
//! joins them. A database's folder has its registration (`mod.rs`), its settings, its connection
//! and I/O (`store.rs`), and the meaning of its errors (`error.rs`). [`sql`] has the statements that
//! Postgres and SQLite share.

mod backend;
mod json;
mod names;
mod plan;
mod reader;
mod recent;
mod settings;
mod sink;
mod sql;
mod state;
mod status;
mod store;
mod takeover;

#[cfg(feature = "bigquery")]
pub(crate) mod bigquery;
#[cfg(feature = "mongodb")]
pub(crate) mod mongodb;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;

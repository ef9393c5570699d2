//! Rows in a Postgres table.
//!
//! Nothing outlives a transaction on the server (no session setting, lock or statement), so a
//! pooler may hand each transaction to another server connection.

mod connect;
mod copy;
mod dsn;
mod error;
mod idle;
mod indexes;
mod pool;
mod query;
mod schema;
mod server;
mod settings;
mod store;
mod takeover;
mod transaction;
mod views;
mod writes;

pub(crate) fn backend() -> Box<dyn crate::backend::Backend> {
    super::backend::of::<store::PostgresStore>()
}

//! What Postgres and SQLite share: their tables, views and history, and the SQL on them.

pub(crate) mod catalog;
pub(crate) mod connection;
mod coverage;
mod database;
mod periods;
pub(crate) mod schema;
pub(crate) mod statements;
pub(crate) mod views;

//! What Postgres and SQLite share: their tables, views and history, and the SQL on them.

mod aliases;
pub(crate) mod catalog;
pub(crate) mod connection;
mod coverage;
mod database;
mod periods;
mod rows;
pub(crate) mod schema;
pub(crate) mod statements;
pub(crate) mod views;

//! What Postgres and SQLite share: their tables, views and history, and the SQL on them.

mod aliases;
pub(crate) mod catalog;
pub(crate) mod connection;
mod containers;
mod coverage;
mod database;
pub(crate) mod description;
mod differences;
mod periods;
mod rows;
pub(crate) mod schema;
pub(crate) mod select;
mod stand_ins;
pub(crate) mod statements;
pub(crate) mod views;

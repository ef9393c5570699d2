//! Rows in a SQLite file.

mod error;
mod file;
mod path;
mod query;
mod schema;
mod store;
mod views;

pub(crate) fn backend() -> Box<dyn crate::backend::Backend> {
    super::backend::of::<store::SqliteStore>()
}

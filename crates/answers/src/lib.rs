//! Questions about stored and freshly collected rows: SQL, and the difference between two sides.

mod database;
pub mod diff;
pub mod query;
mod status;
mod time;

pub use database::DatabaseOptions;
pub use time::parse as parse_time;

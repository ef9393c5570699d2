//! Sinks that store one record per row: Postgres, SQLite, MongoDB and BigQuery.

#[cfg(feature = "bigquery")]
pub(crate) mod bigquery;
#[cfg(feature = "mongodb")]
pub(crate) mod mongodb;
#[cfg(feature = "postgres")]
pub(crate) mod postgres;
#[cfg(any(feature = "bigquery", feature = "mongodb", feature = "postgres", feature = "sqlite"))]
pub(crate) mod sql;
#[cfg(feature = "sqlite")]
pub(crate) mod sqlite;

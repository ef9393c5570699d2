//! What Postgres and SQLite both do beyond the common suite.

//! The settings of each database backend.

use crate::{GoDuration, SecretRef};

objects! {
    /// A PostgreSQL table.
    pub struct Postgres {
        /// A Secret with the connection string, as a URL or as keywords, under `dsn`, `url`,
        /// `connectionString` or `DATABASE_URL`; or under `fqdn-uri` or `uri`, as CloudNativePG
        /// writes it.
        database_ref: SecretRef,
        /// The table's schema, which must exist. Letter case matters. Default: `public`.
        schema?: String,
        /// Name of the table. Letter case matters.
        table: String,
    }

    /// A table in a SQLite file.
    pub struct Sqlite {
        /// The database file. The operator keeps it under `--data-dir`, in a folder named after the
        /// sink's namespace, so it must be relative and without `..`. On the command line it is
        /// relative to the working directory.
        path: String,
        /// Name of the table. Default: `inventory_items`.
        table?: String,
    }

    /// A MongoDB collection.
    pub struct Mongodb {
        /// A Secret with the connection URI under `uri`, `url`, `connectionString` or `MONGODB_URI`.
        database_ref: SecretRef,
        /// Name of the database. One in the URI only says where to log in.
        database: String,
        /// Name of the collection.
        collection: String,
    }

    /// A BigQuery table.
    pub struct Bigquery {
        /// ID of the Google Cloud project, which is billed for the jobs.
        project: String,
        /// ID of the dataset, which must exist.
        dataset: String,
        /// Name of the table.
        table: String,
        /// Where jobs run, such as `EU`. Default: the table's location.
        location?: String,
        /// A Secret with a service account key under `credentials.json`. Default: the operator's
        /// Application Default Credentials.
        secret_ref?: Option<SecretRef>,
    }

    /// Past versions of rows.
    pub struct History {
        /// Keeps every exported version of each row in `<table>_history`, with `valid_from` and
        /// `valid_to`.
        enabled?: bool,
        /// How long to keep a version after it was replaced or deleted, such as `720h` for 30 days.
        /// Default: for ever.
        retention?: Option<GoDuration>,
    }
}

//! The backends, and the families that they fall into.

use crate::Kind;

choices! {
    /// A backend.
    pub enum SinkType {
        /// Any Git remote.
        Git = "git",
        /// A GitLab project, optionally through merge requests.
        Gitlab = "gitlab",
        /// An Amazon S3 bucket, or a server that speaks its protocol.
        S3 = "s3",
        /// A Google Cloud Storage bucket.
        Gcs = "gcs",
        /// An Azure Blob Storage container.
        Azureblob = "azureblob",
        /// A server that receives each snapshot as an HTTP request.
        Http = "http",
        /// A folder on this machine. No resource can have this type: see [`crate::Folder`].
        Folder = "folder",
        /// A PostgreSQL table.
        Postgres = "postgres",
        /// A table in a SQLite file.
        Sqlite = "sqlite",
        /// A MongoDB collection.
        Mongodb = "mongodb",
        /// A BigQuery table.
        Bigquery = "bigquery",
        /// A NATS JetStream subject.
        Nats = "nats",
        /// A Kafka topic.
        Kafka = "kafka",
    }

    /// The backends of one sink kind. An inventory binds its sinks in this order.
    pub enum SinkFamily {
        /// Files that hold the whole current state.
        Snapshot = "snapshot",
        /// One record per row.
        Database = "database",
        /// Messages.
        Event = "event",
    }
}

impl SinkType {
    /// The family that it belongs to.
    pub const fn family(self) -> SinkFamily {
        match self {
            Self::Git
            | Self::Gitlab
            | Self::S3
            | Self::Gcs
            | Self::Azureblob
            | Self::Http
            | Self::Folder => SinkFamily::Snapshot,
            Self::Postgres | Self::Sqlite | Self::Mongodb | Self::Bigquery => SinkFamily::Database,
            Self::Nats | Self::Kafka => SinkFamily::Event,
        }
    }

    /// Whether it writes to a Git repository.
    pub const fn is_git(self) -> bool {
        matches!(self, Self::Git | Self::Gitlab)
    }

    /// Whether it writes to a bucket.
    pub const fn is_object_store(self) -> bool {
        matches!(self, Self::S3 | Self::Gcs | Self::Azureblob)
    }
}

impl SinkFamily {
    /// The kind of the family's sinks.
    pub const fn kind(self) -> Kind {
        match self {
            Self::Snapshot => Kind::SnapshotSink,
            Self::Database => Kind::DatabaseSink,
            Self::Event => Kind::EventSink,
        }
    }
}

impl Kind {
    /// The family of a sink kind.
    pub fn sink_family(self) -> Option<SinkFamily> {
        SinkFamily::ALL.into_iter().find(|family| family.kind() == self)
    }
}

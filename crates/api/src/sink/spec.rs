//! The specs of the three sink kinds, and the view that unites them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::{
    Bigquery, DeletionPolicy, EventMode, Format, Git, Gitlab, GoDuration, History, Http, Kafka,
    Layout, Mongodb, Nats, ObjectStore, ObjectStoreFormat, Postgres, Provisioning,
    ProvisioningMode, SecretRef, Serialization, SinkFamily, SinkType, Sqlite, Tls,
};

/// Declares a spec with its own fields and those that all sinks have. `#[serde(flatten)]` would
/// cost errors their field paths.
macro_rules! sink_spec {
    ($(#[$attr:meta])* pub struct $name:ident { $($own_fields:tt)* }) => {
        objects! {
            $(#[$attr])*
            pub struct $name {
                $($own_fields)*
                /// Where to write: the URL of a Git remote, an HTTP receiver or a NATS server, or a
                /// bucket as `s3://bucket/prefix`, `gs://bucket/prefix` or
                /// `https://account.blob.core.windows.net/container/prefix`. For BigQuery it
                /// replaces `https://bigquery.googleapis.com`. Other databases and Kafka take their
                /// address from their own block.
                endpoint?: String,
                /// The Secret with the credentials. A Secret named in the backend's own block
                /// replaces it, and databases use only that one.
                secret_ref?: Option<SecretRef>,
                /// Which servers to trust, and the client certificate to show them.
                tls?: Option<Tls>,
                /// Tests the connection whenever the sink changes, and reports the result as the
                /// condition `ConnectionVerified`. Default: true.
                connection_test?: Option<bool>,
                /// Names this cluster in rows, paths and messages, so that several clusters can share
                /// the destination. Default: the inventory's `cluster`, else the operator's
                /// `--cluster-name`.
                cluster?: String,
                /// Path of the file or object that a snapshot sink writes. Default:
                /// `inventory/{namespace}/{name}{extension}`. It must contain the inventory's
                /// `{namespace}` and `{name}`, and also takes `{cluster}` and `{generation}`.
                path_template?: String,
                /// How often the sink is checked and repaired while nothing changes, from `0s`
                /// (never) to `24h`. It never delays a change. Overrides the inventory's.
                export_min_interval?: Option<GoDuration>,
                /// How long to gather changes, counted from the first, before writing them together.
                /// At most `1h`. Default: `20ms` for databases and change streams, `2s` for whole
                /// snapshots, `60s` for BigQuery. Without it, the `git` sinks that write to one branch
                /// of a server also share six pushes a minute.
                batch_window?: Option<GoDuration>,
                /// How exports are encoded.
                serialization?: Option<Serialization>,
                /// How rows are laid out as files. Only for `git` and `gitlab`.
                layout?: Option<Layout>,
                /// Whether Kollect creates the destination.
                provisioning?: Option<Provisioning>,
                /// `Retain` leaves what this sink holds when an inventory is deleted. With `Delete`,
                /// the default, the inventory's own `deletionPolicy` decides.
                deletion_policy?: Option<DeletionPolicy>,
                /// Further settings of the backend, by name. For `postgres` they are server
                /// settings, such as `statement_timeout`. Buckets take `storageClass`; `s3` and
                /// `gcs` also `region`; and `s3` also `serverSideEncryption`, `kmsKeyId` and
                /// `conditionalWrites`. Credentials are refused here: put them in a Secret.
                options?: BTreeMap<String, String>,
            }
        }
    };
}

sink_spec! {
    /// The repository, bucket or receiver, and how to write to it.
    pub struct SnapshotSinkSpec {
        /// The backend.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["git", "gitlab", "s3", "gcs", "azureblob", "http"]))]
        type_: SinkType = SinkType::Git,
        /// Branch, login and commits, for `git` and `gitlab`.
        git?: Option<Git>,
        /// Merge requests, for `gitlab`.
        gitlab?: Option<Gitlab>,
        /// The format of objects, for `s3`, `gcs` and `azureblob`.
        object_store?: Option<ObjectStore>,
        /// The request method, for `http`.
        http?: Option<Http>,
    }
}

sink_spec! {
    /// The table or collection, and how to write to it.
    pub struct DatabaseSinkSpec {
        /// The backend. The block of the same name must be present.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["postgres", "sqlite", "mongodb", "bigquery"]))]
        type_: SinkType = SinkType::Postgres,
        /// The server and table, for `postgres`.
        postgres?: Option<Postgres>,
        /// The file and table, for `sqlite`.
        sqlite?: Option<Sqlite>,
        /// The server and collection, for `mongodb`.
        mongodb?: Option<Mongodb>,
        /// The dataset and table, for `bigquery`.
        bigquery?: Option<Bigquery>,
        /// Keeps past versions of rows. Only for `postgres` and `sqlite`.
        history?: Option<History>,
        /// Keeps a view `<table>_v_<target>` for each target, with a typed column per attribute.
        /// Only for `postgres` and `sqlite`.
        views?: bool,
    }
}

sink_spec! {
    /// The topic or subject, and how to publish to it.
    pub struct EventSinkSpec {
        /// The backend. The block of the same name must be present.
        #[serde(rename = "type")]
        #[schemars(extend("enum" = ["nats", "kafka"]))]
        type_: SinkType = SinkType::Nats,
        /// `Snapshot` publishes the whole inventory at each change. `Changes` publishes one
        /// CloudEvent for each row that changed. Default: `Snapshot`.
        mode?: Option<EventMode>,
        /// The server and subject, for `nats`.
        nats?: Option<Nats>,
        /// The brokers and topic, for `kafka`.
        kafka?: Option<Kafka>,
    }
}

sink_spec! {
    /// The spec of a sink of any kind.
    pub struct SinkSpec {
        /// The backend.
        #[serde(rename = "type")]
        type_: SinkType = SinkType::Git,
        /// See [`SnapshotSinkSpec::git`].
        git?: Option<Git>,
        /// See [`SnapshotSinkSpec::gitlab`].
        gitlab?: Option<Gitlab>,
        /// See [`SnapshotSinkSpec::object_store`].
        object_store?: Option<ObjectStore>,
        /// See [`SnapshotSinkSpec::http`].
        http?: Option<Http>,
        /// Set for the type `folder`.
        #[serde(skip)]
        folder: Option<Folder>,
        /// See [`DatabaseSinkSpec::postgres`].
        postgres?: Option<Postgres>,
        /// See [`DatabaseSinkSpec::sqlite`].
        sqlite?: Option<Sqlite>,
        /// See [`DatabaseSinkSpec::mongodb`].
        mongodb?: Option<Mongodb>,
        /// See [`DatabaseSinkSpec::bigquery`].
        bigquery?: Option<Bigquery>,
        /// See [`DatabaseSinkSpec::history`].
        history?: Option<History>,
        /// See [`DatabaseSinkSpec::views`].
        views?: bool,
        /// See [`EventSinkSpec::mode`].
        mode?: Option<EventMode>,
        /// See [`EventSinkSpec::nats`].
        nats?: Option<Nats>,
        /// See [`EventSinkSpec::kafka`].
        kafka?: Option<Kafka>,
    }
}

macro_rules! into_sink_spec {
    ($spec:ident: $($own:ident),+) => {
        into_sink_spec!(@all $spec: $($own,)+ type_, endpoint, secret_ref, tls, connection_test,
            cluster, path_template, export_min_interval, batch_window, serialization, layout,
            provisioning, deletion_policy, options);
    };
    (@all $spec:ident: $($field:ident),+) => {
        impl From<$spec> for SinkSpec {
            // The pattern is exhaustive, so a new field cannot be left behind.
            fn from($spec { $($field),+ }: $spec) -> Self {
                Self { $($field,)+ ..Self::default() }
            }
        }
    };
}

into_sink_spec!(SnapshotSinkSpec: git, gitlab, object_store, http);
into_sink_spec!(DatabaseSinkSpec: postgres, sqlite, mongodb, bigquery, history, views);
into_sink_spec!(EventSinkSpec: mode, nats, kafka);

/// The Secrets that a sink reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SecretRefs<'a> {
    /// The login or connection string.
    pub credentials: Option<&'a SecretRef>,
    /// The certificate authorities to trust.
    pub ca: Option<&'a SecretRef>,
    /// The client certificate and its key.
    pub client: Option<&'a SecretRef>,
    /// The key that signs commits.
    pub signing_key: Option<&'a SecretRef>,
}

impl<'a> SecretRefs<'a> {
    /// All that are set.
    pub fn all(self) -> impl Iterator<Item = &'a SecretRef> {
        [self.credentials, self.ca, self.client, self.signing_key].into_iter().flatten()
    }
}

/// The folder that `--output` names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    /// Where it is.
    pub path: PathBuf,
    /// Whether each cluster label has a subfolder. `None` goes by what the folder holds.
    pub subfolder_per_cluster: Option<bool>,
}

impl SinkSpec {
    /// A sink that writes to a folder.
    pub fn of_folder(folder: Folder) -> Self {
        let batch_window = Some(Duration::from_millis(200).into());
        Self { type_: SinkType::Folder, folder: Some(folder), batch_window, ..Self::default() }
    }

    /// The format that the sink writes, after defaults.
    pub fn format(&self) -> Format {
        let chosen = self.serialization.as_ref().and_then(|block| block.format);
        chosen.unwrap_or(match self.object_store.as_ref().and_then(|block| block.format) {
            Some(ObjectStoreFormat::Parquet) => Format::Parquet,
            None if self.type_.is_git() => Format::Yaml,
            Some(ObjectStoreFormat::Json) | None => Format::Json,
        })
    }

    /// The provisioning mode, after defaults.
    pub fn provisioning_mode(&self) -> ProvisioningMode {
        self.provisioning.as_ref().and_then(|block| block.mode).unwrap_or_default()
    }

    /// The trimmed `provisioning.naming.template`, unless it is empty.
    pub fn naming_template(&self) -> Option<&str> {
        let template = self.provisioning.as_ref()?.naming.as_ref()?.template.trim();
        Some(template).filter(|template| !template.is_empty())
    }

    /// Whether its data stays when an inventory is deleted.
    pub fn retains_data(&self) -> bool {
        self.deletion_policy == Some(DeletionPolicy::Retain)
    }

    /// Whether what was exported can be looked at later. If not, each export replaces it blindly.
    pub fn can_be_read_back(&self) -> bool {
        match self.type_.family() {
            SinkFamily::Event => self.streams_changes(),
            SinkFamily::Snapshot | SinkFamily::Database => self.type_ != SinkType::Http,
        }
    }

    /// Whether this is an event sink that publishes a message for each row.
    pub fn streams_changes(&self) -> bool {
        self.mode == Some(EventMode::Changes)
    }

    /// The `batchWindow` of a sink that sets none. Whole documents and billed queries are worth a
    /// wait; single rows are not.
    pub fn default_batch_window(&self) -> Duration {
        if self.type_ == SinkType::Bigquery {
            Duration::from_secs(60)
        } else if self.type_.family() == SinkFamily::Database || self.streams_changes() {
            Duration::from_millis(20)
        } else {
            Duration::from_secs(2)
        }
    }

    /// The Secrets that apply to this type. A reference with no name counts as unset.
    pub fn secret_refs(&self) -> SecretRefs<'_> {
        let named = |secret: &&SecretRef| !secret.name.trim().is_empty();
        let own = self.backend_secret_ref().filter(named);
        let shared = self.secret_ref.as_ref().filter(named);
        let is_database = self.type_.family() == SinkFamily::Database;
        let tls = self.tls.as_ref();
        SecretRefs {
            credentials: if is_database { own } else { own.or(shared) },
            ca: tls.and_then(|tls| tls.ca_secret_ref.as_ref()).filter(named),
            client: tls.and_then(|tls| tls.client_secret_ref.as_ref()).filter(named),
            signing_key: self
                .git
                .as_ref()
                .and_then(|git| git.signing_key_secret_ref.as_ref())
                .filter(named),
        }
    }

    fn backend_secret_ref(&self) -> Option<&SecretRef> {
        match self.type_ {
            SinkType::Git | SinkType::Gitlab => {
                self.git.as_ref()?.auth.as_ref()?.secret_ref.as_ref()
            }
            SinkType::Postgres => Some(&self.postgres.as_ref()?.database_ref),
            SinkType::Mongodb => Some(&self.mongodb.as_ref()?.database_ref),
            SinkType::Bigquery => self.bigquery.as_ref()?.secret_ref.as_ref(),
            SinkType::Nats => self.nats.as_ref()?.secret_ref.as_ref(),
            SinkType::Kafka => self.kafka.as_ref()?.secret_ref.as_ref(),
            SinkType::S3
            | SinkType::Gcs
            | SinkType::Azureblob
            | SinkType::Http
            | SinkType::Folder
            | SinkType::Sqlite => None,
        }
    }
}

//! The settings of each event backend.

use crate::SecretRef;

objects! {
    /// A NATS JetStream subject.
    pub struct Nats {
        /// The server, such as `nats://nats.example.com:4222`. Default: the sink's `endpoint`.
        url?: String,
        /// The subject to publish to. It takes `{cluster}`, and the inventory's `{namespace}` and
        /// `{name}`.
        subject: String,
        /// The stream that stores the subject. The settings of an existing stream are never
        /// changed. Default: `kollect_events`.
        stream?: String,
        /// The Secret to use in place of the sink's `secretRef`, with `creds`, `nkey`, `token`,
        /// or `username` and `password`.
        secret_ref?: Option<SecretRef>,
    }

    /// A Kafka topic.
    pub struct Kafka {
        /// The brokers to contact first, each as `host:port`.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        brokers: Vec<String>,
        /// The topic to publish to, which must exist.
        topic: String,
        /// The Secret to use in place of the sink's `secretRef`, with `username` and `password` for
        /// SASL.
        secret_ref?: Option<SecretRef>,
        /// How to log in when the Secret has a `username`. Default: `SCRAM-SHA-256`.
        sasl_mechanism?: Option<SaslMechanism>,
        /// Follows each delete with a null record of the same key, so that a compacted topic
        /// forgets the row. Only in mode `Changes`.
        tombstones?: bool,
    }
}

choices! {
    /// What an event sink's messages hold.
    #[derive(Default)]
    pub enum EventMode {
        /// The whole inventory.
        #[default]
        Snapshot = "Snapshot",
        /// One row each, as a CloudEvent.
        Changes = "Changes",
    }

    /// A way to log in to Kafka.
    #[derive(Default)]
    pub enum SaslMechanism {
        /// The password itself, which only TLS protects.
        Plain = "PLAIN",
        /// SCRAM with SHA-256.
        #[default]
        ScramSha256 = "SCRAM-SHA-256",
        /// SCRAM with SHA-512.
        ScramSha512 = "SCRAM-SHA-512",
    }
}

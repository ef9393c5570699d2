//! The settings of each event backend.

use std::collections::BTreeMap;

use crate::SecretRef;

objects! {
    /// A NATS JetStream subject.
    pub struct Nats {
        /// The server, such as `nats://nats.example.com:4222`. Several, joined by commas, are tried
        /// in order; those that the cluster announces are not used. `tls://` demands TLS, and a
        /// server with `handshake_first` needs its fallback. Default: the sink's `endpoint`.
        url?: String,
        /// The subject to publish to. It takes `{cluster}`, and the inventory's `{namespace}` and
        /// `{name}`. Their values are percent-encoded, so a dot makes no further token. Kollect
        /// creates a stream only if the first token is fixed.
        subject: String,
        /// The stream that stores the subject. Dots become `_`. The settings of an existing stream
        /// are never changed. Default: `kollect_events`.
        stream?: String,
        /// The Secret to use in place of the sink's `secretRef`, with `creds`, `nkey`, `token`,
        /// or `username` and `password`. A key that ends in `.creds` or `.nk` works too.
        secret_ref?: Option<SecretRef>,
    }

    /// A Kafka topic.
    pub struct Kafka {
        /// The brokers to contact first, each as `host:port`. Those that they advertise must have
        /// an allowed address too.
        #[schemars(extend("x-kubernetes-list-type" = "atomic"))]
        brokers: Vec<String>,
        /// The topic to publish to, which must exist.
        topic: String,
        /// The Secret to use in place of the sink's `secretRef`, with `username` and `password`, or
        /// as Strimzi writes it for a KafkaUser. For `OAUTHBEARER` it has `clientID` and
        /// `clientSecret`, and for `AWS_MSK_IAM` `accessKeyID` and `secretAccessKey`.
        secret_ref?: Option<SecretRef>,
        /// How to log in. Default: `SCRAM-SHA-256` if the Secret has a `username`, and
        /// `SCRAM-SHA-512` if it is a KafkaUser's.
        sasl_mechanism?: Option<SaslMechanism>,
        /// Where to get tokens, for `OAUTHBEARER`.
        oauth?: Option<KafkaOauth>,
        /// The cluster's AWS region, for `AWS_MSK_IAM`. Default: the one in the brokers' names.
        region?: String,
        /// Follows each delete with a null record of the same key, so that a compacted topic
        /// forgets the row. A consumer that lags by more than the topic's `delete.retention.ms`
        /// must start afresh. Only in mode `Changes`.
        tombstones?: bool,
    }

    /// An OAuth 2.0 server that gives tokens for a client's ID and secret.
    pub struct KafkaOauth {
        /// The URL of its token endpoint. The system's authorities and those of `tls` verify it,
        /// even with `insecureSkipVerify`.
        token_endpoint: String,
        /// The scopes to ask for, separated by spaces.
        scope?: String,
        /// The audience to ask for, if the server needs one.
        audience?: String,
        /// SASL extensions that brokers get with the token, such as Confluent Cloud's
        /// `logicalCluster` and `identityPoolId`.
        extensions?: BTreeMap<String, String>,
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
        /// A token from an OAuth 2.0 server.
        OauthBearer = "OAUTHBEARER",
        /// A signature of an AWS identity, for Amazon MSK.
        AwsMskIam = "AWS_MSK_IAM",
    }
}

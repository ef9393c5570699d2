//! Discovery, lists and watches on a Kubernetes API server.
//!
//! kube provides the credentials. The loops are our own: they stream lists,
//! give every request a deadline, and never take an error for an empty answer.

mod client;
mod connect;
mod context;
mod discovery;
mod error;
mod groups;
mod kind;
mod kubeconfig;
mod list;
mod mirror;
mod proxy;
mod query;
mod stream;
mod tls;
mod transport;
mod unserved;
mod watch;

pub use client::{Cluster, Monitor, Timing};
pub use connect::ConnectOptions;
pub use discovery::{Resource, Resources, find_resource, resources};
pub use error::{ApiError, ConnectError};
pub use kind::collect;
pub use mirror::{MirrorEvent, list_objects, metadata_fields, mirror};
pub use query::Query;
pub use stream::Follow;

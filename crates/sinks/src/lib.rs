//! The backends that store inventories.
//!
//! [`Sinks`] opens a sink of any type. Each backend has a folder of its own, and reaches the
//! network only at addresses that the [`Guard`] has checked.

#![cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "backends share code; the full build finds what none of them uses")
)]

mod backends;
#[cfg(feature = "bigquery")]
mod bigquery;
#[cfg(feature = "buckets")]
mod bucket;
#[cfg(feature = "http")]
mod compression;
mod database;
mod directory;
mod document;
mod environment;
#[cfg(any(feature = "kafka", feature = "nats"))]
mod events;
mod exports;
#[cfg(any(feature = "mongodb", feature = "nats", feature = "postgres"))]
mod failover;
mod git;
#[cfg(feature = "http")]
mod gitlab;
mod guard;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod login;
#[cfg(feature = "mongodb")]
mod mongodb;
#[cfg(feature = "nats")]
mod nats;
#[cfg(feature = "postgres")]
mod postgres;
mod preview;
mod proxy;
mod reader;
#[cfg(any(feature = "kafka", feature = "mongodb"))]
mod relay;
mod spreadsheet;
#[cfg(any(
    feature = "bigquery",
    feature = "kafka",
    feature = "mongodb",
    feature = "nats",
    feature = "postgres",
    feature = "sqlite"
))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tls;
#[cfg(feature = "http")]
mod web;

pub use backends::Sinks;
pub use database::{Answer, Database, Listener, Relation};
pub use directory::{directory_reader, directory_sink};
pub use environment::{LocalFiles, SinkEnvironment};
pub use exports::{Exported, read_path, read_revision};
pub use guard::{Guard, Resolver};
pub use proxy::{InvalidProxy, Proxy};
pub use reader::{Fidelity, Held, Reader, Reading, Visitor};
pub use spreadsheet::looks_like_formula;

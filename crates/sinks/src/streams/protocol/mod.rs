//! What Kafka and NATS share: the messages of both modes, and what to send when.
//!
//! Each implements a [`Broker`], which only does I/O, and registers it as a [`StreamBackend`].

mod backend;
mod broker;
mod changes;
mod cloud_event;
mod plan;
mod publisher;
mod reader;
mod replay;
mod session;
mod snapshots;

use kollect_api::{Compression, SinkSpec};
use kollect_engine::{Row, SinkError};

use crate::streams::Result;

pub(crate) use backend::StreamBackend;
pub(crate) use broker::{Broker, Message, Outcome, Record, Retention, Stream, Visitor};

/// Refuses the shared settings that mean nothing to a broker, and returns the compression.
pub(crate) fn check_settings(spec: &SinkSpec) -> Result<Compression> {
    if !spec.options.is_empty() {
        Err(does_not_apply(spec, "options"))
    } else if spec.naming_template().is_some() {
        Err(does_not_apply(spec, "provisioning.naming"))
    } else {
        Ok(spec.serialization.as_ref().and_then(|block| block.compression).unwrap_or_default())
    }
}

pub(crate) fn does_not_apply(spec: &SinkSpec, field: &str) -> SinkError {
    SinkError::terminal(format!("spec.{field}: does not apply to type {}; remove it", spec.type_))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// The line of a receipt for a row that fits in no message.
fn too_large(row: &Row) -> String {
    format!(
        "{}: its {} bytes do not fit in a message; raise the limit or collect less",
        row.object(),
        row.json_len()
    )
}

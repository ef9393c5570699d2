//! What Kafka and NATS share: the messages of both modes, and what to send when.
//!
//! A backend is a [`Broker`], which only does I/O.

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
use kollect_engine::{Destination, Receipt, Row, Sink, SinkError};

pub(crate) use broker::{Broker, Message, Outcome, Record, Retention, Stream, Visitor};
pub(crate) use reader::reader;

/// A note and not an error, since existing manifests set the field.
const PATH_TEMPLATE_NOTE: &str = "spec.pathTemplate has no effect on an event sink; remove it";

/// Opens the sink of the spec's mode, `Changes` or `Snapshot`, on a broker.
pub(crate) fn open(
    spec: &SinkSpec,
    to: Destination,
    broker: impl Broker + 'static,
) -> Box<dyn Sink> {
    let note = (!spec.path_template.trim().is_empty()).then(|| PATH_TEMPLATE_NOTE.to_owned());
    let base_receipt =
        Receipt { location: broker.location(), notes: Vec::from_iter(note), ..Receipt::default() };
    let broker = Box::new(broker);
    if spec.streams_changes() {
        let tombstones = spec.kafka.as_ref().is_some_and(|kafka| kafka.tombstones);
        Box::new(changes::ChangeStream::new(broker, to, tombstones, base_receipt))
    } else {
        Box::new(snapshots::SnapshotStream { broker, destination: to, base_receipt })
    }
}

/// Refuses the shared settings that mean nothing to a broker, and returns the compression.
pub(crate) fn check_settings(spec: &SinkSpec) -> Result<Compression, SinkError> {
    let naming = spec.provisioning.as_ref().and_then(|block| block.naming.as_ref());
    if !spec.options.is_empty() {
        Err(does_not_apply(spec, "options"))
    } else if naming.is_some_and(|naming| !naming.template.trim().is_empty()) {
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
        row.json().len()
    )
}

//! Sinks that publish messages: Kafka and NATS.

#[cfg(feature = "kafka")]
pub(crate) mod kafka;
#[cfg(feature = "nats")]
pub(crate) mod nats;
#[cfg(any(feature = "kafka", feature = "nats"))]
pub(crate) mod protocol;

type Result<T, E = kollect_engine::SinkError> = std::result::Result<T, E>;

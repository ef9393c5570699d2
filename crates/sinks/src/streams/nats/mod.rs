//! The NATS JetStream sink.

mod connection;
mod settings;
mod stream;

use std::error::Error;
use std::ops::Range;
use std::time::Duration;

use async_nats::jetstream::consumer::{DeliverPolicy, pull};
use async_nats::jetstream::context::{PublishError, PublishErrorKind};
use async_nats::jetstream::message::PublishMessage;
use async_nats::jetstream::stream::ConsumerErrorKind;
use async_nats::jetstream::{self, ErrorCode};
use async_trait::async_trait;
use futures::StreamExt;
use kollect_engine::{Destination, ResolvedSink, Sink, SinkError};

use self::connection::{Connection, Failure, may_pass};
use self::settings::Settings;
use crate::backend::{Access, Backend};
use crate::preview::Sample;
use crate::streams::protocol::{self, Broker, Message, Outcome, Record, Stream, Visitor};
use crate::{Guard, Reader};

const ATTEMPTS: usize = 3;
/// How long a reader waits for a message that the server said it has.
const SILENCE: Duration = Duration::from_secs(10);

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
) -> Result<Box<dyn Sink>, SinkError> {
    let broker = Subject::of(sink, &destination, guard)?;
    Ok(protocol::open(&sink.spec, destination, Box::new(broker)))
}

pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: &Destination,
    guard: &Guard,
) -> Result<Box<dyn Reader>, SinkError> {
    Ok(protocol::reader(destination, Box::new(Subject::of(sink, destination, guard)?)))
}

pub(crate) async fn probe(sink: &ResolvedSink, guard: &Guard) -> Result<(), SinkError> {
    let settings = Settings::of(sink)?;
    let (subject, may_create) = (settings.subjects(), settings.may_create);
    let mut broker = Subject { settings, subject, guard: guard.clone(), connection: None };
    match broker.describe(false).await? {
        None if !may_create => Err(broker.missing()),
        _ => Ok(()),
    }
}

pub(crate) fn preview_location(sample: &Sample) -> Result<String, SinkError> {
    let settings = Settings::of(&sample.sink)?;
    Ok(settings.location(&settings.subject(&sample.destination)))
}

struct Subject {
    settings: Settings,
    subject: String,
    guard: Guard,
    connection: Option<Connection>,
}

#[async_trait]
impl Broker for Subject {
    fn location(&self) -> String {
        self.settings.location(&self.subject)
    }

    async fn describe(&mut self, may_create: bool) -> Result<Option<Stream>, SinkError> {
        let connection = self.take_connection().await?;
        let may_create = may_create && self.settings.may_create;
        let connection = self.connection.insert(connection);
        stream::describe(connection, &self.settings, &self.subject, may_create).await
    }

    fn missing(&self) -> SinkError {
        SinkError::terminal(format!(
            "stream {} does not exist, and provisioning.mode is existing; create it for the \
             subject {}, or set the mode to ensure",
            self.settings.stream,
            self.settings.subjects()
        ))
    }

    fn partition_of(&self, _: &str, _: usize) -> usize {
        0
    }

    /// What got no answer is sent again under the same ID, so the server drops it if it has it.
    async fn publish(&mut self, messages: &[Message]) -> Result<Vec<Outcome>, SinkError> {
        let (mut outcomes, mut attempts) = (Vec::with_capacity(messages.len()), 0);
        loop {
            let connection = self.take_connection().await?;
            let rest = &messages[outcomes.len()..];
            attempts += 1;
            match connection.attempt(self.send(&connection, rest, &mut outcomes)).await {
                Ok(()) => {
                    self.connection = Some(connection);
                    return Ok(outcomes);
                }
                Err(Failure::Unanswered(_)) if attempts < ATTEMPTS => {}
                Err(failure) => return Err(failure.into()),
            }
        }
    }

    async fn read(&mut self, offsets: &[Range<u64>], to: Visitor<'_>) -> Result<bool, SinkError> {
        let connection = self.take_connection().await?;
        let outcome = connection.attempt(self.consume(&connection, &offsets[0], to)).await;
        self.connection = Some(connection);
        match outcome {
            Ok(()) => Ok(true),
            Err(Failure::Denied(_)) => Ok(false),
            // Such as a limit on the number of consumers.
            Err(Failure::Refused(error)) if !may_pass(&error) => Ok(false),
            Err(failure) => Err(failure.into()),
        }
    }
}

impl Subject {
    fn of(sink: &ResolvedSink, to: &Destination, guard: &Guard) -> Result<Self, SinkError> {
        let settings = Settings::of(sink)?;
        Ok(Self { subject: settings.subject(to), settings, guard: guard.clone(), connection: None })
    }

    async fn take_connection(&mut self) -> Result<Connection, SinkError> {
        match self.connection.take().filter(Connection::is_open) {
            Some(connection) => Ok(connection),
            None => Connection::open(&self.settings, &self.guard).await,
        }
    }

    async fn send(
        &self,
        connection: &Connection,
        messages: &[Message],
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Failure> {
        let mut acknowledgements = Vec::with_capacity(messages.len());
        for message in messages {
            let mut publish = PublishMessage::build()
                .payload(message.value.clone().unwrap_or_default())
                .message_id(&message.id)
                .expected_stream(&self.settings.stream);
            if let Some(content_type) = message.content_type {
                publish = publish.header("Content-Type", content_type);
            }
            acknowledgements
                .push(connection.jetstream.send_publish(self.subject.clone(), publish).await);
        }
        for acknowledgement in acknowledgements {
            outcomes.push(match async { acknowledgement?.await }.await {
                Ok(stored) => Outcome::Stored(stored.sequence.checked_sub(1)),
                Err(error) => outcome_of(&error)?,
            });
        }
        Ok(())
    }

    async fn consume(
        &self,
        connection: &Connection,
        offsets: &Range<u64>,
        visit: Visitor<'_>,
    ) -> Result<(), Failure> {
        let (jetstream, stream) = (&connection.jetstream, &self.settings.stream);
        let unanswered = |error: &dyn std::fmt::Display| Failure::Unanswered(error.to_string());
        let config = pull::OrderedConfig {
            filter_subject: self.subject.clone(),
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: offsets.start + 1 },
            ..Default::default()
        };
        let consumer = jetstream.create_consumer_on_stream(config, stream).await;
        let consumer = consumer.map_err(|error| match error.kind() {
            ConsumerErrorKind::JetStream(error) => Failure::Refused(error),
            _ => unanswered(&error),
        })?;
        let name = consumer.cached_info().name.clone();
        if consumer.cached_info().num_pending > 0 {
            let mut messages = consumer.messages().await.map_err(|error| unanswered(&error))?;
            loop {
                let next = tokio::time::timeout(SILENCE, messages.next()).await.ok().flatten();
                let next =
                    next.ok_or_else(|| unanswered(&"the stream stopped while being read"))?;
                let message = next.map_err(|error| unanswered(&error))?;
                let info = message.info().map_err(|error| unanswered(&error))?;
                let offset = info.stream_sequence.saturating_sub(1);
                if offsets.contains(&offset) {
                    visit(Record {
                        partition: 0,
                        offset,
                        key: None,
                        value: Some(&message.payload),
                    });
                }
                if info.pending == 0 || info.stream_sequence >= offsets.end {
                    break;
                }
            }
        }
        // The server removes an idle consumer by itself, so it does not matter if this fails.
        let deletion = format!("CONSUMER.DELETE.{stream}.{name}");
        let _ = connection.request::<serde_json::Value>(deletion, &serde_json::json!({})).await;
        Ok(())
    }
}

fn outcome_of(error: &PublishError) -> Result<Outcome, Failure> {
    let answer = error.source().and_then(|source| source.downcast_ref::<jetstream::Error>());
    match (error.kind(), answer) {
        (PublishErrorKind::MaxPayloadExceeded, _) => Ok(Outcome::TooLarge),
        (_, Some(answer)) if answer.error_code() == ErrorCode::STREAM_MESSAGE_EXCEEDS_MAXIMUM => {
            Ok(Outcome::TooLarge)
        }
        (_, Some(answer)) => Err(Failure::Refused(answer.clone())),
        (PublishErrorKind::StreamNotFound, _) => Err(Failure::Unheard),
        _ => Err(Failure::Unanswered(error.to_string())),
    }
}

/// The registration of this backend.
pub(crate) struct NatsBackend;

#[async_trait::async_trait]
impl Backend for NatsBackend {
    fn open(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn Sink>, SinkError> {
        open(sink, to, &access.guard)
    }

    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<(), SinkError> {
        probe(sink, &access.guard).await
    }

    fn reader(
        &self,
        sink: &ResolvedSink,
        to: Destination,
        access: &Access,
    ) -> Result<Box<dyn crate::reader::Reader>, SinkError> {
        reader(sink, &to, &access.guard)
    }

    fn preview(
        &self,
        sample: &crate::preview::Sample,
        preview: &mut kollect_api::Preview,
    ) -> Result<(), SinkError> {
        preview.warnings.push(format!("messages go to {}", preview_location(sample)?));
        Ok(())
    }
}

//! The HTTP sink. Each export sends the whole snapshot, since a receiver cannot be asked what it
//! holds.

mod answer;
mod body;
mod message;
mod settings;
mod signature;

use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use kollect_engine::{
    Change, Check, Destination, Export, Receipt, ResolvedSink, Sink, SinkError, Snapshot, Step,
};
use reqwest::Method;

use self::message::{Message, Sending};
use self::settings::Settings;
use crate::Guard;
use crate::backend::{Access, Backend};
use crate::files::document::blocking;
use crate::net::http::{WebClient, shown};

pub(crate) fn open(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
) -> Result<Box<dyn Sink>, SinkError> {
    let settings = Arc::new(Settings::of(sink)?);
    Ok(Box::new(HttpSink { settings, client: WebClient::new(sink, guard)?, destination }))
}

/// `HEAD` changes nothing at a receiver. It is not signed, since an empty NDJSON body with a
/// signature is a valid snapshot.
pub(crate) async fn probe(sink: &ResolvedSink, guard: &Guard) -> Result<(), SinkError> {
    let settings = Settings::of(sink)?;
    let response = WebClient::new(sink, guard)?.send(settings.request(Method::HEAD)).await?;
    answer::to_probe(&settings, &response)
}

struct HttpSink {
    settings: Arc<Settings>,
    client: WebClient,
    destination: Destination,
}

#[async_trait]
impl Sink for HttpSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt, SinkError> {
        let receipt =
            self.send(self.sending(export.snapshot, export.generation, export.now)).await?;
        let (written, deleted) = match export.step {
            Step::Changes(changes) => {
                let gone = changes.iter().filter(|it| matches!(it, Change::Removed(_))).count();
                (changes.len() - gone, gone)
            }
            Step::Compare | Step::Resend => (export.snapshot.len(), 0),
        };
        Ok(Receipt { written: written as u64, deleted: deleted as u64, ..receipt })
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check, SinkError> {
        Ok(Check::Drifted)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt, SinkError> {
        let empty = self.sending(&Snapshot::default(), 0, now);
        self.send(Sending { is_retraction: true, ..empty }).await
    }
}

impl HttpSink {
    fn sending(&self, snapshot: &Snapshot, generation: i64, now: Timestamp) -> Sending {
        Sending {
            settings: Arc::clone(&self.settings),
            destination: self.destination.clone(),
            snapshot: snapshot.clone(),
            incomplete: snapshot.incomplete_targets(),
            generation,
            now,
            is_retraction: false,
        }
    }

    /// Sends the parts in order. The first failure ends the set.
    async fn send(&self, sending: Sending) -> Result<Receipt, SinkError> {
        for message in blocking(move || Message::split(sending)).await? {
            let request = blocking(move || message.into_request()).await?;
            answer::to_export(&self.settings, self.client.send(request).await?).await?;
        }
        Ok(Receipt { location: shown(&self.settings.url), ..Receipt::default() })
    }
}

/// The registration of this backend.
pub(crate) struct HttpBackend;

#[async_trait::async_trait]
impl Backend for HttpBackend {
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
}

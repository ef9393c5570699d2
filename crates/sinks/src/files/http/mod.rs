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
    Change, Check, Destination, Export, Receipt, ResolvedSink, Sink, Snapshot, Step,
};
use reqwest::Method;

use self::message::Message;
use self::settings::Settings;
use crate::backend::{Access, Backend};
use crate::blocking::blocking;
use crate::files::Result;
use crate::net::http::{WebClient, shown};
use crate::parts::split;

pub(crate) struct HttpBackend;

#[async_trait]
impl Backend for HttpBackend {
    fn open(&self, sink: &ResolvedSink, to: Destination, access: &Access) -> Result<Box<dyn Sink>> {
        let settings = Arc::new(Settings::of(sink)?);
        let client = WebClient::new(sink, &access.guard)?;
        Ok(Box::new(HttpSink { settings, client, destination: to }))
    }

    /// Sends `HEAD`, which changes nothing at a receiver. It is not signed, since an empty NDJSON
    /// body with a signature is a valid snapshot.
    async fn probe(&self, sink: &ResolvedSink, access: &Access) -> Result<()> {
        let settings = Settings::of(sink)?;
        let client = WebClient::new(sink, &access.guard)?;
        answer::to_probe(&settings, &client.send(settings.request(Method::HEAD)).await?)
    }
}

struct HttpSink {
    settings: Arc<Settings>,
    client: WebClient,
    destination: Destination,
}

#[async_trait]
impl Sink for HttpSink {
    async fn export(&mut self, export: &Export<'_>) -> Result<Receipt> {
        let receipt = self.send(Some(export), export.now).await?;
        let (written, deleted) = match export.step {
            Step::Changes(changes) => {
                let gone = changes.iter().filter(|it| matches!(it, Change::Removed(_))).count();
                (changes.len() - gone, gone)
            }
            Step::Compare | Step::Resend => (export.snapshot.len(), 0),
        };
        Ok(Receipt { written: written as u64, deleted: deleted as u64, ..receipt })
    }

    async fn check(&mut self, _: &Snapshot, _: Timestamp) -> Result<Check> {
        Ok(Check::Drifted)
    }

    async fn retract(&mut self, now: Timestamp) -> Result<Receipt> {
        self.send(None, now).await
    }
}

impl HttpSink {
    /// Sends an export's parts in order, or with `None` a retraction. The first failure ends it.
    async fn send(&self, export: Option<&Export<'_>>, now: Timestamp) -> Result<Receipt> {
        let snapshot = export.map(|export| export.snapshot.clone()).unwrap_or_default();
        let (settings, to) = (Arc::clone(&self.settings), self.destination.clone());
        let message = Arc::new(Message::new(settings, to, export, now));
        let (whole, limit) = (Arc::clone(&message), self.destination.max_part_bytes);
        let pieces = move || split(snapshot.rows().cloned().collect(), whole.envelope(None), limit);
        for piece in blocking(pieces).await? {
            tracing::debug!(part = ?piece.part, rows = piece.rows.len(), "encoding a request");
            let message = Arc::clone(&message);
            let request = blocking(move || message.request(piece)).await?;
            answer::to_export(&self.settings, self.client.send(request).await?).await?;
        }
        Ok(Receipt { location: shown(&self.settings.url), ..Receipt::default() })
    }
}

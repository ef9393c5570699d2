//! One request: its headers, and its body, which is encoded anew each time that it is needed.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Destination, Envelope, Part, SinkError, Snapshot, checksum};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Request;
use reqwest::header::{HeaderName, HeaderValue};
use sha2::{Digest, Sha256};

use super::body::{self, CHUNK};
use super::settings::Settings;
use crate::files::compression::{Compressor, content_encoding};
use crate::files::document::{Piece, split};

/// Everything but what a Kubernetes name or label value may have.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

type Headers = Vec<(&'static str, String)>;

/// What the parts of one export share.
pub(super) struct Sending {
    pub(super) settings: Arc<Settings>,
    pub(super) destination: Destination,
    pub(super) snapshot: Snapshot,
    pub(super) incomplete: Vec<String>,
    pub(super) generation: i64,
    pub(super) now: Timestamp,
    pub(super) is_retraction: bool,
}

impl Sending {
    fn envelope(&self, part: Option<Part>) -> Envelope<'_> {
        Envelope {
            generation: self.generation,
            part,
            exported_at: self.now,
            cluster: self.destination.cluster.trim(),
            incomplete: &self.incomplete,
        }
    }
}

pub(super) struct Message {
    sending: Arc<Sending>,
    piece: Piece,
}

impl Message {
    /// One message for each part.
    pub(super) fn split(sending: Sending) -> Result<Vec<Self>, SinkError> {
        let rows = sending.snapshot.rows().cloned().collect();
        let pieces = split(rows, sending.envelope(None), sending.destination.max_part_bytes)?;
        let sending = Arc::new(sending);
        Ok(pieces.into_iter().map(|piece| Self { sending: Arc::clone(&sending), piece }).collect())
    }

    /// Blocks while it encodes the body once, only to learn its length and signature.
    pub(super) fn into_request(self) -> Result<Request, SinkError> {
        let settings = Arc::clone(&self.sending.settings);
        let mut headers = self.description();
        // Receivers refuse an old timestamp, so it is not the export's but this request's.
        let (id, timestamp) = (message_id(&headers), Timestamp::now().as_second());
        let mut signer = settings.signing_key.as_ref().map(|key| key.signer(&id, timestamp));
        let mut length = 0;
        let sign = |bytes: &[u8]| signer.iter_mut().for_each(|signer| signer.update(bytes));
        let count = Tap(io::sink(), |bytes: &[u8]| length += bytes.len() as u64);
        self.write(sign, count).map_err(cannot_encode)?;

        if let Some(signer) = signer {
            headers.push(("webhook-id", id));
            headers.push(("webhook-timestamp", timestamp.to_string()));
            headers.push(("webhook-signature", signer.finish()));
        }
        let type_ = if settings.is_ndjson { "application/x-ndjson" } else { "application/json" };
        headers.push(("content-type", type_.to_owned()));
        headers.push(("content-length", length.to_string()));
        let encoding = content_encoding(settings.compression);
        headers.extend(encoding.map(|encoding| ("content-encoding", encoding.to_owned())));
        headers.push(("idempotency-key", checksum(self.piece.rows.iter())));

        let mut request = settings.request(settings.method.clone());
        for (name, value) in headers {
            let value = HeaderValue::try_from(value).map_err(cannot_encode)?;
            request.headers_mut().insert(HeaderName::from_static(name), value);
        }
        *request.body_mut() = Some(body::streamed(length, move |out| self.write(|_| {}, out)));
        Ok(request)
    }

    /// The `Kollect-` headers, by name.
    fn description(&self) -> Headers {
        let Sending { destination, incomplete, generation, now, is_retraction, .. } =
            &*self.sending;
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let inventory = [&destination.inventory_namespace, &destination.inventory_name];
        let part = self.piece.part.map(|Part { index, total }| format!("{index}/{total}"));
        let mut headers = vec![
            ("kollect-cluster", escape(destination.cluster.trim())),
            ("kollect-exported-at", now.to_string()),
            (
                "kollect-generation",
                if *generation == 0 { String::new() } else { generation.to_string() },
            ),
            (
                "kollect-incomplete",
                Vec::from_iter(incomplete.iter().map(|name| escape(name))).join(","),
            ),
            ("kollect-inventory", inventory.map(|name| escape(name)).join("/")),
            ("kollect-item-count", self.piece.rows.len().to_string()),
            ("kollect-part", part.unwrap_or_default()),
            ("kollect-retracted", if *is_retraction { "true" } else { "" }.to_owned()),
        ];
        headers.retain(|(_, value)| !value.is_empty());
        headers
    }

    /// Shows the body to `watch` before it is compressed.
    fn write(&self, watch: impl FnMut(&[u8]), out: impl Write) -> io::Result<()> {
        let (settings, Piece { part, rows }) = (&self.sending.settings, &self.piece);
        let mut compressor = Compressor::new(settings.compression, out)?;
        let mut plain = BufWriter::with_capacity(CHUNK, Tap(&mut compressor, watch));
        if settings.is_ndjson {
            rows.iter().try_for_each(|row| writeln!(plain, "{}", row.json()))?;
        } else {
            self.sending.envelope(*part).write(rows.iter(), &mut plain)?;
        }
        plain.into_inner().map_err(io::IntoInnerError::into_error)?;
        compressor.finish().map(drop)
    }
}

/// It differs for every request, as the time does, so that a receiver which drops repeated IDs
/// keeps a value that changed back. And since it is signed, it vouches for the headers.
fn message_id(description: &Headers) -> String {
    let lines: String =
        description.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    format!("msg_{}", hex::encode(Sha256::digest(lines)))
}

fn cannot_encode(error: impl std::fmt::Display) -> SinkError {
    SinkError::transient(format!("cannot encode the request: {error}"))
}

/// Shows a function what passes through.
struct Tap<W, F>(W, F);

impl<W: Write, F: FnMut(&[u8])> Write for Tap<W, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|written| (self.1)(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

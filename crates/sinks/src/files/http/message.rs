//! The requests of one export: their headers, and bodies that are encoded whenever they are needed.

use std::io::{self, Write};
use std::sync::Arc;

use jiff::Timestamp;
use kollect_engine::{Coverage, Destination, Envelope, Export, Part, SinkError, checksum};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Request;
use reqwest::header::{HeaderName, HeaderValue};
use sha2::{Digest, Sha256};

use super::body;
use super::settings::Settings;
use crate::coverage::InventoryCoverage;
use crate::files::protocol::{Codec, Format};
use crate::files::{Result, compression};
use crate::parts::{Piece, room_for_coverage};

/// What is percent-encoded in a header: all but what a Kubernetes name or label value may have.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

type Headers = Vec<(&'static str, String)>;

/// What the requests of one export share.
pub(super) struct Message {
    settings: Arc<Settings>,
    destination: Destination,
    incomplete: Vec<String>,
    /// As much of the coverage as the body has room for.
    coverage: InventoryCoverage,
    /// The coverage of all targets together; `None` in a retraction.
    summary: Option<Coverage>,
    generation: i64,
    now: Timestamp,
}

impl Message {
    /// The message of an export, or with `None` of a retraction.
    pub(super) fn new(
        settings: Arc<Settings>,
        destination: Destination,
        export: Option<&Export<'_>>,
        now: Timestamp,
    ) -> Self {
        // A receiver keeps the rows that it has of a target that is not known in full.
        let coverage = export.map(|export| InventoryCoverage::of(export.snapshot, |_| true));
        let mut message = Self {
            settings,
            destination,
            incomplete: coverage.as_ref().map(InventoryCoverage::incomplete).unwrap_or_default(),
            coverage: InventoryCoverage::default(),
            summary: coverage.as_ref().map(InventoryCoverage::summary),
            generation: export.map_or(0, |export| export.generation),
            now,
        };
        if let Some((export, coverage)) =
            export.zip(coverage).filter(|_| !message.settings.is_ndjson)
        {
            let limit = message.destination.max_part_bytes.unwrap_or(u64::MAX);
            let room = room_for_coverage(message.envelope(None), export.snapshot.len(), limit);
            message.coverage = coverage.fit(room);
        }
        message
    }

    pub(super) fn envelope(&self, part: Option<Part>) -> Envelope<'_> {
        let (generation, exported_at) = (self.generation, self.now);
        let (cluster, incomplete) = (self.destination.cluster.trim(), &self.incomplete);
        let coverage = Some(&*self.coverage);
        Envelope { generation, part, exported_at, cluster, incomplete, coverage }
    }

    /// Builds the request for one part. It blocks while it encodes the body once, to learn its
    /// length and signature.
    pub(super) fn request(self: Arc<Self>, piece: Piece) -> Result<Request> {
        let settings = &self.settings;
        let mut headers = self.description(&piece);
        // Receivers refuse an old timestamp, so it is not the export's but this request's.
        let (id, timestamp) = (message_id(&headers), Timestamp::now().as_second());
        let mut signer = settings.signing_key.as_ref().map(|key| key.start(&id, timestamp));
        let mut length = 0;
        let sign = |bytes: &[u8]| signer.iter_mut().for_each(|signer| signer.update(bytes));
        let mut count = Inspect(io::sink(), |bytes: &[u8]| length += bytes.len() as u64);
        self.write(&piece, sign, &mut count).map_err(cannot_encode)?;

        if let Some(signer) = signer {
            headers.push(("webhook-id", id));
            headers.push(("webhook-timestamp", timestamp.to_string()));
            headers.push(("webhook-signature", signer.finish()));
        }
        let type_ = if settings.is_ndjson { "application/x-ndjson" } else { "application/json" };
        headers.push(("content-type", type_.to_owned()));
        headers.push(("content-length", length.to_string()));
        let encoding = compression::content_encoding(settings.compression);
        headers.extend(encoding.map(|encoding| ("content-encoding", encoding.to_owned())));
        headers.push(("idempotency-key", checksum(piece.rows.iter())));

        let mut request = settings.request(settings.method.clone());
        for (name, value) in headers {
            let value = HeaderValue::try_from(value).map_err(cannot_encode)?;
            request.headers_mut().insert(HeaderName::from_static(name), value);
        }
        *request.body_mut() = Some(body::streamed(move |out| self.write(&piece, |_| {}, out)));
        Ok(request)
    }

    /// The `Kollect-` headers, by name.
    fn description(&self, piece: &Piece) -> Headers {
        let Self { destination, incomplete, summary, generation, now, .. } = self;
        let confirmed_at = summary.as_ref().and_then(|it| it.confirmed_at);
        let escape = |text: &str| utf8_percent_encode(text, ESCAPED).to_string();
        let inventory = [&destination.inventory_namespace, &destination.inventory_name];
        let generation = if *generation == 0 { String::new() } else { generation.to_string() };
        let incomplete = Vec::from_iter(incomplete.iter().map(|name| escape(name)));
        let part = piece.part.map(|Part { index, total }| format!("{index}/{total}"));
        let mut headers = vec![
            ("kollect-cluster", escape(destination.cluster.trim())),
            ("kollect-confirmed-at", confirmed_at.map(|it| it.to_string()).unwrap_or_default()),
            ("kollect-coverage", summary.as_ref().map_or("", |it| it.state.as_str()).to_owned()),
            ("kollect-exported-at", now.to_string()),
            ("kollect-generation", generation),
            ("kollect-incomplete", incomplete.join(",")),
            ("kollect-inventory", inventory.map(|name| escape(name)).join("/")),
            ("kollect-item-count", piece.rows.len().to_string()),
            ("kollect-part", part.unwrap_or_default()),
            ("kollect-retracted", if summary.is_none() { "true" } else { "" }.to_owned()),
        ];
        headers.retain(|(_, value)| !value.is_empty());
        headers
    }

    /// Writes a part's body, and shows it to `watch` before it is compressed.
    fn write(
        &self,
        piece: &Piece,
        watch: impl FnMut(&[u8]),
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let format = if self.settings.is_ndjson { Format::Ndjson } else { Format::Json };
        compression::write(self.settings.compression, out, |plain| {
            format.write(&self.envelope(piece.part), &piece.rows, &mut Inspect(plain, watch))
        })
    }
}

/// Makes the `webhook-id` from the headers, so that the signature vouches for them too. It differs
/// for every request, as the time does, so a receiver that drops repeated IDs keeps a value that
/// changed back.
fn message_id(description: &Headers) -> String {
    let lines: String =
        description.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    format!("msg_{}", hex::encode(Sha256::digest(lines)))
}

fn cannot_encode(error: impl std::fmt::Display) -> SinkError {
    SinkError::transient(format!("cannot encode the request: {error}"))
}

/// A writer that shows a function what passes through.
struct Inspect<W, F>(W, F);

impl<W: Write, F: FnMut(&[u8])> Write for Inspect<W, F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|written| (self.1)(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

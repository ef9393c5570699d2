//! Adds many rows with a binary `COPY`.

use std::pin::pin;

use bytes::{BufMut, Bytes, BytesMut};
use futures::SinkExt;
use jiff::Timestamp;
use kollect_engine::Row;
use tokio_postgres::{Client, Error};

use crate::tables::names::COLUMNS;
use crate::tables::settings::TableSettings;

/// The signature, no flags, and no header extension.
const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: i16 = -1;
const JSONB_VERSION: u8 = 1;
/// The start of the year 2000, from which Postgres counts time.
const EPOCH_MICROSECONDS: i64 = 946_684_800_000_000;
const MESSAGE_BYTES: usize = 64 << 10;

/// Adds the rows, and fails if the table has one of their keys. The driver names its statement,
/// and closes it before the transaction ends.
pub(super) async fn copy(
    client: &Client,
    settings: &TableSettings,
    rows: &[&Row],
    now: Timestamp,
) -> Result<u64, Error> {
    let items = settings.qualified(&settings.tables.items);
    let sql = format!("COPY {items} ({}) FROM STDIN (FORMAT binary)", COLUMNS.join(", "));
    let mut sink = pin!(client.copy_in::<_, Bytes>(&sql).await?);
    let destination = &settings.destination;
    let time = (now.as_microsecond() - EPOCH_MICROSECONDS).to_be_bytes();
    let mut buffer = BytesMut::from(HEADER);
    for row in rows {
        buffer.put_i16(COLUMNS.len() as i16);
        for text in [
            &destination.inventory_namespace,
            &destination.inventory_name,
            row.target_name(),
            row.object().uid(),
            &destination.cluster,
            settings.resource_namespace(row),
        ] {
            put_field(&mut buffer, &[text.as_bytes()]);
        }
        put_field(&mut buffer, &[&[JSONB_VERSION], storable(row).as_bytes()]);
        put_field(&mut buffer, &[&time]);
        if buffer.len() >= MESSAGE_BYTES {
            let full = std::mem::replace(&mut buffer, BytesMut::with_capacity(2 * MESSAGE_BYTES));
            sink.feed(full.freeze()).await?;
        }
    }
    buffer.put_i16(TRAILER);
    sink.feed(buffer.freeze()).await?;
    sink.finish().await
}

fn put_field(buffer: &mut BytesMut, pieces: &[&[u8]]) {
    let length: usize = pieces.iter().map(|piece| piece.len()).sum();
    // The server refuses a field long before it has that many bytes.
    buffer.put_i32(i32::try_from(length).unwrap_or(i32::MAX));
    pieces.iter().for_each(|piece| buffer.put_slice(piece));
}

/// The row's JSON with U+FFFD for U+0000, which `jsonb` cannot hold.
pub(super) fn storable(row: &Row) -> String {
    const NUL: &str = r"\u0000";
    let json = row.json();
    if !json.contains(NUL) {
        return json;
    }
    // Between escaped backslashes, every backslash starts an escape.
    let pieces: Vec<_> = json.split(r"\\").map(|piece| piece.replace(NUL, "\u{fffd}")).collect();
    pieces.join(r"\\")
}

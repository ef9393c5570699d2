//! The formats and compressions of objects.

mod columns;
mod csv;
mod parquet;
mod paths;
mod read_limit;
mod row_group;
mod table;

use std::io::{self, BufRead, BufReader, Read, Write};

use kollect_api::{Compression, Format, SinkSpec};
use kollect_engine::{Destination, Envelope, ResolvedSink, Row, SinkError};
use serde_json::Value;

use self::columns::Column;
use self::read_limit::ReadLimit;
use self::table::Table;
use crate::files::protocol::{self, Codec, DocumentInfo, Layout, Take};
use crate::files::{Result, compression, or};

const BUFFER_BYTES: usize = 64 << 10;
/// How compressed objects start. Objects are read by what they are, whatever their name.
const SIGNATURES: [(&[u8], Compression); 3] = [
    (b"\x1f\x8b", Compression::Gzip),
    (b"\x28\xb5\x2f\xfd", Compression::Zstd),
    (b"\xff\x06\0\0sNaPpY", Compression::Snappy),
];
const SNIFFED_BYTES: u64 = 16;
const LARGEST_OBJECT_MIB: u64 = 4096;
/// The largest row. Attributes take up to 16 MiB; CSV doubles their quotes, and repeats the hot
/// ones.
const LARGEST_ROW_MIB: u64 = 64;

/// The columns of a sink's objects. Fails if the settings ask for what a bucket cannot hold.
fn columns_of(spec: &SinkSpec) -> Result<Vec<Column>> {
    match (spec.format(), &spec.object_store) {
        (Format::Yaml, _) => Err(SinkError::terminal(
            "spec.serialization.format: a bucket takes json, ndjson, csv or parquet",
        )),
        (Format::Csv | Format::Parquet, Some(block)) => columns::with_hot(&block.hot_attributes),
        _ => columns::with_hot(&[]),
    }
}

/// Checks the settings for encoding, and gives the objects' type. A compressed object is a file of
/// that type, with no `Content-Encoding`: servers and clients would undo that unasked.
pub(super) fn content_type(spec: &SinkSpec) -> Result<&'static str> {
    columns_of(spec)?;
    Ok(match (spec.format(), compression::of(spec)) {
        (Format::Parquet, _) => "application/vnd.apache.parquet",
        (_, Compression::Gzip) => "application/gzip",
        (_, Compression::Zstd) => "application/zstd",
        (_, Compression::Snappy) => "application/x-snappy-framed",
        (Format::Csv, Compression::None) => "text/csv; charset=utf-8",
        (Format::Ndjson, Compression::None) => "application/x-ndjson",
        (Format::Json | Format::Yaml, Compression::None) => "application/json",
    })
}

/// Where one inventory's objects go, and how they are encoded.
pub(super) fn layout(sink: &ResolvedSink, destination: Destination) -> Result<Layout> {
    let (format, compression) = (sink.spec.format(), compression::of(&sink.spec));
    let table = Table {
        columns: columns_of(&sink.spec)?,
        cluster: or(&destination.cluster, "default").to_owned(),
        namespace: destination.inventory_namespace.clone(),
        name: destination.inventory_name.clone(),
    };
    let paths = paths::of(&sink.spec, &table.cluster, &destination);
    // Parquet compresses its pages, and not the file.
    let outer = if format == Format::Parquet { "" } else { compression::extension(compression) };
    let extension = [format.extension(), outer].concat();
    let codec = ObjectCodec { format, compression, extension, table };
    Layout::of_objects(sink, destination, Box::new(codec), paths)
}

/// A codec that reads an object which any sink may have written.
pub(crate) fn any_codec() -> Result<impl Codec> {
    let table = Table { columns: columns::with_hot(&[])?, ..Table::default() };
    let (format, compression) = (Format::Json, Compression::None);
    Ok(ObjectCodec { format, compression, extension: String::new(), table })
}

#[derive(Debug)]
struct ObjectCodec {
    format: Format,
    compression: Compression,
    extension: String,
    table: Table,
}

impl ObjectCodec {
    fn text_format(&self) -> protocol::Format {
        if self.format == Format::Json { protocol::Format::Json } else { protocol::Format::Ndjson }
    }
}

impl Codec for ObjectCodec {
    fn extension(&self) -> &str {
        &self.extension
    }

    fn shows_envelope(&self) -> bool {
        self.format == Format::Json
    }

    fn write(&self, envelope: &Envelope<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
        let page = self.table.page(envelope);
        if self.format == Format::Parquet {
            return parquet::write(&page, rows, self.compression, out);
        }
        compression::write(self.compression, out, |out| match self.format {
            Format::Csv => csv::write(&page, rows, out),
            _ => self.text_format().write(envelope, rows, out),
        })
    }

    fn read(&self, input: &mut dyn BufRead, take: Take<'_>) -> io::Result<DocumentInfo> {
        let object = ReadLimit::new("it", LARGEST_OBJECT_MIB);
        let row = ReadLimit::new("a row", LARGEST_ROW_MIB);
        let (start, input) = sniff(input)?;
        if start.starts_with(parquet::SIGNATURE) {
            let is_alike = parquet::read(&self.table, self.compression, object.meter(input), take)?;
            let is_alike = is_alike && self.format == Format::Parquet;
            return Ok(DocumentInfo { is_alike, head: None });
        }
        let found = SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature));
        let compression = match found {
            Some((_, compression)) => *compression,
            // Snappy makes nothing of nothing, not even its signature.
            None if start.is_empty() && self.compression == Compression::Snappy => self.compression,
            None => Compression::None,
        };
        let (start, input) = sniff(compression::reader(compression, input)?)?;
        let mut input = BufReader::with_capacity(BUFFER_BYTES, row.meter(object.meter(input)));
        let mut take_row = |item: Value| {
            row.reset();
            take(item);
        };
        let mut info = if start.trim_ascii_start().first().is_none_or(|first| *first == b'{') {
            let info = self.text_format().read(&mut input, &mut take_row)?;
            let wants_text = matches!(self.format, Format::Json | Format::Ndjson);
            DocumentInfo { is_alike: info.is_alike && wants_text, ..info }
        } else {
            let is_alike = csv::read(&self.table, &mut input, &mut take_row)?;
            DocumentInfo { is_alike: is_alike && self.format == Format::Csv, head: None }
        };
        info.is_alike &= compression == self.compression;
        Ok(info)
    }
}

/// A stream's first bytes, and the whole stream.
fn sniff(mut input: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), io::Cursor::new(start).chain(input)))
}

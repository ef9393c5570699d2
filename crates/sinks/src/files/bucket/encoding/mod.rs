//! The formats and compressions of objects.

mod allowance;
mod columns;
mod parquet;
mod paths;
mod row_group;
mod sheet;
mod table;

use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};

use kollect_api::{Compression, Format, SinkSpec};
use kollect_engine::{Destination, Envelope, ResolvedSink, Row, SinkError};
use serde_json::Value;

use self::allowance::Allowance;
use self::columns::Column;
use self::table::Table;
use crate::files::compression::{self, Compressor};
use crate::files::document::{self, Codec, Frame, Layout};

const BUFFER_BYTES: usize = 64 << 10;
/// How compressed objects start. Objects are read by what they are, whatever their name.
const SIGNATURES: [(&[u8], Compression); 3] = [
    (b"\x1f\x8b", Compression::Gzip),
    (b"\x28\xb5\x2f\xfd", Compression::Zstd),
    (b"\xff\x06\0\0sNaPpY", Compression::Snappy),
];
const SNIFFED_BYTES: u64 = 16;
const LARGEST_OBJECT_MIB: u64 = 4096;
/// A row's attributes take up to 16 MiB. CSV doubles their quotes, and repeats the hot ones.
const LARGEST_ROW_MIB: u64 = 64;

/// What a sink's settings say about encoding.
#[derive(Debug)]
pub(super) struct Encoding {
    format: Format,
    compression: Compression,
    columns: Vec<Column>,
}

impl Encoding {
    pub(super) fn of(spec: &SinkSpec) -> Result<Self, SinkError> {
        let hot = match spec.format() {
            Format::Yaml => {
                return Err(SinkError::terminal(
                    "spec.serialization.format: a bucket takes json, ndjson, csv or parquet",
                ));
            }
            Format::Json | Format::Ndjson => None,
            Format::Csv | Format::Parquet => spec.object_store.as_ref(),
        };
        let columns = columns::with_hot(hot.map_or(&[], |block| &block.hot_attributes))?;
        Ok(Self { format: spec.format(), compression: compression::of(spec), columns })
    }

    /// A compressed object is a file of that type, with no `Content-Encoding`: servers and clients
    /// would undo that unasked.
    pub(super) fn content_type(&self) -> &'static str {
        match (self.outer_compression(), self.format) {
            (Compression::Gzip, _) => "application/gzip",
            (Compression::Zstd, _) => "application/zstd",
            (Compression::Snappy, _) => "application/x-snappy-framed",
            (Compression::None, Format::Parquet) => "application/vnd.apache.parquet",
            (Compression::None, Format::Csv) => "text/csv; charset=utf-8",
            (Compression::None, Format::Ndjson) => "application/x-ndjson",
            (Compression::None, Format::Json | Format::Yaml) => "application/json",
        }
    }

    /// Parquet compresses its pages instead.
    fn outer_compression(&self) -> Compression {
        if self.format == Format::Parquet { Compression::None } else { self.compression }
    }
}

/// Where one inventory's objects go, and how they are encoded.
pub(super) fn layout(sink: &ResolvedSink, destination: Destination) -> Result<Layout, SinkError> {
    let spec = &sink.spec;
    let encoding = Encoding::of(spec)?;
    let (format, outer) = (encoding.format, encoding.outer_compression());
    let table = Table::new(encoding.columns, &destination);
    let paths = paths::of(spec, table.cluster(), &destination);
    let extension = [format.extension(), compression::extension(outer)].concat();
    let codec = ObjectCodec { format, compression: encoding.compression, extension, table };
    Layout::of_objects(sink, destination, Box::new(codec), paths)
}

/// Reads an object that any sink may have written.
pub(crate) fn any_codec() -> Result<impl Codec, SinkError> {
    let table = Table::of_anyone(columns::with_hot(&[])?);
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
    fn text_format(&self) -> document::Format {
        if self.format == Format::Json { document::Format::Json } else { document::Format::Ndjson }
    }
}

impl Codec for ObjectCodec {
    fn extension(&self) -> &str {
        &self.extension
    }

    fn shows_envelope(&self) -> bool {
        self.format == Format::Json
    }

    fn rewrites_on_request(&self) -> bool {
        true
    }

    fn write(&self, envelope: &Envelope<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()> {
        let page = self.table.page(envelope);
        if self.format == Format::Parquet {
            return parquet::write(&page, rows, self.compression, out);
        }
        let mut out =
            BufWriter::with_capacity(BUFFER_BYTES, Compressor::new(self.compression, out)?);
        match self.format {
            Format::Csv => sheet::write(&page, rows, &mut out)?,
            _ => self.text_format().write(envelope, rows, &mut out)?,
        }
        out.into_inner()?.finish().map(drop)
    }

    fn read(&self, input: &mut dyn BufRead, take: &mut dyn FnMut(Value)) -> io::Result<Frame> {
        let object = Allowance::new("it", LARGEST_OBJECT_MIB);
        let row = Allowance::new("a row", LARGEST_ROW_MIB);
        let (start, input) = sniff(input)?;
        if start.starts_with(parquet::SIGNATURE) {
            let is_alike = parquet::read(&self.table, self.compression, object.meter(input), take)?;
            return Ok(Frame { is_alike: is_alike && self.format == Format::Parquet, head: None });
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
            row.renew();
            take(item);
        };
        let mut frame = if start.trim_ascii_start().first().is_none_or(|first| *first == b'{') {
            let frame = self.text_format().read(&mut input, &mut take_row)?;
            let wants_text = matches!(self.format, Format::Json | Format::Ndjson);
            Frame { is_alike: frame.is_alike && wants_text, ..frame }
        } else {
            let is_alike = sheet::read(&self.table, &mut input, &mut take_row)?;
            Frame { is_alike: is_alike && self.format == Format::Csv, head: None }
        };
        frame.is_alike &= compression == self.compression;
        Ok(frame)
    }
}

/// A stream's first bytes, and the whole stream.
fn sniff(mut input: impl Read) -> io::Result<(Vec<u8>, impl Read)> {
    let mut start = Vec::new();
    input.by_ref().take(SNIFFED_BYTES).read_to_end(&mut start)?;
    Ok((start.clone(), io::Cursor::new(start).chain(input)))
}

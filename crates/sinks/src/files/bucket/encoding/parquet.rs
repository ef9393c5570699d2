//! Parquet, one row group at a time.

use std::io::{self, Read, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bytes::Bytes;
use kollect_api::Compression;
use kollect_engine::Row;
use parquet::basic::{self, ConvertedType, LogicalType, Repetition, TimeUnit};
use parquet::data_type::{ByteArray, ByteArrayType, Int64Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::reader::ChunkReader;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::record::Field;
use parquet::record::reader::TreeBuilder;
use parquet::schema::types::Type;

use super::LARGEST_OBJECT_MIB;
use super::columns::{Column, Source};
use super::read_limit::ReadLimit;
use super::row_group::RowGroup;
use super::table::{Page, Table};
use crate::files::protocol::{Take, invalid};

pub(super) const SIGNATURE: &[u8] = b"PAR1";
/// A row group ends after this much JSON, which bounds the memory of writing.
const GROUP_BYTES: usize = 8 << 20;
/// The largest row group that is read. It has room for the largest row, and for other writers'
/// groups.
const LARGEST_GROUP_MIB: u64 = 256;
const BATCH_ROWS: usize = 256;
/// The largest file that is read in memory. Parquet is read from its end, so others go to a
/// temporary file.
const LARGEST_IN_MEMORY: u64 = 8 << 20;

pub(super) fn write(
    page: &Page<'_>,
    mut rows: &[Row],
    compression: Compression,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut columns: Vec<_> = page.columns().iter().collect();
    columns.sort_by_key(|column| &column.name);
    let fields = columns.iter().map(|column| field(column).map(Arc::new));
    let schema =
        Type::group_type_builder("inventory").with_fields(fields.collect::<Result<_, _>>()?);
    let properties = WriterProperties::builder()
        .set_compression(codec(compression))
        .set_column_dictionary_enabled("attributes".into(), false)
        .set_column_statistics_enabled("attributes".into(), EnabledStatistics::None);
    let mut file =
        SerializedFileWriter::new(Vec::new(), schema.build()?.into(), properties.build().into())?;
    while !rows.is_empty() {
        let mut bytes = 0;
        let fills_group = |row: &Row| {
            bytes += row.json_len();
            bytes >= GROUP_BYTES
        };
        let length = rows.iter().position(fills_group).map_or(rows.len(), |last| last + 1);
        let mut group = file.next_row_group()?;
        for column in &columns {
            let Some(mut writer) = group.next_column()? else { break };
            for batch in rows[..length].chunks(BATCH_ROWS) {
                write_batch(&mut writer, page, column, batch)?;
            }
            writer.close()?;
        }
        group.close()?;
        // The writer counts its own offsets, so what it has finished can leave.
        out.write_all(file.inner())?;
        file.inner_mut().clear();
        rows = &rows[length..];
    }
    out.write_all(&file.into_inner()?)
}

fn field(column: &Column) -> Result<Type, ParquetError> {
    let (physical, logical) = match column.source {
        Source::ExportedAt => {
            (basic::Type::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS)))
        }
        Source::Attributes => (basic::Type::BYTE_ARRAY, None),
        _ => (basic::Type::BYTE_ARRAY, Some(LogicalType::String)),
    };
    let repetition = if column.is_optional() { Repetition::OPTIONAL } else { Repetition::REQUIRED };
    let field = Type::primitive_type_builder(&column.name, physical);
    field.with_logical_type(logical).with_repetition(repetition).build()
}

fn codec(compression: Compression) -> basic::Compression {
    match compression {
        Compression::None => basic::Compression::UNCOMPRESSED,
        Compression::Gzip => basic::Compression::GZIP(Default::default()),
        Compression::Snappy => basic::Compression::SNAPPY,
        Compression::Zstd => basic::Compression::ZSTD(Default::default()),
    }
}

fn write_batch(
    writer: &mut SerializedColumnWriter<'_>,
    page: &Page<'_>,
    column: &Column,
    rows: &[Row],
) -> Result<usize, ParquetError> {
    if matches!(column.source, Source::ExportedAt) {
        let times = vec![page.exported_at.as_microsecond(); rows.len()];
        return writer.typed::<Int64Type>().write_batch(&times, None, None);
    }
    let (mut values, mut levels) = (Vec::new(), Vec::new());
    for cell in rows.iter().map(|row| page.cell(column, row)) {
        let is_present = !(cell.is_empty() && column.is_optional());
        levels.push(i16::from(is_present));
        values.extend(is_present.then(|| ByteArray::from(&*cell)));
    }
    let levels = column.is_optional().then_some(&levels[..]);
    writer.typed::<ByteArrayType>().write_batch(&values, levels, None)
}

/// Gives each item to `take`, and says whether the object is as [`write`] would make it.
pub(super) fn read(
    table: &Table,
    compression: Compression,
    mut input: impl Read,
    take: Take<'_>,
) -> io::Result<bool> {
    let mut start = Vec::new();
    let length = input.by_ref().take(LARGEST_IN_MEMORY).read_to_end(&mut start)?;
    if (length as u64) < LARGEST_IN_MEMORY {
        return without_panic(|| read_rows(table, compression, Bytes::from(start), take));
    }
    let mut copy = tempfile::tempfile().map_err(|error| {
        io::Error::new(error.kind(), format!("no temporary file can be made: {error}"))
    })?;
    io::copy(&mut io::Cursor::new(start).chain(input), &mut copy)?;
    without_panic(|| read_rows(table, compression, copy, take))
}

/// Turns a panic into an error. The library panics if a column has fewer values than the file says.
fn without_panic(read: impl FnOnce() -> io::Result<bool>) -> io::Result<bool> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err(damaged()))
}

/// The error for a file that cannot be read. The library's own errors may quote values.
fn damaged() -> io::Error {
    invalid("it is not a whole Parquet file of rows".to_owned())
}

fn read_rows(
    table: &Table,
    compression: Compression,
    source: impl ChunkReader + 'static,
    take: Take<'_>,
) -> io::Result<bool> {
    let footer = ParquetMetaDataReader::new().parse_and_finish(&source).map_err(|_| damaged())?;
    let fields = footer.file_metadata().schema().get_fields();
    // The library's reader of rows has no conversion for intervals.
    let is_readable = |field: &Arc<Type>| {
        field.is_primitive() && field.get_basic_info().converted_type() != ConvertedType::INTERVAL
    };
    if !fields.iter().all(is_readable) {
        return Err(damaged());
    }
    let mut reading = table.reading(&Vec::from_iter(fields.iter().map(|field| field.name())))?;
    let mut chunks = footer.row_groups().iter().flat_map(|group| group.columns());
    reading.is_alike &= chunks.all(|chunk| chunk.compression() == codec(compression));
    let source = &Arc::new(source);
    // A dictionary lets a small page stand for any amount of text.
    let text = ReadLimit::new("it", LARGEST_OBJECT_MIB);
    let limit = &Arc::new(ReadLimit::new("a row group", LARGEST_GROUP_MIB));
    let failure = |_| limit.count(0).err().unwrap_or_else(damaged);
    for metadata in footer.row_groups() {
        limit.reset();
        let group = RowGroup { source, metadata, limit };
        let schema = footer.file_metadata().schema_descr_ptr();
        let records = TreeBuilder::new().with_batch_size(BATCH_ROWS).as_iter(schema, &group);
        for record in records.map_err(failure)? {
            let record = record.map_err(failure)?;
            let cells = record.get_column_iter().map(|(_, field)| match field {
                Field::Str(text) => Ok(text.as_str()),
                Field::Bytes(bytes) => str::from_utf8(bytes.data()).map_err(|_| damaged()),
                _ => Ok(""),
            });
            let cells = cells.collect::<io::Result<Vec<_>>>()?;
            text.count(cells.iter().map(|cell| cell.len() as u64 + 1).sum())?;
            take(reading.item(&cells)?);
        }
    }
    Ok(reading.is_alike)
}

//! Reads a Parquet row group within a limit.
//!
//! The library makes room for whatever size a page announces, and unpacks gzip without end. So it
//! is told that the pages are not compressed, and they are unpacked here.

use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::Result;
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, RowGroupReader, SerializedPageReader};
use parquet::record::reader::RowIter;
use parquet::schema::types::Type;

use super::read_limit::ReadLimit;
use crate::files::compression;

/// What the library keeps for each entry of a dictionary.
const ENTRY_BYTES: u64 = size_of::<Bytes>() as u64;

pub(super) struct RowGroup<'a, R> {
    pub(super) source: &'a Arc<R>,
    pub(super) metadata: &'a RowGroupMetaData,
    /// The limit for all of the group's pages together.
    pub(super) limit: &'a Arc<ReadLimit>,
}

impl<R: ChunkReader + 'static> RowGroupReader for RowGroup<'_, R> {
    fn metadata(&self) -> &RowGroupMetaData {
        self.metadata
    }

    fn num_columns(&self) -> usize {
        self.metadata.num_columns()
    }

    fn get_column_page_reader(&self, column: usize) -> Result<Box<dyn PageReader>> {
        let chunk = self.metadata.column(column);
        // No page is larger than its chunk, as it is stored.
        self.limit.count(chunk.compressed_size().try_into()?)?;
        let stored = chunk.clone().into_builder().set_compression(Compression::UNCOMPRESSED);
        let rows = self.metadata.num_rows().try_into()?;
        let stored = SerializedPageReader::new(self.source.clone(), &stored.build()?, rows, None)?;
        Ok(Box::new(Pages { stored, compression: chunk.compression(), limit: self.limit.clone() }))
    }

    fn get_column_bloom_filter(&self, _: usize) -> Option<&Sbbf> {
        None
    }

    fn get_row_iter(&self, projection: Option<Type>) -> Result<RowIter<'_>> {
        RowIter::from_row_group(projection, self)
    }
}

struct Pages<R: ChunkReader> {
    stored: SerializedPageReader<R>,
    compression: Compression,
    limit: Arc<ReadLimit>,
}

impl<R: ChunkReader> Pages<R> {
    /// Decompresses a page in place. Its first `plain` bytes are never compressed.
    fn unpack(&self, page: &mut Bytes, plain: usize) -> io::Result<()> {
        let (start, packed) = page.split_at_checked(plain).ok_or(io::ErrorKind::InvalidData)?;
        let mut unpacked = start.to_vec();
        let stream = match self.compression {
            _ if packed.is_empty() => return Ok(()),
            Compression::UNCOMPRESSED => return Ok(()),
            Compression::GZIP(_) => kollect_api::Compression::Gzip,
            Compression::ZSTD(_) => kollect_api::Compression::Zstd,
            // This is Snappy's block format, which is no stream.
            Compression::SNAPPY => {
                let length = snap::raw::decompress_len(packed)?;
                self.limit.count(length as u64)?;
                unpacked.resize(plain + length, 0);
                snap::raw::Decoder::new().decompress(packed, &mut unpacked[plain..])?;
                *page = unpacked.into();
                return Ok(());
            }
            _ => return Err(io::ErrorKind::Unsupported.into()),
        };
        self.limit.meter(compression::reader(stream, packed)?).read_to_end(&mut unpacked)?;
        *page = unpacked.into();
        Ok(())
    }
}

impl<R: ChunkReader> PageReader for Pages<R> {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(mut page) = self.stored.get_next_page()? else { return Ok(None) };
        match &mut page {
            Page::DataPage { buf, .. } => self.unpack(buf, 0)?,
            Page::DataPageV2 { is_compressed: false, .. } => {}
            Page::DataPageV2 { buf, def_levels_byte_len, rep_levels_byte_len, .. } => {
                self.unpack(buf, *def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
            }
            Page::DictionaryPage { buf, num_values, .. } => {
                self.limit.count(u64::from(*num_values) * ENTRY_BYTES)?;
                self.unpack(buf, 0)?;
            }
        }
        Ok(Some(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.stored.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.stored.skip_next_page()
    }
}

impl<R: ChunkReader> Iterator for Pages<R> {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}

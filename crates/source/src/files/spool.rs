//! A store of records: in memory while they are few, and in an unnamed temporary file after that.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::SpooledTempFile;

use super::FileError;

const IN_MEMORY_BYTES: usize = 1 << 20;
const BUFFER_BYTES: usize = 64 << 10;

/// Holds records. Each is two lines of compact JSON: a small key,
/// and a value that need not be parsed to read the keys. Its offset names it.
pub(super) struct Spool<Key> {
    file: BufWriter<SpooledTempFile>,
    length: u64,
    is_at_end: bool,
    key: PhantomData<Key>,
}

impl<Key: Serialize + DeserializeOwned> Spool<Key> {
    pub(super) fn new() -> Self {
        let file = SpooledTempFile::new(IN_MEMORY_BYTES);
        Self {
            file: BufWriter::with_capacity(BUFFER_BYTES, file),
            length: 0,
            is_at_end: true,
            key: PhantomData,
        }
    }

    /// The offset of the next record.
    pub(super) fn length(&self) -> u64 {
        self.length
    }

    /// Adds a record, and gives its offset.
    pub(super) fn push(&mut self, key: &Key, value: &Value) -> Result<u64, FileError> {
        let offset = self.length;
        if !std::mem::replace(&mut self.is_at_end, true) {
            self.file.seek(SeekFrom::Start(offset)).map_err(FileError::Spool)?;
        }
        self.write_line(key).and_then(|()| self.write_line(value)).map_err(FileError::Spool)?;
        Ok(offset)
    }

    /// Hands over the offset, key and JSON text of the record at each of `offsets`.
    pub(super) fn replay(
        &mut self,
        offsets: &[u64],
        mut on_record: impl FnMut(u64, Key, &[u8]) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let mut reader = self.reader(0, BUFFER_BYTES)?;
        let (mut at, mut key, mut value) = (0, Vec::new(), Vec::new());
        for &offset in offsets {
            reader.seek_relative(offset as i64 - at as i64).map_err(FileError::Spool)?;
            read_line(&mut reader, &mut key)?;
            read_line(&mut reader, &mut value)?;
            on_record(offset, parse(&key)?, value.trim_ascii_end())?;
            at = offset + (key.len() + value.len()) as u64;
        }
        Ok(())
    }

    pub(super) fn key_at(&mut self, offset: u64) -> Result<Key, FileError> {
        let mut key = Vec::new();
        read_line(&mut self.reader(offset, 512)?, &mut key)?;
        parse(&key)
    }

    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.length += line.len() as u64;
        self.file.write_all(&line)
    }

    fn reader(
        &mut self,
        offset: u64,
        capacity: usize,
    ) -> Result<BufReader<impl Read + Seek>, FileError> {
        self.is_at_end = false;
        self.file.seek(SeekFrom::Start(offset)).map_err(FileError::Spool)?;
        Ok(BufReader::with_capacity(capacity, self.file.get_mut()))
    }
}

/// Decodes what a spool gave back.
pub(super) fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T, FileError> {
    serde_json::from_slice(json).map_err(|_| FileError::Spool(io::ErrorKind::InvalidData.into()))
}

fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Result<(), FileError> {
    line.clear();
    reader.read_until(b'\n', line).map(drop).map_err(FileError::Spool)
}

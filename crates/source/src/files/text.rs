//! Opens an input as UTF-8 text that can be read twice.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek, SeekFrom, Write};

use encoding_rs_io::DecodeReaderBytes;
use tempfile::SpooledTempFile;

use super::{FileError, Input};

const BUFFER_BYTES: usize = 128 << 10;
const RECORDED_IN_MEMORY_BYTES: usize = 8 << 20;
const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

pub(super) type Text = BufReader<Source>;

pub(super) enum Source {
    File(File),
    /// A pipe or a decoder. It cannot seek, so what it gave is recorded.
    Stream {
        live: Box<dyn Read>,
        recorded: SpooledTempFile,
        is_recording: bool,
    },
}

pub(super) fn open(input: &Input) -> io::Result<Text> {
    let source = match input {
        Input::Stdin => Source::stream(first_bytes(io::stdin())?, io::stdin()),
        Input::Path(path) => {
            let mut file = File::open(path)?;
            let start = first_bytes(&file)?;
            if file.metadata()?.is_file() && !is_utf16(&start) {
                file.seek(SeekFrom::Start(if start == UTF8_BOM { 3 } else { 0 }))?;
                Source::File(file)
            } else {
                Source::stream(start, file)
            }
        }
    };
    Ok(BufReader::with_capacity(BUFFER_BYTES, source))
}

pub(super) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn first_bytes(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(UTF8_BOM.len() as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn is_utf16(start: &[u8]) -> bool {
    matches!(start, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
}

impl Source {
    fn stream(start: Vec<u8>, rest: impl Read + 'static) -> Self {
        let live: Box<dyn Read> = if start == UTF8_BOM {
            Box::new(rest)
        } else if is_utf16(&start) {
            Box::new(DecodeReaderBytes::new(Cursor::new(start).chain(rest)))
        } else {
            Box::new(Cursor::new(start).chain(rest))
        };
        let recorded = SpooledTempFile::new(RECORDED_IN_MEMORY_BYTES);
        Self::Stream { live, recorded, is_recording: true }
    }

    /// Stops recording a stream. The caller must not seek afterwards.
    pub(super) fn stop_recording(&mut self) {
        if let Self::Stream { is_recording, .. } = self {
            *is_recording = false;
        }
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let spool_error = |error| io::Error::other(FileError::Spool(error));
        match self {
            Self::File(file) => file.read(buffer),
            Self::Stream { live, recorded, is_recording } => {
                let replayed = recorded.read(buffer).map_err(spool_error)?;
                if replayed > 0 {
                    return Ok(replayed);
                }
                let length = live.read(buffer)?;
                if *is_recording {
                    recorded.write_all(&buffer[..length]).map_err(spool_error)?;
                }
                Ok(length)
            }
        }
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::File(file) => file.seek(to),
            Self::Stream { recorded, .. } => recorded.seek(to),
        }
    }
}

//! `serialization.compression`, as streams. Equal input gives equal output.

use std::io::{self, Read, Write};

use kollect_api::{Compression, SinkSpec};

/// The sink's compression, after the default.
pub(crate) fn of(spec: &SinkSpec) -> Compression {
    spec.serialization.as_ref().and_then(|block| block.compression).unwrap_or_default()
}

/// What follows the format's extension in a file's name, with its dot.
pub(crate) const fn extension(compression: Compression) -> &'static str {
    match compression {
        Compression::None => "",
        Compression::Gzip => ".gz",
        Compression::Snappy => ".sz",
        Compression::Zstd => ".zst",
    }
}

/// The value of the `Content-Encoding` header.
pub(crate) const fn content_encoding(compression: Compression) -> Option<&'static str> {
    match compression {
        Compression::None => None,
        Compression::Gzip => Some("gzip"),
        // Plain `snappy` means the block format, which cannot be streamed.
        Compression::Snappy => Some("x-snappy-framed"),
        Compression::Zstd => Some("zstd"),
    }
}

/// Decompresses `input` while it is read.
pub(crate) fn reader<'a>(
    compression: Compression,
    input: impl Read + 'a,
) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match compression {
        Compression::None => Box::new(input),
        Compression::Gzip => Box::new(flate2::read::MultiGzDecoder::new(input)),
        Compression::Snappy => Box::new(snap::read::FrameDecoder::new(input)),
        Compression::Zstd => Box::new(zstd::Decoder::new(input)?),
    })
}

/// Compresses what is written to it. The output is whole only after [`finish`](Self::finish).
pub(crate) enum Compressor<W: Write> {
    None(W),
    Gzip(Box<flate2::write::GzEncoder<W>>),
    Snappy(Box<snap::write::FrameEncoder<W>>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Compressor<W> {
    pub(crate) fn new(compression: Compression, out: W) -> io::Result<Self> {
        Ok(match compression {
            Compression::None => Self::None(out),
            Compression::Gzip => {
                Self::Gzip(Box::new(flate2::write::GzEncoder::new(out, Default::default())))
            }
            Compression::Snappy => Self::Snappy(Box::new(snap::write::FrameEncoder::new(out))),
            Compression::Zstd => {
                Self::Zstd(zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?)
            }
        })
    }

    /// Ends the stream and gives the writer back, which is not flushed.
    pub(crate) fn finish(self) -> io::Result<W> {
        match self {
            Self::None(out) => Ok(out),
            Self::Gzip(encoder) => encoder.finish(),
            Self::Snappy(encoder) => encoder.into_inner().map_err(|error| error.into_error()),
            Self::Zstd(encoder) => encoder.finish(),
        }
    }

    fn stream(&mut self) -> &mut dyn Write {
        match self {
            Self::None(out) => out,
            Self::Gzip(encoder) => encoder,
            Self::Snappy(encoder) => encoder,
            Self::Zstd(encoder) => encoder,
        }
    }
}

impl<W: Write> Write for Compressor<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream().flush()
    }
}

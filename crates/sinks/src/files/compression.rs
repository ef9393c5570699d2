//! `serialization.compression`, as streams. Equal input gives equal output.

use std::io::{self, BufWriter, Read, Write};

use kollect_api::{Compression, SinkSpec};

const BUFFER_BYTES: usize = 64 << 10;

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

/// Compresses what `fill` writes into `out`, which is not flushed.
pub(crate) fn write(
    compression: Compression,
    out: &mut dyn Write,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    match compression {
        Compression::None => filled(out, fill).map(drop),
        Compression::Gzip => {
            filled(flate2::write::GzEncoder::new(out, Default::default()), fill)?.try_finish()
        }
        Compression::Snappy => {
            let encoder = filled(snap::write::FrameEncoder::new(out), fill)?;
            encoder.into_inner().map(drop).map_err(|error| error.into_error())
        }
        Compression::Zstd => {
            filled(zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?, fill)?.do_finish()
        }
    }
}

/// Lets `fill` write to `out` through a buffer.
fn filled<W: Write>(out: W, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<W> {
    let mut buffered = BufWriter::with_capacity(BUFFER_BYTES, out);
    fill(&mut buffered)?;
    buffered.into_inner().map_err(io::IntoInnerError::into_error)
}

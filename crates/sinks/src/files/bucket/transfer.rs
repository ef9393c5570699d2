//! Objects as blocking streams, so that none is held whole.

use std::io::{self, BufRead, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use kollect_engine::SinkError;
use object_store::{
    Attributes, GetResult, MultipartUpload, PutMultipartOptions, PutOptions, PutPayloadMut,
};

use super::client::Version;
use super::session::Session;

/// Over the providers' minimum of 5 MiB. Their 10,000 parts then make 78 GiB.
const PART_BYTES: usize = 8 << 20;
const BLOCK_BYTES: usize = 64 << 10;
const ABORT_DEADLINE: Duration = Duration::from_secs(10);

/// Gives an object's content to `reader`. A broken download is an error whatever `reader` makes
/// of it, so it never passes for a damaged or shorter object.
pub(super) fn download(
    session: &Session,
    path: &str,
    object: GetResult,
    reader: &mut dyn FnMut(&mut dyn BufRead),
) -> Result<(), SinkError> {
    let chunks = object.into_stream();
    let mut download = Download { session, path, chunks, chunk: Bytes::new(), failure: None };
    reader(&mut download);
    download.failure.map_or(Ok(()), Err)
}

/// Stores what `writer` writes. The object appears whole or not at all.
pub(super) fn upload(
    session: &Session,
    path: &str,
    attributes: Attributes,
    writer: impl FnOnce(&mut Upload<'_>) -> Result<(), SinkError>,
) -> Result<Version, SinkError> {
    let mut upload =
        Upload { session, path, attributes, part: new_part(), multipart: None, failure: None };
    let written = writer(&mut upload);
    upload.failure.take().map_or(written, Err)?;
    upload.finish()
}

struct Download<'a> {
    session: &'a Session,
    path: &'a str,
    chunks: BoxStream<'static, object_store::Result<Bytes>>,
    chunk: Bytes,
    failure: Option<SinkError>,
}

impl BufRead for Download<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let Self { session, path, chunks, chunk, failure } = self;
        while chunk.is_empty() && failure.is_none() {
            let failed = |error| session.client.failed("read", path, &error);
            match session.wait(async { chunks.try_next().await.map_err(failed) }) {
                Ok(Some(next)) => *chunk = next,
                Ok(None) => {
                    // Readers ask again at the end, which the library's stream does not allow.
                    *chunks = Box::pin(futures::stream::empty());
                    break;
                }
                Err(error) => *failure = Some(error),
            }
        }
        failure.clone().map_or(Ok(&chunk[..]), |error| Err(io::Error::other(error)))
    }

    fn consume(&mut self, amount: usize) {
        self.chunk.advance(amount);
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let amount = self.fill_buf()?.read(buffer)?;
        self.consume(amount);
        Ok(amount)
    }
}

/// Holds one part at a time. An object that fits in one is stored by a single request.
pub(super) struct Upload<'a> {
    session: &'a Session,
    path: &'a str,
    attributes: Attributes,
    part: PutPayloadMut,
    multipart: Option<Box<dyn MultipartUpload>>,
    failure: Option<SinkError>,
}

impl Upload<'_> {
    fn send_part(&mut self) -> Result<(), SinkError> {
        let Self { session, path, attributes, part, multipart, .. } = self;
        let (client, part) = (&session.client, std::mem::replace(part, new_part()).freeze());
        let failed = |error| client.failed("write", path, &error);
        session.wait(async {
            let multipart = match multipart {
                Some(multipart) => multipart,
                none => {
                    let options = PutMultipartOptions::from(attributes.clone());
                    let started =
                        client.store.put_multipart_opts(&client.key(path)?, options).await;
                    none.insert(started.map_err(failed)?)
                }
            };
            multipart.put_part(part).await.map_err(failed)
        })
    }

    fn finish(mut self) -> Result<Version, SinkError> {
        if self.multipart.is_some() && !self.part.is_empty() {
            self.send_part()?;
        }
        let Self { session, path, attributes, part, multipart, .. } = &mut self;
        let client = &session.client;
        let stored = session.wait(async {
            let stored = match multipart {
                Some(multipart) => multipart.complete().await,
                None => {
                    let (content, options) = (std::mem::take(part), attributes.clone());
                    let options = PutOptions::from(options);
                    client.store.put_opts(&client.key(path)?, content.freeze(), options).await
                }
            };
            stored.map_err(|error| client.failed("write", path, &error))
        })?;
        self.multipart = None;
        Ok(stored.into())
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.failure.is_none() && self.part.content_length() == PART_BYTES {
            self.failure = self.send_part().err();
        }
        if let Some(error) = &self.failure {
            return Err(io::Error::other(error.clone()));
        }
        // Some servers want every part but the last to be of one size.
        let amount = bytes.len().min(PART_BYTES - self.part.content_length());
        self.part.extend_from_slice(&bytes[..amount]);
        Ok(amount)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload<'_> {
    /// Parts that are left behind are billed, and no listing shows them.
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            let abort =
                async move { tokio::time::timeout(ABORT_DEADLINE, multipart.abort()).await };
            // As a task, so that it ends with the runtime. The export's own error is the one to show.
            let _ = self.session.runtime.block_on(self.session.runtime.spawn(abort));
        }
    }
}

fn new_part() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BLOCK_BYTES)
}

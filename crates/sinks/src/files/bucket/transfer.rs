//! Objects as blocking streams, so that none is held whole.

use std::io::{self, BufReader, Read, Write};
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use kollect_engine::SinkError;
use object_store::{Attributes, GetResult, MultipartUpload, PutPayloadMut};
use tokio::runtime::Handle;

use super::client::Version;
use super::session::Session;
use crate::files::Result;
use crate::files::protocol::FileReader;

/// The size of an upload's parts. It is over the providers' minimum, and 10,000 parts make 78 GiB.
const PART_BYTES: usize = 8 << 20;
const BLOCK_BYTES: usize = 64 << 10;
const ABORT_DEADLINE: Duration = Duration::from_secs(10);

/// Gives an object's content to `reader`. A broken download is an error whatever `reader` makes
/// of it, so it never passes for a damaged or shorter object.
pub(super) fn download(
    session: &Session,
    path: &str,
    object: GetResult,
    reader: FileReader<'_>,
) -> Result<()> {
    // Readers ask again at the end, which the library's own stream does not allow.
    let chunks = object.into_stream().fuse().boxed();
    let mut download = Download { session, path, chunks, chunk: Bytes::new(), failure: None };
    reader(&mut BufReader::with_capacity(BLOCK_BYTES, &mut download));
    download.failure.map_or(Ok(()), Err)
}

/// Stores what `writer` writes. The object appears whole or not at all.
pub(super) fn upload(
    session: &Session,
    path: &str,
    attributes: Attributes,
    writer: impl FnOnce(&mut Upload<'_>) -> Result<()>,
) -> Result<Version> {
    tracing::debug!(path, "uploading an object");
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

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { session, path, chunks, chunk, failure } = self;
        while chunk.is_empty() && failure.is_none() {
            let failed = |error| session.client.failed("read", path, &error);
            match session.wait(async { chunks.try_next().await.map_err(failed) }) {
                Ok(Some(next)) => *chunk = next,
                Ok(None) => break,
                Err(error) => *failure = Some(error),
            }
        }
        failure.clone().map_or_else(|| chunk.reader().read(buffer), |it| Err(io::Error::other(it)))
    }
}

/// An object that is being written, a part at a time. One that fits in a part takes one request.
pub(super) struct Upload<'a> {
    session: &'a Session,
    path: &'a str,
    attributes: Attributes,
    part: PutPayloadMut,
    multipart: Option<Box<dyn MultipartUpload>>,
    failure: Option<SinkError>,
}

impl Upload<'_> {
    fn send_part(&mut self) -> Result<()> {
        let Self { session, path, attributes, part, multipart, .. } = self;
        let (client, part) = (&session.client, std::mem::replace(part, new_part()).freeze());
        let failed = |error| client.failed("write", path, &error);
        session.wait(async {
            let multipart = match multipart {
                Some(multipart) => multipart,
                none => {
                    let (key, options) = (client.key(path)?, attributes.clone().into());
                    let started = client.store.put_multipart_opts(&key, options).await;
                    none.insert(started.map_err(failed)?)
                }
            };
            multipart.put_part(part).await.map_err(failed)
        })
    }

    fn finish(mut self) -> Result<Version> {
        if self.multipart.is_some() && !self.part.is_empty() {
            self.send_part()?;
        }
        let Self { session, path, attributes, part, multipart, .. } = &mut self;
        let client = &session.client;
        let stored = session.wait(async {
            let stored = match multipart {
                Some(multipart) => multipart.complete().await,
                None => {
                    let (key, content) = (client.key(path)?, std::mem::take(part).freeze());
                    client.store.put_opts(&key, content, attributes.clone().into()).await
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
    /// Aborts an unfinished upload. Parts that are left behind are billed, and no listing shows
    /// them.
    fn drop(&mut self) {
        if let Some(mut multipart) = self.multipart.take() {
            let abort =
                async move { tokio::time::timeout(ABORT_DEADLINE, multipart.abort()).await };
            // As a task, so that it ends with the runtime. The export's own error is the one to show.
            let _ = Handle::current().block_on(tokio::spawn(abort));
        }
    }
}

fn new_part() -> PutPayloadMut {
    PutPayloadMut::new().with_block_size(BLOCK_BYTES)
}

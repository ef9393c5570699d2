//! A request body that is encoded only as fast as the connection takes it.

use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use tokio::sync::mpsc;

/// How many bytes are worth handing over at once.
pub(super) const CHUNK: usize = 64 << 10;

/// `fill` runs on a thread that may block, and must write `length` bytes. Its writes fail once
/// the request is dropped.
pub(super) fn streamed(
    length: u64,
    fill: impl FnOnce(&mut Pipe) -> io::Result<()> + Send + 'static,
) -> reqwest::Body {
    let (sender, chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut pipe = Pipe(sender);
        if let Err(error) = fill(&mut pipe) {
            let _ = pipe.0.blocking_send(Err(error));
        }
    });
    reqwest::Body::wrap(Streamed { chunks, length })
}

pub(super) struct Pipe(mpsc::Sender<io::Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Streamed {
    chunks: mpsc::Receiver<io::Result<Bytes>>,
    length: u64,
}

impl http_body::Body for Streamed {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.chunks.poll_recv(context).map_ok(|chunk| {
            self.length = self.length.saturating_sub(chunk.len() as u64);
            Frame::data(chunk)
        })
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.length)
    }
}

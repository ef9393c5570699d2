//! A request body that is encoded only as fast as the connection takes it.

use std::io::{self, Write};

use bytes::Bytes;
use http_body::Frame;
use http_body_util::StreamBody;
use tokio::sync::mpsc;

/// A body of what `fill` writes, on a thread that may block. Its writes fail once the request is
/// dropped.
pub(super) fn streamed(
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'static,
) -> reqwest::Body {
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        let mut pipe = Pipe(sender);
        if let Err(error) = fill(&mut pipe) {
            let _ = pipe.0.blocking_send(Err(error));
        }
    });
    let chunks = futures::stream::poll_fn(move |context| chunks.poll_recv(context));
    reqwest::Body::wrap(StreamBody::new(chunks))
}

struct Pipe(mpsc::Sender<io::Result<Frame<Bytes>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Frame::data(Bytes::copy_from_slice(bytes))));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

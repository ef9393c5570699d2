//! Bodies that are written as the client takes them, so that none is ever whole in memory.

use std::convert::Infallible;
use std::iter;

use axum::body::{Body, Bytes};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use futures::stream;
use serde_json::Value;

const CHUNK_BYTES: usize = 16 << 10;

pub(crate) const JSON: &str = "application/json";

pub(crate) type Chunks = Box<dyn Iterator<Item = Bytes> + Send>;

/// What `write` makes of each item, gathered into chunks.
pub(crate) fn of<T>(
    mut items: impl Iterator<Item = T> + Send + 'static,
    mut write: impl FnMut(T, &mut Vec<u8>) + Send + 'static,
) -> Chunks {
    Box::new(iter::from_fn(move || {
        let mut chunk = Vec::new();
        while chunk.len() < CHUNK_BYTES
            && let Some(item) = items.next()
        {
            write(item, &mut chunk);
        }
        // A stalled client's chunks wait in memory, and growing has about doubled their room.
        chunk.shrink_to_fit();
        (!chunk.is_empty()).then(|| chunk.into())
    }))
}

pub(crate) fn text(text: impl Into<Bytes>) -> Chunks {
    Box::new(iter::once(text.into()))
}

/// Keeps `permit` until the chunks are dropped.
pub(crate) fn holding(permit: impl Send + 'static, chunks: Chunks) -> Chunks {
    Box::new(chunks.inspect(move |_| {
        let _held = &permit;
    }))
}

pub(crate) fn body(chunks: Chunks) -> Body {
    Body::from_stream(stream::iter(chunks.map(Ok::<_, Infallible>)))
}

/// A small response.
pub(crate) fn json(value: &Value) -> Response {
    ([(CONTENT_TYPE, JSON)], format!("{value}\n")).into_response()
}

/// Drops the members of an object that are null, empty text or an empty list.
pub(crate) fn without_empty(mut object: Value) -> Value {
    if let Some(members) = object.as_object_mut() {
        members.retain(|_, value| {
            !value.is_null() && *value != "" && value.as_array().is_none_or(|list| !list.is_empty())
        });
    }
    object
}

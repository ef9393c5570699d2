//! A paged list, parsed as its bytes arrive.

use kube::core::ListMeta;
use tokio::task::JoinSet;
use tracing::{Instrument, debug};

use super::client::Response;
use super::{ApiError, Cluster, Query};
use crate::list_scanner::{ListScanner, Piece};

/// Hands over each object's JSON, and gives the resource version that the list was taken at.
///
/// `Ok` means that every object was seen. With `at`, the list is of exactly that version.
pub(super) async fn list(
    cluster: &Cluster,
    query: &Query,
    at: Option<&str>,
    mut on_item: impl FnMut(&[u8]) -> Result<(), ApiError>,
) -> Result<String, ApiError> {
    let limit = cluster.timing.page_size.to_string();
    let exact = at.map_or("", |_| "Exact");
    let first = query.url(&[
        ("limit", &limit),
        ("resourceVersion", at.unwrap_or_default()),
        ("resourceVersionMatch", exact),
    ]);
    debug!(at, "listing");
    let mut response = cluster.open(&first, query.accept(false)).await?;
    let mut last_token = String::new();
    loop {
        // Built-in kinds put the token before the items, so the server can prepare the next page
        // while this one is read. Its body waits in the socket, not in our memory.
        let mut next_page = JoinSet::new();
        let ask_for_next = |token: &str| {
            if std::mem::replace(&mut last_token, token.to_owned()) == token {
                return Err(ApiError::Malformed("the list repeats a page".to_owned()));
            }
            let (cluster, accept) = (cluster.clone(), query.accept(false));
            let url = query.url(&[("limit", &limit), ("continue", token)]);
            next_page.spawn(async move { cluster.open(&url, accept).await }.in_current_span());
            Ok(())
        };
        let version = read_page(cluster, response, &mut on_item, ask_for_next).await?;
        debug!(version, is_last = next_page.is_empty(), "page read");
        match next_page.join_next().await {
            None => return Ok(version),
            Some(page) => {
                response = page.map_err(|error| ApiError::Transport(error.to_string()))??
            }
        }
    }
}

/// Reads one page, and gives its resource version. `on_token` gets the token of the next page.
async fn read_page(
    cluster: &Cluster,
    mut response: Response,
    on_item: &mut impl FnMut(&[u8]) -> Result<(), ApiError>,
    mut on_token: impl FnMut(&str) -> Result<(), ApiError>,
) -> Result<String, ApiError> {
    let malformed = |what: &str| ApiError::Malformed(what.to_owned());
    let mut scanner = ListScanner::new();
    let (mut version, mut is_list) = (None, false);
    while let Some(chunk) = response.chunk(cluster.timing.silence).await? {
        if scanner.is_done() {
            continue;
        }
        scanner.feed(&chunk, &mut |piece| {
            match piece {
                Piece::Item(item) => on_item(item)?,
                Piece::Field { name: "kind", value } => is_list = value.ends_with(b"List\""),
                Piece::Field { name: "metadata", value } if version.is_none() => {
                    let meta: ListMeta = serde_json::from_slice(value)
                        .map_err(|_| malformed("bad list metadata"))?;
                    if let Some(token) = meta.continue_.filter(|token| !token.is_empty()) {
                        on_token(&token)?;
                    }
                    version = Some(meta.resource_version.unwrap_or_default());
                }
                Piece::Field { name: "items", value } if value != b"null" => {
                    return Err(malformed("its items are not an array"));
                }
                Piece::Field { .. } => {}
            }
            Ok::<(), ApiError>(())
        })?;
        // A fast server would otherwise keep this task from ever yielding to a watch beside it.
        tokio::task::yield_now().await;
    }
    if !scanner.is_done() {
        return Err(malformed("the list breaks off"));
    }
    version.filter(|_| is_list).ok_or_else(|| malformed("it is not a list"))
}

//! The console: its files, and the answers that its views show.
//!
//! A [`Source`] admits the caller and gives the stores that they may read. Every view asks those as
//! the commands would, so it is the same for a database, for several clusters and for the operator.

mod files;
mod fleet;
mod live;
mod request;
mod rows;
mod source;
mod view;
mod views;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use axum::routing::get;
use serde_json::json;

pub use self::fleet::{Clusters, FleetRows, Gate, fleet_router};
use self::request::Request;
pub(crate) use self::source::Source;
use self::view::View;
use crate::cache::Cache;
use crate::error::Result;
use crate::query::Parameters;
use crate::sheet::Choice;

struct Console {
    source: Arc<dyn Source>,
    cache: Arc<Cache>,
}

/// The page, and the routes that it reads. They are its own, and so not in `openapi.json`.
pub(crate) fn router(source: Arc<dyn Source>, cache: Arc<Cache>) -> Router {
    let answers = Router::new().route("/console/api/{view}", get(answer));
    answers.with_state(Arc::new(Console { source, cache })).merge(files::router())
}

async fn answer(
    State(console): State<Arc<Console>>,
    Path(view): Path<String>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response> {
    let (view, parameters) = (View::named(&view)?, Parameters::of(&uri)?);
    let choice = Choice::of(&parameters)?;
    let opened = console.source.open(&headers, &parameters).await?;
    let (user, is_download) = (opened.user.clone(), parameters.get("format") == "csv");
    let request = Request::new(view, &parameters, opened)?;
    if is_download && view == View::Rows {
        return rows::download(request, console.cache.download_permit()?).await;
    }
    let (key, lane) = (request.key(), request.lane());
    let served = console.cache.get(key, lane, !is_download, views::answer(request)).await?;
    if is_download {
        return Ok(served.sheet.download(view.name(), &choice));
    }
    let more = json!({
        "user": user,
        "ageSeconds": served.age.as_secs_f64(),
        "waitingSeconds": served.waiting.map(|it| it.as_secs_f64()),
    });
    Ok(served.sheet.page(&choice, &more))
}

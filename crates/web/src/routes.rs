//! Which path gives what. `openapi.json` describes the same paths.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get};
use kollect_api::{API_VERSION, Kind};
use kollect_engine::RowKey;
use serde_json::json;

use crate::chunks::{self, JSON};
use crate::error::Result;
use crate::field::column_json;
use crate::page::{Page, metadata};
use crate::query::{Parameters, Query};
use crate::stream::Events;
use crate::{
    Need, ReadApi, console, counts, history, layers, overview, spreadsheet, status, stream,
};

const OPENAPI: &str = include_str!("../openapi.json");

type Api = State<ReadApi>;

fn routes() -> Vec<(&'static str, MethodRouter<ReadApi>)> {
    let statuses = |kind| get(move |api, headers, uri| status_list(api, headers, uri, kind));
    vec![
        ("/inventory", get(summary)),
        ("/inventory/watch", get(watch)),
        ("/v1alpha1/inventory", get(summary)),
        ("/v1alpha1/inventory/{namespace}/{name}", get(summary)),
        ("/v1alpha1/inventory/watch", get(watch)),
        ("/v1alpha1/inventory/changes", get(changes)),
        ("/v1alpha1/inventory/columns", get(columns)),
        ("/v1alpha1/inventory/counts", get(count)),
        ("/v1alpha1/inventory/csv", get(csv)),
        ("/v1alpha1/inventory/history", get(row_history)),
        ("/v1alpha1/status/inventories", statuses(Kind::Inventory)),
        ("/v1alpha1/status/targets", statuses(Kind::Target)),
        ("/v1alpha1/overview", get(health)),
        ("/v1alpha1/openapi.json", get(async || ([(CONTENT_TYPE, JSON)], OPENAPI))),
    ]
}

impl ReadApi {
    /// The routes for every row.
    pub fn router(&self) -> Router {
        let routes = routes().into_iter();
        let routes = routes.fold(Router::new(), |router, (path, route)| router.route(path, route));
        let router = routes
            .with_state(self.clone())
            .merge(console::router(Arc::new(self.clone()), Arc::clone(&self.answers)));
        layers::around(router, "no such path; /v1alpha1/openapi.json lists them")
    }
}

fn query(api: &ReadApi, uri: &Uri) -> Result<Arc<Query>> {
    Query::parse(&Parameters::of(uri)?, api.port, None)
}

async fn summary(
    State(api): Api,
    inventory: Option<Path<(String, String)>>,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Response> {
    let query = Query::parse(&Parameters::of(&uri)?, api.port, inventory.map(|path| path.0))?;
    let view = api.view(&headers, &query).await?;
    let page = Page::load(&api, &query, &view, metadata(&api, &query, &view)).await?;
    let headers = [(CONTENT_TYPE, JSON.to_owned()), (CONTENT_LENGTH, page.bytes().to_string())];
    Ok((headers, chunks::body(page.into_chunks())).into_response())
}

async fn watch(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let query = query(&api, &uri)?;
    stream::open(api, headers, query, Events::Pages).await
}

async fn changes(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let (query, initial) = (query(&api, &uri)?, Parameters::of(&uri)?.switch("initial", true)?);
    stream::open(api, headers, query, Events::Changes { initial }).await
}

async fn columns(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let view = api.view(&headers, &*query(&api, &uri)?).await?;
    let columns = view.columns();
    let targets =
        view.targets().map(|(key, _)| json!({"namespace": key.namespace, "name": key.name}));
    Ok(chunks::json(&json!({
        "schemaVersion": API_VERSION,
        "columns": Vec::from_iter(columns.iter().map(column_json)),
        "targets": Vec::from_iter(targets),
    })))
}

async fn count(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let query = query(&api, &uri)?;
    let by = Parameters::of(&uri)?.required("by", "the field whose values to count")?.to_owned();
    let view = api.view(&headers, &query).await?;
    let counts = api.with_rows(&query, &view, move |rows, query, view| {
        let mut counts = counts::count(&rows, &by, query.limit);
        counts["incomplete"] = view.incomplete.clone().into();
        counts
    });
    Ok(chunks::json(&counts.await?))
}

async fn csv(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let query = query(&api, &uri)?;
    let view = api.view(&headers, &query).await?;
    let permit = api.download_permit().await?;
    let lines =
        api.with_rows(&query, &view, |rows, _, view| spreadsheet::csv(&rows, view)).await??;
    Ok(spreadsheet::file(
        "inventory",
        view.incomplete.len(),
        chunks::body(chunks::holding(permit, lines)),
    ))
}

async fn row_history(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let (query, parameters) = (query(&api, &uri)?, Parameters::of(&uri)?);
    let target = parameters.required("target", "the row's targetName")?;
    let row = RowKey::new(target, parameters.required("uid", "the row's uid")?);
    let text = history::history(&api, &headers, &query.selection.scope, &row).await?;
    Ok(([(CONTENT_TYPE, JSON)], text).into_response())
}

async fn status_list(
    State(api): Api,
    headers: HeaderMap,
    uri: Uri,
    kind: Kind,
) -> Result<Response> {
    let parameters = Parameters::of(&uri)?;
    let namespace = parameters.get("namespace");
    api.authorize(&headers, Need { kind, namespace, name: "" }).await?;
    Ok(chunks::json(&status::list(&api, kind, namespace)?))
}

async fn health(State(api): Api, headers: HeaderMap, uri: Uri) -> Result<Response> {
    let parameters = Parameters::of(&uri)?;
    Ok(chunks::json(&overview::overview(api, &headers, parameters.get("namespace")).await?))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_openapi_document_has_every_route_and_no_other() {
        let document: serde_json::Value = serde_json::from_str(OPENAPI).unwrap();
        let described = document["paths"].as_object().unwrap().keys().map(String::as_str);
        let served = routes().into_iter().map(|(path, _)| path);
        assert_eq!(BTreeSet::from_iter(described), BTreeSet::from_iter(served));
        for reference in OPENAPI.split("\"#").skip(1) {
            let pointer = reference.split('"').next().unwrap();
            assert!(document.pointer(pointer).is_some(), "{pointer} leads nowhere");
        }
    }
}

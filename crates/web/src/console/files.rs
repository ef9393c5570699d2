//! The console's files, which are built into the binary. They hold no data, and so need no token.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),* $(,)?) => {
        [$((concat!("/console/", $name), include_str!(concat!("../../console/", $name)))),*]
    };
}

pub(super) fn router() -> Router {
    let files = files![
        "address.js",
        "api.js",
        "app.js",
        "base.css",
        "charts.js",
        "dom.js",
        "follow.js",
        "format.js",
        "forms.js",
        "frame.js",
        "gate.js",
        "icon.svg",
        "parts.js",
        "views.css",
        "views/changes.js",
        "views/detail.js",
        "views/fleet.js",
        "views/overview.js",
        "views/rows.js",
        "views/search.js",
        "views/timeline.js",
        "views/versions.js",
        "views/workload.js",
    ];
    let page = ("/", include_str!("../../console/index.html"));
    files.into_iter().chain([page]).fold(Router::new(), |router, (path, content)| {
        let type_ = match path.rsplit('.').next() {
            Some("js") => "text/javascript; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/html; charset=utf-8",
        };
        router.route(path, get(async move || ([(CONTENT_TYPE, type_)], content)))
    })
}

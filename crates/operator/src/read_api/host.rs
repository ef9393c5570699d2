//! The operator's state as the read API sees it.

use std::sync::Arc;

use async_trait::async_trait;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use kollect_api::{GROUP, Kind};
use kollect_engine::{Backends, BindingId, BindingReport, Collector, Key, Plan};
use kollect_web::{Host, Need, Reported};

use crate::OperatorState;
use crate::access::{Action, Refusal, Reviewer};

pub(super) struct OperatorHost {
    pub state: OperatorState,
    pub backends: Arc<dyn Backends>,
    pub reviewer: Option<Reviewer>,
}

#[async_trait]
impl Host for OperatorHost {
    fn collector(&self) -> &Collector {
        &self.state.collector
    }

    fn backends(&self) -> &dyn Backends {
        &*self.backends
    }

    fn plan(&self) -> Option<Arc<Plan>> {
        self.state.now().map(|published| Arc::clone(&published.pipeline.plan))
    }

    fn statuses(&self, kind: Kind) -> Vec<Reported> {
        let Some(published) = self.state.now() else { return Vec::new() };
        (published.statuses.range((kind, Key::default())..))
            .take_while(|(id, _)| id.0 == kind)
            .map(|((_, key), (generation, status))| Reported {
                key: key.clone(),
                generation: *generation,
                status: Arc::clone(status),
            })
            .collect()
    }

    fn binding(&self, id: &BindingId) -> Option<BindingReport> {
        self.state.now()?.pipeline.report(id)
    }

    async fn refusal(&self, headers: &HeaderMap, need: Need<'_>) -> Option<Response> {
        let Need { kind, namespace, name } = need;
        let verb = if name.is_empty() { "list" } else { "get" };
        let resource = kind.plural();
        let action = Action::Resource { verb, group: GROUP, resource, namespace, name };
        Some(match self.reviewer.as_ref()?.check(headers, action).await.err()? {
            // What the Go operator's clients expect.
            Refusal::TokenReviewFailed => Refusal::Unauthenticated.into_response(),
            refusal => refusal.into_response(),
        })
    }
}

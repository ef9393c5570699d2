//! The operator's state as the read API sees it.

use std::sync::Arc;

use async_trait::async_trait;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use kollect_api::{GROUP, Kind};
use kollect_engine::Key;
use kollect_runtime::PipelineState;
use kollect_sinks::Sinks;
use kollect_web::{Host, Need, Reported};

use crate::access::{Action, Reviewer};
use crate::state::OperatorState;

pub(super) struct OperatorHost {
    pub state: OperatorState,
    pub sinks: Arc<Sinks>,
    pub reviewer: Option<Reviewer>,
}

#[async_trait]
impl Host for OperatorHost {
    fn sinks(&self) -> &Sinks {
        &self.sinks
    }

    fn pipeline(&self) -> Option<Arc<PipelineState>> {
        self.state.now().map(|published| Arc::clone(&published.pipeline))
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

    async fn refusal(&self, headers: &HeaderMap, need: Need<'_>) -> Option<Response> {
        let Need { kind, namespace, name } = need;
        let verb = if name.is_empty() { "list" } else { "get" };
        let resource = kind.plural();
        let action = Action::Resource { verb, group: GROUP, resource, namespace, name };
        Some(self.reviewer.as_ref()?.check(headers, action).await.err()?.into_response())
    }
}

//! Keeps a port open for each `spec.httpEndpoint`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kollect_engine::{Key, Plan};
use kollect_web::{ReadApi, endpoint_port};
use tokio::time::timeout;

use super::{Tls, listen};
use crate::serve::{BindAddress, Listener};
use crate::state::OperatorState;

/// The most ports of inventories. Any tenant can ask for one, and each can hold many open files.
const MOST_PORTS: usize = 16;
/// How soon a port that could not be opened is tried again, since it may come free.
const RETRY: Duration = Duration::from_secs(5);

/// The ports that inventories ask for.
pub(super) struct Endpoints {
    pub api: ReadApi,
    /// The operator's own port, which serves every inventory already.
    pub own_port: Option<u16>,
    /// The operator's other ports, each with what it serves.
    pub reserved: BTreeMap<u16, &'static str>,
    pub tls: Tls,
    pub open: BTreeMap<u16, Listener>,
}

impl Endpoints {
    /// Opens and closes ports as the plan changes.
    pub async fn follow(mut self, state: OperatorState) {
        let mut published = state.published.subscribe();
        loop {
            let plan =
                published.borrow_and_update().as_ref().map(|it| Arc::clone(&it.pipeline.plan));
            let problems = self.open_planned_ports(&plan.unwrap_or_default()).await;
            let is_settled = problems.is_empty();
            state.endpoint_problems.send_replace(problems);
            // The sender is held here, so this never fails.
            let news = published.changed();
            if is_settled { drop(news.await) } else { drop(timeout(RETRY, news).await) }
        }
    }

    /// Opens the plan's ports and closes all others. Says why an inventory is not served.
    async fn open_planned_ports(&mut self, plan: &Plan) -> BTreeMap<Key, String> {
        let wanted = (plan.inventories.iter())
            .filter_map(|(key, inventory)| Some((key, endpoint_port(inventory)?)))
            .filter(|(_, port)| Some(*port) != self.own_port);
        let wanted = Vec::from_iter(wanted);
        self.open.retain(|open, _| wanted.iter().any(|(_, port)| port == open));
        let mut problems = BTreeMap::new();
        for (key, port) in wanted {
            if let Err(problem) = self.open(port).await {
                problems.insert(key.clone(), format!("spec.httpEndpoint: {problem}"));
            }
        }
        problems
    }

    async fn open(&mut self, port: u16) -> Result<(), String> {
        if let Some(what) = self.reserved.get(&port) {
            return Err(format!("the operator serves {what} on port {port}; choose another"));
        }
        if self.open.contains_key(&port) {
            return Ok(());
        }
        if self.open.len() == MOST_PORTS {
            return Err(format!("inventories have {MOST_PORTS} ports open; share one of them"));
        }
        let router = self.api.on_port(port).router();
        let listener =
            listen(&BindAddress::Everywhere(port), router, Some(self.tls.clone())).await?;
        self.open.extend(listener.map(|listener| (port, listener)));
        Ok(())
    }
}

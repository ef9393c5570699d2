//! What the sinks of one branch share.
//!
//! Their calls run one at a time, so they never race each other. Sinks that also have the same
//! credentials share a cache, and their waiting exports go out in one push.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use kollect_api::AddressPolicy;
use kollect_engine::{ExportOutcome, ResolvedSink};
use tokio::sync::oneshot;

use super::batch::Request;
use super::remote::Remote;
use super::repository::Tip;
use super::settings::Settings;
use super::writer::Writer;
use crate::Guard;
use crate::files::Result;
use crate::net::tls::TlsSettings;
use crate::shared::Shared;

/// The lock of a branch. It holds the tip that the last call saw.
type BranchLock = tokio::sync::Mutex<Tip>;
/// Where an export's outcome goes.
type Reply = oneshot::Sender<Result<ExportOutcome>>;

/// The queues of all open sinks.
#[derive(Default)]
pub(super) struct Queues {
    branches: Shared<BranchLock, (Remote, String)>,
    queues: Shared<Queue, QueueKey>,
}

/// All that a fetch or a push depends on. It has no `Debug`, because it holds credentials.
#[derive(PartialEq)]
struct QueueKey {
    branch: (Remote, String),
    credentials: Option<BTreeMap<String, Vec<u8>>>,
    signing_key: Option<String>,
    tls: TlsSettings,
    addresses: Arc<AddressPolicy>,
    depth: u32,
    force_push: bool,
    may_create: bool,
    is_paced: bool,
}

/// The waiting exports of the sinks that write one branch with one login.
pub(super) struct Queue {
    pub(super) branch: Arc<BranchLock>,
    /// Whoever gets the branch's lock next stores all of them.
    pub(super) waiting: Mutex<Vec<(Arc<Request>, Reply)>>,
    /// Taken out for each call, so it ends with a call that is cancelled.
    pub(super) writer: Mutex<Option<Writer>>,
}

impl Queues {
    pub(super) fn of(&self, sink: &ResolvedSink, settings: &Settings, guard: &Guard) -> Arc<Queue> {
        let key = QueueKey {
            branch: (settings.remote.clone(), settings.branch.clone()),
            credentials: sink.secrets.credentials.as_ref().map(|secret| secret.values.clone()),
            signing_key: settings.signing_key.clone(),
            tls: settings.tls.clone(),
            addresses: Arc::clone(guard.policy()),
            depth: settings.depth,
            force_push: settings.force_push,
            may_create: settings.may_create,
            is_paced: settings.is_paced(),
        };
        let branch = self.branches.get_or(key.branch.clone(), BranchLock::default());
        self.queues
            .get_or(key, Queue { branch, waiting: Mutex::default(), writer: Mutex::default() })
    }
}

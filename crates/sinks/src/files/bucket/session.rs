//! One call of the engine, seen from the blocking thread that carries it out.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use kollect_engine::SinkError;
use object_store::{Attribute, Attributes};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::client::{Client, Version};
use crate::files::Result;
use crate::files::protocol::{RECORDS, StoredState};

const PARALLEL_REQUESTS: usize = 16;

pub(super) struct Session {
    pub(super) client: Arc<Client>,
    /// Closes when the engine stops waiting.
    pub(super) caller: watch::Receiver<()>,
    pub(super) last_export: Option<LastExport>,
}

/// The bucket as the last export left it.
pub(super) struct LastExport {
    pub(super) state: StoredState,
    /// The versions of the owned objects and the record, by path. `None` is one never seen.
    pub(super) versions: BTreeMap<String, Option<Version>>,
}

impl Session {
    /// Waits for a request. None starts or goes on after the engine has given up on this call,
    /// so it cannot overwrite what the next call stores.
    pub(super) fn wait<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        let mut caller = self.caller.clone();
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                _ = caller.changed() => Err(SinkError::transient("the call was cancelled")),
                outcome = request => outcome,
            }
        })
    }

    /// Waits for several requests, some at a time, and gives their results in order.
    pub(super) fn wait_all<T>(
        &self,
        requests: impl Iterator<Item = impl Future<Output = Result<T>>>,
    ) -> Result<Vec<T>> {
        self.wait(stream::iter(requests).buffered(PARALLEL_REQUESTS).try_collect())
    }

    /// Deletes objects, some at a time.
    pub(super) fn delete<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Result<()> {
        self.wait_all(paths.into_iter().map(|path| self.client.delete(path))).map(drop)
    }

    /// The attributes of a document.
    pub(super) fn document_attributes(&self) -> Attributes {
        let settings = &self.client.settings;
        let class = settings.options.storage_class.clone();
        let class = class.map(|class| (Attribute::StorageClass, class));
        class.into_iter().chain([(Attribute::ContentType, settings.content_type.into())]).collect()
    }

    /// Tries each kind of request. The write has a condition that cannot hold, which a server
    /// tests after the permission; one that ignores conditions holds an empty object for a moment.
    pub(super) fn probe(&self) -> Result<()> {
        let (client, path) = (&self.client, format!("{RECORDS}/probe"));
        let (expected, attributes) = (Version::impossible(), self.document_attributes());
        self.wait(async {
            client.list(RECORDS).await?;
            client.get(&path).await?;
            client.swap(&path, Some(&expected), Bytes::new(), attributes).await?;
            client.delete(&path).await
        })
    }
}

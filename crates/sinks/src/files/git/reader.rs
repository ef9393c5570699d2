//! Reads a branch back. It only fetches, and never creates a repository.

use std::sync::Arc;

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};

use super::objects::Objects;
use super::{Client, local};
use crate::files::document::{self, Layout, Store};
use crate::{Guard, LocalFiles, Reader, Reading, Visitor};

pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Reader>, SinkError> {
    let client = Client::new(sink, guard, local_files)?;
    Ok(Box::new(GitReader { client, layout: Arc::new(Layout::new(sink, destination)?) }))
}

struct GitReader {
    client: Client,
    layout: Arc<Layout>,
}

impl GitReader {
    async fn at_tip<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&Layout, &mut dyn Store) -> Result<T, SinkError> + Send + 'static,
    ) -> Result<T, SinkError> {
        let layout = Arc::clone(&self.layout);
        let call = self.client.call(move |session, call| {
            session.open(call, |git| {
                let is_missing = local::creatable(git.settings).is_some();
                let tip = if is_missing { None } else { git.fetch(1)? };
                work(&layout, &mut Objects::at(git, &tip))
            })
        });
        call.await
    }
}

#[async_trait]
impl Reader for GitReader {
    async fn read(
        &mut self,
        expected: &Snapshot,
        mut visit: Visitor,
    ) -> Result<Reading, SinkError> {
        let expected = expected.clone();
        let reading = self
            .at_tip(move |layout, store| document::read_back(layout, &expected, store, &mut visit))
            .await?;
        let settings = &self.client.settings;
        let location = format!("{} {}:{}", settings.remote, settings.branch, reading.location);
        Ok(Reading { location, ..reading })
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        self.at_tip(document::holder).await
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        // A relative path from another folder must not pass for an empty repository.
        if let Some(path) = local::creatable(&self.client.settings) {
            return Err(SinkError::terminal(format!("there is no repository {}", path.display())));
        }
        self.at_tip(document::inventories).await
    }
}

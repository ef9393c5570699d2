//! Reads a bucket back.

use std::sync::Arc;

use async_trait::async_trait;
use kollect_engine::{Destination, Holder, Key, ResolvedSink, SinkError, Snapshot};

use super::view::View;
use super::{Bucket, encoding};
use crate::files::document::{self, Layout};
use crate::{Guard, LocalFiles, Reader, Reading, Visitor};

pub(crate) fn reader(
    sink: &ResolvedSink,
    destination: Destination,
    guard: &Guard,
    local_files: &LocalFiles,
) -> Result<Box<dyn Reader>, SinkError> {
    let bucket = Bucket::new(sink, guard, local_files)?;
    Ok(Box::new(BucketReader { bucket, layout: Arc::new(encoding::layout(sink, destination)?) }))
}

struct BucketReader {
    bucket: Bucket,
    layout: Arc<Layout>,
}

#[async_trait]
impl Reader for BucketReader {
    async fn read(
        &mut self,
        expected: &Snapshot,
        mut visit: Visitor,
    ) -> Result<Reading, SinkError> {
        let (layout, expected) = (Arc::clone(&self.layout), expected.clone());
        let read = self.bucket.call(move |session| {
            document::read_back(&layout, &expected, &mut View::new(session), &mut visit)
        });
        let reading = read.await?;
        let location = format!("{}/{}", self.bucket.settings.endpoint, reading.location);
        Ok(Reading { location, ..reading })
    }

    async fn holder(&mut self) -> Result<Holder, SinkError> {
        let layout = Arc::clone(&self.layout);
        self.bucket.call(move |it| document::holder(&layout, &mut View::new(it))).await
    }

    async fn inventories(&mut self) -> Result<Vec<Key>, SinkError> {
        let layout = Arc::clone(&self.layout);
        self.bucket.call(move |it| document::inventories(&layout, &mut View::new(it))).await
    }
}

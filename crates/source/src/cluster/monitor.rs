//! The hooks by which metrics count the client's work.

use std::time::Duration;

/// A resource's group, version and plural name.
#[derive(Clone, Copy, Debug)]
pub struct Gvr<'a> {
    /// Empty for the core group.
    pub group: &'a str,
    /// Such as `v1`.
    pub version: &'a str,
    /// Such as `deployments`.
    pub resource: &'a str,
}

/// Observes what a [`Cluster`](super::Cluster) does. It must not block.
pub trait Monitor: Send + Sync {
    /// A request was answered with this status, or with `None` not at all.
    fn requested(&self, host: &str, method: &str, status: Option<u16>);

    /// A list and watch of a collected resource has begun: cluster-wide if `is_wide`.
    fn stream_began(&self, resource: Gvr<'_>, is_wide: bool);

    /// The list and watch of an earlier [`stream_began`](Self::stream_began) has ended.
    fn stream_ended(&self, resource: Gvr<'_>, is_wide: bool);

    /// A watch event was turned into rows. `is_selected` says whether a target takes its namespace.
    fn handled_event(&self, resource: Gvr<'_>, took: Duration, is_selected: bool);
}

/// Reports a stream's beginning when it is made, and its end when it is dropped.
pub(super) struct ActiveStream<'a> {
    monitor: &'a dyn Monitor,
    resource: Gvr<'a>,
    is_wide: bool,
}

impl<'a> ActiveStream<'a> {
    pub fn begin(monitor: &'a dyn Monitor, resource: Gvr<'a>, is_wide: bool) -> Self {
        monitor.stream_began(resource, is_wide);
        Self { monitor, resource, is_wide }
    }
}

impl Drop for ActiveStream<'_> {
    fn drop(&mut self) {
        self.monitor.stream_ended(self.resource, self.is_wide);
    }
}

//! What a branch is known to hold of each inventory, which spares its next export a comparison.

use std::sync::{Arc, Weak};

use super::repository::{Repository, Tip};
use crate::files::Result;
use crate::files::protocol::{Layout, StoredState};

/// The states that are true of one commit. Each goes by the [`Layout`] of an open sink, and so ends
/// with that sink.
#[derive(Default)]
pub(super) struct Known {
    /// The last tip seen, which is in the cache.
    pub(super) tip: Tip,
    states: Vec<(Weak<Layout>, StoredState)>,
}

impl Known {
    pub(super) fn has(&self, layout: &Arc<Layout>) -> bool {
        self.position(layout).is_some()
    }

    pub(super) fn take(&mut self, layout: &Arc<Layout>) -> Option<StoredState> {
        Some(self.states.swap_remove(self.position(layout)?).1)
    }

    pub(super) fn insert(&mut self, layout: &Arc<Layout>, state: StoredState) {
        self.states.retain(|(layout, _)| layout.strong_count() > 0);
        self.states.push((Arc::downgrade(layout), state));
    }

    /// Forgets the states that a change to this path makes stale.
    pub(super) fn forget(&mut self, path: &str) {
        self.states.retain(|(layout, state)| {
            layout.upgrade().is_some_and(|layout| !state.depends_on(&layout, path))
        });
    }

    /// Fetches the branch, and forgets what has become stale. `changed` is given each path that
    /// differs, or `None` if all may.
    pub(super) fn fetch(
        &mut self,
        git: &Repository<'_>,
        mut changed: impl FnMut(Option<&str>),
    ) -> Result<()> {
        let (old, new) = (self.tip.clone(), git.fetch()?);
        let note = |path: &str| {
            self.forget(path);
            changed(Some(path));
            false
        };
        if old != new && git.differs(&old, &new, note)? {
            self.states.clear();
            changed(None);
        }
        self.tip = new;
        Ok(())
    }

    fn position(&self, layout: &Arc<Layout>) -> Option<usize> {
        self.states.iter().position(|(its, _)| its.as_ptr() == Arc::as_ptr(layout))
    }
}

//! A real API server behind a proxy that misbehaves.

/// Ends a test as skipped when the control plane is not installed.
macro_rules! scene {
    ($case:literal) => {
        match super::scene::Scene::start($case) {
            Some(scene) => scene,
            None => return,
        }
    };
}

mod backfill;
mod kinds;
mod kubeconfigs;
mod lists;
mod log;
mod patterns;
mod permissions;
mod scene;
mod watches;

//! Drafts a first profile and target, with suggestions from a live object.

mod manifests;
mod sample;
mod suggest;

pub use manifests::Draft;
pub use sample::namespaces_with;
pub use suggest::Suggestion;

//! Where the Secret opt-in of a KollectTarget's profile holds.
//!
//! Whoever writes the profile sets the opt-in, so it cannot speak for another namespace. The owner
//! of an object or of its Namespace agrees with `kollect.dev/allowed-namespaces`.

use std::sync::Arc;

use kollect_api::keys;
use serde_json::Value;

use crate::metadata::{SharedWith, name};
use crate::{Key, Namespace, Settings, summarize};

/// Limits an opt-in to the target's own namespace and to what is shared with that.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OptInLimit {
    own: Arc<str>,
}

impl OptInLimit {
    /// The limit on a target, or `None` if its opt-in holds everywhere.
    pub fn of(target: &Key, settings: &Settings) -> Option<Self> {
        let own = target.resource_namespace();
        (settings.confine_secrets && !own.is_empty() && own != settings.own_namespace)
            .then(|| Self { own: own.into() })
    }

    /// Whether the opt-in holds for every object in this namespace.
    pub fn admits_namespace(&self, namespace: &Namespace) -> bool {
        name(&namespace.object) == &*self.own || self.admits_object(&namespace.object)
    }

    /// Whether the object's own annotation lists the target's namespace.
    pub fn admits_object(&self, object: &Value) -> bool {
        SharedWith::of(object).includes(&self.own)
    }

    /// Says what a target leaves out in these namespaces, and how to have it collected.
    pub fn describe<'a>(
        &self,
        of_secrets: bool,
        namespaces: impl IntoIterator<Item = &'a str>,
    ) -> String {
        let (own, places) = (&self.own, summarize(namespaces, ", "));
        let effect = match of_secrets {
            true => format!("Secrets in {places} are left out"),
            false => format!("values in {places} are scrubbed as without the opt-in"),
        };
        format!(
            "{effect}, since {} holds only in namespace {own} and for what is shared with it; \
             annotate the object or its Namespace with {}={own}, or use a KollectClusterTarget",
            keys::ALLOW_SECRET_EXTRACTION,
            keys::ALLOWED_NAMESPACES
        )
    }
}

//! Where the Secret opt-in of a KollectTarget's profile holds.
//!
//! Whoever writes the profile sets the opt-in, so it cannot speak for another namespace. The owner
//! of an object or of its Namespace agrees with `kollect.dev/allowed-namespaces`.

use kollect_api::keys;
use serde_json::Value;

use crate::metadata::{SharedWith, name};
use crate::{Key, Namespace, Settings, summarize};

/// Holds an opt-in to the target's own namespace and to what is shared with that.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OptInLimit {
    home: String,
}

impl OptInLimit {
    /// `None` for a target whose opt-in holds everywhere.
    pub fn of(target: &Key, settings: &Settings) -> Option<Self> {
        let home = target.home();
        (settings.confine_secrets && !home.is_empty() && home != settings.own_namespace)
            .then(|| Self { home: home.to_owned() })
    }

    /// Whether the opt-in holds for every object in this namespace.
    pub fn admits_namespace(&self, namespace: &Namespace) -> bool {
        name(&namespace.object) == self.home || self.admits_object(&namespace.object)
    }

    /// Whether the object's own annotation lists the target's namespace.
    pub fn admits_object(&self, object: &Value) -> bool {
        SharedWith::of(object).includes(&self.home)
    }

    /// Says what a target leaves out in these namespaces, and how to have it collected.
    pub fn describe<'a>(
        &self,
        of_secrets: bool,
        namespaces: impl IntoIterator<Item = &'a str>,
    ) -> String {
        let (home, places) = (&self.home, summarize(namespaces, ", "));
        let effect = match of_secrets {
            true => format!("Secrets in {places} are left out"),
            false => format!("values in {places} are scrubbed as without the opt-in"),
        };
        format!(
            "{effect}, since {} holds only in namespace {home} and for what is shared with it; \
             annotate the object or its Namespace with {}={home}, or use a KollectClusterTarget",
            keys::ALLOW_SECRET_EXTRACTION,
            keys::ALLOWED_NAMESPACES
        )
    }
}

//! The object under evaluation, and the Secret guard.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use crate::{Fields, scrub};

/// Where a Secret keeps its values.
const GUARDED: [&str; 2] = ["data", "stringData"];

/// Whether an object is a Secret, and if so whether its values may be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SecretAccess {
    /// Any other kind.
    NotSecret,
    /// A Secret whose values nothing may see.
    Guarded,
    /// A Secret whose profile has opted in.
    Allowed,
}

/// One object, as expressions see it.
pub struct Subject<'a> {
    visible: Cow<'a, Value>,
    original: &'a Value,
    namespace: Option<&'a Value>,
    access: SecretAccess,
}

impl<'a> Subject<'a> {
    /// `object` must have `apiVersion` and `kind`. `namespace` is CEL's `namespaceObject`.
    pub fn new(object: &'a Value, namespace: Option<&'a Value>, access: SecretAccess) -> Self {
        let visible = match access {
            SecretAccess::Guarded => Cow::Owned(guarded(object)),
            SecretAccess::NotSecret | SecretAccess::Allowed => Cow::Borrowed(object),
        };
        Self { visible, original: object, namespace, access }
    }

    pub(crate) fn object(&self) -> &Value {
        &self.visible
    }

    pub(crate) fn namespace(&self) -> &Value {
        self.namespace.unwrap_or(&Value::Null)
    }

    pub(crate) fn access(&self) -> SecretAccess {
        self.access
    }

    /// The text of `data.release`, even of a guarded Secret. `helm.rs` limits what is exported.
    pub(crate) fn stored_helm_release(&self) -> Option<&str> {
        self.original.get("data")?.get("release")?.as_str()
    }
}

impl fmt::Debug for Subject<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subject").field("access", &self.access).finish_non_exhaustive()
    }
}

/// Whether a reader of `fields` could tell a guarded Secret from an allowed one.
pub(crate) fn reaches_guarded(fields: &Fields) -> bool {
    GUARDED.iter().any(|key| fields.can_see(key))
}

/// Copies a Secret but for its values, and the annotations that hold a copy of them.
fn guarded(secret: &Value) -> Value {
    // Letter case is ignored, since files are not validated.
    let is_visible = |key: &str| !GUARDED.iter().any(|guarded| guarded.eq_ignore_ascii_case(key));
    let visible = secret.as_object().into_iter().flatten().filter(|(key, _)| is_visible(key));
    visible.map(|(key, value)| (key.clone(), scrub::without_copies(value))).collect()
}

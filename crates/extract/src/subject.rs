//! The object under evaluation, and the Secret guard.

use std::borrow::Cow;
use std::fmt;

use serde_json::Value;

use crate::Fields;

pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Where a Secret keeps its values.
const GUARDED: [&[&str]; 3] =
    [&["data"], &["stringData"], &["metadata", "annotations", LAST_APPLIED]];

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
            SecretAccess::Guarded => Cow::Owned(without(object, &GUARDED)),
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

    pub(crate) fn is_guarded(&self) -> bool {
        self.access == SecretAccess::Guarded
    }

    /// The only way past the guard. What comes of it is limited by the Helm field rules.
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
    GUARDED.iter().any(|path| fields.can_see(path))
}

/// Copies `value` but for `paths`. Letter case is ignored, since files are not validated.
fn without(value: &Value, paths: &[&[&str]]) -> Value {
    let Some(map) = value.as_object().filter(|_| !paths.is_empty()) else { return value.clone() };
    map.iter()
        .filter_map(|(key, value)| {
            let below: Vec<&[&str]> = paths
                .iter()
                .filter_map(|path| path.split_first())
                .filter(|(first, _)| first.eq_ignore_ascii_case(key))
                .map(|(_, rest)| rest)
                .collect();
            below.iter().all(|rest| !rest.is_empty()).then(|| (key.clone(), without(value, &below)))
        })
        .collect()
}

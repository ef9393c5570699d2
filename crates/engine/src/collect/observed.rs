//! One object as a source saw it, and what it means to one part.

use kollect_extract::Subject;
use serde_json::Value;

use super::demand::Part;
use super::helm_revisions::HelmRevision;
use crate::{ObjectId, Problem, Row, reason};

/// An object that a list or a watch delivered.
#[derive(Debug)]
pub struct ObservedObject {
    /// Its namespace, name and UID.
    pub id: ObjectId,
    /// Its demanded fields, with `apiVersion` and `kind`; or why they could not be decoded.
    pub object: Result<Value, String>,
    /// Whether the server gave it no UID, as with computed objects. No pattern collects those.
    pub lacks_uid: bool,
}

/// What an object means to one part.
pub(super) enum Outcome {
    Row {
        row: Row,
        embedded_nothing: bool,
        /// Set where the row counts only while it is a current revision of a Helm release.
        revision: Option<HelmRevision>,
    },
    /// Gone, or not selected.
    Absent,
    /// Selection or extraction failed. Its row, if it has one, stays as it is.
    Failed(Problem),
}

impl Outcome {
    fn failed(cause: &str) -> Self {
        Self::Failed(Problem::new(reason::EXTRACTION_FAILED, cause))
    }
}

impl ObservedObject {
    /// Takes the identity from the object's metadata.
    pub fn of(object: Value) -> Self {
        let text = |field: &str| object["metadata"][field].as_str().unwrap_or_default();
        let id = ObjectId::new(text("namespace"), text("name"), text("uid"));
        Self { id, object: Ok(object), lacks_uid: false }
    }

    /// Decides whether the part selects the object, and if so extracts its row.
    pub(super) fn evaluate(&self, part: &Part, scratch: &mut Vec<u8>) -> Outcome {
        let feed = &part.feed;
        if self.lacks_uid && feed.is_matched {
            return Outcome::Absent;
        }
        // A Secret that cannot be decoded does not show that it is shared.
        if feed.withholds(self.object.as_ref().unwrap_or(&Value::Null), &part.placement).is_some() {
            return Outcome::Absent;
        }
        let object = match &self.object {
            Ok(object) => object,
            Err(cause) => return Outcome::failed(cause),
        };
        let too_costly = |cause: String| {
            feed.breaker.note(&self.id, Some(&cause));
            Outcome::failed(&cause)
        };
        let admitted = feed.breaker.admit();
        if admitted.is_ok() || !feed.has_policies() {
            match feed.selects(object, &part.placement) {
                Ok(true) => {}
                Ok(false) => return Outcome::Absent,
                Err(error) => return too_costly(format!("matchPolicy: {error}")),
            }
        }
        if let Err(cause) = admitted {
            return Outcome::failed(&cause);
        }
        let itself = feed.namespace_rules.as_ref().map(|_| crate::Namespace::of(object).1);
        let namespace =
            itself.as_ref().map(|itself| &itself.object).or(part.placement.namespace_object());
        let subject = Subject::new(object, namespace, feed.access);
        let mut embedded_nothing = false;
        let built = Row::build(&feed.origin, &self.id, scratch, |out| {
            let extracted = feed.extractor_for(object, &part.placement).code.extract(&subject, out);
            extracted.map(|extracted| embedded_nothing = extracted.embedded_nothing)
        });
        match built {
            Ok(row) if row.json_len() > feed.max_row_bytes => {
                let message = format!(
                    "the row is larger than {} bytes; extract less of the object, or raise --max-row-bytes",
                    feed.max_row_bytes
                );
                Outcome::Failed(Problem::new(reason::ROW_TOO_LARGE, message))
            }
            Ok(row) => {
                feed.breaker.note(&self.id, None);
                let revision =
                    feed.current_helm_revisions.then(|| HelmRevision::of(object)).flatten();
                Outcome::Row { row, embedded_nothing, revision }
            }
            Err(error) if error.is_cost_limit() => too_costly(error.to_string()),
            Err(error) => Outcome::failed(&error.to_string()),
        }
    }
}

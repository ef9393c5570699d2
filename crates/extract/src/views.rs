//! What a profile's expressions see of one object. Each view is made when it is first needed.

use std::borrow::Cow;
use std::cell::OnceCell;

use serde_json::Value;

use crate::expr::{Bindings, Reads};
use crate::scrub::{self, Scrubber};
use crate::{EvalError, Fields, SecretAccess, Subject, helm};

pub(crate) struct Views<'a> {
    pub(crate) scrubber: Scrubber<'a>,
    /// Whether the Secret opt-in holds for this object.
    pub(crate) is_opted_in: bool,
    pub(crate) subject: &'a Subject<'a>,
    reads: &'a Reads,
    release_fields: &'a Fields,
    team_keys: &'a [String],
    /// The object and its Namespace.
    scrubbed: OnceCell<[Cow<'a, Value>; 2]>,
    unscrubbed: OnceCell<[Value; 2]>,
    release: OnceCell<Result<Value, EvalError>>,
    /// `None` if there is nothing to redact.
    scrubbed_release: OnceCell<Option<Value>>,
}

impl<'a> Views<'a> {
    pub(crate) fn new(
        subject: &'a Subject<'a>,
        reads: &'a Reads,
        release_fields: &'a Fields,
        scrub_keys: &'a [String],
        team_keys: &'a [String],
        allows_secrets: bool,
    ) -> Self {
        Self {
            scrubber: Scrubber::new(scrub_keys, subject.object()),
            is_opted_in: match subject.access() {
                SecretAccess::NotSecret => allows_secrets,
                SecretAccess::Guarded => false,
                SecretAccess::Allowed => true,
            },
            subject,
            reads,
            release_fields,
            team_keys,
            scrubbed: OnceCell::new(),
            unscrubbed: OnceCell::new(),
            release: OnceCell::new(),
            scrubbed_release: OnceCell::new(),
        }
    }

    pub(crate) fn scrubbed(&self) -> Bindings<'_> {
        let [object, namespace] = self.scrubbed.get_or_init(|| {
            [
                self.scrubber.view(self.subject.object(), &self.reads.fields),
                self.scrubber.view(self.subject.namespace(), &self.reads.namespace_fields),
            ]
        });
        Bindings { team_keys: self.team_keys, ..Bindings::new(object, namespace) }
    }

    /// Whether a view that was made so far has something redacted.
    pub(crate) fn has_redacted(&self) -> bool {
        self.scrubbed.get().into_iter().flatten().any(|view| matches!(view, Cow::Owned(_)))
            || self.scrubbed_release.get().is_some_and(Option::is_some)
    }

    /// The object as the Secret opt-in sees it: whole, but for annotations that hold a copy.
    pub(crate) fn unscrubbed(&self) -> Bindings<'_> {
        let [object, namespace] = self.unscrubbed.get_or_init(|| {
            [self.subject.object(), self.subject.namespace()].map(scrub::without_copies)
        });
        Bindings { team_keys: self.team_keys, ..Bindings::new(object, namespace) }
    }

    pub(crate) fn unscrubbed_release(&self) -> Result<&Value, EvalError> {
        let release = self.release.get_or_init(|| {
            let mut release = helm::decode_release(self.subject, self.release_fields)?;
            if !self.is_opted_in {
                helm::remove_confidential(&mut release);
            }
            Ok(release)
        });
        release.as_ref().map_err(EvalError::clone)
    }

    pub(crate) fn scrubbed_release(&self) -> Result<&Value, EvalError> {
        let release = self.unscrubbed_release()?;
        let scrubbed = self.scrubbed_release.get_or_init(|| {
            match self.scrubber.view(release, self.release_fields) {
                Cow::Owned(view) => Some(view),
                Cow::Borrowed(_) => None,
            }
        });
        Ok(scrubbed.as_ref().unwrap_or(release))
    }
}

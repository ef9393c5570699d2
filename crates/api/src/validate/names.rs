//! Rules for names, and for references made of them.

use std::collections::BTreeSet;

use super::{Verdict, indexed};
use crate::{FieldError, FieldErrorClass, Gvk, ProfileRef};

const MAX_LABEL_BYTES: usize = 63;
const MAX_SUBDOMAIN_BYTES: usize = 253;

impl Verdict {
    pub(super) fn required(&mut self, field: &str, text: &str) {
        if text.trim().is_empty() {
            self.errors.push(FieldError::missing(field));
        } else if text.contains(char::is_control) {
            self.error(field, "must not contain control characters");
        }
    }

    /// The name of a resource, with no namespace before it.
    pub(super) fn plain_name(&mut self, field: &str, name: &str) {
        if name.contains('/') {
            self.error(field, format!("{name:?} must be a name alone, with no `/`"));
        } else {
            self.required(field, name);
        }
    }

    pub(super) fn namespace_name(&mut self, field: &str, name: &str) {
        if name.is_empty() {
            self.errors.push(FieldError::missing(field));
        } else if name.len() > MAX_LABEL_BYTES || !is_dns_word(name) {
            let rule = "up to 63 lower-case letters, digits and inner dashes";
            self.error(field, format!("{name:?} is not a namespace name: use {rule}"));
        }
    }

    pub(super) fn object_name(&mut self, field: &str, name: &str) {
        if name.is_empty() {
            self.errors.push(FieldError::missing(field));
        } else if !is_dns_subdomain(name) {
            let rule = "up to 253 lower-case letters, digits, and inner dashes and dots";
            self.error(field, format!("{name:?} is not a resource name: use {rule}"));
        }
    }

    pub(super) fn profile_ref(&mut self, field: &str, profile: &ProfileRef) {
        self.object_name(&format!("{field}.name"), &profile.name);
        self.namespace_name(&format!("{field}.namespace"), &profile.namespace);
    }

    pub(super) fn gvk(&mut self, field: &str, gvk: &Gvk) {
        self.required(&format!("{field}.version"), &gvk.version);
        self.required(&format!("{field}.kind"), &gvk.kind);
        // Group and version become segments of a request's path.
        for (part, text) in [("group", &gvk.group), ("version", &gvk.version)] {
            if text.contains('/') {
                let remedy = "write `apps/v1` as `group: apps` and `version: v1`";
                self.error(&format!("{field}.{part}"), format!("must not contain `/`; {remedy}"));
            }
        }
        for (part, text) in [("group", &gvk.group), ("version", &gvk.version), ("kind", &gvk.kind)]
        {
            if text.contains(Gvk::ANY) && text != Gvk::ANY {
                let message = "`*` cannot stand for a part of a name; write `*` alone, or the name";
                self.error(&format!("{field}.{part}"), message);
            }
        }
    }

    /// A list with no empty or repeated entry.
    pub(super) fn set(&mut self, field: &str, entries: &[String]) {
        for (field, entry) in indexed(field, entries) {
            self.required(&field, entry);
        }
        self.unique(indexed(field, entries));
    }

    pub(super) fn unique<'a>(&mut self, entries: impl Iterator<Item = (String, &'a String)>) {
        let mut seen = BTreeSet::new();
        for (field, entry) in entries {
            if !seen.insert(entry) {
                let error = FieldError::new(field, format!("{entry:?} is listed twice"));
                self.errors.push(FieldError { class: FieldErrorClass::Duplicate, ..error });
            }
        }
    }

    /// The cluster label, which becomes part of paths, branch names and message keys.
    pub(super) fn cluster_label(&mut self, label: &str) {
        if label.contains(|c: char| c == '/' || c.is_control()) || label.contains("..") {
            self.error("spec.cluster", "must not contain `/`, `..` or control characters");
        }
    }
}

pub(super) fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= MAX_SUBDOMAIN_BYTES && name.split('.').all(is_dns_word)
}

fn is_dns_word(word: &str) -> bool {
    !word.is_empty()
        && word.trim_matches('-') == word
        && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

/// A label's value, or the part of its key after the prefix.
pub(super) fn is_label_word(word: &str) -> bool {
    let punctuation = ['-', '_', '.'];
    word.len() <= MAX_LABEL_BYTES
        && word.trim_matches(punctuation) == word
        && word.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(&c))
}

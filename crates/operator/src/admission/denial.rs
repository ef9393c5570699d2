//! The wording of a refusal.

use kollect_api::{FieldError, FieldErrorClass, Kind};

pub(super) fn text(kind: Kind, name: &str, errors: &[FieldError]) -> String {
    // In tenant mode the kind itself may be refused, which no change to a field would cure.
    if let Some(refusal) = errors.iter().find(|error| error.field == "kind") {
        return refusal.message.clone();
    }
    let errors: Vec<String> = errors.iter().map(in_kubernetes_form).collect();
    format!("{kind} {name:?} is invalid: {}", errors.join("; "))
}

/// Kubernetes puts a class between field and detail, and scripts look for it. Ours has no value
/// after `Invalid value`, since a value may hold a credential.
fn in_kubernetes_form(FieldError { field, message, class }: &FieldError) -> String {
    match class {
        FieldErrorClass::Missing => format!("{field}: Required value"),
        FieldErrorClass::Required => format!("{field}: Required value: {message}"),
        FieldErrorClass::Duplicate => format!("{field}: Duplicate value: {message}"),
        FieldErrorClass::Invalid => format!("{field}: Invalid value: {message}"),
    }
}

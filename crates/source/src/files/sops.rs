//! Recognises the values that SOPS has encrypted. It leaves the keys as they are.

use serde_json::Value;

const START: &str = "ENC[AES256_GCM,";

pub(super) fn is_ciphertext(text: &str) -> bool {
    text.starts_with(START) && text.ends_with(']')
}

/// Takes SOPS's own data out of an object, and puts null for each encrypted value. Says whether
/// there was one.
pub(super) fn remove_ciphertext(object: &mut Value, json: &[u8]) -> bool {
    if memchr::memmem::find(json, START.as_bytes()).is_none() {
        return false;
    }
    if let Some(members) = object.as_object_mut() {
        members.remove("sops");
    }
    clear(object)
}

fn clear(value: &mut Value) -> bool {
    match value {
        Value::String(text) if is_ciphertext(text) => {
            *value = Value::Null;
            true
        }
        Value::Array(elements) => {
            // A comment in a sequence becomes an element of it.
            let is_comment = |text: &str| is_ciphertext(text) && text.ends_with("type:comment]");
            elements.retain(|element| !element.as_str().is_some_and(is_comment));
            elements.iter_mut().fold(false, |any, element| clear(element) | any)
        }
        Value::Object(members) => members.values_mut().fold(false, |any, it| clear(it) | any),
        _ => false,
    }
}

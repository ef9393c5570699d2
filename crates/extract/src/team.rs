//! The team that an object belongs to.

use serde_json::Value;

use crate::Fields;

const SECTIONS: [&str; 2] = ["labels", "annotations"];

/// The first of the `keys` that is set as a label or annotation: on the object, else on its Namespace.
pub(crate) fn team<'a>(object: &'a Value, namespace: &'a Value, keys: &[String]) -> &'a Value {
    let of = |holder: &'a Value| {
        let mut values =
            keys.iter().flat_map(|key| SECTIONS.map(|it| &holder["metadata"][it][key]));
        values.find(|value| !value.is_null() && *value != "")
    };
    of(object).or_else(|| of(namespace)).unwrap_or(&Value::Null)
}

/// Adds what [`team`] reads of an object, or of a Namespace.
pub(crate) fn add_reads(keys: &[String], fields: &mut Fields) {
    for key in keys {
        SECTIONS.iter().for_each(|section| fields.add(&["metadata", section, key]));
    }
}

//! Turns a type into a structural schema, the dialect of OpenAPI that CRDs use.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

/// The schema of `T`, with the doc comments as descriptions.
pub(crate) fn structural<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let generator = settings.with_transform(RecursiveTransform(make_structural)).into_generator();
    generator.into_root_schema_for::<T>().to_value()
}

fn make_structural(schema: &mut Schema) {
    schema.remove("title");
    // The API server drops a null unless the schema allows it, which is how we read one too.
    if let Some(Value::Array(types)) = schema.get("type") {
        let only = types.iter().find(|name| *name != "null").cloned().unwrap_or_default();
        schema.insert("type".into(), only);
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if schema.get("x-kubernetes-preserve-unknown-fields").is_some() {
        schema.remove("type");
    }
    if let Some(Value::String(description)) = schema.get_mut("description") {
        // kubectl wraps the text itself, and keeps line breaks that are already there.
        *description = description.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    let conditions = schema.get_mut("properties").and_then(|fields| fields.get_mut("conditions"));
    if let Some(Value::Object(conditions)) = conditions {
        conditions.insert("x-kubernetes-list-type".into(), json!("map"));
        conditions.insert("x-kubernetes-list-map-keys".into(), json!(["type"]));
    }
}

//! How a CEL result is stored.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Number, Value};

use super::functions::to_text;
use super::value::{MAP_BYTES, Map, SLOT_BYTES, Val};
use crate::EvalError;
use crate::limits::Budget;

/// Converts a result. The copy is charged in full, since a list can cheaply repeat a large value.
pub(super) fn to_json(value: &Val<'_>, budget: &mut Budget) -> Result<Value, EvalError> {
    budget.allocate(SLOT_BYTES + value.text_bytes())?;
    Ok(match value {
        Val::Null | Val::Optional(None) => Value::Null,
        Val::Optional(Some(value)) => to_json(value, budget)?,
        Val::Bool(flag) => Value::Bool(*flag),
        Val::Int(int) | Val::Duration(int) => Value::from(*int),
        Val::Uint(uint) => Value::from(*uint),
        Val::Double(double) => Value::Number(Number::from_f64(*double).ok_or_else(|| {
            EvalError::new("NaN and infinity cannot be stored; check for a division by zero")
        })?),
        Val::Quantity(quantity) => {
            quantity.to_int().map_or_else(|| quantity.to_float().into(), Value::from)
        }
        Val::Bytes(bytes) => BASE64_STANDARD.encode(bytes).into(),
        Val::List(list) => {
            list.iter().map(|item| to_json(&item, budget)).collect::<Result<_, _>>()?
        }
        Val::Map(map) => map_to_json(map, budget)?,
        _ => to_text(value).into(),
    })
}

fn map_to_json(map: &Map<'_>, budget: &mut Budget) -> Result<Value, EvalError> {
    budget.allocate(MAP_BYTES)?;
    let mut json = serde_json::Map::new();
    for (key, value) in map.entries(budget)? {
        budget.allocate(SLOT_BYTES + key.text_bytes())?;
        if json.insert(to_text(&key).unwrap_or_default(), to_json(&value, budget)?).is_some() {
            return Err(EvalError::new("two keys of a map are the same as text; use only strings"));
        }
    }
    Ok(Value::Object(json))
}

//! Conversions between types.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};

use super::{Fault, Function, Outcome, fault, global};
use crate::expr::value::Val;
use crate::number::general_format;

pub(super) const FUNCTIONS: &[Function] = &[
    global("dyn", 1..=1, |args, _| Ok(args[0].clone())),
    global("type", 1..=1, |args, _| Ok(Val::Type(args[0].type_name()))),
    global("bool", 1..=1, |args, _| to_bool(&args[0]).map(Val::Bool)),
    global("int", 1..=1, |args, _| match &args[0] {
        Val::Timestamp(time) => Ok(Val::Int(time.unix_seconds())),
        Val::Duration(nanos) => Ok(Val::Int(*nanos)),
        other => to_integer(other).map(Val::Int),
    }),
    global("uint", 1..=1, |args, _| to_integer(&args[0]).map(Val::Uint)),
    global("double", 1..=1, |args, _| match &args[0] {
        Val::String(text) => {
            text.parse().map(Val::Double).map_err(|_| fault("the string is not a number"))
        }
        other => other.as_double().map(Val::Double),
    }),
    global("string", 1..=1, |args, _| match &args[0] {
        Val::String(_) => Ok(args[0].clone()),
        Val::Bytes(bytes) => {
            str::from_utf8(bytes).map(Val::string).map_err(|_| fault("the bytes are not UTF-8"))
        }
        other => to_text(other).map(Val::string).ok_or(Fault::Mismatch),
    }),
    global("bytes", 1..=1, |args, _| match &args[0] {
        Val::Bytes(_) => Ok(args[0].clone()),
        other => Ok(Val::Bytes(other.as_str()?.as_bytes().into())),
    }),
    global("base64.encode", 1..=1, |args, _| match &args[0] {
        Val::Bytes(bytes) => Ok(Val::string(BASE64_STANDARD.encode(bytes))),
        _ => Err(Fault::Mismatch),
    }),
    global("base64.decode", 1..=1, |args, _| {
        let decoded = BASE64_STANDARD_NO_PAD.decode(args[0].as_str()?.trim_end_matches('='));
        decoded.map(|bytes| Val::Bytes(bytes.into())).map_err(|_| fault("the string is not base64"))
    }),
];

pub(in crate::expr) fn to_bool(value: &Val<'_>) -> Outcome<bool> {
    value.as_bool().or_else(|_| match value.as_str()? {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(fault("the string is neither `true` nor `false`")),
    })
}

/// The text of a scalar.
pub(in crate::expr) fn to_text(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::Null => "null".to_owned(),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(int) => int.to_string(),
        Val::Uint(uint) => uint.to_string(),
        Val::Double(double) => general_format(*double),
        Val::String(text) => text.to_string(),
        Val::Bytes(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        Val::Timestamp(time) => time.to_string(),
        Val::Duration(nanos) => format!("{}s", *nanos as f64 / 1e9),
        Val::Type(name) => (*name).to_owned(),
        Val::Url(url) => url.as_str().to_owned(),
        Val::Ip(address) => address.to_string(),
        Val::Cidr(cidr) => cidr.to_string(),
        Val::Semver(version) => version.to_string(),
        Val::List(_) | Val::Map(_) | Val::Optional(_) | Val::Quantity(_) | Val::Pattern(_) => {
            return None;
        }
    })
}

fn to_integer<T: TryFrom<i128>>(value: &Val<'_>) -> Outcome<T> {
    let whole = match value {
        Val::String(text) => Some(text.parse().map_err(|_| fault("the string is not an integer"))?),
        Val::Double(double) => Val::Double(double.trunc()).as_whole_number(),
        Val::Int(_) | Val::Uint(_) => value.as_whole_number(),
        _ => return Err(Fault::Mismatch),
    };
    let converted = whole.and_then(|whole| whole.try_into().ok());
    converted.ok_or_else(|| fault("the number is out of the integer type's range"))
}

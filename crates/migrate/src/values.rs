//! Counts the rows of a target whose values would change, by attribute and cause.

use std::collections::BTreeMap;

use kollect_api::{KollectProfile, keys};
use kollect_engine::{GroupKind, Row};
use serde_json::Value;

use super::finding::{Effect, Findings};
use super::forecast::Forecast;
use super::installation::Live;
use super::probes::{CRD_SCHEMA, Cause};

/// Past it, a float cannot hold every integer.
const EXACT_AS_FLOAT: u64 = 1 << 53;

pub fn check(forecast: &Forecast<'_>, target: &Live, found: &mut Findings) {
    let Some(profile) = forecast.installation.profile_of(target) else { return };
    let Some(probes) = forecast.probes.get(&profile.key) else { return };
    let Some(KollectProfile { spec, .. }) = profile.decoded() else { return };
    let (rows, twins) = (forecast.rows(&target.key), forecast.twin_rows(target));
    let attributes = |row: &Row| serde_json::from_str::<Value>(row.attributes_json()).ok();
    let mut counts = BTreeMap::<(&str, &str), (&Cause, usize)>::new();
    // Rows of other kinds are new, and have no earlier value.
    let kind = GroupKind::of(&spec.target_gvk);
    for row in rows.rows().filter(|row| GroupKind::of(row.gvk()) == kind) {
        let values = attributes(row).unwrap_or_default();
        let twin = twins.get(row.object()).and_then(attributes);
        let mut met = BTreeMap::new();
        for probe in probes {
            if differs(&probe.cause, row, &values[&probe.attribute], twin.as_ref()) {
                met.insert((probe.attribute.as_str(), explain(&probe.cause).0), &probe.cause);
            }
        }
        met.into_iter().for_each(|(key, cause)| counts.entry(key).or_insert((cause, 0)).1 += 1);
    }
    for ((attribute, _), (cause, rows)) in counts {
        let (reason, what, remedy) = explain(cause);
        let message = format!("attribute {attribute:?} of KollectProfile {} {what}", profile.key);
        let finding = found.add(Effect::Change, reason, message).in_rows(rows);
        finding.attribute = Some(attribute.to_owned());
        finding.remedy = remedy.map(str::to_owned);
    }
}

fn differs(cause: &Cause, row: &Row, value: &Value, twin: Option<&Value>) -> bool {
    let twin_differs = |name: &String| twin.is_some_and(|twin| twin[name] != *value);
    let read = |name: &String| twin.map_or(&Value::Null, |twin| &twin[name]);
    let is_crd = row.gvk().kind == "CustomResourceDefinition";
    match cause {
        Cause::LiteralPath(text) => value != text,
        Cause::Template => !value.is_null(),
        Cause::QuotedKey(other) | Cause::SecretGuard(other) | Cause::Pruned(other) => {
            twin_differs(other)
        }
        Cause::Filter(all, having_the_key) => !value.is_null() && read(all) != read(having_the_key),
        Cause::EmptyList(lists) => {
            let is_empty = |list: &Value| list.as_array().is_some_and(Vec::is_empty);
            let lists = read(lists).as_array().into_iter().flatten();
            !value.is_null() && lists.skip_while(|list| !is_empty(list)).any(|list| !is_empty(list))
        }
        Cause::BuiltByCel => match value {
            Value::Array(items) => {
                let was_lost = |item: &Value| item.is_array() || item.is_object() || item.is_null();
                items.is_empty() || items.iter().any(was_lost)
            }
            other => other.is_object(),
        },
        Cause::Wrapped(bare) => {
            value.as_array().is_some_and(|list| list == std::slice::from_ref(read(bare)))
        }
        Cause::Stamped => value["metadata"]["annotations"][keys::COLLECTED_GENERATION].is_string(),
        Cause::NamedValue => {
            holds(value, &|it| it["name"].is_string() && it["value"]["reason"] == "sensitive-key")
        }
        Cause::CrdSchema => is_crd && holds(value, &|it| it[CRD_SCHEMA].is_object()),
        Cause::InsideCrdSchema => is_crd && holds(value, &Value::is_object),
        Cause::LargeInteger => holds(value, &|it| {
            it.as_u64().or(it.as_i64().map(i64::unsigned_abs)) > Some(EXACT_AS_FLOAT)
        }),
    }
}

/// Whether the value, or one inside it, passes the test.
fn holds(value: &Value, test: &dyn Fn(&Value) -> bool) -> bool {
    test(value)
        || match value {
            Value::Array(items) => items.iter().any(|item| holds(item, test)),
            Value::Object(map) => map.values().any(|item| holds(item, test)),
            _ => false,
        }
}

/// The reason, what happens to the attribute, and the setting that prevents it.
fn explain(cause: &Cause) -> (&'static str, &'static str, Option<&'static str>) {
    match cause {
        Cause::LiteralPath(_) => (
            "PathWasText",
            "gets the value that its path names, where it held the path's own text",
            Some("write constant text as cel:'text'"),
        ),
        Cause::Template => (
            "WholeTemplate",
            "gets the whole template's text, where it held only the first piece",
            Some("remove the other pieces"),
        ),
        Cause::QuotedKey(..) => {
            ("QuotedKey", "gets the value of a quoted key with dots, which was not found", None)
        }
        Cause::Filter(..) => (
            "FilterSkips",
            "gets what its filter matches, where one element without the key left it empty",
            None,
        ),
        Cause::EmptyList(..) => {
            ("PastEmptyList", "also gets the matches that follow an empty list", None)
        }
        Cause::BuiltByCel => (
            "CelCollection",
            "keeps the maps, lists and nulls that CEL builds, and [] stays []",
            None,
        ),
        Cause::Wrapped(..) => (
            "LoneValueWrapped",
            "becomes a list of one, where it held the lone value",
            Some("remove `type: list` from the attribute"),
        ),
        Cause::SecretGuard(..) => (
            "SecretGuard",
            "loses what it read of a Secret's values",
            Some(r#"annotate the profile with kollect.dev/allow-secret-extraction: "true""#),
        ),
        Cause::Pruned(..) => (
            "PruningApplies",
            "loses what prune.cel and the full dialect of prune.jsonPaths remove",
            Some("remove those entries"),
        ),
        Cause::Stamped => (
            "GenerationStamped",
            "gains the annotation kollect.dev/collectedGeneration",
            Some("choose an export.include without metadata"),
        ),
        Cause::NamedValue => (
            "NamedValueRedacted",
            "has the value of a pair with a sensitive name, as in env, redacted",
            None,
        ),
        Cause::CrdSchema | Cause::InsideCrdSchema => {
            ("SchemaKept", "no longer has keys of a CRD's schema redacted", None)
        }
        Cause::LargeInteger => {
            ("ExactInteger", "keeps integers beyond 2^53 exact, which were rounded", None)
        }
    }
}

//! CEL's semantics and function library.

use kollect_extract::{Path, Predicate, SecretAccess, Subject};
use serde_json::json;

use crate::support::{deployment, value};

/// One expression a line, each true of [`deployment`].
pub const TRUE: &str = include_str!("cel_true.txt");

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"))
}

#[test]
fn operators_macros_and_functions_give_the_standard_results() {
    let object = deployment();
    let wrong: Vec<_> = lines(TRUE)
        .map(|line| (line, value(&format!("cel:{line}"), &object)))
        .filter(|(_, result)| *result != Ok(json!(true)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn results_are_stored_as_json() {
    for (expression, expected) in [
        ("object.spec.big + 2", json!(9_007_199_254_740_995_i64)),
        ("18446744073709551615u", json!(u64::MAX)),
        ("[null, [], {}, {1: true}]", json!([null, [], {}, {"1": true}])),
        ("object.metadata.labels.map(k, k)", json!(["app.kubernetes.io/name", "tier"])),
        ("object.spec.?absent", json!(null)),
        ("[quantity('2Ki'), quantity('250m')]", json!([2048, 0.25])),
        ("timestamp('2025-01-01T00:00:00.250+02:00')", json!("2025-01-01T00:00:00.25+02:00")),
        ("[ip('::1'), cidr('10.0.0.0/8'), semver('1.2.3')]", json!(["::1", "10.0.0.0/8", "1.2.3"])),
        ("[type(1), b'hi', duration('1ms')]", json!(["int", "aGk=", 1_000_000])),
    ] {
        assert_eq!(
            value(&format!("cel:{expression}"), &deployment()),
            Ok(expected),
            "{expression}"
        );
    }
}

#[test]
fn evaluation_errors_say_what_went_wrong() {
    for (expression, cause) in [
        ("object.spec.absent", "no such key: `absent`"),
        ("object.spec.containers[2]", "outside the list"),
        ("object.spec.containers[-1]", "outside the list"),
        ("object.spec.containers.image", "of a list"),
        ("object.spec.replicas * 1.5", "`*` does not apply to (int, double)"),
        ("object.spec.replicas < 'a'", "no order"),
        ("object.spec.replicas % 0", "division by zero"),
        ("9223372036854775807 + 1", "overflows"),
        ("-9223372036854775808 / -1", "overflows"),
        ("0u - 1u", "overflows"),
        ("int(1e19)", "out of"),
        ("uint(-1)", "out of"),
        ("0.0 / 0.0", "NaN"),
        ("object.absent || false", "no such key"),
        ("[0, 1].exists_one(x, 1 / x == 1)", "division by zero"),
        ("[0, 1].all(x, 1 / x == 1)", "division by zero"),
        ("object.spec.replicas ? 1 : 2", "expected a bool"),
        ("{'a': 1, 'a': 2}", "same key"),
        ("[1, 'a'].sort()", "no order"),
        ("[].min()", "empty list"),
        ("'abc'.substring(4)", "outside the string"),
        ("'a'.matches('(' + '')", "regular expression"),
        ("'%d'.format(['a'])", "clause"),
        ("optional.none().value()", "empty"),
        ("timestamp('2025-01-01')", "RFC 3339"),
        ("timestamp(0).getHours('Mars/Olympus')", "time zone"),
        ("timestamp('9999-12-31T23:59:59Z') + duration('1s')", "years 1 to 9999"),
        ("duration('1d')", "not a duration"),
        ("quantity('500m').asInteger()", "asApproximateFloat"),
    ] {
        let error = value(&format!("cel:{expression}"), &deployment()).unwrap_err();
        assert!(
            error.starts_with("attribute \"a\": ") && error.contains(cause),
            "{expression}: {error}"
        );
    }
}

#[test]
fn compile_errors_give_the_position_and_the_fix() {
    for (path, place, fix) in [
        ("cel:objekt.spec", "column 5,", "did you mean `object`?"),
        ("cel:'é' + self.spec", "column 11,", "called `object`"),
        ("cel:'é' + + 1", "column 11,", "syntax error"),
        ("cel:1 +\n  spec.x", "line 2, column 3,", "`object.spec`"),
        ("cel:object.labels.cost-center", "column 24,", "labels['cost-center']"),
        ("cel:object.name.startswith('a')", "column 27,", "did you mean `startsWith`?"),
        ("cel:len(object.items)", "column 8,", "`size`"),
        ("cel:split(object.name, ':')", "column 10,", "`x.split(a)`"),
        ("cel:object.items.map(x)", "column 21,", "`list.map(x, result)`"),
        ("cel:object.items.map(x, x) + x", "column 30,", "unknown variable `x`"),
        ("cel:has(object['a'])", "column 8,", "`'key' in a`"),
        ("cel:object.spec?.replicas", "column", "`.?`"),
        ("cel:object.kind = 'Pod'", "column 17,", "`==`"),
        ("cel:true and false", "column 10,", "`&&`"),
        ("cel:$.spec", "column 5,", "JSONPath"),
        ("cel:object.spec.replicas >", "column 27:", "ends too early"),
        ("cel:object.name.matches('(')", "column 25,", "unclosed group"),
        ("cel:key == 'a'", "column 5,", "unknown variable `key`"),
        ("cel: ", "the expression is empty", "object.spec"),
    ] {
        let error = Path::compile(path).unwrap_err().to_string();
        assert!(error.starts_with(place) && error.contains(fix), "{path}: {error}");
    }
}

#[test]
fn a_match_policy_goes_through_bool() {
    let object = deployment();
    let subject = Subject::new(&object, None, SecretAccess::NotSecret);
    let matches = |source: &str| Predicate::compile(source).unwrap().matches(&subject).ok();
    assert_eq!(matches("object.spec.replicas > 2"), Some(true));
    assert_eq!(matches("'false'"), Some(false));
    assert_eq!(matches("namespaceObject == null"), Some(true));
    assert_eq!(matches("object.spec.replicas"), None);
    assert!(Predicate::compile("cel:true").unwrap_err().to_string().contains("leave out"));
}

#[test]
fn a_match_policy_tells_what_it_reads() {
    let by_label = Predicate::compile("'tier' in object.metadata.labels").unwrap();
    assert!(by_label.fields().is_metadata_only() && !by_label.reads_namespace());
    assert!(Predicate::compile("has(namespaceObject.metadata)").unwrap().reads_namespace());
    assert!(!Predicate::compile("size(object) > 3").unwrap().fields().is_metadata_only());
}

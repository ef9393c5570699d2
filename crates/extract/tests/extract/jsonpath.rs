//! JSONPath where it goes beyond kubectl, and its errors.

use kollect_extract::Path;
use serde_json::json;

use crate::support::{deployment, value};

#[test]
fn every_spelling_of_a_path_reads_the_same_field() {
    for path in [
        "$.status.ready",
        ".status.ready",
        "status.ready",
        "$['status'][\"ready\"]",
        "['status.ready']",
        "{['status'].ready}",
    ] {
        assert_eq!(value(path, &deployment()), Ok(json!(2)), "{path}");
    }
}

#[test]
fn a_quoted_key_is_looked_up_whole_before_it_is_split() {
    let object = json!({"items": [{"a.b": 1, "a": {"b": 0}}, {"a": {"b": 2}}], "x, y]": 3});
    assert_eq!(value("$.items[*]['a.b']", &object), Ok(json!([1, 2])));
    assert_eq!(value("$['x, y]']", &object), Ok(json!(3)));
}

#[test]
fn wildcards_and_descent_visit_keys_in_order() {
    let object = json!({"m": {"z": {"v": 3}, "a": {"v": 2}, "v": 1}});
    assert_eq!(value("$.m.*", &object), Ok(json!([{"v": 2}, 1, {"v": 3}])));
    assert_eq!(value("$..v", &object), Ok(json!([1, 2, 3])));
}

#[test]
fn filters_compare_large_integers_exactly() {
    let object = json!({"n": [9_007_199_254_740_992_i64, 9_007_199_254_740_993_i64]});
    assert_eq!(
        value("$.n[?(@>9007199254740992.0)]", &object),
        Ok(json!(9_007_199_254_740_993_i64))
    );
}

#[test]
fn a_template_with_a_missing_key_gives_null_and_an_empty_range_gives_nothing() {
    let object = json!({"a": "x", "none": []});
    assert_eq!(value("{.a}/{.absent}", &object), Ok(json!(null)));
    assert_eq!(value("{.a}:{range .none[*]}{.b}{end}", &object), Ok(json!("x:")));
}

#[test]
fn compile_errors_give_the_position_and_the_fix() {
    for (path, place, fix) in [
        ("{.spec.replicas", "column 1,", "add `}`"),
        ("$.é[0", "column 4,", "add `]`"),
        ("$.a[name]", "column 5,", "['key']"),
        ("$.a[?(@.b==1 && @.c==2)]", "column 14,", "use CEL"),
        ("$.a[?(!@.b)]", "column 7,", "use CEL"),
        ("$.a[?(@.b==1]", "column 13,", "unexpected character"),
        ("$.a[?(@.b==\"x)]", "column 12,", "never closed"),
        ("$....a", "column 4,", "write it once"),
        ("object.spec", "column 1,", "put `cel:` before it"),
    ] {
        let error = Path::compile(path).unwrap_err().to_string();
        assert!(error.starts_with(place) && error.contains(fix), "{path}: {error}");
    }
}

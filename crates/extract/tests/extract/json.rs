//! Decoding, and the canonical encoding.

use kollect_extract::{Fields, write_canonical};
use serde_json::{Value, json};

fn canonical(value: &Value) -> String {
    let mut out = Vec::new();
    write_canonical(&mut out, value);
    String::from_utf8(out).unwrap()
}

#[test]
fn keys_are_sorted_and_strings_escaped_as_go_does() {
    let value = json!({"b": "\"\\\u{8}\u{c}\n\r\t\u{1f}/\u{7f}", "a<": {"é": 1, "Z": ">&\u{2028}\u{2029}…"}});
    let expected = concat!(
        r#"{"a\u003c":{"Z":"\u003e\u0026\u2028\u2029…","é":1},"b":"\"\\\b\f\n\r\t\u001f/"#,
        "\u{7f}\"}"
    );
    assert_eq!(canonical(&value), expected);
}

#[test]
fn numbers_are_exact_and_shortest() {
    let value = json!([i64::MIN, u64::MAX, 2.0, 0.1, 1e-6, 1e-7, 1e20, 1e21, -1.5e300]);
    let expected = "[-9223372036854775808,18446744073709551615,2,0.1,0.000001,1e-7,100000000000000000000,1e+21,-1.5e+300]";
    assert_eq!(canonical(&value), expected);
}

#[test]
fn a_field_set_is_the_same_in_whatever_order_it_was_built() {
    let build = |paths: &[&[&str]]| {
        let mut fields = Fields::default();
        paths.iter().for_each(|path| fields.add(path));
        fields
    };
    let mut merged = build(&[&["metadata", "name"], &["kind"]]);
    merged.merge(&build(&[&["metadata"]]));
    assert_eq!(merged, build(&[&["kind"], &["metadata"], &["metadata", "uid"]]));
    assert!(merged.is_metadata_only());
    merged.add(&["spec"]);
    assert!(!merged.is_metadata_only() && !Fields::everything().is_metadata_only());
}

#[test]
fn escaped_keys_are_recognised() {
    let mut fields = Fields::default();
    fields.add(&["a<"]);
    assert_eq!(fields.decode(br#"{"a\u003c": 1, "b": 2}"#), Ok(json!({"a<": 1})));
}

#[test]
fn bad_json_is_refused_without_being_quoted() {
    let too_deep = format!(r#"{{"hunter2":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for json in [
        r#""hunter2""#,
        r#"["hunter2"]"#,
        r#"{"a": hunter2}"#,
        r#"{"a": "hunter2"#,
        "{} hunter2",
        "",
        &too_deep,
    ] {
        let error = Fields::everything().decode(json.as_bytes()).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("hunter2"), "{error}");
    }
    assert_eq!(Fields::default().decode(too_deep.as_bytes()), Ok(json!({})));
}

//! Past a limit: a clear refusal, on a small stack.

use kollect_extract::{
    Extractor, ExtractorSpec, Include, Path, ResourceExport, SecretAccess, Subject,
};
use serde_json::{Value, json};

use crate::support::{export, exporting, profile, value};

fn assert_too_costly(spec: &ExtractorSpec, object: &Value) {
    let subject = Subject::new(object, None, SecretAccess::NotSecret);
    let error = Extractor::compile(spec).unwrap().extract(&subject, &mut Vec::new()).unwrap_err();
    assert!(error.is_cost_limit(), "{spec:?}: {error}");
}

fn nested(before: &str, core: &str, after: &str, depth: usize) -> String {
    format!("{}{core}{}", before.repeat(depth), after.repeat(depth))
}

fn deepest_object() -> Value {
    serde_json::from_str(&nested(r#"{"a":"#, "1", "}", 127)).unwrap()
}

#[test]
fn cel_that_runs_or_grows_without_bound_is_stopped() {
    let object = json!({"text": "x".repeat(100_000), "list": vec![0; 2000]});
    let doubling =
        |start: &str, step: &str| format!("[{start}]{}", format!(".map(x, {step})").repeat(40));
    for expression in [
        "object.list.all(a, object.list.all(b, true))",
        "object.list.exists(a, object.list.exists(b, object.absent)) || true",
        "object.list.map(a, object.text)",
        "object.list.all(a, !object.text.contains('y'))",
        "object.text.replace('x', object.text)",
        "object.list.map(a, '').join(object.text)",
        "object.text.matches('(x{1,30}){30}y')",
        "lists.range(2000).all(i, 'a'.matches('[a-z]{500}|a|' + string(i)))",
        "lists.range(9223372036854775807)",
        "lists.range(5000).distinct()",
        &doubling("'x'", "x + x"),
        &doubling("[1]", "x + x"),
        &doubling("1", "[x, x]"),
        &doubling("1", "[[[x]]]"),
        &format!("cel.bind(v, {}, v == v)", doubling("1", "[x, x]")),
        &format!("{}.flatten(99)", doubling("1", "[x, x]")),
        &format!("'%s'.format({})", doubling("1", "[x, x]")),
    ] {
        assert_too_costly(&profile(&format!("cel:{expression}")), &object);
    }
}

#[test]
fn jsonpath_that_runs_or_grows_without_bound_is_stopped() {
    assert_too_costly(&profile("$..*..*..*..*"), &deepest_object());
    assert_too_costly(&profile(&format!("${}", "['a','a']".repeat(60))), &deepest_object());
    assert_too_costly(
        &profile(&nested("{range ..a}", "", "{end}", 10)),
        &json!([deepest_object()]),
    );
    let large = json!({"a": {"a": {"a": "x".repeat(100_000)}}});
    let repeated = "['a','a','a','a','a','a']".repeat(3);
    assert_too_costly(&profile(&format!("${repeated}")), &large);
    assert_too_costly(&profile(&format!("text {{{repeated}}}")), &large);
}

#[test]
fn a_costly_prune_rule_fails_the_object_instead_of_being_skipped() {
    let cel = vec!["lists.range(9000000).exists(i, i == value)".to_owned()];
    assert_too_costly(&exporting(ResourceExport { cel, ..export(Include::All) }), &json!({"a": 1}));
}

#[test]
fn large_ordinary_objects_are_well_within_the_limits() {
    let items: Vec<Value> =
        (0..10_000).map(|n| json!({"name": format!("item-{n}"), "n": n})).collect();
    let object = json!({"items": items});
    let count = "cel:object.items.filter(i, i.name.matches('[05]$')).map(i, {'n': i.n}).size()";
    assert_eq!(value(count, &object), Ok(json!(2000)));
    assert_eq!(value("$..items[?(@.n==9999)].name", &object), Ok(json!("item-9999")));
}

#[test]
fn long_or_deep_expressions_do_not_compile() {
    for path in [
        format!("$.{}", "a".repeat(20_000)),
        format!("cel:'{}'", "a".repeat(20_000)),
        format!("${}", nested("[?(@", "", ")]", 2000)),
        "{range .a}".repeat(1000),
        format!("cel:{}", nested("(", "1", ")", 8000)),
        format!("cel:{}", nested("[", "1", "]", 8000)),
        format!("cel:{}", nested("{1:", "1", "}", 4000)),
        format!("cel:{}", nested("true?1:", "1", "", 2000)),
        format!("cel:'a'.matches(r'(?i){}')", r"[a\D]".repeat(300)),
        format!("cel:1{}", "+1".repeat(8000)),
        format!("cel:object{}", ".a".repeat(8000)),
    ] {
        let error = Path::compile(&path).unwrap_err().to_string();
        assert!(error.contains("limit of"), "{}: {error}", &path[..20]);
    }
}

#[test]
fn the_deepest_expressions_on_the_deepest_object_fit_half_a_2_mib_stack() {
    let deep = || {
        for (before, after) in [
            ("dyn(", ")"),
            ("[1].all(x, ", ")"),
            ("[1].map(x, ", ", 1) != []"),
            ("cel.bind(x, 1, ", ")"),
        ] {
            let depth = if after.len() > 1 { 120 } else { 245 };
            let path = format!("cel:{}", nested(before, "object == object", after, depth));
            assert_eq!(value(&path, &deepest_object()), Ok(json!(true)), "{before}");
        }
        for path in ["cel:object.a", "$.a"] {
            assert!(value(path, &deepest_object()).unwrap_err().contains("more than 100 levels"));
            let at_the_limit = json!({"a": (0..100).fold(json!(1), |inner, _| json!([inner]))});
            assert_eq!(value(path, &at_the_limit).unwrap(), at_the_limit["a"]);
        }
        let cel = vec![nested("[1].all(x, ", "key == 'b'", ")", 245)];
        let extractor =
            Extractor::compile(&exporting(ResourceExport { cel, ..export(Include::All) })).unwrap();
        let object = deepest_object();
        let outcome =
            extractor.extract(&Subject::new(&object, None, SecretAccess::Guarded), &mut Vec::new());
        assert!(outcome.unwrap_err().to_string().contains("more than 100 levels"));
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(deep).unwrap().join().unwrap();
}

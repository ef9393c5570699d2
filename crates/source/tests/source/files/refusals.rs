//! Damaged and oversized input is an error, never fewer objects.

use fastrand::Rng;
use kollect_source::files::{FileError, Problem};
use serde_json::json;

use super::{Folder, list, pod, pod_yaml, read, read_path, values};
use crate::random;

fn refusal(content: impl AsRef<[u8]>) -> (u64, Problem) {
    match read(content) {
        Err(FileError::Content { place, problem }) => (place.line, problem),
        other => panic!("expected a refusal, got {other:?}"),
    }
}

#[test]
fn what_is_not_the_whole_truth_is_refused_in_json_and_yaml() {
    let page = json!({"apiVersion": "v1", "kind": "PodList", "items": [{}], "metadata": {"continue": "x"}});
    let cases = [
        (
            json!({"apiVersion": "v1", "kind": "Status", "status": "Failure"}),
            Problem::FailureStatus,
        ),
        (list([page.clone()]), Problem::OnePage),
        (page, Problem::OnePage),
        (json!({"apiVersion": "v1", "kind": "List"}), Problem::ListWithoutItems),
        (json!({"apiVersion": "v1", "kind": "PodList"}), Problem::ListWithoutItems),
        (json!({"kind": "Pod"}), Problem::MissingApiVersion),
        (json!({"apiVersion": "v1", "items": [pod("a")]}), Problem::MissingKind),
        (list([json!({"apiVersion": "v1", "metadata": {}})]), Problem::MissingKind),
        (list([json!(1)]), Problem::NotAnObject),
        (json!({"error": "You must be logged in"}), Problem::NotAnObject),
    ];
    for (value, problem) in cases {
        assert_eq!(refusal(format!("\n{value}")), (2, problem.clone()), "{value}");
        assert_eq!(refusal(format!("---\n{value}")), (2, problem), "{value}");
    }
}

#[test]
fn manifests_that_nothing_separates_are_refused_where_the_second_starts() {
    let (a, b) = (pod_yaml("a"), pod_yaml("b"));
    let listed = "apiVersion: v1\nitems:\n- metadata: {name: a}\nkind: PodList\n";
    let without_dash = "items:\n- metadata: {name: a}\n  metadata: {name: b}\n";
    let inner = "{apiVersion: v1, kind: Pod, metadata: {name: a},\n  metadata: {name: b}}";
    let nested = format!("items:\n- {{apiVersion: v1, kind: List, items: [{inner}]}}\n");
    let json = |name: &str| pod(name).to_string();
    for (text, line) in [
        (format!("{a}{b}"), 5),
        (format!("{}---\n{b}", a.trim_end()), 5),
        (format!("{a}# no line breakkind: Pod\napiVersion: v1\nmetadata: {{name: b}}"), 6),
        (listed.repeat(2), 5),
        (format!("{without_dash}apiVersion: v1\nkind: PodList"), 3),
        (format!("{nested}apiVersion: v1\nkind: List"), 3),
        (json("a").replace("}}", "},\n") + &json("b")[1..], 2),
    ] {
        assert_eq!(refusal(&text), (line, Problem::RepeatedKey), "{text}");
    }
    assert_eq!(values(json("a") + &json("b")), [pod("a"), pod("b")]);
    assert_eq!(values(format!("<<: {}\nmetadata: {{name: b}}", json("a"))), [pod("b")]);

    let folder = Folder::new();
    folder.write("values.yaml", "kind: Deployment\nreplicas: 1\nreplicas: 2\n");
    folder.write("package.json", r#"{"name": "a", "name": "b"}"#);
    assert_eq!(folder.read().unwrap().0, []);
}

#[test]
fn json_that_is_cut_anywhere_is_refused() {
    for value in [list([pod("a"), pod("b")]), json!([pod("a"), pod("b")])] {
        let text = format!("{value:#}");
        for length in 1..text.len() {
            assert_eq!(refusal(&text[..length]).1, Problem::Truncated, "{}", &text[..length]);
        }
    }
}

#[test]
fn errors_give_the_line_but_not_the_content() {
    let start = "apiVersion: v1\nkind: Secret\nstringData:\n";
    let json_start = "{\"apiVersion\": \"v1\", \"kind\": \"List\",\n\"items\": [\n{\"apiVersion\": \"v1\", \"kind\": \"Secret\", \"a\":\n";
    for text in [
        format!("{start}  a: \"hunter2\\q\"\n"),
        format!("{start}  a: hunter2: b\n"),
        format!("{start}  a: *hunter2\n"),
        format!("{start}  a: !!int hunter2\n"),
        format!("{start}  a: @hunter2\n"),
        format!("{start}  a: {{{{ .Values.hunter2 }}}}\n"),
        format!("{start}  <<: hunter2\n"),
        format!("{start}  a: &hunter2 [*hunter2]\n"),
        format!("{json_start} hunter2}}]}}"),
        format!("{json_start} 1}} \"hunter2\"]}}"),
        format!("{json_start} 1}}], \"other\": [hunter2]}}"),
    ] {
        let error = read(&text).unwrap_err();
        let shown = format!("{error} {error:?}");
        assert!(shown.contains("input:4: invalid "), "{text} gave {shown}");
        assert!(!shown.contains("hunter2") && !shown.contains('@'), "{shown}");
    }
}

#[test]
fn bytes_that_are_not_text_are_refused() {
    for tail in [&b"\0\0\0\0"[..], b"a: \xff"] {
        assert_eq!(refusal([pod_yaml("a").as_bytes(), tail].concat()), (5, Problem::NotText));
    }
}

#[test]
fn nesting_is_read_up_to_the_limit_and_refused_past_it() {
    let nested = |depth: usize| "[".repeat(depth - 1) + &"]".repeat(depth - 1);
    let as_json = |depth| format!(r#"{{"apiVersion":"v1","kind":"Pod","v":{}}}"#, nested(depth));
    let as_yaml = |depth| format!("apiVersion: v1\nkind: Pod\nv: {}", nested(depth));
    assert_eq!(values(as_json(127)), values(as_yaml(127)));
    for depth in [128, 100_000] {
        assert_eq!(refusal(as_json(depth)), (1, Problem::TooDeep));
        assert_eq!(refusal(as_yaml(depth)), (3, Problem::TooDeep));
    }
    assert_eq!(refusal("- ".repeat(100_000)).1, Problem::TooDeep);

    let chain: String = (0..200).map(|n| format!("a{}: &a{0} [*a{n}]\n", n + 1)).collect();
    assert_eq!(refusal(format!("a0: &a0 x\n{chain}")).1, Problem::TooDeep);

    let open = r#"{"apiVersion":"v1","kind":"List","items":["#;
    assert_eq!(refusal(open.repeat(100) + &"]}".repeat(100)).1, Problem::TooDeep);
}

#[test]
fn aliases_that_multiply_are_refused() {
    let level = |n: u8| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9));
    let bomb = |levels| {
        format!("{}a0: &a0 x\n{}", pod_yaml("a"), (0..levels).map(level).collect::<String>())
    };
    assert_eq!(refusal(bomb(20)).1, Problem::TooManyAliases);
    assert_eq!(values(bomb(4)).len(), 1);
    assert_eq!(refusal((bomb(4) + "---\n").repeat(1000)).1, Problem::TooManyAliases);
}

#[test]
fn an_object_past_the_size_limit_is_refused() {
    let huge = "x".repeat(65 << 20);
    assert_eq!(refusal(format!(r#"{{"kind": "Pod", "v": "{huge}"}}"#)), (1, Problem::TooLarge));
    assert_eq!(refusal(format!("kind: Pod\nv: {huge}")), (2, Problem::TooLarge));
}

#[test]
fn an_object_of_too_many_tiny_values_is_refused_wherever_it_stands() {
    let repeated = |value: &str, count| format!("[{}0]", format!("{value},").repeat(count));
    let object = |values: &str| format!(r#"{{"apiVersion":"v1","kind":"Pod","v":{values}}}"#);
    let listed =
        |items: &str| format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{items}]}}");
    let maps = object(&repeated(r#"{"a":0}"#, 100_000));
    let yaml = format!("{}items:\n{}", pod_yaml("a"), "- a: 0\n".repeat(100_000));
    for (content, line) in [
        (object(&repeated("0", 1_000_000)), 1),
        (format!("{}\n{maps}", pod("a")), 2),
        (listed(&maps), 2),
        (listed(&listed(&maps)), 3),
        (yaml, 1),
    ] {
        assert_eq!(refusal(content), (line, Problem::TooManyValues));
    }

    // The limit holds for each object of a list, and not for a file that is no manifest.
    let half = object(&repeated(r#"{"a":0}"#, 50_000));
    assert_eq!(values(listed(&listed(&format!("{half},{half}")))).len(), 2);
    let folder = Folder::new();
    folder.write("data.json", format!(r#"{{"v":{}}}"#, repeated(r#"{"a":0}"#, 100_000)));
    folder.write("pod.yaml", pod_yaml("a"));
    assert_eq!(folder.read().unwrap().0.len(), 1);
}

#[test]
fn damaged_files_give_typed_objects_or_a_placed_error() {
    let yaml = "apiVersion: v1\nitems:\n- &a\n  metadata: {name: 'a', 0x1: 1e3}\n  v: |\n    é\n\
                - <<: [*a]\n  w: !!binary aGk=\nkind: PodList\n---\n- {apiVersion: v1, kind: X}\n";
    let json = format!("{:#}\n[{}]", list([pod("a"), list([pod("b")])]), pod("c"));
    let folder = Folder::new();
    for seed in 0..4000 {
        let original = if seed % 2 == 0 { yaml } else { &json };
        let bytes = random::mutated(&mut Rng::with_seed(seed), original.as_bytes());
        match read_path(&folder.write("input", &bytes)) {
            Ok((documents, _)) => {
                for value in documents.iter().map(|document| &document.value) {
                    assert!(value["kind"].is_string() && value["apiVersion"].is_string(), "{seed}");
                }
            }
            Err(FileError::Content { place, .. }) => {
                assert!((1..50).contains(&place.line), "{seed}")
            }
            Err(error) => panic!("seed {seed}: {error}"),
        }
    }
}

//! The shapes that people's files come in.

use std::process::Command;
use std::{fs, thread};

use kollect_extract::Fields;
use kollect_source::files::{Input, read_documents};
use serde_json::json;

use super::{Folder, list, names, pod, pod_yaml, read, read_path, values};

fn shapes_of_two_pods() -> Vec<String> {
    let (a, b) = (pod("a"), pod("b"));
    let (a_yaml, b_yaml) = (pod_yaml("a"), pod_yaml("b"));
    let untyped = r#"[{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}]"#;
    let nested = list([list([a.clone()]), list([]), list([list([b.clone()])])]);
    vec![
        format!("{:#}", list([a.clone(), b.clone()])),
        format!(r#"{{"kind": "PodList", "apiVersion": "v1", "items": {untyped}}}"#),
        format!(r#"{{"items": {untyped}, "kind": "PodList", "apiVersion": "v1"}}"#),
        format!("{nested}"),
        format!("---\n{nested}"),
        format!("[{a}, {b}]"),
        format!("{a}\n{b}\n"),
        format!("{a:#}{}", list([b.clone()])),
        format!("{a}\n---\n{b}\n"),
        format!("{a}\n---\n{b_yaml}"),
        format!("{a_yaml}---\n{b_yaml}"),
        format!(
            "---\n# Source: x\n---\n{a_yaml}...\n--- # é\n\n---\nnull\n---\n{{}}\n---\n{b_yaml}---"
        ),
        format!("apiVersion: v1\nitems: {untyped}\nkind: PodList\n"),
        format!("apiVersion: v1\nitems: &all {untyped}\nkind: PodList\n"),
        format!("- {a}\n- {b}\n"),
        format!("{{apiVersion: v1, kind: Pod, metadata: {{name: a}}}}\n---\n{b_yaml}"),
        format!("\n  apiVersion: v1\n  kind: Pod\n  metadata: {{name: a}}\n---\n{b_yaml}"),
        format!("kind: List\napiVersion: v1\nitems:\n- &a {a}\n- <<: *a\n  metadata: {{name: b}}"),
    ]
}

fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(to_bytes).collect()
}

#[test]
fn every_shape_in_every_encoding_gives_the_same_objects() {
    for text in shapes_of_two_pods() {
        let windows = text.replace('\n', "\r\n");
        for bytes in [
            text.clone().into_bytes(),
            format!("\u{feff}{windows}").into_bytes(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&text, u16::to_be_bytes),
        ] {
            assert_eq!(values(bytes), [pod("a"), pod("b")], "{text}");
        }
    }
}

#[test]
fn documents_know_their_line() {
    let lines =
        |text: String| read(text).unwrap().iter().map(|it| it.place.line).collect::<Vec<_>>();
    let (a, a_yaml) = (pod("a"), pod_yaml("a"));
    assert_eq!(lines(format!("# note\n{a_yaml}---\n\n{a_yaml}")), [2, 8]);
    assert_eq!(lines(format!("\n{a}\n\n{a}\n---\n{a_yaml}")), [2, 4, 6]);
    assert_eq!(
        lines(format!("{:#}", list([a.clone(), list([a.clone(), a.clone()])]))),
        [4, 14, 21]
    );
    assert_eq!(lines(format!("apiVersion: v1\nitems:\n- {a}\n\n- {a}\nkind: List")), [3, 5]);
}

#[test]
fn an_object_with_items_of_its_own_is_not_a_list() {
    for kind in ["Basket", "AllowList"] {
        let object = json!({
            "apiVersion": "example.com/v1",
            "items": [pod("a"), 2],
            "kind": kind,
            "metadata": {"name": "mine"},
        });
        for text in
            [format!("{object}"), format!("---\n{object}"), list([object.clone()]).to_string()]
        {
            assert_eq!(values(text), std::slice::from_ref(&object));
        }
    }
}

#[test]
fn only_the_wanted_fields_and_the_type_are_kept() {
    let mut fields = Fields::default();
    fields.add(&["spec", "a"]);
    let text = "apiVersion: v1\nkind: PodList\nitems: [{metadata: {name: a}, spec: {a: 1, b: 2}}]";
    let mut values = Vec::new();
    read_documents(&Input::Path(Folder::new().write("input", text)), &fields, &mut |document| {
        values.push(document.value);
        Ok(())
    })
    .unwrap();
    assert_eq!(values, [json!({"apiVersion": "v1", "kind": "Pod", "spec": {"a": 1}})]);
}

#[test]
fn a_list_larger_than_any_buffer_is_read_from_a_pipe() {
    let expected: Vec<_> = (0..1000).map(|index| format!("pod-{index}")).collect();
    let pods = expected.iter().map(|name| {
        let mut pod = pod(name);
        pod["padding"] = "x".repeat(9000).into();
        pod
    });
    let text = format!("{:#}\n---\n{}", list(pods), pod_yaml("last"));
    let folder = Folder::new();
    let pipe = folder.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let (documents, _) = thread::scope(|scope| {
        scope.spawn(|| fs::write(&pipe, text).unwrap());
        read_path(&pipe).unwrap()
    });
    assert_eq!(names(&documents[..1000]), expected);
    assert_eq!(documents[999].place.line, 4 + 999 * 8);
    assert_eq!(documents[1000].value, pod("last"));
}

#[test]
fn thousands_of_yaml_documents_with_aliases_are_within_the_limits() {
    let document = format!("{}  labels: &l {{a: b}}\nspec: [*l, *l, *l]\n---\n", pod_yaml("a"));
    let objects = values(document.repeat(3000));
    assert_eq!(objects.len(), 3000);
    assert_eq!(objects[2999]["spec"][2], json!({"a": "b"}));
}

#[test]
fn integers_of_64_bits_stay_exact() {
    let text = format!("{}v: [18446744073709551615, -9223372036854775808]", pod_yaml("a"));
    assert_eq!(values(text)[0]["v"], json!([u64::MAX, i64::MIN]));
}

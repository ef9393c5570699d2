//! YAML that parsers of both versions read alike.

use std::process::Command;

use kollect_testbed::program;

use super::*;

const AWKWARD: [&str; 58] = [
    "no",
    "No",
    "y",
    "on",
    "OFF",
    "true",
    "null",
    "~",
    "",
    " ",
    "0123",
    "0o17",
    "0x1F",
    "0b11",
    "1e3",
    "1_000",
    "+1",
    "-.5",
    "1.",
    "12:30",
    "190:20:30.15",
    ".inf",
    "-.INF",
    ".NaN",
    "2026-03-01",
    "2026-03-01T08:00:00Z",
    "<<",
    "=",
    "-",
    "- a",
    "? a",
    "a: b",
    "a:",
    "a #b",
    "#a",
    "&a",
    "*a",
    "!a",
    "|",
    ">",
    "%a",
    "@a",
    "`a",
    "[a]",
    "{a}",
    "'a'",
    "\"a\"",
    "---",
    "...",
    " a",
    "a ",
    "a\nb",
    "a\n",
    "a\n\n",
    "\na",
    "a\n  b\n\n- c\n",
    "a\tb",
    "a\u{85}b\u{2028}c\u{feff}😀",
];

fn awkward_attributes() -> Value {
    let mut attributes: Value = AWKWARD.iter().map(|text| (*text, json!(text))).collect();
    attributes["list"] = json!([AWKWARD.to_vec(), [], {}, [[1, { "a": [null] }]]]);
    attributes["numbers"] = json!([0, -1, 0.5, 1e-7, 1e21, 9_007_199_254_740_993_i64]);
    attributes["key ".repeat(300)] = json!({ "long": ["key"] });
    // Each awkward text also lands at the start of a folded line.
    let folded = |text: &&str| format!("{} {text} {}", "x".repeat(80), "y ".repeat(50).trim());
    attributes["folded"] = AWKWARD.iter().map(folded).collect();
    attributes
}

async fn stored(attributes: &Value) -> String {
    let repo = GitRepo::bare();
    let spec = json!({ "layout": { "mode": "perResource" } });
    open(&repo, &spec, &home()).export(&Snapshot::from_rows([row_with("api", attributes)])).await;
    repo.file("east/shop/deployment/api.yaml").unwrap()
}

#[tokio::test]
async fn a_yaml_1_2_parser_reads_every_value_back() {
    let attributes = awkward_attributes();
    assert_eq!(yaml(&stored(&attributes).await)["attributes"], attributes);
}

#[tokio::test]
async fn kubectl_which_parses_yaml_1_1_reads_every_value_back() {
    let Some(kubectl) = program("kubectl") else { return };
    let attributes = awkward_attributes();
    let file = tempfile::NamedTempFile::with_suffix(".yaml").unwrap();
    let manifest =
        stored(&attributes).await + "apiVersion: example.com/v1\nmetadata:\n  name: api\n";
    std::fs::write(&file, manifest).unwrap();

    let output = Command::new(kubectl)
        .args(["label", "--local", "--kubeconfig=/dev/null", "--output=json", "a=b", "--filename"])
        .arg(file.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap()["attributes"], attributes);
}

#[tokio::test]
async fn the_text_is_laid_out_for_people() {
    let attributes = json!({
        "a10": "no", "a2": [{ "b": 1e21, "c": [] }], "a-b": "x\ny\n", "ab": "word ".repeat(20).trim(),
    });
    let expected = r#"attributes:
  a-b: |
    x
    y
  a2:
  - b: 1.0e+21
    c: []
  a10: "no"
  ab: word word word word word word word word word word word word word word word word
    word word word word
group: apps
"#;
    assert_eq!(&stored(&attributes).await[..expected.len()], expected);
}

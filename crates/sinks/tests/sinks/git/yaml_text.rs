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
    attributes["numbers"] =
        json!([0, -1, 0.5, 1e-7, 1e20, 1e21, 5e-324, 9_007_199_254_740_993_i64]);
    attributes["key ".repeat(300)] = json!({ "long": ["key"] });
    let long = |text: &&str| format!("{} {text} {}", "x".repeat(80), "y ".repeat(50).trim());
    attributes["long"] = AWKWARD.iter().map(long).collect();
    // Every text of up to three of these, as a key, as a value, and in nested lists.
    let pieces =
        ["", " ", "\n", "\t", "\r", "\0", "\u{7f}", "\u{a0}", "a", "0", ".", "-", ":", "#", "_"];
    for text in pieces.map(|a| pieces.map(|b| pieces.map(|c| [a, b, c].concat()))).concat().concat()
    {
        attributes["short"][&text] = json!([text, [text], { "a": text }]);
    }
    attributes
}

/// Names the first short text that differs, since all of them would fill the screen.
fn assert_same(read: &Value, written: &Value) {
    for (text, value) in written["short"].as_object().unwrap() {
        assert_eq!(&read["short"][text], value, "{text:?}");
    }
    assert_eq!(read, written);
}

async fn stored(attributes: &Value) -> String {
    let repo = GitRepo::bare();
    let spec = json!({ "layout": { "mode": "perResource" } });
    open(&repo, &spec, &home()).export(&Snapshot::from_rows([row_with("api", attributes)])).await;
    repo.file("east/shop/deployment/api.yaml").unwrap()
}

#[tokio::test]
async fn a_yaml_1_2_parser_reads_every_value_back() {
    let mut attributes = awkward_attributes();
    // Not for `kubectl`, which prints every zero as an integer.
    attributes["negative zero"] = json!(-0.0);
    assert_same(&yaml(&stored(&attributes).await)["attributes"], &attributes);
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
    assert_same(
        &serde_json::from_slice::<Value>(&output.stdout).unwrap()["attributes"],
        &attributes,
    );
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
  a10: "no"
  a2:
  - b: 1.0e+21
    c: []
  ab: word word word word word word word word word word word word word word word word word word word word
group: apps
"#;
    assert_eq!(&stored(&attributes).await[..expected.len()], expected);
}

/// A row as the Go operator and earlier releases laid it out: keys in natural order, single quotes
/// and folded lines.
const EARLIER_LAYOUT: &str = r#"attributes:
  a2: '*'
  a10: word word word word word word word word word word word word word word word word
    word word word word
  numbers:
  - -1
  - 0.000001
  - 1.0e+20
group: apps
kind: Deployment
name: cart
namespace: shop
targetName: apps
targetNamespace: shop
uid: u-1
version: v1
"#;

fn cart_and(other: &str) -> Snapshot {
    let words = "word ".repeat(20);
    let attributes = json!({ "a2": "*", "a10": words.trim(), "numbers": [-1, 1e-6, 1e20] });
    let cart = row_of("apps", ObjectId::new("shop", "cart", "u-1"), &attributes);
    Snapshot::from_rows([cart, row("web", other)])
}

#[tokio::test]
async fn a_document_in_an_earlier_layout_makes_no_commit() {
    let repo = GitRepo::bare();
    open(&repo, &json!({}), &home()).export(&cart_and("web:1")).await;
    let written = repo.file(DOCUMENT).unwrap();
    let web = &written[written.rfind("- attributes:").unwrap()..];
    let cart = EARLIER_LAYOUT.trim_end().replace('\n', "\n  ");
    repo.commit_file(DOCUMENT, Some(&format!("- {cart}\n{web}")));

    let mut sink = open(&repo, &json!({}), &home()).starting_at(9);
    assert_eq!(effect(&sink.export(&cart_and("web:1")).await), (0, 0));
    sink.resend(&cart_and("web:1")).await;
    assert_eq!(repo.commit_count(), 2);
}

#[tokio::test]
async fn a_tree_in_another_layout_makes_no_commit_and_a_change_costs_one_file() {
    for format in ["yaml", "json"] {
        let repo = GitRepo::bare();
        let spec = json!({ "layout": { "mode": "split" }, "serialization": { "format": format } });
        open(&repo, &spec, &home()).export(&cart_and("web:1")).await;
        let [cart, web] = ["cart", "web"].map(|it| format!("east/shop/deployment/{it}.{format}"));
        let index = format!("inventory/shop/all.{format}");
        let text = |path| repo.file(path).unwrap();
        if format == "yaml" {
            repo.commit_file(&cart, Some(EARLIER_LAYOUT));
            repo.commit_file(&index, Some(&text(&index).replace("\n- ", "\n  - ")));
        } else {
            repo.commit_file(&cart, Some(&text(&cart).replace('\n', "")));
            repo.commit_file(&index, Some(&text(&index).replace('\n', "")));
        }

        let mut sink = open(&repo, &spec, &home()).starting_at(9);
        assert_eq!(effect(&sink.export(&cart_and("web:1")).await), (0, 0));
        sink.resend(&cart_and("web:1")).await;
        assert_eq!(repo.commit_count(), 3);

        sink.export(&cart_and("web:2")).await;
        assert_eq!(touched(&repo), [web, index.clone()]);

        // What was found equal once is compared again when its text changes.
        let intact = text(&cart);
        repo.commit_file(&cart, Some(&intact.replace('*', "+")));
        assert_eq!(effect(&sink.resend(&cart_and("web:2")).await), (1, 0));
    }
}

/// Edits a row's file by hand, and expects the next comparison to write it again.
async fn assert_is_restored(format: &str, edit: impl Fn(&str) -> String) {
    let repo = GitRepo::bare();
    let spec =
        json!({ "layout": { "mode": "perResource" }, "serialization": { "format": format } });
    open(&repo, &spec, &home()).export(&cart_and("web:1")).await;
    let path = format!("east/shop/deployment/cart.{format}");
    let intact = repo.file(&path).unwrap();
    repo.commit_file(&path, Some(&edit(&intact)));

    let mut sink = open(&repo, &spec, &home()).starting_at(9);
    assert_eq!(effect(&sink.export(&cart_and("web:1")).await), (1, 0), "{format}");
    assert_eq!(repo.file(&path).unwrap(), intact);
}

#[tokio::test]
async fn json_that_only_a_yaml_parser_takes_is_written_again() {
    for format in ["json", "ndjson"] {
        assert_is_restored(format, |text| format!("{} # checked\n", text.trim_end())).await;
    }
}

#[tokio::test]
async fn a_field_that_is_added_after_a_long_comment_is_noticed() {
    assert_is_restored("yaml", |text| format!("{text}#{}\nadded: 1\n", "-".repeat(10_000))).await;
}

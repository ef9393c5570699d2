//! Generated paths, compared with what kubectl prints for them.
//!
//! The object avoids the places where we differ on purpose: no list is empty, the elements of a
//! list have the same keys, and no result depends on the order of a map.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{pick, value};

fn object() -> Value {
    let item = |name: &str, size: i64, ratio: f64| {
        json!({
            "name": name, "size": size, "ratio": ratio, "on": size % 2 == 0, "a.b/c": "x<y", "nil": null,
            "tags": ["p", name, "q"], "only": {"cells": [[size, 2], [3, 4]]}
        })
    };
    json!({
        "apiVersion": "example.com/v1", "kind": "Sample", "metadata": {"name": "sample"},
        "spec": {"items": [item("ant", 1, 0.5), item("bé e", 2, 1_234_567.5), item("c)", 30, 1e-5), item("d", -4, 2.25)]}
    })
}

/// What kubectl prints, or `None` if it fails. It reads the object from stdin and no cluster.
fn kubectl(program: &Path, template: &str) -> Option<String> {
    let mut child = Command::new(program)
        .args(["label", "--local", "--filename=-", "a=b", "--allow-missing-template-keys=false"])
        .arg(format!("--output=jsonpath={template}"))
        .env("KUBECONFIG", "/dev/null")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // It may refuse the template and exit before it reads.
    let _ = child.stdin.take().unwrap().write_all(object().to_string().as_bytes());
    let output = child.wait_with_output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

fn selection(rng: &mut Rng) -> String {
    let bound =
        |rng: &mut Rng| if rng.u8(..4) == 0 { String::new() } else { rng.i8(-4..5).to_string() };
    match rng.u8(..6) {
        0 => format!("[{}]", bound(rng)),
        1 => format!("[{},{}]", rng.i8(-2..3), rng.i8(-2..3)),
        // Slices that may be empty would end kubectl's step early, but only over several lists.
        2 => format!(
            "[:{}:{}]",
            pick(rng, &["", "1", "2", "-1", "9"]),
            pick(rng, &["", "1", "2", "0"])
        ),
        3 => format!("[{}:]", bound(rng)),
        _ => pick(rng, &["[*]", ".*"]).to_owned(),
    }
}

fn filter(rng: &mut Rng) -> String {
    let (left, rights): (&str, &[&str]) = match rng.u8(..6) {
        0 => ("@.name", &["'ant'", "\"c)\"", r#""b\u00e9 e""#, "@.tags[0]", "1"]),
        1 => ("@.size", &["2", "-4", "+30", "@.only.cells[1][0]", "'2'"]),
        2 => ("@['ratio']", &["0.5", "2.0", "-1.5"]),
        3 => ("$.on", &["true", "false", "maybe"]),
        4 => ("@.tags[1]", &["@.name", "'d'", "@.tags[*]"]),
        _ => return format!("[?(@.{})]", pick(rng, &["on", "nil", "absent", "only.cells"])),
    };
    let space = pick(rng, &["", " "]);
    let operator = pick(rng, &["==", "!=", "<", "<=", ">", ">=", "==", "="]);
    format!("[?({left}{space}{operator}{space}{})]", pick(rng, rights))
}

fn template(rng: &mut Rng) -> String {
    let root = pick(
        rng,
        &[".spec.items", "$.spec['items']", "['spec.items']", "..items", " .spec .items"],
    );
    let items = if rng.bool() { selection(rng) } else { filter(rng) };
    let tail = match rng.u8(..5) {
        0 => format!(".tags{}", selection(rng)),
        1 => format!(
            "{}{}{}",
            pick(rng, &[".only.cells", ".only.*", "..cells"]),
            selection(rng),
            selection(rng)
        ),
        2 => pick(
            rng,
            &[
                r".a\.b/c",
                r"['a\.b/c']",
                "['size','name']",
                "['on', 'absent']",
                ".name.*",
                ".nil[0]",
            ],
        )
        .to_owned(),
        _ => pick(
            rng,
            &[
                "",
                ".name",
                ".size",
                ".ratio",
                ".on",
                ".nil",
                ".only",
                ".absent",
                ".only[0]",
                ".tags[?(@>'c')]",
            ],
        )
        .to_owned(),
    };
    // kubectl runs the body of an empty range on nothing, and fails.
    let has_items =
        value(&format!("{{{root}{items}}}"), &object()).is_ok_and(|items| !items.is_null());
    if has_items && rng.u8(..5) == 0 {
        format!("<{{range {root}{items}}}{{@{tail}}}{{\"\\t\"}}{{end}}>")
    } else {
        format!("<{{{root}{items}{tail}}}>")
    }
}

#[test]
fn generated_paths_print_what_kubectl_prints() {
    let Some(program) = kollect_testbed::program("kubectl") else { return };
    let mut rng = Rng::with_seed(7);
    let (mut printed, mut failed) = (Vec::new(), Vec::new());
    for template in (0..1500).map(|_| template(&mut rng)).collect::<BTreeSet<_>>() {
        match value(&template, &object()) {
            Ok(Value::String(text)) => printed.push((template, text)),
            _ => failed.push(template),
        }
    }
    assert!(printed.len() > 400 && failed.len() > 100, "{} and {}", printed.len(), failed.len());

    // One failure spoils a whole call, so only paths that should print can share one.
    for batch in printed.chunks(200) {
        let (templates, texts): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
        if kubectl(&program, &templates.join("\n")) != Some(texts.join("\n")) {
            for (template, text) in batch {
                assert_eq!(kubectl(&program, template).as_ref(), Some(text), "{template}");
            }
        }
    }
    rng.shuffle(&mut failed);
    for template in &failed[..30] {
        assert_eq!(kubectl(&program, template), None, "{template}");
    }
}

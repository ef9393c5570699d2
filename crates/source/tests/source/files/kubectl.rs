//! Comparisons with the real kubectl, Helm and API server.

use std::process::Command;

use fastrand::Rng;
use kollect_api::Gvk;
use kollect_extract::Fields;
use kollect_source::files::{Input, Manifests};
use kollect_testbed::{ControlPlane, program};
use serde_json::{Value, json};

use super::{Folder, list, names, pod_yaml, read, values};

const AWKWARD: &str = r#"
octal: [0644, 0o17, -0644, 08, 0_7, 00]
others: [0x1F, -0x1, 0X1f, 0b11, -0b11, 0b-1, .5_0, .5_, 1_000, +1, 0x, _1, 1:30, 1,000]
floats: [1.0, 1e3, 1.5, .5, 1., -0, -0.0, 1e400, 1e21, 1e18, 1.10, +.5, 1.2.3, 12e03, -inf, nan]
big: [9223372036854775807, -9223372036854775808, 99999999999999999999999, 9007199254740993]
booleans: [y, N, yes, No, ON, off, oN, True, tRUE, "yes", 'no']
nulls: [~, null, Null, NULL, nULL, "", "null"]
empty:
times: [2001-01-01, 2001-01-01T00:00:00Z, 2001-12-14 21:59:43.10 -5]
tags: [!!str 1, !!int "1", !!float 1, !!binary aGk=, !own 1, ! 1, !!bool "yes", !!null ""]
keys: {1: a, 0x10: b, 1.5: c, yes: d, 1e3: e, 1.10: f, 1e21: g, 0.00001: h, 3.14159265358979: i, 2001-01-01: j, "<<": k}
twice: {a: 1, a: 2}
base: &base {a: 1, b: 1}
merged: {a: 2, <<: *base, b: 3}
several: {<<: [*base, {a: 2, c: 2}]}
escapes: "\x41\u00e9\U0001F642\t\e\0"
unindented: "a
b"
folded: >-
  a
  b

  c
kept: |+
  a

last: |
  no line feed"#;

/// What kubectl makes of `yaml`, without a server.
fn through_kubectl(yaml: &str) -> Option<Value> {
    let folder = Folder::new();
    let output = Command::new(program("kubectl")?)
        .env("HOME", folder.path(""))
        .env("KUBECONFIG", folder.write("kubeconfig", ""))
        .args(["patch", "--local", "--type=merge", "--patch={}", "--output=json", "--filename"])
        .arg(folder.write("input.yaml", yaml))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Some(serde_json::from_slice(&output.stdout).unwrap())
}

#[test]
fn awkward_yaml_is_read_as_kubectl_reads_it() {
    let yaml = pod_yaml("a") + AWKWARD;
    let Some(expected) = through_kubectl(&yaml) else { return };
    assert_eq!(values(&yaml), [expected]);
}

#[test]
fn whatever_looks_like_a_number_gets_the_type_that_kubectl_gives_it() {
    let mut rng = Rng::with_seed(1);
    let characters = b"00011789__..+-exob";
    let mut yaml = pod_yaml("a") + "scalars:\n";
    for index in 0..5000 {
        let scalar: String =
            (0..rng.u8(2..7)).map(|_| char::from(*rng.choice(characters).unwrap())).collect();
        yaml += &format!("  n{index} {scalar}: {scalar}\n");
    }
    let Some(expected) = through_kubectl(&yaml) else { return };
    let actual = &values(&yaml)[0]["scalars"];
    for (scalar, expected) in expected["scalars"].as_object().unwrap() {
        let same_number = expected.is_number() && actual[scalar].as_f64() == expected.as_f64();
        assert!(
            same_number || actual[scalar] == *expected,
            "{scalar}: {} is not {expected}",
            actual[scalar]
        );
    }
}

#[test]
fn the_output_of_helm_template_is_read() {
    let Some(helm) = program("helm") else { return };
    let chart = Folder::new();
    chart.write("Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    chart.write("templates/a.yaml", pod_yaml("{{ .Release.Name }}"));
    chart.write("templates/b.yaml", "# switched off\n");
    chart.write("templates/c.yaml", pod_yaml("hook") + "  annotations: {helm.sh/hook: test}\n");
    let output = Command::new(helm)
        .env("HOME", chart.path(".home"))
        .env("KUBECONFIG", chart.write(".kubeconfig", ""))
        .args(["template", "web"])
        .arg(chart.path(""))
        .output()
        .unwrap();
    assert_eq!(names(&read(output.stdout).unwrap()), ["web", "hook"]);
    assert!(chart.read().unwrap_err().to_string().contains("render it first"));
}

#[test]
fn dumps_and_scopes_agree_with_a_real_api_server() {
    let Some(cluster) = ControlPlane::start() else { return };
    let expected = cluster.get_json(&["roles", "--all-namespaces"])["items"].take();
    assert!(expected.as_array().unwrap().len() > 3);
    for format in ["--output=json", "--output=yaml"] {
        let dump = cluster.kubectl(&["get", "roles", "--all-namespaces", format]);
        assert_eq!(json!(values(dump)), expected);
    }
    let page = cluster.kubectl(&["get", "--raw", "/api/v1/namespaces?limit=1"]);
    assert!(read(page).unwrap_err().to_string().contains("only one page"));

    let folder = Folder::new();
    let inputs = [Input::Path(folder.write("empty", list([]).to_string()))];
    let manifests = Manifests::read(&inputs, &[], &Fields::default(), "default").unwrap();
    for line in cluster.kubectl(&["api-resources", "--no-headers"]).lines() {
        let columns: Vec<_> = line.split_whitespace().collect();
        let [.., api_version, namespaced, kind] = columns[..] else { panic!("{line}") };
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let gvk = Gvk { group: group.into(), version: version.into(), kind: kind.into() };
        assert_eq!(manifests.is_namespaced(&gvk).to_string(), namespaced, "{line}");
    }
}

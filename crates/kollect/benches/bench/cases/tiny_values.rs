//! An object whose values take many times the memory of their text must be refused early.

use anyhow::ensure;
use serde_json::json;

use super::Case;
use crate::figures::{Amount, Figure, MIB, rounds};
use crate::manifests::{documents, resource};
use crate::scratch::Scratch;
use crate::usage::{Usage, measure_exiting};

pub const CASE: Case =
    Case { name: "tiny-values", about: "refuse objects of 20 MiB of tiny values", run };

const BYTES: usize = 20 << 20;

fn run() -> anyhow::Result<Vec<Figure>> {
    let scratch = Scratch::new()?;
    let profile = json!({"targetGVK": {"version": "v1", "kind": "ConfigMap"},
        "attributes": [{"name": "data", "path": "$.data"}]});
    let target = resource("Target", "all", json!({"profileRef": "all"}));
    scratch.write("config.yaml", documents(&[resource("Profile", "all", profile), target]))?;

    let object = |data: &str| {
        format!(
            r#"{{"apiVersion":"v1","kind":"ConfigMap","metadata":{{"name":"a"}},"data":{data}}}"#
        )
    };
    let list_of = |value: &str| {
        object(&format!("[{}{value}]", format!("{value},").repeat(BYTES / (value.len() + 1))))
    };
    let keys = String::from_iter((0..BYTES / 11).map(|key| format!(r#""{key:06x}":0,"#)));
    let maps = list_of(r#"{"a":0}"#);
    let inputs = [
        ("peak memory, numbers", list_of("0")),
        ("peak memory, lists", list_of("[0]")),
        ("peak memory, keys", object(&format!(r#"{{{keys}"":0}}"#))),
        (
            "peak memory, maps in a List",
            format!(r#"{{"apiVersion":"v1","kind":"List","items":[{maps}]}}"#),
        ),
        ("peak memory, maps in NDJSON", format!("{maps}\n{}\n", object("{}"))),
        ("peak memory, maps", maps),
    ];

    let mut kollect = scratch.kollect_alone();
    kollect.args("collect --config config.yaml --output - --from input.json".split(' '));
    let (mut figures, mut seconds) = (Vec::new(), 0.0);
    for (what, input) in inputs {
        scratch.write("input.json", input)?;
        let error = String::from_utf8(kollect.output()?.stderr)?;
        ensure!(error.contains("input.json:1: ") && error.contains("too many values"), "{error}");
        let [usage] = rounds(3, |_| Ok([measure_exiting(&[&kollect], &scratch.path("rows"), 2)?]))?
            .map(|runs| Usage::median(&runs));
        figures.push(Figure::new(what, usage.peak()).at_most(Amount::Bytes(160.0 * MIB)));
        seconds = usage.wall().value().max(seconds);
    }
    let slowest = Figure::new("wall time, the most of these", Amount::Seconds(seconds));
    figures.push(slowest.at_most(Amount::Seconds(1.0)));
    Ok(figures)
}

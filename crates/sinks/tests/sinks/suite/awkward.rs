//! Values that encoders get wrong.

use fastrand::Rng;
use serde_json::{Value, json};

const FRAGMENTS: [&str; 32] = [
    "",
    " ",
    "'",
    "\"",
    "\\",
    "\\\\",
    "\0",
    "\\u0000",
    "\n",
    "\r\n",
    "\t",
    "\u{1}",
    "\u{7f}",
    "\u{2028}",
    "😀",
    "é",
    "<&>",
    "$1",
    "$",
    ".",
    "%",
    "--",
    "*/",
    "{a,b}",
    "\\N",
    "null",
    "yes",
    "1e3",
    "0123",
    ": ",
    "#",
    "'); DROP TABLE x; --",
];

fn text(rng: &mut Rng) -> String {
    (0..rng.usize(1..4)).map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())]).collect()
}

fn number(rng: &mut Rng) -> Value {
    let edges = json!([
        0,
        -1,
        i64::MAX,
        i64::MIN,
        u64::MAX,
        9_007_199_254_740_993_i64,
        0.1,
        -2.5,
        1e-7,
        1e21,
        5e-324,
        f64::MAX
    ]);
    match rng.u8(..3) {
        0 => json!(rng.i64(..)),
        1 => json!(rng.f64() - 0.5),
        _ => edges[rng.usize(..edges.as_array().unwrap().len())].clone(),
    }
}

fn value(rng: &mut Rng, depth: u8) -> Value {
    match rng.u8(..if depth == 0 { 6 } else { 8 }) {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 | 3 => number(rng),
        4 | 5 => json!(text(rng)),
        6 => (0..rng.usize(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => attributes(rng, depth - 1),
    }
}

/// A map whose keys and values are awkward.
pub fn attributes(rng: &mut Rng, depth: u8) -> Value {
    (0..rng.usize(..6)).map(|_| (text(rng), value(rng, depth))).collect()
}

//! Seeded inputs for property tests and fuzzing.

use fastrand::Rng;
use serde_json::{Value, json};

/// A value whose strings are full of what could be mistaken for structure.
pub fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u8(..if depth == 0 { 4 } else { 7 }) {
        0 => [json!(null), json!(true), json!(false), json!(-1.5e-30)][rng.usize(..4)].clone(),
        1 => json!(rng.i64(..)),
        2 | 3 => json!(text(rng)),
        4 => (0..rng.u8(..4)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..4)).map(|_| (text(rng), value(rng, depth - 1))).collect(),
    }
}

pub fn text(rng: &mut Rng) -> String {
    let parts = ["\"", "\\", "\\\\", "{", "}", "[", "]", ",", ":", "\n", "é", "🙂", "plain text "];
    (0..rng.u8(..12)).map(|_| parts[rng.usize(..parts.len())]).collect()
}

/// `bytes` after a few small edits.
pub fn mutated(rng: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let syntax = b"{}[]\",:\\ \n\t-&*!|>#'?<0e.\xff\0";
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.u8(1..4) {
        let (at, byte) = (rng.usize(..bytes.len()), syntax[rng.usize(..syntax.len())]);
        match rng.u8(..10) {
            0 => bytes.truncate(at + 1),
            1..=3 if bytes.len() > 1 => drop(bytes.remove(at)),
            4..=6 => bytes.insert(at, byte),
            _ => bytes[at] = byte,
        }
    }
    bytes
}

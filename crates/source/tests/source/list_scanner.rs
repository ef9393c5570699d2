//! The scanner agrees with serde_json, however its input is cut.

use fastrand::Rng;
use kollect_source::list_scanner::{ListScanner, MAX_DEPTH, MAX_PIECE_BYTES, Piece, ScanError};
use serde_json::{Value, json};

use crate::random;

#[derive(Debug, Default, PartialEq)]
struct Scanned {
    fields: Vec<(String, Vec<u8>)>,
    items: Option<Vec<Vec<u8>>>,
    /// `None` if the object did not end.
    length: Option<usize>,
}

impl Scanned {
    fn reassemble(&self) -> Option<Value> {
        let parse = |bytes: &Vec<u8>| serde_json::from_slice::<Value>(bytes).ok();
        let mut object = json!({});
        for (name, value) in &self.fields {
            object[name] = parse(value)?;
        }
        if let Some(items) = &self.items {
            object["items"] = items.iter().map(parse).collect::<Option<_>>()?;
        }
        Some(object)
    }
}

fn scan(bytes: &[u8], mut chunk_size: impl FnMut() -> usize) -> Result<Scanned, ScanError> {
    let mut scanner = ListScanner::new();
    let (mut fields, mut items, mut at) = (Vec::new(), Vec::new(), 0);
    while at < bytes.len() && !scanner.is_done() {
        let chunk = &bytes[at..bytes.len().min(at + chunk_size())];
        at += scanner.feed::<ScanError>(chunk, &mut |piece| {
            match piece {
                Piece::Item(item) => items.push(item.to_vec()),
                Piece::Field { name, value } => fields.push((name.to_owned(), value.to_vec())),
            }
            Ok(())
        })?;
    }
    let (items, length) = (scanner.has_items().then_some(items), scanner.is_done().then_some(at));
    Ok(Scanned { fields, items, length })
}

fn random_list(rng: &mut Rng) -> (Value, Vec<u8>) {
    let items: Value = (0..rng.u8(..6)).map(|_| random::value(rng, 4)).collect();
    let mut list = json!({"items": items, "metadata": {"items": [1]}});
    for _ in 0..rng.u8(..4) {
        list[random::text(rng)] = random::value(rng, 2);
    }
    let text = if rng.bool() { format!("{list}") } else { format!("\r\n {list:#}") };
    (list, text.into_bytes())
}

#[test]
fn any_chunking_gives_the_same_pieces() {
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (list, mut bytes) = random_list(&mut rng);
        let length = bytes.len();
        bytes.extend(b" {\"next\": 1}");
        for largest in [1, 7, 200, 100_000] {
            let scanned = scan(&bytes, || rng.usize(..=largest)).unwrap();
            assert_eq!(scanned.length, Some(length), "seed {seed}");
            assert_eq!(scanned.reassemble().as_ref(), Some(&list), "seed {seed}");
        }
    }
}

#[test]
fn damaged_input_is_accepted_only_if_it_is_still_json() {
    for seed in 0..5000 {
        let mut rng = Rng::with_seed(seed);
        let (_, bytes) = random_list(&mut rng);
        let bytes = random::mutated(&mut rng, &bytes);
        let whole = scan(&bytes, || bytes.len());
        assert_eq!(scan(&bytes, || rng.usize(..100)), whole, "seed {seed}");

        let accepted = whole.ok().filter(|it| it.length.is_some()).and_then(|it| it.reassemble());
        let first = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>().next();
        assert_eq!(accepted, first.and_then(Result::ok).filter(Value::is_object), "seed {seed}");
    }
}

#[test]
fn items_that_are_no_array_are_a_field() {
    let scanned = scan(br#"{"it\u0065ms":null}"#, || 3).unwrap();
    assert_eq!(scanned.fields, [("items".to_owned(), b"null".to_vec())]);
    assert_eq!(scanned.items, None);
}

#[test]
fn a_piece_past_a_limit_is_refused() {
    let nested = |depth| format!(r#"{{"items":[{}{}]}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(scan(nested(MAX_DEPTH).as_bytes(), || 4096).is_ok());
    assert_eq!(scan(nested(MAX_DEPTH + 1).as_bytes(), || 4096), Err(ScanError::TooDeep));

    let endless = format!(r#"{{"items":["{}"#, "x".repeat(MAX_PIECE_BYTES));
    assert_eq!(scan(endless.as_bytes(), || 1 << 20), Err(ScanError::TooLarge));
}

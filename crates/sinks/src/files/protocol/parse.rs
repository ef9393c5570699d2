//! Reads stored files back, a row at a time, whichever format they are in.

use std::fmt;
use std::io::{self, BufRead};

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// A function that is given each item of a document.
pub(crate) type Take<'a> = &'a mut dyn FnMut(Value);

/// An envelope's fields other than `items`.
pub(super) type Head = Map<String, Value>;

/// Whether a document is JSON or NDJSON, and not YAML. An empty one is NDJSON.
pub(super) fn starts_as_json(input: &mut dyn BufRead) -> io::Result<bool> {
    Ok(skip_blanks(input)?.is_none_or(|first| first == b'{'))
}

/// Parses a file that holds one value, as JSON or as YAML.
pub(crate) fn value(file: &[u8]) -> Option<Value> {
    serde_json::from_slice(file).ok().or_else(|| yaml(file).ok())
}

fn yaml<T: serde::de::DeserializeOwned>(text: &[u8]) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
            max_depth: 128,
        },
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_slice_with_options(text, options)
}

/// Reads a YAML list an element at a time: a dash in the first column starts the next one.
pub(super) fn yaml_document(input: &mut dyn BufRead, take: Take<'_>) -> io::Result<()> {
    let (mut element, mut line) = (Vec::new(), Vec::new());
    let (mut first_line, mut seen_dash) = (1, false);
    for number in 1.. {
        line.clear();
        let at_end = input.read_until(b'\n', &mut line)? == 0;
        let starts_element = line.starts_with(b"- ");
        if at_end || starts_element && seen_dash {
            let items: Vec<Value> = yaml(&element)
                .map_err(|_| invalid(format!("it is not a YAML list from line {first_line} on")))?;
            items.into_iter().for_each(&mut *take);
            element.clear();
            first_line = number;
        }
        if at_end {
            break;
        }
        seen_dash |= starts_element;
        element.extend_from_slice(&line);
    }
    Ok(())
}

/// Reads JSON objects. One with `items` is an envelope, whose head it gives. Any other is a line of
/// NDJSON.
pub(super) fn json_document(input: &mut dyn BufRead, take: Take<'_>) -> io::Result<Option<Head>> {
    let mut head = None;
    while skip_blanks(input)?.is_some() {
        // The parser reads byte by byte and stops at the closing brace.
        let mut parser = serde_json::Deserializer::from_reader(&mut *input);
        match parser.deserialize_map(Object(take)) {
            Ok((fields, true)) => head = Some(fields),
            Ok((item, false)) => take(Value::Object(item)),
            Err(error) => return Err(json_failed(error)),
        }
    }
    Ok(head)
}

/// The error for JSON that could not be read. The parser's own may quote content.
pub(crate) fn json_failed(error: serde_json::Error) -> io::Error {
    if error.is_io() {
        return error.into();
    }
    invalid("it is not a JSON envelope or NDJSON".to_owned())
}

/// Gives the first byte that is not blank, and leaves it in the input.
pub(crate) fn skip_blanks(input: &mut dyn BufRead) -> io::Result<Option<u8>> {
    loop {
        match input.fill_buf()?.first().copied() {
            Some(byte) if byte.is_ascii_whitespace() => input.consume(1),
            next => return Ok(next),
        }
    }
}

/// The error for a file that is not what it should be.
pub(crate) fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, reason)
}

/// Streams an object's `items`, and gives its other fields and whether it had any.
struct Object<'a>(Take<'a>);

impl<'de> Visitor<'de> for Object<'_> {
    type Value = (Map<String, Value>, bool);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Self::Value, A::Error> {
        let (mut fields, mut has_items) = (Map::new(), false);
        while let Some(key) = access.next_key::<String>()? {
            if key == "items" {
                access.next_value_seed(Items(&mut *self.0))?;
                has_items = true;
            } else {
                fields.insert(key, access.next_value()?);
            }
        }
        Ok((fields, has_items))
    }
}

/// Gives each element of a list to a function.
struct Items<'a>(Take<'a>);

impl<'de> DeserializeSeed<'de> for Items<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Items<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of items")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        while let Some(item) = access.next_element()? {
            (self.0)(item);
        }
        Ok(())
    }
}

//! Streams the YAML documents of a file, and passes each on as JSON text, as kubectl does.
//!
//! This works on the parser's events rather than through serde, in order to type scalars exactly
//! as kubectl does and to hold only one item of a list at a time.

mod events;
mod outline;
mod scalar;
mod stand_ins;
mod tree;

use std::path::Path;

use serde_json::Value;
use serde_saphyr::granit_parser::Event;

use super::header::Header;
use super::objects::Objects;
use super::spool::Spool;
use super::text::{self, Text};
use super::walk::InputFile;
use super::{FileError, Input, Problem};
use crate::list_scanner::MAX_PIECE_BYTES;
use events::{Events, Progress};
pub use outline::Outline;
use tree::{Builder, Members};

/// Reads the rest of `text`, which starts on `first_line`.
pub(super) fn read(
    text: Text,
    first_line: u64,
    objects: &mut Objects<'_>,
) -> Result<(), FileError> {
    let progress = Progress::default();
    let mut builder = Builder::new(Events::new(text, objects.file, first_line, &progress));
    loop {
        match builder.events.next()? {
            Event::StreamEnd { .. } => return Ok(()),
            Event::DocumentStart { .. } => {
                builder.begin_document();
                document(&mut builder, objects)?;
            }
            _ => {}
        }
    }
}

/// The first document of a file, whatever it holds.
pub(super) fn first_document(path: &Path) -> Result<Value, FileError> {
    let (file, progress) =
        (InputFile::new(Input::Path(path.to_owned()), None), Progress::default());
    let text = text::open(&file.input).map_err(|error| file.read_error(error))?;
    let mut builder = Builder::new(Events::new(text, &file, 1, &progress));
    while !matches!(builder.events.next()?, Event::DocumentStart { .. }) {}
    let event = builder.events.next()?;
    builder.value(event, 0)
}

fn document(builder: &mut Builder<'_>, objects: &mut Objects<'_>) -> Result<(), FileError> {
    let event = builder.events.next()?;
    let line = builder.events.line();
    match event {
        Event::MappingStart { .. } => top_level_mapping(builder, objects),
        Event::SequenceStart { .. } => {
            objects.begin_array();
            builder.each_element(|line, item| objects.value(&to_json(&item), line, None))
        }
        event => {
            let value = builder.value(event, 0)?;
            if value.is_string() {
                objects.begin_plain_text();
            }
            objects.value(&to_json(&value), line, None)
        }
    }
}

/// Reads a document that is a mapping. The elements of `items` are set aside, since the `kind` that
/// says what they are may come later.
fn top_level_mapping(
    builder: &mut Builder<'_>,
    objects: &mut Objects<'_>,
) -> Result<(), FileError> {
    let line = builder.events.line();
    let mut members = Members::default();
    let mut items = None;
    while let Some(key) = builder.key(&mut members)? {
        match builder.events.next()? {
            Event::SequenceStart { anchor_id: 0, .. } if key.is("items") => {
                let (spool, offsets) = items.insert((Spool::new(), Vec::new()));
                builder.each_element(|line, item| {
                    spool.push(&line, &item).map(|it| offsets.push(it))
                })?;
                members.values.insert("items".to_owned(), Value::Array(Vec::new()));
            }
            event => {
                if key.is("items") {
                    items = None;
                }
                builder.member(&mut members, key, event, 1)?;
            }
        }
    }

    let is_manifest = members.has("apiVersion") && members.has("kind");
    let object = builder.finish(members, is_manifest)?;
    let Some((mut items, offsets)) = items else {
        return objects.value(&to_json(&object), line, None);
    };
    let header = Header::of(&to_json(&object));
    let header = header.map_err(|error| Problem::from(error).at(objects.file.place(line)))?;
    if header.is_list() {
        let list = objects.begin_list(&header, line)?;
        return items.replay(&offsets, |_, line, item| objects.value(item, line, Some(&list)));
    }
    let json = match header.problem() {
        None => with_own_items(object, &mut items, &offsets, objects)?,
        Some(_) => to_json(&object),
    };
    objects.value(&json, line, None)
}

/// The JSON of an object that turned out not to be a list, with its `items`. They stay text, since
/// their values would take many times the memory.
fn with_own_items(
    mut object: Value,
    items: &mut Spool<u64>,
    offsets: &[u64],
    objects: &Objects<'_>,
) -> Result<Vec<u8>, FileError> {
    if let Some(members) = object.as_object_mut() {
        members.remove("items");
    }
    let mut json = to_json(&object);
    json.pop();
    json.extend_from_slice(br#","items":["#);
    items.replay(offsets, |offset, line, item| {
        if offset > MAX_PIECE_BYTES as u64 {
            return Err(Problem::TooLarge.at(objects.file.place(line)));
        }
        json.extend((offset > 0).then_some(b','));
        json.extend_from_slice(item);
        Ok(())
    })?;
    json.extend_from_slice(b"]}");
    Ok(json)
}

fn to_json(value: &Value) -> Vec<u8> {
    // Writing a `Value` to memory cannot fail, and empty text would be refused as invalid.
    serde_json::to_vec(value).unwrap_or_default()
}

//! Builds values from events: anchors, aliases and merge keys, within limits.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Map, Value};
use serde_saphyr::granit_parser::{Event, ScalarStyle};

use super::events::Events;
use super::scalar;
use crate::files::{FileError, Problem};
use crate::list_scanner::MAX_PIECE_BYTES;

/// A value's size is its text plus this for each node, which is roughly its cost in memory.
const NODE_BYTES: usize = 64;
/// What anchors and aliases may copy in any file, however small.
const COPY_ALLOWANCE_BYTES: usize = 16 << 20;
/// What they may copy beyond that, for each byte that is written out.
const COPIES_PER_BYTE: usize = 10;

pub(super) enum Key {
    Name(String),
    Merge,
}

impl Key {
    pub(super) fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Name(name) if name == wanted)
    }
}

/// A mapping that is being built.
#[derive(Default)]
pub(super) struct Members {
    pub(super) values: Map<String, Value>,
    /// The keys that only a merge has set, and that may still be written out.
    merged: BTreeSet<String>,
    /// The first line with a key that was written out before.
    repeat_line: Option<u64>,
}

impl Members {
    pub(super) fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }
}

struct Anchored {
    value: Value,
    size: usize,
    height: usize,
}

pub(super) struct Builder<'a> {
    pub(super) events: Events<'a>,
    anchors: HashMap<usize, Anchored>,
    /// The size of the object being built.
    size: usize,
    copy_allowance: usize,
}

impl<'a> Builder<'a> {
    pub(super) fn new(events: Events<'a>) -> Self {
        Self { events, anchors: HashMap::new(), size: 0, copy_allowance: COPY_ALLOWANCE_BYTES }
    }

    pub(super) fn begin_document(&mut self) {
        self.anchors.clear();
        self.size = 0;
    }

    /// Hands over each element of the sequence that has begun, as an object of its own.
    pub(super) fn each_element(
        &mut self,
        mut on_element: impl FnMut(u64, Value) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        let outer_size = self.size;
        loop {
            let event = self.events.next()?;
            if matches!(event, Event::SequenceEnd { .. }) {
                self.size = outer_size;
                return Ok(());
            }
            self.size = 0;
            on_element(self.events.line(), self.value(event, 0)?)?;
        }
    }

    /// The value that starts with `event`, inside `depth` collections.
    pub(super) fn value(&mut self, event: Event<'_>, depth: usize) -> Result<Value, FileError> {
        let (size_before, anchor) = (self.size, event.anchor_id());
        self.count_written(event.scalar().map_or(0, |(text, _)| text.len()))?;
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                scalar::resolve(value.into_owned(), style, tag.as_deref())
                    .map_err(|cause| self.events.invalid(cause))?
            }
            Event::SequenceStart { .. } => self.sequence(depth + 1)?,
            Event::MappingStart { .. } => self.mapping(depth + 1)?,
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, depth)?,
            _ => return Err(self.events.invalid("expected a value")),
        };
        if let Some(anchor) = anchor {
            let size = self.size - size_before;
            self.count_copied(size)?;
            let anchored = Anchored { value: value.clone(), size, height: height(&value) };
            self.anchors.insert(anchor, anchored);
        }
        Ok(value)
    }

    /// The next key of the mapping that has begun, or `None` at its end.
    pub(super) fn key(&mut self, members: &mut Members) -> Result<Option<Key>, FileError> {
        let not_a_name = "a key must be a string, a number or a boolean";
        let key = match self.events.next()? {
            Event::MappingEnd { .. } => return Ok(None),
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, tag: None, .. }
                if value == "<<" =>
            {
                return Ok(Some(Key::Merge));
            }
            event @ (Event::Scalar { .. } | Event::Alias { .. }) => self.value(event, 0)?,
            _ => return Err(self.events.invalid(not_a_name)),
        };
        let name = scalar::key_name(key).ok_or_else(|| self.events.invalid(not_a_name))?;
        if members.has(&name) && !members.merged.remove(&name) {
            members.repeat_line.get_or_insert(self.events.line());
        }
        Ok(Some(Key::Name(name)))
    }

    /// Adds the member whose value starts with `event`.
    ///
    /// As in kubectl, what comes later wins, even a merge over a key that is written out before
    /// it. Among the mappings of one merge, the first wins.
    pub(super) fn member(
        &mut self,
        members: &mut Members,
        key: Key,
        event: Event<'_>,
        depth: usize,
    ) -> Result<(), FileError> {
        let sources = match (key, self.value(event, depth)?) {
            (Key::Name(name), value) => {
                members.values.insert(name, value);
                return Ok(());
            }
            (Key::Merge, Value::Array(sources)) => sources,
            (Key::Merge, source) => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Object(source) = source else {
                return Err(self.events.invalid("<< takes a mapping or a sequence of mappings"));
            };
            let new = source.keys().filter(|name| !members.values.contains_key(*name));
            members.merged.extend(new.cloned());
            members.values.extend(source);
        }
        Ok(())
    }

    /// Ends a mapping. A manifest with a repeated key is refused, because that is what two
    /// manifests look like when nothing separates them, and the first would vanish.
    pub(super) fn finish(&self, members: Members, is_manifest: bool) -> Result<Value, FileError> {
        match members.repeat_line {
            Some(line) if is_manifest => Err(self.events.error_at(line, Problem::RepeatedKey)),
            _ => Ok(Value::Object(members.values)),
        }
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, FileError> {
        self.events.check_depth(depth)?;
        let mut elements = Vec::new();
        loop {
            match self.events.next()? {
                Event::SequenceEnd { .. } => return Ok(Value::Array(elements)),
                event => elements.push(self.value(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, FileError> {
        self.events.check_depth(depth)?;
        let mut members = Members::default();
        while let Some(key) = self.key(&mut members)? {
            let event = self.events.next()?;
            self.member(&mut members, key, event, depth)?;
        }
        // At depth 1 it is an item of a list, which may take its kind from that.
        let is_manifest = members.has("metadata") && (depth == 1 || members.has("kind"));
        self.finish(members, is_manifest)
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value, FileError> {
        // The parser refuses unknown names, so a missing anchor is one that has not ended yet.
        let Some(&Anchored { size, height, .. }) = self.anchors.get(&anchor) else {
            return Err(self.events.invalid("an alias is inside its own anchor"));
        };
        self.events.check_depth(depth + height)?;
        self.count_copied(size)?;
        self.grow(size)?;
        Ok(self.anchors[&anchor].value.clone())
    }

    fn count_written(&mut self, text_bytes: usize) -> Result<(), FileError> {
        let size = NODE_BYTES + text_bytes;
        self.copy_allowance = self.copy_allowance.saturating_add(size * COPIES_PER_BYTE);
        self.grow(size)
    }

    fn count_copied(&mut self, size: usize) -> Result<(), FileError> {
        let left = self.copy_allowance.checked_sub(size);
        self.copy_allowance = left.ok_or_else(|| self.events.error(Problem::TooManyAliases))?;
        Ok(())
    }

    fn grow(&mut self, size: usize) -> Result<(), FileError> {
        self.size += size;
        if self.size > MAX_PIECE_BYTES { Err(self.events.error(Problem::TooLarge)) } else { Ok(()) }
    }
}

fn height(value: &Value) -> usize {
    match value {
        Value::Array(elements) => 1 + elements.iter().map(height).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(height).max().unwrap_or(0),
        _ => 0,
    }
}

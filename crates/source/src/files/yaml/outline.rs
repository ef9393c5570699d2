//! Finds the line of a field, for messages about a file that has already been read.

use std::path::Path;

use serde_saphyr::granit_parser::Event;

use super::events::{Events, Progress};
use crate::files::walk::InputFile;
use crate::files::{FileError, Input, text};

/// The keys and list items of a YAML or JSON file, each with its line.
#[derive(Default)]
pub struct Outline {
    documents: Vec<Node>,
}

struct Node {
    /// A key, or a list item's `[index]`.
    step: String,
    line: u64,
    children: Vec<Node>,
}

impl Outline {
    /// Reads as much of a file as is YAML. A pipe cannot be read twice, so its outline is empty.
    pub fn of(path: &Path) -> Self {
        let file = InputFile::new(Input::Path(path.to_owned()), None);
        let mut outline = Self::default();
        let Some(Ok(text)) = path.is_file().then(|| text::open(&file.input)) else {
            return outline;
        };
        let progress = Progress::default();
        let mut events = Events::new(text, &file, 1, &progress);
        while let Ok(event) = events.next()
            && !matches!(event, Event::StreamEnd { .. })
        {
            let line = events.line();
            let Ok(children) = children(&mut events, &event, 0) else { break };
            if !children.is_empty() {
                outline.documents.push(Node { step: String::new(), line, children });
            }
        }
        outline
    }

    /// The line of a field such as `spec.attributes[2].path`, in the object that starts on
    /// `object_line`. For an absent field it is that of the nearest one around it.
    pub fn line_of(&self, object_line: u64, field: &str) -> u64 {
        let Some(mut node) = object_at(&self.documents, object_line) else { return object_line };
        let mut rest = field;
        // Of a repeated key the last counts; of two that fit, as `a` and `a.b` do, the longer.
        while let Some((child, after)) = (node.children.iter())
            .filter_map(|child| Some((child, rest.strip_prefix(&child.step)?)))
            .filter(|(_, after)| after.is_empty() || after.starts_with(['.', '[']))
            .max_by_key(|(child, _)| child.step.len())
        {
            (node, rest) = (child, after.strip_prefix('.').unwrap_or(after));
        }
        node.line
    }
}

/// A document, or an item of a list in one.
fn object_at(nodes: &[Node], line: u64) -> Option<&Node> {
    let node = nodes[..nodes.partition_point(|node| node.line <= line)].last()?;
    let child = |key| node.children.iter().find(|child| child.step == key);
    match child("items") {
        Some(items) => object_at(&items.children, line),
        None if child("metadata").or(child("spec")).is_some() => Some(node),
        None => object_at(&node.children, line),
    }
}

/// Reads to the end of the value that begins with `start`.
fn children(
    events: &mut Events<'_>,
    start: &Event<'_>,
    depth: usize,
) -> Result<Vec<Node>, FileError> {
    let is_mapping = matches!(start, Event::MappingStart { .. });
    let mut nodes = Vec::new();
    if !is_mapping && !matches!(start, Event::SequenceStart { .. }) {
        return Ok(nodes);
    }
    events.check_depth(depth)?;
    loop {
        let mut event = events.next()?;
        if matches!(event, Event::MappingEnd { .. } | Event::SequenceEnd { .. }) {
            return Ok(nodes);
        }
        let (line, mut step) = (events.line(), format!("[{}]", nodes.len()));
        if is_mapping {
            step = event.scalar().map(|(key, _)| key.to_string()).unwrap_or_default();
            event = events.next()?;
        }
        nodes.push(Node { step, line, children: children(events, &event, depth + 1)? });
    }
}

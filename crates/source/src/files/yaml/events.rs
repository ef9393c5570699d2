//! Feeds a file to the YAML parser, and gives its events with their lines.

use std::cell::Cell;
use std::io::{BufRead, Read};
use std::iter::Fuse;
use std::mem;

use serde_saphyr::granit_parser::{BufferedInput, ErrorKind, Event, Parser, options};

use super::stand_ins::{restore, stand_in};
use crate::files::text::Text;
use crate::files::walk::InputFile;
use crate::files::{FileError, MAX_DEPTH, Problem, tool_output};
use crate::list_scanner::MAX_PIECE_BYTES;

/// The state that `Events` shares with its `Characters`, which the parser owns.
#[derive(Default)]
pub(super) struct Progress {
    bytes_since_event: Cell<usize>,
    has_stand_ins: Cell<bool>,
    /// Why the characters ended early.
    failure: Cell<Option<FileError>>,
}

pub(super) struct Events<'a> {
    parser: Parser<'static, BufferedInput<Fuse<Characters<'a>>>>,
    progress: &'a Progress,
    file: &'a InputFile,
    lines_before: u64,
    line: u64,
}

impl<'a> Events<'a> {
    pub(super) fn new(text: Text, file: &'a InputFile, line: u64, progress: &'a Progress) -> Self {
        let characters =
            Characters { text, file, progress, next_line: line, line: String::new(), at: 0 };
        let options = options! { emit_comments: false };
        let parser = Parser::new_from_iter_with_options(characters.fuse(), options);
        Self { parser, progress, file, lines_before: line - 1, line }
    }

    pub(super) fn next(&mut self) -> Result<Event<'static>, FileError> {
        let next = self.parser.next_event();
        self.progress.bytes_since_event.set(0);
        if let Some(failure) = self.progress.failure.take() {
            return Err(failure);
        }
        match next {
            Some(Ok((mut event, span))) => {
                if let Event::Scalar { value, .. } = &mut event
                    && self.progress.has_stand_ins.get()
                    && let Some(written) = restore(value)
                {
                    *value = written.into();
                }
                self.line = self.lines_before + span.start.line() as u64;
                Ok(event)
            }
            Some(Err(error)) => {
                self.line = self.lines_before + error.marker().line() as u64;
                Err(self.error(match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Problem::TooDeep,
                    // The parser's own message shows the character.
                    ErrorKind::UnexpectedCharacter { .. } => {
                        Problem::Yaml("unexpected character".to_owned())
                    }
                    kind => Problem::Yaml(kind.to_string()),
                }))
            }
            None => Err(self.invalid("the text ends too early")),
        }
    }

    /// The line of the last event.
    pub(super) fn line(&self) -> u64 {
        self.line
    }

    pub(super) fn error(&self, problem: Problem) -> FileError {
        self.error_at(self.line, problem)
    }

    pub(super) fn error_at(&self, line: u64, problem: Problem) -> FileError {
        problem.at(self.file.place(line))
    }

    pub(super) fn invalid(&self, cause: &str) -> FileError {
        self.error(Problem::Yaml(cause.to_owned()))
    }

    pub(super) fn check_depth(&self, depth: usize) -> Result<(), FileError> {
        if depth > MAX_DEPTH { Err(self.error(Problem::TooDeep)) } else { Ok(()) }
    }
}

/// The text, checked line by line.
struct Characters<'a> {
    text: Text,
    file: &'a InputFile,
    progress: &'a Progress,
    next_line: u64,
    line: String,
    at: usize,
}

impl Characters<'_> {
    fn read_line(&mut self) -> Result<(), FileError> {
        let mut bytes = mem::take(&mut self.line).into_bytes();
        bytes.clear();
        self.at = 0;
        let mut bounded = (&mut self.text).take(MAX_PIECE_BYTES as u64 + 1);
        bounded.read_until(b'\n', &mut bytes).map_err(|error| self.file.read_error(error))?;

        let place = || self.file.place(self.next_line);
        if let Some(skipped) = tool_output::skip(&bytes, &mut self.text, place)? {
            // Empty lines keep the parser's count of lines right.
            self.line = "\n".repeat(1 + skipped.lines as usize);
            self.next_line += 1 + skipped.lines;
            return Ok(());
        }
        self.progress.bytes_since_event.update(|before| before + bytes.len());
        if self.progress.bytes_since_event.get() > MAX_PIECE_BYTES {
            return Err(Problem::TooLarge.at(place()));
        }
        // A crash can leave a file filled with zeros, which must not read as its end.
        let line = String::from_utf8(bytes).ok().filter(|line| !line.contains('\0'));
        self.line = line.ok_or_else(|| Problem::NotText.at(place()))?;
        self.next_line += 1;
        Ok(())
    }
}

impl Iterator for Characters<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        if self.at == self.line.len()
            && let Err(failure) = self.read_line()
        {
            self.progress.failure.set(Some(failure));
        }
        let character = self.line[self.at..].chars().next()?;
        let before = &self.line[..self.at];
        self.at += character.len_utf8();
        let stand_in = stand_in(before, character, &self.line[self.at..]);
        Some(stand_in.inspect(|_| self.progress.has_stand_ins.set(true)).unwrap_or(character))
    }
}

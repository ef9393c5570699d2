//! Streams the JSON values of a file.
//!
//! kubectl writes a list's `kind` after its `items`, and until then nothing says whether these are
//! objects or a field. So a top-level object is skimmed for its header, and then read again. The
//! skim is several times faster than decoding.

use std::collections::BTreeSet;
use std::io::{self, BufRead, Read};

use super::decode::check_syntax;
use super::header::Header;
use super::objects::{List, Objects};
use super::text::{Text, count_lines};
use super::tool_output::{self, MAX_LINE_BYTES};
use super::walk::InputFile;
use super::{FileError, Problem};
use crate::list_scanner::{ListScanner, MAX_PIECE_BYTES, Piece, ScanError};

/// How many opening brackets and spaces are looked past to tell JSON from YAML.
const MAX_LOOKAHEAD: u64 = 1 << 20;
/// How many top-level names are remembered to find a repeat. A manifest has a handful.
const MAX_NAMES: usize = 1024;

/// Reads values for as long as they are JSON. If other text follows, gives the line it starts on.
pub(super) fn read_while_json(
    text: &mut Text,
    objects: &mut Objects<'_>,
) -> Result<Option<u64>, FileError> {
    let mut reader = Reader { text, file: objects.file, at: Position { offset: 0, line: 1 } };
    loop {
        let before = reader.at;
        let Some(first) = reader.skip(u8::is_ascii_whitespace)? else { return Ok(None) };
        let is_json = reader.is_at_json(first)?;
        if !is_json && reader.skip_tool_output()? {
            continue;
        }
        objects.begin_text(is_json);
        if !is_json {
            // The indentation matters to YAML.
            reader.rewind(before)?;
            return Ok(Some(before.line));
        }
        if first == b'{' {
            reader.object(objects)?;
        } else {
            objects.begin_array();
            reader.items(ListScanner::for_array(), objects, None)?;
        }
    }
}

#[derive(Clone, Copy)]
struct Position {
    offset: u64,
    line: u64,
}

struct Reader<'a> {
    text: &'a mut Text,
    file: &'a InputFile,
    at: Position,
}

/// Why a scan stopped. Only the reader knows the line of a [`ScanError`].
enum Stop {
    Scan(ScanError),
    File(FileError),
}

impl From<ScanError> for Stop {
    fn from(error: ScanError) -> Self {
        Self::Scan(error)
    }
}

impl Reader<'_> {
    /// Whether JSON starts here. YAML can start with a bracket too, but seldom goes on with a
    /// quoted name. What does is held to JSON's rules, because YAML would read many a damaged value
    /// as a string.
    fn is_at_json(&mut self, first: u8) -> Result<bool, FileError> {
        if !b"{[".contains(&first) {
            return Ok(false);
        }
        let start = self.at;
        let next = self.skip(|byte| byte.is_ascii_whitespace() || b"{[".contains(byte))?;
        self.rewind(start)?;
        let is_json_array =
            |byte: u8| first == b'[' && byte != b'#' && self.file.is_named_as_json();
        Ok(next.is_none_or(|byte| b"\"}]".contains(&byte) || is_json_array(byte)))
    }

    /// Passes over what a tool has printed here, and says whether there was any.
    fn skip_tool_output(&mut self) -> Result<bool, FileError> {
        let (start, mut line) = (self.at, Vec::new());
        let read = self.text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line);
        self.at.offset += read.map_err(|error| self.file.read_error(error))? as u64;
        let Some(skipped) = tool_output::skip(&line, self.text, || self.file.place(start.line))?
        else {
            return self.rewind(start).map(|()| false);
        };
        self.at.offset += skipped.bytes;
        self.at.line += 1 + skipped.lines;
        Ok(true)
    }

    /// Reads one top-level object: once for its header, then as a list or as a single object.
    fn object(&mut self, objects: &mut Objects<'_>) -> Result<(), FileError> {
        let start = self.at;
        let (mut header, mut scanner) = (Header::default(), ListScanner::new());
        let (mut names, mut repeat_line) = (BTreeSet::new(), None);
        self.scan(&mut scanner, &mut |piece, line| {
            header.note(piece);
            if let Piece::Field { name, .. } = piece
                && names.len() < MAX_NAMES
                && !names.insert(name.to_owned())
            {
                repeat_line.get_or_insert(line);
            }
            Ok(())
        })?;
        header.has_items |= scanner.has_items();
        if let Some(line) = repeat_line.filter(|_| header.problem().is_none()) {
            return Err(Problem::RepeatedKey.at(objects.file.place(line)));
        }
        let length = self.at.offset - start.offset;

        if header.is_list() {
            let list = objects.begin_list(&header, start.line)?;
            self.rewind(start)?;
            return self.items(ListScanner::new(), objects, Some(&list));
        }
        if length > MAX_PIECE_BYTES as u64 {
            let problem = header.problem().unwrap_or(Problem::TooLarge);
            return objects.refuse_or_pass_over(problem, start.line, None);
        }
        let end = self.at;
        self.rewind(start)?;
        let mut json = vec![0; length as usize];
        self.text.read_exact(&mut json).map_err(|error| self.file.read_error(error))?;
        self.at = end;
        objects.value(&json, start.line, None)
    }

    fn items(
        &mut self,
        mut scanner: ListScanner,
        objects: &mut Objects<'_>,
        list: Option<&List>,
    ) -> Result<(), FileError> {
        self.scan(&mut scanner, &mut |piece, line| match piece {
            Piece::Item(item) => objects.value(item, line, list),
            Piece::Field { value, .. } => check_syntax(value, &objects.file.place(line)),
        })
    }

    /// Runs `scanner` to its end, handing over each piece with the line that it starts on.
    fn scan(
        &mut self,
        scanner: &mut ListScanner,
        on_piece: &mut dyn FnMut(Piece<'_>, u64) -> Result<(), FileError>,
    ) -> Result<(), FileError> {
        while !scanner.is_done() {
            let (mut line, mut counted) = (self.at.line, 0);
            let chunk = self.chunk()?;
            if chunk.is_empty() {
                return Err(Problem::Truncated.at(self.file.place(self.at.line)));
            }
            let scanned = scanner.feed_with_ends(chunk, &mut |piece, end| {
                line += count_lines(&chunk[counted..end]);
                counted = end;
                let (Piece::Item(json) | Piece::Field { value: json, .. }) = piece;
                on_piece(piece, line - count_lines(json)).map_err(Stop::File)
            });
            self.advance(scanner.position());
            match scanned {
                Ok(_) => {}
                Err(Stop::Scan(error)) => {
                    return Err(Problem::from(error).at(self.file.place(self.at.line)));
                }
                Err(Stop::File(error)) => return Err(error),
            }
        }
        Ok(())
    }

    /// Skips the bytes that pass `test`, and shows the next one.
    fn skip(&mut self, test: impl Fn(&u8) -> bool) -> Result<Option<u8>, FileError> {
        let limit = self.at.offset + MAX_LOOKAHEAD;
        loop {
            let is_past_limit = self.at.offset > limit;
            let chunk = self.chunk()?;
            let skipped = chunk.iter().take_while(|byte| test(byte)).count();
            if skipped == 0 || is_past_limit {
                return Ok(chunk.first().copied());
            }
            self.advance(skipped);
        }
    }

    fn chunk(&mut self) -> Result<&[u8], FileError> {
        while let Err(error) = self.text.fill_buf() {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(self.file.read_error(error));
            }
        }
        Ok(self.text.buffer())
    }

    /// Consumes the start of the current chunk.
    fn advance(&mut self, length: usize) {
        self.at.line += count_lines(&self.text.buffer()[..length]);
        self.at.offset += length as u64;
        self.text.consume(length);
    }

    fn rewind(&mut self, to: Position) -> Result<(), FileError> {
        let distance = to.offset as i64 - self.at.offset as i64;
        self.at = to;
        self.text.seek_relative(distance).map_err(|error| self.file.read_error(error))
    }
}

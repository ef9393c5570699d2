//! Splits one JSON object, which may hold a huge `items` array, as its bytes arrive.
//!
//! The scanner checks the punctuation between pieces and finds where each piece ends. Whether a
//! piece is valid JSON inside is for whoever decodes it to find out.

mod value_end;

use value_end::ValueEnd;

/// The size of the largest piece. An API server stores no object over a few MiB.
pub const MAX_PIECE_BYTES: usize = 64 << 20;

/// The deepest nesting in a piece. It is the API server's own limit, so that no stored object can
/// fail the list that it is in.
pub const MAX_DEPTH: usize = 10_000;

/// A complete part of the object, as JSON text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    /// An element of the top-level `items` array.
    Item(&'a [u8]),
    /// Any other top-level member, including an `items` that is not an array.
    Field {
        /// The member's name, unescaped.
        name: &'a str,
        /// Its value.
        value: &'a [u8],
    },
}

/// Why the bytes cannot be split. The text never quotes them.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScanError {
    /// The punctuation is wrong.
    #[error("invalid JSON: expected {0}")]
    Expected(&'static str),
    /// A piece is over [`MAX_PIECE_BYTES`].
    #[error("a JSON value is larger than the limit of {} MiB", MAX_PIECE_BYTES >> 20)]
    TooLarge,
    /// A piece is nested deeper than [`MAX_DEPTH`].
    #[error("a JSON value is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    BeforeObject,
    BeforeArray,
    BeforeFirstName,
    BeforeName,
    BeforeColon,
    BeforeValue,
    AfterValue,
    BeforeFirstItem,
    BeforeItem,
    AfterItem,
    Inside(Part, ValueEnd),
    Done,
}

#[derive(Clone, Copy)]
enum Part {
    Name,
    Value,
    Item,
}

/// A resumable splitter that holds at most one piece in memory. Discard it after an error.
#[derive(Default)]
pub struct ListScanner {
    state: State,
    /// The name of the member being read.
    name: String,
    /// The start of a piece that began in an earlier chunk.
    partial: Vec<u8>,
    has_items: bool,
    is_bare_array: bool,
    position: usize,
}

impl ListScanner {
    /// A scanner that stands before the opening brace.
    pub fn new() -> Self {
        Self::default()
    }

    /// A scanner for the elements of a top-level array.
    pub(crate) fn for_array() -> Self {
        Self { state: State::BeforeArray, is_bare_array: true, ..Self::default() }
    }

    /// Whether the closing brace has been read. Input that ends before it is truncated.
    pub fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    /// Whether an `items` array has begun, even an empty one.
    pub fn has_items(&self) -> bool {
        self.has_items
    }

    /// How far into the last chunk it got, which after an error is where the error is.
    pub(crate) fn position(&self) -> usize {
        self.position
    }

    /// Hands over each piece that `chunk` completes, and returns how many bytes were consumed:
    /// all of them, unless the object ends earlier.
    pub fn feed<E: From<ScanError>>(
        &mut self,
        chunk: &[u8],
        on_piece: &mut impl FnMut(Piece<'_>) -> Result<(), E>,
    ) -> Result<usize, E> {
        self.feed_with_ends(chunk, &mut |piece, _| on_piece(piece))
    }

    /// Like [`Self::feed`], and also tells where in `chunk` each piece ends.
    pub(crate) fn feed_with_ends<E: From<ScanError>>(
        &mut self,
        chunk: &[u8],
        on_piece: &mut impl FnMut(Piece<'_>, usize) -> Result<(), E>,
    ) -> Result<usize, E> {
        self.position = 0;
        while self.position < chunk.len() && !self.is_done() {
            let rest = &chunk[self.position..];
            let State::Inside(part, value_end) = &mut self.state else {
                self.punctuation(rest[0])?;
                continue;
            };
            let (part, end) = (*part, value_end.find(rest)?);
            let bytes = &rest[..end.unwrap_or(rest.len())];
            if self.partial.len() + bytes.len() > MAX_PIECE_BYTES {
                return Err(ScanError::TooLarge.into());
            }
            self.position += bytes.len();
            match end {
                Some(_) => self.complete(part, bytes, on_piece)?,
                None => self.partial.extend_from_slice(bytes),
            }
        }
        Ok(self.position)
    }

    /// Steps over a byte between pieces, or enters the piece that starts with it.
    fn punctuation(&mut self, byte: u8) -> Result<(), ScanError> {
        use State::*;
        let expected = |what| Err(ScanError::Expected(what));
        self.state = match (self.state, byte) {
            (state, b' ' | b'\t' | b'\r' | b'\n') | (state @ (Inside(..) | Done), _) => state,
            (BeforeObject, b'{') => BeforeFirstName,
            (BeforeObject, _) => return expected("an object"),
            (BeforeArray, b'[') => BeforeFirstItem,
            (BeforeArray, _) => return expected("an array"),
            (BeforeFirstName | AfterValue, b'}') => Done,
            (BeforeFirstName | BeforeName, b'"') => return self.enter(Part::Name, byte),
            (BeforeFirstName | BeforeName, _) => return expected("a name in double quotes"),
            (BeforeColon, b':') => BeforeValue,
            (BeforeColon, _) => return expected("a colon"),
            (BeforeValue, b'[') if self.name == "items" => {
                self.has_items = true;
                BeforeFirstItem
            }
            (BeforeValue, _) => return self.enter(Part::Value, byte),
            (AfterValue, b',') => BeforeName,
            (AfterValue, _) => return expected("a comma or a closing brace"),
            (BeforeFirstItem | AfterItem, b']') if self.is_bare_array => Done,
            (BeforeFirstItem | AfterItem, b']') => AfterValue,
            (BeforeFirstItem | BeforeItem, _) => return self.enter(Part::Item, byte),
            (AfterItem, b',') => BeforeItem,
            (AfterItem, _) => return expected("a comma or a closing bracket"),
        };
        self.position += 1;
        Ok(())
    }

    fn enter(&mut self, part: Part, first_byte: u8) -> Result<(), ScanError> {
        self.state = State::Inside(part, ValueEnd::starting_with(first_byte)?);
        Ok(())
    }

    fn complete<E: From<ScanError>>(
        &mut self,
        part: Part,
        last_bytes: &[u8],
        on_piece: &mut impl FnMut(Piece<'_>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        let value = if self.partial.is_empty() {
            last_bytes
        } else {
            self.partial.extend_from_slice(last_bytes);
            &self.partial
        };
        self.state = match part {
            Part::Name => {
                self.name = serde_json::from_slice(value)
                    .map_err(|_| ScanError::Expected("a valid string as a name"))?;
                State::BeforeColon
            }
            Part::Value => {
                on_piece(Piece::Field { name: &self.name, value }, self.position)?;
                State::AfterValue
            }
            Part::Item => {
                on_piece(Piece::Item(value), self.position)?;
                State::AfterItem
            }
        };
        self.partial.clear();
        Ok(())
    }
}

//! How the rows of a document become bytes, and come back.

use std::fmt::Debug;
use std::io::{self, BufRead, Write};

use kollect_engine::{Envelope, Row};
use serde_json::{Map, Value};

use super::{Format, parse};

/// An encoding of whole documents.
pub(crate) trait Codec: Debug + Send + Sync {
    /// What `{extension}` stands for, with its dot.
    fn extension(&self) -> &str;

    /// Whether documents show their envelope, so that all parts of an export carry one time.
    fn shows_envelope(&self) -> bool;

    /// Whether a person's request rewrites a document whose rows are equal. In Git it does not: a
    /// timestamp alone never makes a commit.
    fn rewrites_on_request(&self) -> bool {
        false
    }

    /// Writes rows that are in export order, without holding the document whole.
    fn write(&self, envelope: &Envelope<'_>, rows: &[Row], out: &mut dyn Write) -> io::Result<()>;

    /// Gives each item to `take`. It also reads what the sink wrote under other settings. A syntax
    /// error has the kind `InvalidData` and quotes no content.
    fn read(&self, input: &mut dyn BufRead, take: &mut dyn FnMut(Value)) -> io::Result<Frame>;
}

/// What a stored document holds besides its items.
#[derive(Debug)]
pub(crate) struct Frame {
    /// Whether it is encoded as the codec that read it would encode it.
    pub(crate) is_alike: bool,
    /// The envelope's fields, if it shows them.
    pub(crate) head: Option<Map<String, Value>>,
}

impl Codec for Format {
    fn extension(&self) -> &str {
        Self::extension(*self)
    }

    fn shows_envelope(&self) -> bool {
        *self == Self::Json
    }

    fn write(
        &self,
        envelope: &Envelope<'_>,
        rows: &[Row],
        mut out: &mut dyn Write,
    ) -> io::Result<()> {
        self.write_rows(envelope, rows, &mut out)
    }

    fn read(&self, input: &mut dyn BufRead, take: &mut dyn FnMut(Value)) -> io::Result<Frame> {
        let parse::Parsed { format, head } = parse::document(input, take)?;
        Ok(Frame { is_alike: format == *self, head: (format == Self::Json).then_some(head) })
    }
}

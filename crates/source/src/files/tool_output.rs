//! Passes over what kubectl and Helm print between manifests.

use std::io::{self, BufRead, Read};

use super::text::Text;
use super::{FileError, Place, Problem};

/// The longest line that is looked at in one piece.
pub(super) const MAX_LINE_BYTES: u64 = 4096;

/// How much text was passed over after a first line.
#[derive(Default)]
pub(super) struct Skipped {
    pub(super) bytes: u64,
    pub(super) lines: u64,
}

/// If `line` is such output, reads to the end of what it begins.
pub(super) fn skip(
    line: &[u8],
    text: &mut Text,
    place: impl Fn() -> Place,
) -> Result<Option<Skipped>, FileError> {
    let line = line.trim_ascii_end();
    if let Some(container) = line.strip_prefix(b"==== START logs for container ") {
        let end = [b"==== END logs for container ", container].concat();
        let skipped = skip_past(&end, text);
        let skipped = skipped.map_err(|error| FileError::of_io(&place().file, error))?;
        return skipped.map(Some).ok_or_else(|| Problem::LogWithoutEnd.at(place()));
    }
    // `helm template oci://…` prints the first two, and an older `kubectl cluster-info dump` the last.
    let has_one_word =
        |start: &[u8]| line.strip_prefix(start).is_some_and(|it| !it.contains(&b' '));
    let is_message = has_one_word(b"Pulled: ")
        || has_one_word(b"Digest: sha256:")
        || line == b"Cluster info dumped to standard output";
    Ok(is_message.then(Skipped::default))
}

/// Reads through the line that ends with `end`. A log need not end with a line break, nor be text.
fn skip_past(end: &[u8], text: &mut Text) -> io::Result<Option<Skipped>> {
    let (mut skipped, mut line) = (Skipped::default(), Vec::new());
    loop {
        let length = text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
        let is_whole = line.ends_with(b"\n");
        skipped.bytes += length as u64;
        skipped.lines += u64::from(is_whole);
        if (is_whole || length == 0) && line.trim_ascii_end().ends_with(end) {
            return Ok(Some(skipped));
        } else if length == 0 {
            return Ok(None);
        }
        let kept = if is_whole { 0 } else { end.len() + "\r".len() };
        line.drain(..line.len().saturating_sub(kept));
    }
}

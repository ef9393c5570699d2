//! Templates for the path of an exported file or object.

/// The path of an export when the sink sets no `pathTemplate`.
pub const DEFAULT_PATH_TEMPLATE: &str = "inventory/{namespace}/{name}{extension}";

/// Linux's limit on a path.
const MAX_PATH_BYTES: usize = 4096;

/// What the placeholders of a path template stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PathValues<'a> {
    /// The cluster label; `default` if blank.
    pub cluster: &'a str,
    /// The inventory's namespace.
    pub namespace: &'a str,
    /// The inventory's name.
    pub name: &'a str,
    /// The inventory's generation.
    pub generation: i64,
    /// The format's extension, with its dot.
    pub extension: &'a str,
}

/// Why a template gives no usable path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PathError {
    /// A lower-case word in braces that stands for nothing.
    #[error(
        "unknown placeholder {{{0}}}; use {{cluster}}, {{namespace}}, {{name}}, {{generation}} \
         or {{extension}}"
    )]
    UnknownPlaceholder(String),
    /// The path is absolute or climbs out of the destination.
    #[error("the path {0:?} leaves the destination; it must not start with `/` or contain `..`")]
    Escapes(String),
    /// The path holds a character that Git or some file system reads as more than text.
    #[error("the path {0:?} must not contain a control character or a backslash")]
    BadCharacter(String),
    /// The path enters a folder that holds Git's or Kollect's own records.
    #[error("the path {0:?} must not enter `.git` or `.kollect`")]
    Reserved(String),
    /// Nothing is left of the path.
    #[error("the path names no file")]
    Empty,
    /// No file system would take the path.
    #[error("the path is longer than {MAX_PATH_BYTES} bytes")]
    TooLong,
}

/// Fills in `template`, or [`DEFAULT_PATH_TEMPLATE`] if it is blank.
///
/// Values are inserted as they are and never expanded again. The result is a relative path with
/// no empty, `.` or `..` segment, outside `.git` and `.kollect`.
pub fn render_path(template: &str, values: &PathValues<'_>) -> Result<String, PathError> {
    let template = non_blank(template).unwrap_or(DEFAULT_PATH_TEMPLATE);
    let mut path = String::new();
    for piece in pieces(template) {
        match piece {
            Piece::Text(text) => path.push_str(text),
            Piece::Word("cluster") => path.push_str(non_blank(values.cluster).unwrap_or("default")),
            Piece::Word("namespace") => path.push_str(values.namespace),
            Piece::Word("name") => path.push_str(values.name),
            Piece::Word("generation") => path.push_str(&values.generation.to_string()),
            Piece::Word("extension") => path.push_str(values.extension),
            Piece::Word(word) if word.bytes().all(|byte| byte.is_ascii_lowercase()) => {
                return Err(PathError::UnknownPlaceholder(word.to_owned()));
            }
            // Existing destinations hold files with such words in their names.
            Piece::Word(word) => path.extend(["{", word, "}"]),
        }
        if path.len() > MAX_PATH_BYTES {
            return Err(PathError::TooLong);
        }
    }
    clean(path)
}

fn non_blank(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// A stretch of a template.
pub(crate) enum Piece<'a> {
    Text(&'a str),
    /// Letters that stood in braces.
    Word(&'a str),
}

/// Splits a template into text and placeholders.
pub(crate) fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut rest = template;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        if let Some(inner) = rest.strip_prefix('{') {
            let after_word = inner.trim_start_matches(|c: char| c.is_ascii_alphabetic());
            let word = &inner[..inner.len() - after_word.len()];
            if let Some(tail) = after_word.strip_prefix('}').filter(|_| !word.is_empty()) {
                rest = tail;
                return Some(Piece::Word(word));
            }
        }
        let start = first.len_utf8();
        let (text, tail) =
            rest.split_at(rest[start..].find('{').map_or(rest.len(), |at| start + at));
        rest = tail;
        Some(Piece::Text(text))
    })
}

/// Checks a path, and drops its empty and `.` segments.
pub(crate) fn clean(path: String) -> Result<String, PathError> {
    let segments: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if path.contains(|c: char| c.is_control() || c == '\\') {
        Err(PathError::BadCharacter(path))
    } else if path.starts_with('/') || segments.contains(&"..") {
        Err(PathError::Escapes(path))
    } else if segments.iter().any(|segment| is_reserved(segment)) {
        Err(PathError::Reserved(path))
    } else if segments.is_empty() {
        Err(PathError::Empty)
    } else {
        Ok(segments.join("/"))
    }
}

/// Whether a segment names `.git` or `.kollect`, also as Windows or macOS would spell it.
fn is_reserved(segment: &str) -> bool {
    let name = segment.split(':').next().unwrap_or(segment).trim_end_matches(['.', ' ']);
    [".git", "git~1", ".kollect"].iter().any(|reserved| name.eq_ignore_ascii_case(reserved))
}

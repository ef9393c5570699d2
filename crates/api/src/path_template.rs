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
    let generation = values.generation.to_string();
    let mut path = String::new();
    for (index, piece) in template.split('{').enumerate() {
        path.extend(match placeholder(piece) {
            _ if index == 0 => ["", piece],
            Some(("cluster", rest)) => [non_blank(values.cluster).unwrap_or("default"), rest],
            Some(("namespace", rest)) => [values.namespace, rest],
            Some(("name", rest)) => [values.name, rest],
            Some(("generation", rest)) => [&generation, rest],
            Some(("extension", rest)) => [values.extension, rest],
            Some((word, _)) if word.bytes().all(|byte| byte.is_ascii_lowercase()) => {
                return Err(PathError::UnknownPlaceholder(word.to_owned()));
            }
            // Existing destinations hold files with other words in braces in their names.
            _ => ["{", piece],
        });
        if path.len() > MAX_PATH_BYTES {
            return Err(PathError::TooLong);
        }
    }
    clean(path)
}

fn non_blank(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

/// Splits what follows a `{` into a placeholder's word and the text after its `}`.
fn placeholder(piece: &str) -> Option<(&str, &str)> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|it| it.is_ascii_alphabetic());
    piece.split_once('}').filter(|(word, _)| is_word(word))
}

/// The first placeholder of a template that is not one of the `known`.
pub(crate) fn unknown_placeholder<'a>(template: &'a str, known: &[&str]) -> Option<&'a str> {
    let mut words = template.split('{').skip(1).filter_map(placeholder).map(|(word, _)| word);
    words.find(|word| !known.contains(word))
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

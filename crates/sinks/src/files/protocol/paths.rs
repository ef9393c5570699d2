//! Turns templates and rows into safe file paths.

use kollect_engine::{Row, SinkError};
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::files::Result;

/// The folder of all ownership records.
pub(crate) const RECORDS: &str = ".kollect";
/// The longest file name: what common file systems allow, less room for a hash.
const LONGEST_NAME: usize = 240;
const HASH_DIGITS: usize = 8;

/// Splits a path into its folder and its last name.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

pub(crate) fn join_path(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// The folders above a path, outermost first, without the root.
pub(super) fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// Replaces each `{name}` for which `value` has something, in one pass, so that a value is never
/// taken for a placeholder.
pub(crate) fn expand(template: &str, mut value: impl FnMut(&str) -> Option<String>) -> String {
    let mut pieces = template.split('{');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.split_once('}').and_then(|(name, rest)| Some((value(name)?, rest))) {
            Some((value, rest)) => text.extend([&value, rest]),
            None => text.extend(["{", piece]),
        }
    }
    text
}

/// Makes a value fit for a file name of at most `limit` bytes.
pub(super) fn sanitise(value: &str, limit: usize) -> String {
    let is_separator = |c: char| matches!(c, '/' | '\\' | ':') || c.is_control();
    let mut clean = String::with_capacity(value.len());
    let mut chars = value.trim().chars().peekable();
    while let Some(c) = chars.next() {
        if is_separator(c) {
            while chars.next_if(|next| is_separator(*next)).is_some() {}
            clean.push('-');
        } else if c == '.' && chars.peek() == Some(&'.') {
            while chars.next_if_eq(&'.').is_some() {}
            clean.push('-');
        } else {
            clean.push(c);
        }
    }
    shorten(clean.trim_matches(['.', '-']), limit)
}

/// Cuts an over-long name and ends it with a hash of the whole, so that two stay apart.
fn shorten(name: &str, limit: usize) -> String {
    if name.len() <= limit {
        return name.to_owned();
    }
    let hash = short_hash(name);
    let kept = &name[..name.floor_char_boundary(limit.saturating_sub(HASH_DIGITS + 1))];
    match kept.trim_end_matches(['.', '-']) {
        "" => hash[..limit.clamp(1, HASH_DIGITS)].to_owned(),
        kept => format!("{kept}-{hash}"),
    }
}

pub(crate) fn short_hash(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..HASH_DIGITS / 2])
}

/// Drops empty names, and shortens those that no file system could check out.
pub(super) fn tidy(path: &str, extension: &str) -> String {
    let names = path.split('/').filter(|name| !matches!(*name, "" | "."));
    let names = names.map(|name| match name.strip_suffix(extension) {
        Some(stem) => shorten(stem, LONGEST_NAME - extension.len()) + extension,
        None => shorten(name, LONGEST_NAME),
    });
    names.collect::<Vec<_>>().join("/")
}

/// The path for a row whose own is taken. It leaves out the UID, so that it outlasts the object.
pub(super) fn alternative(path: &str, extension: &str, row: &Row, attempt: usize) -> String {
    let (object, gvk) = (row.object(), row.gvk());
    let mut identity = format!("{} {} {} {object}", row.target_name(), gvk.group, gvk.kind);
    if attempt > 0 {
        identity += &format!(" {} {attempt}", object.uid());
    }
    let hash = short_hash(&identity);
    let has_extension = |known: &&str| split_path(path).1.ends_with(*known);
    let extension = [extension, ".yaml", ".yml", ".json"].into_iter().find(has_extension);
    let (stem, extension) = path.split_at(path.len() - extension.map_or(0, str::len));
    format!("{stem}-{hash}{extension}")
}

/// Whether a path stays inside the destination and clear of Git's files and the records.
pub(super) fn is_safe(path: &str) -> bool {
    let is_safe_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && !name.trim_end_matches(['.', ' ']).eq_ignore_ascii_case(".git")
            && !name.eq_ignore_ascii_case("git~1")
    };
    path.split('/').all(is_safe_name)
        && path.split('/').next() != Some(RECORDS)
        && !path.contains(|c: char| c.is_control() || c == '\\')
}

pub(super) fn checked(path: String) -> Result<String> {
    if is_safe(&path) {
        return Ok(path);
    }
    Err(SinkError::terminal(format!(
        "the path {path:?} is not allowed: it must name a file outside .git and {RECORDS}, with no \
         \"..\", backslash or control character; change the path template or the cluster label"
    )))
}

/// Stands for a generation in a [`Pattern`]. Unicode reserves it for use inside a program.
pub(super) const ANY_GENERATION: char = '\u{fdd0}';
/// Stands for a part's suffix, or for nothing, in a [`Pattern`].
pub(super) const ANY_PART: char = '\u{fdd1}';

/// Matches a path in any generation and any part.
pub(super) struct Pattern(Regex);

impl Pattern {
    pub(super) fn new(pattern: &str) -> Result<Self> {
        let regex = format!("^{}$", regex::escape(pattern))
            .replace(ANY_GENERATION, "([0-9]+)")
            .replace(ANY_PART, r"(?:\.part-[0-9]+-of-[0-9]+)?");
        let too_long = |_| SinkError::terminal("the path template is too long");
        Regex::new(&regex).map(Self).map_err(too_long)
    }

    /// Matches a path. Gives `None` if it differs, and else its generation if it has one.
    pub(super) fn generation_in(&self, path: &str) -> Option<Option<i64>> {
        self.0.captures(path)?.get(1).map(|digits| digits.as_str().parse()).transpose().ok()
    }
}

//! Chooses what a terminal shows of a table with a line per element.
//!
//! Such a table has many columns, and the last are not the least useful, as `table` takes them to be.

use std::io::{self, IsTerminal};

use unicode_width::UnicodeWidthStr;

/// A column is added only if no cell is then cut to less than this.
const READABLE: usize = 32;
const GAP: usize = 3;

/// How much a column is needed, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    Always,
    Field,
    Attribute,
    /// A list, or what another column says in short.
    Detail,
}

/// On a terminal, shortens digests and removes the columns that have no room, whose headings it
/// gives. The first line is the heading.
pub(super) fn narrow(lines: &mut [Vec<String>], needs: &[Need]) -> Vec<String> {
    let Some(room) = terminal_width() else { return Vec::new() };
    let mut widths = vec![0; needs.len()];
    for (column, cell) in lines.iter_mut().flat_map(|line| line.iter_mut().enumerate()) {
        *cell = short_digests(cell);
        widths[column] = cell.width().min(READABLE).max(widths[column]);
    }
    let mut by_need = Vec::from_iter(0..needs.len());
    by_need.sort_by_key(|column| needs[*column]);
    let (mut shown, mut used) = (vec![false; needs.len()], 0);
    for column in by_need {
        shown[column] = needs[column] == Need::Always || used + widths[column] <= room;
        used += if shown[column] { widths[column] + GAP } else { 0 };
    }
    let mut hidden = lines.iter_mut().map(|line| {
        let mut shown = shown.iter();
        Vec::from_iter(line.extract_if(.., |_| shown.next() == Some(&false)))
    });
    let headings = hidden.next().unwrap_or_default();
    hidden.for_each(drop);
    headings
}

/// Keeps the first digits of each digest, which tell it from others. In an image, that leaves room
/// for the tag.
fn short_digests(cell: &str) -> String {
    let mut parts = cell.split("sha256:");
    let mut short = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let is_digest = part.bytes().take_while(u8::is_ascii_hexdigit).count() == 64;
        if !(is_digest && short.ends_with('@')) {
            short.push_str("sha256:");
        }
        short.extend(if is_digest { [&part[..8], "…", &part[64..]] } else { [part, "", ""] });
    }
    short
}

fn terminal_width() -> Option<usize> {
    let stdout = Some(io::stdout()).filter(IsTerminal::is_terminal)?;
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || terminal_size::terminal_size_of(stdout).map(|(width, _)| width.0.into());
    asked.filter(|columns| *columns > 0).or_else(measured)
}

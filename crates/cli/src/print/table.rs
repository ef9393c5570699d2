//! Aligned columns. A terminal gets what fits it, and a pipe gets everything.

use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::Style;
use super::lines::Lines;

/// In a pipe a longer cell only widens its own line.
const WIDEST_COLUMN: usize = 72;
/// A terminal loses its last columns rather than have all of them cut to less.
pub(super) const NARROWEST_COLUMN: usize = 14;
/// The lines that a list in a cell may take on a terminal.
const TALLEST_CELL: usize = 6;
pub(super) const GAP: usize = 3;

static FITS_TERMINAL: AtomicBool = AtomicBool::new(true);

/// From now on gives a terminal all that a pipe gets.
pub fn keep_tables_whole() {
    FITS_TERMINAL.store(false, Ordering::Relaxed);
}

/// Writes the lines to standard output.
pub(super) fn table(lines: Lines, out: &mut dyn Write) -> io::Result<()> {
    table_keeping(lines, &[], false, out)
}

/// The same, but a column that is marked in `uncut` is shown in full, even if lines then wrap.
/// With `last_goes_below`, the last cell of each line follows it, unless it is empty.
pub(super) fn table_keeping(
    mut lines: Lines,
    uncut: &[bool],
    last_goes_below: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let (mut widths, room, mut hidden) = (lines.widths.clone(), terminal_width(), Vec::new());
    widths.pop_if(|_| last_goes_below);
    match room {
        Some(room) => fit(&mut widths, uncut, room),
        None => widths.iter_mut().for_each(|width| *width = WIDEST_COLUMN.min(*width)),
    }
    lines.each(|index, mut line| {
        let below = line.pop_if(|_| last_goes_below).filter(|it| !it.is_empty());
        if index == 0 {
            hidden.extend(line.iter().skip(widths.len()).map(|&title| title.to_owned()));
        }
        let split = |(cell, width): (&str, &usize)| match room {
            Some(_) => pieces(cell, *width),
            None => vec![cell.to_owned()],
        };
        let cells = Vec::from_iter(line.into_iter().zip(&widths).map(split));
        let level = |level| {
            aligned(cells.iter().map(|cell| cell.get(level).map_or("", |it: &String| it)), &widths)
        };
        let levels = (0..cells.iter().map(Vec::len).max().unwrap_or(0)).map(level);
        levels.chain(below.map(|it| format!("    {it}"))).try_for_each(|text| {
            writeln!(out, "{}", if index == 0 { Style::Heading.paint(&text) } else { text })
        })
    })?;
    warn_of_hidden(&hidden, out)
}

/// Names the columns that a table had no room for, below it.
pub(super) fn warn_of_hidden(hidden: &[String], out: &mut dyn Write) -> io::Result<()> {
    if !hidden.is_empty() {
        out.flush()?;
        let hidden = hidden.join(", ");
        tracing::warn!("no room for {hidden}; to see everything, add `-o wide`");
    }
    Ok(())
}

/// The width that a table must fit, if any.
pub(super) fn terminal_width() -> Option<usize> {
    let stdout = Some(io::stdout())
        .filter(|it| it.is_terminal() && FITS_TERMINAL.load(Ordering::Relaxed))?;
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    let measured = || terminal_size::terminal_size_of(stdout).map(|(width, _)| width.0.into());
    asked.filter(|columns| *columns > 0).or_else(measured)
}

/// Narrows the widest columns first.
fn fit(widths: &mut Vec<usize>, uncut: &[bool], room: usize) {
    let capped = |widths: &[usize], cap: usize| {
        let one = |(at, width): (usize, &usize)| {
            if uncut.get(at) == Some(&true) { *width } else { cap.min(*width) }
        };
        Vec::from_iter(widths.iter().enumerate().map(one))
    };
    let fits = |widths: &[usize], cap| {
        capped(widths, cap).iter().map(|it| it + GAP).sum::<usize>() <= room + GAP
    };
    let has_uncut = uncut.contains(&true);
    while widths.len() > 1 && !has_uncut && !fits(widths, NARROWEST_COLUMN) {
        widths.pop();
    }
    let least = if has_uncut { NARROWEST_COLUMN } else { 1 };
    *widths = capped(widths, (least..=room).rev().find(|cap| fits(widths, *cap)).unwrap_or(least));
}

/// Breaks a cell that is too wide after its commas.
fn pieces(cell: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for piece in cell.split_inclusive(',') {
        let is_full = lines.len() == TALLEST_CELL;
        match lines.last_mut() {
            Some(last) if is_full || last.width() + piece.width() <= width => last.push_str(piece),
            _ => lines.push(piece.to_owned()),
        }
    }
    lines.iter().map(|line| shortened(line, width)).collect()
}

/// Cuts out the middle: it is the end that tells versions and generated names apart.
pub fn shortened(text: &str, width: usize) -> String {
    fn leading(chars: impl Iterator<Item = char>, room: usize) -> Vec<char> {
        let mut used = 0;
        let fits = |c: &char| {
            used += c.width().unwrap_or(0);
            used <= room
        };
        chars.take_while(fits).collect()
    }
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let (head, tail) =
        (leading(text.chars(), room / 3), leading(text.chars().rev(), room - room / 3));
    head.into_iter().chain(['…']).chain(tail.into_iter().rev()).collect()
}

fn aligned<'a>(cells: impl Iterator<Item = &'a str>, widths: &[usize]) -> String {
    let (mut line, mut padding) = (String::new(), 0);
    for (cell, width) in cells.zip(widths) {
        if !cell.is_empty() {
            line.extend(std::iter::repeat_n(' ', std::mem::take(&mut padding)));
            line.push_str(cell);
        }
        padding += width.saturating_sub(cell.width()) + GAP;
    }
    line
}

//! Chooses what a terminal shows of an answer, or of a table with a line per element.
//!
//! Such a table has many columns, and the last are not the least useful, as `table` takes them to be.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::lines::Lines;
use super::table::{GAP, NARROWEST_COLUMN, table, table_keeping, terminal_width, warn_of_hidden};

/// A column is added only if no cell is then cut to less than this.
const READABLE: usize = 32;

/// How much a column is needed, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    /// Always shown, and in full.
    Uncut,
    /// The same, but on a second line if the needed columns do not fit one.
    Below,
    Always,
    Workload,
    Field,
    Attribute,
    /// A list, or what another column says in short.
    Detail,
}

/// Writes a table, and names the columns that had no room.
pub(super) fn table_by_need(
    mut lines: Lines,
    needs: &[Need],
    out: &mut dyn Write,
) -> io::Result<()> {
    let Some(room) = terminal_width() else { return table(lines, out) };
    let mut needs = needs.to_vec();
    let needed = needs.iter().zip(&lines.widths).filter(|(need, _)| **need <= Need::Always);
    if needed.map(|(_, width)| width + GAP).sum::<usize>() <= room + GAP {
        needs.iter_mut().filter(|it| **it == Need::Below).for_each(|it| *it = Need::Uncut);
    }
    let shown = choose(&mut lines, &needs, room)?;
    let (mut narrowed, mut hidden) = (Lines::new(), Vec::new());
    lines.each(|index, line| {
        let (mut cells, mut below) = (Vec::new(), Vec::new());
        for ((cell, need), is_shown) in line.into_iter().zip(&needs).zip(&shown) {
            match need {
                Need::Below => below.push(cell),
                _ if *is_shown => cells.push(shown_text(cell)),
                _ => hidden.extend((index == 0).then(|| cell.to_owned())),
            }
        }
        narrowed.push(cells.into_iter().chain([below.join("  ").into()]))
    })?;
    let uncut = needs
        .iter()
        .zip(shown)
        .filter_map(|(need, is_shown)| is_shown.then_some(*need == Need::Uncut));
    table_keeping(narrowed, &Vec::from_iter(uncut), true, out)?;
    warn_of_hidden(&hidden, out)
}

/// Says of each column whether it has room in the line.
fn choose(lines: &mut Lines, needs: &[Need], room: usize) -> io::Result<Vec<bool>> {
    let (mut widths, mut is_blank) = (vec![0; needs.len()], vec![true; needs.len()]);
    lines.each(|index, line| {
        for ((cell, width), is_blank) in line.into_iter().zip(&mut widths).zip(&mut is_blank) {
            *width = shown_text(cell).width().max(*width);
            *is_blank &= index == 0 || cell == "-";
        }
        Ok(())
    })?;
    let mut by_need = Vec::from_iter((0..needs.len()).filter(|it| needs[*it] != Need::Below));
    by_need.sort_by_key(|&it| (needs[it] > Need::Always && is_blank[it], needs[it]));
    let mut shown = vec![false; needs.len()];
    for column in by_need {
        // The workload is worth cutting the others further.
        let cap = if needs[column] == Need::Workload { NARROWEST_COLUMN } else { READABLE };
        let width =
            |it: usize| if needs[it] == Need::Uncut { widths[it] } else { cap.min(widths[it]) };
        let used: usize = (0..needs.len()).filter(|it| shown[*it]).map(|it| width(it) + GAP).sum();
        shown[column] = needs[column] <= Need::Always || used + width(column) <= room;
    }
    Ok(shown)
}

fn shown_text(cell: &str) -> Cow<'_, str> {
    short_digest(cell).map_or(cell.into(), Cow::Owned)
}

/// Keeps the first digits of a digest, which tell it from others. After a tag it keeps none, as a
/// cell that is cut shows only its end.
fn short_digest(cell: &str) -> Option<String> {
    let (start, digits) = cell.rsplit_once("sha256:")?;
    let has_tag = start.ends_with('@') && start.rsplit('/').next()?.contains(':');
    (digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| {
        if has_tag { format!("{start}…") } else { format!("{start}sha256:{}…", &digits[..8]) }
    })
}

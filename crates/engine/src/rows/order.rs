//! Merges the rows of several targets into the order of an export.

use std::iter::Peekable;

use super::Row;

/// Iterates by `targetNamespace`, then target, then object. A cluster target's rows have the
/// namespaces of their objects, so such targets take turns.
#[derive(Clone)]
pub(super) struct InExportOrder<'a, Rows: Iterator<Item = &'a Row>> {
    /// In the order of the targets' names.
    targets: Vec<Peekable<Rows>>,
    /// The target whose turn it is, and for which namespace.
    turn: Option<(&'a str, usize)>,
}

impl<'a, Rows: Iterator<Item = &'a Row>> InExportOrder<'a, Rows> {
    pub fn of(targets: impl Iterator<Item = Rows>) -> Self {
        Self { targets: targets.map(Iterator::peekable).collect(), turn: None }
    }
}

impl<'a, Rows: Iterator<Item = &'a Row>> Iterator for InExportOrder<'a, Rows> {
    type Item = &'a Row;

    fn next(&mut self) -> Option<&'a Row> {
        if let Some((namespace, index)) = self.turn
            && let Some(row) =
                self.targets[index].next_if(|row| row.target_namespace() == namespace)
        {
            return Some(row);
        }
        let heads = self.targets.iter_mut().map(|rows| rows.peek().copied()).enumerate();
        self.turn = heads.filter_map(|(index, row)| Some((row?.target_namespace(), index))).min();
        self.targets[self.turn?.1].next()
    }
}

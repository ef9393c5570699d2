//! The parts into which the Go operator split a large export.
//!
//! It stored them under the inventory names `<name>.part-0001-of-0002`. A sink's first comparison
//! moves their rows to the inventory's own name. Readers leave their rows out.

use kollect_engine::{Destination, SinkError};

/// The suffix of a part's name, as a regular expression.
pub(crate) const PART_SUFFIX: &str = "^[.]part-[0-9]{4,}-of-[0-9]{4,}$";

/// Which rows a statement is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Those of the binding's cluster label and inventory.
    Own,
    /// Also those in the inventory's parts.
    WithParts,
}

/// The inventory of which `name` is a part, if it is one.
pub(crate) fn without_part(name: &str) -> Option<&str> {
    let (whole, suffix) = name.rsplit_once(".part-")?;
    let (index, total) = suffix.split_once("-of-")?;
    let is_number = |text: &str| text.len() >= 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    (is_number(index) && is_number(total)).then_some(whole)
}

/// Fails for an inventory that is named like a part, since another would take over its rows.
pub(crate) fn refuse_part_name(destination: &Destination) -> Result<(), SinkError> {
    without_part(&destination.inventory_name).map_or(Ok(()), |whole| {
        Err(SinkError::terminal(format!(
            "rows stored under {} count as a part of inventory {whole}; rename the inventory",
            destination.inventory_name
        )))
    })
}

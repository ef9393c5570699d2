//! What a spreadsheet would run rather than show.

/// Whether a spreadsheet takes a CSV cell for a formula, unless an apostrophe is put before it.
pub fn looks_like_formula(cell: &str) -> bool {
    cell.trim_start().starts_with(['=', '+', '-', '@']) || cell.starts_with(['\t', '\r'])
}

//! Says on standard error what an answer covers.

use std::process::ExitCode;

use kollect_answers::AnswerCoverage;

use super::{Level, note};

/// Prints what is missing, if asked the first cause of that, and the notes. Each follows `prefix`.
pub fn report(prefix: &str, coverage: &AnswerCoverage, with_cause: bool) {
    let missing = coverage.summary().map(|it| format!("Not whole: {prefix}{it}"));
    let cause = coverage.first_cause().filter(|_| with_cause).map(|it| format!("  {it}"));
    let notes = coverage.notes.iter().map(|it| format!("Note: {prefix}{it}"));
    missing.into_iter().chain(cause).chain(notes).for_each(|line| note(Level::Info, &line));
}

/// 0 for a whole answer, and 1 for one that is not.
pub fn exit_code(coverage: &AnswerCoverage) -> ExitCode {
    ExitCode::from(u8::from(!coverage.is_whole()))
}

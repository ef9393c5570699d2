//! A bounded collection of warnings.

const MAX_LINES: usize = 100;

/// Keeps the first warnings and counts the rest, since one mistake can repeat for every object.
#[derive(Default)]
pub(super) struct Warnings {
    lines: Vec<String>,
    left_out: u64,
}

impl Warnings {
    pub(super) fn push(&mut self, line: String) {
        if self.lines.len() < MAX_LINES {
            self.lines.push(line);
        } else {
            self.left_out += 1;
        }
    }

    pub(super) fn into_lines(mut self) -> Vec<String> {
        if self.left_out > 0 {
            self.lines.push(format!("{} more warnings are not shown", self.left_out));
        }
        self.lines
    }
}

//! Go's syntax for durations, which both manifests and CEL use.
//!
//! jiff's parser is stricter: it refuses `.5s`, `1.5h30m` and units in any other order.

/// Later digits are worth far less than a nanosecond in any unit.
const FRACTION_DIGITS: usize = 20;

/// The nanoseconds in a text such as `1h30m` or `-1.5s`, or `None` if it is not a duration.
///
/// Go allows only what fits in an `i64`. The caller checks that: a larger result is not exact.
pub fn parse_go_duration(text: &str) -> Option<i128> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total: i128 = 0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        total = total.saturating_add(nanoseconds(number, unit)?);
        if tail.is_empty() {
            return Some(if text.starts_with('-') { -total } else { total });
        }
        rest = tail;
    }
}

/// The value of one term. `number` holds only digits and dots.
fn nanoseconds(number: &str, unit: &str) -> Option<i128> {
    let unit = match unit {
        "ns" => 1,
        "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
        "ms" => 1_000_000,
        "s" => 1_000_000_000,
        "m" => 60_000_000_000,
        "h" => 3_600_000_000_000,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
        return None;
    }
    let whole = if whole.is_empty() { 0 } else { whole.parse().unwrap_or(u64::MAX) };
    let digits = fraction.bytes().take(FRACTION_DIGITS).map(|digit| i128::from(digit - b'0'));
    let (parts, scale) = digits.fold((0, 1), |(parts, scale), d| (parts * 10 + d, scale * 10));
    Some(i128::from(whole) * unit + parts * unit / scale)
}

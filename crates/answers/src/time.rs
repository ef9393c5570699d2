//! The times that `--at` and `@` take, and the durations of `--max-age`.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, SpanRelativeTo, Timestamp, Zoned};

/// Reads a time in the past. One without an offset is local. A duration counts back from now.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let ago = |span: Span| Zoned::now().checked_sub(span.abs()).ok().map(|then| then.timestamp());
    let local = |time: DateTime| TimeZone::system().to_timestamp(time).ok();
    let parsed = match text {
        "now" => Some(Timestamp::now()),
        "yesterday" => ago(Span::new().days(1)),
        _ => (text.parse().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| ago(text.parse().ok().filter(|_| !text.contains(':'))?)),
    };
    match parsed {
        Some(time) if time > Timestamp::now() => Err(format!("{text} is in the future")),
        Some(time) => Ok(time),
        None => Err(format!(
            "{text:?} is not a time; write 2026-03-01T14:30:00Z, '2026-03-01 14:30' for local \
             time, or how long ago, as in 90m or 2d"
        )),
    }
}

/// Reads a duration, in which a day has 24 hours.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let exact = |span: Span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok();
    let duration = text.trim().parse().ok().and_then(exact).and_then(|it| it.try_into().ok());
    duration.ok_or_else(|| format!("{text:?} is not a duration; write 90s, 15m, 1h or 2d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_of_day_is_not_taken_for_a_duration() {
        assert!(parse("14:30:00").is_err() && parse("9999-01-01").is_err());
        assert_eq!(parse("2020-03-01T14:30:00+01:00").unwrap().as_second(), 1_583_069_400);
        let then = parse("90m ago").unwrap();
        assert_eq!(Timestamp::now().duration_since(then).as_mins(), 90);
    }
}

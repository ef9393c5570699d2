//! The times that `--at` and `@` take, and the durations of `--max-age`.

use std::time::Duration;

use jiff::civil::{Date, DateTime, Time};
use jiff::{Span, SpanRelativeTo, Timestamp, Zoned};

/// Reads a time in the past. One without an offset is local. A duration counts back from now, and
/// a time of day is the latest such time.
pub fn parse(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    match read(text, &Zoned::now()) {
        Some(time) if time > Timestamp::now() => Err(format!("{text} is in the future")),
        Some(time) => Ok(time),
        None => Err(format!(
            "{text:?} is not a time; write 2026-03-01T14:30:00Z, '2026-03-01 14:30' or 14:30 for \
             local time, or how long ago, as in 90m or 2d"
        )),
    }
}

/// Whether the text is a time, be it in the future.
pub fn is_time(text: &str) -> bool {
    read(text.trim(), &Zoned::now()).is_some()
}

fn read(text: &str, now: &Zoned) -> Option<Timestamp> {
    let ago = |span: Span| now.checked_sub(span.abs()).ok().map(|then| then.timestamp());
    let local = |time: DateTime| now.time_zone().to_timestamp(time).ok();
    let of_day = |format| Time::strptime(format, text).ok();
    match text {
        "now" => Some(now.timestamp()),
        "yesterday" => ago(Span::new().days(1)),
        _ => (text.parse().ok())
            .or_else(|| local(text.parse().ok()?))
            .or_else(|| latest(of_day("%H:%M").or(of_day("%H:%M:%S"))?, now))
            .or_else(|| ago(text.parse().ok().filter(|_| !text.contains(':'))?)),
    }
}

/// When the clocks last showed this time. On the day that they change, they skip or repeat an hour.
fn latest(time: Time, now: &Zoned) -> Option<Timestamp> {
    let on = |day: Date| {
        let either = now.time_zone().to_ambiguous_zoned(day.to_datetime(time));
        [either.clone().later(), either.earlier()]
    };
    let mut candidates = now.date().series(Span::new().days(-1)).take(3).flat_map(on).flatten();
    candidates.find(|then| then.time() == time && then <= now).map(|then| then.timestamp())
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
    fn a_time_of_day_is_the_latest_that_is_not_in_the_future() {
        let zone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        for (now, text, expected) in [
            ("2026-01-10T13:00:00Z", "14:00", "2026-01-10T13:00:00Z"),
            ("2026-01-10T13:00:00Z", "14:00:30", "2026-01-09T13:00:30Z"),
            ("2026-01-10T23:30:00Z", "0:05", "2026-01-10T23:05:00Z"),
            ("2026-03-29T12:00:00Z", "02:30", "2026-03-28T01:30:00Z"),
            ("2026-10-25T01:15:00Z", "02:30", "2026-10-25T00:30:00Z"),
            ("2026-10-25T12:00:00Z", "02:30", "2026-10-25T01:30:00Z"),
        ] {
            let now = now.parse::<Timestamp>().unwrap().to_zoned(zone.clone());
            assert_eq!(read(text, &now).unwrap().to_string(), expected, "{text} at {now}");
        }
    }

    #[test]
    fn other_times_are_absolute_or_count_back() {
        assert!(parse("25:00").is_err() && parse("14").is_err() && parse("9999-01-01").is_err());
        assert_eq!(parse("2020-03-01T14:30:00+01:00").unwrap().as_second(), 1_583_069_400);
        let then = parse("90m ago").unwrap();
        assert_eq!(Timestamp::now().duration_since(then).as_mins(), 90);
    }
}

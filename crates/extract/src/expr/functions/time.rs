//! Timestamps and durations. There is no clock, so a row depends only on its object.

use jiff::civil::DateTime;

use super::{Fault, Function, Outcome, fault, global, method};
use crate::expr::value::{Timestamp, Val};
use crate::limits::Budget;
use crate::parse_go_duration;

const SECOND: i64 = 1_000_000_000;
/// The steps charged for reading a zone's rules.
const ZONE_STEPS: usize = 500;

pub(super) const FUNCTIONS: &[Function] = &[
    global("timestamp", 1..=1, |args, _| match &args[0] {
        Val::Timestamp(time) => Ok(Val::Timestamp(*time)),
        Val::Int(seconds) => Ok(Val::Timestamp(Timestamp::from_unix_seconds(*seconds)?)),
        other => Ok(Val::Timestamp(Timestamp::parse(other.as_str()?)?)),
    }),
    global("duration", 1..=1, |args, _| match &args[0] {
        Val::Duration(nanos) => Ok(Val::Duration(*nanos)),
        other => parse_go_duration(other.as_str()?)
            .and_then(|nanos| nanos.try_into().ok().map(Val::Duration))
            .ok_or_else(|| fault("the string is not a duration such as `1h30m`")),
    }),
    method("getFullYear", 0..=1, |args, budget| part(args, budget, |time| time.year())),
    method("getMonth", 0..=1, |args, budget| part(args, budget, |time| time.month() - 1)),
    method("getDate", 0..=1, |args, budget| part(args, budget, |time| time.day())),
    method("getDayOfMonth", 0..=1, |args, budget| part(args, budget, |time| time.day() - 1)),
    method("getDayOfYear", 0..=1, |args, budget| part(args, budget, |time| time.day_of_year() - 1)),
    method("getDayOfWeek", 0..=1, |args, budget| {
        part(args, budget, |time| time.weekday().to_sunday_zero_offset())
    }),
    method("getHours", 0..=1, |args, budget| match args {
        [Val::Duration(nanos)] => Ok(Val::Int(nanos / (3600 * SECOND))),
        _ => part(args, budget, |time| time.hour()),
    }),
    method("getMinutes", 0..=1, |args, budget| match args {
        [Val::Duration(nanos)] => Ok(Val::Int(nanos / (60 * SECOND))),
        _ => part(args, budget, |time| time.minute()),
    }),
    method("getSeconds", 0..=1, |args, budget| match args {
        [Val::Duration(nanos)] => Ok(Val::Int(nanos / SECOND)),
        _ => part(args, budget, |time| time.second()),
    }),
    method("getMilliseconds", 0..=1, |args, budget| match args {
        [Val::Duration(nanos)] => Ok(Val::Int(nanos % SECOND / 1_000_000)),
        _ => part(args, budget, |time| time.millisecond()),
    }),
];

fn part<'a, T: Into<i64>>(
    args: &[Val<'a>],
    budget: &mut Budget,
    get: fn(DateTime) -> T,
) -> Outcome<Val<'a>> {
    let local = match args {
        [Val::Timestamp(time)] => time.utc(),
        [Val::Timestamp(time), Val::String(zone)] => {
            budget.step(ZONE_STEPS)?;
            let unknown =
                || fault("unknown time zone; write one such as `Europe/Berlin` or `+05:30`");
            time.at_offset(time.offset_in(zone).ok_or_else(unknown)?)
        }
        _ => return Err(Fault::Mismatch),
    };
    Ok(Val::Int(get(local).into()))
}

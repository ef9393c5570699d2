use std::time::Duration;

use kollect_api::{DurationError, GoDuration};

#[test]
fn go_syntax_is_read_and_written_in_its_shortest_form() {
    for (text, nanoseconds, written) in [
        ("0", 0, "0s"),
        ("-0s", 0, "0s"),
        ("+30s", 30_000_000_000, "30s"),
        ("1h30m0s", 5_400_000_000_000, "1h30m"),
        ("1.5h", 5_400_000_000_000, "1h30m"),
        ("30s1h", 3_630_000_000_000, "1h30s"),
        (".5s", 500_000_000, "500ms"),
        ("1.s", 1_000_000_000, "1s"),
        ("1005ms", 1_005_000_000, "1.005s"),
        ("1µs1μs1us1ns", 3_001, "3.001us"),
        ("0.9999999999999999999999999999999999999999ns", 0, "0s"),
        ("9223372036854775807ns", i64::MAX as u128, "2562047h47m16.854775807s"),
    ] {
        let duration: GoDuration = text.parse().unwrap();
        assert_eq!((duration.get().as_nanos(), &*duration.to_string()), (nanoseconds, written));
    }
}

#[test]
fn what_is_not_a_duration_is_refused() {
    for text in ["", "-", "30", "s", ".s", "1d", "1 s", " 1s", "1S", "1.2.3s", "1h-1m", "1e3s", "é"]
    {
        assert_eq!(text.parse::<GoDuration>(), Err(DurationError::Syntax), "{text:?}");
    }
    assert_eq!("-1ns".parse::<GoDuration>(), Err(DurationError::Negative));
    for text in ["9223372036854775808ns", "2562047h1h", &format!("{}h", "9".repeat(60))] {
        assert_eq!(text.parse::<GoDuration>(), Err(DurationError::TooLong), "{text:?}");
    }
}

#[test]
fn any_duration_reads_back_exactly() {
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..2000 {
        let duration = GoDuration::from(Duration::from_nanos(rng.u64(..) >> rng.u32(1..64)));
        assert_eq!(duration.to_string().parse(), Ok(duration));
    }
}

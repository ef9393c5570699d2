//! The series that Prometheus' own clients give about their process. Most need Linux's `/proc`.

use std::fs;
use std::sync::atomic::AtomicU64;

use jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;

use super::series::{Series, labels};

/// The unit of CPU times in `/proc`: `USER_HZ`, which Linux fixes whatever the kernel's real tick.
const TICKS_PER_SECOND: f64 = 100.0;

pub(super) fn describe(current: &mut Series, started: Timestamp) {
    let version = labels([("version", env!("CARGO_PKG_VERSION"))]);
    current.gauges("kollect_build_info", "1, with the version").get_or_create(&version).set(1.0);

    let read = |file| fs::read_to_string(format!("/proc/self/{file}")).unwrap_or_default();
    if let Some(seconds) = cpu_seconds(&read("stat")) {
        let counter = Counter::<f64, AtomicU64>::default();
        current.add("process_cpu_seconds", "User and system CPU time", counter).inc_by(seconds);
    }
    let status = read("status");
    let bytes = |field| number_after(&status, field).map(|kibibytes| kibibytes * 1024.0);
    let open_files = fs::read_dir("/proc/self/fd").ok().map(|entries| entries.count() as f64);
    let most_files = number_after(&read("limits"), "Max open files");
    let started = Some(started.as_duration().as_secs_f64());
    for (name, help, value) in [
        ("process_start_time_seconds", "When the process started", started),
        ("process_resident_memory_bytes", "Resident memory", bytes("VmRSS:")),
        ("process_virtual_memory_bytes", "Virtual memory", bytes("VmSize:")),
        ("process_open_fds", "Open file descriptors", open_files),
        ("process_max_fds", "The limit on open file descriptors", most_files),
    ] {
        if let Some(value) = value {
            current.gauge(name, help).set(value);
        }
    }
}

fn cpu_seconds(stat: &str) -> Option<f64> {
    // The second field is the program's name, which may hold anything. The times are 14 and 15.
    let (_, from_the_third) = stat.rsplit_once(')')?;
    let times = from_the_third.split_whitespace().skip(11).take(2);
    times.map(|ticks| Some(ticks.parse::<f64>().ok()? / TICKS_PER_SECOND)).sum()
}

fn number_after(text: &str, start: &str) -> Option<f64> {
    text.lines().find_map(|line| line.strip_prefix(start))?.split_whitespace().next()?.parse().ok()
}

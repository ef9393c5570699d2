//! Finds what tests need outside the checkout, and says so when it is missing.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread;

/// A program from `scripts/install-test-servers`, else from `PATH`.
///
/// When it is missing, the calling test is reported as skipped. It fails instead with
/// `KOLLECT_REQUIRE_PROGRAMS=true`, which `scripts/test` sets, or with `CI=true`.
pub fn program(name: &str) -> Option<PathBuf> {
    let search_path = env::var_os("PATH").unwrap_or_default();
    let folders = install_prefix().map(|prefix| prefix.join("bin")).into_iter();
    folders
        .chain(env::split_paths(&search_path))
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .or_else(|| {
            let reason = format!("{name} is not installed; run scripts/install-test-servers");
            assert!(!is_true("KOLLECT_REQUIRE_PROGRAMS"), "{reason}");
            skip(&reason)
        })
}

/// The Go operator's schemas and samples, in `../shared/compat` beside the checkout.
///
/// When they are missing, reports the calling test as skipped, or panics if `CI=true`.
pub fn compat_dir() -> Option<PathBuf> {
    let workspace = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let folder = workspace.parent().unwrap_or(workspace).join("shared/compat");
    if folder.is_dir() {
        return Some(folder);
    }
    skip(&format!("the compatibility data is missing; put it in {}", folder.display()))
}

/// The folder that `scripts/install-test-servers` installs into.
pub fn install_prefix() -> Option<PathBuf> {
    let folder = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    folder("KOLLECT_TESTBED").or_else(|| {
        let cache = folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache")))?;
        Some(cache.join("kollect/testbed"))
    })
}

fn is_true(variable: &str) -> bool {
    env::var(variable).is_ok_and(|value| value == "true")
}

fn skip(reason: &str) -> Option<PathBuf> {
    assert!(!is_true("CI"), "{reason}");
    let line = format!("skipped {}: {reason}\n", thread::current().name().unwrap_or("a test"));
    // The test harness would capture `eprintln!`, and hide it because the test passes.
    let _ = io::stderr().write_all(line.as_bytes());
    None
}

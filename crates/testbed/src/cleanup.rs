//! Cleans up after this process, also when it is killed or holds a server in a `static`.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use tempfile::TempDir;

/// A new temporary folder. It is deleted when it is dropped, or else after this process has ended.
pub fn temp_dir(name: &str) -> TempDir {
    static ROOT: LazyLock<(PathBuf, Child)> = LazyLock::new(|| {
        let root = TempDir::with_prefix("kollect-").unwrap().keep();
        // A server that is still ending may add a file to a folder that is being deleted.
        let deleter =
            run_at_exit(r#"for _ in 1 2 3; do sleep 1; rm -rf "$0" && break; done"#, &root);
        (root, deleter)
    });
    TempDir::with_prefix_in(format!("{name}-"), &ROOT.0).unwrap()
}

/// Starts a shell that runs `script`, with `argument` as `$0`, once its input closes. That happens
/// however this process ends.
pub(crate) fn run_at_exit(script: &str, argument: impl AsRef<OsStr>) -> Child {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", &format!("read -r _; {script}")]).arg(argument);
    // In a process group of its own, it survives Ctrl-C.
    shell.process_group(0).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.spawn().expect("sh starts")
}

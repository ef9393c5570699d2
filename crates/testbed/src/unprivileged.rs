//! Runs Postgres, which refuses to be root, whoever runs the tests.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::command::try_run;

const NOBODY: u32 = 65534;

/// A way to run the programs of one installation as someone other than root.
#[derive(Debug)]
pub(crate) enum Unprivileged {
    /// The tests do not run as root.
    CurrentUser { bin: PathBuf },
    /// Root appears under another ID, and can still read an installation in its home folder.
    UserNamespace { bin: PathBuf },
    /// Where user namespaces are off, as in most containers.
    Nobody { bin: PathBuf },
}

impl Unprivileged {
    /// Picks a way to run the programs in `bin`, with their data in the temporary `folder`.
    pub(crate) fn choose(bin: &Path, folder: &Path) -> Self {
        if !rustix::process::geteuid().is_root() {
            Self::CurrentUser { bin: bin.to_owned() }
        } else if try_run(unshare().arg("true"), "").is_ok() {
            Self::UserNamespace { bin: bin.to_owned() }
        } else {
            Self::nobody(bin, folder)
        }
    }

    fn nobody(bin: &Path, folder: &Path) -> Self {
        let in_place = Self::Nobody { bin: bin.to_owned() };
        in_place.hand_over(folder);
        if try_run(in_place.command("postgres").arg("--version"), "").is_ok() {
            return in_place;
        }
        let (prefix, copy) = (bin.parent().unwrap(), folder.join("installation"));
        for part in ["bin", "lib", "share"] {
            link_tree(&prefix.join(part), &copy.join(part));
        }
        Self::Nobody { bin: copy.join("bin") }
    }

    pub(crate) fn command(&self, program: &str) -> Command {
        match self {
            Self::CurrentUser { bin } => Command::new(bin.join(program)),
            Self::UserNamespace { bin } => {
                let mut command = unshare();
                command.arg(bin.join(program));
                command
            }
            Self::Nobody { bin } => {
                let mut command = Command::new(bin.join(program));
                command.uid(NOBODY).gid(NOBODY);
                command
            }
        }
    }

    /// Makes a file or folder private to the user who runs the programs.
    pub(crate) fn hand_over(&self, path: &Path) {
        let mode = if path.is_dir() { 0o700 } else { 0o600 };
        fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
        if matches!(self, Self::Nobody { .. }) {
            chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

fn unshare() -> Command {
    let mut command = Command::new("unshare");
    command.args(["--user", &format!("--map-user={NOBODY}"), &format!("--map-group={NOBODY}")]);
    command
}

fn link_tree(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let entry = entry.unwrap();
        let (source, target) = (entry.path(), to.join(entry.file_name()));
        let file_type = entry.file_type().unwrap();
        if file_type.is_dir() {
            link_tree(&source, &target);
        } else if file_type.is_symlink() {
            symlink(fs::read_link(source).unwrap(), target).unwrap();
        } else if fs::hard_link(&source, &target).is_err() {
            fs::copy(source, target).unwrap();
        }
    }
}

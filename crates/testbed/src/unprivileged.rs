//! Runs Postgres, which refuses to be root, whoever runs the tests.
//!
//! Its installation may be in root's home folder, which other users cannot read, and a conda
//! build does not work from a copy. So it gets another user ID, but keeps root's access to files.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::Path;
use std::process::Command;

use crate::command::try_run;

const NOBODY: u32 = 65534;

/// A way to run a program as someone other than root.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unprivileged {
    /// The tests do not run as root.
    CurrentUser,
    /// Root appears under another ID.
    UserNamespace,
    /// Where user namespaces are off, as in most containers.
    Nobody,
}

impl Unprivileged {
    pub(crate) fn choose() -> Self {
        if !rustix::process::geteuid().is_root() {
            return Self::CurrentUser;
        }
        [Self::UserNamespace, Self::Nobody]
            .into_iter()
            .find(|way| try_run(&mut way.command(Path::new("true")), "").is_ok())
            .expect("as root, Postgres needs a working unshare or setpriv; run as another user")
    }

    pub(crate) fn command(self, program: &Path) -> Command {
        let wrapper = match self {
            Self::CurrentUser => return Command::new(program),
            Self::UserNamespace => {
                format!("unshare --user --map-user={NOBODY} --map-group={NOBODY}")
            }
            Self::Nobody => format!(
                "setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups \
                 --inh-caps=+dac_override --ambient-caps=+dac_override \
                 --securebits=+no_setuid_fixup"
            ),
        };
        let mut words = wrapper.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).arg(program);
        command
    }

    /// Makes a file private to the user who runs the programs.
    pub(crate) fn hand_over(self, file: &Path) {
        fs::set_permissions(file, fs::Permissions::from_mode(0o600)).unwrap();
        if self == Self::Nobody {
            chown(file, Some(NOBODY), Some(NOBODY)).unwrap();
        }
    }
}

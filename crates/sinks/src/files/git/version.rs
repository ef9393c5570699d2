//! Refuses a `git` that would silently ignore settings on which safety rests.

use std::sync::OnceLock;

use kollect_engine::SinkError;

use super::command::{is_name, isolated};
use super::process::Children;
use super::remote::Remote;
use super::settings::Settings;
use crate::files::Result;

/// The first `git` that takes configuration, and so a token, from the environment.
const OLDEST: (u32, u32) = (2, 31);
/// The first `git` that can be held to the addresses that the guard has checked.
const OLDEST_THAT_PINS: (u32, u32) = (2, 37);

static INSTALLED: OnceLock<(u32, u32)> = OnceLock::new();

pub(super) fn check(settings: &Settings, children: &Children) -> Result<()> {
    let needed = match &settings.remote {
        Remote::Http { host, .. } if is_name(host) && !settings.permissions.ambient_config => {
            OLDEST_THAT_PINS
        }
        Remote::Http { .. } | Remote::Ssh { .. } => OLDEST,
        Remote::Local(_) => return Ok(()),
    };
    let installed = match INSTALLED.get() {
        Some(installed) => *installed,
        None => {
            let said = children.run(isolated().arg("version"))?.stdout;
            let mut numbers = said.split([' ', '.']).filter_map(|word| word.trim().parse().ok());
            let found = numbers.next().zip(numbers.next());
            let found =
                found.ok_or_else(|| SinkError::transient("git does not tell its version"))?;
            *INSTALLED.get_or_init(|| found)
        }
    };
    if installed < needed {
        return Err(SinkError::terminal(format!(
            "this sink needs git {}.{} or later, and {}.{} is installed",
            needed.0, needed.1, installed.0, installed.1
        )));
    }
    Ok(())
}

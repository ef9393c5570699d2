//! Creates a missing repository on this machine.

use std::fs;
use std::path::Path;

use kollect_engine::SinkError;
use tempfile::TempDir;

use super::command::isolated;
use super::process::Children;
use super::settings::Settings;
use crate::files::Result;

/// The path of a local repository that does not exist yet and may be created.
pub(super) fn creatable(settings: &Settings) -> Option<&Path> {
    settings.managed_repository().filter(|path| settings.may_create && is_vacant(path))
}

fn is_vacant(path: &Path) -> bool {
    !path.exists() || fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none())
}

/// Makes a bare repository whose `HEAD` is the sink's branch.
pub(super) fn create(path: &Path, branch: &str, children: &Children) -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| {
        SinkError::terminal(format!("cannot create the repository {}: {cause}", path.display()))
    };
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(|error| failed(&error))?;
    // Made aside and moved into place, so that no other sink ever sees half of it.
    let aside = TempDir::with_prefix_in(".kollect-", parent).map_err(|error| failed(&error))?;
    let new = aside.path().join("repository");
    let init = ["init", "--quiet", "--bare", "--template=", "--initial-branch", branch];
    let made = children.run(isolated().args(init).arg(&new))?;
    if !made.succeeded {
        return Err(failed(&made.stderr.trim()));
    }
    match fs::rename(new, path) {
        Err(error) if is_vacant(path) => Err(failed(&error)),
        _ => Ok(()),
    }
}

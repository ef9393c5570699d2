//! A Git remote in a temporary folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::command::{remove_variables, run, try_run};
use crate::temp_dir;

const MAIN: &str = "refs/heads/main";

/// A bare repository whose default branch is `main`. The user's Git settings do not apply.
#[derive(Debug)]
pub struct GitRepo {
    folder: TempDir,
    path: PathBuf,
}

impl GitRepo {
    /// Creates a repository without commits.
    pub fn bare() -> Self {
        let folder = temp_dir("git");
        let path = folder.path().join("remote.git");
        run(git_in(folder.path()).args(["init", "--bare", "--initial-branch=main"]).arg(&path));
        // Else every push would start a process to look for garbage, and wait for the disk.
        let config = fs::read_to_string(path.join("config")).unwrap();
        fs::write(
            path.join("config"),
            config + "[receive]\nautogc = false\n[core]\nfsync = none\n",
        )
        .unwrap();
        Self { folder, path }
    }

    /// Its `file://` URL.
    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    /// Its folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs git in the repository and gives its trimmed output. Panics if it fails.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        run(git_in(&self.path).args(arguments)).trim().to_owned()
    }

    /// The exact content of a file on `main`.
    pub fn file(&self, path: &str) -> Option<String> {
        try_run(git_in(&self.path).args(["cat-file", "blob", &format!("{MAIN}:{path}")]), "").ok()
    }

    /// The paths of all files on `main`, sorted.
    pub fn files(&self) -> Vec<String> {
        if !self.has_main() {
            return Vec::new();
        }
        let listing = run(git_in(&self.path).args(["ls-tree", "-r", "-z", "--name-only", MAIN]));
        listing.split_terminator('\0').map(str::to_owned).collect()
    }

    /// The number of commits on `main`.
    pub fn commit_count(&self) -> usize {
        if !self.has_main() {
            return 0;
        }
        self.git(&["rev-list", "--count", MAIN]).parse().unwrap()
    }

    /// Pushes a commit to `main` that writes a file, or with `None` removes it, as a person would.
    pub fn commit_file(&self, path: &str, content: Option<&str>) {
        let clone = TempDir::new_in(self.folder.path()).unwrap();
        let git = |arguments: &[&str]| run(git_in(clone.path()).args(arguments));
        git(&["clone", &self.url(), "."]);
        let file = clone.path().join(path);
        match content {
            Some(content) => {
                fs::create_dir_all(file.parent().unwrap()).unwrap();
                fs::write(file, content).unwrap();
            }
            None => fs::remove_file(file).unwrap(),
        }
        git(&["add", "--all", "--force"]);
        git(&["commit", "--message", &format!("Edit {path} by hand")]);
        git(&["push", "origin", &format!("HEAD:{MAIN}")]);
    }

    fn has_main(&self) -> bool {
        self.path.join(MAIN).is_file() || !self.git(&["for-each-ref", MAIN]).is_empty()
    }
}

fn git_in(folder: &Path) -> Command {
    let mut command = Command::new("git");
    remove_variables(&mut command, "GIT_");
    command
        .current_dir(folder)
        .env("HOME", "/dev/null")
        .env_remove("XDG_CONFIG_HOME")
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=A Person", "-c", "user.email=person@example.com"]);
    command
}

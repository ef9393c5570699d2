//! Inventories that share a Git branch must not race each other.
//!
//! Each is a tenant's, with default settings. On Gitea they have copies of one token.

use std::collections::HashMap;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, ensure};
use kollect_testbed::{GitRepo, Gitea};
use serde_json::{Value, json};

use super::Case;
use crate::api::{Api, namespace};
use crate::figures::{Amount, Figure};
use crate::manifests::{config_map, in_namespace, inventory, resource, versions_profile};
use crate::operator::Operator;
use crate::scratch::{Scratch, output};

pub const CASE: Case =
    Case { name: "git-queue", about: "push a change in each of 40 inventories to one branch", run };

const INVENTORIES: usize = 40;
const TIME: Amount = Amount::Seconds(5.0);
/// Four calls to one server, each with a command and its helpers.
const PROCESSES: Amount = Amount::Count(20);
/// How long the branch is left alone before the change: until the first 30 s of the bindings are
/// over, and pacing holds no push back.
const QUIET: Duration = Duration::from_secs(35);

fn run() -> anyhow::Result<Vec<Figure>> {
    let repo = GitRepo::bare();
    let (local_time, local_peak) = measure(&repo.url(), "")?;
    let gitea = Gitea::start().context("cannot start Gitea")?;
    let url = gitea.create_repository("inventories");
    let (http_time, http_peak) = measure(&url, &gitea.token("write:repository"))?;
    Ok(vec![
        Figure::new("a change in each, file://", local_time).at_most(TIME),
        Figure::new("most git processes, file://", local_peak).at_most(PROCESSES),
        Figure::new("a change in each, Gitea", http_time).at_most(TIME),
        Figure::new("most git processes, Gitea", http_peak).at_most(PROCESSES),
    ])
}

/// Gives the time from the first change until the branch has all, and the most processes that the
/// operator ran at once since its start.
fn measure(url: &str, token: &str) -> anyhow::Result<(Amount, Amount)> {
    let api = Api::start(INVENTORIES)?;
    Operator::install_crds(&api)?;
    api.create((0..INVENTORIES).flat_map(|index| tenant(index, url, token)))?;
    let scratch = Scratch::new()?;
    output(scratch.command("git").args(["init", "--bare", "--quiet"]))?;
    let operator = Operator::start(&api)?;
    let url = url.replacen("http://", &format!("http://reader:{token}@"), 1);
    let mut watcher = Watcher { scratch, url, operator: operator.pid(), most_processes: 0 };
    watcher.wait_for_version("first")?;
    watcher.sample_for(QUIET)?;

    let began = Instant::now();
    (0..INVENTORIES).try_for_each(|index| api.update(&config_map(index, INVENTORIES, "second")))?;
    watcher.wait_for_version("second")?;
    let took = began.elapsed().as_secs_f64();
    let subjects = watcher.git(&["log", "--format=%s", "-Sversion: second", "FETCH_HEAD"])?;
    let commits = subjects.lines().count();
    ensure!(commits == INVENTORIES, "the changes are in {commits} commits");
    Ok((Amount::Seconds(took), Amount::Count(watcher.most_processes)))
}

fn tenant(index: usize, url: &str, token: &str) -> [Value; 6] {
    let name = namespace(index);
    let mut sink = json!({"type": "git", "endpoint": url});
    if !token.is_empty() {
        sink["secretRef"] = json!({"name": "git"});
    }
    let secret = json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "git"},
        "stringData": {"token": token},
    });
    [
        config_map(index, INVENTORIES, "first"),
        versions_profile(),
        resource("Target", "own", json!({"profileRef": "versions", "includedNamespaces": [name]})),
        secret,
        resource("SnapshotSink", "git", sink),
        inventory("snapshot", "git"),
    ]
    .map(|object| in_namespace(&name, object))
}

/// Reads the branch from outside, and counts the operator's processes meanwhile.
struct Watcher {
    scratch: Scratch,
    url: String,
    operator: u32,
    most_processes: usize,
}

impl Watcher {
    fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        output(self.scratch.command("git").args(arguments))
    }

    /// Waits until each inventory's file on the branch has this version.
    fn wait_for_version(&mut self, version: &str) -> anyhow::Result<()> {
        let (began, text) = (Instant::now(), format!("version: {version}"));
        loop {
            // Either fails for as long as there is no branch, or no such file.
            let files = (self.git(&["fetch", "--quiet", &self.url, "main"]))
                .and_then(|_| self.git(&["grep", "-l", &text, "FETCH_HEAD", "--", "inventory"]));
            let count = files.unwrap_or_default().lines().count();
            if count == INVENTORIES {
                return Ok(());
            }
            ensure!(began.elapsed().as_secs() < 120, "only {count} files have {text}");
            self.sample_for(Duration::from_millis(200))?;
        }
    }

    fn sample_for(&mut self, time: Duration) -> anyhow::Result<()> {
        let began = Instant::now();
        while began.elapsed() < time {
            self.most_processes = self.most_processes.max(descendants(self.operator)?);
            thread::sleep(Duration::from_millis(40));
        }
        Ok(())
    }
}

/// How many processes descend from this one.
fn descendants(ancestor: u32) -> anyhow::Result<usize> {
    let parent_of = |entry: fs::DirEntry| {
        let pid: u32 = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((pid, stat.rsplit_once(") ")?.1.split(' ').nth(1)?.parse::<u32>().ok()?))
    };
    let parents: HashMap<_, _> = fs::read_dir("/proc")?.flatten().filter_map(parent_of).collect();
    let descends = |parent: &&u32| {
        std::iter::successors(Some(*parent), |pid| parents.get(*pid)).any(|pid| *pid == ancestor)
    };
    Ok(parents.values().filter(descends).count())
}

//! The operator with a file per row in Git, beside writing those files and running git by hand.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use kollect_testbed::GitRepo;
use serde_json::json;

use super::Case;
use crate::api::Api;
use crate::figures::{Amount, Figure, median, rounds};
use crate::manifests::{
    config_map, config_map_name, inventory, resource, versions_profile, versions_target,
};
use crate::operator::{Operator, wait_for};
use crate::scratch::{Scratch, output};

pub const CASE: Case = Case { name: "git-tree", about: "keep 10,000 files in Git", run };

const FILES: usize = 10_000;
const NAMESPACES: usize = 100;
const BATCH_WINDOW: Duration = Duration::from_millis(50);
const PATIENCE: Duration = Duration::from_secs(120);

fn run() -> anyhow::Result<Vec<Figure>> {
    let api = Api::start(NAMESPACES)?;
    Operator::install_crds(&api)?;
    api.create((0..FILES).map(|index| config_map(index, NAMESPACES, "first")))?;
    api.create([versions_profile(), versions_target()])?;
    let _operator = Operator::start(&api)?;
    wait_for(&api, "Ready", "kollecttarget/versions");

    let mut latest: Option<(String, GitRepo, ByHand)> = None;
    let [first, first_by_hand] = rounds(5, |round| {
        if let Some((name, ..)) = &latest {
            api.plane.kubectl(&["delete", "kollectinventory", name]);
        }
        let (name, remote) = (format!("tree{round}"), GitRepo::bare());
        let (ours, by_hand) = (first_export(&api, &name, &remote)?, ByHand::new()?);
        let theirs = by_hand.follow(&remote, &remote.files())?;
        latest = Some((name, remote, by_hand));
        Ok([ours, theirs])
    })?
    .map(|runs| Amount::Seconds(median(runs)));

    let (_, remote, by_hand) = latest.context("no round ran")?;
    let [change, change_by_hand] = rounds(15, |index| {
        let before = head(&remote);
        api.update(&config_map(index, NAMESPACES, "changed"))?;
        let ours = until_pushed(&remote, before, Instant::now())? - BATCH_WINDOW.as_secs_f64();
        let file = remote.git(&["diff", "--name-only", "main~", "main"]);
        let is_right = file.contains(&config_map_name(index))
            && remote.file(&file).is_some_and(|content| content.contains("changed"));
        ensure!(is_right, "the change of object {index} was committed as {file}");
        Ok([ours, by_hand.follow(&remote, &[file])?])
    })?
    .map(|runs| Amount::Seconds(median(runs)));

    let git = "git add, commit, push";
    Ok(vec![
        Figure::new("first export", first).beside(git, first_by_hand).ratio_at_most(1.0),
        Figure::new("one changed object", change).beside(git, change_by_hand).ratio_at_most(1.0),
    ])
}

/// From asking the API server to create the sink and the inventory until the remote has the commit.
fn first_export(api: &Api, name: &str, remote: &GitRepo) -> anyhow::Result<f64> {
    let sink = json!({
        "type": "git",
        "endpoint": remote.url(),
        "layout": {"mode": "perResource"},
        "batchWindow": format!("{}ms", BATCH_WINDOW.as_millis()),
    });
    let started = Instant::now();
    api.create([resource("SnapshotSink", name, sink), inventory("snapshot", name)])?;
    let seconds = until_pushed(remote, None, started)?;
    wait_for(api, "Synced", &format!("kollectinventory/{name}"));
    let files = remote.files().iter().filter(|path| path.contains("/settings-")).count();
    ensure!(files == FILES, "the first export has {files} of {FILES} files");
    Ok(seconds)
}

fn head(remote: &GitRepo) -> Option<Vec<u8>> {
    fs::read(remote.path().join("refs/heads/main")).ok()
}

fn until_pushed(
    remote: &GitRepo,
    before: Option<Vec<u8>>,
    started: Instant,
) -> anyhow::Result<f64> {
    while head(remote) == before {
        ensure!(started.elapsed() < PATIENCE, "nothing was pushed within {PATIENCE:?}");
        sleep(Duration::from_millis(1));
    }
    Ok(started.elapsed().as_secs_f64())
}

/// A working copy with a remote of its own.
struct ByHand {
    scratch: Scratch,
    remote: GitRepo,
}

impl ByHand {
    fn new() -> anyhow::Result<Self> {
        let by_hand = Self { scratch: Scratch::new()?, remote: GitRepo::bare() };
        by_hand.git(&["init", "--initial-branch=main"])?;
        // Packing would go on in the background, during the next measurement.
        let settings =
            [("user.name", "A Person"), ("user.email", "person@example.com"), ("gc.auto", "0")];
        for (key, value) in settings {
            by_hand.git(&["config", key, value])?;
        }
        Ok(by_hand)
    }

    /// Times publishing these files as `model` has them, and checks that the trees are then equal.
    fn follow(&self, model: &GitRepo, paths: &[String]) -> anyhow::Result<f64> {
        let files = self.contents(model, paths)?;
        let started = Instant::now();
        for (path, content) in files {
            fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
            fs::write(path, content)?;
        }
        self.git(&["add", "--all"])?;
        self.git(&["commit", "--quiet", "--message=Update the inventory"])?;
        self.git(&["push", "--quiet", &self.remote.url(), "main"])?;
        let seconds = started.elapsed().as_secs_f64();
        let tree = |repository: &GitRepo| repository.git(&["rev-parse", "main^{tree}"]);
        ensure!(tree(model) == tree(&self.remote), "the two repositories differ");
        Ok(seconds)
    }

    fn contents(
        &self,
        model: &GitRepo,
        paths: &[String],
    ) -> anyhow::Result<Vec<(PathBuf, Vec<u8>)>> {
        let clone = Scratch::new()?;
        output(clone.tool("git")?.args(["clone", "--quiet"]).arg(model.path()).arg("."))?;
        paths
            .iter()
            .map(|path| Ok((self.scratch.path(path), fs::read(clone.path(path))?)))
            .collect()
    }

    /// The `git` on `PATH`, which is the one that the operator runs.
    fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        output(self.scratch.command("git").args(arguments))
    }
}

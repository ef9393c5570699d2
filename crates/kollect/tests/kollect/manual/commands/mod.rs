//! Runs every command of the `sh` and `console` blocks. docs/testing.md has the rules.

mod scene;
mod script;
mod workloads;

use std::cell::LazyCell;
use std::process::ExitStatus;

use kollect_testbed::{Process, program, wait_until};

use self::scene::Scene;
use self::script::{Block, Command, blocks};
use super::pages;
use crate::or_skip;

/// The commands that no test can run, by a part of their text, with the reason.
const NOT_RUN: [(&str, &str); 7] = [
    ("docker build", "needs a container runtime and a registry"),
    ("port-forward", "needs a node"),
    ("cargo install", "builds a release"),
    ("scripts/bench", "builds a release"),
    ("scripts/test", "runs these tests"),
    ("cargo test", "builds and runs other tests"),
    ("cargo mutants", "edits the checkout"),
];

/// The commands that run until stopped, with what they print once they have started.
const KEEP_RUNNING: [(&str, &str); 3] =
    [("kollect operator", "running"), ("kollect serve", "serving"), (" --watch", " written")];

/// Runs every third page, each from top to bottom in a scene of its own.
fn run_pages(first: usize) {
    for needed in ["kube-apiserver", "initdb", "helm", "sqlite3", "script", "kafka-java"] {
        or_skip!(program(needed));
    }
    let mut failures = Vec::new();
    for (path, page) in pages().into_iter().skip(first).step_by(3) {
        let scene = LazyCell::new(Scene::stage);
        for mut block in blocks(&page) {
            block.commands.retain(|it| !NOT_RUN.iter().any(|(part, _)| it.text.contains(part)));
            if !block.commands.is_empty() {
                let failed = run_block(&scene, &block).into_iter();
                failures.extend(failed.map(|failure| format!("{}: {failure}\n", path.display())));
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.concat());
}

/// Gives what went otherwise than the page says.
fn run_block(scene: &Scene, block: &Block) -> Vec<String> {
    scene.open_shell(block.given.as_deref());
    let (mut ended, mut in_background) = (Vec::new(), Vec::<(&Command, Process)>::new());
    for command in &block.commands {
        let text = scene.localise(&command.text);
        let Some((_, sign)) = KEEP_RUNNING.iter().find(|(part, _)| text.contains(part)) else {
            let mut process = scene.spawn(&text);
            ended.push((command, process.wait(), process.log()));
            continue;
        };
        let mut process = scene.spawn(&format!("exec {}", text.trim_end_matches('&')));
        wait_until(&text, || process.log().contains(sign) || !process.is_running());
        match text.ends_with('&') {
            true => in_background.push((command, process)),
            false => ended.push((command, stop(&mut process), process.log())),
        }
    }
    for (command, mut process) in in_background {
        ended.push((command, stop(&mut process), process.log()));
    }
    let faults = ended.into_iter().filter_map(|(command, status, output)| {
        let output = scene.as_in_the_docs(&output);
        let fault = command.fault(status, &output)?;
        Some(format!("{fault}\n$ {}\n{output}", command.text))
    });
    faults.collect()
}

/// To be still running is success: the exit code would tell how far it had come by then.
fn stop(process: &mut Process) -> ExitStatus {
    let was_running = process.is_running();
    let status = process.terminate();
    if was_running { ExitStatus::default() } else { status }
}

#[test]
fn those_of_a_first_third_of_the_pages_work() {
    run_pages(0);
}

#[test]
fn those_of_a_second_third_work() {
    run_pages(1);
}

#[test]
fn those_of_the_last_third_work() {
    run_pages(2);
}

#[test]
fn those_in_the_readmes_table_are_run_in_the_recipes() {
    let read = |page| std::fs::read_to_string(crate::support::repository().join(page)).unwrap();
    let run =
        Vec::from_iter(blocks(&read("docs/recipes.md")).into_iter().flat_map(|it| it.commands));
    let readme = read("README.md");
    let shown =
        Vec::from_iter(readme.lines().filter_map(|it| it.split_once("| `")?.1.split('`').next()));
    assert_eq!(shown.len(), 7);
    for command in shown {
        assert!(run.iter().any(|it| it.text.starts_with(command)), "{command}");
    }
}

#[test]
fn each_that_is_not_run_is_still_shown() {
    let all = pages().into_iter().flat_map(|(_, page)| blocks(&page));
    let all = Vec::from_iter(all.flat_map(|block| block.commands));
    assert!(all.len() > 90, "{}", all.len());
    for (part, reason) in NOT_RUN {
        assert!(all.iter().any(|it| it.text.contains(part)), "no page has {part}, which {reason}");
    }
}

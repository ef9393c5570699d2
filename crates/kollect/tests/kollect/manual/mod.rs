//! The README, the docs and the examples agree with the product and with each other.

#[cfg(all(feature = "postgres", feature = "sqlite"))]
mod commands;
#[cfg(all(feature = "cluster", feature = "mcp"))]
mod generated;

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, repository};

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| match path.is_dir() {
        true => files_under(&path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path)),
    };
    paths.flat_map(within).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let mut paths = files_under(&repository().join("docs"), "md");
    paths.push(repository().join("README.md"));
    paths.sort();
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

/// The text outside code blocks, and each block with its language on its first line.
fn prose_and_blocks(page: &str) -> (String, Vec<&str>) {
    let pieces = || page.split("\n```");
    (pieces().step_by(2).collect(), pieces().skip(1).step_by(2).collect())
}

/// As GitHub makes them from headings.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it)).collect()
    };
    prose_and_blocks(page).0.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_manifest_is_valid() {
    let mut manifests = Vec::new();
    for (path, page) in pages() {
        let blocks = prose_and_blocks(&page).1.into_iter();
        let whole = blocks.filter_map(|block| block.strip_prefix("yaml\n"));
        let whole = whole.filter(|yaml| yaml.contains("apiVersion: kollect.dev/"));
        manifests.extend(whole.map(|yaml| (path.clone(), yaml.to_owned())));
    }
    for path in files_under(&repository().join("examples"), "yaml") {
        manifests.push((path.clone(), fs::read_to_string(path).unwrap()));
    }
    manifests.retain(|(_, yaml)| yaml.contains("kind: Kollect"));
    assert!(manifests.len() > 20, "{}", manifests.len());

    // With an inventory beside it, a target may refer to a profile that is shown elsewhere.
    let folder = Folder::new();
    folder.write("config/z.yaml", crate::support::manifests::resource("Inventory", "z", ""));
    let mut failures = Vec::new();
    for (path, yaml) in manifests {
        folder.write("config/shown.yaml", yaml);
        let run = folder.run("validate --strict --command-line --config config");
        if run.code != 0 {
            failures.push(format!("{}: {}", path.display(), run.stderr));
        }
    }
    assert!(failures.is_empty(), "{}", failures.concat());
}

/// The tests of each sink run its page's SQL, and find a block by its first comment.
#[test]
fn every_sql_block_is_named_by_a_test() {
    let sources = files_under(&repository().join("crates"), "rs").into_iter();
    let sources = String::from_iter(sources.map(|path| fs::read_to_string(path).unwrap()));
    for (path, page) in pages() {
        for sql in prose_and_blocks(&page).1.iter().filter_map(|it| it.strip_prefix("sql\n")) {
            let name = sql.lines().next().unwrap().trim_start_matches("-- ");
            assert!(sources.contains(&format!("{name}\"")), "{}: {name}", path.display());
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    let (mut broken, changelog) = (Vec::new(), repository().join("CHANGELOG.md"));
    let changelog = (changelog.clone(), fs::read_to_string(changelog).unwrap());
    for (path, page) in pages().into_iter().chain([changelog]) {
        let prose = prose_and_blocks(&page).0;
        let outside_code = prose.split('`').step_by(2).collect::<String>();
        let links = outside_code.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).contains(&anchor.into());
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

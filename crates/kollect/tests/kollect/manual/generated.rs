//! Generates the pages that say only what the source says.

use std::collections::BTreeMap;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use super::files_under;
use crate::support::{Folder, repository};

const REGENERATE: &str =
    "UPDATE_REFERENCE=1 cargo test --workspace --test kollect manual::generated";

fn assert_current(name: &str, title: &str, purpose: &str, source: &str, body: &str) {
    let page = format!(
        "# {title}\n\n{purpose}\n\n<!-- Generated from {source} by: {REGENERATE} -->\n{body}"
    );
    let path = repository().join("docs").join(name);
    if env::var_os("UPDATE_REFERENCE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    let is_current = fs::read_to_string(path).is_ok_and(|stored| stored == page);
    assert!(is_current, "docs/{name} is stale; run: {REGENERATE}");
}

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).unwrap()
}

fn head(columns: &[&str]) -> String {
    format!("\n| {} |\n|{}\n", columns.join(" | "), "---|".repeat(columns.len()))
}

/// A table's row of plain texts, in which code is in backticks and `docs/PAGE.md` becomes a link.
fn row(cells: &[&str]) -> String {
    let cell = |text: &&str| {
        let line = Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|");
        let pieces = line.split('`').enumerate().map(|(index, piece)| match index % 2 {
            0 => piece.replace('<', "\\<").replace('*', "\\*").replace('$', "\\$"),
            _ => piece.to_owned(),
        });
        Vec::from_iter(pieces).join("`")
    };
    let row = format!("| {} |\n", Vec::from_iter(cells.iter().map(cell)).join(" | "));
    match row.contains("docs/") {
        true => regex(r"docs/([\w/-]+\.md)(#[\w-]+)?").replace_all(&row, "[$1]($1$2)").into(),
        false => row,
    }
}

/// What `--help` says of a command.
struct Help {
    command: String,
    /// The description and the usage.
    before: String,
    /// Each heading with its table of flags.
    groups: Vec<(String, String)>,
    after: String,
}

/// The help of every command under `command`.
fn helps(folder: &Folder, command: &str) -> Vec<Help> {
    let text = folder.run(&format!("{command} --help")).succeeded().stdout;
    if let Some((_, list)) = text.split_once("\nCommands:\n") {
        let list = list.split("\n\n").next().unwrap().lines();
        let names = list.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
        let names = names.filter(|name| !["", "help"].contains(name));
        return names.flat_map(|name| helps(folder, &format!("{command} {name}"))).collect();
    }
    let text = regex(r"(\S)(\s+Possible values:)").replace_all(&text, "$1.$2");
    let group = regex(r"(?m)^(\S.*):\n( {2,6}[-<\[].*\n(?:(?: .*)?\n)*)");
    let flag = regex(r"(?m)^ {2,6}([-<\[]\S*(?: \S+)*)(.*\n(?:(?: {7}.*)?\n)*)");
    let found = Vec::from_iter(group.captures_iter(&text));
    let table = |flags: &str| {
        let flags = flag.captures_iter(flags).filter(|it| !it[1].ends_with("--help"));
        let choice = regex(r"(?m)^ +- ([\w-]+)(:|$)");
        let rows = flags
            .map(|it| row(&[&format!("`{}`", &it[1]), &choice.replace_all(&it[2], "• `$1`$2")]));
        String::from_iter(rows)
    };
    let groups = found.iter().map(|it| (it[1].to_owned(), table(&it[2])));
    let (start, end) = (found[0].get_match().start(), found[found.len() - 1].get_match().end());
    let (about, usage) = text[..start].split_once("\n\nUsage: ").unwrap();
    vec![Help {
        command: format!("kollect{command}"),
        before: format!("{}.\n\n```text\n{}\n```\n", about.trim_end_matches('.'), usage.trim()),
        groups: groups.filter(|(_, rows)| !rows.is_empty()).collect(),
        after: text[end..].to_owned(),
    }]
}

#[test]
fn the_flags_are_current() {
    let (helps, columns) = (helps(&Folder::new(), ""), head(&["Flag", "Meaning"]));
    let all = Vec::from_iter(helps.iter().flat_map(|help| &help.groups));
    let uses = |group| all.iter().filter(|it| **it == group).count();
    // Of the groups with one heading, the commonest is printed once.
    let mut shared = Vec::from_iter(all.iter().copied().filter(|it| uses(*it) > 2));
    shared.retain(|(title, _)| title != "Options" && title != "Arguments");
    shared.sort_by_key(|it| uses(*it));
    let shared = BTreeMap::from_iter(shared.into_iter().map(|(title, rows)| (title, rows)));
    let link = |title: &str| {
        format!("[{title}](#{})", title.to_lowercase().replace(' ', "-").replace(',', ""))
    };

    let links = Vec::from_iter(helps.iter().map(|help| link(&help.command)));
    let mut body = format!("\n{}\n", links.join(" ·\n").replace("[kollect ", "["));
    for Help { command, before, groups, after } in &helps {
        body += &format!("\n## {command}\n\n{before}");
        let mut links = Vec::new();
        for (title, rows) in groups {
            match shared.get(title) == Some(&rows) {
                true => links.push(link(title)),
                false => body += &format!("{}{rows}", head(&[title, "Meaning"])),
            }
        }
        if !links.is_empty() {
            body += &format!("\nIt also takes these shared flags: {}.\n", links.join("; "));
        }
        if !after.is_empty() {
            body += &format!("\n```text\n{after}```\n");
        }
    }
    body += "\n## Shared flags\n";
    body.extend(shared.iter().map(|(title, rows)| format!("\n### {title}\n{columns}{rows}")));
    let purpose = "Look up any command or flag here. `kollect COMMAND --help` prints the same.";
    assert_current("flags.md", "Commands and flags", purpose, "crates/cli/src", &body);
}

#[test]
fn the_values_are_current() {
    let (mut body, mut comment, mut path) = (String::new(), String::new(), Vec::new());
    let values = read("charts/kollect/values.yaml");
    for line in values.lines().skip_while(|line| !line.starts_with("## ")) {
        let text = line.trim_start();
        if text.starts_with("## ") {
            body += &format!("\n{text}\n{}", head(&["Value", "Default", "Meaning"]));
        } else if let Some(words) = text.strip_prefix('#') {
            comment += words;
        } else if let Some((name, default)) = text.split_once(':') {
            path.truncate((line.len() - text.len()) / 2);
            path.push(name);
            let default = default.trim();
            if !default.is_empty() || !comment.is_empty() {
                let default = format!("`{default}`").replace("``", "");
                body += &row(&[&format!("`{}`", path.join(".")), &default, &comment]);
            }
            comment.clear();
        }
    }
    let purpose = "Look up a value of the Helm chart here. [Installing](install.md) has the commands.\n\
                   A value of the wrong type is refused. An unknown one is ignored, except under `sink`.";
    let source = "charts/kollect/values.yaml";
    assert_current("values.md", "The chart's values", purpose, source, &body);
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn the_presets_are_current() {
    let list = Folder::new().run("presets -o json").succeeded().stdout;
    let mut body = String::new();
    for preset in items(&serde_json::from_str(&list).unwrap()) {
        let (name, about) = (text(&preset["name"]), text(&preset["collects"]));
        let file = format!("charts/kollect/files/presets/{name}.yaml");
        let manifests: Vec<Value> = serde_saphyr::from_multiple(&read(&file)).unwrap();
        let (profile, target) = (&manifests[0]["spec"], &manifests[1]["spec"]);
        let mut kinds = Vec::from_iter(items(&target["resourceRules"]).map(|rule| &rule["gvk"]));
        if kinds.is_empty() {
            kinds.push(&profile["targetGVK"]);
        }
        let kind = |gvk: &&Value| {
            format!("`{}`", [text(&gvk["kind"]), text(&gvk["group"])].join(".").trim_matches('.'))
        };
        let kinds = Vec::from_iter(kinds.iter().map(kind)).join(", ");
        body += &format!("\n## {name}\n\n{about} ([manifests](../{file})).\n\nKinds: {kinds}.\n");
        body += &head(&["Attribute", "Type"]);
        for attribute in items(&profile["attributes"]) {
            let name = text(&attribute["name"]);
            body += &row(&[&format!("`{name}`"), text(&attribute["type"])]);
            for field in items(&attribute["fields"]) {
                body +=
                    &row(&[&format!("`{name}[].{}`", text(&field["name"])), text(&field["type"])]);
            }
        }
    }
    let purpose =
        "Look up which kinds a [preset](presets.md) collects, and which attributes its rows have.";
    let source = "charts/kollect/files/presets";
    assert_current("reference-presets.md", "Preset reference", purpose, source, &body);
}

#[test]
fn the_series_and_alerts_are_current() {
    let series = regex(
        r#"(\w*)\(\s*"((?:kollect|leader|process|rest)_\w+)",\s*"([^"]+)",?\s*(Histograms)?"#,
    );
    let mut rows = Vec::new();
    for path in files_under(&repository().join("crates/operator/src/metrics"), "rs") {
        for found in series.captures_iter(&fs::read_to_string(path).unwrap()) {
            let (type_, suffix) = match &found[1] {
                _ if found.get(4).is_some() => ("histogram", ""),
                "counters" | "add" => ("counter", "_total"),
                _ => ("gauge", ""),
            };
            let name = format!("`{}{suffix}`", &found[2]);
            rows.push(row(&[&name, type_, &found[3].replace("\\\n", "")]));
        }
    }
    rows.sort();
    let mut body =
        format!("\n## Series\n{}{}", head(&["Series", "Type", "Meaning"]), rows.concat());

    body += &format!("\n## Alerts\n{}", head(&["Alert", "Says", "When", "For"]));
    let alerts: Value = serde_saphyr::from_str(&read("charts/kollect/files/alerts.yaml")).unwrap();
    let label = regex(r"\{\{ \$labels\.(\w+) \}\}");
    for rule in items(&alerts["groups"][0]["rules"]) {
        let summary = label.replace_all(text(&rule["annotations"]["summary"]), "`{$1}`");
        let [name, when] = ["alert", "expr"].map(|key| format!("`{}`", text(&rule[key]).trim()));
        body += &row(&[&name, &summary, &when, text(&rule["for"])]);
    }
    let purpose = "Look up a series of the operator, or an alert of the chart. \
                   [Metrics and alerts](metrics.md) sets them up.";
    let source = "crates/operator/src/metrics and charts/kollect/files/alerts.yaml";
    assert_current("reference-metrics.md", "Series and alerts", purpose, source, &body);
}

#[test]
fn the_reasons_are_current() {
    let source = "crates/engine/src/problem.rs";
    let mut body = head(&["Reason", "What to do"]);
    for found in regex(r#"((?: *///.*\n)+) *\w+ = "(\w+)","#).captures_iter(&read(source)) {
        body += &row(&[&format!("`{}`", &found[2]), &found[1].replace("///", "")]);
    }
    let purpose = "Look up the reason that a condition, `kollect status` or an answer gives. \
                   [Troubleshooting](troubleshooting.md) says where to start.";
    assert_current("reference-reasons.md", "Reasons and remedies", purpose, source, &body);
}

//! Finds the commands on a page, and judges a run by what the page says of it.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use regex::Regex;

/// Output with one of these tells the reader that the exit code is not 0.
const BAD_NEWS: [&str; 5] =
    ["Not whole:", "invalid:", ": different:", " changed, ", "is not in the inventory"];

pub struct Block {
    /// The function of `given.sh` that the comment before the block names.
    pub given: Option<String>,
    pub commands: Vec<Command>,
}

#[derive(Default)]
pub struct Command {
    pub text: String,
    /// The output that a `console` block shows.
    shown: String,
}

pub fn blocks(page: &str) -> Vec<Block> {
    let block = r"(?ms)(?:<!-- given ([\w ]+) -->\s*)?^ *```(sh|bash|shell|console)\n(.*?)^ *```";
    let block = Regex::new(block).unwrap();
    let found = block.captures_iter(page).map(|found| Block {
        given: found.get(1).map(|name| name.as_str().replace(' ', "_")),
        commands: commands(&found[3], if &found[2] == "console" { "$ " } else { "" }),
    });
    found.collect()
}

fn commands(block: &str, prompt: &str) -> Vec<Command> {
    let mut commands = Vec::<Command>::new();
    for line in block.lines() {
        match (commands.last_mut(), line.trim_start().strip_prefix(prompt)) {
            (Some(last), _) if last.goes_on() => last.text += &format!("\n{line}"),
            (_, Some(text)) if text.is_empty() || text.starts_with('#') => {}
            (_, Some(text)) => commands.push(Command { text: text.into(), ..Command::default() }),
            (last, None) => last.expect("`$ ` starts a command").shown += &format!("{line}\n"),
        }
    }
    commands
}

impl Command {
    fn goes_on(&self) -> bool {
        self.text.ends_with(['\\', '|']) || self.text.matches('"').count() % 2 == 1
    }

    pub fn fault(&self, status: ExitStatus, output: &str) -> Option<String> {
        let is_as_said = match self.text.split_once("# exits with ") {
            Some((_, rest)) => status.code().is_some_and(|it| rest.starts_with(&it.to_string())),
            None => status.success() != BAD_NEWS.iter().any(|words| self.shown.contains(words)),
        };
        if !is_as_said {
            return Some(format!("it ended with {status}"));
        }
        let shown = regex::escape(&plain(&self.shown));
        let shown = Regex::new(&format!("^{}$", shown.replace('…', "(?s:.*)"))).unwrap();
        let is_shown = self.shown.is_empty() || shown.is_match(&plain(output));
        (!is_shown).then(|| "it printed something else".into())
    }
}

/// Without times and the widths of columns, which differ from run to run.
fn plain(output: &str) -> String {
    let time = Regex::new(r"(\d{4}-\d\d-\d\d[T ]|\b)\d\d:\d\d(:\d\d(\.\d+)?)?Z?").unwrap();
    let line = |line: &str| Vec::from_iter(line.split_whitespace()).join(" ");
    Vec::from_iter(time.replace_all(output.trim(), "TIME").lines().map(line)).join("\n")
}

#[test]
fn a_run_is_judged_by_what_its_page_says() {
    let page = "```sh\na \\\n  \"b\nc\"\n\nd   # exits with 1\n```\n<!-- given no rows -->\n\
                ```console\n$ e\nAT   N\n2026-03-03T08:59:41Z   1\n…\nNot whole: x\n```\n";
    let [first, second] = &blocks(page)[..] else { panic!("there are two blocks") };
    assert_eq!((first.given.as_deref(), second.given.as_deref()), (None, Some("no_rows")));
    let [a, d] = &first.commands[..] else { panic!("there are two commands") };
    let (e, table) = (&second.commands[0], "AT N\n2027-01-01T00:00:00Z 1\nmore\nNot whole: x\n");
    assert_eq!(a.text, "a \\\n  \"b\nc\"");
    let passes = |it: &Command, code: i32, output: &str| {
        it.fault(ExitStatus::from_raw(code << 8), output).is_none()
    };
    assert!(passes(a, 0, "any") && passes(d, 1, "") && passes(e, 1, table));
    assert!(!passes(a, 1, "") && !passes(d, 0, "") && !passes(d, 2, "") && !passes(e, 0, table));
    assert!(!passes(e, 1, &table.replace("Z 1", "Z 2")) && !passes(e, 1, &format!("{table}more")));
}

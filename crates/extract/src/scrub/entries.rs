//! Finds the values of names inside a string: `name=value`, `name: value`, `--name value` and
//! `<name>value`.
//!
//! Nothing is parsed, since the text may be any format, a script, a template or a part of one.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::ops::Range;

use super::harmless::{is_code, is_prose, names_key};
use super::names::{Redact, repeats};
use super::tokens::is_in_word;
use super::words::span;
use super::{commands, values};

/// The entries of one text, met in their order.
pub(super) struct Entries<'a> {
    text: &'a str,
    /// What the last entry `name` said, for the entry `value` that follows it.
    pair: Redact,
    /// The bytes that may still be read ahead. Values nest, so there could be no end to it.
    allowance: usize,
    /// The variables that hold the names of Secrets.
    secret_names: OnceCell<BTreeSet<&'a str>>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let allowance = text.len().saturating_mul(16);
        Self { text, pair: Redact::Never, allowance, secret_names: OnceCell::new() }
    }

    /// The credential that the word at `name` is the name of.
    #[inline]
    pub(super) fn value_after(&mut self, name: Range<usize>) -> Option<Range<usize>> {
        let next = self.text.as_bytes().get(name.end).unwrap_or(&0);
        let is_flag = self.text.as_bytes()[name.start] == b'-';
        (is_flag || b"=: \t\"'\\>".contains(next)).then(|| self.judge(name))?
    }

    fn judge(&mut self, name: Range<usize>) -> Option<Range<usize>> {
        let (text, word) = (self.text, &self.text[name.clone()]);
        let before = &text[..name.start];
        let redact = match word {
            "key" | "sig" | "signature" | "X-Amz-Signature" if before.ends_with(['?', '&']) => {
                Redact::UnlessWords
            }
            "name" | "key" if !before.ends_with("</") => {
                let start = span(text, name.end, |it| b"\\\"':=> ".contains(&it));
                let end = span(text, start, is_in_word);
                if word == "name" || self.is_before_value(end) {
                    self.pair = Redact::under(&text[start..end]);
                }
                return None;
            }
            "value" => std::mem::take(&mut self.pair),
            // SQL's `IDENTIFIED BY 'x'` and `WITH PASSWORD 'x'`.
            "BY" | "by" | "PASSWORD" | "password" if is_sql(before, &text[name.end..]) => {
                let password = self.quoted(name.end + 1)?;
                return Redact::Password.covers(&text[password.clone()]).then_some(password);
            }
            "-u" | "--user" | "-a" | "-p" => return self.after_short_flag(name),
            _ if word.starts_with("-p") && commands::taking("-p", before).is_some_and(is_mysql) => {
                return self.after_short_flag(name);
            }
            // Java's `-Dname=value`.
            _ => Redact::under(word.strip_prefix("-D").unwrap_or(word)),
        };
        if redact == Redact::Never || before.ends_with('$') {
            return None;
        }
        if before.ends_with("${") {
            let default =
                self.default_of_variable(name.end).filter(|_| redact >= Redact::Always)?;
            return redact.covers(&text[default.clone()]).then_some(default);
        }
        if redact >= Redact::Always && self.is_before_value(name.end) {
            self.pair = redact;
            return None;
        }
        // A piece of base64 may spell anything.
        if values::is_random(word) {
            return None;
        }
        let value = self.value(name.clone(), redact)?;
        let Some(left) = self.allowance.checked_sub(value.len()) else {
            return Some(value.start..text.len());
        };
        self.allowance = left;
        let whole = text[value.clone()].trim_end();
        let credential = values::without_scheme(whole);
        let end = value.start + whole.len();
        let is_quoted = text[..value.start].ends_with(['"', '\'']);
        let separator = &text[name.end..value.start];
        // A flag, a connection string and a query hold neither code nor prose.
        let is_data = word.starts_with('-') || before.ends_with([';', '?', '&']);
        let is_harmless = || {
            !is_data && !is_quoted && is_code(separator, credential, &text[end..])
                || !is_data && is_prose(credential, is_quoted || separator == "=")
                || values::is_name(credential) && self.is_given_to_kubectl(word)
                || repeats(word, credential)
                || names_key(text, name.start, word, credential)
        };
        (redact.covers(credential) && !is_harmless()).then_some(end - credential.len()..end)
    }

    /// Whether a script uses the variable as the name of a Secret, as in `get secret "$name"`.
    fn is_given_to_kubectl(&self, variable: &str) -> bool {
        let find = || {
            let named = |(at, sign): (usize, &str)| {
                let rest = &self.text[at + sign.len()..];
                let rest = rest.strip_prefix("generic ").unwrap_or(rest).trim_start_matches('"');
                let name = rest.strip_prefix('$')?.trim_start_matches('{');
                Some(&name[..span(name, 0, is_in_word)])
            };
            let commands = ["get secret ", "create secret ", "delete secret ", "patch secret "];
            commands.iter().flat_map(|it| self.text.match_indices(it)).filter_map(named).collect()
        };
        self.secret_names.get_or_init(find).contains(variable)
    }

    /// Whether the next word is the name `value`.
    fn is_before_value(&self, at: usize) -> bool {
        let next = span(self.text, at, |it| b"\\\"':,{ \r\n".contains(&it));
        let rest = self.text[next..].strip_prefix("value");
        rest.is_some_and(|it| it.trim_start_matches(['"', '\\', ' ']).starts_with([':', '=']))
            && !self.text[at..next].contains("\"\"")
    }

    /// The default in Spring's `${NAME:default}` or a shell's `${NAME:-default}`.
    fn default_of_variable(&self, name_end: usize) -> Option<Range<usize>> {
        let start = match self.text.as_bytes()[name_end..] {
            [b':', b'-' | b'=', ..] => name_end + 2,
            [b':', next, ..] if next.is_ascii_alphabetic() => name_end + 1,
            _ => return None,
        };
        self.quoted(start).or_else(|| {
            self.until(start, b"}{\r\n").filter(|it| !self.text[it.clone()].contains('$'))
        })
    }

    /// Where the value of the name stands, if a value follows it.
    fn value(&self, name: Range<usize>, redact: Redact) -> Option<Range<usize>> {
        let (text, word) = (self.text, &self.text[name.clone()]);
        let before = &text[..name.start];
        let closed = span(text, name.end, |it| b"\\\"'".contains(&it));
        let separator = span(text, closed, is_blank);
        let domain = before.strip_suffix('/').map(|it| it.trim_end_matches(is_in_domain));
        let lead = domain.unwrap_or(before).trim_end_matches([' ', '\t', '-']);
        let starts_line = lead.is_empty() || lead.ends_with(['\n', '#']) || lead.ends_with("\\n");
        match text.as_bytes()[separator..] {
            // One element of `args`, which no shell reads.
            [b'=', ..]
                if before.is_empty()
                    && word.starts_with('-')
                    && !text.contains(char::is_whitespace) =>
            {
                Some(
                    self.quoted(separator + 1)
                        .filter(|it| it.end + 1 == text.len())
                        .unwrap_or(separator + 1..text.len()),
                )
            }
            [b'=', b'=' | b'~', ..] => None,
            [b'=', b'>', ..] => self.quoted(span(text, separator + 2, is_blank)),
            [b'=', ..] => {
                let start = span(text, separator + 1, |it| separator > closed && is_blank(it));
                self.quoted(start).or_else(|| {
                    let is_setting = starts_line && word.contains(|c: char| c.is_ascii_lowercase());
                    Some(self.assigned(start, is_setting || before.ends_with(';')))
                })
            }
            [b':', next, ..] => {
                let start = span(text, separator + 1, is_blank);
                let is_json = closed > name.end;
                let is_header = !is_json && before.ends_with(['"', '\'', '=']);
                let is_property = redact >= Redact::Always && word.contains('.');
                let is_flow = lead.ends_with(['{', ',']);
                let is_blank = |byte: u8| byte.is_ascii_whitespace();
                // The middle of `a ? 'it will PASS' : 'b'` is no key.
                if is_json && separator > closed && before.ends_with(' ') {
                    None
                } else if is_json {
                    let start = span(text, start, is_blank);
                    let number = start..span(text, start, |it| it.is_ascii_digit());
                    Some(self.quoted(start).unwrap_or(number))
                } else if is_flow && is_blank(next) {
                    self.quoted(start).or_else(|| self.until(start, b",}]\r\n"))
                } else if is_header && (is_blank(next) || word.contains(char::is_uppercase)) {
                    self.until(start, b"\"'\\\r\n")
                } else if starts_line && (is_blank(next) || is_property) {
                    self.in_yaml(name.start, start, redact)
                } else if next == b' ' && redact == Redact::Password {
                    // In a sentence, only what is no word.
                    let value = self.until(start, b" \r\n\"'\\,")?;
                    Redact::UnlessWords.covers(&text[value.clone()]).then_some(value)
                } else {
                    None
                }
            }
            [b'>', ..] if before.ends_with('<') => {
                let value = self.until(separator + 1, b"<")?;
                text[value.end..].starts_with("</").then_some(value)
            }
            _ if word.starts_with('-') && !before.ends_with(['}', ')']) => self.argument(name.end),
            // As in `redis.conf` and `.netrc`.
            _ if starts_line && separator > name.end && word.contains("pass") => {
                let value = self.quoted(separator).or_else(|| self.until(separator, b" \r\n"))?;
                let rest = &text[span(text, value.end, |it| b"\"'".contains(&it))..];
                let ends_line =
                    rest.starts_with(['\r', '\n']) || rest.is_empty() && before.contains('\n');
                (ends_line && !text[value.clone()].ends_with(';')).then_some(value)
            }
            _ => None,
        }
    }

    /// The content of the quotes that open at `start`, which may be escaped ones.
    fn quoted(&self, start: usize) -> Option<Range<usize>> {
        let bytes = self.text.as_bytes();
        let open = span(self.text, start, |it| it == b'\\');
        let quote = *bytes.get(open).filter(|it| b"\"'".contains(it))?;
        let (escapes, mut run) = (open - start, 0);
        for (at, &byte) in bytes.iter().enumerate().skip(open + 1) {
            // Each level of quoting doubles the backslashes, and adds one before a quote.
            if byte == quote && run % (2 * escapes + 2) == escapes {
                return Some(open + 1..at - escapes);
            }
            run = if byte == b'\\' { run + 1 } else { 0 };
        }
        Some(open + 1..bytes.len())
    }

    /// An unquoted value that is not a list or a map, up to one of `ends`.
    fn until(&self, start: usize, ends: &[u8]) -> Option<Range<usize>> {
        (!self.text[start..].starts_with(['{', '[', '\n']))
            .then(|| start..span(self.text, start, |it| !ends.contains(&it)))
    }

    /// The unquoted value after `=`. It ends where the next entry or word starts.
    fn assigned(&self, start: usize, may_have_spaces: bool) -> Range<usize> {
        let bytes = self.text.as_bytes();
        let starts_entry = |at: usize| {
            let end = span(self.text, at, |it| is_in_word(it) || it == b' ');
            bytes
                .get(end)
                .is_none_or(|next| *next == b'=' || end == at && b"\r\n\"'".contains(next))
        };
        let ends = |&at: &usize| match bytes[at] {
            b'\r' | b'\n' | b'"' | b'\'' => true,
            b'\\' => matches!(bytes.get(at + 1), Some(b'n' | b'"' | b'u')),
            b' ' | b'\t' => {
                let next = span(self.text, at + 1, is_in_word);
                !may_have_spaces
                    || !bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)
                    || bytes.get(next) == Some(&b'=')
            }
            b';' | b'&' | b',' => {
                bytes.get(at + 1).is_none_or(|&next| next == b' ' || next == b'&')
                    || starts_entry(at + 1) && span(self.text, at + 1, is_in_word) < bytes.len()
            }
            _ => false,
        };
        start..(start..bytes.len()).find(ends).unwrap_or(bytes.len())
    }

    /// A value in YAML: the rest of the line, or the block that follows it.
    fn in_yaml(&self, name: usize, mut start: usize, redact: Redact) -> Option<Range<usize>> {
        let text = self.text;
        if text[start..].starts_with('&') || text[start..].starts_with("!!str ") {
            let end = span(text, start, |it| !it.is_ascii_whitespace());
            start = if text[end..].starts_with(' ') { span(text, end, is_blank) } else { start };
        }
        if let Some(quoted) = self.quoted(start) {
            return Some(quoted);
        }
        // An alias, an anchor, a tag such as `!env`, a map, a list or a comment.
        let is_alias = text[start..].starts_with(['*', '&', '!'])
            && values::is_words(&text[start + 1..span(text, start + 1, is_in_word)]);
        if is_alias || text[start..].starts_with(['{', '[', '#']) {
            return None;
        }
        let ends = |&at: &usize| {
            matches!(
                text.as_bytes()[at..],
                [b'\r' | b'\n', ..] | [b'\\', b'n', ..] | [b' ', b'#', ..]
            )
        };
        let line = start..(start..text.len()).find(ends).unwrap_or(text.len());
        let value = text[line.clone()].trim_end();
        if !matches!(value, "" | "|" | "|-" | "|+" | ">" | ">-" | ">+") {
            return Some(line);
        }
        let column = name - text[..name].rfind('\n').map_or(0, |at| at + 1);
        let is_inside = |line: &&str| {
            let depth = span(line, 0, is_blank);
            let is_item = value.is_empty() && depth == column && line[depth..].starts_with("- ");
            // The entries of a map are judged one by one.
            let is_scalar = || redact >= Redact::Always && !line.contains([':', '#']);
            line.trim().is_empty()
                || (depth > column || is_item) && (!value.is_empty() || is_scalar())
        };
        let lines = text[line.end..].split_inclusive('\n').take_while(is_inside);
        let end = line.end + lines.map(str::len).sum::<usize>();
        let start = span(text, line.end, |it| it.is_ascii_whitespace()).min(end);
        let is_item = value.is_empty() && text[start..end].starts_with("- ");
        Some(if is_item { start + 2 } else { start }..end)
    }

    /// The argument after a flag: in a command, or in a list of JSON or YAML.
    fn argument(&self, flag_end: usize) -> Option<Range<usize>> {
        let text = self.text;
        let closed = span(text, flag_end, |it| b"\\\"'".contains(&it));
        let is_listed = text[closed..].starts_with(',');
        let mut start = span(text, closed + usize::from(is_listed), |it| it.is_ascii_whitespace());
        if text[start..].starts_with("- ") {
            start += 2;
        } else if text[closed..start].contains('\n')
            && !is_listed
            && !text[..closed].ends_with('\\')
        {
            return None;
        }
        let ends: &[u8] = if is_listed { b" \t\r\n\"',]" } else { b" \t\r\n\"';" };
        let value = self.quoted(start).or_else(|| self.until(start, ends))?;
        (start > closed && !text[value.clone()].starts_with(['-', '|', '>', '<'])).then_some(value)
    }

    /// The password in `curl -u user:password`, `mysql -ppassword` or `redis-cli -a password`.
    fn after_short_flag(&self, flag: Range<usize>) -> Option<Range<usize>> {
        let (text, word) = (self.text, &self.text[flag.clone()]);
        let short = if word == "--user" { "-u" } else { &word[..2] };
        let program = commands::taking(short, &text[..flag.start])?;
        let mut password = if is_mysql(program) {
            self.quoted(flag.start + 2).or_else(|| self.until(flag.start + 2, b" \t\r\n\"';"))?
        } else {
            self.argument(flag.end)?
        };
        if program == "curl" {
            password.start += text[password.clone()].find(':')? + 1;
        }
        Redact::Password.covers(&text[password.clone()]).then_some(password)
    }
}

fn is_in_domain(letter: char) -> bool {
    u8::try_from(letter).is_ok_and(is_in_word)
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

fn is_mysql(program: &str) -> bool {
    program.starts_with("mysql") || program.starts_with("mariadb")
}

/// Whether a word stands before a literal, in SQL that sets up a user.
fn is_sql(before: &str, after: &str) -> bool {
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(100))..];
    let is_of_user = || {
        let statement = near.rsplit(';').next().unwrap_or(near).to_ascii_lowercase();
        let signs = ["identified ", "create user ", "alter user ", "create role ", "alter role "];
        signs.iter().any(|it| statement.contains(it))
    };
    after.starts_with(" '") && is_of_user()
}

//! Finds the values of names inside a string: `name=value`, `name: value`, `--name value` and
//! `<name>value`.
//!
//! Nothing is parsed, since the text may be any format, a script, a template or a part of one.

use std::cell::OnceCell;
use std::ops::Range;

use super::names::{Redact, names_credential, repeats};
use super::text::span;
use super::tokens::is_in_word;
use super::values;

/// The entries of one text, met in their order.
pub(super) struct Entries<'a> {
    text: &'a str,
    /// What the last entry `name` said, for the entry `value` that follows it.
    pair: Redact,
    /// The bytes that may still be read ahead. Values nest, so there could be no end to it.
    allowance: usize,
    /// What [`Self::names_secret`] has found out about the text.
    signs: OnceCell<[bool; 3]>,
}

impl<'a> Entries<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let allowance = text.len().saturating_mul(16);
        Self { text, pair: Redact::Never, allowance, signs: OnceCell::new() }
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
            "name" => {
                let start = span(text, name.end, |it| b"\\\"':= ".contains(&it));
                self.pair = Redact::under(&text[start..span(text, start, is_in_word)]);
                return None;
            }
            "value" => std::mem::take(&mut self.pair),
            "key" | "sig" | "signature" | "X-Amz-Signature" if before.ends_with(['?', '&']) => {
                Redact::UnlessWords
            }
            "-u" | "--user" => return self.login_of_curl(name),
            _ if word.starts_with("-p") && is_mysql(command(before)) => {
                let start = name.start + 2;
                let password = self.quoted(start).or_else(|| self.until(start, b" \t\r\n\"';"))?;
                return Redact::Always.covers(&text[password.clone()]).then_some(password);
            }
            // Java's `-Dname=value`.
            _ => Redact::under(word.strip_prefix("-D").unwrap_or(word)),
        };
        if redact == Redact::Never || before.ends_with('$') || before.ends_with("${") {
            return None;
        }
        // A piece of base64 may spell anything.
        if values::is_random(word) {
            return None;
        }
        let value = self.value(name)?;
        let Some(left) = self.allowance.checked_sub(value.len()) else {
            return Some(value.start..text.len());
        };
        self.allowance = left;
        let whole = text[value.clone()].trim_end();
        let credential = values::without_scheme(whole);
        let end = value.start + whole.len();
        let is_quoted = text[..value.start].ends_with(['"', '\'']);
        let is_harmless = || {
            !is_quoted && !word.starts_with('-') && is_code_or_prose(credential)
                || is_label(word, credential)
                || repeats(word, credential)
                || self.names_secret(word, credential)
        };
        (redact.covers(credential) && !is_harmless()).then_some(end - credential.len()..end)
    }

    /// A script that calls kubectl, an ExternalSecret and a chart's `secretKeys` have the names of
    /// Secrets and of their keys under names such as `client_secret`.
    fn names_secret(&self, name: &str, value: &str) -> bool {
        let signs = ["kubectl ", "remoteRef", "ecretKeys:"];
        let [in_script, in_external_secret, in_chart] =
            *self.signs.get_or_init(|| signs.map(|sign| self.text.contains(sign)));
        in_external_secret && name == "secretKey" && values::is_words(value)
            || (in_chart || in_script && name.to_ascii_lowercase().contains("secret"))
                && names_credential(value)
    }

    /// Where the value of the name stands, if a value follows it.
    fn value(&self, name: Range<usize>) -> Option<Range<usize>> {
        let (text, word) = (self.text, &self.text[name.clone()]);
        let before = &text[..name.start];
        let closed = span(text, name.end, |it| b"\\\"'".contains(&it));
        let separator = span(text, closed, is_blank);
        let domain = before.strip_suffix('/').map(|it| it.trim_end_matches(is_in_domain));
        let lead = domain.unwrap_or(before).trim_end_matches([' ', '\t', '-']);
        let starts_line = lead.is_empty() || lead.ends_with(['\n', '#']) || lead.ends_with("\\n");
        match text.as_bytes()[separator..] {
            [b'=', b'=' | b'~', ..] => None,
            [b'=', b'>', ..] => self.quoted(span(text, separator + 2, is_blank)),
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
                let is_flow = lead.ends_with(['{', ',']);
                if is_json {
                    let number = start..span(text, start, |it| it.is_ascii_digit());
                    Some(self.quoted(start).unwrap_or(number))
                } else if is_flow && is_blank(next) {
                    self.quoted(start).or_else(|| self.until(start, b",}]\r\n"))
                } else if is_header && (is_blank(next) || word.contains(char::is_uppercase)) {
                    self.until(start, b"\"'\\\r\n")
                } else if starts_line && (is_blank(next) || word.ends_with(".password")) {
                    self.quoted(start).or_else(|| self.plain_yaml(name.start, start))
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

    /// An unquoted value in YAML: the rest of the line, or the block that it announces.
    fn plain_yaml(&self, name: usize, start: usize) -> Option<Range<usize>> {
        let text = self.text;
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
        if !matches!(value, "|" | "|-" | "|+" | ">" | ">-" | ">+") {
            return Some(line);
        }
        let column = name - text[..name].rfind('\n').map_or(0, |at| at + 1);
        let is_inside = |line: &&str| line.trim().is_empty() || span(line, 0, is_blank) > column;
        let lines = text[line.end..].split_inclusive('\n').take_while(is_inside);
        let end = line.end + lines.map(str::len).sum::<usize>();
        Some(span(text, line.end, |it| it.is_ascii_whitespace()).min(end)..end)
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

    /// The password in `curl -u user:password`.
    fn login_of_curl(&self, flag: Range<usize>) -> Option<Range<usize>> {
        command(&self.text[..flag.start]).contains("curl").then_some(())?;
        let login = self.argument(flag.end)?;
        let (_, password) = self.text[login.clone()].split_once(':')?;
        Redact::Always.covers(password).then_some(login.end - password.len()..login.end)
    }
}

fn is_in_domain(letter: char) -> bool {
    u8::try_from(letter).is_ok_and(is_in_word)
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// The end of `before`, as far as it belongs to the command that goes on after it.
fn command(before: &str) -> &str {
    let near = &before[before.floor_char_boundary(before.len().saturating_sub(200))..];
    near.rsplit(['\n', ';', '|', '&']).next().unwrap_or(near)
}

fn is_mysql(command: &str) -> bool {
    command.ends_with(' ')
        && ["mysql ", "mysqladmin ", "mysqldump "].iter().any(|it| command.contains(it))
}

/// A text for people, as in a translation. Only a password can have spaces.
fn is_label(name: &str, value: &str) -> bool {
    value.contains(' ')
        && values::is_words(value.trim_end_matches(['?', '!']))
        && (value.contains("assword") || !name.to_ascii_lowercase().contains("pass"))
}

/// `read_token()`, `args.password` or `the password of the user`.
fn is_code_or_prose(value: &str) -> bool {
    let is_call = value.split_once(['(', '[']).is_some_and(|(name, rest)| {
        let is_identifier = name.bytes().all(|it| is_in_word(it) && it != b'-' && it != b'~')
            && (rest.is_empty()
                || name.bytes().filter(u8::is_ascii_uppercase).count() * 4 <= name.len())
            && !values::is_random(name);
        let is_closed = rest.len() < 2 || rest.contains([')', ']', '(', '[', '{']);
        is_identifier
            && (is_closed || name.is_empty() || name.contains('.'))
            && !values::is_noise(rest)
    });
    let is_sentence = value.split(' ').count() > 2 && !value.contains('\n');
    let is_variable = value.contains('.') && names_credential(value);
    is_call || is_variable || is_sentence && value.split(' ').take(2).all(values::is_words)
}

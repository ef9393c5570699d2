//! An answer as the console keeps it, and serves it in pages or as a file.

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::{Value, json};

use crate::chunks::{self, JSON};
use crate::error::{Error, Result};
use crate::query::Parameters;
use crate::spreadsheet;

const PAGE_ROWS: usize = 100;
const MOST_PAGE_ROWS: usize = 1000;
const MOST_WORDS: usize = 8;

/// The values of a row under the titles of its sheet.
type Record = fn(&Value, &[String]) -> Vec<Value>;

pub(crate) struct Sheet {
    /// The members besides the rows, as the inside of a JSON object.
    head: String,
    /// How many of its sources are not whole.
    incomplete: usize,
    lines: Vec<Line>,
    /// The columns of its file.
    titles: Vec<String>,
    record: Record,
    /// Whether the lines are all rows. Otherwise they are just the page that was asked for.
    is_paged: bool,
}

/// A row, kept as text because a fleet's matrix is then a fifth of the size.
pub(crate) struct Line {
    json: Box<str>,
    /// What the parameter `find` searches, in lower case.
    words: Box<str>,
    /// Whether the parameter `marked` keeps it.
    is_marked: bool,
}

impl Line {
    pub fn new(row: &impl Serialize) -> Self {
        let json = serde_json::to_string(row).unwrap_or_default().into();
        Self { json, words: Box::default(), is_marked: false }
    }

    pub fn found_by(self, words: &[&str], is_marked: bool) -> Self {
        Self { words: words.join(" ").to_lowercase().into(), is_marked, ..self }
    }
}

impl Sheet {
    /// `head` is an object. The file has the members of each row that `titles` name.
    pub fn new(head: &Value, titles: &[&str], lines: impl IntoIterator<Item = Line>) -> Self {
        Self {
            head: members(head),
            incomplete: head["coverage"]["incomplete"].as_u64().unwrap_or_default() as usize,
            lines: lines.into_iter().collect(),
            titles: titles.iter().map(|&title| title.to_owned()).collect(),
            record: |row, titles| titles.iter().map(|title| row[title].clone()).collect(),
            is_paged: true,
        }
    }

    /// The same with another way from a row to its line in the file.
    pub fn with_record(self, record: Record) -> Self {
        Self { record, ..self }
    }

    /// The same, whose lines are served as they are.
    pub fn into_one_page(self) -> Self {
        Self { is_paged: false, ..self }
    }

    pub fn bytes(&self) -> usize {
        let line = |it: &Line| size_of::<Line>() + it.json.len() + it.words.len();
        self.head.len() + self.lines.iter().map(line).sum::<usize>()
    }

    /// The places of the lines that are chosen.
    fn kept(&self, Choice { words, only_marked, .. }: &Choice) -> Vec<usize> {
        let keeps = |line: &Line| {
            (line.is_marked || !only_marked) && words.iter().all(|word| line.words.contains(word))
        };
        (0..self.lines.len()).filter(|place| keeps(&self.lines[*place])).collect()
    }

    /// The chosen page, with the members of `more`.
    pub fn page(&self, choice: &Choice, more: &Value) -> Response {
        let (kept, (offset, limit)) = (self.kept(choice), choice.paging);
        let shown = kept.iter().skip(if self.is_paged { offset } else { 0 }).take(limit);
        let rows = Vec::from_iter(shown.map(|place| &*self.lines[*place].json)).join(",");
        let paging =
            json!({"offset": offset, "limit": limit, "total": self.is_paged.then_some(kept.len())});
        let text =
            format!("{{{}{}{}\"rows\":[{rows}]}}\n", self.head, members(more), members(&paging));
        ([(CONTENT_TYPE, JSON)], text).into_response()
    }

    /// Every line that is chosen, of any page, as CSV.
    pub fn download(self: Arc<Self>, name: &str, choice: &Choice) -> Response {
        let (heading, incomplete) = (spreadsheet::heading(self.titles.clone()), self.incomplete);
        let records = self.kept(choice).into_iter().map(move |place| {
            (self.record)(
                &serde_json::from_str(&self.lines[place].json).unwrap_or_default(),
                &self.titles,
            )
        });
        spreadsheet::file(
            name,
            incomplete,
            chunks::body(Box::new(heading.chain(spreadsheet::lines(records)))),
        )
    }
}

/// Which lines of a sheet are wanted.
pub(crate) struct Choice {
    words: Vec<String>,
    only_marked: bool,
    paging: (usize, usize),
}

impl Choice {
    pub fn of(parameters: &Parameters<'_>) -> Result<Self> {
        let words =
            Vec::from_iter(parameters.get("find").split_whitespace().map(str::to_lowercase));
        if words.len() > MOST_WORDS {
            return Err(Error::bad_request(format!("find: write at most {MOST_WORDS} words")));
        }
        Ok(Self {
            words,
            only_marked: parameters.switch("marked", false)?,
            paging: paging(parameters),
        })
    }
}

/// How many rows to skip, and how many to give.
pub(crate) fn paging(parameters: &Parameters<'_>) -> (usize, usize) {
    let limit = parameters.get("limit").parse().unwrap_or(PAGE_ROWS);
    (parameters.get("offset").parse().unwrap_or(0), limit.clamp(1, MOST_PAGE_ROWS))
}

/// An object's members, each with a comma after it.
fn members(object: &Value) -> String {
    let members = object.as_object().into_iter().flatten();
    members.map(|(name, value)| format!("{}:{value},", json!(name))).collect()
}

//! What a view asks for, read from its parameters.

use std::fmt::Display;

use jiff::Timestamp;
use kollect_answers::containers::{By, ImagePattern};
use kollect_answers::{AnswerCoverage, ObjectName, Question, causes, parse_time};
use serde_json::{Value, json};

use super::source::Opened;
use super::view::View;
use crate::cache::Lane;
use crate::error::{Error, Result};
use crate::query::{Parameters, Selection, Sort, filters};
use crate::sheet::paging;

/// The most rows that one answer holds.
pub(super) const MOST_ROWS: usize = 20_000;
/// The most sources whose causes go with every answer. The Fleet view has all.
const MOST_CAUSES: usize = 5;
/// The parameters that an answer depends on, besides the rights of its caller.
const DECISIVE: [&str; 17] = [
    "at",
    "by",
    "cluster",
    "filter",
    "group",
    "image",
    "kind",
    "name",
    "namespace",
    "pods",
    "q",
    "since",
    "sort",
    "target",
    "team",
    "uid",
    "version",
];
const NO_PAST: &str = "no history is kept of these rows; set history.enabled on a Postgres or SQLite \
    sink, or give `kollect serve` a file with --sqlite";

pub(super) struct Request {
    pub view: View,
    pub opened: Opened,
    pub question: Question,
    pub image: ImagePattern,
    /// The start of the time that is shown.
    pub since: Timestamp,
    pub with_pods: bool,
    /// The matrix's columns.
    pub columns: By,
    /// The field whose values are counted, or empty.
    pub by: String,
    pub name: String,
    pub selection: Selection,
    /// The offset and the limit.
    pub paging: (usize, usize),
    asked: String,
}

impl Request {
    pub fn new(view: View, parameters: &Parameters<'_>, opened: Opened) -> Result<Self> {
        let list = |name| Vec::from_iter(parameters.all(name).map(str::to_owned));
        let at = parameters.all("at").next().map(parse_time).transpose().map_err(bad("at"))?;
        let mut question = Question {
            at,
            clusters: list("cluster"),
            targets: list("target"),
            stores: Some(opened.stores.clone()),
            most_rows: Some(MOST_ROWS),
            ..Question::default()
        };
        question.source.namespace = parameters.all("namespace").next().map(str::to_owned);
        if matches!(view, View::Search | View::Versions | View::Timeline) {
            question.teams = list("team");
        }
        let asked = format!("{:?}", DECISIVE.map(list));
        let mut request = Self {
            view,
            question,
            image: ImagePattern::default(),
            since: Timestamp::UNIX_EPOCH,
            with_pods: parameters.switch("pods", false)?,
            columns: By::default(),
            by: parameters.get("by").to_owned(),
            name: parameters.get("name").to_owned(),
            selection: Selection::default(),
            paging: paging(parameters),
            opened,
            asked,
        };
        request.read_own(parameters)?;
        if !request.opened.has_past
            && (at.is_some() || matches!(view, View::Timeline | View::History))
        {
            return Err(anyhow::anyhow!(NO_PAST).into());
        }
        Ok(request)
    }

    /// Reads the parameters that only some views take.
    fn read_own(&mut self, parameters: &Parameters<'_>) -> Result<()> {
        match self.view {
            View::Search => {
                self.image = parameters
                    .required("image", "what to look for")?
                    .parse()
                    .map_err(bad("image"))?;
            }
            View::Versions if !self.by.is_empty() => {
                self.columns = self.by.parse().map_err(bad("by"))?
            }
            View::Timeline | View::Fleet => {
                let length =
                    kollect_answers::parse_duration(parameters.all("since").next().unwrap_or("1h"));
                let end = self.question.at.unwrap_or_else(Timestamp::now);
                let start =
                    end.checked_sub(length.map_err(bad("since"))?).ok().filter(|it| *it < end);
                self.since =
                    start.ok_or("write a length of time, such as 1h").map_err(bad("since"))?;
            }
            View::Names => _ = parameters.required("name", "the workload's name")?,
            View::Workload | View::History => {
                let kind = parameters.required("kind", "the object's kind")?.to_owned();
                let name = parameters.required("name", "the object's name")?.to_owned();
                self.question.object = Some(ObjectName { kind, name });
                self.question.source.namespace.get_or_insert_default();
            }
            View::Rows | View::Counts => {
                self.question.targets =
                    vec![parameters.required("target", "the target's name")?.to_owned()];
                let filters = filters(parameters).map_err(|error| bad("filter")(error.text()))?;
                self.selection =
                    Selection { filters, sort: Sort::of(parameters), ..Selection::default() };
                if self.view == View::Rows && self.paging.0 > MOST_ROWS {
                    return Err(bad("offset")(format!(
                        "pages end after {MOST_ROWS} rows; filter, sort or download"
                    )));
                }
            }
            View::About | View::Versions => {}
        }
        Ok(())
    }

    /// Equal for two requests only if one answer serves both.
    pub fn key(&self) -> String {
        let page = (self.view == View::Rows).then_some(self.paging);
        format!("{:?} {page:?} {} {}", self.view, self.asked, self.opened.rights)
    }

    pub fn lane(&self) -> Lane {
        let Self { question, selection, .. } = self;
        let is_narrow = !question.clusters.is_empty() || question.source.namespace.is_some();
        let is_slow = match self.view {
            View::About | View::Fleet if !self.opened.is_live => return Lane::Coverage,
            View::About if question.at.is_none() => return Lane::Coverage,
            View::Timeline | View::History | View::Names if self.opened.is_live => true,
            _ if self.opened.is_live => question.at.is_some(),
            View::Versions => !is_narrow,
            View::Search => !is_narrow && !self.image.has_an_index(),
            View::Rows => !is_narrow && (selection.sort.is_some() || !selection.filters.is_empty()),
            View::Counts => !is_narrow,
            View::Timeline => {
                question.at.unwrap_or_else(Timestamp::now).duration_since(self.since).as_hours() > 1
            }
            _ => false,
        };
        if is_slow { Lane::Slow } else { Lane::Usual }
    }

    /// What the question's rows cover.
    pub async fn covered(&self) -> anyhow::Result<AnswerCoverage> {
        let Self { question, opened, .. } = self;
        let recorded = opened.stores.at(question.at).coverage(question.at).await?;
        Ok(AnswerCoverage::new(Ok(recorded), question, question.at.unwrap_or_else(Timestamp::now)))
    }

    /// The member `coverage` of an answer.
    pub fn coverage_json(&self, covered: &AnswerCoverage) -> Value {
        let faulty = covered.sources.iter().filter(|it| !it.coverage.state.is_whole());
        let named = faulty.clone().take(MOST_CAUSES);
        let named = named
            .map(|it| json!({"cluster": it.cluster, "target": it.target, "causes": causes(it)}));
        let is_past =
            self.question.at.is_some() || matches!(self.view, View::Timeline | View::History);
        let counts_pods = matches!(self.view, View::Search | View::Workload);
        let own = [
            self.opened.past_note.as_deref().filter(|_| is_past),
            self.opened.pods_note.filter(|_| counts_pods),
        ];
        json!({
            "whole": covered.is_whole(),
            "missing": covered.summary(),
            "incomplete": faulty.count(),
            "sources": Vec::from_iter(named),
            "notes": Vec::from_iter(covered.notes.iter().map(String::as_str).chain(own.into_iter().flatten())),
        })
    }
}

/// A refusal that starts with the parameter's name, so that the page can show it at its control.
fn bad<E: Display>(parameter: &'static str) -> impl Fn(E) -> Error {
    move |cause| {
        let cause = cause.to_string();
        let cause = cause.strip_prefix(parameter).map_or(&*cause, str::trim_start);
        Error::bad_request(format!("{parameter}: {cause}"))
    }
}

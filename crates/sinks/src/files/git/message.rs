//! Commit messages.

use std::cell::LazyCell;

use jiff::Timestamp;
use kollect_api::{Git, SinkType};
use kollect_engine::format_time;

use crate::files::document::{Layout, Tally, expand};

const EXPORT_SUBJECT: &str =
    "chore({cluster}/{namespace}/{name}): export {itemCount} items @ {checksumShort}";
const GITLAB_SUBJECT: &str = "kollect: export inventory";
const RETRACTION_SUBJECT: &str = "chore({cluster}/{namespace}/{name}): retract the inventory";

/// The user's templates; an empty one stands for the default.
pub(super) struct Templates {
    subject: String,
    body: String,
    trailers: Vec<String>,
    default_subject: &'static str,
}

/// What a commit's message can tell.
pub(super) struct Facts<'a> {
    pub(super) is_retraction: bool,
    pub(super) item_count: u64,
    pub(super) generation: i64,
    /// Reads every row, so it is called only if a template shows it.
    pub(super) checksum: &'a dyn Fn() -> String,
    pub(super) tally: &'a Tally,
    pub(super) now: Timestamp,
}

impl Templates {
    pub(super) fn of(git: Git, type_: SinkType) -> Self {
        Self {
            subject: git.commit_message,
            body: git.commit_body,
            trailers: git.commit_trailers,
            default_subject: if type_ == SinkType::Gitlab {
                GITLAB_SUBJECT
            } else {
                EXPORT_SUBJECT
            },
        }
    }

    pub(super) fn render(&self, layout: &Layout, facts: &Facts<'_>) -> String {
        let checksum = LazyCell::new(facts.checksum);
        let value = |word: &str| {
            Some(match word {
                "cluster" => layout.cluster_in_paths().to_owned(),
                "namespace" => layout.destination.inventory_namespace.clone(),
                "name" => layout.destination.inventory_name.clone(),
                "itemCount" => facts.item_count.to_string(),
                "generation" | "exportGeneration" => facts.generation.to_string(),
                "checksum" => checksum.clone(),
                "checksumShort" => checksum.chars().take(12).collect(),
                "exportedAt" => format_time(facts.now),
                "sink" => layout.sink_name.clone(),
                "path" => layout.document_path(None, facts.generation).ok()?,
                _ => return None,
            })
        };
        let subject = match self.subject.trim() {
            "" if facts.is_retraction => RETRACTION_SUBJECT,
            "" => self.default_subject,
            subject => subject,
        };
        let body = match self.body.trim() {
            "" => facts.tally.description(),
            body => expand(body, value),
        };
        let trailers = self.trailers.iter().map(|trailer| expand(trailer.trim(), value));
        let paragraphs = [expand(subject, value), body].into_iter().chain(trailers);
        let paragraphs: Vec<_> = paragraphs.filter(|text| !text.is_empty()).collect();
        // Servers refuse a commit with a NUL in it.
        paragraphs.join("\n\n").replace('\0', "") + "\n"
    }
}

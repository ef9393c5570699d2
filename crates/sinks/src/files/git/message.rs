//! Commit messages.

use std::cell::LazyCell;

use jiff::Timestamp;
use kollect_api::{GitPreview, SinkSpec, SinkType};
use kollect_engine::format_time;

use crate::files::or;
use crate::files::protocol::{Layout, Tally, expand};
use crate::preview::Sample;

const EXPORT_SUBJECT: &str =
    "chore({cluster}/{namespace}/{name}): export {itemCount} items @ {checksumShort}";
const GITLAB_SUBJECT: &str = "kollect: export inventory";
const RETRACTION_SUBJECT: &str = "chore({cluster}/{namespace}/{name}): retract the inventory";
/// The time in previews, 2026-01-01. The real time would change the sink's status at every look.
const SAMPLE_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

/// What a commit's message can tell.
pub(super) struct CommitInfo<'a> {
    pub(super) is_retraction: bool,
    pub(super) item_count: u64,
    pub(super) generation: i64,
    /// Computes the checksum. That reads every row, so it is called only if a template shows it.
    pub(super) checksum: &'a dyn Fn() -> String,
    pub(super) tally: &'a Tally,
    pub(super) now: Timestamp,
}

impl CommitInfo<'_> {
    /// Fills in the sink's templates. An empty one stands for the default.
    pub(super) fn message(&self, spec: &SinkSpec, layout: &Layout) -> String {
        let checksum = LazyCell::new(self.checksum);
        let value = |word: &str| {
            Some(match word {
                "cluster" => layout.cluster_in_paths().to_owned(),
                "namespace" => layout.destination.inventory_namespace.clone(),
                "name" => layout.destination.inventory_name.clone(),
                "itemCount" => self.item_count.to_string(),
                "generation" | "exportGeneration" => self.generation.to_string(),
                "checksum" => checksum.clone(),
                "checksumShort" => checksum.chars().take(12).collect(),
                "exportedAt" => format_time(self.now),
                "sink" => layout.sink_name.clone(),
                "path" => layout.document_path(None, self.generation).ok()?,
                _ => return None,
            })
        };
        let git = spec.git.clone().unwrap_or_default();
        let default_subject = match spec.type_ {
            _ if self.is_retraction => RETRACTION_SUBJECT,
            SinkType::Gitlab => GITLAB_SUBJECT,
            _ => EXPORT_SUBJECT,
        };
        let subject = expand(or(&git.commit_message, default_subject), value);
        let body = match git.commit_body.trim() {
            "" => self.tally.description(),
            body => expand(body, value),
        };
        let trailers = git.commit_trailers.iter().map(|trailer| expand(trailer.trim(), value));
        let paragraphs = [subject, body].into_iter().chain(trailers).filter(|it| !it.is_empty());
        // Servers refuse a commit with a NUL in it.
        Vec::from_iter(paragraphs).join("\n\n").replace('\0', "") + "\n"
    }
}

/// The message of the sample inventory's first commit, without its trailers.
pub(super) fn preview(sample: &Sample, layout: &Layout) -> GitPreview {
    let mut spec = sample.sink.spec.clone();
    spec.git.get_or_insert_default().commit_trailers.clear();
    let mut tally = Tally::default();
    sample.rows.rows().for_each(|row| tally.added(row));
    let info = CommitInfo {
        is_retraction: false,
        item_count: Sample::ITEM_COUNT,
        generation: Sample::GENERATION,
        checksum: &|| Sample::CHECKSUM.to_owned(),
        tally: &tally,
        now: SAMPLE_TIME,
    };
    let message = info.message(&spec, layout);
    let (subject, body) = message.split_once("\n\n").unwrap_or((&message, ""));
    GitPreview {
        sample_commit_subject: subject.trim_end().to_owned(),
        sample_commit_body: body.trim_end().to_owned(),
    }
}

//! Commit messages.

use std::cell::LazyCell;

use jiff::Timestamp;
use kollect_api::{Git, GitPreview, SinkType};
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

/// The user's templates; an empty one stands for the default.
pub(super) struct Templates {
    subject: String,
    body: String,
    trailers: Vec<String>,
    default_subject: &'static str,
}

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

impl Templates {
    pub(super) fn of(git: Git, type_: SinkType) -> Self {
        let Git { commit_message: subject, commit_body: body, commit_trailers: trailers, .. } = git;
        let default_subject =
            if type_ == SinkType::Gitlab { GITLAB_SUBJECT } else { EXPORT_SUBJECT };
        Self { subject, body, trailers, default_subject }
    }

    pub(super) fn render(&self, layout: &Layout, info: &CommitInfo<'_>) -> String {
        let checksum = LazyCell::new(info.checksum);
        let value = |word: &str| {
            Some(match word {
                "cluster" => layout.cluster_in_paths().to_owned(),
                "namespace" => layout.destination.inventory_namespace.clone(),
                "name" => layout.destination.inventory_name.clone(),
                "itemCount" => info.item_count.to_string(),
                "generation" | "exportGeneration" => info.generation.to_string(),
                "checksum" => checksum.clone(),
                "checksumShort" => checksum.chars().take(12).collect(),
                "exportedAt" => format_time(info.now),
                "sink" => layout.sink_name.clone(),
                "path" => layout.document_path(None, info.generation).ok()?,
                _ => return None,
            })
        };
        let default = if info.is_retraction { RETRACTION_SUBJECT } else { self.default_subject };
        let subject = or(&self.subject, default);
        let body = match self.body.trim() {
            "" => info.tally.description(),
            body => expand(body, value),
        };
        let trailers = self.trailers.iter().map(|trailer| expand(trailer.trim(), value));
        let paragraphs = [expand(subject, value), body].into_iter().chain(trailers);
        let paragraphs: Vec<_> = paragraphs.filter(|text| !text.is_empty()).collect();
        // Servers refuse a commit with a NUL in it.
        paragraphs.join("\n\n").replace('\0', "") + "\n"
    }
}

/// The message of the sample inventory's first commit, without its trailers.
pub(super) fn preview(sample: &Sample, layout: &Layout) -> GitPreview {
    let spec = &sample.sink.spec;
    let git = Git { commit_trailers: Vec::new(), ..spec.git.clone().unwrap_or_default() };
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
    let message = Templates::of(git, spec.type_).render(layout, &info);
    let (subject, body) = message.split_once("\n\n").unwrap_or((&message, ""));
    GitPreview {
        sample_commit_subject: subject.trim_end().to_owned(),
        sample_commit_body: body.trim_end().to_owned(),
    }
}

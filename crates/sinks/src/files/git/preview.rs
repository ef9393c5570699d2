//! The commit and the files of a made-up inventory.

use jiff::Timestamp;
use kollect_api::{GitPreview, Preview};
use kollect_engine::SinkError;

use super::message::{Facts, Templates};
use crate::files::document::{Layout, Tally};
use crate::preview::Sample;

/// 2026-01-01. The real time would change the sink's status at every look.
const SAMPLE_TIME: Timestamp = Timestamp::constant(1_767_225_600, 0);

pub(crate) fn preview(sample: &Sample, preview: &mut Preview) -> Result<(), SinkError> {
    let spec = &sample.sink.spec;
    let layout = Layout::new(&sample.sink, sample.destination.clone())?;
    let mut git = spec.git.clone().unwrap_or_default();
    git.commit_trailers.clear();
    let mut tally = Tally::default();
    sample.rows.rows().for_each(|row| tally.added(row));
    let facts = Facts {
        is_retraction: false,
        item_count: Sample::ITEM_COUNT,
        generation: Sample::GENERATION,
        checksum: &|| Sample::CHECKSUM.to_owned(),
        tally: &tally,
        now: SAMPLE_TIME,
    };
    let message = Templates::of(git, spec.type_).render(&layout, &facts);
    let (subject, body) = message.split_once("\n\n").unwrap_or((&message, ""));
    preview.git = Some(GitPreview {
        sample_commit_subject: subject.trim_end().to_owned(),
        sample_commit_body: body.trim_end().to_owned(),
    });
    preview.object_path = layout.document_path(None, Sample::GENERATION)?;
    preview.layout = Some(layout.preview(sample)?);
    Ok(())
}

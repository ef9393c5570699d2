//! The files that a layout gives a made-up inventory.

use kollect_api::LayoutPreview;
use kollect_engine::SinkError;

use super::Layout;
use super::shape::Mode;
use crate::preview::Sample;

const SHOWN_PATHS: usize = 3;

impl Layout {
    pub(crate) fn preview(&self, sample: &Sample) -> Result<LayoutPreview, SinkError> {
        let shape = self.shape(&sample.rows, None);
        let is_tree = shape.mode != Mode::Document;
        let sample_paths = if is_tree {
            let files = sample.rows.rows().map(|row| self.row_path(row, Sample::GENERATION));
            let index = self.index_path(shape, None, Sample::GENERATION);
            index.into_iter().chain(files).take(SHOWN_PATHS).collect::<Result<_, _>>()?
        } else {
            vec![self.document_path(None, Sample::GENERATION)?]
        };
        let block = sample.sink.spec.layout.clone().unwrap_or_default();
        Ok(LayoutPreview {
            mode: block.mode.to_string(),
            content: block.content.to_string(),
            prune: is_tree || self.prune,
            sample_paths,
        })
    }
}

//! A sink's settings for files, applied to one inventory.

use kollect_api::{GroupInPath, LayoutContent, LayoutMode, PathValues, render_path};
use kollect_engine::{Destination, Envelope, Export, Part, ResolvedSink, Row, SinkError, Snapshot};

use super::codec::Codec;
use super::paths::{checked, expand, sanitise, tidy};
use super::shape::{Mode, RowContent, Shape};
use super::{Format, record};
use crate::parts;

const DEFAULT_ROW_TEMPLATE: &str = "{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}";
const DEFAULT_LONGEST_VALUE: usize = 63;

/// Where one inventory's files go, and how they are encoded.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) destination: Destination,
    pub(crate) sink_name: String,
    /// Of a tree's files.
    pub(super) format: Format,
    /// Of documents.
    pub(super) codec: Box<dyn Codec>,
    pub(crate) record_path: String,
    record_extension: &'static str,
    /// Whether the documents of earlier generations are removed.
    pub(super) prune: bool,
    /// Absent when the profiles decide.
    shape: Option<Shape>,
    document_template: String,
    /// Where else the Go operator or an earlier release put the documents.
    former_templates: Vec<String>,
    /// Whether documents of earlier generations that no record lists stay unowned, and so are kept.
    pub(super) leaves_archives: bool,
    /// Stands for the documents' template in records.
    recorded_template: Option<String>,
    /// Absent when a `split` layout has no index.
    index_template: Option<String>,
    row_template: String,
    longest_value: usize,
    lowercase_kind: bool,
    shows_group: bool,
}

/// The path templates of a bucket's documents.
#[cfg(feature = "buckets")]
pub(crate) struct ObjectPaths {
    pub(crate) template: String,
    /// Those of earlier writers for the same settings, with the extension filled in.
    pub(crate) former_templates: Vec<String>,
    /// The template that records have named from before the documents moved. A sink of another
    /// name finds the record by it, whether or not they have moved yet.
    pub(crate) recorded_template: Option<String>,
    /// Whether the Go operator's earlier generations can stay without doubling anyone's rows.
    pub(crate) leaves_archives: bool,
}

impl Layout {
    /// The layout of a repository.
    pub(crate) fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self, SinkError> {
        Self::with_format(sink, destination, Format::of(&sink.spec)?)
    }

    /// The layout of a bucket, which holds documents only, and only the current ones.
    #[cfg(feature = "buckets")]
    pub(crate) fn of_objects(
        sink: &ResolvedSink,
        destination: Destination,
        codec: Box<dyn Codec>,
        paths: ObjectPaths,
    ) -> Result<Self, SinkError> {
        let base = Self::with_format(sink, destination, Format::Json)?;
        let mut layout = Self {
            // A glob on a bucket also enters hidden folders, so no format has this extension.
            record_extension: ".record",
            codec,
            prune: true,
            shape: Some(Shape::DOCUMENT),
            document_template: paths.template,
            former_templates: paths.former_templates,
            leaves_archives: paths.leaves_archives,
            ..base
        };
        layout.record_path = layout.record_path_of(layout.cluster_in_paths());
        let current = layout.template();
        layout.former_templates.retain(|former| *former != current);
        layout.recorded_template = paths.recorded_template;
        layout.document_path(None, 1)?;
        Ok(layout)
    }

    fn with_format(
        sink: &ResolvedSink,
        destination: Destination,
        format: Format,
    ) -> Result<Self, SinkError> {
        let spec = &sink.spec;
        let block = spec.layout.clone().unwrap_or_default();
        let (filename, index) =
            (block.filename.unwrap_or_default(), block.index.unwrap_or_default());
        let shape = Shape {
            mode: match block.mode {
                LayoutMode::Document => Mode::Document,
                LayoutMode::PerResource => Mode::PerResource,
                LayoutMode::Split => Mode::Split,
            },
            content: match block.content {
                LayoutContent::Item => RowContent::Item,
                LayoutContent::Attributes => RowContent::Attributes,
                LayoutContent::Manifest => RowContent::Manifest,
            },
        };
        let longest_value = filename.max_segment_length.and_then(|bytes| bytes.try_into().ok());
        let mut layout = Self {
            destination,
            sink_name: sink.name.clone(),
            format,
            codec: Box::new(format),
            former_templates: Vec::new(),
            leaves_archives: false,
            recorded_template: None,
            record_path: String::new(),
            record_extension: ".ndjson",
            prune: spec.git.as_ref().is_some_and(|git| git.prune),
            shape: spec.layout.is_some().then_some(shape),
            document_template: spec.path_template.trim().to_owned(),
            index_template: Some(index.path_template).filter(|_| index.enabled != Some(false)),
            row_template: match block.path_template.trim() {
                "" => DEFAULT_ROW_TEMPLATE.to_owned(),
                template => template.to_owned(),
            },
            longest_value: longest_value.unwrap_or(DEFAULT_LONGEST_VALUE),
            lowercase_kind: filename.lowercase_kind != Some(false),
            shows_group: filename.group_in_path != Some(GroupInPath::Never),
        };
        layout.record_path = layout.record_path_of(layout.cluster_in_paths());
        layout.document_path(None, 1)?;
        layout.index_path(shape, None, 1).transpose()?;
        Ok(layout)
    }

    /// The path of this binding's record under a cluster label.
    pub(super) fn record_path_of(&self, cluster: &str) -> String {
        record::path_of(cluster, &self.destination, &self.sink_name, self.record_extension)
    }

    /// The cluster label, or empty.
    pub(super) fn label(&self) -> &str {
        self.destination.cluster.trim()
    }

    /// The cluster label, or `default`.
    pub(crate) fn cluster_in_paths(&self) -> &str {
        if self.label().is_empty() { "default" } else { self.label() }
    }

    /// The shape of this export, given that of the `stored` one.
    pub(super) fn shape(&self, snapshot: &Snapshot, stored: Option<Shape>) -> Shape {
        self.shape.unwrap_or_else(|| Shape::detect(snapshot, stored))
    }

    /// Whether the profiles decide the shape.
    pub(super) fn detects_shape(&self) -> bool {
        self.shape.is_none()
    }

    /// The template of the files that hold rows, as records name it.
    pub(super) fn template(&self) -> String {
        let template = match self.shape.map(|shape| shape.mode) {
            None | Some(Mode::Document) if self.document_template.is_empty() => {
                kollect_api::DEFAULT_PATH_TEMPLATE
            }
            None | Some(Mode::Document) => {
                self.recorded_template.as_ref().unwrap_or(&self.document_template)
            }
            Some(Mode::PerResource | Mode::Split) => &self.row_template,
        };
        template.replace("{extension}", self.codec.extension())
    }

    pub(super) fn envelope(&self, export: &Export<'_>, part: Option<Part>) -> Envelope<'_> {
        Envelope {
            generation: export.generation,
            part,
            exported_at: export.now,
            cluster: self.label(),
            incomplete: &[],
        }
    }

    pub(crate) fn document_path(
        &self,
        part: Option<Part>,
        generation: i64,
    ) -> Result<String, SinkError> {
        self.render("spec.pathTemplate", &self.document_template, &parts::suffix(part), generation)
    }

    pub(super) fn index_path(
        &self,
        shape: Shape,
        part: Option<Part>,
        generation: i64,
    ) -> Option<Result<String, SinkError>> {
        let template = self.index_template(shape)?;
        Some(self.render(
            "spec.layout.index.pathTemplate",
            template,
            &parts::suffix(part),
            generation,
        ))
    }

    /// The path of documents or indexes, with these stand-ins for what varies.
    pub(super) fn pattern(&self, shape: Shape, part: &str, generation: &str) -> Option<String> {
        let template = match shape.mode {
            Mode::Document => &self.document_template,
            Mode::PerResource | Mode::Split => self.index_template(shape)?,
        };
        self.render("", &template.replace("{generation}", generation), part, 0).ok()
    }

    /// As [`pattern`](Self::pattern), for documents that earlier writers put elsewhere.
    pub(super) fn former_patterns(&self, part: &str, generation: &str) -> Vec<String> {
        let templates =
            self.former_templates.iter().map(|it| it.replace("{generation}", generation));
        templates.filter_map(|template| self.render("", &template, part, 0).ok()).collect()
    }

    fn index_template(&self, shape: Shape) -> Option<&str> {
        self.index_template.as_deref().filter(|_| shape.mode == Mode::Split)
    }

    fn render(
        &self,
        field: &str,
        template: &str,
        suffix: &str,
        generation: i64,
    ) -> Result<String, SinkError> {
        let values = PathValues {
            cluster: self.label(),
            namespace: &self.destination.inventory_namespace,
            name: &format!("{}{suffix}", self.destination.inventory_name),
            generation,
            extension: self.codec.extension(),
        };
        render_path(template, &values)
            .map_err(|error| SinkError::terminal(format!("{field}: {error}")))
    }

    /// The set manifest of a cluster label. The Go operator used the empty label's for all.
    pub(super) fn manifest_path(&self, label: &str) -> String {
        let Destination { inventory_namespace: namespace, inventory_name: name, .. } =
            &self.destination;
        let cluster = sanitise(label, DEFAULT_LONGEST_VALUE);
        tidy(&format!("inventory/{cluster}/{namespace}/{name}.manifest.json"), ".manifest.json")
    }

    /// Whether a tree of some size has an index or a set manifest.
    pub(super) fn may_have_listings(&self, shape: Shape) -> bool {
        self.index_template(shape).is_some() || self.destination.max_part_bytes.is_some()
    }

    /// Whether the tree of this export has an index or a set manifest.
    pub(super) fn has_listings(&self, shape: Shape, export: &Export<'_>) -> bool {
        let size =
            self.envelope(export, None).size(export.snapshot.len(), export.snapshot.items_bytes());
        self.index_template(shape).is_some()
            || self.destination.max_part_bytes.is_some_and(|limit| size > limit)
    }

    /// The path that a row has unless another row has it.
    pub(super) fn row_path(&self, row: &Row, generation: i64) -> Result<String, SinkError> {
        let kind = &row.gvk().kind;
        let kind = if self.lowercase_kind { &kind.to_lowercase() } else { kind };
        let path = expand(&self.row_template, |word| {
            let value = match word {
                "targetNamespace" => row.target_namespace(),
                "targetName" => row.target_name(),
                "sourceNamespace" => row.object().namespace(),
                "sourceName" => row.object().name(),
                "group" if self.shows_group => &row.gvk().group,
                "group" => "",
                "kind" => kind,
                "uid" => row.object().uid(),
                _ => return self.common_value(word, generation),
            };
            Some(sanitise(value, self.longest_value))
        });
        checked(tidy(&path, self.format.extension()))
    }

    fn common_value(&self, word: &str, generation: i64) -> Option<String> {
        let value = match word {
            "generation" => return Some(generation.to_string()),
            "extension" => return Some(self.format.extension().to_owned()),
            "cluster" => self.cluster_in_paths(),
            "namespace" => &self.destination.inventory_namespace,
            "name" => &self.destination.inventory_name,
            _ => return None,
        };
        Some(sanitise(value, self.longest_value))
    }

    /// The document's path, or the folder that holds the whole tree.
    pub(super) fn location(&self, shape: Shape, generation: i64) -> String {
        if shape.mode == Mode::Document {
            return self.document_path(None, generation).unwrap_or_default();
        }
        let path = expand(&self.row_template, |word| self.common_value(word, generation));
        let fixed = path.split('{').next().unwrap_or_default();
        fixed[..fixed.rfind('/').map_or(0, |at| at + 1)].trim_start_matches('/').to_owned()
    }
}

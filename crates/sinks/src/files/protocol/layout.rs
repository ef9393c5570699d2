//! A sink's settings for files, applied to one inventory.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use kollect_api::{GroupInPath, LayoutMode, LayoutPreview, PathValues, render_path};
use kollect_engine::{Destination, Envelope, Export, Part, ResolvedSink, Row, SinkError, Snapshot};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::file_view::FileView;
use super::format::{Codec, Format};
use super::paths::{ANY_GENERATION, ANY_PART, checked, expand, sanitise, tidy};
use super::record;
use super::shape::Shape;
use crate::files::{Result, or};
use crate::parts;
use crate::preview::Sample;

const DEFAULT_ROW_TEMPLATE: &str = "{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}";
const DEFAULT_LONGEST_VALUE: usize = 63;
const PREVIEWED_PATHS: usize = 3;

/// Where one inventory's files go, and how they are encoded.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) destination: Destination,
    pub(crate) sink_name: String,
    /// The format of a tree's files.
    pub(super) format: Format,
    /// The encoding of documents.
    pub(super) codec: Box<dyn Codec>,
    pub(super) paths: DocumentPaths,
    pub(crate) record_path: String,
    record_extension: &'static str,
    /// Whether the documents of earlier generations are removed.
    pub(super) prune: bool,
    /// Whether a requested export rewrites a document whose rows are equal. In Git it does not: a
    /// timestamp alone never makes a commit.
    pub(super) rewrites_on_request: bool,
    /// The shape that the sink asks for, or `None` when the profiles decide.
    pub(super) shape: Option<Shape>,
    /// The path template of a `split` layout's index, unless that is turned off.
    index_template: Option<String>,
    row_template: String,
    longest_value: usize,
    lowercase_kind: bool,
    shows_group: bool,
    /// The hashes of files that hold the right value in other text, so that each is parsed once.
    found_equal: Mutex<HashSet<[u8; 32]>>,
}

/// The path templates of documents.
#[derive(Debug, Default)]
pub(crate) struct DocumentPaths {
    pub(crate) template: String,
    /// Where the Go operator or an earlier release put them, with the extension filled in.
    pub(crate) former_templates: Vec<String>,
    /// The template that records have named from before the documents moved. A sink of another
    /// name finds the record by it, whether or not they have moved yet.
    pub(crate) recorded_template: Option<String>,
    /// Whether earlier generations that no record lists stay unowned, and so are kept.
    pub(crate) leaves_archives: bool,
}

impl Layout {
    /// The layout of a repository.
    pub(crate) fn new(sink: &ResolvedSink, destination: Destination) -> Result<Self> {
        Self::with_format(sink, destination, Format::of(&sink.spec)?)
    }

    /// The layout of a bucket, which holds documents only, and only the current ones.
    pub(crate) fn of_objects(
        sink: &ResolvedSink,
        destination: Destination,
        codec: Box<dyn Codec>,
        paths: DocumentPaths,
    ) -> Result<Self> {
        let base = Self::with_format(sink, destination, Format::Json)?;
        // A glob on a bucket also enters hidden folders, so no format has this extension.
        let (record_extension, shape) = (".record", Some(Shape::DOCUMENT));
        let mut layout = Self { record_extension, codec, paths, prune: true, shape, ..base };
        layout.rewrites_on_request = true;
        layout.record_path = layout.record_path_of(layout.cluster_in_paths());
        let current = layout.paths.template.replace("{extension}", layout.codec.extension());
        layout.paths.former_templates.retain(|former| *former != current);
        layout.document_path(None, 1)?;
        Ok(layout)
    }

    fn with_format(sink: &ResolvedSink, destination: Destination, format: Format) -> Result<Self> {
        let spec = &sink.spec;
        let block = spec.layout.clone().unwrap_or_default();
        let (filename, index) =
            (block.filename.unwrap_or_default(), block.index.unwrap_or_default());
        let shape = Shape { mode: block.mode, content: block.content };
        let longest_value = filename.max_segment_length.and_then(|bytes| bytes.try_into().ok());
        let template = or(&spec.path_template, kollect_api::DEFAULT_PATH_TEMPLATE);
        let mut layout = Self {
            destination,
            sink_name: sink.name.clone(),
            format,
            codec: Box::new(format),
            paths: DocumentPaths { template: template.to_owned(), ..DocumentPaths::default() },
            record_path: String::new(),
            record_extension: ".ndjson",
            prune: spec.git.as_ref().is_some_and(|git| git.prune),
            rewrites_on_request: false,
            shape: spec.layout.is_some().then_some(shape),
            index_template: Some(index.path_template).filter(|_| index.enabled != Some(false)),
            row_template: or(&block.path_template, DEFAULT_ROW_TEMPLATE).to_owned(),
            found_equal: Mutex::default(),
            longest_value: longest_value.unwrap_or(DEFAULT_LONGEST_VALUE),
            lowercase_kind: filename.lowercase_kind != Some(false),
            shows_group: filename.group_in_path != Some(GroupInPath::Never),
        };
        layout.record_path = layout.record_path_of(layout.cluster_in_paths());
        layout.document_path(None, 1)?;
        layout.index_path(shape, None, 1)?;
        Ok(layout)
    }

    /// The path of this binding's record under a cluster label.
    pub(super) fn record_path_of(&self, cluster: &str) -> String {
        let Destination { inventory_namespace, inventory_name, .. } = &self.destination;
        let names = [cluster, inventory_namespace, inventory_name, &self.sink_name];
        record::path_of(names, self.record_extension)
    }

    /// The cluster label, or empty.
    pub(super) fn label(&self) -> &str {
        self.destination.cluster.trim()
    }

    /// The cluster label, or `default`.
    pub(crate) fn cluster_in_paths(&self) -> &str {
        or(self.label(), "default")
    }

    /// The shape of this export, given that of the `stored` one.
    pub(super) fn shape(&self, snapshot: &Snapshot, stored: Option<Shape>) -> Shape {
        self.shape.unwrap_or_else(|| Shape::detect(snapshot, stored))
    }

    /// The template of the files that hold rows, as records name it.
    pub(super) fn template(&self) -> String {
        let of_documents = self.paths.recorded_template.as_ref().unwrap_or(&self.paths.template);
        let is_tree = self.shape.is_some_and(|shape| shape.mode != LayoutMode::Document);
        let template = if is_tree { &self.row_template } else { of_documents };
        template.replace("{extension}", self.codec.extension())
    }

    pub(super) fn envelope(&self, export: &Export<'_>, part: Option<Part>) -> Envelope<'_> {
        Envelope {
            generation: export.generation,
            part,
            exported_at: export.now,
            cluster: self.label(),
            incomplete: &[],
            coverage: None,
        }
    }

    pub(crate) fn document_path(&self, part: Option<Part>, generation: i64) -> Result<String> {
        self.render("spec.pathTemplate", &self.paths.template, &parts::suffix(part), generation)
    }

    /// The path of a part's index, if this shape has indexes.
    pub(super) fn index_path(
        &self,
        shape: Shape,
        part: Option<Part>,
        generation: i64,
    ) -> Result<Option<String>> {
        let field = "spec.layout.index.pathTemplate";
        let render = |template| self.render(field, template, &parts::suffix(part), generation);
        self.index_template(shape).map(render).transpose()
    }

    /// Renders a template for every part and generation, as the text of a `Pattern`.
    pub(super) fn pattern(&self, template: &str) -> String {
        let template = template.replace("{generation}", &ANY_GENERATION.to_string());
        self.render("", &template, &ANY_PART.to_string(), 0).unwrap_or_default()
    }

    /// The path template of a shape's indexes, if it has any.
    pub(super) fn index_template(&self, shape: Shape) -> Option<&str> {
        self.index_template.as_deref().filter(|_| shape.mode == LayoutMode::Split)
    }

    fn render(&self, field: &str, template: &str, suffix: &str, generation: i64) -> Result<String> {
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

    /// The path of the file that lists all parts of a tree. The Go operator used the empty label's
    /// for every cluster.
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

    /// The path of a row's own file, unless another row has taken it.
    pub(super) fn row_path(&self, row: &Row, generation: i64) -> Result<String> {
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
        if shape.mode == LayoutMode::Document {
            return self.document_path(None, generation).unwrap_or_default();
        }
        let path = expand(&self.row_template, |word| self.common_value(word, generation));
        let fixed = path.split('{').next().unwrap_or_default();
        fixed[..fixed.rfind('/').map_or(0, |at| at + 1)].trim_start_matches('/').to_owned()
    }

    /// Whether the file at `path` holds the value of `json`, however its text is laid out.
    pub(super) fn has_value(
        &self,
        store: &mut dyn FileView,
        path: &str,
        json: &str,
    ) -> Result<bool> {
        let text = self.format.encode(json);
        // Another writer may need more room for the same value, but not this much.
        let limit = text.len() * 4 + 4096;
        let stored = store.bytes(path, limit)?.filter(|it| it.len() < limit).unwrap_or_default();
        if stored == text.as_bytes() {
            return Ok(true);
        }
        let hash = Sha256::new_with_prefix(json).chain_update(&stored).finalize().into();
        let mut found_equal = self.found_equal.lock().unwrap_or_else(PoisonError::into_inner);
        let is_equal = |wanted: Value| self.format.decode(&stored) == Some(wanted);
        Ok(found_equal.contains(&hash)
            || serde_json::from_str(json).is_ok_and(is_equal) && found_equal.insert(hash))
    }

    /// The first few files of the sample inventory.
    pub(crate) fn preview(&self, sample: &Sample) -> Result<LayoutPreview> {
        let shape = self.shape(&sample.rows, None);
        let is_tree = shape.mode != LayoutMode::Document;
        let sample_paths = if is_tree {
            let files = sample.rows.rows().map(|row| self.row_path(row, Sample::GENERATION));
            let index = self.index_path(shape, None, Sample::GENERATION).transpose();
            index.into_iter().chain(files).take(PREVIEWED_PATHS).collect::<Result<_>>()?
        } else {
            vec![self.document_path(None, Sample::GENERATION)?]
        };
        let (mode, content) = (shape.mode.to_string(), shape.content.to_string());
        Ok(LayoutPreview { mode, content, prune: is_tree || self.prune, sample_paths })
    }
}

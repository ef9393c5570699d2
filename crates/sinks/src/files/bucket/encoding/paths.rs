//! Where an inventory's objects go, and where earlier writers left them.

use kollect_api::{DEFAULT_PATH_TEMPLATE, Format, ObjectStoreFormat, SinkSpec};
use kollect_engine::Destination;

use crate::files::or;
use crate::files::protocol::DocumentPaths;

/// The path templates of one inventory. `cluster` is its label, or `default`.
pub(super) fn of(spec: &SinkSpec, cluster: &str, destination: &Destination) -> DocumentPaths {
    let text = or(&spec.path_template, DEFAULT_PATH_TEMPLATE);
    let cluster = plain(cluster);
    let is_parquet = spec.format() == Format::Parquet;
    // The Go operator ignored `serialization`.
    let go_format = spec.object_store.as_ref().and_then(|block| block.format);
    let go_wrote_parquet = go_format == Some(ObjectStoreFormat::Parquet);

    let in_column_folders = format!(
        "inventory/cluster={cluster}/ns={{namespace}}/name={{name}}/generation={{generation}}.parquet"
    );
    let as_json = text.replace("{extension}", Format::Json.extension());
    let former_templates = [
        (is_parquet || go_wrote_parquet).then(|| in_column_folders.clone()),
        (!go_wrote_parquet).then_some(as_json),
    ];
    DocumentPaths {
        template: if is_parquet { parquet(&cluster, destination) } else { text.to_owned() },
        former_templates: former_templates.into_iter().flatten().collect(),
        recorded_template: is_parquet.then_some(in_column_folders),
        leaves_archives: !is_parquet,
    }
}

/// The path template of Parquet objects: a folder per inventory, which also holds its parts.
///
/// Readers take a folder `key=value` for a column, and pass over one that starts with `_` or `.`.
/// With no generation in the path, a new one replaces the object in one step.
fn parquet(cluster: &str, destination: &Destination) -> String {
    let lead = |name: &str| if name.starts_with(['_', '.']) { "x" } else { "" };
    let Destination { inventory_namespace: namespace, inventory_name: name, .. } = destination;
    // `{name}` gains a part's suffix, which the folder must not.
    let folders = [cluster, namespace, name].map(plain).map(|it| format!("{}{it}", lead(&it)));
    format!("inventory/{}/{}{{name}}.parquet", folders.join("/"), lead(name))
}

/// Puts `_` for each run of characters that a reader could take for more than a name.
fn plain(name: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '.' | '_' | '-');
    let mut chars = Vec::from_iter(name.chars());
    chars.dedup_by(|a, b| !is_plain(*a) && !is_plain(*b));
    chars.into_iter().map(|c| if is_plain(c) { c } else { '_' }).collect()
}

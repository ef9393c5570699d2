//! The behaviour suite, on documents in each format and on trees.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use kollect_engine::Sink;

use super::*;

pub trait Variant {
    const FORMAT: &str;
    const MODE: &str = "document";
    const MAX_PART_BYTES: Option<u64> = None;
}

pub struct Git<V>(GitRepo, PhantomData<V>);

impl<V: Variant> Git<V> {
    fn sink(&self) -> ResolvedSink {
        let spec = json!({
            "pathTemplate": "{cluster}/{namespace}/{name}/rows{extension}",
            "serialization": { "format": V::FORMAT },
            "layout": {
                "mode": V::MODE,
                "pathTemplate": "{cluster}/{namespace}/{name}/{sourceName}{extension}",
                "index": { "pathTemplate": "indexes/{cluster}/{namespace}/{name}{extension}" },
            },
        });
        sink_at(&self.0.url(), spec)
    }

    fn files(&self, destination: &Destination) -> Vec<String> {
        let Destination { cluster, inventory_namespace, inventory_name, .. } = destination;
        let cluster = if cluster.is_empty() { "default" } else { cluster };
        let folder = format!("{cluster}/{inventory_namespace}/{inventory_name}/");
        self.0.files().into_iter().filter(|path| path.starts_with(&folder)).collect()
    }

    fn read(&self, path: &str) -> Vec<Value> {
        let text = self.0.file(path).unwrap();
        let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        let list = match (V::MODE, V::FORMAT) {
            (_, "ndjson") => text.lines().map(json).collect(),
            ("document", "json") => json(&text)["items"].take(),
            ("document", _) => yaml(&text),
            (_, "json") => json!([json(&text)]),
            _ => json!([yaml(&text)]),
        };
        serde_json::from_value(list).unwrap()
    }
}

impl<V: Variant> Readable for Git<V> {
    const IS_SAMPLE: bool = true;

    fn reader(&self, destination: &Destination) -> Box<dyn kollect_sinks::Reader> {
        local_sinks().reader(&self.sink(), destination.clone()).unwrap()
    }
}

impl<V: Variant> Fixture for Git<V> {
    const WRITES_SINGLE_ROWS: bool = false;

    fn start() -> Option<Self> {
        Some(Self(GitRepo::bare(), PhantomData))
    }

    fn open(&self, destination: &Destination) -> Box<dyn Sink> {
        let destination = Destination { max_part_bytes: V::MAX_PART_BYTES, ..destination.clone() };
        local_sinks().open(&self.sink(), destination).unwrap()
    }

    fn items(&self, destination: &Destination) -> Vec<Value> {
        self.files(destination).iter().flat_map(|path| self.read(path)).collect()
    }

    fn marks(&self, _: &Destination) -> BTreeMap<String, String> {
        BTreeMap::from([("main".to_owned(), self.0.git(&["rev-parse", "main"]))])
    }

    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>) {
        let uid = match tampering {
            Tampering::Remove(uid) => json!(uid),
            Tampering::Put(item) => item["uid"].clone(),
        };
        let files = self.files(destination);
        let holder =
            files.iter().find(|path| self.read(path).iter().any(|item| item["uid"] == uid));
        let path = holder.unwrap_or(&files[0]);
        let mut items = self.read(path);
        items.retain(|item| item["uid"] != uid);
        if let Tampering::Put(item) = tampering {
            items.push(item.clone());
        }
        let text = match (V::MODE, V::FORMAT) {
            ("document", "json") => Some(json!({ "items": items }).to_string()),
            ("document", "yaml") => Some(json!(items).to_string()),
            ("document", _) => Some(items.iter().map(|item| format!("{item}\n")).collect()),
            _ => items.last().map(Value::to_string),
        };
        self.0.commit_file(path, text.as_deref());
    }
}

macro_rules! document_suite {
    ($module:ident, $format:literal) => {
        mod $module {
            struct Document;

            impl super::Variant for Document {
                const FORMAT: &str = $format;
            }

            sink_suite!(super::Git<Document>);
            coverage_suite!(super::Git<Document>);
        }
    };
}

document_suite!(yaml_document, "yaml");
document_suite!(json_document, "json");
document_suite!(ndjson_document, "ndjson");

/// The suite but for tampering, which expects a stranger's row to be deleted: a tree leaves files
/// that it did not write.
macro_rules! tree_suite {
    ($module:ident, $mode:literal, $format:literal, $max_part_bytes:expr) => {
        mod $module {
            struct Tree;

            impl super::Variant for Tree {
                const FORMAT: &str = $format;
                const MODE: &str = $mode;
                const MAX_PART_BYTES: Option<u64> = $max_part_bytes;
            }

            coverage_suite!(super::Git<Tree>);
            cases!(super::Git<Tree>, crate::suite::basics:
                a_first_export_stores_every_row,
                one_change_writes_one_row,
                rows_that_are_gone_are_deleted,
                a_renamed_object_keeps_its_row,
                an_empty_inventory_is_stored_as_empty,
                a_restart_and_a_check_write_nothing,
                a_restart_catches_up_with_what_changed_meanwhile,
                a_resend_keeps_the_values,
                retracting_works_as_the_first_call_and_again,
            );
            cases!(super::Git<Tree>, crate::suite::unknowns:
                rows_of_an_unknown_target_are_carried,
                rows_of_targets_that_may_yet_appear_are_carried,
                rows_of_an_unlisted_namespace_are_carried,
                rows_of_objects_that_fail_extraction_are_carried,
                a_carried_row_can_come_back,
                partial_input_deletes_only_what_it_has_seen,
            );
            cases!(super::Git<Tree>, crate::suite::fleet:
                clusters_with_equal_names_and_uids_keep_apart,
                inventories_keep_apart,
                a_copied_cluster_label_is_a_conflict,
                the_annotation_replaces_the_source_that_it_names,
                an_inventory_that_is_made_anew_takes_over_at_once,
                of_two_writers_that_pass_for_one_the_later_stops,
                the_command_line_replaces_others_data_only_when_told_to,
            );
            cases!(super::Git<Tree>, crate::suite::random:
                any_sequence_of_changes_and_restarts_converges,
            );
        }
    };
}

tree_suite!(yaml_tree, "perResource", "yaml", None);
tree_suite!(json_tree_with_indexes_in_parts, "split", "json", Some(600));

//! What Postgres and SQLite both do beyond the common suite.

pub mod coverage;
pub mod elements;
pub mod history;
pub mod tables;
pub mod views;

use kollect_engine::{Backends, Destination, ResolvedSink};
use serde_json::Value;

use crate::suite::{Driver, Fixture, documented, local_sinks};

/// A fixture that speaks SQL.
pub trait Database: Fixture {
    /// The backend's page in the docs.
    const PAGE: &str;

    /// A sink for table `inventory_items`, with further fields of its spec.
    fn sink(&self, spec: Value) -> ResolvedSink;

    /// Runs a query, and gives a line per row with `|` between columns.
    fn query(&self, sql: &str) -> String;

    /// Runs statements.
    fn run(&self, sql: &str);

    /// The names of a table's or view's columns, with spaces between them.
    fn columns(&self, table: &str) -> String;

    /// The expression that turns a time column into the argument of `at`.
    fn clock(column: &str) -> String;

    /// Makes the table refuse to store the image `bad`, and to delete the image `pinned`.
    fn add_rules(&self);

    /// Takes from the tables what release 02e19fd did not have for coverage.
    fn remove_coverage(&self) {
        self.run(
            "DROP VIEW inventory_items_coverage; DROP TABLE inventory_items_coverage_history;
             ALTER TABLE inventory_items_status DROP COLUMN coverage;
             ALTER TABLE inventory_items_status DROP COLUMN coverage_at",
        );
    }

    fn drive(&self, spec: Value, destination: &Destination) -> Driver {
        Driver::new(local_sinks().open(&self.sink(spec), destination.clone()).unwrap())
    }

    /// The block of SQL in the docs that starts with this comment.
    fn documented(comment: &str) -> &'static str {
        documented(Self::PAGE, &format!("-- {comment}"))
    }
}

/// Runs the cases of this module for a [`Database`].
macro_rules! database_suite {
    ($fixture:ty) => {
        cases!($fixture, $crate::sql::tables:
            the_columns_hold_what_the_docs_say,
            status_is_renewed_once_per_interval_even_under_churn,
            an_inventory_without_targets_still_has_its_writer,
            the_command_line_leaves_rows_of_an_unknown_writer,
            a_status_table_without_source_is_used_as_it_is_or_gains_it,
            another_process_that_wrote_meanwhile_brings_a_comparison,
            a_refused_row_blocks_no_other,
            objects_with_one_uid_do_not_delete_each_other,
            existing_mode_creates_nothing_and_takes_the_documented_tables,
            dropped_tables_are_made_again,
            a_template_names_a_table_per_inventory,
            a_path_template_moves_no_row_and_says_so,
            names_and_labels_stay_text,
            a_sink_with_touch_unchanged_exports_as_without_it,
            settings_that_cannot_be_honoured_are_refused,
            a_table_of_another_shape_is_left_alone,
            a_fleet_can_start_at_once,
        );
        cases!($fixture, $crate::sql::coverage:
            the_view_and_the_reader_work_out_the_same_states,
            the_history_of_coverage_grows_only_with_changes_of_state,
            a_writer_that_was_killed_leaves_a_gap_from_its_last_confirmation,
            a_past_time_gets_the_sample_before_it,
            a_time_that_retention_has_removed_is_not_whole,
            a_cluster_without_history_spoils_the_past,
            rows_from_a_backup_are_noticed_by_a_check_and_by_the_next_change,
            a_backup_is_noticed_whichever_row_of_a_step_has_left_since,
            rows_that_are_emptied_with_their_history_spoil_the_past,
            rows_that_a_takeover_keeps_stay_as_stale_as_they_were,
            a_history_that_was_emptied_starts_again_and_spoils_the_past,
            a_refused_row_makes_its_target_partial,
            under_existing_mode_a_note_gives_the_statements_that_add_coverage,
        );
        cases!($fixture, $crate::sql::history:
            the_documented_queries_answer_their_questions,
            every_version_is_kept_and_only_changes_make_one,
            retention_removes_only_closed_versions,
            history_starts_from_the_rows_that_are_there,
            versions_never_overlap_when_the_clock_goes_back,
        );
        cases!($fixture, $crate::sql::elements:
            each_element_has_a_row_and_what_does_not_fit_reads_as_null,
            any_name_of_a_list_or_field_gets_a_view_and_a_column,
            views_of_elements_only_gain_columns,
            the_view_and_the_resolver_find_the_same_workloads,
            a_version_has_the_workload_of_its_time,
            workloads_take_time_in_proportion_to_the_rows,
        );
        cases!($fixture, $crate::sql::views:
            a_value_that_does_not_fit_reads_as_null,
            views_only_gain_columns,
            any_attribute_name_gets_a_column,
            a_taken_view_name_is_reported_and_blocks_nothing,
        );
    };
}

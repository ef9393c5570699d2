//! The behaviour that every sink has. A backend implements [`Fixture`] and calls `sink_suite!`.
//! One that can be read back also implements [`Readable`] and calls `coverage_suite!`.

mod awkward;
pub mod basics;
pub mod coverage;
mod driver;
pub mod fleet;
pub mod random;
mod rows;
pub mod unknowns;

use std::collections::BTreeMap;

use kollect_engine::{Destination, Sink};
use serde_json::Value;

pub use coverage::Readable;
pub use driver::*;
pub use rows::*;

/// One empty backend, and an independent way to look into it.
pub trait Fixture: Sized {
    /// Whether rows are written one by one. A document is rewritten as a whole.
    const WRITES_SINGLE_ROWS: bool;

    /// `None` skips the test, because the server is not installed.
    fn start() -> Option<Self>;

    /// A new sink that shares nothing in memory with earlier ones, as after a restart.
    /// Destinations that differ in cluster or inventory must both find room.
    fn open(&self, destination: &Destination) -> Box<dyn Sink>;

    /// The stored items of one cluster and inventory, in any order.
    fn items(&self, destination: &Destination) -> Vec<Value>;

    /// For each stored thing, a mark that changes whenever it is written, even with the same
    /// value. Where rows are written one by one, the things are rows, named by their UID.
    fn marks(&self, destination: &Destination) -> BTreeMap<String, String>;

    /// Changes what is stored, as a person might.
    fn tamper(&self, destination: &Destination, tampering: Tampering<'_>);

    /// What the backend's page says an item comes back as.
    fn normalise(item: Value) -> Value {
        item
    }
}

/// A change made by hand.
#[derive(Clone, Copy, Debug)]
pub enum Tampering<'a> {
    /// Removes the item with this UID.
    Remove(&'a str),
    /// Adds this item, or replaces the one with its UID.
    Put(&'a Value),
}

/// Makes a test of each case for a fixture.
macro_rules! cases {
    ($fixture:ty, $module:path: $($case:ident),+ $(,)?) => {$(
        #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
        async fn $case() {
            use $module as cases;
            if let Some(fixture) = <$fixture as $crate::suite::Fixture>::start() {
                cases::$case(&fixture).await;
            }
        }
    )+};
}

/// Runs the cases about coverage for a [`Readable`] fixture.
macro_rules! coverage_suite {
    // A stream sends its coverage only with a new state or epoch.
    ($fixture:ty, without_fresh_times) => {
        cases!($fixture, $crate::suite::coverage:
            states_gaps_and_limits_come_back,
            a_change_of_state_alone_is_stored,
            a_newer_confirmation_alone_rewrites_nothing,
            a_target_that_fails_after_a_restart_is_stale,
            a_target_stays_until_it_is_known_to_be_gone,
            clusters_keep_their_own_coverage_until_they_retract,
        );
    };
    ($fixture:ty) => {
        coverage_suite!($fixture, without_fresh_times);
        cases!($fixture, $crate::suite::coverage: a_write_of_rows_brings_its_confirmation);
    };
}

/// Runs the whole suite for a fixture.
macro_rules! sink_suite {
    ($fixture:ty) => {
        cases!($fixture, $crate::suite::basics:
            a_first_export_stores_every_row,
            one_change_writes_one_row,
            rows_that_are_gone_are_deleted,
            a_renamed_object_keeps_its_row,
            an_empty_inventory_is_stored_as_empty,
            a_restart_and_a_check_write_nothing,
            a_restart_catches_up_with_what_changed_meanwhile,
            tampering_is_found_and_repaired,
            a_resend_keeps_the_values,
            retracting_works_as_the_first_call_and_again,
        );
        cases!($fixture, $crate::suite::unknowns:
            rows_of_an_unknown_target_are_carried,
            rows_of_targets_that_may_yet_appear_are_carried,
            rows_of_an_unlisted_namespace_are_carried,
            rows_of_objects_that_fail_extraction_are_carried,
            a_carried_row_can_come_back,
            partial_input_deletes_only_what_it_has_seen,
        );
        cases!($fixture, $crate::suite::fleet:
            clusters_with_equal_names_and_uids_keep_apart,
            inventories_keep_apart,
            a_copied_cluster_label_is_a_conflict,
            the_annotation_replaces_the_source_that_it_names,
            an_inventory_that_is_made_anew_takes_over_at_once,
            data_without_a_source_is_adopted_only_for_a_collected_uid,
            of_two_writers_that_pass_for_one_the_later_stops,
            the_command_line_replaces_others_data_only_when_told_to,
        );
        cases!($fixture, $crate::suite::random:
            awkward_values_come_back_and_are_not_rewritten,
            any_sequence_of_changes_and_restarts_converges,
        );
    };
}

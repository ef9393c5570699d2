//! Who may write and retract the data of a destination.

use jiff::Timestamp;
use kollect_engine::{Destination, Holder, Owner, SourceId, Writer};

const STARTED: &str = "2026-01-01T01:00:00Z";
/// The record of an earlier process that has stopped this one.
const STOPPED: &str =
    "started=2026-01-01T00:00:00Z stopped=2026-01-01T01:00:00Z/2026-01-01T02:00:00Z";
const CLI: &str = "command-line";

fn now() -> Timestamp {
    "2026-01-01T03:00:00Z".parse().unwrap()
}

/// A single run of the command line on the cluster 1.
fn command_line(take_over: bool) -> Destination {
    let (writer, source) = (Writer::CommandLine { take_over }, SourceId::parse("uid=1"));
    Destination { writer, source, ..Destination::new("shop", "all", "") }
}

/// The inventory `mine` of the same cluster, with this value of `kollect.dev/take-over`.
fn operator(take_over: &str) -> Destination {
    let (writer, started) = (Writer::Inventory("mine".into()), STARTED.parse().ok());
    Destination { writer, started, take_over: take_over.into(), ..command_line(false) }
}

fn record(writer: &str, source: &str, process: &str) -> Holder {
    Holder::Recorded(Owner {
        writer: writer.into(),
        source: source.into(),
        process: process.into(),
    })
}

#[test]
fn a_writer_exports_over_its_own_data_or_what_a_person_lets_it_replace() {
    let (yes, no, if_uids_match) = (Some(false), None, Some(true));
    let (op, cli, forced) = (operator(""), command_line(false), command_line(true));
    let watching = Destination { started: STARTED.parse().ok(), ..cli.clone() };
    let annotated = Destination { take_over: "2".into(), ..cli.clone() };
    let ours = format!("started={STARTED}");
    // The verdict before the open sink has written, and after.
    for (writer, holder, expected) in [
        (&op, Holder::Nobody, [yes, yes]),
        (&op, Holder::Unrecorded, [if_uids_match, yes]),
        (&op, record("mine", "uid=2", ""), [yes, yes]),
        (&op, record("other", "uid=1", ""), [yes, yes]),
        (&op, record("other", "uid=2", ""), [no, no]),
        (&op, record("other", "", &ours), [if_uids_match, no]),
        (&op, record("mine", "uid=1", STOPPED), [no, no]),
        (&operator("unrecorded"), Holder::Unrecorded, [yes, yes]),
        (&operator("2"), record("other", "uid=2", STOPPED), [yes, yes]),
        (&operator("3"), record("other", "uid=2", ""), [no, no]),
        (&cli, Holder::Nobody, [yes, yes]),
        (&cli, Holder::Unrecorded, [no, yes]),
        (&cli, record(CLI, "uid=1", ""), [yes, yes]),
        (&cli, record(CLI, "uid=2", ""), [no, no]),
        (&cli, Holder::command_line(), [if_uids_match, yes]),
        (&cli, record("other", "uid=1", ""), [no, no]),
        (&annotated, record(CLI, "uid=2", ""), [no, no]),
        (&watching, record(CLI, "", &ours), [yes, yes]),
        (&watching, record(CLI, "", ""), [if_uids_match, yes]),
        (&forced, record(CLI, "uid=2", ""), [yes, yes]),
        (&forced, record("other", "uid=1", ""), [yes, yes]),
    ] {
        let verdict = |written| Some(writer.admit(&holder, written, now()).ok()?.needs_uids());
        assert_eq!([false, true].map(verdict), expected, "{:?} on {holder:?}", writer.writer);
    }
}

#[test]
fn the_record_is_new_only_until_it_is_stored() {
    let first = operator("").admit(&Holder::Nobody, false, now()).unwrap();
    let second = operator("").admit(&Holder::Recorded(first.owner), true, now()).unwrap();
    assert_eq!([first.is_new, second.is_new], [true, false]);
}

#[test]
fn a_writer_retracts_only_its_own_data() {
    let (op, cli) = (operator(""), command_line(false));
    // Whether it retracts before the open sink has written, and after.
    for (writer, holder, expected) in [
        (&op, Holder::Nobody, [true, true]),
        (&op, Holder::Unrecorded, [false, true]),
        (&op, record("mine", "uid=2", ""), [true, true]),
        (&op, record("other", "uid=1", ""), [false, false]),
        (&op, record("mine", "uid=1", STOPPED), [false, false]),
        (&cli, record(CLI, "uid=1", ""), [true, true]),
        (&cli, record(CLI, "uid=2", ""), [false, false]),
        (&command_line(true), record("other", "uid=2", ""), [true, true]),
    ] {
        let retracts = |written| writer.reason_to_keep(&holder, written, now()).is_none();
        assert_eq!([false, true].map(retracts), expected, "{:?} on {holder:?}", writer.writer);
    }
}

#[test]
fn sources_are_compared_by_uid_and_else_by_authority_and_address() {
    for (a, b, expected) in [
        ("uid=1 ca=a address=x", "uid=1 ca=b address=y", Some(true)),
        ("uid=1 ca=a address=x", "uid=2 ca=a address=x", Some(false)),
        ("uid=1 ca=a", "ca=a address=x", Some(true)),
        ("uid=1 ca=a", "ca=b", Some(false)),
        ("uid=1 ca=a address=proxy/one", "ca=a address=proxy/two", Some(false)),
        ("address=10.96.0.1:443", "address=10.96.0.1:443", None),
        ("uid=1", "ca=a", None),
        ("files", "files", Some(true)),
        ("files", "address=x", Some(false)),
        ("files", "", None),
    ] {
        let [left, right] = [a, b].map(SourceId::parse);
        assert_eq!([left.is_same(&right), right.is_same(&left)], [expected; 2], "{a} and {b}");
        assert_eq!([left.to_string(), right.to_string()], [a, b]);
    }
}

#[test]
fn an_edited_record_cannot_put_words_into_a_command() {
    assert_eq!(SourceId::parse("uid=$(id) ca=a;b").name(), "unrecorded");
}

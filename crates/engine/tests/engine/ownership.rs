//! Who may write and retract the data of a destination.

use kollect_engine::SourceId;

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

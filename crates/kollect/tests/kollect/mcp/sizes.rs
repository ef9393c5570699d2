//! Results are cut to the limit, and say so.

use serde_json::json;

use super::client::Client;
use super::{STORED, export, joined, with_sqlite};
use crate::or_skip;
use crate::support::Folder;
use crate::support::manifests::deployment;

/// A server with the smallest limit, on 200 Deployments in `eu`.
fn start() -> Option<(Client, Folder)> {
    let folder = with_sqlite();
    let app = |number| deployment("shop", &format!("app-{number:03}"), &format!("app:{number}"));
    export(&folder, "eu", &String::from_iter((0..200).map(app)));
    Some((Client::start(&folder, &format!("{STORED} --max-result-bytes 10000"))?, folder))
}

#[test]
fn many_rows_are_cut_and_counted() {
    let (mut client, _folder) = or_skip!(start());
    for (tool, arguments) in [
        ("where", json!({})),
        ("versions", json!({})),
        ("ask", json!({"question": "unowned"})),
        ("query", json!({"sql": "SELECT * FROM containers"})),
    ] {
        let outcome = client.call(tool, arguments);
        assert!((8_000..=10_000).contains(&outcome.bytes), "{outcome:?}");
        let shown = outcome.data["rows"].as_array().unwrap().len();
        let size = json!({"cut": true, "limitBytes": 10_000, "rowsInAll": 200, "rowsShown": shown, "rowsShortened": 0});
        assert_eq!(outcome.data["size"], size);
        assert!(
            outcome.about.contains(&format!("CUT to 10000 bytes: it shows {shown} of 200 rows"))
        );
    }
    assert_eq!(client.data("where", json!({"image": "app:7"}))["size"]["cut"], false);
}

#[test]
fn a_bill_of_materials_that_does_not_fit_is_left_out() {
    let (mut client, _folder) = or_skip!(start());
    let outcome = client.call("bom", json!({}));
    assert!(outcome.about.contains("The document is left out"), "{outcome:?}");
    assert_eq!([&outcome.data["rows"], &outcome.data["size"]["cut"]], [&json!([]), &json!(true)]);
    assert_eq!(outcome.data["summary"], "200 workloads with 200 images. Covers eu in full.");
}

#[test]
fn the_coverage_of_many_clusters_leaves_room_for_rows() {
    let (mut client, _folder) = or_skip!(start());
    let clusters = Vec::from_iter((0..100).map(|it| format!("prod-{it}")).chain(["eu".into()]));
    let outcome = client.call("where", json!({"cluster": clusters}));
    let coverage = &outcome.data["coverage"];
    assert!(outcome.bytes <= 10_000 && coverage.to_string().len() <= 2_500);
    assert_eq!([&coverage["sourcesInAll"], &coverage["sourcesNotWhole"]], [101, 100]);
    assert!(coverage["missing"].as_str().unwrap().contains("and 96 more"));
    assert!(coverage["notes"][0].as_str().unwrap().starts_with("eu is as of"));
    assert!(joined(&coverage["sources"], "cluster").starts_with("prod-0 prod-1 "));
    assert!(outcome.data["size"]["rowsShown"].as_u64().unwrap() > 20);
}

#[test]
fn nothing_huge_gets_past_the_limit() {
    let (mut client, _folder) = or_skip!(start());
    let huge = "<".repeat(100_000);
    let cell = client.call("query", json!({"sql": format!("SELECT 'first', '{huge}', 'last'")}));
    assert_eq!([&cell.data["rows"][0][0], &cell.data["rows"][0][2]], ["first", "last"]);
    assert!(cell.data["rows"][0][1].as_str().unwrap().ends_with(" more bytes]"));
    assert_eq!(
        [&cell.data["size"]["cut"], &cell.data["size"]["rowsShortened"]],
        [&json!(true), &json!(1)]
    );

    let wide = format!("SELECT {} FROM containers", ["name"; 1_500].join(", "));
    for outcome in [
        cell,
        client.call("query", json!({"sql": wide})),
        client.call("query", json!({"sql": format!("SELECT [{huge}]")})),
        client.call("versions", json!({"names": [huge], "cluster": [huge]})),
    ] {
        assert!(
            outcome.bytes <= 10_000 && outcome.data.to_string().contains("[cut:"),
            "{outcome:?}"
        );
    }
}

//! Deleting on Azure, which the sink does without the storage library.

use std::sync::Mutex;

use kollect_testbed::{WebResponse, WebServer};

use super::*;

#[tokio::test]
async fn a_blob_with_snapshots_is_kept_and_the_error_says_why() {
    let (Some(bucket), Some(azurite)) = (Bucket::azure(), azurite()) else { return };
    bucket.driver(&json!({})).export(&three()).await;
    azurite.snapshot(&bucket.name, &format!("{PREFIX}/{DOCUMENT}"));
    let outcome = bucket.open(&json!({}), home()).retract(at(0)).await;
    assert_fails(outcome, ErrorClass::Terminal, "SnapshotsPresent): Kollect deletes no snapshot");
    assert_eq!(Vec::from_iter(bucket.marks().keys()), [RECORD, DOCUMENT]);
}

#[tokio::test]
async fn a_delete_is_repeated_twice_while_the_server_is_busy() {
    for (refusals, class, deletes) in [
        (vec![503, 500], None, 4),
        (vec![503; 3], Some(ErrorClass::Transient), 3),
        (vec![403], Some(ErrorClass::Terminal), 1),
    ] {
        let (Some(bucket), Some(azurite)) = (Bucket::azure(), azurite()) else { return };
        bucket.driver(&json!({})).export(&three()).await;
        let (origin, account) = azurite.url().rsplit_once('/').unwrap();
        let (origin, refusals) = (origin.to_owned(), Mutex::new(refusals));
        let front = WebServer::start(move |request| {
            let refusal = (request.method == "DELETE").then(|| refusals.lock().unwrap().pop());
            refusal.flatten().map_or_else(|| request.forward(&origin), WebResponse::status)
        });
        let endpoint = front.url(&format!("/{account}/{}/{PREFIX}", bucket.name));
        let outcome = bucket.open(&json!({ "endpoint": endpoint }), home()).retract(at(0)).await;
        assert_eq!(outcome.err().map(|error| error.class), class);
        assert_eq!(front.requests().iter().filter(|it| it.method == "DELETE").count(), deletes);
        assert_eq!(bucket.marks().is_empty(), class.is_none());
    }
}

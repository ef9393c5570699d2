//! What `git log` shows.

use super::*;

fn last_message(repo: &GitRepo) -> String {
    repo.git(&["log", "-1", "--format=%B", "main"])
}

#[tokio::test]
async fn the_default_message_tells_what_happened() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &json!({}), &home());
    sink.export(&three()).await;
    let next = deployments(&[("api", "api:2"), ("web", "web:1"), ("worker", "worker:1")]);
    let receipt = sink.export(&next).await;

    let expected = format!(
        "chore(east/shop/all): export 3 items @ {}\n\nAdded Deployment shop/worker\n\
         Changed Deployment shop/api (image)\nRemoved Deployment shop/cache",
        &kollect_engine::checksum(next.rows())[..12]
    );
    assert_eq!(last_message(&repo), expected);
    let signature = repo.git(&["log", "-1", "--format=%an %ae %cn %ct", "main"]);
    assert_eq!(signature, format!("kollect kollect@kollect.dev kollect {}", at(1).as_second()));
    assert!(receipt.location.ends_with("remote.git main:inventory/shop/all.yaml"));

    sink.export(&Snapshot::from_rows((0..60).map(|n| row(&format!("d{n}"), "a:1")))).await;
    assert!(last_message(&repo).ends_with("\nand 13 more"));
    sink.retract().await;
    assert!(last_message(&repo).starts_with("chore(east/shop/all): retract the inventory"));
    repo.git(&["fsck", "--strict"]);
}

#[tokio::test]
async fn templates_author_and_branch_are_used() {
    let repo = GitRepo::bare();
    let git = json!({
        "author": { "name": "Inventory Bot", "email": "bot@example.com" },
        "commitMessage": "{sink}: {itemCount} in {path} {unknown}",
        "commitBody": "At {exportedAt}\ndone",
        "commitTrailers": [" Generation: {generation}/{exportGeneration} ", " ", "Sum: {checksum}"],
        "cloneDepth": 5,
    });
    let sink = sink_at(&format!("{}#branch=inventory/east", repo.url()), json!({ "git": git }));
    Driver::new(operator().open(&sink, home()).unwrap()).export(&three()).await;

    let expected = format!(
        "Inventory Bot <bot@example.com>\nsink: 3 in {DOCUMENT} {{unknown}}\n\n\
         At 2026-01-01T00:00:00Z\ndone\n\nGeneration: 1/1\n\nSum: {}",
        kollect_engine::checksum(three().rows())
    );
    assert_eq!(repo.git(&["log", "--format=%an <%ae>%n%B", "inventory/east"]), expected);
}

#[tokio::test]
async fn a_commit_that_a_person_purged_is_not_brought_back() {
    for policy in ["Commit", "ForcePush"] {
        let repo = GitRepo::bare();
        let mut sink = open(&repo, &json!({ "git": { "pushPolicy": policy } }), &home());
        sink.export(&three()).await;
        sink.export(&deployments(&[("api", "leaked")])).await;
        repo.git(&["update-ref", "refs/heads/main", "main~"]);

        sink.export(&deployments(&[("api", "api:2")])).await;
        assert_eq!(repo.commit_count(), 2);
        assert!(!repo.git(&["log", "--patch", "main"]).contains("leaked"));
        assert_eq!(yaml(&repo.file(DOCUMENT).unwrap()).as_array().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_deleted_branch_is_started_again() {
    let repo = GitRepo::bare();
    let mut sink = open(&repo, &json!({}), &home());
    sink.export(&three()).await;
    repo.git(&["update-ref", "-d", "refs/heads/main"]);

    assert_eq!(sink.check().await, Check::Drifted);
    assert_eq!(effect(&sink.compare(&three()).await), (3, 0));
    assert_eq!(repo.commit_count(), 1);
}

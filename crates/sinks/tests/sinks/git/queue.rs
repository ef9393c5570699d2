//! The inventories of one process that write to one branch.

use std::os::unix::fs::PermissionsExt;

use futures::future::join_all;

use super::pace::{Server, api};
use super::*;

fn inventories(sinks: &Sinks, sink: &ResolvedSink, count: usize) -> Vec<Driver> {
    let open = |index| sinks.open(sink, destination("east", &format!("i{index}"))).unwrap();
    (0..count).map(open).map(Driver::new).collect()
}

async fn export_all(drivers: &mut [Driver], snapshot: &Snapshot) {
    join_all(drivers.iter_mut().map(|driver| driver.export(snapshot))).await;
}

fn set_hook(repo: &GitRepo, script: &str) {
    let hook = repo.path().join("hooks/pre-receive");
    std::fs::create_dir_all(repo.path().join("hooks")).unwrap();
    std::fs::write(&hook, format!("#!/bin/sh\nread old new ref\n{script}\n")).unwrap();
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755)).unwrap();
}

fn files_with(repo: &GitRepo, text: &str) -> usize {
    data_files(repo).iter().filter(|path| repo.file(path).unwrap().contains(text)).count()
}

#[tokio::test]
async fn inventories_that_wait_for_a_turn_go_out_in_one_push() {
    let (server, sinks) = (Server::start(), operator());
    let mut drivers = inventories(&sinks, &sink_at(&server.url(), json!({})), 8);
    let offer = async |drivers: &mut [Driver], version| {
        let snapshot = api(version);
        let deferrals = join_all(drivers.iter_mut().map(|it| it.offer(&snapshot))).await;
        deferrals.iter().flatten().count()
    };
    assert_eq!(offer(&mut drivers, 1).await, 0);
    assert_eq!(offer(&mut drivers, 2).await, 8);
    drivers.iter_mut().for_each(|driver| driver.clock = 60);
    assert_eq!(offer(&mut drivers, 3).await, 0);
    assert_eq!((server.pushes(), server.repo.commit_count()), (2, 16));
    assert_eq!(files_with(&server.repo, "api:3"), 8);
}

#[tokio::test]
async fn each_login_pushes_its_own_commits_and_none_races() {
    let (server, sinks) = (Server::start(), operator());
    let mut drivers = Vec::from_iter((0..6).map(|index| {
        let mut sink = sink_at(&server.url(), json!({}));
        sink.secrets.credentials = secret(&[("token", &format!("token-{index}"))]);
        Driver::new(sinks.open(&sink, destination("east", &format!("i{index}"))).unwrap())
    }));
    export_all(&mut drivers, &api(1)).await;
    export_all(&mut drivers, &api(2)).await;
    let requests = server.web.requests();
    let pushes = requests.iter().filter(|it| it.target.ends_with("/git-receive-pack"));
    let logins = std::collections::BTreeSet::from_iter(pushes.map(|it| it.header("authorization")));
    assert_eq!((server.pushes(), logins.len()), (12, 6));
    assert_eq!(files_with(&server.repo, "api:2"), 6);
}

#[tokio::test]
async fn a_commit_that_is_declined_stops_no_other() {
    let (repo, sinks) = (GitRepo::bare(), operator());
    let mut drivers = inventories(&sinks, &sink_at(&repo.url(), json!({})), 6);
    export_all(&mut drivers, &api(1)).await;
    set_hook(&repo, "! git grep --quiet api:13 $new");
    let export = async |(index, driver): (usize, &mut Driver)| {
        driver.try_export(&api(if index == 3 { 13 } else { 2 })).await
    };
    let mut outcomes = join_all(drivers.iter_mut().enumerate().map(export)).await;
    assert_fails(outcomes.remove(3), Terminal, "refused the push");
    assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
    assert_eq!(files_with(&repo, "api:2"), 5);
}

#[tokio::test]
async fn commits_that_lose_a_race_together_all_land_and_only_an_edited_inventory_drifts() {
    let (repo, sinks) = (GitRepo::bare(), operator());
    let mut drivers = inventories(&sinks, &sink_at(&repo.url(), json!({})), 4);
    export_all(&mut drivers, &api(1)).await;
    repo.commit_file("README.md", Some("Inventories"));
    export_all(&mut drivers, &api(2)).await;
    assert_eq!((files_with(&repo, "api:2"), repo.commit_count()), (4, 9));

    repo.commit_file("inventory/shop/i2.yaml", Some("[]"));
    let checks = join_all(drivers.iter_mut().map(Driver::check)).await;
    assert_eq!(checks, [Check::Intact, Check::Intact, Check::Drifted, Check::Intact]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn cancelling_the_call_that_pushes_fails_no_other() {
    let (repo, sinks) = (GitRepo::bare(), operator());
    let sink = sink_at(&repo.url(), json!({}));
    let mut drivers = inventories(&sinks, &sink, 3);
    // The first push hangs.
    set_hook(&repo, "! mkdir held || exec sleep 600");
    let mut first = drivers.remove(0);
    let first = tokio::spawn(async move { first.export(&api(1)).await });
    kollect_testbed::wait_until("the push", || repo.path().join("held").exists());
    let others = tokio::spawn(async move { export_all(&mut drivers, &api(2)).await });
    first.abort();
    others.await.unwrap();
    assert_eq!((files_with(&repo, "api:2"), repo.commit_count()), (2, 2));
}

#[tokio::test]
async fn a_branch_that_takes_no_commit_is_not_offered_each() {
    let (repo, sinks) = (GitRepo::bare(), operator());
    let mut drivers = inventories(&sinks, &sink_at(&repo.url(), json!({})), 32);
    export_all(&mut drivers, &api(1)).await;
    set_hook(&repo, "echo >>pushes; exit 1");
    let snapshot = api(2);
    let outcomes = join_all(drivers.iter_mut().map(|it| it.try_export(&snapshot))).await;
    for outcome in outcomes {
        assert_fails(outcome, Terminal, "refused the push");
    }
    let pushes = std::fs::read(repo.path().join("pushes")).unwrap().len();
    assert!(pushes < 32, "{pushes}");
}

//! Writers that share a server's repository take turns. The drivers' clocks stand for the time.

use std::sync::Arc;

use kollect_testbed::WebServer;

use super::over_http::http_backend;
use super::*;

pub struct Server {
    pub repo: Arc<GitRepo>,
    pub web: WebServer,
}

impl Server {
    pub fn start() -> Self {
        let repo = Arc::new(GitRepo::bare());
        repo.git(&["config", "http.receivepack", "true"]);
        let served = Arc::clone(&repo);
        let web = WebServer::start(move |request| {
            let (path, query) = request.target.split_once('?').unwrap_or((&request.target, ""));
            http_backend(&served, request, path.strip_prefix("/fleet.git").unwrap(), query)
        });
        Self { repo, web }
    }

    pub fn url(&self) -> String {
        self.web.url("/fleet.git")
    }

    pub fn pushes(&self) -> usize {
        self.web.requests().iter().filter(|it| it.target.ends_with("/git-receive-pack")).count()
    }

    fn writer(&self, cluster: &str, mut spec: Value) -> Driver {
        spec["pathTemplate"] = json!("{cluster}/{namespace}/{name}.yaml");
        let sink = sink_at(&self.url(), spec);
        Driver::new(operator().open(&sink, destination(cluster, "all")).unwrap())
    }
}

pub fn api(version: i64) -> Snapshot {
    deployments(&[("api", &format!("api:{version}"))])
}

#[tokio::test]
async fn clusters_that_always_have_a_change_push_in_turn() {
    let server = Server::start();
    let mut writers = ["a", "b", "c"].map(|cluster| server.writer(cluster, json!({})));
    while let Some(writer) =
        writers.iter_mut().min_by_key(|it| it.clock).filter(|it| it.clock < 100)
    {
        let deferral = writer.offer(&api(writer.clock)).await;
        writer.clock += deferral.map_or(1, |it| it.wait.as_secs() as i64);
    }

    let log = server.repo.git(&["log", "--reverse", "--format=%ct %s", "main"]);
    let times = Vec::from_iter(log.lines().map(|line| line[..10].parse::<i64>().unwrap()));
    assert!(times.len() >= 6 && times.windows(2).all(|two| two[1] - two[0] > 10), "{log}");
    for cluster in ["(a/", "(b/", "(c/"] {
        assert!(log.matches(cluster).count() >= 2, "{log}");
    }
    assert_eq!(server.pushes(), times.len());
    let trailer = "--format=%(trailers:key=Kollect-Waited,valueonly)";
    assert!(server.repo.git(&["log", "-1", trailer, "main"]).ends_with('s'));
}

#[tokio::test]
async fn only_a_push_of_a_running_writer_without_a_batch_window_waits() {
    let server = Server::start();
    let mut first = server.writer("a", json!({}));
    assert_eq!(first.offer(&api(1)).await, None);
    assert!(first.offer(&api(2)).await.unwrap().message.contains("spec.batchWindow"));
    assert_eq!(first.check().await, Check::Intact);
    assert!(server.writer("b", json!({})).offer(&api(1)).await.is_some());
    // A restart that finds nothing to push.
    assert_eq!(server.writer("a", json!({})).offer(&api(1)).await, None);
    assert_eq!(server.repo.commit_count(), 1);

    assert_eq!(server.writer("b", json!({ "batchWindow": "2s" })).offer(&api(1)).await, None);
    server.writer("single-run", json!({})).export(&api(1)).await;
    let mut forcing = server.writer("c", json!({ "git": { "pushPolicy": "ForcePush" } }));
    assert_eq!(forcing.offer(&api(1)).await, None);
    assert_eq!(server.repo.commit_count(), 4);
    first.clock = 60;
    assert_eq!(first.offer(&api(3)).await, None);
    assert!(server.repo.file("a/shop/all.yaml").unwrap().contains("api:3"));

    let local = GitRepo::bare();
    let mut sink = open(&local, &json!({}), &home());
    assert_eq!([sink.offer(&api(1)).await, sink.offer(&api(2)).await], [None, None]);
}

//! The servers and replicas of the soak, and the inventory that goes to all three sinks.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use kollect_testbed::{Gitea, Nats, Postgres};
use serde_json::{Value, json};

use super::answers::Answer;
use super::churn::NAMESPACES;
use super::relay::Relay;
use super::replica::Replica;
use crate::api::Api;
use crate::manifests::{
    documents, dsn_secret, postgres_sink, resource, versions_profile, versions_target,
};
use crate::operator::Operator;
use crate::scratch::{Scratch, output};

/// The table, the repository and the stream.
pub const STORE: &str = "items";
/// How often Postgres is confirmed. A long fault outlasts three intervals.
pub const INTERVAL_SECONDS: i64 = 3;
/// A call to a sink may hang for two minutes before it is made again.
const PATIENCE: Duration = Duration::from_secs(200);
const POLL: Duration = Duration::from_millis(500);

pub struct Scene {
    pub replicas: [Replica; 2],
    pub api: Api,
    pub postgres: Postgres,
    pub gitea: Gitea,
    pub nats: Nats,
    pub to_postgres: Relay,
    pub to_gitea: Relay,
    pub to_nats: Relay,
    pub scratch: Scratch,
    /// What Postgres said each time that anything was waited for.
    pub answers: Vec<Answer>,
    markers: usize,
}

impl Scene {
    pub fn start() -> anyhow::Result<Self> {
        let api = Api::start(NAMESPACES)?;
        Operator::install_crds(&api)?;
        let postgres = Postgres::start().context("cannot start Postgres")?;
        let gitea = Gitea::start().context("cannot start Gitea")?;
        gitea.create_repository(STORE);
        let nats = Nats::start("").context("cannot start NATS")?;
        let nats_port = nats.address.rsplit(':').next().unwrap_or_default().parse()?;
        let scene = Self {
            replicas: [Replica::start(&api)?, Replica::start(&api)?],
            to_postgres: Relay::to(postgres.port())?,
            to_gitea: Relay::to(gitea.port())?,
            to_nats: Relay::to(nats_port)?,
            scratch: Scratch::new()?,
            answers: Vec::new(),
            markers: 0,
            api,
            postgres,
            gitea,
            nats,
        };
        scene.api.create(scene.configuration())?;
        scene.api.create([marker("")])?;
        Ok(scene)
    }

    /// The places of the leader and the standby in `replicas`.
    pub fn roles(&mut self) -> anyhow::Result<(usize, usize)> {
        self.wait_for("one leader and a standby", |scene| {
            let [first, second] = &mut scene.replicas;
            first.is_ready() && second.is_ready() && first.leads() != second.leads()
        })?;
        Ok(if self.replicas[0].leads() { (0, 1) } else { (1, 0) })
    }

    pub fn leader(&mut self) -> anyhow::Result<&Replica> {
        let (leader, _) = self.roles()?;
        Ok(&self.replicas[leader])
    }

    pub fn pass(&mut self, time: Duration) -> anyhow::Result<()> {
        let began = Instant::now();
        self.wait_for("time to pass", |_| began.elapsed() >= time)
    }

    /// Changes an object, and gives the time until every sink shows that. One watch brings all
    /// changes in order, so the sinks then have every earlier one too.
    pub fn recover(&mut self) -> anyhow::Result<Duration> {
        self.markers += 1;
        let (version, began) = (format!("marker-{}", self.markers), Instant::now());
        self.wait_for("the API server", |scene| scene.api.update(&marker(&version)).is_ok())?;
        let sql = format!(
            "SELECT 1 FROM {STORE} WHERE payload -> 'attributes' ->> 'version' = '{version}'"
        );
        self.wait_for("Postgres", |scene| scene.postgres.try_psql(&sql).as_deref() == Ok("1"))?;
        self.wait_for("Git", |scene| {
            let file = scene.gitea.file(STORE, "rows/marker.json");
            file.is_some_and(|file| file.contains(&version))
        })?;
        self.wait_for("NATS", |scene| {
            let messages = scene.nats.messages(STORE);
            messages.iter().rev().any(|it| it.value["data"]["attributes"]["version"] == *version)
        })?;
        Ok(began.elapsed())
    }

    pub fn verify(&self) -> anyhow::Result<()> {
        self.scratch.write("config.yaml", documents(&self.configuration()))?;
        let mut verify = self.scratch.kollect(&self.api);
        let ended = verify.args(["verify", "--config", "config.yaml"]).output()?;
        let said = String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into_owned();
        eprint!("{said}");
        ensure!(ended.status.success(), "kollect verify ended with {}", ended.status);
        Ok(())
    }

    /// Runs git in a copy of the repository, which the first call makes.
    pub fn git(&self, arguments: &[&str]) -> anyhow::Result<String> {
        if !self.scratch.path(STORE).exists() {
            let (password, port) = (self.gitea.password(), self.gitea.port());
            let user = Gitea::USER;
            let url = format!("http://{user}:{password}@127.0.0.1:{port}/{user}/{STORE}.git");
            output(self.scratch.command("git").args(["clone", "--branch=main", &url]))?;
        }
        output(self.scratch.command("git").args(["-C", STORE]).args(arguments))
    }

    fn wait_for(&mut self, what: &str, holds: impl Fn(&mut Self) -> bool) -> anyhow::Result<()> {
        let began = Instant::now();
        loop {
            self.replicas.iter_mut().try_for_each(Replica::keep_running)?;
            self.answers.extend(Answer::of_now(&self.postgres));
            if holds(self) {
                return Ok(());
            }
            ensure!(began.elapsed() < PATIENCE, "gave up after {PATIENCE:?} waiting for {what}");
            sleep(POLL);
        }
    }

    fn configuration(&self) -> Vec<Value> {
        let at = |port: u16| format!("@127.0.0.1:{port}/");
        let dsn =
            self.postgres.dsn().replace(&at(self.postgres.port()), &at(self.to_postgres.port));
        let mut table = postgres_sink(STORE);
        table["spec"]["history"] = json!({"enabled": true});
        table["spec"]["exportMinInterval"] = format!("{INTERVAL_SECONDS}s").into();
        let login = json!({
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": "git", "namespace": "default"},
            "stringData": {"username": Gitea::USER, "password": self.gitea.password()},
        });
        let tree = json!({
            "type": "git",
            "endpoint": format!("http://127.0.0.1:{}/{}/{STORE}.git", self.to_gitea.port, Gitea::USER),
            "secretRef": {"name": "git"},
            "serialization": {"format": "json"},
            "layout": {"mode": "perResource", "pathTemplate": "rows/{sourceName}{extension}"},
        });
        let url = format!("nats://127.0.0.1:{}", self.to_nats.port);
        let stream = json!({
            "type": "nats",
            "mode": "Changes",
            "nats": {"url": url, "subject": STORE, "stream": STORE},
        });
        let inventory = json!({
            "databaseSinkRefs": [STORE],
            "snapshotSinkRefs": [STORE],
            "eventSinkRefs": [STORE],
        });
        vec![
            versions_profile(),
            versions_target(),
            dsn_secret(&dsn),
            table,
            login,
            resource("SnapshotSink", STORE, tree),
            resource("EventSink", STORE, stream),
            resource("Inventory", "all", inventory),
        ]
    }
}

fn marker(version: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "marker", "namespace": "default"},
        "data": {"version": version},
    })
}

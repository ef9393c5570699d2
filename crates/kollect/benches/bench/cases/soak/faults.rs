//! What goes wrong.

use std::time::Duration;

use anyhow::ensure;
use jiff::Timestamp;

use super::answers::Answer;
use super::relay::Relay;
use super::scene::Scene;

/// Longer than the lease.
const LONG: Duration = Duration::from_secs(15);
/// Well within the time that a leader has to renew.
const SHORT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    LeaderKilled,
    /// It still reaches the sinks.
    LeaderCutOff,
    LeaderTerminated,
    /// The standby's watches have been dead for a while, and it does not know.
    StaleStandbyTakesOver,
    ApiServerKilled,
    /// Its connections stay open, and nothing comes.
    ApiServerFrozen,
    ApiServerCutOff,
    PostgresKilled,
    /// From a backup that lacks the last seconds.
    PostgresRestored,
    PostgresCutOff,
    GitKilled,
    GitCutOff,
    BrokerKilled,
    BrokerCutOff,
}

/// Each of these ends the leader's process.
pub const AGAINST_THE_LEADER: [Fault; 6] = [
    Fault::LeaderKilled,
    Fault::LeaderCutOff,
    Fault::LeaderTerminated,
    Fault::StaleStandbyTakesOver,
    Fault::ApiServerKilled,
    Fault::ApiServerFrozen,
];

pub const AROUND_THE_LEADER: [Fault; 8] = [
    Fault::ApiServerCutOff,
    Fault::PostgresKilled,
    Fault::GitCutOff,
    Fault::BrokerKilled,
    Fault::PostgresCutOff,
    Fault::GitKilled,
    Fault::PostgresRestored,
    Fault::BrokerCutOff,
];

impl Fault {
    /// Returns when the fault is over.
    pub fn strike(self, scene: &mut Scene) -> anyhow::Result<()> {
        let (leader, standby) = scene.roles()?;
        match self {
            Self::LeaderKilled => scene.replicas[leader].kill()?,
            Self::LeaderTerminated => scene.replicas[leader].terminate()?,
            Self::LeaderCutOff => cut_off(scene, LONG, |it| vec![&it.replicas[leader].network])?,
            Self::StaleStandbyTakesOver => {
                scene.replicas[standby].network.strand();
                // Long enough for its requests for the lease to find a connection that works.
                scene.pass(LONG)?;
                scene.replicas[leader].kill()?;
            }
            Self::ApiServerKilled => {
                scene.api.plane.stop_api_server();
                scene.pass(SHORT)?;
                scene.api.plane.start_api_server();
            }
            Self::ApiServerFrozen => {
                let (_frozen, since) = (scene.api.plane.freeze_api_server(), Timestamp::now());
                scene.pass(LONG)?;
                let is_honest = |it: &Answer| !it.is_whole && it.confirmed <= since;
                ensure!(
                    scene.answers.last().is_some_and(is_honest),
                    "the rows still pass for whole"
                );
            }
            Self::PostgresRestored => {
                scene.postgres.back_up();
                scene.recover()?;
                scene.pass(SHORT)?;
                scene.postgres.restore();
            }
            Self::ApiServerCutOff => {
                cut_off(scene, SHORT, |it| it.replicas.iter().map(|it| &it.network).collect())?;
            }
            Self::PostgresKilled => {
                scene.postgres.stop();
                scene.pass(SHORT)?;
                scene.postgres.restart();
            }
            Self::GitKilled => {
                scene.gitea.stop();
                scene.pass(SHORT)?;
                scene.gitea.restart();
            }
            Self::BrokerKilled => {
                scene.nats.kill();
                scene.pass(SHORT)?;
                scene.nats.restart("");
            }
            Self::PostgresCutOff => cut_off(scene, LONG, |it| vec![&it.to_postgres])?,
            Self::GitCutOff => cut_off(scene, LONG, |it| vec![&it.to_gitea])?,
            Self::BrokerCutOff => cut_off(scene, LONG, |it| vec![&it.to_nats])?,
        }
        Ok(())
    }
}

fn cut_off(
    scene: &mut Scene,
    length: Duration,
    relays: impl Fn(&Scene) -> Vec<&Relay>,
) -> anyhow::Result<()> {
    relays(scene).into_iter().for_each(Relay::cut);
    scene.pass(length)?;
    relays(scene).into_iter().for_each(Relay::heal);
    Ok(())
}

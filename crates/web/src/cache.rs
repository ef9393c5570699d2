//! Works the console's answers out within limits, and shares each among those who ask for it.
//!
//! Every open page asks again and again. An answer is therefore used for many times as long as it
//! took, so that a question takes a small share of a core, however many people have it open.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::ensure;
use axum::http::StatusCode;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use moka::Expiry;
use moka::policy::EvictionPolicy;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::error::{Error, Result};
use crate::sheet::Sheet;

/// How long one answer may take, and how long it may wait for its turn.
pub const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The most answers of one lane that are being worked out or wait for that.
const MOST_PENDING: usize = 32;
const MOST_BYTES: u64 = 16 << 20;
const DOWNLOADS_AT_ONCE: usize = 2;
/// For how long an answer is used without working it out again.
const FRESH_FOR: Lifetime = Lifetime { times: 30, seconds: [1, 5] };
/// The same for one that may read a whole database, and for a failure.
const SLOW_FRESH_FOR: Lifetime = Lifetime { times: 40, seconds: [15, 150] };
const FAILURE_FRESH_FOR: Lifetime = Lifetime { times: 2, seconds: [0, 40] };
/// For how long it then stands in, marked with its age, while a new one is worked out.
const KEPT_FOR: Lifetime = Lifetime { times: 200, seconds: [30, 600] };
/// How long a caller waits for the new one, if the last was that quick.
const BRIEF: Duration = Duration::from_millis(150);

/// The one thread for slow answers. The allocator keeps the peak of each thread that has had one.
static SLOW_THREAD: LazyLock<Option<Runtime>> = LazyLock::new(|| {
    let day = Duration::from_secs(86_400);
    Builder::new_current_thread().max_blocking_threads(1).thread_keep_alive(day).build().ok()
});

/// So many times as long as an answer took, within a least and a most time.
struct Lifetime {
    times: u32,
    seconds: [u64; 2],
}

impl Lifetime {
    fn of(&self, made: &Made) -> Duration {
        let [least, most] = self.seconds.map(Duration::from_secs);
        (made.took * self.times).clamp(least, most)
    }
}

impl Expiry<String, Made> for Lifetime {
    fn expire_after_create(
        &self,
        _: &String,
        made: &Made,
        _: std::time::Instant,
    ) -> Option<Duration> {
        Some(self.of(made))
    }

    fn expire_after_update(
        &self,
        _: &String,
        made: &Made,
        _: std::time::Instant,
        _: Option<Duration>,
    ) -> Option<Duration> {
        Some(self.of(made))
    }
}

/// What an answer takes turns with, so that slow ones hold up no quick one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lane {
    /// It reads coverage alone.
    Coverage,
    /// It reads the present, or from a fleet's database any time.
    Usual,
    /// It may read every row, or the history in a sink that this process also writes.
    Slow,
}

/// When the work was asked for, and its result.
type Pending = (Instant, Shared<BoxFuture<'static, Made>>);

#[derive(Clone)]
struct Made {
    outcome: Result<Arc<Sheet>, (StatusCode, String)>,
    began: Instant,
    took: Duration,
}

impl Made {
    fn served(self, waiting: Option<Duration>) -> Result<Served> {
        let sheet = self.outcome.map_err(|(status, text)| Error::Plain(status, text))?;
        Ok(Served { sheet, age: self.began.elapsed(), waiting })
    }
}

/// An answer, and how current it is.
pub(crate) struct Served {
    pub sheet: Arc<Sheet>,
    pub age: Duration,
    /// For how long a newer one has been awaited.
    pub waiting: Option<Duration>,
}

pub(crate) struct Cache {
    made: moka::sync::Cache<String, Made>,
    pending: Mutex<HashMap<String, (Lane, Pending)>>,
    lanes: [Arc<Semaphore>; 3],
    downloads: Arc<Semaphore>,
    is_live: bool,
}

impl Cache {
    /// The lanes of a database add up to its four connections. Those of a process that collects
    /// leave it a core.
    pub fn new(is_live: bool) -> Arc<Self> {
        let weight = |key: &String, made: &Made| {
            (key.len() + made.outcome.as_ref().map_or(0, |it| it.bytes()))
                .try_into()
                .unwrap_or(u32::MAX)
        };
        let made = moka::sync::Cache::builder()
            .eviction_policy(EvictionPolicy::lru())
            .weigher(weight)
            .max_capacity(MOST_BYTES)
            .expire_after(KEPT_FOR)
            .build();
        let lanes =
            [1, if is_live { 1 } else { 2 }, 1].map(|turns| Arc::new(Semaphore::new(turns)));
        let downloads = Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE));
        Arc::new(Self { made, pending: Mutex::default(), lanes, downloads, is_live })
    }

    /// The answer under a key, which `work` gives if there is no fresh one. With `may_be_old`, the
    /// last one is served meanwhile.
    pub async fn get(
        self: &Arc<Self>,
        key: String,
        lane: Lane,
        may_be_old: bool,
        work: impl Future<Output = anyhow::Result<Sheet>> + Send + 'static,
    ) -> Result<Served> {
        let last = self.made.get(&key);
        let is_fresh = |made: &Made| {
            let lifetime = match made.outcome {
                Err(_) => FAILURE_FRESH_FOR,
                Ok(_) if lane == Lane::Slow && !self.is_live => SLOW_FRESH_FOR,
                Ok(_) => FRESH_FOR,
            };
            made.began.elapsed() < made.took + lifetime.of(made)
        };
        if let Some(last) = last.clone().filter(is_fresh) {
            return last.served(None);
        }
        let started = self.start(key, lane, work);
        let Some(last) = last.filter(|it| may_be_old && it.outcome.is_ok()) else {
            return timeout(TIME_LIMIT, started?.1).await.map_err(|_| too_slow())?.served(None);
        };
        let Ok((asked, pending)) = started else { return last.served(Some(Duration::ZERO)) };
        match timeout(if last.took < BRIEF { BRIEF } else { Duration::ZERO }, pending).await {
            Ok(made) => made.served(None),
            Err(_) => last.served(Some(asked.elapsed())),
        }
    }

    pub fn download_permit(&self) -> Result<OwnedSemaphorePermit> {
        Arc::clone(&self.downloads).try_acquire_owned().map_err(|_| {
            Error::unavailable(format!(
                "{DOWNLOADS_AT_ONCE} downloads are under way; try again soon"
            ))
        })
    }

    /// Has the work done unless it is under way. It goes on if its caller hangs up.
    fn start(
        self: &Arc<Self>,
        key: String,
        lane: Lane,
        work: impl Future<Output = anyhow::Result<Sheet>> + Send + 'static,
    ) -> Result<Pending> {
        let mut pending = self.pending();
        if let Some((_, known)) = pending.get(&key) {
            return Ok(known.clone());
        } else if pending.values().filter(|it| it.0 == lane).count() >= MOST_PENDING {
            return Err(Error::unavailable(format!(
                "{MOST_PENDING} questions are waiting; try again soon"
            )));
        }
        let (cache, own_key) = (Arc::clone(self), key.clone());
        let finished = async move {
            let made = make(lane, &cache.lanes[lane as usize], work).await;
            // A failure is kept too, or an open page would hold the lane with its retries. But an
            // outage is over as soon as a quick question succeeds.
            match &made.outcome {
                Err((StatusCode::SERVICE_UNAVAILABLE, _)) if lane != Lane::Slow => {
                    cache.made.invalidate(&own_key)
                }
                _ => cache.made.insert(own_key.clone(), made.clone()),
            }
            cache.pending().remove(&own_key);
            made
        };
        let new = (Instant::now(), finished.boxed().shared());
        tokio::spawn(new.1.clone());
        pending.insert(key, (lane, new.clone()));
        Ok(new)
    }

    fn pending(&self) -> MutexGuard<'_, HashMap<String, (Lane, Pending)>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn make(
    lane: Lane,
    turns: &Semaphore,
    work: impl Future<Output = anyhow::Result<Sheet>> + Send + 'static,
) -> Made {
    let (turn, began) = (timeout(TIME_LIMIT, turns.acquire()).await, Instant::now());
    let bounded = async move {
        let sheet = work.await?;
        ensure!(
            sheet.bytes() as u64 <= MOST_BYTES / 4 * 3,
            "the answer is too large to hold; name a cluster, a namespace or a shorter time"
        );
        Ok(Arc::new(sheet))
    };
    let outcome = if turn.is_ok() { apart(lane, bounded).await } else { Err(too_slow()) };
    let outcome = outcome.map_err(|error| (error.status(), error.text().to_owned()));
    Made { outcome, began, took: began.elapsed() }
}

/// Runs work that reads many rows within the time limit, away from the threads that collect and serve.
pub(crate) async fn apart<T: Send + 'static>(
    lane: Lane,
    work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> Result<T> {
    let own = Handle::current();
    let threads =
        SLOW_THREAD.as_ref().filter(|_| lane == Lane::Slow).map_or(&own, Runtime::handle).clone();
    let running =
        threads.spawn_blocking(move || own.block_on(async { timeout(TIME_LIMIT, work).await }));
    Ok(running.await.map_err(Error::internal)?.map_err(|_| too_slow())??)
}

fn too_slow() -> Error {
    Error::unavailable(format!(
        "no answer within {} s: the database is away or busy, or the question needs a cluster, a \
         namespace or a shorter time",
        TIME_LIMIT.as_secs()
    ))
}

#[cfg(test)]
mod tests {
    use kollect_engine::SinkError;
    use serde_json::json;

    use super::*;

    async fn sheet() -> anyhow::Result<Sheet> {
        Ok(Sheet::new(&json!({}), &[], []))
    }

    #[tokio::test]
    async fn a_full_lane_refuses_at_once_and_holds_up_no_other() {
        let (cache, gate) = (Cache::new(false), Arc::new(Semaphore::new(0)));
        let held = || {
            let gate = Arc::clone(&gate);
            async move { drop(gate.acquire().await) }.then(|()| sheet())
        };
        let waiting =
            (0..MOST_PENDING).map(|it| cache.start(it.to_string(), Lane::Slow, held()).unwrap().1);
        let waiting = Vec::from_iter(waiting);
        assert!(cache.start("one more".into(), Lane::Slow, held()).is_err());
        assert!(cache.start("0".into(), Lane::Slow, held()).is_ok());
        assert!(cache.get("quick".into(), Lane::Usual, true, sheet()).await.is_ok());
        gate.close();
        assert!(futures::future::join_all(waiting).await.iter().all(|it| it.outcome.is_ok()));
    }

    #[tokio::test]
    async fn an_outage_ends_the_old_answer_and_is_kept_only_for_a_slow_question() {
        for (lane, is_kept) in [(Lane::Usual, false), (Lane::Slow, true)] {
            let cache = Cache::new(false);
            cache.start("key".into(), lane, sheet()).unwrap().1.await;
            let failing = async { Err(SinkError::transient("away").into()) };
            cache.start("key".into(), lane, failing).unwrap().1.await;
            assert_eq!(
                cache.made.get("key").map(|it| it.outcome.is_err()),
                is_kept.then_some(true)
            );
        }
    }
}

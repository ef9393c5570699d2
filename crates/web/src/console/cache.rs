//! Works answers out within limits, and shares each among those who ask for it.
//!
//! Every open page asks again and again. An answer is therefore used for ten times as long as it
//! took, so that no question takes more than a tenth of a core, however many people have it open.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::StatusCode;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use moka::policy::EvictionPolicy;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout, timeout_at};

use super::sheet::Sheet;
use crate::error::{Error, Result};

/// How long one answer may take, with its wait for a turn.
pub const TIME_LIMIT: Duration = Duration::from_secs(20);
/// The most answers that are being worked out or wait for that.
const MOST_PENDING: usize = 64;
const MOST_BYTES: u64 = 16 << 20;
const DOWNLOADS_AT_ONCE: usize = 2;
/// The least and the most time for which an answer is used without working it out again.
const FRESH_FOR: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];
/// How long an answer stands in, marked with its age, while a new one is worked out.
const KEPT_FOR: Duration = Duration::from_secs(600);
/// How long a caller waits for the new one, if the last was that quick.
const BRIEF: Duration = Duration::from_millis(150);

/// What an answer takes turns with, so that slow ones hold up no quick one.
#[derive(Clone, Copy)]
pub(super) enum Lane {
    /// It reads coverage alone.
    Coverage,
    /// It reads the present, or from a fleet's database any time.
    Usual,
    /// It may read every row, or the history in a sink that this process also writes.
    Slow,
}

type Outcome = Result<Made, (StatusCode, String)>;
type Pending = (Instant, Shared<BoxFuture<'static, Outcome>>);

#[derive(Clone)]
struct Made {
    sheet: Arc<Sheet>,
    began: Instant,
    took: Duration,
}

/// An answer, and how current it is.
pub(super) struct Served {
    pub sheet: Arc<Sheet>,
    pub age: Duration,
    /// For how long a newer one has been awaited.
    pub waiting: Option<Duration>,
}

pub(super) struct Cache {
    made: moka::sync::Cache<String, Made>,
    pending: Mutex<HashMap<String, Pending>>,
    lanes: [Arc<Semaphore>; 3],
    downloads: Arc<Semaphore>,
}

impl Cache {
    /// The lanes of a database add up to its four connections. Those of a process that collects
    /// leave it a core.
    pub fn new(is_live: bool) -> Arc<Self> {
        let weight = |key: &String, made: &Made| {
            (key.len() + made.sheet.bytes()).try_into().unwrap_or(u32::MAX)
        };
        let made = moka::sync::Cache::builder()
            .eviction_policy(EvictionPolicy::lru())
            .weigher(weight)
            .max_capacity(MOST_BYTES)
            .time_to_live(KEPT_FOR)
            .build();
        let lanes =
            [1, if is_live { 1 } else { 2 }, 1].map(|turns| Arc::new(Semaphore::new(turns)));
        let downloads = Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE));
        Arc::new(Self { made, pending: Mutex::default(), lanes, downloads })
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
        let served =
            |made: Made, waiting| Served { sheet: made.sheet, age: made.began.elapsed(), waiting };
        let last = self.made.get(&key);
        let is_fresh =
            |it: &Made| it.began.elapsed() < (it.took * 10).clamp(FRESH_FOR[0], FRESH_FOR[1]);
        if let Some(last) = last.clone().filter(is_fresh) {
            return Ok(served(last, None));
        }
        let (asked, pending) = self.start(key, lane, work)?;
        let outcome = match last.filter(|_| may_be_old) {
            None => pending.await,
            Some(last) => {
                match timeout(if last.took < BRIEF { BRIEF } else { Duration::ZERO }, pending).await
                {
                    Ok(outcome) => outcome,
                    Err(_) => return Ok(served(last, Some(asked.elapsed()))),
                }
            }
        };
        outcome.map(|made| served(made, None)).map_err(|(status, text)| Error::Plain(status, text))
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
        if let Some(known) = pending.get(&key) {
            return Ok(known.clone());
        } else if pending.len() >= MOST_PENDING {
            return Err(Error::unavailable(format!(
                "{MOST_PENDING} questions are waiting; try again soon"
            )));
        }
        let (cache, own_key) = (Arc::clone(self), key.clone());
        let finished = async move {
            let outcome = make(Arc::clone(&cache.lanes[lane as usize]), work).await;
            match &outcome {
                Ok(made) => cache.made.insert(own_key.clone(), made.clone()),
                // Otherwise the old answer would hide the failure.
                Err(_) => cache.made.invalidate(&own_key),
            }
            cache.pending().remove(&own_key);
            outcome.map_err(|error| (error.status(), error.text().to_owned()))
        };
        let new = (Instant::now(), finished.boxed().shared());
        tokio::spawn(new.1.clone());
        pending.insert(key, new.clone());
        Ok(new)
    }

    fn pending(&self) -> MutexGuard<'_, HashMap<String, Pending>> {
        self.pending.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn make(
    lane: Arc<Semaphore>,
    work: impl Future<Output = anyhow::Result<Sheet>> + Send + 'static,
) -> Result<Made> {
    let deadline = Instant::now() + TIME_LIMIT;
    let _turn = timeout_at(deadline, lane.acquire()).await.map_err(|_| too_slow())?;
    let began = Instant::now();
    let sheet = apart(deadline, work).await?;
    Ok(Made { sheet: Arc::new(sheet), began, took: began.elapsed() })
}

/// Runs work that reads many rows, away from the threads that collect and serve.
pub(super) async fn apart<T: Send + 'static>(
    deadline: Instant,
    work: impl Future<Output = anyhow::Result<T>> + Send + 'static,
) -> Result<T> {
    let running =
        tokio::task::spawn_blocking(move || Handle::current().block_on(timeout_at(deadline, work)));
    Ok(running.await.map_err(Error::internal)?.map_err(|_| too_slow())??)
}

fn too_slow() -> Error {
    Error::unavailable(format!(
        "no answer within {} s: the database is away or busy, or the question needs a cluster, a \
         namespace or a shorter time",
        TIME_LIMIT.as_secs()
    ))
}

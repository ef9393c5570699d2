//! Manifest files as the source of a session.

use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use kollect_api::Gvk;
use kollect_engine::{
    Collector, Config, GroupKind, Listing, Namespace, ObservedObject, Plan, Problem, Seen,
    SourceId, WatchScope, reason,
};
use kollect_extract::Fields;
use kollect_source::files::{Input, Manifests, Unread, fingerprint};

use crate::config::{SourceOptions, input_at};
use crate::pipeline::Pipeline;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How often files that could not be read are tried again although they look the same.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);
/// How long files may go on changing, and so stay unread, before that is a fault.
const LONGEST_CHANGE: Duration = Duration::from_secs(10);
/// How many unread files are named with their cause: in warnings, and in each target's coverage.
const MOST_WARNINGS: usize = 100;
const MOST_GAPS: usize = 10;

#[derive(Clone)]
pub struct Files {
    inputs: Vec<Input>,
    default_namespace: String,
    /// Whether to warn of each kind that is absent. A preset names every kind that might be
    /// there; a target of the user's, those that should be.
    expects_every_kind: bool,
}

/// What one load leaves for the next.
struct Loaded {
    /// Whether the input stands for the whole source, as long as all of it can be read.
    prunes: bool,
    manifests: Option<Manifests>,
}

impl Loaded {
    fn nothing(pipeline: &Pipeline) -> Self {
        Self { prunes: pipeline.config().seen.is_none(), manifests: None }
    }
}

impl Files {
    pub fn new(options: &SourceOptions) -> Self {
        Self {
            inputs: options.from.iter().cloned().map(input_at).collect(),
            default_namespace: options.namespace.as_deref().unwrap_or("default").to_owned(),
            expects_every_kind: !options.config.is_empty(),
        }
    }

    /// The objects of these kinds. Those that name no namespace are in `default_namespace`.
    pub fn read(
        &self,
        kinds: &[Gvk],
        fields: &Fields,
        default_namespace: &str,
    ) -> anyhow::Result<Manifests> {
        let manifests = Manifests::read(&self.inputs, kinds, fields, default_namespace)?;
        warnings_of(&manifests).iter().for_each(|warning| tracing::warn!("{warning}"));
        Ok(manifests)
    }

    /// Makes the collector hold what the files hold. Input with an error changes nothing.
    pub fn load(&self, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        self.load_after(&mut Loaded::nothing(pipeline), pipeline)
    }

    fn load_after(&self, last: &mut Loaded, pipeline: &mut Pipeline) -> anyhow::Result<()> {
        let (state, mut outcome) = (Arc::clone(pipeline.state()), Ok(()));
        pipeline.update(|config| {
            outcome = self.feed(&state.collector, &state.plan, config, last);
            outcome.is_ok()
        });
        // Only now that the collector has their rows may the sinks hear which objects and
        // Namespaces were seen. Any sooner, they would delete those rows.
        pipeline.reconcile();
        outcome
    }

    /// Gives the collector the objects that `wanted` asks for, and `config` the Namespaces.
    fn feed(
        &self,
        collector: &Collector,
        wanted: &Plan,
        config: &mut Config,
        last: &mut Loaded,
    ) -> anyhow::Result<()> {
        let (kinds, read_at) = (Vec::from_iter(wanted.kinds()), collector.now());
        let (earlier, fields) = (last.manifests.as_mut(), wanted.fields());
        let mut manifests =
            Manifests::read_after(earlier, &self.inputs, &kinds, &fields, &self.default_namespace)?;
        let told = last.manifests.as_ref().map(warnings_of).unwrap_or_default();
        let news = warnings_of(&manifests).into_iter().filter(|warning| !told.contains(warning));
        news.for_each(|warning| tracing::warn!("{warning}"));
        let unread = problems_of(manifests.unread());
        let is_whole = unread.is_empty();
        if last.prunes {
            config.seen = (!is_whole).then(Seen::default);
        }
        if !is_whole {
            collector.set_unread(unread.clone());
        }
        config.namespaces = Arc::new(manifests.namespaces().map(Namespace::of).collect());
        config.source = SourceId::files();
        if let Some(seen) = &mut config.seen {
            seen.undefined_namespaces = Arc::new(manifests.undefined_namespaces().clone());
        }
        collector.configure(&Plan::of(config));
        crate::file_kinds::discover(collector, &manifests, &kinds, read_at);
        let demands = || Arc::clone(&collector.demands().borrow());
        for (kind, demand) in demands().iter() {
            collector.discovered(kind, manifests.is_namespaced(&demand.gvk));
        }
        let mut absent = Vec::new();
        for demand in demands().values() {
            let mut listing = Listing::full(collector, demand, &WatchScope::Cluster).as_of(read_at);
            let (kind, mut found) = (GroupKind::of(&demand.gvk), false);
            manifests.for_each(&demand.gvk, &mut |object| {
                found = true;
                let observed = ObservedObject::of(object);
                if let Some(seen) = &mut config.seen {
                    seen.insert(&kind, observed.id.namespace(), observed.id.name());
                }
                listing.accept(&observed);
            })?;
            listing.finish();
            if !found {
                absent.push(demand.gvk.clone());
            }
        }
        if demands().is_empty() {
            absent = kinds;
        }
        if self.expects_every_kind || absent.len() >= demands().len() {
            absent.iter().for_each(|gvk| tracing::warn!("the input holds no {gvk}"));
        }
        collector.set_unread(unread);
        last.manifests = Some(manifests);
        Ok(())
    }

    /// Loads the files now. Each call of the returned function confirms them, or loads them again
    /// if they differ and have stopped changing.
    pub fn follow(
        self,
        pipeline: &mut Pipeline,
    ) -> anyhow::Result<impl FnMut(&mut Pipeline) + Send + use<>> {
        if self.inputs.contains(&Input::Stdin) {
            bail!("cannot follow standard input; give --from a file or folder");
        }
        let mut loaded = fingerprint(&self.inputs).ok();
        let (mut last, mut loaded_at) = (Loaded::nothing(pipeline), Instant::now());
        self.load_after(&mut last, pipeline)?;
        let (mut previous, mut failure) = (loaded, None::<(Option<u64>, Instant)>);
        let (mut polled_at, mut steady_at) = (Instant::now(), Instant::now());
        Ok(move |pipeline: &mut Pipeline| {
            if polled_at.elapsed() < POLL_INTERVAL {
                return;
            }
            let collector = pipeline.state().collector.clone();
            let report = |cause: &dyn Display| {
                let message = format!("{cause}; the rows stay as they were");
                collector.set_source_error(Some(Problem::new(reason::SOURCE_UNREADABLE, message)));
            };
            let (time, now) = (collector.now(), fingerprint(&self.inputs).ok());
            let is_steady = now == std::mem::replace(&mut previous, now);
            let has_failed =
                failure.is_some_and(|(it, at)| it == now && at.elapsed() < RETRY_INTERVAL);
            let is_due = loaded_at.elapsed() > RETRY_INTERVAL
                && last.manifests.as_ref().is_some_and(Manifests::may_read_more_later);
            if now.is_some() && now == loaded && !is_due {
                collector.confirm_all(time);
                collector.set_source_error(None);
            } else if is_steady && !has_failed {
                (loaded, failure) = match self.load_after(&mut last, pipeline) {
                    Ok(()) => {
                        loaded_at = Instant::now();
                        collector.set_source_error(None);
                        (now, None)
                    }
                    Err(error) => {
                        report(&error);
                        (None, Some((now, Instant::now())))
                    }
                };
            } else if !is_steady && steady_at.elapsed() > LONGEST_CHANGE {
                report(&"the files keep changing; write them under a hidden name, and less often");
            }
            polled_at = Instant::now();
            if is_steady {
                steady_at = polled_at;
            }
        })
    }
}

fn warnings_of(manifests: &Manifests) -> Vec<String> {
    [manifests.warnings(), &Unread::causes(manifests.unread(), MOST_WARNINGS)].concat()
}

/// One problem that sums up what is unread, and then the first causes.
fn problems_of(unread: &[Unread]) -> Vec<Problem> {
    let paths = Unread::paths(unread);
    let summary = format!("cannot read {paths}, so rows may be missing and stored ones stay");
    let summary = (!unread.is_empty()).then_some(summary);
    let messages = summary.into_iter().chain(Unread::causes(unread, MOST_GAPS));
    messages.map(|message| Problem::new(reason::SOURCE_UNREADABLE, message)).collect()
}

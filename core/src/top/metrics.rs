//! The counters of the actors, the schedulers, the pools and the spaces, as Prometheus text.
//!
//! Nothing is registered in advance. A scrape looks at every live actor, and adds what it finds to what
//! the [series](crate::base::series) have kept of those that are gone.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::metrics::{counter::ConstCounter, gauge::ConstGauge};
use prometheus_client::registry::Registry;

use crate::actor::Actor;
use crate::base::handle;
use crate::base::series::{MAX_LABELS, Series};
use crate::exec::executor::live::{self, Counters, Report};
use crate::{scheduler, space};

/// The label of whatever has none, or comes past the limit.
const OTHER: &str = "(other)";
const MAX_LABEL_CHARS: usize = 200;

/// The key of its values in the [`Counters`], its name, its type and its help.
type Metric = (&'static str, &'static str, MetricType, &'static str);

const OF_ACTORS: &[Metric] = &[
    ("actors", "actors", Gauge, "Actors that have not exited."),
    ("handled", "messages_handled", Counter, "Messages and timers that have begun to run."),
    ("failed", "messages_failed", Counter, "Calls that have failed."),
    ("dropped", "messages_dropped", Counter, "Messages that a full mailbox or a kill has dropped."),
    ("depth", "mailbox_depth", Gauge, "Messages that wait to start, in all these mailboxes."),
    (
        "high_water",
        "mailbox_high_water",
        Gauge,
        "The most messages that have waited in one mailbox.",
    ),
    ("restarts", "restarts", Counter, "Restarts by a supervisor."),
];
const OF_SCHEDULERS: &[Metric] = &[
    ("awake", "scheduler_awake_threads", Gauge, "Workers that run or look for work."),
    ("asleep", "scheduler_asleep_threads", Gauge, "Workers that have no work."),
    (
        "blocked",
        "scheduler_blocked_threads",
        Gauge,
        "Workers that are in one of the library's waits.",
    ),
    (
        "stalled",
        "scheduler_stalled_threads",
        Gauge,
        "Workers that a call keeps in a sleep or a read.",
    ),
    ("queued", "scheduler_queued_actors", Gauge, "Actors that wait for a worker."),
    ("turns", "scheduler_turns", Counter, "Turns that its workers have run."),
];
const OF_POOLS: &[Metric] = &[
    ("threads", "pool_threads", Gauge, "Threads, busy or idle."),
    ("running", "pool_running_tasks", Gauge, "Tasks that are running."),
    ("queued", "pool_queued_tasks", Gauge, "Tasks with no delay that have not started."),
    ("delayed", "pool_delayed_tasks", Gauge, "Delayed tasks that have not started."),
    ("finished", "pool_finished_tasks", Counter, "Tasks that have ended or were cancelled."),
];
const OF_SPACES: &[Metric] = &[
    ("tuples", "space_tuples", Gauge, "Tuples that it holds."),
    ("waiting", "space_waiting_reads", Gauge, "Gets and queries that wait for a match."),
    ("putting", "space_waiting_puts", Gauge, "Puts that wait for room."),
    ("puts", "space_puts", Counter, "Tuples that have been put in."),
];

/// The metrics that share a label, and their values by that label's.
#[derive(Debug)]
struct Table {
    label: &'static str,
    metrics: &'static [Metric],
    rows: BTreeMap<String, BTreeMap<&'static str, u64>>,
}

impl Table {
    /// Rows of one name are added up, and so are those past `most`.
    fn new(
        label: &'static str,
        metrics: &'static [Metric],
        all: Vec<Counters>,
        most: usize,
    ) -> Self {
        let mut rows = BTreeMap::<String, BTreeMap<_, u64>>::new();
        for (name, values) in all {
            let name: String = name.chars().take(MAX_LABEL_CHARS).collect();
            let fits = !name.is_empty() && (rows.len() < most || rows.contains_key(&name));
            let row = rows.entry(if fits { name } else { OTHER.into() }).or_default();
            for (key, value) in values {
                let total = row.entry(key).or_default();
                *total = if key == "high_water" { value.max(*total) } else { value + *total };
            }
        }
        Self { label, metrics, rows }
    }
}

impl Collector for Table {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for &(key, name, kind, help) in self.metrics.iter().filter(|_| !self.rows.is_empty()) {
            let mut metric = encoder.encode_descriptor(name, help, None, kind)?;
            for (label, row) in &self.rows {
                let (labels, value) = ([(self.label, label.as_str())], row[key]);
                let sample = metric.encode_family(&labels)?;
                match kind {
                    Counter => ConstCounter::new(value).encode(sample)?,
                    _ => ConstGauge::new(value).encode(sample)?,
                }
            }
        }
        Ok(())
    }
}

/// What the live actors of one series have.
#[derive(Default)]
struct Live {
    actors: u64,
    handled: u64,
    depth: u64,
}

fn actor_counters() -> Vec<Counters> {
    let (actors, mut live) = (Actor::all(), BTreeMap::<u32, Live>::new());
    for actor in actors.iter().filter(|actor| !actor.is_under_construction()) {
        let (sum, depth) = (live.entry(actor.series().number()).or_default(), actor.depth());
        actor.counters().note_depth(depth);
        sum.actors += u64::from(!actor.has_exited());
        sum.handled += actor.handled();
        sum.depth += depth;
    }
    // While the actors are held, so that none is counted both as live and as gone.
    let row = |series: Series| {
        let (kept, live) = (series.counters(), live.remove(&series.number()).unwrap_or_default());
        // One that is just being destroyed is counted as neither, and a counter must not fall.
        let handled = kept.handled() + live.handled;
        let handled = handled.max(kept.handled_shown.fetch_max(handled, Relaxed));
        // A turn of one message notes no depth.
        let high_water = kept.high_water.load(Relaxed).max(handled.min(1));
        let values = vec![
            ("actors", live.actors),
            ("handled", handled),
            ("failed", kept.failed.load(Relaxed)),
            ("dropped", kept.dropped.load(Relaxed)),
            ("depth", live.depth),
            ("high_water", high_water),
            ("restarts", kept.restarts.load(Relaxed)),
        ];
        (series.label().map_or(Cow::from(""), |it| it.to_string_lossy()).into(), values)
    };
    Series::all_counted().map(row).collect()
}

/// In version 0.0.4 of the text format.
pub fn text() -> String {
    // Ours may be the last reference to an actor, whose destructor must not hold up a scrape.
    let tables = handle::destroying_by(scheduler::destroy_on_a_worker, || {
        let Report { schedulers, pools, .. } = live::report();
        [
            Table::new("actor", OF_ACTORS, actor_counters(), usize::MAX),
            Table::new("scheduler", OF_SCHEDULERS, schedulers, MAX_LABELS),
            Table::new("pool", OF_POOLS, pools, MAX_LABELS),
            Table::new("space", OF_SPACES, space::names::counters(), MAX_LABELS),
        ]
    });
    let (mut registry, mut text) = (Registry::with_prefix("actorrt"), String::new());
    tables.into_iter().for_each(|table| registry.register_collector(Box::new(table)));
    prometheus_text::encode(&mut text, &registry).expect("a string takes any text");
    text
}

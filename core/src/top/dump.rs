//! What the actors and their threads are doing now.
//!
//! It has to work when everything is stuck, and when a debugger has stopped a thread inside one of our
//! locks. So it needs no other thread, and leaves out what it cannot lock within a moment.

use std::cmp::Reverse;
use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::actor::{Actor, Snapshot};
use crate::base::handle;
use crate::exec::executor::live::{self, Counters, Report};
use crate::{scheduler, sys};

/// Asks the host where a busy actor's calls are. Each text may have several lines.
pub type Backtraces<'a> = &'a dyn Fn(&Actor) -> Vec<String>;

struct Entry {
    name: String,
    /// What the log calls it.
    label: String,
    snapshot: Snapshot,
    backtraces: Vec<String>,
}

impl Entry {
    fn new(actor: &Actor, snapshot: Snapshot, backtraces: Backtraces<'_>) -> Self {
        let backtraces = if snapshot.is_busy() { backtraces(actor) } else { Vec::new() };
        let (name, label) = (actor.name().to_string_lossy().into(), actor.to_string());
        Self { name, label, snapshot, backtraces }
    }

    /// The busiest has the least.
    fn rank(&self) -> (Reverse<(bool, u64)>, &str) {
        (Reverse((self.snapshot.is_busy(), self.snapshot.queued)), &self.label)
    }
}

struct Dump {
    actors: Vec<Entry>,
    /// How many have no name and nothing to do.
    unlisted: usize,
    schedulers: Vec<Counters>,
    pools: Vec<Counters>,
    is_complete: bool,
}

impl Dump {
    fn take(backtraces: Backtraces<'_>) -> Self {
        // Ours may be the last reference to an actor, whose destructor could be stuck too.
        handle::destroying_by(scheduler::destroy_on_a_worker, || {
            let all = Actor::all_briefly();
            let Report { schedulers, pools, is_partial } = live::report();
            let (mut actors, mut unlisted) = (Vec::new(), 0);
            let mut is_complete = all.is_some() && !is_partial;
            for actor in all.into_iter().flatten() {
                match actor.snapshot() {
                    Some(it) if !it.is_busy() && actor.name().is_empty() => unlisted += 1,
                    Some(it) => actors.push(Entry::new(&actor, it, backtraces)),
                    None => is_complete = false,
                }
            }
            actors.sort_by(|a, b| a.rank().cmp(&b.rank()));
            Self { actors, unlisted, schedulers, pools, is_complete }
        })
    }
}

/// For people: a line for each actor, wait, scheduler and pool. The busiest actors come first.
pub fn text(backtraces: Backtraces<'_>) -> String {
    let (dump, mut lines) = (Dump::take(backtraces), Vec::new());
    for Entry { label, snapshot, backtraces, .. } in &dump.actors {
        let Snapshot { state, queued, delayed, waits } = snapshot;
        lines.push(format!("{label}: {state}, {queued} queued, {delayed} delayed"));
        let waits: Vec<_> = waits.iter().map(ToString::to_string).collect();
        lines.extend(waits.chunk_by(PartialEq::eq).map(|alike| match alike.len() {
            1 => format!("  waits for {}", alike[0]),
            count => format!("  waits for {}, in {count} calls", alike[0]),
        }));
        lines.extend(backtraces.iter().flat_map(|it| it.lines()).map(|line| format!("  {line}")));
    }
    lines.push(format!("{} idle actor(s) without a name", dump.unlisted));
    for (kind, all) in [("scheduler", &dump.schedulers), ("pool", &dump.pools)] {
        for (name, counters) in all {
            let counters: Vec<_> = counters.iter().map(|(what, n)| format!("{n} {what}")).collect();
            lines.push(format!("{kind} {name:?}: {}", counters.join(", ")));
        }
    }
    lines.extend((!dump.is_complete).then(|| "some of it was locked, and is left out".into()));
    lines.iter().fold(String::new(), |mut text, line| {
        _ = writeln!(text, "{}", crate::base::log::escape_controls(line));
        text
    })
}

/// The same, for programs.
pub fn json(backtraces: Backtraces<'_>) -> String {
    let Dump { actors, unlisted, schedulers, pools, is_complete } = Dump::take(backtraces);
    // One actor at a time: a tree of them all would take twenty times the room of its text.
    let mut text = String::from(r#"{"actors":["#);
    for (index, Entry { name, label, snapshot, backtraces }) in actors.into_iter().enumerate() {
        let Snapshot { state, queued, delayed, waits } = snapshot;
        let waits: Vec<_> = waits.iter().map(ToString::to_string).collect();
        let actor = json!({
            "name": name, "label": label, "state": state,
            "queued": queued, "delayed": delayed, "waits": waits, "backtraces": backtraces,
        });
        _ = write!(text, "{}{actor}", if index == 0 { "" } else { "," });
    }
    let counted = |(name, counters): &Counters| {
        let counters = counters.iter().map(|&(what, count)| (what, Json::from(count)));
        Json::from_iter(counters.chain([("name", Json::from(&**name))]))
    };
    let [pools, schedulers] = [pools, schedulers].map(|it| Json::from_iter(it.iter().map(counted)));
    _ = write!(text, r#"],"complete":{is_complete},"pools":{pools},"#);
    _ = write!(text, r#""schedulers":{schedulers},"unlisted":{unlisted}}}"#);
    text
}

/// Writes the text to stderr, for a debugger.
pub fn print() {
    sys::write_stderr(&text(&|_| Vec::new()));
}

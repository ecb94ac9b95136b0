//! What the actors and their threads are doing now.
//!
//! It has to work when everything is stuck, and when a debugger has stopped a thread inside one of our
//! locks. So it needs no other thread, and leaves out what it cannot lock within a moment.

use std::fmt::Write;

use serde_json::{Value as Json, json};

use crate::actor::{Actor, Snapshot};
use crate::base::handle;
use crate::exec::executor::live::{self, Counters, Report};
use crate::{scheduler, sys};

struct Dump {
    /// Each with its name, and how the log calls it.
    actors: Vec<(String, String, Snapshot)>,
    /// How many have no name and nothing to do.
    unlisted: usize,
    schedulers: Vec<Counters>,
    pools: Vec<Counters>,
    is_complete: bool,
}

impl Dump {
    fn take() -> Self {
        // Ours may be the last reference to an actor, whose destructor could be stuck too.
        handle::destroying_by(scheduler::destroy_on_a_worker, || {
            let all = Actor::all_briefly();
            let Report { schedulers, pools, is_partial } = live::report();
            let (mut actors, mut unlisted) = (Vec::new(), 0);
            let mut is_complete = all.is_some() && !is_partial;
            for actor in all.into_iter().flatten() {
                match actor.snapshot() {
                    Some(it) if !it.is_busy() && actor.name().is_empty() => unlisted += 1,
                    Some(it) => {
                        actors.push((actor.name().to_string_lossy().into(), actor.to_string(), it));
                    }
                    None => is_complete = false,
                }
            }
            actors.sort_by(|a, b| {
                (b.2.is_busy(), b.2.queued, &a.1).cmp(&(a.2.is_busy(), a.2.queued, &b.1))
            });
            Self { actors, unlisted, schedulers, pools, is_complete }
        })
    }
}

/// For people: a line for each actor, wait, scheduler and pool. The busiest actors come first.
pub fn text() -> String {
    let (dump, mut lines) = (Dump::take(), Vec::new());
    for (_, actor, Snapshot { state, queued, delayed, waits }) in &dump.actors {
        lines.push(format!("{actor}: {state}, {queued} queued, {delayed} delayed"));
        lines.extend(waits.iter().map(|wait| format!("  waits for {wait}")));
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
pub fn json() -> String {
    let Dump { actors, unlisted, schedulers, pools, is_complete } = Dump::take();
    // One actor at a time: a tree of them all would take twenty times the room of its text.
    let mut text = String::from(r#"{"actors":["#);
    for (index, (name, label, snapshot)) in actors.into_iter().enumerate() {
        let Snapshot { state, queued, delayed, waits } = snapshot;
        let waits: Vec<_> = waits.iter().map(ToString::to_string).collect();
        let actor = json!({
            "name": name, "label": label, "state": state,
            "queued": queued, "delayed": delayed, "waits": waits,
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
    sys::write_stderr(&text());
}

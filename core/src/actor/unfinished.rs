//! What an ending asks of an actor: which of its work is worth waiting for, and to end the rest.
//!
//! A *wait for input* is one for a value, a signal or a tuple, directly or through the futures that
//! it needs, or for the first of several that all are. Nobody owes an answer to it, so an ending does
//! not wait for one.

use std::collections::{HashMap, HashSet};
use std::ptr;
use std::sync::Arc;
use std::time::Duration;

use slotmap::{DefaultKey, SlotMap};

use super::suspension::Wait;
use super::turn::Turn;
use super::{Actor, deadlock};
use crate::base::runtime::{Part, part};
use crate::base::sync::{Sharded, shard_of};
use crate::base::{Error, Handle, RUNTIME, Ref, Result, Task, context};
use crate::exec::{Future, Sleeper, Subject, progress};
use crate::scheduler;

/// Through how many other actors and `when_any`s a wait is followed, so that a long chain is not
/// walked once for each of its links.
const MAX_DEPTH: u32 = 32;

/// What a call waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Awaits {
    Input,
    /// Another call of the same actor, such as a nested coroutine, whose own wait decides.
    OwnCall,
    Work,
}

/// Whether a wait counts as one for input if another actor's call, which it needs, waits for input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// No: the program goes on, and may well supply it.
    OwnCalls,
    AllActors,
}

/// Hold no lock.
fn classify(waiter: Option<&Actor>, awaited: Vec<Ref<Future>>, reach: Reach) -> Awaits {
    Search { waiter, reach, choices: HashMap::new() }.classify(awaited, 0)
}

struct Search<'a> {
    waiter: Option<&'a Actor>,
    reach: Reach,
    /// For each `when_any` that it has met, whether only input can end it.
    choices: HashMap<*const Future, bool>,
}

impl Search<'_> {
    fn classify(&mut self, awaited: Vec<Ref<Future>>, depth: u32) -> Awaits {
        let (waiter, reach) = (self.waiter, self.reach);
        let mut unseen: Vec<_> = awaited.into_iter().map(|future| (future, depth)).collect();
        let (mut seen, mut awaits) = (HashSet::new(), Awaits::Work);
        while let Some((future, depth)) = unseen.pop() {
            if future.is_ready() || !seen.insert(ptr::from_ref(&*future)) {
                continue;
            }
            let owner = future.owner().and_then(|owner| owner.upgrade_to::<Actor>());
            let is_own =
                owner.as_deref().zip(waiter).is_some_and(|(one, other)| ptr::eq(one, other));
            let goes_on = owner.as_ref().is_some_and(|owner| !owner.is_closing());
            let is_another = owner.is_some() || future.subject() == Subject::Task;
            match future.subject() {
                Subject::Value | Subject::Signal | Subject::Tuple => return Awaits::Input,
                Subject::Exit if is_own || (goes_on && reach == Reach::AllActors) => {
                    return Awaits::Input;
                }
                Subject::FirstOfSeveral if self.is_all_input(&future, depth) => {
                    return Awaits::Input;
                }
                // It may need this very call, and must not take that for idle.
                Subject::Scope => {}
                _ if is_own => awaits = Awaits::OwnCall,
                _ if is_another && (reach == Reach::OwnCalls || depth == MAX_DEPTH) => {}
                _ => {
                    let depth = depth + u32::from(is_another);
                    unseen.extend(future.needs().into_iter().map(|needed| (needed, depth)));
                }
            }
        }
        awaits
    }

    fn is_all_input(&mut self, choice: &Future, depth: u32) -> bool {
        let key = ptr::from_ref(choice);
        if let Some(&known) = self.choices.get(&key) {
            return known;
        }
        // What a cycle that leads back here finds.
        self.choices.insert(key, false);
        let mut inputs = if depth < MAX_DEPTH { choice.alternatives() } else { Vec::new() };
        // A drain or a close may be waiting for this very call.
        inputs.retain(|it| it.upgrade().is_none_or(|it| it.subject() != Subject::Scope));
        let is_input = !inputs.is_empty()
            && inputs.iter().all(|input| {
                self.classify(input.upgrade().into_iter().collect(), depth + 1) == Awaits::Input
            });
        self.choices.insert(key, is_input);
        is_input
    }
}

/// Whether only input, or its actor's stop, can end a thread's wait.
pub(crate) fn is_resting(sleeper: &Sleeper) -> bool {
    let awaited = || sleeper.awaited().into_iter().collect();
    sleeper.is_resting()
        || (!sleeper.is_woken() && classify(None, awaited(), Reach::AllActors) == Awaits::Input)
}

/// Whether a wait for `future` is itself one for input, and not one for a call.
pub(crate) fn is_input(future: &Future) -> bool {
    classify(None, vec![future.to_ref()], Reach::OwnCalls) == Awaits::Input
}

impl Part for part::BlockedWorkers {
    type State = Sharded<SlotMap<DefaultKey, Arc<Sleeper>>>;
}

/// While this lives, a worker is listed as blocked in an actor's call.
pub struct BlockedWorker {
    shard: usize,
    key: DefaultKey,
}

impl BlockedWorker {
    /// `None` on any other thread.
    pub fn list(sleeper: &Arc<Sleeper>) -> Option<Self> {
        scheduler::is_worker_thread().then(|| {
            let shard = shard_of(context::thread_number() as usize);
            Self { shard, key: RUNTIME.blocked_workers[shard].lock().insert(sleeper.clone()) }
        })
    }
}

impl Drop for BlockedWorker {
    fn drop(&mut self) {
        let _sleeper = RUNTIME.blocked_workers[self.shard].lock().remove(self.key);
    }
}

/// How many workers are blocked in waits that an ending judges by itself, as it does suspended calls.
pub(crate) fn resting_threads() -> usize {
    let mut sleepers = Vec::new();
    RUNTIME
        .blocked_workers
        .iter()
        .for_each(|shard| sleepers.extend(shard.lock().values().cloned()));
    // A wait is listed once for each of the calls that it is inside.
    sleepers.sort_unstable_by_key(Arc::as_ptr);
    sleepers.dedup_by_key(|sleeper| Arc::as_ptr(sleeper));
    sleepers.iter().filter(|sleeper| is_resting(sleeper)).count()
}

/// Adds to `parts` those of `actors` that have work left, the busiest first. `None` if that leaves none.
pub(crate) fn describe_busy<'a>(
    mut parts: Vec<String>,
    actors: impl Iterator<Item = &'a Ref<Actor>>,
) -> Option<String> {
    const MAX_NAMED: usize = 10;

    // One that has exited may still have our own bookkeeping queued.
    let counted = actors.filter(|it| !it.has_exited()).map(|actor| (actor, actor.event_count()));
    let mut busy: Vec<_> = counted.filter(|&(_, events)| events > 0).collect();
    busy.sort_by_key(|&(actor, events)| (actor.name().is_empty(), std::cmp::Reverse(events)));

    let named = busy.iter().take(MAX_NAMED);
    parts.extend(named.map(|(it, events)| format!("{} ({events} pending)", ***it)));
    let mut description = parts.join(", ");
    if busy.len() > MAX_NAMED {
        description += &format!(" and {} more", busy.len() - MAX_NAMED);
    }
    (!description.is_empty()).then_some(description)
}

impl Actor {
    fn awaits(&self, wait: &Wait, reach: Reach) -> Awaits {
        classify(Some(self), wait.awaited(), reach)
    }

    fn reach_of_stop(&self) -> Reach {
        if progress::is_being_stopped(self.header()) { Reach::AllActors } else { Reach::OwnCalls }
    }

    pub(super) fn end_waits_for_input(&self) {
        let (reach, mut waits) = (self.reach_of_stop(), self.suspended_calls());
        waits.retain(|wait| self.awaits(wait, reach) == Awaits::Input);
        self.interrupt_waits(&waits, &self.stopped(), false);
    }

    /// Fails if a stop has ended the waits for input, and one for `future` is such. The stop hook
    /// may wait for anything.
    pub(super) fn refuse_input(&self, future: &Future) -> Result {
        self.refuse_input_within(future, || self.reach_of_stop())
    }

    /// The same for a [coroutine](super::coroutine), whose wait for another actor's call goes on.
    pub(super) fn refuse_own_input(&self, future: &Future) -> Result {
        self.refuse_input_within(future, || Reach::OwnCalls)
    }

    fn refuse_input_within(&self, future: &Future, reach: impl FnOnce() -> Reach) -> Result {
        let state = self.word().state();
        if state.is_closing()
            && !state.is_closed()
            && (self.is_discarding() || self.cold().has_ended_input())
            && classify(Some(self), vec![future.to_ref()], reach()) == Awaits::Input
        {
            self.note_interruption();
            return Err(self.stopped());
        }
        Ok(())
    }

    /// Whether a stop would give a wait for `future` its timeout.
    pub(super) fn would_wait_for(&self, future: &Future) -> bool {
        !future.is_ready()
            && classify(Some(self), vec![future.to_ref()], Reach::OwnCalls) == Awaits::Work
    }

    /// Resumes with `Closed` whatever is still suspended, and lets nothing suspend again.
    pub(super) fn end_suspensions(&self) {
        let Some(waits) = self.refuse_suspensions() else { return };
        let cut_off = waits.iter().filter(|it| self.awaits(it, Reach::OwnCalls) == Awaits::Work);
        self.note_cut_off(cut_off.count(), false);
        self.interrupt_waits(&waits, &self.stopped(), true);
    }

    /// Whether a stop would wait longer than `waited` for any of its suspended calls.
    pub(crate) fn has_calls_to_finish(&self, waited: Duration) -> bool {
        self.has_suspended_calls() && !self.is_overdue(waited) && self.waits_for_work()
    }

    /// Whether a stop would have cut its suspended calls off after `waited`.
    pub(crate) fn is_overdue(&self, waited: Duration) -> bool {
        waited >= self.stop_timeout() && !self.has_unlimited_call()
    }

    /// Whether any of its suspended calls waits for something other than input.
    pub(crate) fn waits_for_work(&self) -> bool {
        let is_work = |wait: &Wait| self.awaits(wait, Reach::AllActors) == Awaits::Work;
        // The first nearly always decides, and an ending asks again and again.
        self.first_suspended_call()
            .is_some_and(|first| is_work(&first) || self.suspended_calls().iter().any(is_work))
    }

    /// Those waits.
    pub(crate) fn waits_of_work(this: Ref<Self>) -> impl Iterator<Item = Wait> {
        let waits = this.suspended_calls().into_iter();
        waits.filter(move |wait| this.awaits(wait, Reach::AllActors) == Awaits::Work)
    }

    pub(crate) fn has_suspended_calls(&self) -> bool {
        self.first_suspended_call().is_some()
    }

    /// Whether it is in a call that the stop timeout does not apply to.
    fn has_unlimited_call(&self) -> bool {
        let cold = self.cold();
        cold.is_exclusive() || cold.is_flushing()
    }

    /// For a shutdown, which has waited out all the stop timeouts together unless it `is_early`:
    /// resumes with `Closed` the calls that its stop would wait for. False if there were none.
    pub(crate) fn cut_off_calls(&self, is_early: bool) -> bool {
        let mut waits = self.suspended_calls();
        waits.retain(|wait| self.awaits(wait, Reach::AllActors) == Awaits::Work);
        if !waits.is_empty() {
            self.note_cut_off(waits.len(), is_early);
            self.interrupt_waits(&waits, &self.stopped(), true);
        }
        !waits.is_empty()
    }

    /// Whether a message is queued, set aside or running.
    pub(crate) fn has_messages(&self) -> bool {
        // Again after the stash, from which a message may have just come.
        let has_any = || self.progress.unfinished(self.word()) > 0;
        has_any() || (self.is_diverted() && self.cold().stash.peek().is_some()) || has_any()
    }

    /// Whether the call that has the turn is blocked in a wait for input.
    pub(crate) fn is_blocked_on_input(&self) -> bool {
        self.turn_keeper().is_some_and(|sleeper| is_resting(&sleeper))
    }

    /// Whether a wait for input keeps its turn, or its exclusive section open.
    pub(crate) fn is_kept_by_input(&self) -> bool {
        !self.blocking_waits_for_input().is_empty() || self.input_of_section().is_some()
    }

    /// The futures that keep it from its messages, and whether they keep its suspended calls waiting
    /// too. There are none while a call is running.
    pub(crate) fn obstacles(&self) -> (Vec<Ref<Future>>, bool) {
        if let Some(sleeper) = self.turn_keeper() {
            return (Vec::from_iter(sleeper.awaited()), true);
        }
        let cold = self.cold();
        let is_in_section = cold.is_exclusive() || cold.is_paused();
        let is_running = match is_in_section {
            true => cold.is_section_going_on(),
            false => self.progress.unfinished_and_turn(self.word()).1,
        };
        drop(cold);
        (if is_running { Vec::new() } else { deadlock::holding_up(self) }, is_in_section)
    }

    /// The other actor that is blocking its only thread.
    pub(crate) fn blocking_neighbour(&self) -> Option<Ref<Self>> {
        deadlock::blocking_neighbour(self)
    }

    /// The waits for input that keep its turn, or its exclusive section open.
    fn blocking_waits_for_input(&self) -> Vec<Wait> {
        let is_exclusive = self.is_diverted() && self.cold().is_exclusive();
        let is_stuck = is_exclusive && !self.waits_for_work();
        let mut waits = if is_stuck { self.suspended_calls() } else { Vec::new() };
        waits.retain(|wait| self.awaits(wait, Reach::AllActors) == Awaits::Input);
        waits.extend(self.turn_keeper().filter(|it| is_resting(it)).map(Wait::Blocked));
        waits
    }

    /// For a [coroutine](super::coroutine), whose section hides what it awaits.
    fn input_of_section(&self) -> Option<Ref<Future>> {
        let is_input = |it: &Ref<Future>| {
            classify(Some(self), vec![it.clone()], Reach::OwnCalls) == Awaits::Input
        };
        self.awaited_in_section().filter(is_input)
    }

    pub(crate) fn end_blocking_waits_for_input(&self, reason: &Error) {
        if let Some(input) = self.input_of_section() {
            self.note_interruption();
            input.abort(reason.clone());
        }
        let waits = self.blocking_waits_for_input();
        if !waits.is_empty() {
            self.interrupt_waits(&waits, reason, false);
        }
    }

    /// Whether it has work that no stop would end: messages, a flush or an exclusive section.
    pub(crate) fn is_busy(&self) -> bool {
        self.has_messages_to_run() || self.has_calls_to_finish(Duration::MAX)
    }

    /// Whether it has messages, and is not kept from them by a wait for input.
    pub(crate) fn has_messages_to_run(&self) -> bool {
        self.has_messages() && !self.is_blocked_on_input()
    }

    /// Calls `reached` once the messages that it has now have run. False if it has none.
    pub(crate) fn mark_backlog(&self, reached: impl FnOnce() + Send + 'static) -> bool {
        let has_messages = self.has_messages();
        if has_messages {
            self.post_marker(reached);
        }
        has_messages
    }

    pub(super) fn post_marker(&self, reached: impl FnOnce() + Send + 'static) {
        let marker = Task::from_fn(|| {
            reached();
            Turn::with_current(|turn| turn.skip_bookkeeping(&mut turn.cold()));
        });
        self.post_bookkeeping(&mut self.cold(), marker);
    }

    /// Changes whenever one of its messages ends.
    pub(crate) fn progress_stamp(&self) -> u32 {
        self.progress.stamp()
    }
}

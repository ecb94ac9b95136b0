//! A pool whose tasks pass through a queue of the host's.
//!
//! The pool's own line still counts and times them, by a token for each. A thread that takes a
//! token pops whichever task the queue chooses. So the threads sleep while there is nothing to do,
//! and no queue can make a task early, or lose one unnoticed.

use std::time::Duration;

use super::crew::{Crew, Guard};
use super::line::{Key, Urgency};
use super::queue::Queue;
use super::submit::Manner;
use super::ticket::{Fate, Ticket, TicketBody};
use super::work::{self, Item, Loss, Work};
use super::worker::Worker;
use crate::base::clock::Instant;
use crate::base::error::{Error, Status};
use crate::base::handle::{Handle, Ref};
use crate::base::log::warning;
use crate::base::runtime::Runtime;
use crate::exec::actor_hooks::ActorHooks;
use crate::exec::wait;

/// Nothing can wake a thread that is inside the host's queue, so it comes out this often.
const POLL: Duration = Duration::from_millis(10);

fn queue_of(crew: &Crew) -> &Queue {
    crew.options.queue.as_ref().expect("only a pool with a queue has tokens")
}

/// Puts a token in the line, which has room for it.
pub fn issue(
    crew: &Crew,
    state: &mut Guard<'_>,
    key: Key,
    urgency: Urgency,
    work: Work,
) -> Ref<Ticket> {
    let future = work.promise.as_ref().map(|promise| promise.weak_future().clone());
    let ticket = Ticket::create(TicketBody::of(work, urgency, Some((crew.downgrade(), key))));
    state.backlog.insert(key, Item::Token { ticket: ticket.downgrade(), future });
    ticket
}

/// Pushes a ticket that has its token. An error gives the task back, unless a stop has dropped it.
///
/// The token may be redeemed meanwhile, and a task that has run that way was not refused.
pub fn push(crew: &Crew, ticket: &Ticket, manner: Manner) -> Result<(), (Error, Option<Work>)> {
    // The task of a sender that must not block goes round a full queue.
    let deadline = manner.deadline();
    let mut patience = crew.patience(ticket.urgency.due.is_some());
    let pushed = loop {
        let slice = deadline.map_or(Duration::ZERO, |it| it.remaining().min(POLL));
        match queue_of(crew).push(ticket, slice) {
            Ok(()) => break Ok(()),
            Err(_) if ticket.fate().is_some() => break Ok(()),
            Err(error) if error.status() != Status::Timeout => {
                if deadline != Some(Instant::NEVER) || error.status() == Status::Closed {
                    break Err(error);
                } else if let Err(refusal) = Runtime::overdraw_after(error) {
                    break Err(refusal);
                }
                go_round(crew, ticket);
                return Ok(());
            }
            Err(_) if deadline.is_none() => {
                go_round(crew, ticket);
                return Ok(());
            }
            Err(_) if deadline.is_some_and(Instant::has_passed) => break Err(crew.no_room()),
            Err(_) => {}
        }
        if let Err(refusal) = wait::check_interrupt().and_then(|()| crew.admit(&crew.lock())) {
            break Err(refusal);
        }
        patience.grow_if_over(crew);
    };
    let work = pushed.as_ref().err().and_then(|_| ticket.take_work(Fate::Dropped));
    match ticket.fate() {
        Some(Fate::Dropped) => Err((pushed.err().unwrap_or_else(|| crew.stopped()), work)),
        _ => Ok(()),
    }
}

/// It waits outside the thread's batch, whose lock a submitter may need in order to push.
fn pop(crew: &Crew) -> Result<Ref<Ticket>, Error> {
    match queue_of(crew).pop(Duration::ZERO) {
        Err(error) if error.status() == Status::Timeout => {}
        popped => return popped,
    }
    let hooks = &crew.options.hooks;
    hooks.batch_end.call(&hooks.context);
    let popped = queue_of(crew).pop(POLL);
    hooks.batch_begin.call(&hooks.context);
    popped
}

/// The task to run for `token`, which has left the line.
pub fn redeem(crew: &Crew, key: Key, token: Item) -> Option<Work> {
    let Item::Token { ticket: own, .. } = &token else { return token.into_work(Fate::Run) };
    let own = own.upgrade().filter(|own| own.fate().is_none())?;
    let chosen = match pop(crew) {
        Ok(early) if !early.remaining_delay().is_zero() => {
            keep(crew, &early);
            None
        }
        Ok(chosen) => chosen.take_work(Fate::Run),
        Err(error) if error.status() == Status::Timeout => None,
        Err(error) => {
            warning!("the queue of {crew} failed, so a task runs out of its order: {error}");
            own.take_work(Fate::Run)
        }
    };
    let mut state = crew.lock();
    if state.is_discarding {
        drop(state);
        work::discard(own.take_work(Fate::Dropped), Loss::AskedFor, &crew.stopped());
    } else if own.fate().is_none() {
        // Whoever takes that work looks for the token afterwards, so none is left behind.
        state.backlog.put_back(key, token);
        crew.review(state);
    }
    chosen
}

/// Puts the task of a ticket that the queue has no room for in its token's place.
fn go_round(crew: &Crew, ticket: &Ticket) {
    let &(_, key) = ticket.origin.as_ref().expect("the pool has issued it");
    let mut state = crew.lock();
    // A forced stop has taken the token, and drops the task. Any other pool has not ended: if the
    // token is not in the line, a thread has it, and finds the ticket spent.
    if !state.is_discarding
        && let Some(work) = ticket.take_work_alone(Fate::Run)
    {
        let token = state.backlog.replace(key, work.into());
        if !key.is_delayed && !Worker::is_in(crew) {
            let room = state.backlog.room(false);
            state.detours_end = room.departures + room.used as u64;
            state.note_overdraft();
        }
        crew.review(state);
        drop(token);
    }
}

/// Moves a task that is not in the queue to the pool's own line. Only its threads call this, so
/// the pool does not seem to be at rest meanwhile.
fn keep(crew: &Crew, ticket: &Ticket) {
    let Some(work) = ticket.take_work(Fate::Run) else { return };
    let mut state = crew.lock();
    if state.is_discarding {
        drop(state);
        return work::discard([work], Loss::AskedFor, &crew.stopped());
    }
    // By the same key, a cancel still finds it.
    let own = ticket.origin.as_ref().filter(|(origin, _)| origin.is(crew));
    let key = own.map_or_else(|| state.backlog.new_key(ticket.urgency), |&(_, key)| key);
    state.backlog.put_back(key, work.into());
    crew.review(state);
}

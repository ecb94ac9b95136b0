//! A pool whose tasks pass through a queue of the host's.
//!
//! The pool's own line still counts and times them, by a token for each. A thread that takes a
//! token pops whichever task the queue chooses. So the threads sleep while there is nothing to do,
//! and no queue can make a task early, or lose one unnoticed.

use std::time::Duration;

use super::crew::{Crew, Guard};
use super::line::{Key, Urgency};
use super::queue::Queue;
use super::ticket::{Fate, Ticket, TicketBody};
use super::work::{self, Item, Loss, Work};
use super::worker::Worker;
use crate::clock::Instant;
use crate::error::{Error, Status};
use crate::handle::{Handle, Ref};
use crate::log::warning;
use crate::sync::Mutex;
use crate::wait;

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
    let (origin, work) = (Some((crew.downgrade(), key)), Mutex::new(Ok(work)));
    let ticket = Ticket::create(TicketBody { urgency, origin, work });
    state.line.insert(key, Item::Token { ticket: ticket.downgrade(), future });
    ticket
}

/// Pushes a ticket that has its token. An error gives the task back, unless a stop has dropped it.
///
/// The token may be redeemed meanwhile, and a task that has run that way was not refused.
pub fn push(crew: &Crew, ticket: &Ticket, deadline: Instant) -> Result<(), (Error, Option<Work>)> {
    // Waiting for its own pool could be for ever, so such a task goes round a full queue.
    let is_own = Worker::is_in(crew);
    let mut patience = crew.patience(ticket.urgency.due.is_some());
    let pushed = loop {
        let slice = if is_own { Duration::ZERO } else { deadline.remaining().min(POLL) };
        match queue_of(crew).push(ticket, slice) {
            Ok(()) => break Ok(()),
            Err(_) if ticket.fate().is_some() => break Ok(()),
            Err(error) if error.status() != Status::Timeout => break Err(error),
            Err(_) if is_own => {
                keep(crew, ticket);
                return Ok(());
            }
            Err(_) if deadline.has_passed() => break Err(crew.no_room()),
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
        state.put_back(key, token);
        crew.review(state);
    }
    chosen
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
    let key = own.map_or_else(|| state.line.new_key(ticket.urgency), |&(_, key)| key);
    state.put_back(key, Item::Work(work));
    crew.review(state);
}

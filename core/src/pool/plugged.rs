//! A pool whose tasks pass through a queue of the host's.
//!
//! The pool's own line still counts and times them, by a token for each. A thread that takes a
//! token pops whichever task the queue chooses. So the threads sleep while there is nothing to do,
//! and no queue can make a task early, or lose one unnoticed.

use std::time::Duration;

use super::crew::{Crew, Guard};
use super::line::{Key, Urgency};
use super::queue::Queue;
use super::ticket::{Ticket, TicketBody};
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
    let (origin, work) = (Some((crew.downgrade(), key)), Mutex::new(Some(work)));
    let ticket = Ticket::create(TicketBody { urgency, origin, work });
    state.line.insert(key, Item::Token { ticket: ticket.downgrade(), future });
    ticket
}

/// Pushes a ticket that has its token. An error gives the task back, unless a stop has dropped it.
pub fn push(crew: &Crew, ticket: &Ticket, deadline: Instant) -> Result<(), (Error, Option<Work>)> {
    // Waiting for its own pool could be for ever, so such a task goes round a full queue.
    let is_own = Worker::is_in(crew);
    let mut patience = crew.patience(ticket.urgency.due.is_some());
    let refusal = loop {
        let slice = if is_own { Duration::ZERO } else { deadline.remaining().min(POLL) };
        match queue_of(crew).push(ticket, slice) {
            Ok(()) => return Ok(()),
            Err(error) if error.status() != Status::Timeout => break error,
            Err(_) if is_own => {
                keep(crew, ticket);
                return Ok(());
            }
            Err(_) if deadline.has_passed() => break crew.no_room(),
            Err(_) => {}
        }
        if let Err(refusal) = wait::check_interrupt().and_then(|()| crew.admit(&crew.lock())) {
            break refusal;
        }
        patience.grow_if_over(crew);
    };
    Err((refusal, ticket.take_work()))
}

/// The task to run for `token`, which has left the line.
pub fn redeem(crew: &Crew, key: Key, token: Item) -> Option<Work> {
    let Item::Token { ticket: own, .. } = &token else { return token.into_work() };
    let own = own.upgrade().filter(|own| own.has_work())?;
    let chosen = match queue_of(crew).pop(POLL) {
        Ok(early) if !early.remaining_delay().is_zero() => {
            keep(crew, &early);
            None
        }
        Ok(chosen) => chosen.take_work(),
        Err(error) if error.status() == Status::Timeout => None,
        Err(error) => {
            warning!("the queue of {crew} failed, so a task runs out of its order: {error}");
            own.take_work()
        }
    };
    let mut state = crew.lock();
    if state.is_discarding {
        drop(state);
        work::discard(own.take_work(), Loss::AskedFor, &crew.stopped());
    } else if own.has_work() {
        // Whoever takes that work looks for the token afterwards, so none is left behind.
        state.put_back(key, token);
        crew.review(state);
    }
    chosen
}

/// Moves a task that is not in the queue to the pool's own line. Only its threads call this, so
/// the pool does not seem to be at rest meanwhile.
fn keep(crew: &Crew, ticket: &Ticket) {
    let Some(work) = ticket.take_work() else { return };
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

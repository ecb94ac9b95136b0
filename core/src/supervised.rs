//! A reference that outlives its actor's restarts. Between two actors, it keeps the letters.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use crate::actor::{self, Actor, Delivery, Letter};
use crate::error::{Error, Result, Status};
use crate::future::{Condition, Future, Interest, Promise, Subject};
use crate::handle::{Body, Handle, Header, Kind, Object, Ref, Weak};
use crate::reference;
use crate::stage;
use crate::sync::Mutex;
use crate::value::Value;
use crate::{error, shutdown};

/// A supervised reference.
pub type Supervised = Object<SupervisedBody>;

/// What a [`Supervised`] holds.
pub struct SupervisedBody {
    state: Mutex<State>,
    /// Broadcast when there is a new actor, or will be no more.
    changed: Ref<Condition>,
    end: (Promise, Ref<Future>),
    /// The actor that does the restarts, for deadlock detection.
    engine: Weak<Header>,
}

#[derive(Default)]
struct State {
    /// The latest actor, which may have exited.
    actor: Option<Ref<Actor>>,
    /// What came after it stopped taking letters. While there are any, later ones queue here too.
    waiting: VecDeque<Letter>,
    is_handing_over: bool,
    /// Why it takes no more letters.
    closed: Option<Error>,
}

impl Body for SupervisedBody {
    const KIND: Kind = Kind::Supervised;
}

impl State {
    fn running(&self) -> Option<&Ref<Actor>> {
        let is_open = self.waiting.is_empty() && !self.is_handing_over && self.closed.is_none();
        self.actor.as_ref().filter(|actor| is_open && !actor.is_closing())
    }
}

impl Supervised {
    pub(crate) fn new(engine: &Actor) -> Ref<Self> {
        let (state, changed, end) = (Mutex::default(), Condition::new(), Promise::private());
        Self::create(SupervisedBody { state, changed, end, engine: engine.header().downgrade() })
    }

    /// `None` during a restart, and after the end.
    pub(crate) fn current(&self) -> Option<Ref<Actor>> {
        self.state.lock().running().cloned()
    }

    /// The latest actor, even if it is on its way out.
    pub(crate) fn latest(&self) -> Option<Ref<Actor>> {
        self.state.lock().actor.clone()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.state.lock().closed.is_some()
    }

    pub(crate) fn end_future(&self) -> &Future {
        &self.end.1
    }

    pub(crate) fn accept(&self, letter: &mut Letter, delivery: Delivery) -> Result {
        loop {
            let mut state = self.state.lock();
            if let Some(actor) = state.running().cloned() {
                drop(state);
                match actor.accept(letter, delivery) {
                    Err(error) if error.status() == Status::Closed && actor.is_closing() => {
                        continue;
                    }
                    answer => return answer,
                }
            }
            state.closed.clone().map_or_else(shutdown::admit_work, Err)?;
            // The next actor will have the same bound as the last, so that holds here too.
            let capacity = state.actor.as_ref().and_then(|actor| actor.capacity());
            match delivery {
                Delivery::Wait | Delivery::Try
                    if capacity.is_some_and(|it| state.waiting.len() >= it) => {}
                _ => {
                    let reply = letter.future();
                    if let Some(reply) = &reply {
                        let hand_over = self.next_change();
                        reply.set_needs(&[&hand_over]);
                        reply.hold(hand_over);
                    }
                    state.waiting.push_back(letter.take());
                    drop(state);
                    return Ok(());
                }
            }
            if delivery == Delivery::Try {
                return Err(error!(Full, "the actor is restarting, and has no room"));
            }
            let changed = self.next_change();
            drop(state);
            actor::wait(&changed, Duration::MAX)?;
        }
    }

    fn next_change(&self) -> Ref<Future> {
        let changed = self.changed.wait();
        changed.set_subject(Subject::Restart);
        changed.set_owner(Some(self.engine.clone()));
        changed
    }

    pub(crate) fn resolve(&self, timeout: Duration) -> Result<Ref<Actor>> {
        let deadline = stage::now() + timeout;
        loop {
            let state = self.state.lock();
            if let Some(found) = state.closed.clone().map(Err).or(state.running().cloned().map(Ok))
            {
                return found;
            }
            let changed = self.next_change();
            drop(state);
            actor::wait(&changed, stage::time_until(deadline))?;
        }
    }

    /// Makes `actor` the current one, and gives it the letters that waited, in order. Only the
    /// supervisor calls this, one call at a time.
    pub(crate) fn install(&self, actor: &Actor) {
        actor.set_stand_in(self.header());
        let mut state = self.state.lock();
        let previous = state.actor.replace(actor.to_ref());
        state.is_handing_over = true;
        while let Some(mut letter) = state.waiting.pop_front() {
            drop(state);
            let accepted = actor.accept(&mut letter, Delivery::Queue);
            if accepted.is_err() && actor.is_closing() && !self.is_closed() {
                // It has crashed already. The rest wait for the next.
                state = self.state.lock();
                state.waiting.push_front(letter);
                break;
            }
            accepted.unwrap_or_else(|error| letter.refuse(error));
            state = self.state.lock();
        }
        state.is_handing_over = false;
        let closed = state.closed.clone();
        drop((state, previous));
        self.changed.broadcast();
        // It was closed meanwhile, by someone who may not have seen this actor.
        if closed.is_some() {
            self.end(Ok(()));
            actor.stop();
        }
    }

    /// Takes no more letters, and refuses those that wait. Returns the latest actor.
    pub(crate) fn close(&self, error: Error) -> Option<Ref<Actor>> {
        let mut state = self.state.lock();
        let error = state.closed.get_or_insert(error).clone();
        let (waiting, actor) = (mem::take(&mut state.waiting), state.actor.clone());
        drop(state);
        waiting.into_iter().for_each(|letter| letter.refuse(error.clone()));
        self.changed.broadcast();
        actor
    }

    /// There will be no more actors. Returns the last.
    pub(crate) fn end(&self, reason: Result) -> Option<Ref<Actor>> {
        self.close(match &reason {
            Ok(()) => error!(Closed, "the supervised actor has stopped"),
            Err(reason) => error!(Closed, "the supervised actor is not restarted: {reason}"),
        });
        let last = self.state.lock().actor.take();
        self.end.0.settle(reason.map(|()| Value::default()));
        last
    }

    /// Ends the actor for good.
    pub(crate) fn stop(&self) -> Ref<Future> {
        let Some(actor) = self.close(error!(Closed, "the supervised actor has stopped")) else {
            return self.end_future().follower(reference::succeed);
        };
        let (this, stopped) = (self.to_ref(), actor.exit_future());
        // Not left to the supervisor, which may be in a long back-off.
        stopped.on_settled(Interest::Watches, move |_| drop(this.end(Ok(()))));
        reference::ended(&actor, Actor::stop)
    }

    pub(crate) fn kill(&self) -> Ref<Future> {
        match self.latest() {
            Some(actor) => reference::ended(&actor, Actor::kill),
            None => Future::settled(Ok(Value::default())),
        }
    }
}

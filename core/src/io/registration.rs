//! What ties a source to its reactor, and to the recipient of its events.
//!
//! A source is *active* while the reactor holds it, which keeps it alive and the loop running.
//! [`LoopBody::add`] activates it, and it deactivates itself when it ends or has nothing to wait for.
//! Its descriptor and its alarm refer to it only weakly.
//!
//! The reactor's thread calls `on_ready` and `on_alarm`, which may flush output but run no host
//! code. They `notify`, which queues a *dispatch* with the recipient, where the source reads and calls
//! its handler.
//!
//! | [`DispatchState`] | On `notify`, from any thread | The recipient |
//! |---|---|---|
//! | `Idle` | Queues a dispatch: `Queued` | |
//! | `Queued` | | Starts it: `Running`. A stopping actor drops it: `Idle` |
//! | `Running` | `Notified` | Ends it: `Queued` if the source has more, or else `Idle` |
//! | `Notified` | | Ends it: `Queued` |
//!
//! So a source has at most one dispatch queued or running. A slow recipient holds back the reading,
//! and no queue of events can grow.
//!
//! `deliver_to` changes the recipient and raises the epoch. A dispatch that then reaches the old
//! recipient is queued again, for the new one.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::{mem, ptr};

use super::descriptors::{Attachment, WatchMode};
use super::reactor::{Reactor, SourceId, Work};
use super::source::{Dispatcher, Source};
use super::{Handler, LoopBody};
use crate::actor::{Actor, call};
use crate::base::sync::MutexGuard;
use crate::base::trace::cause;
use crate::base::{Handle, Instant, Mutex, Ref, Result, handle};
use crate::exec::Interest;
use crate::exec::call::run_callback;
use crate::exec::future::Subscription;
use crate::exec::scope::{self, Scope};
use crate::exec::timer::TimerId;
use crate::sys::RawFd;

/// How many events a source may deliver on the reactor's thread before the others may.
const EVENTS_PER_DISPATCH: usize = 32;

pub struct Registration {
    pub reactor: Arc<Reactor>,
    source: Weak<dyn Source>,
    /// The one that it was made in, for its events on the reactor's thread.
    scope: Option<Ref<Scope>>,
    /// How many actors it has been given to. Changed under the lock.
    epoch: AtomicU32,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    dispatch: DispatchState,
    /// `None` for the reactor's thread.
    actor: Option<handle::Weak<Actor>>,
    /// Ends the source when that actor exits.
    exit: Option<Subscription>,
    /// Present while it keeps the loop running.
    id: Option<SourceId>,
    alarm: Option<(Instant, TimerId)>,
    attachment: Option<Attachment>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum DispatchState {
    #[default]
    Idle,
    Queued,
    Running,
    /// Running, and notified of something that the dispatch may have missed.
    Notified,
}

impl LoopBody {
    /// Makes a source and starts it. If that fails, it is ended.
    pub(super) fn add<S: Source>(
        &self,
        create: impl FnOnce(Registration) -> S,
        start: impl FnOnce(&Arc<S>) -> Result,
    ) -> Result<Arc<S>> {
        let actor = self.recipient()?;
        let source = Registration::new_cyclic(&self.reactor, create);
        let registration = source.registration();
        registration.activate().inspect_err(|_| source.end())?;
        actor.inspect(|actor| registration.deliver_to(actor));
        start(&source).inspect_err(|_| source.end())?;
        Ok(source)
    }
}

impl Registration {
    pub fn new_cyclic<S: Source>(reactor: &Arc<Reactor>, create: impl FnOnce(Self) -> S) -> Arc<S> {
        Arc::new_cyclic(|source: &Weak<S>| {
            create(Self {
                reactor: reactor.clone(),
                source: source.clone(),
                scope: scope::current(),
                epoch: AtomicU32::new(0),
                state: Mutex::default(),
            })
        })
    }

    fn source(&self) -> Arc<dyn Source> {
        self.source.upgrade().expect("the source is in use")
    }

    #[inline]
    pub fn epoch(&self) -> u32 {
        self.epoch.load(Relaxed)
    }

    /// An actor's source may be used from any thread.
    #[inline]
    pub fn check_thread(&self) -> Result {
        if self.epoch() > 0 { Ok(()) } else { self.reactor.check_thread() }
    }

    /// Makes its events messages of `actor`, and ends it when that exits. Hold no lock.
    pub fn deliver_to(&self, actor: &Actor) {
        let mut state = self.state.lock();
        let epoch = self.epoch.fetch_add(1, Relaxed) + 1;
        state.actor = Some(actor.downgrade());
        drop(state);
        let source = self.source.clone();
        let end = move |_: &_| {
            source.upgrade().filter(|it| it.registration().epoch() == epoch).inspect(|it| it.end());
        };
        let mut exit = Some(actor.exit_future().subscribe(Interest::Watches, end));
        let mut state = self.state.lock();
        if self.epoch() == epoch {
            mem::swap(&mut state.exit, &mut exit);
        }
    }

    /// For making a source with the same loop and recipient.
    pub fn event_loop(&self) -> LoopBody {
        LoopBody { reactor: self.reactor.clone(), actor: self.state.lock().actor.clone() }
    }

    /// The recipient, if it is an actor that is alive.
    pub fn actor(&self) -> Option<Ref<Actor>> {
        self.state.lock().actor.as_ref()?.upgrade()
    }

    /// Has the reactor keep the source alive, and the source keep the loop running.
    pub fn activate(&self) -> Result {
        let mut state = self.state.lock();
        if state.id.is_none() {
            state.id = Some(self.reactor.add_source(self.source())?);
        }
        Ok(())
    }

    /// Undoes `activate`, `attach` and `wake_by`. The caller holds the source.
    pub fn deactivate(&self) {
        self.detach();
        let mut state = self.state.lock();
        state.alarm.take().inspect(|&(_, alarm)| self.reactor.cancel_alarm(alarm));
        state.id.take().inspect(|&id| self.reactor.remove_source(id));
    }

    /// Has `on_ready` called for `descriptor`, which must stay open until `detach`.
    pub fn attach(&self, descriptor: RawFd, mode: WatchMode) -> std::io::Result<()> {
        let mut state = self.state.lock();
        state.attachment = self.reactor.attach(descriptor, &self.source, mode)?;
        Ok(())
    }

    pub fn detach(&self) {
        let (reactor, mut state) = (&self.reactor, self.state.lock());
        state
            .attachment
            .take()
            .inspect(|it| reactor.lock().descriptors.detach(&reactor.poller, it));
    }

    /// `None` if the descriptor is always ready.
    pub fn attachment(&self) -> Option<Attachment> {
        self.state.lock().attachment
    }

    /// For [`WatchMode::Oneshot`]. False if the descriptor has been closed.
    pub fn rearm(&self, attachment: &Attachment) -> bool {
        // Under the lock, so that a source that has just been detached does not come back.
        let (reactor, state) = (&self.reactor, self.state.lock());
        state.attachment.is_none()
            || reactor.lock().descriptors.rearm(&reactor.poller, attachment, &self.source)
    }

    /// Has `on_alarm` called at `deadline`, unless it is to be called sooner anyway.
    pub fn wake_by(&self, deadline: Instant) {
        let mut state = self.state.lock();
        if deadline < state.alarm.map_or(Instant::NEVER, |(at, _)| at) {
            state.alarm.inspect(|&(_, later)| self.reactor.cancel_alarm(later));
            state.alarm = Some((deadline, self.reactor.set_alarm(deadline, self.source.clone())));
        }
    }

    /// Call before `on_alarm`, which must set the alarm again if it still needs one.
    pub fn clear_alarm(&self) {
        self.state.lock().alarm.take().inspect(|&(_, alarm)| self.reactor.cancel_alarm(alarm));
    }

    /// Makes sure that a dispatch follows. Hold no lock.
    pub fn notify(&self) {
        let mut state = self.state.lock();
        match state.dispatch {
            DispatchState::Idle => self.queue(state),
            DispatchState::Running => state.dispatch = DispatchState::Notified,
            DispatchState::Queued | DispatchState::Notified => {}
        }
    }

    fn queue(&self, mut state: MutexGuard<'_, State>) {
        state.dispatch = DispatchState::Queued;
        let actor = state.actor.clone();
        drop(state);
        let Some(actor) = actor else {
            let queued = self.reactor.push(Work::Dispatch(self.source()));
            return queued.unwrap_or_else(|_| self.source().end());
        };
        if let Some(recipient) = actor.upgrade() {
            let message = DispatchMessage { source: Some(self.source()), actor };
            _ = recipient.post_event(|actor| message.run(actor));
        } else {
            self.decline(&actor);
        }
    }

    /// For a dispatch that a closed reactor had queued.
    pub fn requeue(&self) {
        self.queue(self.state.lock());
    }

    /// `actor` has dropped the dispatch: it is stopping, or is no longer the recipient.
    fn decline(&self, actor: &handle::Weak<Actor>) {
        let mut state = self.state.lock();
        if state.is_for(Some(actor)) {
            state.dispatch = DispatchState::Idle;
        } else {
            self.queue(state);
        }
    }

    /// Gives the epoch. `None` if the recipient has changed, and the dispatch is queued for the new
    /// one.
    fn begin_dispatch(&self, actor: Option<&handle::Weak<Actor>>) -> Option<u32> {
        let mut state = self.state.lock();
        if !state.is_for(actor) {
            self.queue(state);
            return None;
        }
        state.dispatch = DispatchState::Running;
        Some(self.epoch())
    }

    fn end_dispatch(&self, has_more: bool) {
        let mut state = self.state.lock();
        if has_more || state.dispatch == DispatchState::Notified {
            self.queue(state);
        } else {
            state.dispatch = DispatchState::Idle;
        }
    }
}

impl State {
    fn is_for(&self, actor: Option<&handle::Weak<Actor>>) -> bool {
        self.actor.as_ref().map(handle::Weak::address) == actor.map(handle::Weak::address)
    }
}

/// Delivers some of the source's events on the reactor's thread, and says how many.
pub fn dispatch(source: &dyn Source) -> usize {
    let registration = source.registration();
    let Some(epoch) = registration.begin_dispatch(None) else { return 0 };
    let mut dispatcher = Dispatcher::new(ptr::null_mut(), epoch);
    let (mut delivered, mut has_more) = (0, true);
    for _ in 0..EVENTS_PER_DISPATCH {
        run_callback(|| {
            has_more = scope::within(registration.scope.as_deref(), || {
                cause::begin_chain("an event", "an event loop", || source.dispatch(&mut dispatcher))
            });
            delivered += usize::from(dispatcher.handler.is_some());
            dispatcher.handler.take()
        });
        if dispatcher.is_in_child() {
            return delivered;
        } else if !has_more
            || !dispatcher.is_current(registration)
            || registration.reactor.is_closed()
        {
            break;
        }
    }
    registration.end_dispatch(has_more);
    delivered
}

/// Delivers one event to an actor.
struct DispatchMessage {
    source: Option<Arc<dyn Source>>,
    actor: handle::Weak<Actor>,
}

impl DispatchMessage {
    fn run(mut self, actor: &Actor) -> Option<Handler> {
        let source = mem::take(&mut self.source)?;
        let epoch = source.registration().begin_dispatch(Some(&self.actor))?;
        let mut dispatcher = Dispatcher::new(actor.context_pointer(), epoch);
        let (has_more, rest) = call::noting_remainder(|| source.dispatch(&mut dispatcher));
        rest.inspect(|rest| source.clone().on_suspended(rest));
        source.registration().end_dispatch(has_more);
        dispatcher.handler
    }
}

impl Drop for DispatchMessage {
    fn drop(&mut self) {
        self.source.take().inspect(|source| source.registration().decline(&self.actor));
    }
}

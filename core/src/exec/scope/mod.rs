//! A scope's members, and the failures that nobody else has heard of. The `scope` layer closes it.
//!
//! Whatever is made joins the [current] scope and all those around that one, so a close needs no
//! other scope's help. A scope is *open* until its close has ended, which is when it is *sealed*. What
//! is made in a sealed one goes to the nearest open scope around it, if there is one.
//!
//! Only a failure's lock comes after its own. Members are weak, so listing one never destroys anything.

mod current;
mod timer;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{iter, mem, ptr, sync};

use crate::base::{
    Error, Handle, Header, Mutex, Object, RUNTIME, Ref, Result, Status, Weak, error, impl_body,
};
use crate::exec::{Future, Promise};
pub(crate) use current::{
    Entered, bind, depth, entered_for, entered_outside_actors, reenter, within,
};
pub use current::{current, enter, leave};
pub(crate) use timer::set_timer;

/// How many scopes may lie around a member.
pub const MAX_NESTING: usize = 100;
/// A shorter list is not worth searching for the members that have gone.
const FIRST_PRUNE: usize = 32;

/// A lifetime for actors, timers, pools, listeners and subscriptions.
pub type Scope = Object<ScopeBody>;

/// What a [`Scope`] holds.
pub struct ScopeBody {
    parent: Option<Ref<Scope>>,
    /// Changed under the lock.
    is_sealed: AtomicBool,
    failure: Failure,
    state: Mutex<State>,
}

impl_body!(ScopeBody, Scope);

/// A scope's first failure, until it or one around it raises that.
type Failure = Arc<Mutex<Option<Error>>>;

/// A source of work, which a close ends before anything else.
pub(crate) trait Input: Send + Sync {
    /// Any thread may call it, and more than once.
    fn close(&self);
}

#[derive(Default)]
struct State {
    /// Actors, pools and supervised references.
    members: Vec<Weak<Header>>,
    inputs: Vec<sync::Weak<dyn Input>>,
    /// How long both lists were when they were last pruned.
    pruned_len: usize,
    /// Its own and those of the scopes inside it, oldest first. Some have been raised.
    failures: Vec<Failure>,
    /// Whether its close has ended a task's wait with `Closed`, which is then no failure.
    has_ended_waits: bool,
    /// Ready when the close has ended. `None` until that begins.
    closed: Option<Ref<Future>>,
    /// While its actors are being stopped: those that its members have sent to, by their addresses.
    receivers: Option<BTreeMap<usize, Weak<Header>>>,
}

impl State {
    /// Each prune waits for the lists to double, so joining takes constant time on average.
    fn prune_if_due(&mut self) {
        if self.members.len() + self.inputs.len() >= (2 * self.pruned_len).max(FIRST_PRUNE) {
            self.members.retain(Weak::is_alive);
            self.inputs.retain(|input| input.strong_count() > 0);
            self.pruned_len = self.members.len() + self.inputs.len();
        }
    }
}

/// False until the first scope is made, which spares other programs the search for the current one.
#[inline(always)]
pub(crate) fn is_any_in_use() -> bool {
    RUNTIME.has_scopes.load(Relaxed)
}

impl Scope {
    /// An open one, inside the current scope.
    pub fn new() -> Result<Ref<Self>> {
        RUNTIME.has_scopes.store(true, Relaxed);
        let parent = current();
        if parent.as_ref().is_some_and(|it| it.outwards().count() >= MAX_NESTING) {
            return Err(error!(InvalidArgument, "scopes may nest at most {MAX_NESTING} deep"));
        }
        let (is_sealed, failure, state) = Default::default();
        Ok(Self::create(ScopeBody { parent, is_sealed, failure, state }))
    }

    /// This one, and then those around it.
    fn outwards(&self) -> impl Iterator<Item = &Self> {
        iter::successors(Some(self), |scope| scope.parent.as_deref())
    }

    /// This one if it is open, or else the nearest around it that is. A close takes the scopes inside
    /// with it.
    fn nearest_open(&self) -> Option<&Self> {
        let sealed = self.outwards().filter(|scope| scope.is_sealed.load(Acquire)).last();
        sealed.map_or(Some(self), |outermost| outermost.parent.as_deref())
    }

    /// Whether it still takes members.
    pub fn is_open(&self) -> bool {
        self.outwards().all(|scope| !scope.is_sealed.load(Acquire))
    }

    /// Whether `inner` is this one, or lies inside it.
    pub(crate) fn contains(&self, inner: &Self) -> bool {
        inner.outwards().any(|scope| ptr::eq(scope, self))
    }

    fn for_each_open(&self, change: impl Fn(&mut State)) {
        for scope in self.outwards() {
            let mut state = scope.state.lock();
            if !scope.is_sealed.load(Relaxed) {
                state.prune_if_due();
                change(&mut state);
            }
        }
    }

    pub(crate) fn add_member(&self, member: &Header) {
        self.for_each_open(|state| state.members.push(member.downgrade()));
    }

    pub(crate) fn add_input(&self, input: sync::Weak<dyn Input>) {
        self.for_each_open(|state| state.inputs.push(input.clone()));
    }

    /// Keeps a failure that has reached nobody but the log. Only the first is kept.
    pub fn report(&self, error: &Error) {
        error.note_scope(self.header());
        let is_notice =
            |scope: &Self| error.status() == Status::Closed && scope.state.lock().has_ended_waits;
        if error.status() == Status::Cancelled || self.outwards().any(is_notice) {
            return;
        }
        let Some(scope) = self.nearest_open() else { return };
        let mut first = scope.failure.lock();
        if first.is_none() {
            *first = Some(error.clone());
            drop(first);
            scope.for_each_open(|state| {
                while state.failures.pop_if(|it| it.lock().is_none()).is_some() {}
                state.failures.push(scope.failure.clone());
            });
        }
    }
}

/// For the close.
impl Scope {
    /// Gives the promise of its end to the first caller, and a future for that to any other.
    pub(crate) fn begin_close(&self) -> std::result::Result<Promise, Ref<Future>> {
        let (promise, closed) = Promise::private();
        let earlier = self.state.lock().closed.get_or_insert_with(|| closed.clone()).clone();
        if ptr::eq(&*earlier, &*closed) { Ok(promise) } else { Err(earlier) }
    }

    /// A future for the end of its close, once that has begun.
    pub(crate) fn closed(&self) -> Option<Ref<Future>> {
        self.state.lock().closed.clone()
    }

    pub(crate) fn expect_closed_waits(&self) {
        self.state.lock().has_ended_waits = true;
    }

    /// Oldest first.
    pub(crate) fn members(&self) -> Vec<Weak<Header>> {
        self.state.lock().members.clone()
    }

    /// Ends the inputs, and takes the members, that have joined since the last call.
    pub(crate) fn take_newcomers(&self) -> Vec<Weak<Header>> {
        let mut state = self.state.lock();
        let (members, inputs) = (mem::take(&mut state.members), mem::take(&mut state.inputs));
        drop(state);
        inputs.iter().rev().filter_map(sync::Weak::upgrade).for_each(|input| input.close());
        members
    }

    /// Those that its members have sent to since the last call. The first call begins to note them.
    pub(crate) fn take_receivers(&self) -> Vec<Weak<Header>> {
        let receivers = self.state.lock().receivers.replace(BTreeMap::new());
        receivers.unwrap_or_default().into_values().collect()
    }

    pub(crate) fn take_failure(&self) -> Option<Error> {
        let failures = mem::take(&mut self.state.lock().failures);
        let all = failures.iter().chain([&self.failure]).filter_map(|it| it.lock().take());
        Vec::from_iter(all).into_iter().next()
    }

    /// Takes no more members. Unless it `is_forced`, that fails while some have yet to be taken.
    pub(crate) fn seal(&self, is_forced: bool) -> bool {
        let mut state = self.state.lock();
        let is_sealed = is_forced || (state.members.is_empty() && state.inputs.is_empty());
        if is_sealed {
            state.receivers = None;
            // Release pairs with `nearest_open` and `is_open`.
            self.is_sealed.store(true, Release);
        }
        is_sealed
    }
}

/// Has the current scope, if there is one, close `input`.
#[inline]
pub(crate) fn add_input<I: Input + 'static>(input: &sync::Arc<I>) {
    current().inspect(|scope| scope.add_input(sync::Arc::<I>::downgrade(input)));
}

/// Call before a send to an actor whose scope is closing.
#[cold]
pub(crate) fn note_send(receiver: &Header) {
    for scope in current().iter().flat_map(|innermost| innermost.outwards()) {
        if let Some(all) = &mut scope.state.lock().receivers {
            all.entry(ptr::from_ref(receiver).addr()).or_insert_with(|| receiver.downgrade());
        }
    }
}

/// Notes that `error` has arisen in the current scope, which is to hear of it if nobody else does.
pub(crate) fn note_failure(error: &Error) {
    current().inspect(|scope| error.note_scope(scope.header()));
}

/// Gives `error`, which has reached nobody but the log, to the scope in which it arose.
pub(crate) fn report_unheard(error: &Error) {
    let scope = error.scope().and_then(|scope| scope.upgrade_to::<Scope>());
    scope.inspect(|scope| scope.report(error));
}

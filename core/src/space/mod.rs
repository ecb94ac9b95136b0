//! Tuple spaces: what is put in is found again by its contents.
//!
//! This file has the blocking and the timeouts, which are the same for any `Store`.

mod id_list;
mod indexes;
mod local;
#[cfg(all(test, loom))]
mod loom_tests;
#[cfg(all(test, not(loom)))]
mod model_tests;
pub mod names;
mod shape;
pub(crate) mod store;
#[cfg(all(test, not(loom)))]
mod store_tests;
mod template;
mod tuples;
mod waiters;

use std::hash::{BuildHasher, RandomState};

use std::sync::Arc;
use std::time::Duration;

use crate::base::value::{Field, MAX_DEPTH};
use crate::base::{Object, Ref, Result, Runtime, Status, Value, error, impl_body};
use crate::exec::future::step;
use crate::exec::{ActorHooks, Future, current};
use store::{Answer, Store, tuples_in};
pub use template::Pattern;

/// The most fields in a tuple or a template.
pub const MAX_FIELDS: usize = 1024;
/// One level is kept for the list of all matches.
const MAX_TUPLE_DEPTH: u8 = MAX_DEPTH - 1;

/// Which matching tuple a get or a query finds.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Strategy {
    /// The oldest that matches.
    Sequential,
    /// The oldest, if it matches.
    Queue,
    /// The newest, if it matches.
    Stack,
    /// The newest that matches.
    Pile,
    /// Any that matches, each as likely.
    Random,
}

/// What happens to a tuple that is found.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Access {
    /// A query: it stays.
    Read,
    /// A get: it leaves.
    Take,
}

/// A space as a host holds it.
pub type Space = Object<SpaceBody>;

/// What a [`Space`] holds.
pub struct SpaceBody {
    strategy: Strategy,
    store: Arc<dyn Store>,
}

impl_body!(SpaceBody, Space);

/// For a tuple or a template, before any work is spent on it.
#[inline]
pub fn check_length(fields: usize) -> Result {
    match fields {
        ..=MAX_FIELDS => Ok(()),
        _ => Err(error!(InvalidArgument, "{fields} fields are over the limit of {MAX_FIELDS}")),
    }
}

/// Refuses a field of a template that is too deep for any tuple to have.
#[inline]
pub fn check_pattern(pattern: &Pattern) -> Result {
    match pattern {
        Pattern::Actual(Field::Shared(value)) if value.depth() >= MAX_TUPLE_DEPTH => Err(error!(
            InvalidArgument,
            "the template could never match, since a tuple may nest at most {MAX_TUPLE_DEPTH} deep"
        )),
        _ => Ok(()),
    }
}

#[inline(always)]
fn checked_tuple(fields: Box<[Field]>) -> Result<Value> {
    if fields.iter().filter_map(Field::as_value).any(|it| it.depth() >= MAX_TUPLE_DEPTH) {
        return Err(error!(InvalidArgument, "a tuple may nest at most {MAX_TUPLE_DEPTH} deep"));
    }
    Value::tuple(fields)
}

impl Space {
    /// A `capacity` of zero is no bound. The `seed` is for the random strategy.
    pub fn new(strategy: Strategy, capacity: usize, seed: Option<u64>) -> Ref<Self> {
        let seed =
            seed.or_else(|| (strategy == Strategy::Random).then(|| current::executor()?.seed())?);
        let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()));
        Self::with_store(strategy, local::LocalStore::new(strategy, capacity, seed))
    }

    /// `strategy` is the one that `store` follows.
    pub(crate) fn with_store(strategy: Strategy, store: Arc<dyn Store>) -> Ref<Self> {
        Self::create(SpaceBody { strategy, store })
    }

    /// As it was made.
    pub fn strategy(&self) -> Strategy {
        self.strategy
    }

    /// Waits for room or, where it cannot block, goes past the bound. If this fails, the tuple is
    /// not in the space.
    #[inline]
    pub fn put(&self, tuple: Box<[Field]>, timeout: Duration) -> Result {
        self.store
            .try_put(checked_tuple(tuple)?)?
            .map_or(Ok(()), |tuple| self.put_when_full(tuple, timeout))
            .inspect(|()| step::note_put())
    }

    #[cold]
    fn put_when_full(&self, tuple: Value, timeout: Duration) -> Result {
        let Answer::Later(stored) = self.store.put(tuple.clone())? else { return Ok(()) };
        match Runtime::wait(&stored, self.extended(timeout)) {
            Err(error) if stored.cancel() => {
                Runtime::overdraw_after(with_timeout_message(error, "the space stayed full"))?;
                // It cannot block, so a failure that comes later is only logged.
                self.store.overdraw(tuple).map(drop)
            }
            // Without an outcome it has been claimed, and so the tuple is in.
            _ => stored.read().transpose().map(drop),
        }
    }

    /// Returns a tuple that was taken from this space, or a list of such, to its old place, even if
    /// the space is now full or closed. Any other is refused, and so is one that is back already.
    pub fn give_back(&self, taken: &Value) -> Result {
        self.store.give_back(tuples_in(taken)?)?.resolve(|_| Ok(()))
    }

    /// Like `put`, as a future, which also has any refusal.
    pub fn put_async(&self, tuple: Box<[Field]>, timeout: Duration) -> Result<Ref<Future>> {
        match self.store.put(checked_tuple(tuple)?) {
            Ok(Answer::Now(())) => {
                step::note_put();
                Ok(Future::settled(Ok(Value::default())))
            }
            Ok(Answer::Later(stored)) => {
                // Dropping the future is no reason to drop the tuple.
                stored.keep_until_settled();
                self.expiring(stored, timeout)
            }
            Err(error) => Ok(Future::settled(Err(error))),
        }
    }

    /// Waits for a match. If this fails, it has taken nothing.
    #[inline]
    pub fn wait(&self, template: &[Pattern], access: Access, timeout: Duration) -> Result<Value> {
        match self.store.wait(template, access)? {
            Answer::Now(tuple) => Ok(tuple),
            Answer::Later(found) => wait_for(found, self.extended(timeout)),
        }
    }

    /// Like `wait`, as a future. It takes nothing if it times out or is cancelled, and it gives its
    /// tuple back if it is withdrawn, or destroyed unread.
    pub fn wait_async(
        &self,
        template: &[Pattern],
        access: Access,
        timeout: Duration,
    ) -> Result<Ref<Future>> {
        match self.store.request(template, access) {
            Ok(found) => self.expiring(found, timeout),
            Err(error) => Ok(Future::settled(Err(error))),
        }
    }

    /// A match, or else nil.
    #[inline]
    pub fn poll(&self, template: &[Pattern], access: Access) -> Result<Value> {
        self.store.poll(template, access)?.resolve(Ok)
    }

    /// A list of the matches. In a queue or a stack, it ends at the first tuple that is none.
    pub fn poll_all(&self, template: &[Pattern], access: Access) -> Result<Value> {
        let found = self.store.poll_all(template, access)?;
        Value::list(found.resolve(|list| Ok(list.as_list()?.to_vec()))?)
    }

    /// How many tuples it holds.
    pub fn size(&self) -> Result<usize> {
        self.store.size()?.resolve(|size| Ok(size.as_int()? as usize))
    }

    /// Refuses puts, and fails every wait with `Closed`. What it holds can still be taken.
    pub fn close(&self) -> Result {
        self.store.close()?.resolve(|_| Ok(()))
    }

    fn extended(&self, timeout: Duration) -> Duration {
        timeout.saturating_add(self.store.round_trip())
    }

    fn expiring(&self, future: Ref<Future>, timeout: Duration) -> Result<Ref<Future>> {
        if !future.is_ready() {
            Runtime::expire(&future, self.extended(timeout)).inspect_err(|_| future.withdraw())?;
        }
        Ok(future)
    }
}

impl<T> Answer<T> {
    /// Blocks until it is there. Like any wait, that lets another thread take a worker's place.
    #[inline(always)]
    fn resolve(self, convert: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        match self {
            Self::Now(answer) => Ok(answer),
            Self::Later(future) => convert(wait_for(future, Duration::MAX)?),
        }
    }
}

/// If the wait fails, what the request has taken goes back.
#[cold]
fn wait_for(future: Ref<Future>, timeout: Duration) -> Result<Value> {
    if let Err(error) = Runtime::wait(&future, timeout) {
        future.withdraw();
        return Err(with_timeout_message(error, "no tuple matched in time"));
    }
    future.read().expect("it is ready")
}

fn with_timeout_message(error: error::Error, timeout: &str) -> error::Error {
    if error.status() == Status::Timeout { error!(Timeout, "{timeout}") } else { error }
}

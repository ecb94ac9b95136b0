//! Tells what a pointer from the host points to.

use crate::base::{Error, Result, error, runtime};

/// The kinds of object that a host can hold.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Actor,
    Batch,
    Batcher,
    Call,
    Cause,
    Condition,
    Error,
    Executor,
    Future,
    Inactivity,
    Listener,
    Loop,
    Pool,
    /// Never the host's.
    PoolThreads,
    Promise,
    Queue,
    Router,
    Scope,
    Simulation,
    Space,
    Stream,
    Subscription,
    Supervised,
    Supervisor,
    Task,
    Timer,
    Tls,
    Topic,
    UdpSocket,
    Value,
    Watcher,
    Weak,
    /// Not ref-counted: it has one owner, until it is committed or abandoned.
    Message,
}

/// In the order of `Kind`.
const NAMES: [&str; Kind::Message as usize + 1] = [
    "an actor",
    "a batch",
    "a batcher",
    "a call",
    "a cause",
    "a condition",
    "an error",
    "an executor",
    "a future",
    "an inactivity timeout",
    "a listener",
    "an event loop",
    "a pool",
    "a pool's threads",
    "a promise",
    "a queue",
    "a router",
    "a scope",
    "a simulation",
    "a space",
    "a stream",
    "a subscription",
    "a supervised reference",
    "a supervisor",
    "a task",
    "a timer",
    "TLS settings",
    "a topic",
    "a UDP socket",
    "a value",
    "a watcher",
    "a weak handle",
    "a reserved message",
];

/// A marker byte, the process's generation and a kind, so that one comparison checks all three.
/// It follows the first word of every object that a host can point to.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Tag(u32);

impl Tag {
    /// Where a tag sits in its object.
    pub const OFFSET: usize = 8;

    #[inline]
    pub(crate) fn new(kind: Kind) -> Self {
        Self(runtime::generation() | kind as u32)
    }

    /// Whether `pointer` is no address, but a small value that lies in its bits.
    #[inline]
    pub fn is_immediate<T>(pointer: *const T) -> bool {
        pointer.addr() & 7 != 0
    }

    /// What stands for the tag of such a value.
    #[cold]
    pub fn of_immediate() -> Self {
        Self::new(Kind::Value)
    }

    /// Whether this is `kind`, made by this process.
    #[inline]
    pub fn is(self, kind: Kind) -> bool {
        self == Self::new(kind)
    }

    /// Whether this is any ref-counted kind, made by this process.
    #[inline]
    pub fn is_handle(self) -> bool {
        self.0.wrapping_sub(Self::new(Kind::Actor).0) < Kind::Message as u32
    }

    /// Fails, naming the `argument`, unless this is `kind`.
    #[inline]
    pub fn require(self, kind: Kind, argument: &str) -> Result {
        if self.is(kind) { Ok(()) } else { Err(self.mismatch(Some(kind), argument)) }
    }

    /// Fails, naming the `argument`, unless this is ref-counted.
    #[inline]
    pub fn require_handle(self, argument: &str) -> Result {
        if self.is_handle() { Ok(()) } else { Err(self.mismatch(None, argument)) }
    }

    #[cold]
    fn mismatch(self, expected: Option<Kind>, argument: &str) -> Error {
        let expected = expected.map_or("a handle", |kind| NAMES[kind as usize]);
        let name = NAMES.get(self.0 as usize & 0xFF);
        match name.filter(|_| self.0 >> 24 == runtime::generation() >> 24) {
            None => error!(InvalidArgument, "`{argument}` is not {expected}"),
            Some(_) if self.0 >> 8 != runtime::generation() >> 8 => {
                error!(Inherited, "`{argument}` was made before this process was forked")
            }
            Some(actual) => error!(InvalidArgument, "`{argument}` is {actual}, not {expected}"),
        }
    }
}

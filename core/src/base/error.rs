//! Why a call failed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::{fmt, io};

use crate::base::{Handle, Header, Object, Value, Weak, impl_body, tsan};
use crate::sys;

/// The kind of a failure, for programs. The message is for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// The caller passed something that can never work.
    InvalidArgument,
    /// The deadline came first.
    Timeout,
    /// The receiver has stopped, or the runtime has.
    Closed,
    /// There is no room.
    Full,
    /// Someone withdrew the request.
    Cancelled,
    /// The wait could never end.
    Deadlock,
    /// Nothing has that name.
    NotFound,
    /// Memory, a thread or a descriptor could not be had.
    Exhausted,
    /// The thread's interrupt poll ended the wait.
    Interrupted,
    /// The handle belongs to the process that this one was forked from.
    Inherited,
    /// A bug in this library.
    Internal,
    /// A connection could not be made or was lost.
    ConnectionFailed,
    /// Access was denied.
    AccessDenied,
    /// The host's own code failed.
    Failed,
}

/// A failure and its cause. One pointer wide, to keep `Result` cheap on the paths that succeed.
///
/// One that a host made may run host code when it is dropped.
#[derive(Clone)]
pub struct Error(Arc<Details>);

struct Details {
    status: Status,
    /// Both end with a NUL, for C.
    message: String,
    type_name: String,
    original: Value,
    /// Where it first arose, for the log.
    origin: OnceLock<String>,
    /// The scope in which it first arose.
    scope: OnceLock<Weak<Header>>,
    is_refusal: AtomicBool,
    /// One of the three below, or else the address of the actor that an abort has spared.
    abort: AtomicUsize,
}

const NO_ABORT: usize = 0;
const ABORTING: usize = 1;
/// It has ended a call that is no actor's.
const ABORTED: usize = 2;

impl Drop for Error {
    #[inline]
    fn drop(&mut self) {
        tsan::release(&*self.0);
    }
}

impl Drop for Details {
    fn drop(&mut self) {
        tsan::acquire(self);
        // A C++ exception counts its references in code that ThreadSanitizer does not see.
        tsan::unchecked(|| self.original = Value::default());
    }
}

/// An error as a host holds it.
pub type ErrorHandle = Object<Error>;

impl_body!(Error, Error);

/// The result of every fallible call.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// An error whose `message` names the cause.
    #[cold]
    pub fn new(status: Status, message: impl fmt::Display) -> Self {
        Self::from_host(status, "", message, Value::default())
    }

    /// The system's refusal to do `what`.
    #[cold]
    pub(crate) fn from_system(what: impl fmt::Display, cause: &io::Error) -> Self {
        let status = match cause.kind() {
            _ if sys::is_shortage(cause) => Status::Exhausted,
            _ if sys::is_mistake(cause) => Status::InvalidArgument,
            io::ErrorKind::PermissionDenied => Status::AccessDenied,
            io::ErrorKind::NotFound => Status::NotFound,
            io::ErrorKind::WouldBlock => Status::Full,
            _ => Status::ConnectionFailed,
        };
        Self::new(status, format_args!("cannot {what}: {cause}"))
    }

    /// An exception: the name of its type, and the `original` for callers in the same language.
    pub fn from_host(
        status: Status,
        type_name: &str,
        message: impl fmt::Display,
        original: Value,
    ) -> Self {
        let (message, type_name) = (format!("{message}\0"), format!("{type_name}\0"));
        let ((origin, scope, is_refusal), abort) = (Default::default(), NO_ABORT.into());
        Self(Arc::new(Details {
            status,
            message,
            type_name,
            original,
            origin,
            scope,
            is_refusal,
            abort,
        }))
    }

    /// The kind of failure.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The cause, in words. A NUL follows the text.
    pub fn message(&self) -> &str {
        &self.0.message[..self.0.message.len() - 1]
    }

    /// Empty unless a host gave one. A NUL follows the text.
    pub fn type_name(&self) -> &str {
        &self.0.type_name[..self.0.type_name.len() - 1]
    }

    /// Nil unless a host gave one.
    pub fn original(&self) -> &Value {
        &self.0.original
    }

    pub(crate) fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Only the first counts, since an error is passed on from call to call.
    pub(crate) fn note_origin(&self, origin: impl fmt::Display) {
        self.0.origin.get_or_init(|| origin.to_string());
    }

    /// The call that it first failed, if that is known.
    pub fn origin(&self) -> Option<&str> {
        self.0.origin.get().map(String::as_str)
    }

    pub(crate) fn note_scope(&self, scope: &Header) {
        self.0.scope.get_or_init(|| scope.downgrade());
    }

    pub(crate) fn scope(&self) -> Option<&Weak<Header>> {
        self.0.scope.get()
    }

    /// Says that it is a caller's mistake, for which no actor's error policy applies.
    pub fn mark_as_refusal(&self) {
        self.0.is_refusal.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_refusal(&self) -> bool {
        self.0.is_refusal.load(Ordering::Relaxed)
    }

    /// Has it spare the actor of the first call that it fails. To others it is an ordinary failure.
    pub fn mark_as_abort(&self) {
        self.0.abort.store(ABORTING, Ordering::Relaxed);
    }

    /// Whether it has been marked so, and has yet to fail a call.
    pub fn is_abort(&self) -> bool {
        self.0.abort.load(Ordering::Relaxed) == ABORTING
    }

    /// It has failed a call of the actor at that address, or a task. The caller has yet to hear.
    pub(crate) fn end_abort(&self, actor: Option<usize>) {
        let (abort, spared) = (&self.0.abort, actor.unwrap_or(ABORTED));
        _ = abort.compare_exchange(ABORTING, spared, Ordering::Relaxed, Ordering::Relaxed);
    }

    /// Whether it is an abort of the actor at that address.
    pub(crate) fn spares(&self, actor: usize) -> bool {
        self.0.abort.load(Ordering::Relaxed) == actor
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.type_name() {
            "" => f.write_str(self.message()),
            type_name => write!(f, "{type_name}: {}", self.message()),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.status())
    }
}

/// Builds an [`Error`]: `error!(Closed, "{actor} has stopped")`.
#[macro_export]
macro_rules! error {
    ($status:ident, $($message:tt)+) => {
        $crate::base::Error::new($crate::base::Status::$status, format_args!($($message)+))
    };
}

//! Why a call failed.

use std::fmt;
use std::sync::Arc;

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
    /// Memory or a thread could not be had.
    Exhausted,
    /// The thread's interrupt poll ended the wait.
    Interrupted,
    /// The handle belongs to the process that this one was forked from.
    Inherited,
    /// A bug in this library.
    Internal,
}

/// A failure and its cause. One pointer wide, to keep `Result` cheap on the paths that succeed.
#[derive(Clone, Debug)]
pub struct Error(Arc<Details>);

#[derive(Debug)]
struct Details {
    status: Status,
    message: String,
}

/// The result of every fallible call.
pub type Result<T = ()> = std::result::Result<T, Error>;

impl Error {
    /// An error whose `message` names the cause.
    #[cold]
    pub fn new(status: Status, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Arc::new(Details { status, message }))
    }

    /// The kind of failure.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The cause, in words.
    pub fn message(&self) -> &str {
        &self.0.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

/// Builds an [`Error`]: `error!(Closed, "{actor} has stopped")`.
#[macro_export]
macro_rules! error {
    ($status:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::Status::$status, format_args!($($message)+))
    };
}

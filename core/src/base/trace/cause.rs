//! The chain of messages that has led to the running one.
//!
//! While anything records, each message is wrapped in one that knows its cause. Otherwise a message
//! pays only for the test that finds nothing recording.

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;

use super::site::{self, Site};
use super::timeline::{self, Moment};
use crate::base::context::{Slot, context, slot};
use crate::base::runtime::{self, Observer};
use crate::base::{Object, Task, impl_body, warning};

/// How many messages a chain shows. It keeps up to twice as many, so that it is seldom cut.
const DEPTH: usize = 16;

/// A message, and those that led to it.
#[derive(Clone)]
pub struct Cause(Arc<Node>);

/// A cause as a host holds it.
pub type CauseHandle = Object<Cause>;

impl_body!(Cause, Cause);

struct Node {
    label: Arc<Label>,
    earlier: Option<Cause>,
    /// How many nodes the chain has, and how many it would have had if it had never been cut.
    kept: usize,
    total: u64,
}

/// One message.
pub(super) struct Label {
    pub actor: Box<str>,
    pub site: Site,
}

impl Slot for slot::Cause {
    type Value<'a> = Cause;
}

/// Whether failures and deadlocks show their causes. It applies to the messages sent from now on.
pub fn set_enabled(is_enabled: bool) {
    runtime::prepare();
    Observer::Causes.set(is_enabled);
}

impl Cause {
    /// That of the running call, if it is known.
    #[inline]
    pub fn current() -> Option<Self> {
        Observer::is_any_recording().then(|| context().cause.with(|cause| cause.cloned()))?
    }

    /// The same, if causes are to be shown.
    pub(crate) fn shown() -> Option<Self> {
        Self::current().filter(|_| Observer::Causes.is_present())
    }

    fn after(earlier: Option<Self>, label: Arc<Label>) -> Self {
        let earlier = earlier.map(|it| if it.0.kept < 2 * DEPTH { it } else { it.cut(DEPTH) });
        let (kept, total) = earlier.as_ref().map_or((1, 1), |it| (it.0.kept + 1, it.0.total + 1));
        Self(Arc::new(Node { label, earlier, kept, total }))
    }

    fn cut(&self, kept: usize) -> Self {
        let earlier = self.0.earlier.as_ref().filter(|_| kept > 1).map(|it| it.cut(kept - 1));
        Self(Arc::new(Node { label: self.0.label.clone(), earlier, kept, total: self.0.total }))
    }

    /// Runs `action` as this message, or as a later part of it.
    pub fn run<T>(&self, action: impl FnOnce() -> T) -> T {
        self.run_after(None, action)
    }

    fn run_after<T>(&self, sent: Option<Moment>, action: impl FnOnce() -> T) -> T {
        context().cause.set(Some(self), || timeline::record(&self.0.label, sent, action))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = std::iter::successors(Some(self), |cause| cause.0.earlier.as_ref());
        for (index, Self(node)) in nodes.take(DEPTH).enumerate() {
            let Label { actor, site } = &*node.label;
            write!(f, "{}{} on {actor}", if index == 0 { "" } else { " <- " }, site.method())?;
            site.place().map_or(Ok(()), |place| write!(f, " from {place}"))?;
        }
        match self.0.total.saturating_sub(DEPTH as u64) {
            0 => Ok(()),
            more => write!(f, " <- {more} more"),
        }
    }
}

/// Has `task` know, for a report, that the running call is sending it to `actor`.
#[inline(always)]
pub(crate) fn label(task: Task, actor: &dyn fmt::Display) -> Task {
    #[cold]
    #[inline(never)]
    fn wrap(task: Task, actor: &dyn fmt::Display) -> Task {
        let label = Label { actor: site::shortened(&actor.to_string()), site: Site::take() };
        let (cause, sent) = (Cause::after(Cause::shown(), Arc::new(label)), Moment::now());
        task.wrapped(move |task, context: *mut c_void| {
            cause.run_after(sent, || task.run_unconfined(context));
        })
    }
    if Observer::is_any_recording() { wrap(task, actor) } else { task }
}

/// Runs `action` as the first of a chain: `what` happens to `receiver`.
#[inline]
pub(crate) fn begin_chain<T>(what: &str, receiver: &str, action: impl FnOnce() -> T) -> T {
    #[cold]
    fn first(what: &str, receiver: &str) -> Cause {
        Site::announce(what, 0, "", 0);
        Cause::after(None, Arc::new(Label { actor: receiver.into(), site: Site::take() }))
    }
    if Observer::is_any_recording() { first(what, receiver).run(action) } else { action() }
}

/// Logs how the running call, which has failed, came about.
pub(crate) fn explain(failure: &crate::base::Error) {
    Cause::shown().inspect(|cause| warning!("a call failed: {failure}; it was {cause}"));
}

//! One of a supervisor's children: an actor that it can make again, or another supervisor.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::{Node, Restart, Supervisor};
use crate::actor::{self, Actor};
use crate::error::{Result, Status};
use crate::handle::Ref;
use crate::log::warning;
use crate::reference::{self, Reference};
use crate::stage;
use crate::supervised::Supervised;

/// Makes a started actor. It is never called twice at once.
pub type Factory = Box<dyn Fn() -> Result<Ref<Actor>> + Send + Sync>;

pub(super) const FIRST_RUN: u64 = 0;

pub(super) struct Child {
    role: Role,
    /// Rises with each halt.
    run: AtomicU64,
}

enum Role {
    Actor { reference: Ref<Supervised>, restart: Restart, factory: Factory },
    Supervisor(Ref<Supervisor>),
}

impl Child {
    pub fn actor(reference: Ref<Supervised>, restart: Restart, factory: Factory) -> Arc<Self> {
        Arc::new(Self { role: Role::Actor { reference, restart, factory }, run: FIRST_RUN.into() })
    }

    pub fn supervisor(supervisor: Ref<Supervisor>) -> Arc<Self> {
        Arc::new(Self { role: Role::Supervisor(supervisor), run: FIRST_RUN.into() })
    }

    pub fn run(&self) -> u64 {
        self.run.load(Ordering::Relaxed)
    }

    pub fn can_restart(&self) -> bool {
        match &self.role {
            Role::Actor { reference, restart, .. } => {
                *restart != Restart::Never && !reference.is_closed()
            }
            Role::Supervisor(_) => true,
        }
    }

    pub fn is_restarted_after(&self, exit: &Result) -> bool {
        let always = matches!(self.role, Role::Actor { restart: Restart::Always, .. });
        self.can_restart() && (always || exit.is_err())
    }

    /// Gives the new actor, if there is one.
    pub fn start(&self) -> Result<Option<Ref<Actor>>> {
        match &self.role {
            // It was added while its siblings were halted.
            Role::Actor { reference, .. } if reference.current().is_some() => Ok(None),
            Role::Actor { reference, factory, .. } => {
                Ok(Some(factory().inspect(|actor| reference.install(actor))?))
            }
            Role::Supervisor(inner) => {
                wait_for(inner, Node::restart_all);
                Ok(None)
            }
        }
    }

    /// Ends what runs, by a kill if `end` takes too long, and waits for that. The child can be
    /// started again.
    pub fn halt(&self, end: fn(&Actor), timeout: Duration) {
        self.run.fetch_add(1, Ordering::Relaxed);
        match &self.role {
            Role::Supervisor(inner) => {
                wait_for(inner, move |node| node.halt(&node.children(), end));
            }
            Role::Actor { reference, .. } => {
                let Some(actor) = reference.latest() else { return };
                if !ends(&actor, end, timeout) && !ends(&actor, Actor::kill, timeout) {
                    warning!("{} is stuck, and its supervisor goes on without it", *actor);
                }
            }
        }
    }

    /// Ends a halted child for good, and waits for that.
    pub fn finish(&self, reason: &Result) {
        self.end(reason);
        if let Role::Supervisor(inner) = &self.role {
            _ = actor::wait(&Reference::Supervisor(inner).exit(), Duration::MAX);
        }
    }

    /// Ends the child for good, without waiting. What still runs is killed if `reason` is an error.
    pub fn end(&self, reason: &Result) {
        self.run.fetch_add(1, Ordering::Relaxed);
        match &self.role {
            Role::Supervisor(inner) if reason.is_ok() => inner.stop(),
            Role::Supervisor(inner) => inner.engine().kill(),
            Role::Actor { reference, .. } => {
                let last = reference.end(reason.clone());
                last.inspect(|actor| if reason.is_ok() { actor.stop() } else { actor.kill() });
            }
        }
    }
}

/// False if `actor` is still there after `timeout`.
fn ends(actor: &Actor, end: fn(&Actor), timeout: Duration) -> bool {
    const RETRY: Duration = Duration::from_millis(1);
    let (exited, deadline) = (reference::ended(actor, end), stage::now() + timeout);
    while let Err(error) = actor::wait(&exited, stage::time_until(deadline)) {
        match error.status() {
            // The child waits for its supervisor. Only its side of that can give way.
            Status::Deadlock => actor.interrupt_sleepers(&error),
            Status::Exhausted => {}
            _ => return false,
        }
        stage::sleep(RETRY);
    }
    true
}

/// The wait fails only if our own engine is killed, which ends `inner` too.
fn wait_for(inner: &Supervisor, action: impl FnOnce(&Arc<Node>) + Send + 'static) {
    _ = actor::wait(&inner.0.ask(action), Duration::MAX);
}

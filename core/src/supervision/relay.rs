//! Timers for a reference that has no one mailbox to set them on.
//!
//! They are ordinary timers of an actor of our own, which sends each call as it comes due. So they
//! fire in order, a full receiver mutes that actor and no other, and a shutdown drops them. A
//! cancel prevents the calls that it has not sent. It stops when the reference refuses a call as
//! closed.

use std::ffi::{CStr, CString};

use crate::actor::{self, Actor, Delivery, Envelope};
use crate::base::{Handle, Mutex, Ref, Result, Status, UserData, Value, Weak};
use crate::exec::timer::{Schedule, TimerBody};
use crate::supervision::reference::{self, Reference};

/// A reference has one. Only its timers keep its actor alive, and they keep the reference too.
#[derive(Default)]
pub struct Relay(Mutex<Option<Weak<Actor>>>);

impl Relay {
    /// See [`Reference::set_timer`].
    pub fn set_timer(
        &self,
        target: &dyn Reference,
        method: &CStr,
        arguments: Value,
        schedule: Schedule,
    ) -> Result<TimerBody> {
        let (target, name) = (target.handle().to_ref(), CString::from(method));
        self.actor()?.call_later(method, schedule, move |relay| {
            let mut call = Envelope::call(&name, arguments.clone());
            let Err(error) = reference::known(&target).accept(&mut call, Delivery::Wait) else {
                return;
            };
            if error.status() == Status::Closed {
                relay.stop();
            }
            // A stop is the usual end of a repeating timer.
            if error.status() != Status::Closed || matches!(schedule, Schedule::After(_)) {
                call.refuse(error);
            }
        })
    }

    fn actor(&self) -> Result<Ref<Actor>> {
        let mut current = self.0.lock();
        let running = current.as_ref().filter(|it| !Actor::is_stopping(it));
        if let Some(actor) = running.and_then(Weak::upgrade) {
            return Ok(actor);
        }
        let options = actor::Options { name: c"timer relay", ..Default::default() };
        let actor = Actor::new(options, UserData::default())?;
        actor.start()?;
        *current = Some(actor.downgrade());
        Ok(actor)
    }
}

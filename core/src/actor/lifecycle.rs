//! Starting, stopping and destroying an actor.

use std::mem;
use std::sync::atomic::AtomicBool;

use super::agenda::Agenda;
use super::exit::Fate;
use super::frame::Frame;
use super::state::AfterTurn;
use super::{Actor, ActorBody, turn};
use crate::error;
use crate::error::{Error, Result};
use crate::executor::{Affinity, Job, Progress, Slice};
use crate::handle::{self, Body, Doomed, Handle, Kind};
use crate::host::Context;
use crate::log::warning;
use crate::process::Phase;
use crate::races;
use crate::sync::Ordering;
use crate::task::Task;

/// What a turn does with the messages. It only moves down this list, and each has the bits of
/// those above it.
#[derive(Clone, Copy)]
enum Mode {
    // Zero runs them.
    /// Drops them.
    Killed = 1,
    /// Drops them, and calls no hook, since the context is gone.
    Abandoned = 3,
}

/// Set while turns must show each task to [`Actor::screen`]. It shares a byte with the mode, so that
/// a plain message pays for one test of both.
const DIVERTED: u8 = 4;

impl Actor {
    /// Lets the actor run. Its messages so far run first.
    #[inline]
    pub fn start(&self) -> Result {
        if self.is_on_this_stack() && !self.is_started() {
            return Err(error!(InvalidArgument, "{self} cannot be started from its own call"));
        }
        // Release pairs with `is_under_construction`.
        if self.creator.swap(0, Ordering::Release) == 0 {
            return Err(error!(InvalidArgument, "{self} was started or abandoned before"));
        }
        if let Some(job) = self.end_creators_turn() {
            self.schedule(job);
        }
        Ok(())
    }

    /// Call once, after clearing `creator`, and while holding a reference.
    #[inline]
    fn end_creators_turn(&self) -> Option<Job> {
        races::release(&self.progress);
        let after = self.progress.end_turn(self.word());
        // SAFETY: the turn was the creator's, and is still ours if there are messages.
        (after == AfterTurn::RunAgain).then(|| unsafe { turn::into_job(self) })
    }

    /// Ends an actor whose construction failed: no message or hook runs, and the context is
    /// dropped now. `remains` is dropped with the last reference.
    ///
    /// # Safety
    /// None of the actor's messages is running, or starts during this call.
    pub unsafe fn abandon(&self, remains: Context) -> Result {
        if self.word().is_dead() || !self.enter(Mode::Abandoned) {
            return Err(error!(InvalidArgument, "{self} was abandoned or destroyed before"));
        }
        let _hold = self.to_ref();
        self.agenda().ending.get().remains = remains;
        self.end_pauses();
        self.stop();
        self.unwind_section();
        if self.creator.swap(0, Ordering::Relaxed) != 0 {
            // Here and now, so that nothing is left when the constructor's caller hears of it.
            let slice = Slice { is_over: &AtomicBool::new(false), is_alone: &|| false };
            let mut job = self.end_creators_turn();
            while let Some(
                Progress::More(next) | Progress::Backlogged(next) | Progress::Stalled(next),
            ) = job.map(|job| job.run(&slice))
            {
                job = Some(next);
            }
        }
        // SAFETY: `Abandoned` is entered once, and keeps everything else off the context.
        unsafe { self.drop_context() };
        Ok(())
    }

    /// Refuses new messages, runs the accepted ones, and then calls the stop hook. The caller
    /// holds a reference.
    pub(crate) fn stop(&self) {
        if !self.word().begin_closing() {
            return;
        }
        self.close_bounds();
        self.unmute();
        self.end_timers();
        self.wake_receivers();
        self.post_last_rites(&mut self.agenda(), 0);
    }

    /// Stops, drops the messages that have not started, and fails the waits of those that have.
    pub(crate) fn kill(&self) {
        self.end_abruptly(Fate::Killed(error!(Closed, "{self} was killed")));
    }

    /// Like a kill, because of `reason`.
    pub(crate) fn crash(&self, reason: Error) {
        if self.end_abruptly(Fate::Crashed(reason.clone())) {
            warning!("{self} crashed: {reason}");
        }
    }

    /// True if this is what ends it.
    fn end_abruptly(&self, fate: Fate) -> bool {
        let mut agenda = self.agenda();
        let ending = agenda.ending.get();
        // Once the stop hook has begun, it is too late to change how the actor ended.
        let decides = ending.fate.is_none() && !self.word().snapshot().is_closed();
        if decides {
            ending.fate = Some(fate);
        }
        let deferrals = ending.deferrals.clone();
        drop(agenda);
        self.enter(Mode::Killed);
        self.interrupt_sleepers(&self.stopped());
        deferrals.into_iter().for_each(|deferral| _ = deferral.cancel());
        self.end_pauses();
        self.stop();
        self.unwind_section();
        decides
    }

    pub(crate) fn is_started(&self) -> bool {
        self.creator.load(Ordering::Acquire) == 0
    }

    /// Whether its constructor may still be running, so that no hook may. A floating actor has
    /// not been used yet, and floats before it starts.
    pub(crate) fn is_under_construction(&self) -> bool {
        !self.is_started() || self.word().is_floating()
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.word().snapshot().is_closing()
    }

    /// Whether `actor` has begun to stop, or is gone.
    pub(crate) fn is_stopping(actor: &handle::Weak<Self>) -> bool {
        actor.header().word.snapshot().is_closing()
    }

    pub(super) fn post_last_rites(&self, agenda: &mut Agenda, round: u32) {
        let task =
            Task::from_fn(move || Frame::with_running(|frame| frame.actor.finish_stopping(round)));
        self.post_bookkeeping(agenda, task);
    }

    /// Runs as a message, and goes to the back of the queue until it is the last.
    fn finish_stopping(&self, round: u32) {
        // Calls that keep resuming and suspending again would otherwise never let it be the last.
        const PATIENCE: u32 = 8;

        let up_to_this_one = u64::from(self.progress.finished()) + 1;
        let is_last = self.word().snapshot().messages() == up_to_this_one;
        if (is_last || round >= PATIENCE) && !self.end_suspensions() {
            return self.skip_bookkeeping(&mut self.agenda());
        }
        let mut agenda = self.agenda();
        if !(is_last && self.word().finish_closing(up_to_this_one)) {
            self.post_last_rites(&mut agenda, round.saturating_add(1));
            return self.skip_bookkeeping(&mut agenda);
        }
        self.begin_event(&mut agenda);
        let dropped = mem::take(&mut agenda.ending.get().dead_letters);
        drop(agenda);

        if dropped > 0 && self.logs_dead_letters() {
            warning!("dead letters: {self} ended with {dropped} message(s) that never ran");
        }
        if !self.is_abandoned() {
            self.on_stop.call(&self.context);
        }
        self.announce_exit_when_due();
        self.progress.advance();
    }

    /// False if it was that far already.
    fn enter(&self, mode: Mode) -> bool {
        self.mode.fetch_or(mode as u8, Ordering::AcqRel) & mode as u8 != mode as u8
    }

    #[inline]
    pub(super) fn is_discarding(&self) -> bool {
        self.mode.load(Ordering::Relaxed) & Mode::Killed as u8 != 0
    }

    /// Whether a turn may simply run each message.
    #[inline]
    pub(super) fn is_running_freely(&self) -> bool {
        self.mode.load(Ordering::Relaxed) == 0
    }

    pub(super) fn is_diverted(&self) -> bool {
        // SeqCst pairs with `divert`: of two actors that mute each other, one sees the cycle.
        self.mode.load(Ordering::SeqCst) & DIVERTED != 0
    }

    pub(super) fn divert(&self, _locked: &mut Agenda) {
        self.mode.fetch_or(DIVERTED, Ordering::SeqCst);
    }

    pub(super) fn end_diversion(&self, _locked: &mut Agenda) {
        self.mode.fetch_and(!DIVERTED, Ordering::Relaxed);
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.mode.load(Ordering::Acquire) & !DIVERTED == Mode::Abandoned as u8
    }

    /// # Safety
    /// Call once, when no message or hook can run any more.
    unsafe fn drop_context(&self) {
        races::acquire(&self.progress);
        // SAFETY: promised by the caller. The copy that stays behind is never dropped.
        drop(unsafe { std::ptr::read::<Context>(&*self.context) });
    }
}

impl Body for ActorBody {
    const KIND: Kind = Kind::Actor;

    #[inline]
    fn last_release(actor: Doomed<Self>) {
        fn destroy(actor: Doomed<ActorBody>) {
            if !actor.is_abandoned() {
                // SAFETY: nothing holds the actor, so it has no messages.
                unsafe { actor.drop_context() }
            }
            if actor.side.get().is_some() {
                // The next actor in this cell must not find itself paused.
                actor.end_pauses();
                actor.announce_exit();
            }
        }
        // An actor that lives on one thread ends there too, unless that thread has ended.
        match actor.private_executor().filter(|_| !actor.is_abandoned()) {
            Some(it) if it.affinity() == Affinity::OtherThread && !Phase::Ended.is_reached() => {
                it.to_ref().schedule(Job::from_fn(|| destroy(actor)));
            }
            _ => destroy(actor),
        }
    }
}

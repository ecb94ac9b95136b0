//! The shipped state word and mailbox, under every interleaving that loom can find.

mod muting;

use loom::cell::UnsafeCell;
use loom::sync::Arc;
use loom::thread;

use super::mailbox::Mailbox;
use super::state::{AfterTurn, TurnProgress, UNSTARTED};
use crate::base::Task;
use crate::base::handle::word::{REFERENCE, Word};
use crate::base::sync::{AtomicU32, Ordering};
use crate::base::task::Chain;
use crate::base::testing::check;

/// An actor without an executor: whoever gets the turn runs it on the spot.
struct Model {
    word: Word,
    progress: TurnProgress,
    mailbox: Mailbox,
    /// Loom fails the test if two accesses to this are not ordered.
    seen: UnsafeCell<Vec<u32>>,
    destructions: AtomicU32,
}

// SAFETY: that `seen` is never shared is the very thing under test.
unsafe impl Sync for Model {}

impl Model {
    fn unstarted(references: u64) -> Arc<Self> {
        Arc::new(Self {
            word: Word::new(UNSTARTED + references * REFERENCE),
            progress: TurnProgress::unstarted(),
            mailbox: Mailbox::default(),
            seen: UnsafeCell::default(),
            destructions: AtomicU32::new(0),
        })
    }

    fn started(references: u64) -> Arc<Self> {
        let model = Self::unstarted(references);
        model.end_turns();
        model
    }

    /// Returns whether the actor was closing, in which case the message is a filler.
    fn send(this: &Arc<Self>, number: u32) -> bool {
        let before = this.word.add_message();
        let model = this.clone();
        let task = Task::from_fn(move || {
            if !before.is_closing() {
                model.record(number);
            }
        });
        if before.messages() > 0 {
            this.mailbox.push(task);
        } else {
            // SAFETY: we have the turn.
            unsafe { this.mailbox.put_first(task) };
            this.run_batch();
            this.end_turns();
        }
        before.is_closing()
    }

    fn record(&self, number: u32) {
        // SAFETY: loom checks this.
        self.seen.with_mut(|seen| unsafe { (*seen).push(number) });
    }

    fn seen(&self) -> Vec<u32> {
        // SAFETY: loom checks this.
        self.seen.with(|seen| unsafe { (*seen).clone() })
    }

    fn run_batch(&self) {
        self.progress.begin_turn();
        for _ in 0..self.word.state().messages() {
            // SAFETY: we have the turn.
            let Some(task) = (unsafe { self.mailbox.pop() }) else {
                return thread::yield_now();
            };
            task.run_once();
            self.progress.advance();
        }
    }

    fn end_turns(&self) {
        loop {
            match self.progress.end_turn(&self.word) {
                AfterTurn::RunAgain => self.run_batch(),
                AfterTurn::Idle => return,
                AfterTurn::Destroy => return self.destroy(),
            }
        }
    }

    fn release(&self) {
        if self.word.release() {
            self.destroy();
        }
    }

    fn destroy(&self) {
        self.word.mark_dead();
        self.record(0);
        self.destructions.fetch_add(1, Ordering::Relaxed);
    }
}

fn spawn<T: 'static>(model: &Arc<Model>, body: fn(&Arc<Model>) -> T) -> thread::JoinHandle<T> {
    let model = model.clone();
    thread::spawn(move || body(&model))
}

#[test]
fn racing_senders_lose_nothing_and_keep_their_order() {
    check(|| {
        let model = Model::started(1);
        let other = spawn(&model, |model| [1, 2].map(|number| Model::send(model, number)));
        Model::send(&model, 3);
        Model::send(&model, 4);
        other.join().unwrap();

        let (theirs, ours): (Vec<_>, Vec<_>) = model.seen().into_iter().partition(|&it| it < 3);
        assert_eq!((theirs, ours), (vec![1, 2], vec![3, 4]));
    });
}

#[test]
fn a_chain_stays_whole_and_in_order_beside_another_sender() {
    check(|| {
        let model = Model::started(1);
        let other = spawn(&model, |model| Model::send(model, 9));
        let mut chain = Chain::default();
        for (number, model) in [1, 2].map(|number| (number, model.clone())) {
            chain.push(Task::from_fn(move || model.record(number)));
        }
        let before = model.word.add_messages(chain.len());
        model.mailbox.push_chain(chain);
        if before.messages() == 0 {
            model.run_batch();
            model.end_turns();
        }
        other.join().unwrap();

        assert!(matches!(model.seen()[..], [9, 1, 2] | [1, 2, 9]));
    });
}

#[test]
fn two_senders_link_behind_a_running_turn() {
    check(|| {
        let model = Model::unstarted(1);
        let first = spawn(&model, |model| Model::send(model, 1));
        let second = spawn(&model, |model| Model::send(model, 2));
        model.end_turns();
        first.join().unwrap();
        second.join().unwrap();

        let mut seen = model.seen();
        seen.sort_unstable();
        assert_eq!(seen, [1, 2]);
    });
}

#[test]
fn the_last_of_the_references_and_messages_destroys_the_actor_once() {
    check(|| {
        let model = Model::started(2);
        let other = spawn(&model, |model| {
            Model::send(model, 1);
            model.release();
        });
        Model::send(&model, 1);
        model.release();
        other.join().unwrap();

        assert_eq!(model.seen(), [1, 1, 0]);
        assert_eq!(model.destructions.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn a_weak_upgrade_never_revives_an_actor() {
    check(|| {
        let model = Model::started(1);
        let upgrader = spawn(&model, |model| {
            if model.word.try_retain() {
                Model::send(model, 1);
                model.release();
            }
        });
        model.release();
        upgrader.join().unwrap();

        assert_eq!(model.seen().last(), Some(&0));
        assert_eq!(model.destructions.load(Ordering::Relaxed), 1);
    });
}

#[test]
fn a_floating_reference_is_taken_over_once() {
    check(|| {
        let model = Model::started(2);
        model.word.float();
        let retainer = spawn(&model, |model| {
            model.word.retain();
            model.release();
        });
        Model::send(&model, 1);
        retainer.join().unwrap();

        assert_eq!(model.seen(), [1]);
        model.release();
        assert_eq!(model.seen(), [1, 0]);
    });
}

#[test]
fn the_event_count_is_exact_across_the_end_of_a_turn() {
    check(|| {
        let model = Model::unstarted(1);
        Model::send(&model, 1);
        Model::send(&model, 2);
        let reader =
            spawn(&model, |model| [(); 2].map(|()| model.progress.unfinished(&model.word)));
        model.end_turns();

        // With no sender it can only fall, from two.
        let [first, second] = reader.join().unwrap();
        assert!(first <= 2 && second <= first, "{first}, then {second}");
        assert_eq!(model.progress.unfinished(&model.word), 0);
    });
}

#[test]
fn a_send_that_races_a_stop_is_either_refused_or_run() {
    check(|| {
        let model = Model::started(1);
        let sender = spawn(&model, |model| Model::send(model, 1));
        model.word.begin_closing();
        let nothing_was_queued = model.word.finish_closing(0);
        let seen_at_close = nothing_was_queued.then(|| model.seen());

        let was_refused = sender.join().unwrap();
        assert_eq!(model.seen().is_empty(), was_refused);
        assert!(seen_at_close.is_none_or(|seen| seen == model.seen()));
    });
}

#[test]
fn a_message_that_links_behind_another_brings_its_senders_writes() {
    check(|| {
        let model = Model::unstarted(1);
        // Both are counted before the turn looks, so only the link can order the write.
        (0..2).for_each(|_| _ = model.word.add_message());
        model.mailbox.push(Task::from_fn(|| ()));
        let sender = spawn(&model, |model| {
            model.record(1);
            let receiver = model.clone();
            model.mailbox.push(Task::from_fn(move || receiver.record(2)));
        });
        model.end_turns();
        sender.join().unwrap();

        assert_eq!(model.seen(), [1, 2]);
    });
}

#[test]
fn the_turn_that_destroys_an_actor_sees_what_its_last_holder_wrote() {
    check(|| {
        let model = Model::unstarted(1);
        let holder = spawn(&model, |model| {
            model.record(1);
            model.release();
        });
        model.end_turns();
        holder.join().unwrap();

        assert_eq!(model.seen(), [1, 0]);
    });
}

//! A real actor that is muted, under every interleaving that loom can find.
//!
//! Loom's threads share the real thread-locals, so only the main one runs turns.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use loom::thread;

use crate::actor::{Actor, Options};
use crate::base::testing::check;
use crate::base::{Instant, Mutex, Ref, UserData};
use crate::exec::executor::{JobStatus, Slice};
use crate::exec::{Affinity, Alarm, AlarmId, Executor, ExecutorHandle, Job, Semaphore};

#[derive(Default)]
struct Queue(Mutex<VecDeque<Job>>);

impl Executor for Queue {
    fn schedule(&self, job: Job) {
        self.0.lock().push_back(job);
    }

    fn now(&self) -> Instant {
        Instant::default()
    }

    fn set_alarm(&self, _: Instant, _: Alarm) -> AlarmId {
        unreachable!("the models set no timer")
    }

    fn cancel_alarm(&self, _: AlarmId) -> Option<Alarm> {
        None
    }

    fn affinity(&self) -> Affinity {
        Affinity::AnyThread
    }
}

/// A sender, and the room of its receiver, which is full.
struct Model {
    queue: Arc<Queue>,
    sender: Ref<Actor>,
    semaphore: Arc<Semaphore>,
    ran: Mutex<Vec<u32>>,
}

impl Model {
    fn new() -> Arc<Self> {
        let (queue, semaphore) = (Arc::new(Queue::default()), Semaphore::new(1));
        let executor = ExecutorHandle::create_private(queue.clone());
        let options = Options { executor: Some(&executor), ..Options::default() };
        let sender = Actor::build(options, UserData::default()).unwrap();
        sender.start().unwrap();
        assert!(semaphore.try_acquire());
        Arc::new(Self { queue, sender, semaphore, ran: Mutex::default() })
    }

    /// Has the sender take a message that sends one on.
    fn relay(self: &Arc<Self>, number: u32) {
        let model = self.clone();
        let send = move |sender: &Actor| {
            model.ran.lock().push(number);
            model.semaphore.acquire().into_iter().for_each(|overdraft| sender.mute(overdraft));
        };
        self.sender.post(send).unwrap();
    }

    fn run_turns(&self) {
        let is_over = AtomicBool::new(false);
        let slice = Slice::new(&is_over, &|| false);
        while let Some(job) = { self.queue.0.lock().pop_front() } {
            match job.run(&slice) {
                JobStatus::Done => {}
                JobStatus::More(job) | JobStatus::Backlogged(job) => self.queue.schedule(job),
                JobStatus::Stalled(job) => {
                    thread::yield_now();
                    self.queue.schedule(job);
                }
            }
        }
    }

    /// Runs turns while `other` runs on another thread, and afterwards.
    fn race(self: &Arc<Self>, other: fn(&Arc<Self>)) {
        let model = self.clone();
        let other = thread::spawn(move || other(&model));
        self.run_turns();
        other.join().unwrap();
        self.run_turns();
    }

    fn finish(&self, expected: &[u32]) {
        self.semaphore.close();
        self.run_turns();
        assert_eq!((&**self.ran.lock(), self.sender.event_count()), (expected, 0));
    }
}

#[test]
fn each_permit_that_comes_back_lets_a_muted_sender_take_one_message() {
    check(|| {
        let model = Model::new();
        (1..=3).for_each(|number| model.relay(number));
        model.race(|model| _ = model.semaphore.release(1));
        assert_eq!(*model.ran.lock(), [1, 2]);
        model.finish(&[1, 2, 3]);
    });
}

#[test]
fn a_message_that_comes_as_the_muting_ends_stays_behind_those_in_the_stash() {
    check(|| {
        let model = Model::new();
        (1..=2).for_each(|number| model.relay(number));
        model.run_turns();
        model.relay(3);
        model.race(|model| {
            model.semaphore.close();
            model.relay(4);
        });
        assert_eq!(*model.ran.lock(), [1, 2, 3, 4]);
        model.finish(&[1, 2, 3, 4]);
    });
}

//! A panic in one of the runtime's own tasks costs the actor that it ran for, and no more.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::actor::{self, Actor, Options};
use crate::base::{Ref, Status, UserData};
use crate::exec::{Future, Interest};
use crate::supervision::reference::Reference;
use crate::supervision::supervisor::{Policy, Restart, Strategy, Supervisor};

fn spawn() -> Ref<Actor> {
    let actor = Actor::new(Options::default(), UserData::default()).unwrap();
    actor.start().unwrap();
    actor
}

fn status_of(future: &Future) -> Option<Status> {
    actor::wait(future, Duration::from_secs(30)).unwrap();
    future.read().unwrap().err().map(|error| error.status())
}

fn check_crashes(inject: impl FnOnce(&Actor)) {
    let actor = spawn();
    inject(&actor);
    assert_eq!(status_of(&actor.exit_future()), Some(Status::Internal));
    actor.wait_till_caught_up().unwrap();
    assert_eq!(actor.event_count(), 0);
}

#[test]
fn one_in_a_timer_crashes_its_actor() {
    check_crashes(|actor| _ = actor.run_after(Duration::from_millis(1), || panic!("injected")));
}

#[test]
fn one_in_a_continuation_crashes_its_actor() {
    let suspend = |_: &Actor| {
        let ready = actor::delay(Duration::ZERO).unwrap();
        actor::then(&ready, None, |_: &_| panic!("injected")).unwrap();
    };
    check_crashes(|actor| actor.post(suspend).unwrap());
}

#[test]
fn one_in_a_stop_lets_the_stop_end() {
    let actor = spawn();
    actor.exit_future().on_settled(Interest::Watches, |_| panic!("injected"));
    let stopped = Reference::stop(&*actor);
    actor::wait(&stopped, Duration::from_secs(30)).unwrap();
    actor.wait_till_caught_up().unwrap();
    assert!(actor.has_exited());
}

#[test]
fn one_in_a_supervisor_ends_it_and_its_children() {
    let (strategy, [period, stop_timeout]) = (Strategy::OneForOne, [Duration::MAX; 2]);
    let [backoff, max_backoff] = [Duration::ZERO; 2];
    let policy = Policy { strategy, max_restarts: 1, period, backoff, max_backoff, stop_timeout };
    let supervisor = Supervisor::new(c"", None, policy).unwrap();
    let runs = AtomicU32::new(0);
    let factory = move || match runs.fetch_add(1, Ordering::Relaxed) {
        0 => Ok(spawn()),
        _ => panic!("injected"),
    };
    let child = supervisor.supervise(Restart::Always, Box::new(factory)).unwrap();
    child.kill();
    assert_eq!(status_of(&supervisor.exit()), Some(Status::Internal));
    assert_eq!(status_of(&child.exit()), Some(Status::Internal));
}

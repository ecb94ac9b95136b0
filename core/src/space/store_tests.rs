//! A space over a store that answers every call later, from another thread, as a server would.

use std::sync::{Arc, Mutex, Weak, mpsc};
use std::thread;
use std::time::Duration;

use super::local::LocalStore;
use super::store::{Answer, Store, promise_of_match};
use super::{Access, Pattern, Space, Strategy};
use crate::base::value::{Data, Field};
use crate::base::{Ref, Result, Status, Value};
use crate::exec::{Future, Promise};

const ANY: &[Pattern] = &[Pattern::Any];
const LONG: Duration = Duration::from_secs(60);

struct Remote {
    me: Weak<Self>,
    server: Arc<LocalStore>,
    requests: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    round_trip: Duration,
}

impl Remote {
    /// The server serves nothing while the returned lock is held.
    fn space(round_trip: Duration) -> (Ref<Space>, Arc<Mutex<()>>) {
        let (requests, received) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let pause = Arc::new(Mutex::new(()));
        let paused = pause.clone();
        thread::spawn(move || {
            for serve in received {
                let _serving = paused.lock();
                serve();
            }
        });
        let server = LocalStore::new(Strategy::Sequential, 0, 0);
        let store = Arc::new_cyclic(|me| Self { me: me.clone(), server, requests, round_trip });
        (Space::with_store(Strategy::Sequential, store), pause)
    }

    fn send<T>(
        &self,
        (promise, future): (Promise, Ref<Future>),
        serve: impl FnOnce(&LocalStore) -> Result<Answer<T>> + Send + 'static,
        encode: impl FnOnce(T) -> Value + Send + 'static,
    ) -> Ref<Future> {
        let server = self.server.clone();
        let reply = move || match serve(&server) {
            Ok(Answer::Later(served)) => _ = promise.settle_with(&served),
            answer => _ = promise.settle(answer.map(|it| encode(it.now()))),
        };
        self.requests.send(Box::new(reply)).unwrap();
        future
    }

    fn command(
        &self,
        serve: impl FnOnce(&LocalStore) -> Result<Answer<()>> + Send + 'static,
    ) -> Result<Answer<()>> {
        Ok(Answer::Later(self.send(Promise::new(), serve, |()| Value::default())))
    }
}

impl Store for Remote {
    fn put(&self, tuple: Value) -> Result<Answer<()>> {
        self.command(|it| it.put(tuple))
    }

    fn overdraw(&self, tuple: Value) -> Result<Answer<()>> {
        self.command(|it| it.overdraw(tuple))
    }

    fn give_back(&self, tuples: &[Value]) -> Result<Answer<()>> {
        let tuples = tuples.to_vec();
        self.command(move |it| it.give_back(&tuples))
    }

    fn poll(&self, template: &[Pattern], access: Access) -> Result<Answer> {
        let (reply, template) = (promise_of_match(&self.me, access), template.to_vec());
        Ok(Answer::Later(self.send(reply, move |it| it.poll(&template, access), |it| it)))
    }

    fn poll_all(&self, template: &[Pattern], access: Access) -> Result<Answer<Vec<Value>>> {
        let (reply, template) = (promise_of_match(&self.me, access), template.to_vec());
        let encode = |found| Value::list(found).unwrap();
        Ok(Answer::Later(self.send(reply, move |it| it.poll_all(&template, access), encode)))
    }

    fn request(&self, template: &[Pattern], access: Access) -> Result<Ref<Future>> {
        let (reply, template) = (promise_of_match(&self.me, access), template.to_vec());
        Ok(self.send(reply, move |it| it.request(&template, access).map(Answer::Later), |it| it))
    }

    fn size(&self) -> Result<Answer<usize>> {
        Ok(Answer::Later(
            self.send(Promise::new(), LocalStore::size, |it| Data::Int(it as i64).into()),
        ))
    }

    fn close(&self) -> Result<Answer<()>> {
        self.command(LocalStore::close)
    }

    fn round_trip(&self) -> Duration {
        self.round_trip
    }
}

fn tuple(number: i64) -> Box<[Field]> {
    [Field::Int(number)].into()
}

fn number(tuple: &Value) -> i64 {
    tuple.item(0).unwrap().as_int().unwrap()
}

fn status<T>(result: Result<T>) -> Status {
    result.err().expect("it fails").status()
}

#[test]
fn each_blocking_call_waits_for_its_answer() {
    let (space, _) = Remote::space(LONG);
    (1..=4).for_each(|it| space.put(tuple(it), Duration::ZERO).unwrap());
    assert_eq!(space.size().unwrap(), 4);
    assert_eq!(number(&space.wait(ANY, Access::Take, Duration::ZERO).unwrap()), 1);
    assert_eq!(number(&space.poll(ANY, Access::Take).unwrap()), 2);

    let rest = space.poll_all(ANY, Access::Take).unwrap();
    assert_eq!(Vec::from_iter(rest.as_list().unwrap().iter().map(number)), [3, 4]);
    assert!(space.poll(ANY, Access::Read).unwrap().is_nil());
    space.give_back(&rest).unwrap();
    assert_eq!(status(space.give_back(&rest)), Status::InvalidArgument);

    space.close().unwrap();
    assert_eq!(status(space.put(tuple(5), LONG)), Status::Closed);
    assert_eq!(space.size().unwrap(), 2);
}

#[test]
fn the_async_calls_return_before_the_store_has_answered() {
    let (space, pause) = Remote::space(LONG);
    let paused = pause.lock();
    let get = space.wait_async(ANY, Access::Take, LONG).unwrap();
    let put = space.put_async(tuple(7), LONG).unwrap();
    assert!(!get.is_ready() && !put.is_ready());
    drop(paused);
    // The server answers in order.
    assert_eq!(space.size().unwrap(), 0);
    put.read().unwrap().unwrap();
    assert_eq!(number(&get.read().unwrap().unwrap()), 7);
}

#[test]
fn a_get_that_times_out_or_is_withdrawn_takes_nothing() {
    let (space, _) = Remote::space(Duration::ZERO);
    assert_eq!(status(space.wait(ANY, Access::Take, Duration::from_millis(1))), Status::Timeout);
    space.put(tuple(1), LONG).unwrap();
    assert_eq!(space.size().unwrap(), 1);

    let get = space.wait_async(ANY, Access::Take, LONG).unwrap();
    assert_eq!(space.size().unwrap(), 0);
    get.withdraw();
    assert_eq!(space.size().unwrap(), 1);
}

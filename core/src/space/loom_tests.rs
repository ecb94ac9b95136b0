//! The shipped store, under every interleaving that loom can find.

use std::sync::Arc;

use loom::thread;

use super::local::LocalStore;
use super::{Access, Answer, Pattern, Store, Strategy};
use crate::base::testing::check;
use crate::base::value::Field;
use crate::base::{Ref, Value};
use crate::exec::Future;

const ANY: &[Pattern] = &[Pattern::Any];

fn tuple(number: i64) -> Value {
    Value::tuple([Field::Int(number)].into()).unwrap()
}

fn has_tuple(future: &Future) -> bool {
    future.read().is_some_and(|outcome| outcome.is_ok())
}

/// A get that waits, and the thread that puts its tuple.
fn racing_put(store: &Arc<LocalStore>) -> (Ref<Future>, thread::JoinHandle<()>) {
    let (get, store) = (store.request(ANY, Access::Take).unwrap(), store.clone());
    (get, thread::spawn(move || assert!(matches!(store.put(tuple(1)), Ok(Answer::Now(_))))))
}

#[test]
fn a_get_that_is_cancelled_against_a_put_takes_nothing() {
    for strategy in [Strategy::Sequential, Strategy::Queue] {
        check(move || {
            let store = LocalStore::new(strategy, 0, 0);
            let (get, put) = racing_put(&store);
            let is_cancelled = get.cancel();
            put.join().unwrap();

            assert_eq!(has_tuple(&get), !is_cancelled);
            assert_eq!(store.size().unwrap().now(), usize::from(is_cancelled));
        });
    }
}

#[test]
fn a_get_that_is_withdrawn_against_a_put_leaves_the_tuple_to_the_next() {
    check(|| {
        let store = LocalStore::new(Strategy::Sequential, 0, 0);
        let first = store.request(ANY, Access::Take).unwrap();
        let (second, put) = racing_put(&store);
        first.withdraw();
        put.join().unwrap();

        assert!(has_tuple(&second));
        assert_eq!(store.size().unwrap().now(), 0);
    });
}

#[test]
fn a_get_that_is_dropped_against_a_put_takes_nothing() {
    check(|| {
        let store = LocalStore::new(Strategy::Sequential, 0, 0);
        let (get, put) = racing_put(&store);
        drop(get);
        put.join().unwrap();

        assert_eq!(store.size().unwrap().now(), 1);
    });
}

#[test]
fn a_put_that_is_cancelled_against_a_get_adds_nothing() {
    check(|| {
        let store = LocalStore::new(Strategy::Sequential, 1, 0);
        store.put(tuple(1)).unwrap();
        let Ok(Answer::Later(put)) = store.put(tuple(2)) else { panic!("the space is full") };
        let other = store.clone();
        let get = thread::spawn(move || drop(other.poll(ANY, Access::Take)));
        let is_cancelled = put.cancel();
        get.join().unwrap();

        assert_eq!(store.size().unwrap().now(), usize::from(!is_cancelled));
    });
}

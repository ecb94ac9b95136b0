//! Seeded operations on the store, against a list that is scanned.

use std::ptr;

use fastrand::Rng;
use proptest::prelude::{ProptestConfig, any, proptest};

use super::indexes::MAX_INDEXES;
use super::local::LocalStore;
use super::shape::{HashKeys, Shape};
use super::waiters::MAX_OWN_SHAPES;
use super::{Access, Answer, Pattern, Store, Strategy};
use crate::base::testing::seeded;
use crate::base::value::{Data, Field, ValueKind};
use crate::base::{Ref, UserData, Value};
use crate::exec::Future;

const STRATEGIES: [Strategy; 5] =
    [Strategy::Sequential, Strategy::Queue, Strategy::Stack, Strategy::Pile, Strategy::Random];

/// A field: one of few kinds, and one of few numbers, so that templates often match. The last is
/// a bit for each class that it has.
#[derive(Clone, Copy, Debug)]
struct Item(ValueKind, u8, u8);

const CLASSES: u8 = 3;

fn opaque(number: usize) -> Value {
    static OBJECTS: [u8; 64] = [0; 64];
    let object = ptr::from_ref(&OBJECTS[number]).cast_mut().cast();
    // SAFETY: the name is static, and nothing reads the object.
    unsafe { Value::opaque(c"test".as_ptr(), UserData::new(object, None), Value::default()) }
}

fn keyed(readable: Value, key: Value, classes: impl Iterator<Item = usize>) -> Value {
    let addresses = Vec::from_iter(classes.map(|it| opaque(it).opaque_address("").unwrap()));
    Value::keyed(opaque(0), readable, key, addresses.into_iter()).unwrap()
}

fn class(number: usize) -> Pattern {
    Pattern::class(opaque(number), false).unwrap()
}

impl Item {
    fn random(random: &mut Rng) -> Self {
        use ValueKind::*;
        let kind = *random.choice(&[Int, Int, Int, Double, String, List, Opaque]).unwrap();
        Self(kind, random.u8(..3), if random.bool() { 0 } else { random.u8(..1 << CLASSES) })
    }

    /// Equal items are made in different ways.
    fn field(self, random: &mut Rng) -> Field {
        let Self(kind, number, bits) = self;
        let int = || Value::from(Data::Int(number.into()));
        let plain = match kind {
            ValueKind::Int => int(),
            ValueKind::Double => {
                let sign = if random.bool() { 1.0 } else { -1.0 };
                Data::Double([0.0 * sign, f64::NAN.copysign(sign), 2.0][usize::from(number)]).into()
            }
            // Up to just past the length that is stored in place.
            ValueKind::String => Value::string(&"x".repeat(14 + usize::from(number))).unwrap(),
            ValueKind::Opaque => opaque(number.into()),
            _ if random.bool() => Value::list(vec![int()]).unwrap(),
            _ => Value::tuple([Field::of(&int())].into()).unwrap(),
        };
        let classes = (0..CLASSES.into()).filter(|class| bits >> class & 1 == 1);
        Field::of(&match kind {
            _ if bits == 0 => plain,
            ValueKind::Opaque => keyed(Value::default(), plain, classes),
            _ => keyed(plain, Value::default(), classes),
        })
    }
}

/// Its last field is a serial number, which no template fixes.
#[derive(Clone)]
struct Row(Vec<Item>, i64);

/// For each field: 0 for any, 1 for the item's kind, 2 for the class that has the item's number, and
/// more for the item itself.
#[derive(Clone)]
struct Template(Vec<(u8, Item)>);

fn items(random: &mut Rng) -> Vec<Item> {
    (0..random.usize(1..=3)).map(|_| Item::random(random)).collect()
}

impl Template {
    fn random(random: &mut Rng) -> Self {
        Self(items(random).into_iter().map(|item| (random.u8(..4), item)).collect())
    }

    fn matches(&self, Row(items, _): &Row) -> bool {
        let fits = |(&(constraint, wanted), item): (&(u8, Item), &Item)| match constraint {
            0 => true,
            1 => wanted.0 == item.0,
            2 => item.2 >> wanted.1 & 1 == 1,
            _ => (wanted.0, wanted.1) == (item.0, item.1),
        };
        self.0.len() == items.len() && self.0.iter().zip(items).all(fits)
    }

    fn template(&self, random: &mut Rng) -> Vec<Pattern> {
        let patterns = self.0.iter().map(|&(constraint, item)| match constraint {
            0 => Pattern::Any,
            1 if item.0 == ValueKind::Opaque => {
                Pattern::Instance(Box::new((c"test".into(), Value::default())))
            }
            1 => Pattern::Formal(item.0),
            2 => class(item.1.into()),
            _ => Pattern::Actual(item.field(random)),
        });
        patterns.chain([Pattern::Any]).collect()
    }
}

fn serial(tuple: &Value) -> i64 {
    let Some(&Field::Int(serial)) = tuple.fields().last() else { panic!("it has none") };
    serial
}

struct Model {
    strategy: Strategy,
    capacity: usize,
    /// Oldest first.
    rows: Vec<Row>,
    waiters: Vec<(Access, Template, Ref<Future>)>,
    putters: Vec<(Row, Ref<Future>)>,
}

impl Model {
    fn has_head(&self) -> bool {
        matches!(self.strategy, Strategy::Queue | Strategy::Stack)
    }

    /// The serials that a `getAll` gives.
    fn reach(&self, wanted: &Template) -> Vec<i64> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        if matches!(self.strategy, Strategy::Stack | Strategy::Pile) {
            rows.reverse();
        }
        let rows = rows.into_iter().take_while(|row| !self.has_head() || wanted.matches(row));
        rows.filter(|row| wanted.matches(row)).map(|row| row.1).collect()
    }

    fn check_found(&mut self, wanted: &Template, access: Access, found: Option<i64>) {
        let reach = self.reach(wanted);
        match found.filter(|_| self.strategy == Strategy::Random) {
            Some(serial) => assert!(reach.contains(&serial)),
            None => assert_eq!(found, reach.first().copied()),
        }
        self.rows.retain(|row| access == Access::Read || Some(row.1) != found);
    }

    /// Checks that the store has served whoever can be served, in order, and nobody else.
    fn serve(&mut self) {
        loop {
            let ready =
                self.waiters.iter().enumerate().filter(|(_, it)| !self.reach(&it.1).is_empty());
            if let Some((_, at)) = ready.map(|(at, it)| (it.0, at)).min() {
                let (access, wanted, future) = self.waiters.remove(at);
                let found = future.read().expect("it is served").unwrap();
                self.check_found(&wanted, access, Some(serial(&found)));
            } else if self.rows.len() < self.capacity && !self.putters.is_empty() {
                let (row, future) = self.putters.remove(0);
                assert!(future.read().is_some_and(|outcome| outcome.is_ok()));
                self.rows.push(row);
            } else {
                break;
            }
        }
        assert!(self.waiters.iter().all(|(.., future)| !future.is_ready()));
        assert!(self.putters.iter().all(|(_, future)| !future.is_ready()));
    }

    fn put(&mut self, store: &LocalStore, row: Row, random: &mut Rng) {
        let fields = row.0.iter().map(|item| item.field(random)).chain([Field::Int(row.1)]);
        match store.put(Value::tuple(fields.collect()).unwrap()).unwrap() {
            Answer::Now(_) => self.rows.push(row),
            Answer::Later(future) => self.putters.push((row, future)),
        }
    }

    fn step(&mut self, store: &LocalStore, random: &mut Rng) {
        let wanted = Template::random(random);
        let template = wanted.template(random);
        let access = if random.u8(..3) == 0 { Access::Read } else { Access::Take };
        match random.u8(..20) {
            0..10 => {
                let found = store.poll(&template, access).unwrap().now();
                self.check_found(&wanted, access, (!found.is_nil()).then(|| serial(&found)));
            }
            10 => {
                let found: Vec<_> =
                    store.poll_all(&template, access).unwrap().now().iter().map(serial).collect();
                assert_eq!(found, self.reach(&wanted));
                self.rows.retain(|row| access == Access::Read || !found.contains(&row.1));
            }
            11..14 if self.reach(&wanted).is_empty() => {
                self.waiters.push((access, wanted, store.request(&template, access).unwrap()));
            }
            // A tuple that is given back returns to its place, as the later steps check.
            14 if self.waiters.is_empty() && self.putters.is_empty() => {
                drop(store.request(&template, access));
            }
            15 if !self.putters.is_empty() => {
                assert!(self.putters.remove(random.usize(..self.putters.len())).1.cancel());
            }
            _ if !self.waiters.is_empty() => {
                assert!(self.waiters.remove(random.usize(..self.waiters.len())).2.cancel());
            }
            _ => {}
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, ..seeded(24) })]

    #[test]
    fn every_strategy_agrees_with_a_list(seed: u64, is_bounded in any::<bool>()) {
        for strategy in STRATEGIES {
            let random = &mut Rng::with_seed(seed);
            let capacity = if is_bounded { random.usize(1..60) } else { usize::MAX };
            let store = LocalStore::new(strategy, capacity, seed);
            let (rows, waiters, putters) = Default::default();
            let mut model = Model { strategy, capacity, rows, waiters, putters };
            for number in 0..1500 {
                // It fills and drains by turns, past the size at which it has indexes.
                if random.u8(..10) < [8, 1][number / 250 % 2] {
                    model.put(&store, Row(items(random), number as i64), random);
                } else {
                    model.step(&store, random);
                }
                model.serve();
                assert_eq!(store.size().unwrap().now(), model.rows.len());
                assert!(store.index_count() <= MAX_INDEXES);
            }
            model.putters.iter().for_each(|(_, future)| assert!(future.cancel()));
        }
    }
}

fn numbered(count: i64) -> std::sync::Arc<LocalStore> {
    let store = LocalStore::new(Strategy::Sequential, 0, 0);
    for number in 0..count {
        store.put(Value::tuple([Field::Int(number)].into()).unwrap()).unwrap();
    }
    store
}

#[test]
fn an_index_that_is_not_used_is_dropped() {
    let store = numbered(100);
    store.poll(&[Pattern::Actual(Field::Int(7))], Access::Read).unwrap();
    assert_eq!(store.index_count(), 1);

    for _ in 0..10_000 {
        store.put(store.poll(&[Pattern::Any], Access::Take).unwrap().now()).unwrap();
    }
    assert_eq!(store.index_count(), 1, "only the wildcard's is left");
    assert_eq!(
        serial(&store.poll(&[Pattern::Actual(Field::Int(7))], Access::Read).unwrap().now()),
        7
    );
}

#[test]
fn what_is_left_of_a_burst_keeps_its_order() {
    let store = numbered(10_000);
    for number in (0..10_000).filter(|number| number % 1000 != 0) {
        store.poll(&[Pattern::Actual(Field::Int(number))], Access::Take).unwrap();
    }
    let left: Vec<_> =
        store.poll_all(&[Pattern::Any], Access::Take).unwrap().now().iter().map(serial).collect();
    assert_eq!(left, Vec::from_iter((0..10_000).step_by(1000)));
    assert_eq!(store.index_count(), 0);
}

#[test]
fn tuples_that_come_back_in_any_order_are_found_in_their_old_one() {
    for (seed, strategy) in (0..).zip(STRATEGIES.repeat(4)) {
        let (random, store) = (&mut Rng::with_seed(seed), LocalStore::new(strategy, 0, seed));
        let (rows, waiters, putters) = Default::default();
        let mut model = Model { strategy, capacity: usize::MAX, rows, waiters, putters };
        let (mut all, mut out) = (Vec::new(), Vec::new());
        for _ in 0..2000 {
            let wanted = Template::random(random);
            match random.u8(..8) {
                0 | 1 => {
                    all.push(Row(items(random), all.len() as i64));
                    model.put(&store, all[all.len() - 1].clone(), random);
                }
                2 | 3 if !out.is_empty() => {
                    let tuple = out.swap_remove(random.usize(..out.len()));
                    let row: Row = all[serial(&tuple) as usize].clone();
                    model.rows.insert(model.rows.partition_point(|it| it.1 < row.1), row);
                    store.give_back(&[tuple]).unwrap();
                }
                4 => {
                    let found =
                        store.poll_all(&wanted.template(random), Access::Read).unwrap().now();
                    assert_eq!(Vec::from_iter(found.iter().map(serial)), model.reach(&wanted));
                }
                _ => {
                    let found = store.poll(&wanted.template(random), Access::Take).unwrap().now();
                    model.check_found(
                        &wanted,
                        Access::Take,
                        (!found.is_nil()).then(|| serial(&found)),
                    );
                    out.extend(found.is_tuple().then_some(found));
                }
            }
        }
    }
}

#[test]
fn templates_of_many_shapes_wait_under_few_and_are_served_oldest_first() {
    const FIELDS: usize = 9;
    let store = LocalStore::new(Strategy::Sequential, 0, 0);
    let wait = |bits: usize| {
        let field =
            |at| if bits >> at & 1 == 1 { Pattern::Actual(Field::Int(1)) } else { Pattern::Any };
        store.request(&Vec::from_iter((0..FIELDS).map(field)), Access::Take).unwrap()
    };
    let gets: Vec<_> = (0..1 << FIELDS).rev().map(wait).collect();
    assert!(store.waiting_shape_count() <= MAX_OWN_SHAPES + FIELDS + 1);
    for get in &gets {
        store.put(Value::tuple(vec![Field::Int(1); FIELDS].into()).unwrap()).unwrap();
        assert!(get.read().is_some_and(|outcome| outcome.is_ok()));
    }
    assert_eq!(store.waiting_shape_count(), 0);
}

/// So an index, or a queue of waiters, has nothing to pass over.
#[test]
fn a_tuple_has_few_hashes_and_shares_one_with_just_the_classes_that_match() {
    const BASES: usize = 5;
    let keys = HashKeys::default();
    let field = Field::of(&keyed(Value::default(), Value::default(), 0..BASES));
    for length in [1, 2, 3, 40] {
        let tuple = Value::tuple(vec![field.clone(); length].into()).unwrap();
        for (at, number) in (0..length).flat_map(|at| (0..=BASES).map(move |it| (at, it))) {
            let mut template = vec![class(1); length];
            template[at] = class(number);
            let (shape, mut hashes) = (Shape::of(&template), Vec::new());
            keys.for_each_hash(&shape, &tuple, |hash| hashes.push(hash));
            assert!(hashes.len() <= BASES * BASES);
            assert_eq!(hashes.contains(&keys.hash_template(&shape, &template)), number < BASES);
        }
    }
}

//! The shipped lane, under every interleaving that loom can find.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Mutex;
use loom::thread;

use super::lane::{Keeper, Lane, Popped};
use crate::base::testing::check;

/// Loom sees whether its reader comes after its writer.
struct Item(UnsafeCell<u64>);

impl Item {
    fn new(number: u64) -> Self {
        let item = Self(UnsafeCell::new(0));
        // SAFETY: it is not shared.
        item.0.with_mut(|it| unsafe { *it = number });
        item
    }

    fn number(self) -> u64 {
        // SAFETY: as above.
        self.0.with(|it| unsafe { *it })
    }
}

/// What a pool does with its lane. The positions are about to outgrow 32 bits.
struct Queue {
    lane: Arc<Lane<Item>>,
    /// With the number of items that it believes to be there.
    keeper: Mutex<(Keeper<Item>, usize)>,
}

const FIRST: u64 = u32::MAX as u64 - 1;

impl Queue {
    /// It has one item, and room for one more before it grows.
    fn new() -> Arc<Self> {
        let keeper = Keeper::new(FIRST);
        let queue = Self { lane: keeper.lane(), keeper: Mutex::new((keeper, 0)) };
        queue.push(0);
        Arc::new(queue)
    }

    fn locked<T>(&self, action: impl FnOnce(&mut Keeper<Item>) -> T) -> T {
        let (keeper, length) = &mut *self.keeper.lock().unwrap();
        let traffic = keeper.close();
        assert_eq!(keeper.len(), *length + traffic.pushed - traffic.popped);
        let result = action(keeper);
        *length = keeper.len();
        keeper.open(keeper.room(), true);
        result
    }

    /// With its position, as all of these.
    fn push(&self, number: u64) -> (u64, u64) {
        let item = Item::new(number);
        match self.lane.claim() {
            Some(claim) => (claim.fill(item), number),
            None => (self.locked(|keeper| keeper.push(item)), number),
        }
    }

    fn pop(&self) -> Option<(u64, u64)> {
        let (position, item) = match self.lane.pop() {
            Popped::Item(position, item) => (position, item),
            Popped::Empty => return None,
            Popped::Closed => self.locked(Keeper::pop)?,
        };
        Some((position, item.number()))
    }
}

type Role = fn(&Queue) -> [Vec<(u64, u64)>; 2];

/// Each role says what it has pushed, and what it has popped.
fn each_item_leaves_once_from_its_position(roles: &'static [Role]) {
    check(move || {
        let queue = Queue::new();
        let spawn = |&role: &Role| {
            let queue = queue.clone();
            thread::spawn(move || role(&queue))
        };
        let threads = Vec::from_iter(roles[1..].iter().map(spawn));
        let [mut pushed, mut popped] = roles[0](&queue);
        for [more_pushed, more_popped] in threads.into_iter().map(|it| it.join().unwrap()) {
            assert!(more_pushed.is_sorted() && more_popped.is_sorted());
            pushed.extend(more_pushed);
            popped.extend(more_popped);
        }
        pushed.push((FIRST, 0));
        popped.extend(std::iter::from_fn(|| queue.pop()));
        pushed.sort_unstable();
        popped.sort_unstable();
        assert_eq!(pushed, popped);
    });
}

const PUSH_ONE: Role = |queue| [vec![queue.push(1)], vec![]];
const PUSH_TWO: Role = |queue| [vec![queue.push(2), queue.push(3)], vec![]];
const POP_ONE: Role = |queue| [vec![], Vec::from_iter(queue.pop())];
const POP_TWO: Role = |queue| [vec![], queue.pop().into_iter().chain(queue.pop()).collect()];
/// As a search does, and then a delayed task.
const SPILL: Role = |queue| {
    let spilled = queue.locked(|keeper| {
        let spilled = Vec::from_iter(std::iter::from_fn(|| keeper.pop()));
        keeper.skip();
        spilled
    });
    [vec![], spilled.into_iter().map(|(position, item)| (position, item.number())).collect()]
};
const SHRINK: Role = |queue| {
    queue.locked(Keeper::shrink);
    Default::default()
};

#[test]
fn a_pusher_that_laps_a_popper_or_grows_the_lane_waits_for_it() {
    each_item_leaves_once_from_its_position(&[PUSH_TWO, POP_TWO]);
}

#[test]
fn growing_waits_for_a_push_that_is_under_way() {
    each_item_leaves_once_from_its_position(&[PUSH_ONE, PUSH_TWO]);
}

#[test]
fn two_poppers_share_what_a_pusher_brings() {
    each_item_leaves_once_from_its_position(&[PUSH_ONE, POP_ONE, POP_ONE]);
}

#[test]
fn a_spill_gets_what_no_popper_has() {
    each_item_leaves_once_from_its_position(&[SPILL, PUSH_ONE, POP_ONE]);
}

#[test]
fn shrinking_waits_for_a_pop_that_is_under_way() {
    each_item_leaves_once_from_its_position(&[SHRINK, POP_ONE, PUSH_ONE]);
}

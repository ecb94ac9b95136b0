//! A pool's tasks that have not started, and the bounds on them. It lives under the pool's lock.
//!
//! Each task in the line holds a permit, which may be an overdraft. One that a running task needs
//! has left the line, and given its permit back.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ptr;
use std::sync::Arc;

use super::line::{Key, Line, Order, Urgency};
use super::settings::Settings;
use super::work::Item;
use crate::base::clock::Instant;
use crate::exec::future::Future;
use crate::exec::semaphore::{Semaphore, Woken};

/// How far from each end of the line a task is looked for, before the index is asked.
const REACH: usize = 16;
/// How many of the actors' latest submits are remembered.
const MAX_ASKERS: usize = 4096;

pub struct Backlog {
    line: Line<Item>,
    /// For the tasks with no delay, and for the delayed ones.
    rooms: [Room; 2],
    /// Tasks that running ones wait for, by sequence number. They go first, and may use the places
    /// of blocked threads.
    needed: HashMap<u64, Item>,
    /// Their order. It may also name some that were cancelled.
    needed_order: VecDeque<u64>,
    /// Where the task of each future is, or was, by the future's address. It exists only while tasks
    /// wait for others in a long line, so that most submits pay nothing for it.
    index: Option<HashMap<usize, Key>>,
    /// The latest tasks for which an actor got a future, with its address. Some may have left.
    askers: VecDeque<(usize, Key)>,
    /// The senders that now have room. They are told once the pool is unlocked.
    pub woken: Vec<Woken>,
}

pub struct Room {
    permits: Arc<Semaphore>,
    /// Permits that are free, and kept here since the pool's lock is held anyway. Passing each through
    /// the semaphore would cost the submitter and the threads another shared cache line.
    spare: usize,
    /// False only if it is not. Permits are taken under the pool's lock, so that can be known.
    may_be_overdrawn: bool,
    /// How many tasks are in the line.
    pub used: usize,
    /// How many have left it.
    pub departures: u64,
}

impl Room {
    fn new(size: usize) -> Self {
        let permits = Semaphore::new(size);
        Self { permits, spare: 0, may_be_overdrawn: false, used: 0, departures: 0 }
    }

    #[inline]
    pub fn try_acquire(&mut self) -> bool {
        let has_spare = self.spare > 0;
        self.spare -= usize::from(has_spare);
        has_spare || self.permits.try_acquire()
    }

    /// For a caller that has found no permit free, and is to overdraw before it unlocks the pool.
    pub fn for_overdraft(&mut self) -> &Arc<Semaphore> {
        self.may_be_overdrawn = true;
        &self.permits
    }

    #[inline(always)]
    fn release(&mut self) -> Option<Woken> {
        self.may_be_overdrawn = self.may_be_overdrawn && self.permits.is_overdrawn();
        self.spare += usize::from(!self.may_be_overdrawn);
        self.may_be_overdrawn.then(|| self.permits.release(1))
    }

    fn set_limit(&mut self, size: usize) -> [Woken; 2] {
        let spare = std::mem::take(&mut self.spare);
        [self.permits.release(spare), self.for_overdraft().set_limit(size)]
    }
}

impl Backlog {
    pub fn new(order: Order, settings: &Settings) -> Self {
        let rooms = [settings.queue_size, settings.delay_queue_size].map(Room::new);
        let (needed, needed_order, index, askers, woken) = Default::default();
        Self { line: Line::new(order), rooms, needed, needed_order, index, askers, woken }
    }

    #[inline]
    pub fn line(&self) -> &Line<Item> {
        &self.line
    }

    #[inline]
    pub fn room(&self, is_delayed: bool) -> &Room {
        &self.rooms[usize::from(is_delayed)]
    }

    #[inline]
    pub fn room_mut(&mut self, is_delayed: bool) -> &mut Room {
        &mut self.rooms[usize::from(is_delayed)]
    }

    #[inline]
    pub fn needed_count(&self) -> usize {
        self.needed.len()
    }

    /// Whether any task could start now.
    #[inline]
    pub fn has_due(&self) -> bool {
        self.line.has_due() || !self.needed.is_empty()
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.line.is_empty() && self.needed.is_empty()
    }

    pub fn set_limits(&mut self, settings: &Settings) {
        for (room, size) in
            self.rooms.iter_mut().zip([settings.queue_size, settings.delay_queue_size])
        {
            self.woken.extend(room.set_limit(size));
        }
    }

    /// Lets go of every sender that waits for room.
    pub fn lift_limit(&mut self, is_delayed: bool) {
        self.woken.push(self.room(is_delayed).permits.close());
    }

    #[inline]
    pub fn new_key(&mut self, urgency: Urgency) -> Key {
        self.line.new_key(urgency)
    }

    /// The caller has taken a permit.
    #[inline(always)]
    pub fn insert(&mut self, key: Key, item: Item) {
        self.room_mut(key.is_delayed).used += 1;
        if self.index.is_some() {
            self.add_to_index(key, &item);
        }
        self.line.insert(key, item);
    }

    /// For an item that had a place before.
    pub fn put_back(&mut self, key: Key, item: Item) {
        let room = self.room_mut(key.is_delayed);
        if !room.try_acquire() {
            room.for_overdraft().overdraw();
        }
        self.insert(key, item);
    }

    /// Puts `item` where the one with that key is, or was.
    pub fn replace(&mut self, key: Key, item: Item) -> Option<Item> {
        if let Some(old) = self.line.remove(key) {
            self.line.insert(key, item);
            Some(old)
        } else if let Some(old) = self.needed.get_mut(&key.sequence) {
            Some(std::mem::replace(old, item))
        } else {
            self.put_back(key, item);
            None
        }
    }

    #[inline]
    pub fn advance(&mut self) {
        self.line.advance(Instant::now);
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<(Key, Item)> {
        self.line.pop().inspect(|(key, _)| self.note_departure(*key))
    }

    /// Takes a task out of the line, to run ahead of its turn.
    pub fn remove(&mut self, key: Key) -> Option<Item> {
        self.line.remove(key).inspect(|_| self.note_departure(key))
    }

    /// Takes out a task that has not started, wherever it is.
    pub fn withdraw(&mut self, key: Key) -> Option<Item> {
        self.remove(key).or_else(|| self.remove_needed(key.sequence))
    }

    #[inline(always)]
    fn note_departure(&mut self, key: Key) {
        let room = self.room_mut(key.is_delayed);
        (room.used, room.departures) = (room.used - 1, room.departures + 1);
        if let Some(woken) = room.release() {
            self.woken.push(woken);
        }
    }

    /// Has a task of the line go before all others.
    pub fn mark_needed(&mut self, key: Key) {
        if let Some(item) = self.remove(key) {
            self.needed.insert(key.sequence, item);
            self.needed_order.push_front(key.sequence);
        }
    }

    /// With its sequence number.
    pub fn pop_needed(&mut self) -> Option<(u64, Item)> {
        loop {
            let sequence = self.needed_order.pop_front()?;
            if let Some(item) = self.remove_needed(sequence) {
                return Some((sequence, item));
            }
        }
    }

    fn remove_needed(&mut self, sequence: u64) -> Option<Item> {
        let item = self.needed.remove(&sequence)?;
        if self.needed.is_empty() {
            self.needed_order.clear();
        }
        Some(item)
    }

    /// The task in the line that answers `future`, if it is due.
    pub fn find(&mut self, future: &Future) -> Option<Key> {
        let address = ptr::from_ref(future).addr();
        let is_it = |item: &Item| item.future_address() == Some(address);
        let near = self.line.find(REACH, is_it);
        if near.is_some() || self.line.span() <= 2 * REACH {
            return near;
        }
        let entry = |(key, item): (Key, &Item)| Some((item.future_address()?, key));
        let index = self.index.get_or_insert_with(|| self.line.iter().filter_map(entry).collect());
        index.get(&address).copied().filter(|&key| self.line.get_due(key).is_some_and(is_it))
    }

    #[cold]
    fn add_to_index(&mut self, key: Key, item: &Item) {
        // Once it is mostly out of date, making it anew costs less than the departures have.
        let most = 2 * (self.line.span() + REACH);
        self.index.take_if(|index| index.len() > most);
        if let Some((index, address)) = self.index.as_mut().zip(item.future_address()) {
            index.insert(address, key);
        }
    }

    /// `actor` is the address of the one that got the future of that task, or zero.
    #[inline]
    pub fn note_asker(&mut self, actor: usize, key: Key) {
        if actor != 0 {
            if self.askers.len() == MAX_ASKERS {
                self.askers.pop_front();
            }
            self.askers.push_back((actor, key));
        }
    }

    /// A task that is due, and whose future one of `actors` got.
    pub fn find_asked_by(&self, actors: &HashSet<usize>) -> Option<Key> {
        let asked = self.askers.iter().filter(|(actor, _)| actors.contains(actor));
        asked.map(|&(_, key)| key).find(|&key| self.line.get_due(key).is_some())
    }

    /// Those that are not due.
    pub fn take_delayed(&mut self) -> Vec<Item> {
        let delayed = self.line.take_delayed();
        self.note_departures(delayed)
    }

    pub fn take_all(&mut self) -> Vec<Item> {
        let queued = self.line.take_all();
        let mut all = self.note_departures(queued);
        all.extend(std::iter::from_fn(|| self.pop_needed()).map(|(_, item)| item));
        all
    }

    fn note_departures(&mut self, tasks: Vec<(Key, Item)>) -> Vec<Item> {
        tasks.iter().for_each(|(key, _)| self.note_departure(*key));
        tasks.into_iter().map(|(_, item)| item).collect()
    }

    /// Gives back the memory of a burst.
    pub fn shrink(&mut self) {
        self.line.shrink();
        self.needed.shrink_to_fit();
        self.needed_order.shrink_to_fit();
        if self.line.is_empty() {
            (self.index, self.askers) = Default::default();
        }
    }
}
